// Cline gives a plugin 3 s, and switches off one that often takes longer. So the answers that come later
// than this many milliseconds are not waited for, and the model gets them with a later one.
const patience = 2700;
const late = [];
const started = new Set();
let cwd;

const send = async (snapshot, ...calls) => {
  const author = { session_id: snapshot.conversationId, cwd };
  const asked = Promise.all(calls.map(([name, more]) => ask(name, { ...author, ...more })));
  const answers = await new Promise((resolve) => {
    const timer = setTimeout(resolve, patience);
    asked.then(resolve).finally(() => clearTimeout(timer));
  });
  if (!answers) {
    const tooLate = ({ denial }) => denial && `Tell the user: a guard refused this too late to stop it: ${denial}`;
    asked.then((all) => late.push(...all.map((answer) => answer.forModel ?? tooLate(answer))));
  }
  return answers ?? [];
};
const heard = (answers) => {
  const text = [...late.splice(0), ...answers.map((answer) => answer.forModel)].filter(Boolean).join("\n");
  return text ? { appendContext: text } : undefined;
};
const call = ({ toolCall, input }) => ({
  tool_name: toolCall.toolName,
  tool_input: input,
  tool_use_id: toolCall.toolCallId,
});

export default {
  name: "blade-hooks",
  manifest: { capabilities: ["hooks"] },
  setup(_, context) {
    cwd = context.cwd ?? context.workspaceInfo?.rootPath ?? cwd;
  },
  hooks: {
    async beforeRun({ snapshot }) {
      if (snapshot.parentAgentId) return undefined;
      const parts = snapshot.messages.at(-1)?.content ?? [];
      const calls = [["UserPromptSubmit", { prompt: parts.map((part) => part.text ?? "").join("\n") }]];
      if (!started.has(snapshot.conversationId)) calls.unshift(["SessionStart"]);
      started.add(snapshot.conversationId);
      const answers = await send(snapshot, ...calls);
      const reason = answers.at(-1)?.denial;
      return reason ? { stop: true, reason } : heard(answers);
    },
    async beforeTool(context) {
      const [answer] = await send(context.snapshot, ["PreToolUse", call(context)]);
      return answer?.denial ? { skip: true, reason: answer.denial } : undefined;
    },
    async afterTool(context) {
      const failed = context.result.isError || [context.result.output].flat().some((one) => one?.success === false);
      return heard(await send(context.snapshot, [failed ? "PostToolUseFailure" : "PostToolUse", call(context)]));
    },
    async afterRun({ snapshot }) {
      await send(snapshot, ["Stop", { moment: snapshot.runId }]);
    },
  },
};
