// Node loads this before a tool's own script, which is started before its job is known.
//
// The tool loads its modules as usual, and is held at the first thing that could depend on the job: its arguments,
// its folder, its input, another program, or any file outside node_modules. So it runs once, just as it would cold.
"use strict";

const fs = require("node:fs");
const children = require("node:child_process");
const { syncBuiltinESMExports } = require("node:module");
const { fileURLToPath } = require("node:url");
const threads = require("node:worker_threads");

const { readSync, writeSync, statSync } = fs;
const PACKAGE = /^(.*[\\/]node_modules)[\\/](?:@[^\\/]+[\\/])?[^\\/.@][^\\/]*/;

// The transport. spares.py names two pipes: the job comes on one, and the other says what is stale, if
// anything. After them come the folder and the flags that the job is expected to have.
function receive(orders) {
  let line = "";
  for (const chunk = Buffer.alloc(1 << 16); !line.endsWith("\n"); ) {
    const size = readSync(orders, chunk);
    if (!size) process.reallyExit(1);
    line += chunk.toString("latin1", 0, size);
  }
  return JSON.parse(line);
}

function stamp(name) {
  try {
    const { ino, ctimeMs } = statSync(name);
    return `${ino} ${ctimeMs}`;
  } catch {
    return "";
  }
}

function hold() {
  const { argv } = process;
  const [orders, answers, folder, ...expected] = argv.splice(2);
  process.execArgv.length = 0;
  const stamps = new Map();
  const asked = new Set(); // flags that a module has asked for, as colour libraries do, and was told are absent
  const [undo, start] = [[], process.cwd()];
  let waiting = true;

  function wait() {
    if (!waiting) return;
    waiting = false;
    undo.forEach((step) => step());
    syncBuiltinESMExports();
    const { args, cwd } = receive(Number(orders));
    let stale = [...stamps].find(([name, was]) => stamp(name) !== was)?.[0] ?? args.find((word) => asked.has(word));
    if (asked.has(start) && cwd !== folder) stale = "its folder";
    writeSync(Number(answers), JSON.stringify(stale ?? ""));
    if (stale) process.reallyExit(1);
    process.chdir(cwd);
    argv.push(...args);
  }

  function guard(owner, name, isFree = () => false) {
    const real = owner[name];
    const guarded = new Proxy(real, {
      apply: (_, self, args) => (waiting && !isFree(args[0]) && wait(), Reflect.apply(real, self, args)),
      construct: (_, args, kind) => (wait(), Reflect.construct(real, args, kind)),
    });
    owner[name] = guarded;
    undo.push(() => owner[name] === guarded && (owner[name] = real));
  }

  function isInstalled(target) {
    if (typeof target === "number") return target > 2;
    const found = PACKAGE.exec(String(target).startsWith("file:") ? fileURLToPath(target) : String(target));
    for (const name of found ? [found[1], `${found[0]}/package.json`] : []) if (!stamps.has(name)) stamps.set(name, stamp(name));
    return Boolean(found) || target === argv[1];
  }

  const isCall = (owner) => (name) => /^[a-z]/.test(name) && typeof owner[name] === "function";
  for (const owner of [fs, fs.promises]) for (const name of Object.keys(owner).filter(isCall(owner))) guard(owner, name, isInstalled);
  for (const name of Object.keys(children).filter(isCall(children))) guard(children, name);
  for (const name of ["chdir", "dlopen", "exit"]) guard(process, name);
  // Node itself asks for the folder as it resolves the script's path, which is absolute anyway.
  guard(process, "cwd", () => (folder === start ? asked.add(start) : new Error().stack.includes("getCWDURL")));
  guard(threads, "Worker");
  process.once("exit", wait);

  process.argv = new Proxy(argv, {
    get(_, key) {
      if (waiting && (key === "includes" || key === "indexOf")) {
        return (word) => (/^-/.test(word) && !expected.includes(word) ? asked.add(word) : wait(), argv[key](word));
      }
      if (key !== "0" && key !== "1") wait();
      return argv[key];
    },
    set: (_, key, value) => (key === "1" || wait(), Reflect.set(argv, key, value)),
    ownKeys: () => (wait(), Reflect.ownKeys(argv)),
  });
  syncBuiltinESMExports();
}

if (threads.isMainThread) hold();
