"""OpenCode. It has plugins instead of hooks, and ours sends us the arguments that it gets."""

import os
from collections.abc import Mapping
from pathlib import Path

from blade_hooks.hosts.dialect import PATCH, TOOLS, Keys
from blade_hooks.hosts.fields import Json, dig
from blade_hooks.hosts.plugin import Plugin
from blade_hooks.model import Action, Phase
from blade_hooks.system import paths

_WRITE_NOTHING = ("glob", "list", "lsp", "question", "skill", "task", "todowrite", "webfetch", "websearch")


class OpenCode(Plugin):
    name, title, programs = "opencode", "OpenCode", ("opencode",)
    variables = ("OPENCODE",)
    file = ".opencode/plugins/blade-hooks.js"
    source, looks_up = "opencode.js", True
    folders = ".opencode", ".config/opencode"
    events: Mapping[str, Phase] = {
        "session.created": Phase.START,
        "tool.execute.before": Phase.PRE,
        "tool.execute.after": Phase.POST,
        "session.idle": Phase.STOP,
    }
    tools = {name.lower(): kind for name, kind in TOOLS.items()} | {"apply_patch": PATCH}
    keys = Keys(path="filePath", old="oldString", new="newString", patch="patchText", directory=("workdir",))
    extras: Mapping[str, Phase] = {"chat.message": Phase.PROMPT}
    expands_home = False
    sends_back = False  # A plugin hears of a turn's end only when it is over.

    def recognises(self, payload: Json) -> bool:
        return isinstance(payload.get("input"), dict) and "session_id" not in payload

    def translate(self, payload: Json) -> Json:
        call, parent = payload.get("input"), payload.get("parent")
        session = dig(call, "sessionID") or dig(call, "event", "properties", "sessionID")
        author = {"session_id": parent or session, "agent_id": parent and session}
        if event := dig(call, "event"):
            return author | {"hook_event_name": dig(event, "type")}
        if "prompt" in payload:
            return author | {"hook_event_name": "chat.message"}
        arguments = dig(call, "args")  # Before the call, the arguments are in "output" instead.
        return author | {
            "hook_event_name": "tool.execute.before" if arguments is None else "tool.execute.after",
            "tool_name": dig(call, "tool"),
            "tool_use_id": dig(call, "callID"),
            "tool_input": dig(payload, "output", "args") if arguments is None else arguments,
        }

    def passes_over(self, phase: Phase, payload: Json) -> bool:
        """A subagent's task comes as a prompt too."""
        return phase is Phase.PROMPT and bool(payload.get("parent"))

    def is_foreign(self, tool: str) -> bool:
        """An MCP tool is named SERVER_TOOL, and a user's own may have any name."""
        return tool not in _WRITE_NOTHING

    def failed(self, payload: Json) -> bool:
        return bool(dig(payload, "output", "metadata", "exit"))

    def refine(self, action: Action, payload: Json) -> Action:
        is_new = dig(payload, "output", "metadata", "exists") is False
        return action._replace(before="" if is_new else None)

    def sample(self, path: Path, content: str, cwd: Path) -> Json:
        arguments = super().sample(path, content, cwd)["tool_input"]
        return {"cwd": str(cwd), "input": {"tool": "write", "args": arguments}, "output": {}}

    def settings_file(self, root: Path | None) -> Path:
        config = os.environ.get("XDG_CONFIG_HOME") or paths.home() / ".config"
        return root / self.file if root else Path(config, self.file.lstrip("."))
