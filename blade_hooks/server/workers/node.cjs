// A warm worker for one Node tool. It stays loaded and calls the tool's own command line, one file at a time.
//
// This file is the transport: requests and replies are lines of JSON on stdin, which is a socket.
// On Windows stdin is a pipe, and the replies go to stderr.
"use strict";

const { writeSync } = require("node:fs");
const net = require("node:net");
const { answer } = require("./node_tools.cjs");

// Windows cannot remove a folder that a process stands in, so there we enter `home` only for a job.
const [folder, home] = process.argv.splice(2);
const onWindows = process.platform === "win32";
const channel = new net.Socket({ fd: 0, readable: true, writable: !onWindows });

function send(line) {
  if (!onWindows) return channel.write(line);
  for (let rest = Buffer.from(line); rest.length; ) rest = rest.subarray(writeSync(2, rest));
}

let pending = "";
let tidying;
const { gc } = globalThis;
globalThis.gc = undefined;
channel.setEncoding("latin1");
channel.on("data", async (chunk) => {
  pending += chunk;
  if (!chunk.endsWith("\n")) return;
  const request = JSON.parse(pending);
  pending = "";
  send("\n");
  clearTimeout(tidying);
  if (home) process.chdir(home);
  const reply = await answer(folder, request);
  if (home) process.chdir("/");
  send(`${JSON.stringify({ ...reply, kib: Math.round(process.memoryUsage.rss() / 1024) })}\n`);
  // A full collection also drops V8's optimised code, which doubles the next job's time. So it waits for a long pause.
  tidying = setTimeout(gc, 120_000);
});
channel.on("close", () => process.exit());
