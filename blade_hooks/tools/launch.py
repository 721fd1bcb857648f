"""Deciding how a known tool is started on a file. Nothing here changes the project."""

import os
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.system import copies, paths, process, programs, text
from blade_hooks.tools import advice, locate, pins, toolconfig, versions
from blade_hooks.tools.calls import FILE, Call
from blade_hooks.tools.environments import Program
from blade_hooks.tools.locate import Place
from blade_hooks.tools.presets import Argument, Command, Tool


class Unavailable(Problem):
    """A known tool cannot run here."""


class NotInstalled(Unavailable):
    """No copy of the tool was found, or none in the pinned version."""


class Form(StrEnum):
    """How much of a command's work is asked for. The values are the preset's keys for the arguments."""

    ALL = "stdin"
    LAYOUT = "layout"
    CHECK = "check"


class Job(NamedTuple):
    """One run of a known tool on stdin, which a warm worker may take."""

    tool: Tool
    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]
    path: Path  # the file that the text stands for
    text: bytes
    deadline: float

    @property
    def key(self) -> object:
        """The same for two jobs that give the same result at the same moment."""
        return self.argv, self.cwd, tuple(self.env.items()), self.text

    @property
    def cold_env(self) -> dict[str, str]:
        """The variables for a process of its own."""
        added = self.tool.cold_env.items()
        return {**self.env, **{name: new.replace(f"${name}", self.env.get(name, "")) for name, new in added}}


def run_cold(job: Job) -> process.Result:
    return process.run(job.argv, job.cwd, job.cold_env, job.deadline, job.text)


class Launch(NamedTuple):
    call: Call
    program: Program
    added: tuple[str, ...]  # arguments that pass on what the project's other configs say
    path: Path
    cwd: Path
    top: Path  # of the repository, or else of the project
    env: Mapping[str, str]
    leader: Tool | None  # the tool that must run again after this one
    needs_file: bool  # on stdin it would not give the same bytes here
    config: Path | None = None

    @property
    def command(self) -> Command:
        assert self.call.command
        return self.call.command

    @property
    def key(self) -> object:
        """The same for two launches that differ only in their file."""
        return self.call.key, self.program.argv, self.added, self.cwd, self.top, *self.env.items()

    def arguments(self, form: Form) -> tuple[str, ...] | None:
        """The preset's arguments for a form. A command that only reports has just the one."""
        only_reports = self.command.kind == "check"
        return self.command.stdin or self.command.check if only_reports else getattr(self.command, form)

    def _options(self, form: Form) -> list[str]:
        """Where the call and the preset have the same flag, such as for the output's format, ours counts."""
        ours = {_flag(word) for word in self.arguments(form) or () if word.startswith("-")}
        kept, dropping = [], False
        for word in self.call.options:
            dropping = _flag(word) in ours if word.startswith("-") else dropping
            if not dropping:
                kept.append(word)
        return [*self.added, *kept]

    @property
    def version(self) -> str:
        return versions.of(self.call.tool, self.program, self.cwd, self.env)

    def on_stdin(self, form: Form) -> bool:
        usable = self.command.stdin is not None and self.arguments(form) is not None
        return usable and not (form is Form.ALL and self.needs_file)

    def on_copy(self, form: Form, copy: Path) -> tuple[str, ...] | None:
        """The command that gives this form on a copy. The typed one would not hold its fixes back."""
        args = self.command.copy if form is Form.ALL else self.arguments(form)
        if args and self.command.stdin is None:
            return self._argv(args, self._options(form), copy)
        return self.typed(copy) if form is Form.ALL or self.command.kind == "check" else None

    def on_copies(self, some: Iterable[str]) -> tuple[str, ...]:
        """The typed command, for a tool that takes many files."""
        return (*(word for word in self.typed(Path(FILE)) if word != FILE), *some)

    def for_mirror(self, mirror: str) -> "Launch":
        """The same, with absolute paths in the call's flags, such as an exclude, leading into the mirror."""

        def turned(words: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(os.fsdecode(copies.turned(os.fsencode(word), self.top, mirror)) for word in words)

        call = self.call._replace(args=turned(self.call.args), options=turned(self.call.options))
        return self._replace(call=call) if paths.inside(self.path, self.top) else self

    def folder_in(self, mirror: str) -> Path:
        """Where it starts, given a copy in this mirror. Poetry and the like need the real folder."""
        folder = copies.within(mirror, self.cwd)
        return folder if folder.is_dir() and not self.call.own_environment else self.cwd

    def typed(self, file: Path) -> tuple[str, ...]:
        return self._argv(self.call.args, self.added, file)

    def job(self, form: Form, given: bytes, deadline: float) -> Job:
        argv = self._argv(self.arguments(form) or (), self._options(form), self.path)
        return Job(self.call.tool, argv, self.cwd, self.env, self.path, given, deadline)

    def _argv(self, args: Sequence[str], added: Sequence[str], file: Path) -> tuple[str, ...]:
        lead = next((i for i, word in enumerate(args) if word.startswith("-") or FILE in word), len(args))
        words = (word.replace(FILE, str(file)) for word in (*args[:lead], *added, *args[lead:]))
        return (*self.call.prefix, *self.program.argv, *words)


def leader_of(tool: Tool, all_calls: Sequence[Call]) -> Tool | None:
    """The tool that this one gives way to, if the same file's rules call that too."""
    return tool.companion and next((c.tool for c in all_calls if c.tool.name == tool.companion.tool), None)


def prepare(
    call: Call,
    path: Path | None,
    place: Place,
    env: Mapping[str, str],
    all_calls: Sequence[Call] = (),
    for_project: bool = False,
) -> Launch:
    """Raises Unavailable, which with `for_project` speaks of the project and names no file.

    `all_calls` holds the known tools' calls in all of the file's rules.
    """
    tool, root, env = call.tool, place.root, {**env, **call.tool.env}
    folder, top = path.parent if path else place.folder or root, place.top
    name = text.one_line(paths.shown(path, root)) if path else "this call"
    name = advice.THE_PROJECT if for_project else name
    if not path and "" in call.args:  # many tools take that for the whole folder
        raise Unavailable(f"{tool.name} would get an empty word. Name the file as {{file_path}}.")
    config, own = toolconfig.find(tool.configs, folder, top) or (None, {})
    chosen = any(word.partition("=")[0] in ("-c", "--config") for word in call.args)
    program = _program(call, folder, place, env, name, configured=bool(config) or chosen)
    if call.own_environment and program.argv != (call.program,):  # we have found it, so no wrapper is needed
        call = call._replace(prefix=call.prefix[:-2])
    env |= program.env
    if tool.needs_config and not config and not chosen:
        raise Unavailable(f"{tool.name} has no config for {name}. Add {tool.configs[0]}, or remove the rule.")
    cwd = _start_folder(call, path, place, config, chosen)
    added, leader = _arguments(tool.arguments if call.command else (), own, call, folder, top), None
    if (companion := tool.companion) and not place.source and not _is_set(companion.unless, own, call):
        styled = not config and toolconfig.find_value(companion.unless, folder, top)
        if not styled and (leader := leader_of(tool, all_calls)):
            added += [*companion.args, *_arguments(companion.arguments, own, call, folder, top)]
    # A wrapper such as `pipenv run` may print lines of its own, which would end up in the text.
    needs_file = call.own_environment or "xargs" in call.prefix or _needs_the_disk(tool, own, cwd)
    return Launch(call, program, tuple(added), path or root, cwd, top, env, leader, needs_file, config)


def _start_folder(call: Call, path: Path | None, place: Place, config: Path | None, chosen: bool) -> Path:
    """`chosen` says that the call names a config of its own."""
    run_from = call.tool.run_from
    if place.folder and not (run_from == "file" and path and not call.options):
        return place.folder
    if chosen or not path or FILE not in call.args:
        return place.root  # the user's own paths count from there
    return {"config": config.parent if config else place.root, "file": path.parent}.get(run_from, place.root)


def _needs_the_disk(tool: Tool, own: Mapping[str, object], cwd: Path) -> bool:
    on = (str(toolconfig.lookup(own, key)).lower() not in ("none", "false") for key in tool.no_stdin_with)
    return any(on) or any(paths.exists(cwd / name) for name in tool.no_stdin_beside)


def pin_of(call: Call, folder: Path, place: Place) -> pins.Pin | None:
    return pins.find(call.tool, call.asks_for, place.source, folder, place.root, place.top)


def _program(
    call: Call, folder: Path, place: Place, env: Mapping[str, str], name: str, configured: bool
) -> Program:
    """The first copy of the tool that has the pinned version. Raises Unavailable."""
    tool, typed, pin = call.tool, call.program, pin_of(call, folder, place)
    relative = programs.is_path(typed) and not os.path.isabs(typed)
    if not place.trusted and ((tool.runs_project_code and configured) or call.own_environment or relative):
        raise Unavailable(advice.unapproved(tool, name))
    if call.own_environment:
        return next(locate.in_project(tool, folder, place, env), Program((typed,)))
    if programs.is_path(typed):  # the user has chosen this very program
        if not (path := locate.program(typed, folder, place, env)):
            raise Unavailable(advice.not_found(typed, tool, pin, folder, name))
        return Program((path,))
    if isinstance(found := versions.find(tool, pin, folder, place, env), Program):
        return found
    if not place.trusted and (locate.own_copy(tool.program, folder, place.root) or (pin and pin.hook)):
        raise Unavailable(advice.unapproved(tool, name))
    if pin:
        raise NotInstalled(advice.pin_not_met(tool, pin, found, folder, name))
    raise NotInstalled(advice.not_found(typed, tool, pin, folder, name))


def _is_set(keys: Sequence[str], own: Mapping[str, object], call: Call) -> bool:
    """Whether the tool's config, or the call itself, sets one of these."""
    flags = {_flag(word) for word in call.args if word.startswith("-")}
    return any(toolconfig.lookup(own, key) is not None or key in flags for key in keys)


def _flag(word: str) -> str:
    return word.partition("=")[0].lstrip("-")


def _arguments(
    wanted: Sequence[Argument], own: Mapping[str, object], call: Call, folder: Path, top: Path
) -> list[str]:
    added: list[str] = []
    for argument in wanted:
        flag = _flag(argument.args[0])
        if (
            not _is_set(argument.unless, own, call)
            and not _is_set([flag], {}, call)
            and flag not in map(_flag, added)
        ):
            value = toolconfig.find_value(argument.sources, folder, top)
            added += [word.replace("{value}", value) for word in argument.args] if value else []
    return added
