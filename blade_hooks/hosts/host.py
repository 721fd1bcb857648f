"""An agent: its dialect, and how we get into and out of its settings."""

import contextlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blade_hooks.errors import Problem
from blade_hooks.hosts import registration
from blade_hooks.hosts.dialect import Dialect
from blade_hooks.hosts.fields import Json
from blade_hooks.model import AGENT_TIMEOUT_SECONDS
from blade_hooks.system import files, jsonfile, paths
from blade_hooks.tools import toolconfig


class Host(Dialect):
    title: str
    steps = ""  # what the agent itself asks of the user before it runs our hook
    programs: tuple[str, ...]
    file: str  # its settings, below the project
    user_file = ""  # below HOME, where that differs
    home_variable = ""  # moves the folder of the user's settings
    table: tuple[str, ...] = ("hooks",)  # the way to the events in the settings
    needs: Mapping[str, Any] = {}  # top-level settings that the file must have beside the hooks
    timeout = AGENT_TIMEOUT_SECONDS
    variables: tuple[str, ...] = ()  # prefixes of those that it sets, or reads its keys from
    switch = ("disableAllHooks", True)  # the setting, and its value, that stop all its hooks
    holds_rules = False  # its settings may hold rules in our form, which init moves out

    @property
    def command(self) -> str:
        return registration.command(self.name)

    @property
    def folders(self) -> tuple[str, ...]:
        """The folders, in a project or in HOME, that show that the agent is in use."""
        return Path(self.user_file or self.file).parts[:1]

    def found(self, root: Path) -> bool:
        folders = (place / name for place in (root, paths.home()) for name in self.folders)
        return any(map(shutil.which, self.programs)) or any(map(os.path.isdir, folders))

    def settings_file(self, root: Path | None) -> Path:
        if root:
            return root / self.file
        folder, *rest = Path(self.user_file or self.file).parts
        return Path(os.environ.get(self.home_variable) or paths.home() / folder, *rest)

    def entry(self) -> Json:
        """With no matcher, so that a rule can be keyed on any tool."""
        return {"hooks": [{"type": "command", "command": self.command, "timeout": self.timeout}]}

    def added(self, settings: Json, path: Path) -> Json:
        entries = {name: self.entry() for name in self.events}
        return {**self.needs, **registration.with_entries(settings, self.table, entries, path)}

    def removed(self, settings: Json) -> Json:
        rest = registration.without_entries(settings, self.table)
        return {} if rest != settings and rest == self.needs else rest

    def register(self, root: Path | None, dry_run: bool = False) -> bool:
        settings = jsonfile.load(path := self.settings_file(root))
        wanted = self.added(settings, path)
        return wanted != settings and (dry_run or jsonfile.save(path, wanted))

    def serves(self, root: Path) -> Path | None:
        """The settings file through which the agent calls us in this project, if it does."""
        levels = () if self.switched_off(root) else (root, None)
        return next((self.settings_file(level) for level in levels if self.registered(level)), None)

    def registered(self, root: Path | None) -> bool:
        with contextlib.suppress(Problem):
            return not self.register(root, dry_run=True)
        return False

    def layers(self, root: Path | None) -> list[Path]:
        """The files that may hold the switch, strongest first."""
        return [self.settings_file(root), self.settings_file(None)]

    def switched_off(self, root: Path) -> Path | None:
        """The file that stops the agent's hooks in this project."""
        key, off = self.switch
        for path in self.layers(root):
            if (value := toolconfig.value(path, key)) is not None:
                return path if value is off else None
        return None

    def unregister(self, root: Path | None) -> bool:
        return self.remove_from(self.settings_file(root), root)

    def remove_from(self, path: Path, root: Path | None) -> bool:
        settings = jsonfile.load(path)
        if (rest := self.removed(settings)) == settings:
            return False
        jsonfile.save(path, rest)
        if b"".join((files.read(path) or b"").split()) == b"{}":  # a comment keeps the file
            registration.discard(path, root or paths.home())
        return True


class OptIn(Host):
    """An agent that runs no hook until `hooks.enabled` is true."""

    def added(self, settings: Json, path: Path) -> Json:
        wanted = super().added(settings, path)
        if wanted["hooks"].get("enabled", True) is not True:
            raise Problem(f'{path}: "hooks" are switched off. Set "enabled" to true there, and try again.')
        return wanted | {"hooks": {"enabled": True} | wanted["hooks"]}

    def removed(self, settings: Json) -> Json:
        rest = super().removed(settings)
        if rest != settings and rest.get("hooks") == {"enabled": True}:
            del rest["hooks"]
        return rest
