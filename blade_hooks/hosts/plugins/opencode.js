export const BladeHooks = async ({ client, directory }) => {
  // A subagent is a child session, and only the event that creates it names its parent.
  const parents = {};
  // The answer to a session's start, which the model gets with the first prompt.
  const starts = {};
  const show = (message) => client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
  const send = async (name, input, more) => {
    const parent = parents[(input.event?.properties ?? input).sessionID];
    const answer = await ask(name, { cwd: directory, input, parent, ...more });
    if (answer.forUser) show(answer.forUser);
    return answer;
  };

  return {
    "chat.message": async (input, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const start = await starts[input.sessionID];
      delete starts[input.sessionID];
      const answer = await send("chat.message", input, { prompt: typed.map((part) => part.text).join("\n") });
      if (answer.denial) {
        starts[input.sessionID] = start;
        show(answer.denial);
        throw new Error(answer.denial);
      }
      const text = [start?.forModel, answer.forModel].filter(Boolean).join("\n");
      const [{ id, sessionID, messageID } = {}] = parts;
      if (text && id) parts.push({ id: `${id}h`, sessionID, messageID, type: "text", text, synthetic: true });
    },
    "tool.execute.before": async (input, output) => {
      const { denial } = await send("tool.execute.before", input, { output });
      if (denial) throw new Error(denial);
    },
    "tool.execute.after": async (input, output) => {
      const { forModel } = await send("tool.execute.after", input, { output });
      // The result of an MCP tool is a list of parts, and any other is one text.
      if (forModel && Array.isArray(output?.content)) output.content.push({ type: "text", text: forModel });
      else if (forModel && output) output.output = `${output.output ?? ""}\n\n${forModel}`;
    },
    event: async (input) => {
      const { type, properties } = input.event;
      if (type === "session.created") {
        parents[properties.sessionID] = properties.info?.parentID;
        starts[properties.sessionID] = send(type, input);
      }
      if (type === "session.idle") await send(type, input);
    },
  };
};
