"""Qwen Code: Gemini CLI's tools, with Claude Code's events and replies."""

from collections.abc import Mapping

from blade_hooks.hosts.command import CMD, POWERSHELL
from blade_hooks.hosts.dialect import MOMENTS, NOTEBOOK, SUBAGENT_END, Keys, own
from blade_hooks.hosts.fields import Json
from blade_hooks.hosts.gemini import TOOLS, GeminiFamily, skipping
from blade_hooks.model import BASH, EDIT, Phase


class Qwen(GeminiFamily):
    name, title, programs = "qwen", "Qwen Code", ("qwen",)
    variables = ("DASHSCOPE_", "QWEN_")
    steps = "Trust the folder if Qwen Code asks."
    file, home_variable = ".qwen/settings.json", "QWEN_HOME"
    ends: Mapping[str, Phase] = {SUBAGENT_END: Phase.STOP}
    extras = MOMENTS | own("PreCompact", "Notification")
    tools = TOOLS | {"edit": EDIT, "notebook_edit": NOTEBOOK, "monitor": BASH}
    keys = Keys(directory=("directory",), background="is_background")
    shells = (CMD, POWERSHELL)
    skips = skipping("QWEN_CODE_SESSION_ID", "edit", "web_search", "todo_write")
    tells_user = False  # After a tool call, a hook's message goes only to its debug log.
    rereads = True

    def recognises(self, payload: Json) -> bool:
        return "tool_call_id" in payload and "tool_use_id" in payload and "timestamp" in payload

    def passes_over(self, phase: Phase, payload: Json) -> bool:
        """It also reports the result of each tool call as a prompt, which has no text."""
        is_empty = not (payload.get("submitted_prompt") or payload.get("prompt"))
        return (phase is Phase.PROMPT and is_empty) or super().passes_over(phase, payload)
