"""Qwen Code: Gemini CLI's tools, with Claude Code's events and replies."""

from blade_hooks.hosts.dialect import NOTEBOOK, SUBAGENT_END, Keys
from blade_hooks.hosts.fields import Json
from blade_hooks.hosts.gemini import TOOLS, GeminiFamily
from blade_hooks.model import BASH, EDIT


class Qwen(GeminiFamily):
    name, title, programs = "qwen", "Qwen Code", ("qwen",)
    variables = ("DASHSCOPE_", "QWEN_")
    steps = "Trust the folder if Qwen Code asks."
    file, home_variable = ".qwen/settings.json", "QWEN_HOME"
    ends = (SUBAGENT_END,)
    tools = TOOLS | {"edit": EDIT, "notebook_edit": NOTEBOOK, "monitor": BASH}
    keys = Keys(directory=("directory",))
    tells_user = False  # After a tool call, a hook's message goes only to its debug log.
    rereads = True

    def recognises(self, payload: Json) -> bool:
        return "tool_call_id" in payload and "tool_use_id" in payload and "timestamp" in payload
