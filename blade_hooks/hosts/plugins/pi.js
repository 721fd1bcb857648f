export default function bladeHooks(pi) {
  // What the model gets with the next prompt.
  const news = [];
  const message = (content) => ({ customType: "blade-hooks", content, display: false });
  const send = async (name, ctx, more) => {
    const session = { session_id: ctx.sessionManager.getSessionId(), moment: ctx.sessionManager.getLeafId() };
    const answer = await ask(name, { cwd: ctx.cwd, ...session, ...more });
    if (answer.forUser) ctx.ui.notify(answer.forUser, "warning");
    return answer;
  };
  const call = (event) => ({ tool_name: event.toolName, tool_input: event.input, tool_use_id: event.toolCallId });

  pi.on("session_start", async (_, ctx) => {
    news.push((await send("SessionStart", ctx)).forModel);
  });
  pi.on("input", async (event, ctx) => {
    const { denial, forModel } = await send("UserPromptSubmit", ctx, { prompt: event.text });
    news.push(forModel);
    if (denial) ctx.ui.notify(denial, "error");
    return { action: denial ? "handled" : "continue" };
  });
  pi.on("before_agent_start", () => {
    const text = news.splice(0).filter(Boolean).join("\n");
    return text ? { message: message(text) } : undefined;
  });
  pi.on("tool_call", async (event, ctx) => {
    const { denial } = await send("PreToolUse", ctx, call(event));
    return denial ? { block: true, reason: denial } : undefined;
  });
  pi.on("tool_result", async (event, ctx) => {
    const { forModel: text } = await send(event.isError ? "PostToolUseFailure" : "PostToolUse", ctx, call(event));
    const { content, structuredContent } = event;
    return text ? { content: [...content, { type: "text", text }], structuredContent } : undefined;
  });
  pi.on("agent_before_settle", async (event, ctx) => {
    const { denial } = await send("Stop", ctx);
    const entries = [...event.entries, { type: "custom_message", ...message(denial) }];
    return denial ? { entries, continue: true } : undefined;
  });
  pi.on("session_shutdown", async (_, ctx) => {
    await send("SessionEnd", ctx);
  });
}
