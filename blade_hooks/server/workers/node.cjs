// A warm worker for one Node tool. It stays loaded and calls the tool's own command line, one file at a time.
//
// This file is the transport: requests and replies are lines of JSON on stdin, which is a socket.
"use strict";

const net = require("node:net");
const { answer } = require("./node_tools.cjs");

const [folder] = process.argv.splice(2);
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
  const reply = await answer(folder, request);
  channel.write(`${JSON.stringify({ ...reply, kib: Math.round(process.memoryUsage.rss() / 1024) })}\n`);
  // Left to itself, V8 keeps hundreds of megabytes of garbage. Collect it while nobody waits.
  tidying = setTimeout(gc, ++jobs % 100 ? 1000 : 0);
});
channel.on("close", () => process.exit());
