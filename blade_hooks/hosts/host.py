"""How we register with an agent, check that registration, and remove it."""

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
    file: str  # its settings file, relative to the project
    user_file = ""  # its settings file relative to HOME, if that differs from `file`
    folders: tuple[str, ...] = ()  # those that show that it is in use, if it has more than one
    home_variable = ""  # the variable that moves the folder of the user's settings
    table: tuple[str, ...] = ("hooks",)  # the keys that lead to the table of events in its settings
    needs: Mapping[str, Any] = {}  # top-level settings that the file must have beside the hooks
    timeout = AGENT_TIMEOUT_SECONDS
    variables: tuple[str, ...] = ()  # prefixes of the variables that it sets or reads API keys from
    switch = ("disableAllHooks", True)  # the setting, and its value, that stop all its hooks
    holds_rules = False  # whether its settings may hold rules in our format, which init moves out
    last_step = "exit 0"  # how the registered command ends if nothing has answered
    # The arguments of `echo` that get a line to the user, whichever event is being answered.
    notice = """'{"systemMessage": "%s"}'"""

    def __init__(self, previous: bool = False) -> None:
        """With `previous`, this describes the registration that release 0.1 wrote, which still works."""
        self.command = registration.command(self.name, None if previous else self.notice) + self.last_step
        self.ends = {} if previous else self.ends

    def found(self, root: Path) -> bool:
        names = self.folders or Path(self.user_file or self.file).parts[:1]
        folders = (place / name for place in (root, paths.home()) for name in names)
        return any(map(shutil.which, self.programs)) or any(map(os.path.isdir, folders))

    def settings_file(self, root: Path | None) -> Path:
        if root:
            return root / self.file
        folder, *rest = Path(self.user_file or self.file).parts
        return Path(os.environ.get(self.home_variable) or paths.home() / folder, *rest)

    def entry(self, event: str) -> Json:
        """The entry has no matcher, so that a rule can be keyed on any tool."""
        return {"hooks": [{"type": "command", "command": self.command, "timeout": self.timeout}]}

    def added(self, settings: Json, path: Path) -> Json:
        entries = {name: self.entry(name) for name in (*self.events, *self.ends)}
        return {**self.needs, **registration.with_entries(settings, self.table, entries, path)}

    def removed(self, settings: Json) -> Json:
        rest = registration.without_entries(settings, self.table)
        return {} if rest != settings and rest == self.needs else rest

    def register(self, root: Path | None, dry_run: bool = False) -> bool:
        from blade_hooks.system import jsonedit  # a hook has no use for it

        settings = jsonfile.load(path := self.settings_file(root))
        wanted = self.added(settings, path)
        return wanted != settings and (dry_run or jsonedit.save(path, wanted))

    def serves(self, root: Path) -> Path | None:
        """The settings file through which the agent calls us in this project, if it does."""
        levels = () if self.switched_off(root) else (root, None)
        return next((self.settings_file(level) for level in levels if self.registered(level)), None)

    def registered(self, root: Path | None) -> bool:
        return self.is_written(root) or type(self)(previous=True).is_written(root)

    def is_written(self, root: Path | None) -> bool:
        """Whether the settings hold exactly the registration that this object describes."""
        with contextlib.suppress(Problem):
            return not self.register(root, dry_run=True)
        return False

    def outdated(self, root: Path) -> bool:
        """Whether the agent calls us through a registration that `init` would upgrade."""
        path = self.serves(root)
        return bool(path) and not self.is_written(root if path == self.settings_file(root) else None)

    def layers(self, root: Path | None) -> list[Path]:
        """The files that may switch off the agent's hooks. An earlier one overrides a later one."""
        return [self.settings_file(root), self.settings_file(None)]

    def switched_off(self, root: Path) -> Path | None:
        """The file that switches off the agent's hooks in this project."""
        key, off = self.switch
        for path in self.layers(root):
            if (value := toolconfig.value(path, key)) is not None:
                return path if value is off else None
        return None

    def unregister(self, root: Path | None) -> bool:
        return self.remove_from(self.settings_file(root), root)

    def remove_from(self, path: Path, root: Path | None) -> bool:
        from blade_hooks.system import jsonedit

        settings = jsonfile.load(path)
        if (rest := self.removed(settings)) == settings:
            return False
        jsonedit.save(path, rest)
        if b"".join((files.read(path) or b"").split()) == b"{}":  # A file that has a comment stays.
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
