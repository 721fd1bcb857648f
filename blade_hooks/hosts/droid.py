"""Factory Droid: Claude Code's events and replies, with tools of its own."""

import os
from collections.abc import Mapping
from pathlib import Path

from blade_hooks.errors import Problem
from blade_hooks.hosts.command import CMD, POWERSHELL
from blade_hooks.hosts.dialect import EVENTS, MOMENTS, PATCH, SEARCH, Keys, own
from blade_hooks.hosts.fields import Json, dig
from blade_hooks.hosts.host import Host
from blade_hooks.model import BASH, EDIT, READ, WRITE, Event
from blade_hooks.system import jsonfile, paths

_SETTINGS = "settings.json"


class Droid(Host):
    name, title, programs = "droid", "Factory Droid", ("droid",)
    variables = ("DROID_", "FACTORY_API_KEY", "FACTORY_PROJECT_DIR")
    steps = "Trust the folder when Droid asks."
    file, looks_up = ".factory/hooks.json", True
    switch = ("hooksDisabled", True)
    shells = (CMD, POWERSHELL)
    events, extras = EVENTS, MOMENTS | own("PreCompact", "Notification")
    tools = {"Create": WRITE, EDIT: EDIT, READ: READ, "Execute": BASH} | {"Grep": SEARCH, "ApplyPatch": PATCH}
    keys = Keys(old="old_str", new="new_str", patch="input", background="fireAndForget")
    rereads = True
    origin_variable = "FACTORY_PROJECT_DIR"

    def parse(self, payload: Json, env: Mapping[str, str], cwd: Path) -> Event | None:
        event = super().parse(payload, env, cwd)
        return event and event._replace(hides_failures=True)

    def is_foreign(self, tool: str) -> bool:
        return "___" in tool

    def settings_file(self, root: Path | None) -> Path:
        """Of the three files that may hold hooks, an earlier one hides a later one. We join that one."""
        home = os.environ.get("FACTORY_HOME_OVERRIDE")
        usual = super().settings_file(root or (Path(home) if home else None))
        for path in (usual, usual.parent / "hooks/hooks.json"):
            if paths.exists(path):
                return path
        return usual.with_name(_SETTINGS) if _in_settings(usual) else usual

    def layers(self, root: Path | None) -> list[Path]:
        folders = [_folder(path) for path in super().layers(root)]
        return [folder / name for folder in folders for name in ("hooks.json", _SETTINGS)]

    def table(self, path: Path) -> tuple[str, ...]:
        return ("hooks",) if path.name == _SETTINGS else ()

    def added(self, settings: Json, path: Path, events: list[str]) -> Json:
        """An event in hooks.json hides the hooks that settings.json has for it."""
        theirs = {} if self.table(path) else _in_settings(path)
        if hidden := [name for name in events if theirs.get(name) and name not in settings]:
            raise Problem(
                f"{path}: our hook would hide the {hidden[0]} hooks in {_SETTINGS}. Move those here."
            )
        return super().added(settings, path, events)


def _folder(path: Path) -> Path:
    return path.parent.parent if path.parent.name == "hooks" else path.parent


def _in_settings(path: Path) -> Json:
    try:
        hooks = dig(jsonfile.load(_folder(path) / _SETTINGS), "hooks")
    except Problem:  # Droid passes over such a file too.
        return {}
    return hooks if isinstance(hooks, dict) else {}
