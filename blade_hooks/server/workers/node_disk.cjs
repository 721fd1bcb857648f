// What a Node worker has seen of the disk.
//
// Tools cache what they read, and a loaded module cannot be loaded again. So the worker notes every path that it
// looks at, and who looked, and before each file asks the disk whether all of them are as they were.
"use strict";

const fs = require("node:fs");
const modules = require("node:module");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const { statSync, readdirSync, readFileSync } = fs;
const MOST_PATHS = 100000;
const OURS = /^\.?blade-hooks-/;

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
  listing(name) {
    try {
      return readdirSync(name).filter((one) => !OURS.test(one)).join("/");
    } catch {
      return "";
    }
  },
  content(name) {
    const found = stat(name);
    return found && `${found.ino} ${found.size} ${found.ctimeMs}`;
  },
};

// A reader is code whose caches we know how to bring up to date. What any other code has seen cannot change.
const notes = new Map();
const disk = { readerNow: () => "", redirected: new Map() };

function watch(look, target, reader) {
  if (target instanceof URL || String(target).startsWith("file:")) target = fileURLToPath(target);
  if (typeof target !== "string") return;
  let name = path.resolve(target);
  const slashed = name.replaceAll(path.sep, "/");
  // An installed package is replaced as a whole, so its manifest stands for it.
  const installed = /^(.*\/node_modules\/(?:@[^/]+\/[^/]+|[^/.@][^/]*))(?:\/|$)/.exec(slashed);
  if (installed) [look, name, reader] = ["content", `${installed[1]}/package.json`, ""];
  else if (/\/node_modules\/\.cache(\/|$)/.test(slashed)) return;
  reader ??= disk.readerNow(look, name);
  const key = `${reader} ${look} ${name}`;
  if (notes.has(key)) return;
  notes.set(key, { key, reader, look, name, was: looks[look](name) });
  // pnpm upgrades by pointing a link elsewhere.
  const top = installed && /^.*?\/node_modules\/(?=\.pnpm\/)/.exec(name);
  if (top) watch("content", `${top[0]}.modules.yaml`, "");
}

// Each comes with `now`, what the disk says.
function changes() {
  if (notes.size > MOST_PATHS) return [{ name: "the number of files" }];
  const found = [];
  for (const note of notes.values()) {
    const now = looks[note.look](note.name);
    if (now !== note.was) found.push({ ...note, now });
  }
  return found;
}

function accept({ key, now }) {
  notes.get(key).was = now;
}

function forget(reader) {
  for (const note of notes.values()) if (note.reader === reader) notes.delete(note.key);
}

for (const [look, names] of Object.entries({
  presence: ["stat", "lstat", "access", "exists", "realpath"],
  listing: ["readdir", "opendir"],
  content: ["readFile", "open"],
  "": ["writeFile"],
})) {
  for (const name of names) {
    for (const [owner, key] of [[fs, name], [fs, `${name}Sync`], [fs.promises, name]]) {
      if (!owner[key]) continue;
      owner[key] = new Proxy(owner[key], {
        apply(real, self, args) {
          const instead = name.endsWith("File") && disk.redirected.get(args[0]);
          if (instead) args[0] = instead();
          else if (look) watch(look, args[0]);
          return Reflect.apply(real, self, args);
        },
      });
    }
  }
}
modules.syncBuiltinESMExports();

// What NODE_OPTIONS has loaded before us, such as Yarn's map of the packages.
for (const [, quoted, bare] of (process.env.NODE_OPTIONS ?? "").matchAll(/--require[ =](?:"(.*?)"|(\S+))/g)) {
  watch("content", quoted ?? bare, "");
}

const watchModule = (url) => url.startsWith("file:") && watch("content", url, "");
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

// The listener gets each CommonJS module whose path matches, once it has loaded.
const listeners = [];
const whenLoaded = (pattern, listener) => listeners.push([pattern, listener]);
modules.prototype.load = new Proxy(modules.prototype.load, {
  apply(real, loaded, [name]) {
    watch("content", name, "");
    real.call(loaded, name);
    for (const [pattern, listener] of listeners) if (pattern.test(name.replaceAll("\\", "/"))) listener(loaded);
  },
});

const read = (name) => readFileSync(name, "utf8");
module.exports = Object.assign(disk, { stat, read, watch, changes, accept, forget, collectModules, whenLoaded });
