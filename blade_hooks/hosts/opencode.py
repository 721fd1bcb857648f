"""OpenCode. It has plugins instead of hooks, so ours, opencode.js, sends us the arguments that it gets."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from blade_hooks.errors import Problem
from blade_hooks.hosts import registration
from blade_hooks.hosts.dialect import PATCH, TOOLS, Keys
from blade_hooks.hosts.fields import Json, dig
from blade_hooks.hosts.host import Host
from blade_hooks.model import Action, Phase
from blade_hooks.system import files, limits, paths

_MARK = b"// Written by blade-hooks"
_WRITE_NOTHING = ("glob", "list", "lsp", "question", "skill", "task", "todowrite", "webfetch", "websearch")


class OpenCode(Host):
    name, title, programs = "opencode", "OpenCode", ("opencode",)
    variables = ("OPENCODE",)
    file = ".opencode/plugins/blade-hooks.js"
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
        return isinstance(payload.get("input"), dict) and "hook_event_name" not in payload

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

    def register(self, root: Path | None, dry_run: bool = False) -> bool:
        source = Path(__file__).with_suffix(".js").read_text().replace("TIMEOUT", str(self.timeout * 1000))
        wanted = source.replace("COMMAND", json.dumps(self.command)).encode()
        old = files.read(path := self.settings_file(root), limits.SETTINGS)
        if old and not old.startswith(_MARK):
            raise Problem(f"{path} is a plugin that blade-hooks did not write. Rename it, and try again.")
        if old != wanted and not dry_run:
            files.write(path, wanted)
        return old != wanted

    def registered(self, root: Path | None) -> bool:
        """A plugin that an earlier release wrote still calls us."""
        return (files.peek(self.settings_file(root), limits.SETTINGS) or b"").startswith(_MARK)

    def unregister(self, root: Path | None) -> bool:
        if not self.registered(root):
            return False
        files.remove(path := self.settings_file(root))
        registration.discard(path, root or paths.home())
        return True
