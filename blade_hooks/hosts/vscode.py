"""VS Code's agent. It has no file of its own here: it runs the hooks of Copilot CLI and of Claude Code."""

from collections.abc import Mapping
from pathlib import Path

from blade_hooks.hosts import patch
from blade_hooks.hosts.dialect import EVENTS, NOTEBOOK, PATCH, SUBAGENT_END, Dialect, Keys, own
from blade_hooks.hosts.fields import Json, absolute, dig, hint, malformed, required
from blade_hooks.model import BASH, EDIT, READ, WRITE, Action, Phase
from blade_hooks.system.text import strings

_MANY = "many edits"


class VSCode(Dialect):
    name = "vscode"
    events: Mapping[str, Phase] = EVENTS | {SUBAGENT_END: Phase.STOP, Phase.PROMPT.value: Phase.PROMPT}
    extras = own("PreCompact")
    tools: Mapping[str, str] = {
        "create_file": WRITE,
        "replace_string_in_file": EDIT,
        "multi_replace_string_in_file": _MANY,
        "insert_edit_into_file": NOTEBOOK,  # As with a notebook, the call does not say what text it replaces.
        "edit_notebook_file": NOTEBOOK,
        "apply_patch": PATCH,
        "read_file": READ,
        "view_image": READ,
        "run_in_terminal": BASH,
    }
    keys = Keys(path="filePath", old="oldString", new="newString", patch="input", background="isBackground")
    moment_keys = ("timestamp",)
    expands_home = False

    def recognises(self, payload: Json) -> bool:
        """It keeps its transcripts in the storage of its extension. Without one, a tool call shows it."""
        call_id = hint(payload, "tool_use_id") or ""
        own_call = "__vscode" in call_id or dig(payload, "tool_input", "filePath")
        own_place = "copilot-chat" in (hint(payload, "transcript_path") or "").lower()
        return "timestamp" in payload and "hook_event_name" in payload and bool(own_call or own_place)

    def translate(self, payload: Json) -> Json:
        """Only a subagent's end names the subagent, so its work waits for the main agent's end."""
        return {"agent_id": None}

    def actions(self, kind: str, arguments: Json, cwd: Path, home: str | None) -> list[Action]:
        if kind == NOTEBOOK:
            new = "\n".join(reversed([*strings(arguments.get("newCode"), arguments.get("code"))]))
            path = absolute(required(arguments, "filePath"), cwd)
            return [patch.edit(path, [("", new)])._replace(edits=())]
        if kind != _MANY:
            return super().actions(kind, arguments, cwd, home)
        if not isinstance(parts := arguments.get("replacements"), list):
            raise malformed("replacements", "a list")
        return self.edits_by_file(parts, None, cwd, home)

    def send_back(self, reason: str) -> Json:
        return {"hookSpecificOutput": {"hookEventName": Phase.STOP.value, **super().send_back(reason)}}
