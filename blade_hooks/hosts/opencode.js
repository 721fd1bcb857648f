// Written by blade-hooks, which replaces this file on `init` and removes it on `uninstall`.
import { spawn } from "node:child_process";

const command = COMMAND;

export const BladeHooks = async ({ client, directory }) => {
  // A subagent is a child session, and only the event that creates it names its parent.
  const parents = {};
  // Resolves to the hook's answer, or to nothing: no failure here may stop the agent.
  const ask = (input, output) =>
    new Promise((resolve) => {
      const parent = parents[(input.event?.properties ?? input).sessionID];
      const options = { cwd: directory, stdio: ["pipe", "pipe", "ignore"], timeout: TIMEOUT };
      const child = spawn("/bin/sh", ["-c", command], options);
      let text = "";
      child.stdout.setEncoding("utf8").on("data", (chunk) => (text += chunk));
      child.on("error", () => resolve(""));
      child.on("close", () => resolve(text));
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ cwd: directory, input, output, parent }));
    })
      .then((text) => {
        const answer = JSON.parse(text);
        const body = { message: answer.systemMessage, variant: "warning" };
        if (body.message) client.tui.showToast({ body }).catch(() => {});
        return answer.hookSpecificOutput ?? {};
      })
      .catch(() => ({}));

  return {
    "tool.execute.before": async (input, output) => {
      const answer = await ask(input, output);
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason);
    },
    "tool.execute.after": async (input, output) => {
      const { additionalContext } = await ask(input, output);
      if (additionalContext && output) output.output = `${output.output ?? ""}\n\n${additionalContext}`;
    },
    event: async (input) => {
      const { type, properties } = input.event;
      if (type === "session.created") parents[properties.sessionID] = properties.info?.parentID;
      if (["session.created", "session.idle"].includes(type)) await ask(input);
    },
  };
};
