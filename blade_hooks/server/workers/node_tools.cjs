// The Node tools that can be called again and again in one process, and the streams that they see.
"use strict";

const path = require("node:path");
const { pathToFileURL } = require("node:url");
const disk = require("./node_disk.cjs");
const inParts = require("./prettier_in_parts.cjs");
const sources = require("./node_sources.cjs");

// Tools keep hold of the streams that they first see, so these stay the same from file to file.
let input = Buffer.alloc(0);
let encoding;
const stdin = {
  setEncoding: (name) => (encoding = name),
  async *[Symbol.asyncIterator]() {
    yield encoding ? input.toString(encoding) : input;
  },
};
Object.defineProperty(process, "stdin", { value: stdin });
let printed = { stdout: [], stderr: [] };
for (const name of ["stdout", "stderr"]) {
  process[name].write = (chunk, ...rest) => {
    printed[name].push(Buffer.from(chunk));
    rest.find((one) => typeof one === "function")?.();
    return true;
  };
}

// Much of ESLint's time goes into merging and checking its config, so an instance serves every file that has the
// same flags. A change to anything that it has read ends the worker.
const instances = new Map();
let flags;
disk.whenLoaded(/\/eslint\/lib\/eslint\/eslint\.js$/, ({ exports }) => {
  exports.ESLint = new Proxy(exports.ESLint, {
    construct(...call) {
      const [key, isOurs] = [flags, flags && !flags.includes('"--cache')];
      flags = undefined; // Any further one is a plugin's.
      if (isOurs && !instances.has(key)) instances.set(key, keepingFormatter(Reflect.construct(...call)));
      return isOurs ? instances.get(key) : Reflect.construct(...call);
    },
  });
});

function keepingFormatter(instance) {
  const load = instance.loadFormatter.bind(instance);
  let formatter;
  return Object.assign(instance, { loadFormatter: (name) => (formatter ??= load(name)) });
}

const firstIn = (folder, ...names) => names.map((name) => path.join(folder, name)).find(disk.stat);

// Each runs a tool as its own script would, and says whether the outcome is the tool's ordinary verdict on the text.
const tools = {
  async prettier(folder, { args, copy }) {
    const cli = firstIn(folder, "internal/legacy-cli.mjs", "internal/cli.mjs", "cli.js");
    if (!cli || copy || process.env.PRETTIER_EXPERIMENTAL_CLI) return false;
    // What a config or a plugin logs must not end up in the text.
    const { log, info, debug } = console;
    console.log = console.info = console.debug = console.error;
    try {
      await (cli.endsWith(".js") ? require(cli) : await import(pathToFileURL(cli))).run(args);
    } finally {
      Object.assign(console, { log, info, debug });
    }
    if (!process.exitCode) return printed.stdout.some((chunk) => chunk.length);
    return /SyntaxError: .*\(\d+:\d+\)|No parser could be/.test(Buffer.concat(printed.stderr));
  },

  async eslint(folder, { args, copy, path: subject }) {
    // In a single run, as under CI=true, typescript-eslint would keep its first program for ever.
    process.env.TSESTREE_SINGLE_RUN = "false";
    const cli = require(path.join(folder, "lib/cli.js"));
    flags = JSON.stringify(args.filter((word) => word !== subject && word !== copy));
    if (copy) return eslintOnCopy(folder, cli, args, copy, subject);
    process.exitCode = await cli.execute(["node", "eslint", ...args], input.toString(), true);
    return process.exitCode < 2;
  },

  async stylelint(folder, { args, copy }) {
    const cli = firstIn(folder, "lib/cli.mjs");
    if (!cli || copy) return false;
    await (await import(pathToFileURL(cli))).default(args);
    return [0, 2].includes(process.exitCode);
  },
};

// ESLint heeds its suppressions only for a file. It gets the real path, but reads and writes the copy.
async function eslintOnCopy(folder, cli, args, copy, subject) {
  if (!firstIn(folder, "lib/services/suppressions-service.js") || process.env.ESLINT_USE_FLAT_CONFIG === "false") return false;
  const { ESLint } = require(path.join(folder, "lib/eslint/eslint.js"));
  const { outputFixes } = ESLint;
  let wasRead = false;
  disk.redirected.set(subject, () => ((wasRead = true), copy));
  ESLint.outputFixes = (results) => outputFixes(results.map((one) => ({ ...one, filePath: copy })));
  try {
    process.exitCode = await cli.execute(["node", "eslint", ...args.map((word) => (word === copy ? subject : word))], null, true);
  } finally {
    disk.redirected.clear();
    ESLint.outputFixes = outputFixes;
  }
  return wasRead && (process.exitCode < 2 || Buffer.concat(printed.stderr).includes("suppressions left"));
}

// A tool is often asked about a file's earlier text too, and the pool has it answer that while nobody waits.
// As long as nothing else that it read has changed, its answer cannot have.
const answers = new Map();
const MOST_ANSWERS = 16;

async function answer(folder, request) {
  const { stale, note, changed } = sources.update(request.path);
  if (stale) return { stale };
  for (const [key, { subject }] of answers) if (changed.some((name) => name !== subject)) answers.delete(key);
  const key = JSON.stringify([request.args, request.text]);
  const run = (asked) => call(folder, asked);
  const reply = answers.get(key)?.reply ?? (await (path.basename(folder) === "prettier" ? inParts.format(folder, request, run) : run(request)));
  answers.delete(key);
  if ("status" in reply && !request.copy && sources.seesAll()) answers.set(key, { subject: request.path, reply });
  if (answers.size > MOST_ANSWERS) answers.delete(answers.keys().next().value);
  return { ...reply, note };
}

async function call(folder, request) {
  [printed, input, encoding] = [{ stdout: [], stderr: [] }, Buffer.from(request.text, "latin1"), undefined];
  process.exitCode = 0;
  const ordinary = await tools[path.basename(folder)](folder, request).catch(() => null);
  sources.afterwards();
  disk.collectModules();
  // Anything else is left to a cold run, for its exact message. What failed to load may be cached so.
  if (!ordinary) return { spent: ordinary === null || Boolean(process.exitCode) };
  const [stdout, stderr] = [printed.stdout, printed.stderr].map((chunks) => Buffer.concat(chunks).toString("latin1"));
  return { status: Number(process.exitCode), stdout, stderr };
}

module.exports = { answer };
