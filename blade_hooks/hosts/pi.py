"""Pi. It has extensions instead of hooks, and ours sends Claude Code's events."""

import os
from pathlib import Path

from blade_hooks.hosts.dialect import MOMENTS, TOOLS, Keys
from blade_hooks.hosts.plugin import Plugin
from blade_hooks.model import BASH


class Pi(Plugin):
    name, title, programs = "pi", "Pi", ("pi",)
    variables = ("PI_",)
    steps = "Trust the project when Pi asks. With -p, pass --approve."
    file, user_file = ".pi/extensions/blade-hooks.js", ".pi/agent/extensions/blade-hooks.js"
    source, extras = "pi.js", MOMENTS
    tools = {name.lower(): kind for name, kind in TOOLS.items()} | {"powershell": BASH}
    keys = Keys(path="path", old="oldText", new="newText")
    moment_keys = ("moment",)

    def is_foreign(self, tool: str) -> bool:
        """An extension may add a tool of any name."""
        return tool not in ("find", "ls", "tool_search")

    def settings_file(self, root: Path | None) -> Path:
        moved = not root and os.environ.get("PI_CODING_AGENT_DIR")
        return Path(moved, "extensions/blade-hooks.js") if moved else super().settings_file(root)

    def personal_file(self, root: Path) -> Path | None:
        return self.settings_file(None)
