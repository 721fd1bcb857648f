// Keeping a linter's view of the project's other files true without a new worker.
//
// Two readers are known: "types", the programs of typescript-eslint, and "imports", the resolvers and caches of
// eslint-plugin-import. Whatever is not found as expected here leaves its reads to count as anyone else's.
"use strict";

const children = require("node:child_process");
const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const threads = require("node:worker_threads");
const disk = require("./node_disk.cjs");

const SCRIPT = /\.[cm]?[jt]sx?$/;
const ESTREE = "/@typescript-eslint/typescript-estree/dist/";

function around(owner, name, wrapper) {
  const real = owner[name];
  if (typeof real !== "function") return;
  owner[name] = function (...args) {
    return wrapper(() => real.apply(this, args), args, this);
  };
}

const types = {
  inside: 0, // typescript-eslint is making a program
  foreign: false, // other code holds a program too
  clears: new Map(), // typescript-eslint's own functions that drop its caches
  watchers: new Map(), // by file: what tells a program of `project` that the file has changed
  services: new Set(), // those of `projectService`
  configs: new Map(), // by tsconfig.json: what lists its files, and what that gave
  given: new Set(), // files of which a program may hold a text that is not the disk's
  missed: new Set(), // files that a service has looked for in vain
  extensions: new Set([".json"]),
};
let ts;

disk.whenLoaded(/\/typescript\/lib\/typescript\.js$/, (loaded) => {
  types.foreign ||= Boolean(ts);
  ts = loaded.exports;
  // Its own exports cannot be replaced.
  const copy = (loaded.exports = { ...ts });
  for (const name of Object.keys(ts).filter((one) => /^create(\w*Program|LanguageService)$/.test(one))) {
    around(copy, name, (real) => ((types.foreign ||= !types.inside), real()));
  }
  around(ts.server?.Project?.prototype ?? {}, "fileExists", (real, [name]) => real() || !types.missed.add(path.resolve(name)));
  around(copy, "createWatchProgram", (real, [host]) => {
    around(host, "watchFile", (watchFile, [name, tell]) => {
      const [all, watcher] = [types.watchers.get(path.resolve(name)) ?? new Set(), watchFile()];
      types.watchers.set(path.resolve(name), all.add(tell));
      return { close: () => (all.delete(tell), watcher.close()) };
    });
    noteConfig(host.configFileName);
    return real();
  });
});

disk.whenLoaded(new RegExp(`${ESTREE}(?!index|clear-caches|.*/candidate)`), ({ exports, filename }) => {
  for (const name of Object.keys(exports).filter((one) => /^clear[A-Z]/.test(one))) types.clears.set(name, exports[name]);
  for (const name of ["createParseSettings", "getWatchProgramsForProjects", "useProgramFromProjectService"]) {
    if (!filename.endsWith(`${name}.js`)) continue;
    around(exports, name, (real, args) => {
      types.inside++;
      try {
        const result = real();
        if (name === "createParseSettings") noteParse(result);
        return result;
      } finally {
        types.inside--;
      }
    });
  }
});

function noteParse({ filePath, extraFileExtensions = [], projectService, projects, EXPERIMENTAL_projectService }) {
  types.foreign ||= Boolean(EXPERIMENTAL_projectService || (projectService && !projectService.service));
  if (projectService?.service && !types.services.has(projectService.service)) adopt(projectService.service);
  if (projectService || projects?.size || projects?.length) types.given.add(filePath);
  for (const one of extraFileExtensions) types.extensions.add(one);
}

// Parsing is most of the work of making a program again, so a new service is offered the last one's trees.
let trees = new Map();
function adopt(service) {
  const earlier = trees;
  trees = new Map();
  types.services.add(service);
  around(service, "setDocument", (real, [key, name, tree]) => (trees.set(`${key} ${name}`, tree), real()));
  around(service, "getDocument", (real, [key, name]) => {
    const [tree, info] = [earlier.get(`${key} ${name}`), service.getScriptInfoForPath(name)];
    const snapshot = tree && tree.fileName === info?.fileName && earlier.delete(`${key} ${name}`) && info.getSnapshot();
    if (!snapshot || snapshot.getText(0, snapshot.getLength()) !== tree.text) return real();
    trees.set(`${key} ${name}`, tree);
    return Object.assign(tree, { version: info.getLatestVersion() });
  });
}

function filesOf(config) {
  const extra = [...types.extensions].slice(1).map((extension) => ({ extension, isMixedContent: true, scriptKind: ts.ScriptKind.Deferred }));
  const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic() {} };
  return ts.getParsedCommandLineOfConfigFile(config, {}, host, undefined, undefined, extra);
}

function noteConfig(config) {
  if (!config || types.configs.has(config)) return;
  const parsed = filesOf(config);
  types.configs.set(config, String(parsed?.fileNames));
  for (const one of parsed?.projectReferences ?? []) noteConfig(ts.resolveProjectReferencePath(one));
}

function asTypes(work) {
  types.inside++;
  try {
    return work();
  } finally {
    types.inside--;
  }
}

// Tell the programs to take a file's text from the disk.
function reread(name) {
  disk.watch("content", name, "types"); // A program that was given its text has never read it.
  for (const tell of types.watchers.get(name) ?? []) tell(name, ts.FileWatcherEventKind.Changed);
  for (const service of types.services) {
    const info = service.getScriptInfo(name);
    if (info?.isScriptOpen()) service.openClientFile(name, disk.read(name).replace(/^\uFEFF/, ""));
    else info?.reloadFromFile();
  }
}

function dropPrograms() {
  for (const service of types.services) service.throttledOperations?.pendingTimeouts?.forEach(clearTimeout);
  for (const clear of types.clears.values()) clear();
  for (const held of [types.watchers, types.services, types.configs, types.given, types.missed]) held.clear();
  disk.forget("types");
}

function differing({ was, now }) {
  const [before, after] = [was, now].map((listing) => new Set(listing.split("/")));
  return [...before, ...after].filter((one) => one && before.has(one) !== after.has(one));
}

// A program caches the names in each folder that it lists, but looks in a folder that it does not know of.
function mayBeImported(folder, name) {
  const isFile = !disk.stat(path.join(folder, name))?.isDirectory();
  return isFile && (SCRIPT.test(name) || types.extensions.has(path.extname(name)));
}

// Of a change to a folder's listing: the files that have come or gone, and that may be imported.
const sources = (one) => differing(one).filter((name) => mayBeImported(one.name, name)).map((name) => path.join(one.name, name));

// A module that declares no globals, and that nothing has looked for, changes the meaning of no other file's imports.
function standsApart(name) {
  const isPlain = /(?<!\.d)\.tsx?$/.test(name) && isModule(name) && !/\bdeclare\s|^\s*\/\/\//m.test(disk.read(name));
  return isPlain && !types.missed.has(name);
}

// Adds such new modules to the projects of `projectService`. That takes TypeScript's internals, so it gives false
// on any surprise, and unless each project then lists what its config does.
function takeIn(names) {
  const projects = [...types.services].flatMap((one) => [...one.configuredProjects.values()]);
  const mayWant = (one) => one.getProjectReferences()?.length || one.getCurrentProgram().getMissingFilePaths().size !== 0;
  try {
    if (types.watchers.size || !names.every(standsApart)) return false;
    if (!projects.length || projects.some((one) => one.getRootFiles().length && mayWant(one))) return false;
    for (const one of projects) one.getCachedDirectoryStructureHost().clearCache();
    for (const [config, listed] of types.configs) {
      const { fileNames } = filesOf(config);
      if (String(fileNames) === listed) continue;
      if (String(fileNames.filter((one) => !names.includes(path.resolve(one)))) !== listed) return false;
      const project = projects.find((one) => one.getConfigFilePath() === config);
      const { config: parsed } = project.projectService.configFileExistenceInfoCache.get(project.canonicalConfigFilePath);
      parsed.updateLevel = ts.ProgramUpdateLevel.RootNamesAndUpdate;
      project.projectService.reloadFileNamesOfConfiguredProject(project);
      if (String([...project.getRootFiles()].sort()) !== String([...fileNames].sort())) return false;
      types.configs.set(config, String(fileNames));
    }
    return true;
  } catch {
    return false;
  }
}

// Gives a change that programs cannot follow, if there is one. They are then made again.
function updateTypes(changes, subject) {
  const edited = (one) => one.look === "content" && one.now && one.was && SCRIPT.test(one.name);
  const unrelated = (one) => one.look === "listing" && !sources(one).length;
  const others = changes.filter((one) => !edited(one) && !unrelated(one));
  const onlyNames = others.length && others.every((one) => one.look === "listing");
  let cause = onlyNames && takeIn(others.flatMap(sources)) ? undefined : others[0]?.name;
  cause ??= [...types.given].find((name) => name !== subject && !disk.stat(name) && isHeld(name));
  if (!cause && changes.some(unrelated)) {
    cause = [...types.configs].find(([config, files]) => String(filesOf(config)?.fileNames) !== files)?.[0];
  }
  if (cause) return dropPrograms(), cause;
  changes.forEach(disk.accept);
  for (const one of changes.filter(edited)) types.given.add(one.name);
  for (const name of [...types.given].filter((one) => one !== subject && types.given.delete(one))) {
    if (disk.stat(name)) reread(name);
  }
}

const isHeld = (name) => types.watchers.get(name)?.size || [...types.services].some((one) => one.getScriptInfo(name));

// The import plugin's resolvers answer from caches, one of them in native code. They are emptied for each file.
const importCaches = new Set();
disk.whenLoaded(/\/eslint-module-utils\/ModuleCache\.js$/, ({ exports }) => {
  around(exports.default.prototype, "set", (real, _, cache) => (importCaches.add(cache.map), real()));
});
const emptied = new Set();
disk.whenLoaded(/\/(unrs|oxc|rspack)-resolver\/index\.js$/, ({ exports }) => {
  around(exports.ResolverFactory?.prototype ?? {}, "sync", (real, _, resolver) => {
    if (!emptied.has(resolver)) emptied.add(resolver), resolver.clearCache();
    return real();
  });
});
let clearCycles = () => {};
disk.whenLoaded(/\/eslint-plugin-import\/lib\/scc\.js$/, ({ exports }) => (clearCycles = () => exports.default.clearCache()));

// It reads a module again when its time changes, but never a file that it once found to be no module.
const isModule = (name) => Boolean(disk.stat(name)?.isFile()) && /^(export|import) [^=]/m.test(disk.read(name));

disk.readerNow = (look, name) => {
  if (types.inside) return "types";
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 30;
  const stack = new Error().stack.replaceAll("\\", "/");
  Error.stackTraceLimit = stackTraceLimit;
  const caller = /\/node_modules\/((?!.*\/node_modules\/).*)/.exec(stack)?.[1] ?? "";
  if (caller.startsWith("typescript/lib/")) return "types";
  if (stack.includes("no-unused-modules") || !/\/eslint-(module-utils|plugin-import)\//.test(stack)) return "";
  if (look !== "content") return /^(eslint-module-utils|eslint-plugin-import|resolve)\//.test(caller) ? "imports" : "";
  return /^eslint-plugin-import\/lib\/exportMap/i.test(caller) && SCRIPT.test(name) && isModule(name) ? "imports" : "";
};

// Brings the readers up to date. `stale` names a change that needs a new worker; `changed` has all others.
function update(subject) {
  const changes = disk.changes();
  const knowsTypes = !types.foreign && types.clears.has("clearWatchCaches");
  const stale = changes.find((one) => !one.reader || (one.reader === "types" && !knowsTypes));
  const other = [...types.given].find((name) => name !== subject);
  if (stale || (other && !knowsTypes)) return { stale: stale?.name ?? other };
  disk.forget("imports");
  clearCycles();
  for (const cache of [...importCaches, emptied]) cache.clear();
  const cause = asTypes(() => updateTypes(changes.filter((one) => one.reader === "types"), subject));
  // Programs that were dropped leave nothing to watch, so that counts as a change to all.
  const changed = cause ? ["every file"] : changes.filter((one) => one.look !== "listing" || sources(one).length).map((one) => one.name);
  return { changed, note: cause ? `, with its types read again as ${cause} has changed` : "" };
}

// A service finds its configs by itself.
function afterwards() {
  for (const service of types.services) asTypes(() => service.configuredProjects.forEach((one) => noteConfig(one.getConfigFilePath())));
}

// Whether every change that matters to an answer shows in `changed`. The import plugin's reads are not kept, and
// those of native code, another thread or another program are never seen.
let blind = false;
const seesAll = () => !blind;
disk.whenLoaded(/\/eslint-module-utils\/|\.node$/, () => (blind = true));
threads.Worker = new Proxy(threads.Worker, { construct: (...call) => ((blind = true), Reflect.construct(...call)) });
for (const name of ["spawn", "spawnSync", "exec", "execSync", "execFile", "execFileSync", "fork"]) {
  children[name] = new Proxy(children[name], { apply: (...call) => ((blind = true), Reflect.apply(...call)) });
}
syncBuiltinESMExports();

module.exports = { update, afterwards, seesAll };
