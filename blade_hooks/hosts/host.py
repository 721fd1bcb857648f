"""How we register with an agent, check that registration, and remove it."""

import contextlib
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.hosts import command, registration
from blade_hooks.hosts.dialect import FAILURE, Dialect
from blade_hooks.hosts.fields import Json, dig
from blade_hooks.model import AGENT_TIMEOUT_SECONDS, Event, Phase
from blade_hooks.system import files, git, jsonfile, paths, programs
from blade_hooks.tools import toolconfig


class Skips(NamedTuple):
    """The events that a session with a mark skips. After an edit, the agent must tell the earlier text."""

    mark: str  # how the hook's shell spells its name
    own_mark: str  # how we spell it, from the hook's variables. It ends with the session's id
    edits: tuple[str, ...]  # the tools whose event before the call is skipped
    read: str  # the one whose event after it is
    only_look: tuple[str, ...]  # those that have both skipped
    matcher: str = "^(?:%s)$"  # for a list of whole names


class Host(Dialect):
    title: str
    steps = ""  # what the agent itself asks of the user before it runs our hook
    programs: tuple[str, ...]
    file: str  # its settings file, relative to the project
    user_file = ""  # its settings file relative to HOME, if that differs from `file`
    folders: tuple[str, ...] = ()  # those that show that it is in use, if it has more than one
    home_variable = ""  # the variable that moves the folder of the user's settings
    looks_up = False  # whether it finds the project's file when it is started in a subfolder
    needs: Mapping[str, Any] = {}  # top-level settings that the file must have beside the hooks
    timeout = AGENT_TIMEOUT_SECONDS
    variables: tuple[str, ...] = ()  # prefixes of the variables that it sets or reads API keys from
    switch = ("disableAllHooks", True)  # the setting, and its value, that stop all its hooks
    holds_rules = False  # whether its settings may hold rules in our format, which init moves out
    shells: tuple[str, ...] = (command.CMD,)  # those that may get our command, besides the family of sh
    last_step = "exit 0"  # how the registered command ends if nothing has answered
    # The answer that gets a line to the user at any event. Without one, the line goes to stderr.
    notice = '{"systemMessage": "%s"}'
    skips: Skips | None = None

    @property
    def command(self) -> str:
        return command.joined(self.name, self.script(self.last_step), self.shells)

    def script(self, last_step: str) -> str:
        notice = command.printing((self.notice or "%s") % command.DAMAGED) + ("" if self.notice else " >&2")
        return command.for_sh(self.name, notice, last_step)

    def parse(self, payload: Json, env: Mapping[str, str], cwd: Path) -> Event | None:
        if not (event := super().parse(payload, env, cwd)) or not self.skips:
            return event
        mark = Template(self.skips.own_mark).safe_substitute(env)
        is_usable = mark.endswith(f"-{event.session}") and re.fullmatch(r"\w+-[\w-]+", mark)
        return event._replace(mark=mark) if is_usable else event

    def installed(self) -> bool:
        """Whether this user has the agent, and not only somebody who works on the project."""
        folders = programs.search_path(os.environ)
        return any(programs.first(name, folders) for name in self.programs) or self._used_in(paths.home())

    def found(self, root: Path) -> bool:
        return self.installed() or self._used_in(root)

    def _used_in(self, place: Path) -> bool:
        names = self.folders or Path(self.user_file or self.file).parts[:1]
        return any(os.path.isdir(place / name) for name in names)

    def settings_file(self, root: Path | None) -> Path:
        if root:
            return root / self.file
        folder, *rest = Path(self.user_file or self.file).parts
        return Path(os.environ.get(self.home_variable) or paths.home() / folder, *rest)

    def personal_file(self, root: Path) -> Path | None:
        """A file of the user's own that makes the agent call us from every folder of the project."""
        return None

    def files_read(self, folder: Path) -> list[Path]:
        """The files that may hold our hooks for the agent when it is started in this folder."""
        return [*map(self.settings_file, self.places(folder)), self.settings_file(None)]

    def places(self, folder: Path) -> tuple[Path, ...]:
        """The folders in which it then looks for a project's settings."""
        return paths.upward(folder, git.top(folder) or folder) if self.looks_up else (folder,)

    def layers(self, root: Path | None) -> list[Path]:
        """The files that may switch off the agent's hooks. An earlier one overrides a later one."""
        return [self.settings_file(root), self.settings_file(None)]

    def switched_off(self, root: Path) -> Path | None:
        """The file that switches off the agent's hooks in this project."""
        key, off = self.switch
        named = dict.fromkeys(path for place in self.places(root) for path in self.layers(place))
        for path in sorted(named, key=self.layers(None).__contains__):  # The user's own come last.
            if (value := toolconfig.value(path, key)) is not None:
                return path if value is off else None
        return None

    def serves(self, folder: Path) -> Path | None:
        """The file through which the agent calls us when it is started in this folder, if it does."""
        if self.switched_off(folder):
            return None
        return next(filter(self.calls_us, self.files_read(folder)), None) or self.plugin_in(folder)

    def plugin_in(self, folder: Path) -> Path | None:
        """The file that switches on a plugin of ours from the agent's marketplace."""
        return None

    def calls_us(self, path: Path) -> bool:
        """What an earlier release wrote counts too."""
        return self.events.keys() <= self.written(path).keys()

    def event_for(self, phase: Phase, own_name: str) -> str | None:
        """The agent's name for the event that a rule needs, if it has that event."""
        known = {**self.events, **self.ends, **self.extras}
        fitting = (name for name in known if known[name] is phase)
        return next((name for name in fitting if phase is not Phase.OWN or name.lower() == own_name), None)

    def register(self, root: Path | None, dry_run: bool = False) -> bool:
        return self.update(self.settings_file(root), dry_run=dry_run)

    def update(self, path: Path, extras: Collection[str] | None = None, dry_run: bool = False) -> bool:
        """Make our entries current, and say if they changed. Unless given, the extra events stay."""
        extras = self.written(path) if extras is None else extras
        events = [*self.events, *self.ends, *(name for name in self.extras if name in extras)]
        return self.write(path, events, dry_run)

    def outdated(self, path: Path) -> bool:
        with contextlib.suppress(Problem):
            return bool(self.written(path)) and self.update(path, dry_run=True)
        return False

    # The rest is for an agent that keeps its hooks in JSON.

    def table(self, path: Path) -> tuple[str, ...]:
        """The keys that lead to the table of events in a settings file."""
        return ("hooks",)

    def entry(self, event: str) -> Json:
        """The entry has no matcher, so that a rule can be keyed on any tool."""
        return {"hooks": [{"type": "command", "command": self.command, "timeout": self.timeout}]}

    def entries(self, event: str) -> list[Json]:
        """Where events can be skipped, there are two, and each tool matches just one."""
        usual, short, skips = self.entry(event), self.entry(event), self.skips
        phase = self.events.get(event) if event != FAILURE else None
        if not skips or phase not in (Phase.PRE, Phase.POST):
            return [usual]
        tools = (*(skips.edits if phase is Phase.PRE else [skips.read]), *skips.only_look)
        script = command.unless_marked(skips.mark) + self.script(self.last_step)
        short["hooks"][0]["command"] = command.joined(self.name, script, self.shells)
        others = "^" + "".join(f"(?!{tool}$)" for tool in tools) + ".*"
        return [usual | {"matcher": others}, short | {"matcher": skips.matcher % "|".join(tools)}]

    def written(self, path: Path) -> dict[str, str]:
        """Our command for each event that has one in the file."""
        with contextlib.suppress(Problem):
            return registration.commands(dig(jsonfile.load(path), *self.table(path)))
        return {}

    def added(self, settings: Json, path: Path, events: list[str]) -> Json:
        entries = {name: self.entries(name) for name in events}
        return {**self.needs, **registration.with_entries(settings, self.table(path), entries, path)}

    def removed(self, settings: Json, path: Path) -> Json:
        rest = registration.without_entries(settings, self.table(path))
        return {} if rest != settings and rest == self.needs else rest

    def write(self, path: Path, events: list[str], dry_run: bool) -> bool:
        from blade_hooks.system import jsonedit  # a hook has no use for it

        settings = jsonfile.load(path)
        wanted = self.added(settings, path, events)
        return wanted != settings and (dry_run or jsonedit.save(path, wanted))

    def remove_from(self, path: Path, top: Path) -> bool:
        """Take our entries out. A file, or a folder below `top`, that held nothing else goes too."""
        from blade_hooks.system import jsonedit

        settings = jsonfile.load(path)
        if (rest := self.removed(settings, path)) == settings:
            return False
        jsonedit.save(path, rest)
        if b"".join((files.read(path) or b"").split()) == b"{}":  # A file that has a comment stays.
            registration.discard(path, top)
        return True

    def project_files(self, root: Path) -> list[Path]:
        """All the files that belong to one project and may hold our entries."""
        named = dict.fromkeys([self.settings_file(root), self.personal_file(root)])
        return [path for path in named if path and path != self.settings_file(None)]


class AtTop(Host):
    """An agent that reads a project's hooks only at the top of the repository, wherever it starts."""

    def places(self, folder: Path) -> tuple[Path, ...]:
        return (git.top(folder) or folder,)

    def personal_file(self, root: Path) -> Path | None:
        return None if git.top(root) == root else self.settings_file(None)


class OptIn(Host):
    """An agent that runs no hook until `hooks.enabled` is true."""

    def calls_us(self, path: Path) -> bool:
        return super().calls_us(path) and toolconfig.value(path, "hooks.enabled") is True

    def added(self, settings: Json, path: Path, events: list[str]) -> Json:
        wanted = super().added(settings, path, events)
        if wanted["hooks"].get("enabled", True) is not True:
            raise Problem(f'{path}: "hooks" are switched off. Set "enabled" to true there, and try again.')
        return wanted | {"hooks": {"enabled": True} | wanted["hooks"]}

    def removed(self, settings: Json, path: Path) -> Json:
        rest = super().removed(settings, path)
        if rest != settings and rest.get("hooks") == {"enabled": True}:
            del rest["hooks"]
        return rest
