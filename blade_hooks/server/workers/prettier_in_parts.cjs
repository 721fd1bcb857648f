// Spares prettier the bodies of the functions that it has formatted before.
//
// A block with a statement in it always gets lines of its own. So its layout depends only on its text and its margin,
// and the code around it does not depend on what it holds. Each known body gives way to a stand-in, prettier formats
// what is left, and the remembered lines go back in. If a stand-in comes out in any other way, the whole text is run.
"use strict";

const path = require("node:path");
const { setImmediate: giveWay } = require("node:timers/promises");
const { pathToFileURL } = require("node:url");
const disk = require("./node_disk.cjs");

const SCRIPT = /\.(?:[cm]?[jt]s|[jt]sx)$/;
const [SMALLEST_BODY, SMALLEST_TEXT, LARGEST_TEXT] = [120, 2_000, 400_000];
const [MOST_FILES, KEPT_FOR_RUNS, SETTLING_MS] = [32, 4, 30];
// With any of these, one part of a file can change how another is read or printed, or our positions would be off.
const UNUSUAL_TEXT = /prettier-ignore|@(?:no)?flow|\.each\s*`|__part|[\r\ufeff\ufffd]/;
const UNUSUAL_FLAG = /^--(?:plugin|parser|range|config|no-config|.*pragma)/;
const UNUSUAL_OPTION = /^(?:plugins|parser|range.*|.*Pragma)$/;
const FUNCTION = /^(?:(?:Arrow)?FunctionExpression|FunctionDeclaration|(?:Class|ClassPrivate|Object)Method)$/;
// An edit may have opened a comment or a template string around a function. We notice, as prettier then keeps both
// spaces after `return`, or finds a syntax error at the backtick.
const standIn = (number) => `{\nreturn  "\`__part${number}"\n}`;
const PRINTED_STAND_IN = /(?<=\{\n)([ \t]*)return ["']`__part(\d+)["'];?(?=\n[ \t]*\})/g;

// By a file's arguments: `parts` holds its functions by their source, which runs from the line end before each.
// No config is part of the key, as a change to one ends the worker.
const files = new Map();
const lessons = [];
let learning;

const recoded = (text, from, to) => Buffer.from(text, from).toString(to);

// `run` formats a request with prettier's own command line.
async function format(folder, request, run) {
  const text = recoded(request.text, "latin1", "utf8");
  const isUsual = SCRIPT.test(request.path) && !UNUSUAL_TEXT.test(text) && !request.args.some((one) => UNUSUAL_FLAG.test(one));
  if (!isUsual || text.length < SMALLEST_TEXT || text.length > LARGEST_TEXT) return run(request);
  clearTimeout(learning);
  const file = fileFor(JSON.stringify(request.args));
  let reply;
  for (const known of [knownIn(text, file), []]) {
    const given = spliced(text, known.map(({ start, end }, number) => ({ start, end, text: standIn(number) })));
    reply = await run({ ...request, text: recoded(given.text, "utf8", "latin1") });
    const printed = reply.status === 0 && !reply.stderr && recoded(reply.stdout, "latin1", "utf8");
    const made = printed && restored(printed, known);
    if (made) {
      if (lessons.push({ folder, path: request.path, file, text, given, printed, made }) > KEPT_FOR_RUNS) lessons.shift();
      reply = { ...reply, stdout: recoded(made.text, "utf8", "latin1"), in_parts: known.length > 0 };
    }
    if (made || !known.length) break;
  }
  learning = setTimeout(learnNext, SETTLING_MS);
  return reply;
}

function fileFor(key) {
  const file = files.get(key) ?? { parts: new Map(), runs: 0 };
  files.delete(key);
  files.set(key, file);
  if (files.size > MOST_FILES) files.delete(files.keys().next().value);
  return file;
}

// The outermost known bodies in a text, in order.
function knownIn(text, file) {
  const found = [];
  file.runs += 1;
  for (const [source, part] of file.parts) {
    const end = text.indexOf(source) + source.length;
    if (end >= source.length) found.push({ start: end - part.size, end, part: Object.assign(part, { seen: file.runs }) });
    else if (file.runs - part.seen > KEPT_FOR_RUNS) file.parts.delete(source);
  }
  let reached = 0;
  return found.sort((a, b) => a.start - b.start).filter(({ start, end }) => start >= reached && (reached = end));
}

// The text with some stretches replaced, and how far each one's end has moved.
function spliced(text, changes) {
  let [result, from] = ["", 0];
  const ends = changes.map((change) => {
    result += text.slice(from, change.start) + change.text;
    return { old: (from = change.end), new: result.length };
  });
  return { text: result + text.slice(from), ends };
}

// Where a position on one side of a splice lies on the other.
function moved({ ends }, position, from, to) {
  const last = ends.findLast((end) => end[from] <= position);
  return last ? position + last[to] - last[from] : position;
}

function restored(printed, known) {
  const found = [...printed.matchAll(PRINTED_STAND_IN)];
  const fits = ([, margin, number], index) => Number(number) === index && margin === known[index].part.margin;
  if (found.length !== known.length || !found.every(fits)) return undefined;
  return spliced(printed, found.map((one, n) => ({ start: one.index, end: one.index + one[0].length, text: known[n].part.lines })));
}

// This is done while nobody waits. A text that cannot be learnt from is only formatted whole the next time.
async function learnNext() {
  if (!lessons.length) return;
  await learn(lessons.shift()).catch(() => {});
  clearTimeout(learning);
  learning = setTimeout(learnNext, 0);
}

async function learn({ folder, path: filepath, file, text, given, printed, made }) {
  if (!disk.stat(path.join(folder, "index.mjs"))) return; // Before version 3, prettier loads plugins unasked.
  const prettier = await import(pathToFileURL(path.join(folder, "index.mjs")));
  const options = Object.entries((await prettier.resolveConfig(filepath)) ?? {});
  if (options.some(([name, value]) => UNUSUAL_OPTION.test(name) && value && String(value))) return;
  const old = functionsIn((await prettier.__debug.parse(given.text, { filepath })).ast);
  await giveWay();
  const tidy = functionsIn((await prettier.__debug.parse(printed, { filepath })).ast);
  for (const [index, [first, ...body]] of old.length === tidy.length ? old.entries() : []) {
    const [head, start, end] = [first, ...body].map((position) => moved(given, position, "new", "old"));
    const block = made.text.slice(...tidy[index].slice(1).map((position) => moved(made, position, "old", "new")));
    const [source, lines] = [text.slice(text.lastIndexOf("\n", head), end), block.slice(2, block.lastIndexOf("\n"))];
    const isBlock = text[start] === "{" && text.slice(start, end).includes("\n") && block.startsWith("{\n") && lines.trim();
    if (!isBlock || !source.startsWith("\n") || end - start < SMALLEST_BODY) continue;
    // A slice would keep its whole text in memory, so these are copied.
    const part = { size: end - start, margin: /^[ \t]*/.exec(lines)[0], lines: recoded(lines, "utf8", "utf8"), seen: file.runs };
    file.parts.set(recoded(source, "utf8", "utf8"), part);
  }
}

// For each function that has statements, in order: where it starts, and where its body starts and ends.
function functionsIn(tree) {
  const found = [];
  const range = (node) => node.range ?? [node.start, node.end];
  for (const pending = [tree]; pending.length; ) {
    const node = pending.pop();
    if (FUNCTION.test(node.type) && node.body?.body?.some?.(({ type }) => type !== "EmptyStatement")) {
      found.push([range(node)[0], ...range(node.body)]);
    }
    for (const key in node) {
      const children = /^(?:tokens|comments|loc|extra)$/.test(key) ? [] : [node[key]].flat();
      for (const child of children) if (child?.type) pending.push(child);
    }
  }
  return found.sort((a, b) => a[1] - b[1]);
}

module.exports = { format };
