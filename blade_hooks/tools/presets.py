"""What we know about each tool, read from its data file. docs/own-presets.md describes the format."""

import contextlib
import json
import os
import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from blade_hooks.errors import Problem
from blade_hooks.shell import syntax
from blade_hooks.system import files, limits, paths
from blade_hooks.tools import lookups

_PACKAGE = Path(__file__).parent.parent
BUILT_IN = _PACKAGE / "_presets" if (_PACKAGE / "_presets").is_dir() else _PACKAGE.parent / "presets"

_RUNNER_NAMES = {runner.split()[0] for runner in syntax.RUNNERS}
_RUNNER_FLAGS = re.compile(
    r"--|-[yqs]|--(?:yes|no|no-install|frozen|no-sync|locked|offline|quiet|silent|isolated|active|no-project"
    r"|dev|all-extras|all-groups)"
)
_RUNNER_OPTIONS = re.compile(r"-p|--(?:from|with|spec|package|group|only-group|extra|python)|-modfile")


class Command(NamedTuple):
    """One way to call a tool on a file."""

    run: str  # the template that `init` writes; its words are how we recognise the call
    kind: str = "layout"  # or "fix", if it may do more than lay the code out; or "check", if it only reports
    stdin: tuple[str, ...] | None = None  # the arguments that make it filter stdin to stdout instead
    # Without `stdin`: the arguments for a copy, if `run` prints what we cannot read.
    copy: tuple[str, ...] | None = None
    layout: tuple[str, ...] | None = None  # for a fix: as `stdin`, but it makes only its layout changes
    check: tuple[str, ...] | None = None  # for a fix: as `stdin`, but it prints only its findings
    # If `run` takes many files: the flags with which it names only the faulty ones.
    many: tuple[str, ...] | None = None
    hooks: tuple[str, ...] = ()  # its ids in a pre-commit config, besides the preset's name
    hook_types: Mapping[str, Sequence[str]] = {}  # by id: the types that the hook gets, if not all of ours
    since: Mapping[str, str] = {}  # more file patterns, each with the first version that takes them
    checking: tuple[str, ...] = ()  # flags with which a project's call checks instead of writing
    options: tuple[str, ...] = ()  # flags known to be safe on stdin; "--flag=" takes a value
    aliases: Mapping[str, str] = {}  # other spellings of the flags in `run`
    findings_status: tuple[int, ...] = ()  # exit statuses that mean: done, but findings remain
    stale_lines: bool = False  # those findings have the lines that they had before it changed the text
    finding: str = r":(?P<line>\d+):\d+:? (?P<message>.+)"  # with an optional group `code`
    syntax_error: str = r"(?P<line>\d+):\d+:?\s*(?P<message>.*)"  # looked for in a failure's output
    skipped: str = ""  # output that means: the tool leaves this file alone
    changed: str = ""  # output that means: it has done its work, though its status says failure
    report: Mapping[str, str] = {}  # for a tool that prints JSON: the keys to read
    deferred: tuple[str, ...] = ()  # codes of findings that the next edit may settle, so they are told late


class Exclude(NamedTuple):
    keys: tuple[str, ...]  # in the tool's own config, or "file#dotted.key"
    syntax: str  # "regex", "glob", or "path": a path from the config's folder, or any part's name
    when_named: bool = True  # if false, pre-commit's call, which names each file, does not heed them


class Argument(NamedTuple):
    """Arguments that pass on a value from a config file, such as the language's edition."""

    sources: tuple[str, ...]  # "file#dotted.key"; the first one with a plain value, nearest the file, wins
    args: tuple[str, ...]  # with {value}
    unless: tuple[str, ...] = ()  # keys in the tool's own config that make this needless


class Companion(NamedTuple):
    """How a tool gives way to another that formats the same file."""

    tool: str
    unless: tuple[str, ...]  # keys that mean the user chose a style; "file#key" counts where it has no config
    args: tuple[str, ...]
    arguments: tuple[Argument, ...] = ()


class Detect(NamedTuple):
    """Signs that a project uses the tool, beyond its `configs`."""

    files: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ("format",)  # two tools that share a job and a file type would fight
    action: str = ""  # the arguments that its GitHub action gives it by default
    replaces: tuple[str, ...] = ()  # tools that it runs itself, so that their configs are no sign of them
    rank: int = 0  # of two rivals with equal signs, the higher wins


class Sample(NamedTuple):
    name: str
    messy: str
    tidy: str
    beside: Mapping[str, str] = {}  # other files that the tool needs


class Tool(NamedTuple):
    name: str
    summary: str
    files: tuple[str, ...]
    install: str
    commands: tuple[Command, ...]
    sample: Sample
    package: str = ""  # "pypi:NAME", "npm:NAME", "gem:NAME" or "go:PATH", for pins and for `install`
    scripts: tuple[str, ...] = ()  # identify's tags for the #! lines that it takes, such as "shell"
    version: tuple[str, ...] = ("--version",)
    configs: tuple[str, ...] = ()  # "file" or "file#section", in the tool's own order
    required_version: tuple[str, ...] = ()  # keys in its config that pin it
    # A pattern for npm packages that add file types. If the project lists one, the tool gets every file.
    plugins: str = ""
    walks_past: tuple[str, ...] = ()  # patterns of what it leaves out when it is given a folder
    needs_config: bool = False
    runs_project_code: bool = False  # its config is, or can load, a program
    run_from: str = "root"  # or "config", or "file": the folder that holds it
    no_stdin_beside: tuple[str, ...] = ()  # files that it heeds only when it works in place
    no_stdin_with: tuple[str, ...] = ()  # keys in its config that make it print more than the text
    plain_text: bool = False  # on stdin it mishandles a BOM or CRLF
    env: Mapping[str, str] = {}  # variables that keep it off the network
    cold_env: Mapping[str, str] = {}  # more of them, on stdin without a worker; $NAME is the old value
    server: Mapping[str, Sequence[str]] = {}  # if it has RuboCop's: `start` arguments, and files to `watch`
    # To be started ahead: all that it may read before its text, besides its configs and what those name.
    reads_first: tuple[str, ...] | None = None
    takes_pipe: bool = False  # its check reads the file just once, so it can wait at a named pipe
    skip_marker: str = ""  # text in a file that tells it to stay away, which on stdin it overlooks
    ignore_files: tuple[str, ...] = ()  # gitignore-style
    excludes: tuple[Exclude, ...] = ()
    arguments: tuple[Argument, ...] = ()
    companion: Companion | None = None
    detect: Detect = Detect()
    tested: bool = False  # the catalogue test runs the real tool

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def program(self) -> str:
        return words(self.commands[0].run)[0]

    @property
    def whole_project(self) -> bool:
        """It checks the project and not a file, as a type checker does, and so belongs in a Stop rule."""
        return all(one.kind == "check" and "{file_path}" not in one.run for one in self.commands)

    @property
    def registry(self) -> str:
        return self.package.partition(":")[0]

    @property
    def package_name(self) -> str:
        return self.package.partition(":")[2] or self.program

    @property
    def config_names(self) -> set[str]:
        return {config.partition("#")[0] for config in self.configs}

    def jobs(self, command: Command | None) -> set[str]:
        """Among several commands, one that reports findings is the linter."""
        lints = len(self.commands) > 1 and command and command.findings_status
        return {"lint"} if lints else {*self.detect.jobs}

    def overlaps(self, other: "Tool") -> bool:
        return not set(self.files).isdisjoint(other.files)


class Bundle(NamedTuple):
    """A preset that only names tools, to run as one chain."""

    name: str
    summary: str
    tools: tuple[str, ...]


_Record = TypeVar("_Record", bound=tuple[Any, ...])
_NESTED: dict[str, Any] = {
    "commands": Command,
    "sample": Sample,
    "excludes": Exclude,
    "arguments": Argument,
    "companion": Companion,
    "detect": Detect,
}


def _build(kind: type[_Record], table: Any) -> _Record:
    fields = kind.__annotations__
    values = {}
    for key, value in dict(table).items():
        if key not in fields:
            raise ValueError(f'unknown key "{key}". The keys are: {", ".join(fields)}')
        is_list = str(fields[key]).startswith("tuple")
        if is_list != isinstance(value, list) or (fields[key] is str and not isinstance(value, str)):
            raise ValueError(f'"{key}" has the wrong type')
        if key in _NESTED:
            value = [_build(_NESTED[key], v) for v in value] if is_list else _build(_NESTED[key], value)
        values[key] = tuple(value) if is_list else value
    if missing := [key for key in fields if key not in values and key not in vars(kind)["_field_defaults"]]:
        raise ValueError(f'the key "{missing[0]}" is missing')
    return kind(**values)


def _table(data: bytes) -> dict[str, Any]:
    return tomllib.loads(data.decode("utf-8-sig"))


def _built_in_tables() -> dict[str, dict[str, Any]]:
    """By path. JSON is far quicker to parse than TOML, so the tables are kept as that, keyed by the texts."""
    with contextlib.suppress(Problem, ValueError, TypeError):  # `_parse` then reads each file for itself
        texts = {path: files.read(path) or b"" for path in _listing(BUILT_IN)}
        kept = lookups.remembered(texts, lambda: json.dumps({path: _table(texts[path]) for path in texts}))
        return dict(json.loads(kept))
    return {}


def _parse(path: str, table: dict[str, Any] | None) -> Tool | Bundle:
    try:
        table = {"name": Path(path).stem, **(table or _table(files.read(path, limits.SETTINGS) or b""))}
        if "tools" in table:
            return _build(Bundle, table)
        table.pop("worker", None)  # an earlier release had this key
        for command in table.get("commands", ()):
            # A user's preset from before `kind` existed shows a fix by one of these keys.
            if any([command.pop("waits", 0), command.pop("defer_with", 0), command.get("findings_status")]):
                command.setdefault("kind", "fix")
            if command.get("kind", "fix") not in ("layout", "fix", "check"):
                raise ValueError('"kind" must be "layout", "fix" or "check"')
        tool = _build(Tool, table)
        runs = [words(command.run) for command in tool.commands]
        if not runs or not all(run and (tool.whole_project or "{file_path}" in run) for run in runs):
            raise ValueError('it needs [[commands]], each with {file_path} in its "run"')
        return tool
    except (ValueError, TypeError, AttributeError) as error:
        raise Problem(f"{path}: {error}. Correct the preset; docs/own-presets.md has the format.") from None


class Catalogue:
    """The presets on offer. It never changes once made, so it can be part of a cache's key."""

    def __init__(self, presets: Mapping[str, Tool | Bundle], problems: Sequence[str] = ()) -> None:
        self.presets, self.problems = presets, problems  # a broken file costs only its own preset
        every = {name: preset for name, preset in presets.items() if isinstance(preset, Tool)}
        self.tools = {name: tool for name, tool in every.items() if not tool.whole_project}
        self.checkers = {name: tool for name, tool in every.items() if tool.whole_project}
        self.by_program: dict[str, list[Tool]] = {}
        for tool in self.tools.values():
            self.by_program.setdefault(tool.program, []).append(tool)
        self.programs = frozenset(self.by_program)

    def members(self, name: str) -> list[Tool]:
        preset = self.presets[name]
        return [self.tools[one] for one in preset.tools] if isinstance(preset, Bundle) else [preset]

    def templates(self, name: str) -> list[str]:
        """One for each rule that the preset stands for."""
        runs = [command.run for tool in self.members(name) for command in tool.commands]
        return [" && ".join(runs)] if isinstance(self.presets[name], Bundle) else runs


def _listing(folder: Path) -> list[str]:
    names = sorted(os.listdir(folder)) if os.access(folder, os.R_OK) and os.path.isdir(folder) else []
    return [f"{folder}/{name}" for name in names if name.endswith(".toml") and not name.startswith(".")]


def load() -> Catalogue:
    """Our presets and the user's own, which replace ours of the same name."""
    own = _listing(paths.joined(paths.config_dir(), "presets"))
    return _load(tuple((path, files.stamp(path)) for path in own))


@lru_cache(maxsize=4)
def _load(own: tuple[tuple[str, object], ...]) -> Catalogue:
    found, problems, tables = {}, [], _built_in_tables()
    for path in [*_listing(BUILT_IN), *dict(own)]:
        try:
            found[Path(path).stem] = _parse(path, tables.get(path))
        except Problem as problem:
            problems.append(str(problem))
    chainable = {name for name, one in found.items() if isinstance(one, Tool) and not one.whole_project}
    for name, preset in list(found.items()):
        members = preset.tools if isinstance(preset, Bundle) else ()
        if wrong := [one for one in members if one not in chainable]:
            fault = f'names "{wrong[0]}", which is no tool that takes a file'
            problems.append(f"the preset {name}.toml {fault}. Correct it.")
            del found[name]
    return Catalogue(found, problems)


def without_runner(argv: tuple[str, ...]) -> tuple[str, ...]:
    """`npx --no-install @scope/tool@3 x` as `tool x`."""
    for runner in syntax.RUNNERS if argv and argv[0] in _RUNNER_NAMES else ():
        prefix = tuple(runner.split())
        if argv[: len(prefix)] == prefix:
            rest = argv[len(prefix) :]
            if runner.startswith("mise") and "--" in rest:  # what stands before that names tools to load
                rest = rest[rest.index("--") :]
            while rest and (
                _RUNNER_FLAGS.fullmatch(rest[0]) or _RUNNER_OPTIONS.fullmatch(rest[0].split("=")[0])
            ):
                rest = rest[1 + bool(_RUNNER_OPTIONS.fullmatch(rest[0])) :]
            if rest and not rest[0].startswith("-"):
                return without_runner((_bare(rest[0]), *rest[1:]))
    return argv


def _bare(package: str) -> str:
    """The program in `@scope/tool@3`, `tool[extra]==1.0` or `example.org/cmd/tool@v1`. A path stays."""
    return package if package.startswith((".", "/")) else syntax.program(package).partition("[")[0]


@lru_cache(maxsize=512)
def words(run: str) -> tuple[str, ...]:
    return without_runner(tuple(shlex.split(run)))
