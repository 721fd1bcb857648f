"""Cursor, through its own hooks or through Claude Code's."""

from collections.abc import Mapping

from blade_hooks.hosts.dialect import CAMEL_EVENTS, DELETE, TOOLS, Keys
from blade_hooks.hosts.fields import Json
from blade_hooks.hosts.host import Host
from blade_hooks.model import BASH, Event, Phase


class Cursor(Host):
    name, title, programs = "cursor", "Cursor", ("cursor", "cursor-agent")
    variables = ("CURSOR_",)
    steps = "Trust the workspace when Cursor asks."
    file = ".cursor/hooks.json"
    needs: Mapping[str, int] = {"version": 1}
    events = CAMEL_EVENTS | {"stop": Phase.STOP}
    # An edit arrives as a Write of the whole file.
    tools = TOOLS | {"Shell": BASH, "Delete": DELETE}
    keys = Keys(searched=("path", "file_path"), directory=("cwd", "working_directory"))
    origin_variable = "CURSOR_PROJECT_DIR"
    tells_user = False

    def recognises(self, payload: Json) -> bool:
        return "cursor_version" in payload

    def translate(self, payload: Json) -> Json:
        # The user's own hooks start in ~/.cursor, and only some events carry a cwd.
        roots = payload.get("workspace_roots")
        return {
            "session_id": payload.get("conversation_id"),
            "cwd": payload.get("cwd") or (roots[0] if roots and isinstance(roots, list) else None),
        }

    def deny(self, reason: str) -> Json:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def inform(self, event: Event, message: str) -> Json:
        return {"additional_context": message}

    def entry(self) -> Json:
        return {"command": self.command, "timeout": self.timeout}
