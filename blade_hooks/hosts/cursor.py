"""Cursor, through its own hooks or through Claude Code's."""

import re
from collections.abc import Mapping

from blade_hooks.hosts.command import POWERSHELL
from blade_hooks.hosts.dialect import CAMEL_EVENTS, DELETE, TOOLS, Keys, own
from blade_hooks.hosts.fields import Json, hint
from blade_hooks.hosts.host import Host
from blade_hooks.model import BASH, Event, Phase


class Cursor(Host):
    name, title, programs = "cursor", "Cursor", ("cursor", "cursor-agent")
    variables = ("CURSOR_",)
    steps = "Trust the workspace when Cursor asks."
    file = ".cursor/hooks.json"
    needs: Mapping[str, int] = {"version": 1}
    events = CAMEL_EVENTS | {"stop": Phase.STOP}
    ends: Mapping[str, Phase] = {"subagentStop": Phase.STOP}
    extras = {"beforeSubmitPrompt": Phase.PROMPT, "sessionEnd": Phase.END} | own("preCompact")
    briefs, foreign_prefix = (Phase.START,), "MCP:"
    # Cursor reports an edit as a Write of the whole file.
    tools = TOOLS | {"Shell": BASH, "Delete": DELETE}
    keys = Keys(searched=("path", "file_path"), directory=("cwd", "working_directory"))
    origin_variable = "CURSOR_PROJECT_DIR"
    shells, moment_keys = (POWERSHELL,), ("generation_id", "loop_count")
    tells_user, prompts_back = False, True
    notice = ""  # No reply is known to be valid for all its events, and an invalid one may block.

    def recognises(self, payload: Json) -> bool:
        return "cursor_version" in payload

    def translate(self, payload: Json) -> Json:
        # The user's own hooks start in ~/.cursor, and only some events carry a cwd.
        roots = payload.get("workspace_roots")
        # A subagent's tool events have a conversation id of their own and do not name the parent, so it
        # counts as a session. Its end arrives in the parent's conversation, and may not name the child.
        name, session = hint(payload, "hook_event_name"), payload.get("conversation_id")
        if name in self.ends:
            session = payload.get("child_conversation_id")
        cwd = payload.get("cwd") or (roots[0] if roots and isinstance(roots, list) else None)
        # On Windows it puts a slash before the drive letter.
        return {
            "session_id": session,
            "cwd": re.sub(r"^/(?=[A-Za-z]:/)", "", cwd) if isinstance(cwd, str) else cwd,
        }

    def passes_over(self, phase: Phase, payload: Json) -> bool:
        is_unnamed = payload["hook_event_name"] in self.ends and not payload["session_id"]
        return is_unnamed or super().passes_over(phase, payload)

    def would_go_back(self, payload: Json) -> bool:
        """It also reports a turn that the user has cancelled, which a follow-up would start again."""
        return payload.get("status") == "completed"

    def refuse(self, reason: str) -> Json:
        return {"continue": False, "user_message": reason}

    def send_back(self, reason: str) -> Json:
        return {"followup_message": reason}

    def deny(self, reason: str) -> Json:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def inform(self, event: Event, message: str) -> Json:
        return {"additional_context": message}

    def entry(self, event: str) -> Json:
        return {"command": self.command, "timeout": self.timeout}
