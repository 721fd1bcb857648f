// A warm worker for Node tools. It stays loaded and calls each tool's own command line, one file at a time.
//
// Tools cache what they read, and a loaded module cannot be loaded again. So the worker notes every path that
// it looks at, and before each file asks the disk whether all of them are as they were. If not, it is stale,
// and pool.py starts another. Requests and replies are lines of JSON on stdin, which is a socket.
"use strict";

const fs = require("node:fs");
const modules = require("node:module");
const net = require("node:net");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");

const { statSync, readdirSync } = fs;
const MOST_PATHS = 20000;

function stat(name) {
  try {
    return statSync(name, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

// How closely a path is watched. A folder's own time would change with each file that we write in it.
const looks = {
  presence: (name) => stat(name)?.isDirectory(),
  listing: (name) => (stat(name)?.isDirectory() ? readdirSync(name).filter((n) => !/^\.?blade-hooks-/.test(n)).join("/") : ""),
  content(name) {
    const found = stat(name);
    return found && `${found.ino} ${found.size} ${found.ctimeMs}`;
  },
};
const watched = { presence: new Map(), listing: new Map(), content: new Map() };
const loaded = new Set();

function watch(look, target) {
  if (target instanceof URL || String(target).startsWith("file:")) target = fileURLToPath(target);
  if (typeof target !== "string") return;
  let name = path.resolve(target);
  // An installed package is replaced as a whole, so its manifest stands for it.
  const installed = /^(.*\/node_modules\/(?:@[^/]+\/)?[^/.@][^/]*)(?:\/|$)/.exec(name);
  if (installed) [look, name] = ["content", `${installed[1]}/package.json`];
  else if (/\/node_modules\/\.cache(\/|$)/.test(name)) return;
  if (!watched[look].has(name)) watched[look].set(name, looks[look](name));
  // pnpm upgrades by pointing a link elsewhere.
  const top = installed && /^.*?\/node_modules\/(?=\.pnpm\/)/.exec(name);
  if (top) watch("content", `${top[0]}.modules.yaml`);
}

function watchModule(url) {
  if (!url.startsWith("file:")) return;
  loaded.add(fileURLToPath(url));
  watch("content", url);
}

for (const [look, names] of Object.entries({
  presence: ["stat", "lstat", "access", "exists", "realpath"],
  listing: ["readdir", "opendir"],
  content: ["readFile", "open"],
})) {
  for (const name of names) {
    for (const [owner, key] of [[fs, name], [fs, `${name}Sync`], [fs.promises, name]]) {
      if (!owner[key]) continue;
      owner[key] = new Proxy(owner[key], {
        apply(real, self, args) {
          watch(look, args[0]);
          return Reflect.apply(real, self, args);
        },
      });
    }
  }
}
modules.syncBuiltinESMExports();

let collectModules = () => {};
if (modules.registerHooks) {
  modules.registerHooks({
    resolve(specifier, context, next) {
      const found = next(specifier, context);
      watchModule(found.url);
      return found;
    },
  });
} else {
  // Before Node 22.15, hooks run on a thread of their own.
  const { MessageChannel, receiveMessageOnPort } = require("node:worker_threads");
  const { port1, port2 } = new MessageChannel();
  const hooks = `let port; export const initialize = (data) => { port = data; };
    export const load = (url, context, next) => (port.postMessage(url), next(url, context));`;
  modules.register(`data:text/javascript,${encodeURIComponent(hooks)}`, { data: port2, transferList: [port2] });
  collectModules = () => {
    for (let next; (next = receiveMessageOnPort(port1)); ) watchModule(next.message);
  };
}

// A type-aware linter holds the project's sources, and takes a new text for any that it is asked to lint.
// So these need no new worker when they change: the request that last linted each is made again.
const linted = new Map();

function isSource(name) {
  const code = loaded.has(name) || require.cache[name] || /config|rc\./.test(path.basename(name));
  return /\.[cm]?[jt]sx?$/.test(name) && !code;
}

function* changedPaths() {
  for (const [look, seen] of Object.entries(watched)) {
    if (seen.size > MOST_PATHS) yield "the number of files";
    for (const [name, was] of seen) {
      if (looks[look](name) !== was) yield name;
    }
  }
}

// Each runs a tool as its own script would, and says whether a failure is the tool's ordinary verdict on the text.
const tools = {
  async prettier(folder, args) {
    const cli = ["internal/legacy-cli.mjs", "internal/cli.mjs"].map((name) => path.join(folder, name)).find(stat);
    if (!cli || process.env.PRETTIER_EXPERIMENTAL_CLI) return false;
    // What a config or a plugin logs must not end up in the text.
    const { log, info, debug } = console;
    console.log = console.info = console.debug = console.error;
    try {
      await (await import(pathToFileURL(cli))).run(args);
    } finally {
      Object.assign(console, { log, info, debug });
    }
    if (!process.exitCode) return printed.stdout.some((chunk) => chunk.length);
    return /SyntaxError: .*\(\d+:\d+\)|No parser could be/.test(Buffer.concat(printed.stderr));
  },
  async eslint(folder, args, text) {
    process.exitCode = await require(path.join(folder, "lib/cli.js")).execute(["node", "eslint", ...args], text.toString(), true);
    return process.exitCode < 2;
  },
};

// Tools keep hold of the streams that they first see, so these stay the same from file to file.
let input = Buffer.alloc(0);
const stdin = { setEncoding() {}, async *[Symbol.asyncIterator]() { yield input.toString(); } };
Object.defineProperty(process, "stdin", { value: stdin });
let printed = { stdout: [], stderr: [] };
for (const name of ["stdout", "stderr"]) {
  process[name].write = (chunk, ...rest) => {
    printed[name].push(Buffer.from(chunk));
    rest.find((one) => typeof one === "function")?.();
    return true;
  };
}

function call({ tool, script, args }, text) {
  printed = { stdout: [], stderr: [] };
  process.exitCode = 0;
  input = text;
  return tools[tool](script, args, text).catch(() => null);
}

async function answer(request) {
  const { tool, path: subject, text } = request;
  if (!Object.hasOwn(tools, tool)) return {};
  const others = [...changedPaths()].filter((name) => name !== subject || !isSource(name));
  const stale = others.find((name) => !linted.has(name) || !isSource(name) || !stat(name));
  if (stale) return { stale };
  if (tool === "eslint") {
    for (const name of others) {
      watched.content.set(name, looks.content(name));
      if (!(await call(linted.get(name), fs.readFileSync(name)))) return { stale: name };
    }
  }
  const ordinary = await call(request, Buffer.from(text, "latin1"));
  if (tool === "eslint" && watched.content.has(subject) && isSource(subject)) {
    watched.content.set(subject, "the text that we gave it");
    linted.set(subject, { ...request, text: "" });
  }
  collectModules();
  // Anything else is left to a cold run, for its exact message. What failed to load may be cached so.
  if (!ordinary) return { spent: ordinary === null || Boolean(process.exitCode) };
  const [stdout, stderr] = [printed.stdout, printed.stderr].map((chunks) => Buffer.concat(chunks).toString("latin1"));
  return { status: Number(process.exitCode), stdout, stderr };
}

const channel = new net.Socket({ fd: 0, readable: true, writable: true });
let pending = "";
let jobs = 0;
let tidying;
const { gc } = globalThis;
globalThis.gc = undefined;
channel.setEncoding("latin1");
channel.on("data", async (chunk) => {
  pending += chunk;
  if (!chunk.endsWith("\n")) return;
  const request = JSON.parse(pending);
  pending = "";
  channel.write("\n");
  clearTimeout(tidying);
  const reply = await answer(request);
  channel.write(`${JSON.stringify({ ...reply, kib: Math.round(process.memoryUsage.rss() / 1024) })}\n`);
  // Left to itself, V8 keeps hundreds of megabytes of garbage. Collect it while nobody waits.
  tidying = setTimeout(gc, ++jobs % 100 ? 1000 : 0);
});
channel.on("close", () => process.exit());
