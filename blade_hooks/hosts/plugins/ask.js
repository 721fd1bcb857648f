// Written by blade-hooks, which replaces this file on `init` and removes it on `uninstall`.
/* eslint-disable */
// This rule always fails, so that ESLint never reports the line above as unused.
/* eslint max-lines: ["error", 5] */
import { spawn } from "node:child_process";

const command = COMMAND;
const events = EVENTS;

// Resolves to what blade-hooks says, or to nothing: no failure here may stop the agent.
const ask = (name, payload) =>
  new Promise((resolve) => {
    if (!events.includes(name)) return resolve("{}");
    const stdio = ["pipe", "pipe", "ignore"];
    const child = spawn(command, { shell: true, windowsHide: true, cwd: payload.cwd, stdio, timeout: TIMEOUT });
    const chunks = [];
    child.stdout.setEncoding("utf8").on("data", (chunk) => chunks.push(chunk));
    child.on("error", () => resolve(""));
    child.on("close", () => resolve(chunks.join("")));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ hook_event_name: name, ...payload }));
  })
    .then((text) => {
      const { systemMessage, reason, hookSpecificOutput: inner } = JSON.parse(text);
      const denial = reason ?? inner?.permissionDecisionReason;
      return { forUser: systemMessage, forModel: inner?.additionalContext, denial };
    })
    .catch(() => ({}));
