"""Agents that have plugins instead of hooks. Ours is plugins/ask.js followed by the agent's own part."""

import json
import re
from pathlib import Path

from blade_hooks.errors import Problem
from blade_hooks.hosts import registration
from blade_hooks.hosts.host import Host
from blade_hooks.system import files, limits

_MARK = "// Written by blade-hooks"
_SOURCES = Path(__file__).parent / "plugins"


class Plugin(Host):
    source: str  # its file in plugins/

    def layers(self, root: Path | None) -> list[Path]:
        return []

    def written(self, path: Path) -> dict[str, str]:
        """A plugin that an earlier release wrote has no list of events."""
        if not (text := _text(path)).startswith(_MARK):
            return {}
        listed = "".join(re.findall(r"const events = \[([^]]*)\]", text))
        return dict.fromkeys([*self.events, *re.findall(r"[\w.]+", listed)], self.command)

    def write(self, path: Path, events: list[str], dry_run: bool) -> bool:
        values = {"COMMAND": self.command, "EVENTS": events, "TIMEOUT": self.timeout * 1000}
        source = "\n".join(_text(_SOURCES / name) for name in ("ask.js", self.source))
        wanted, old = re.sub("|".join(values), lambda name: json.dumps(values[name[0]]), source), _text(path)
        if old and not old.startswith(_MARK):
            raise Problem(f"{path} is a plugin that blade-hooks did not write. Rename it, and try again.")
        changed = _words(old) != _words(wanted)
        if changed and not dry_run:
            files.write(path, wanted.encode())
        return changed

    def remove_from(self, path: Path, top: Path) -> bool:
        if not self.written(path):
            return False
        files.remove(path)
        registration.discard(path, top)
        return True


def _text(path: Path) -> str:
    return (files.peek(path, limits.SETTINGS) or b"").decode(errors="replace")


def _words(source: str) -> list[str]:
    """For comparing two plugins, as the project's formatter may lay ours out anew and sort its imports."""
    return sorted(re.findall(r"\w+", source))
