"""One settings file, read into rules."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.config import coverage, schema
from blade_hooks.errors import Problem
from blade_hooks.model import BASH, EDIT, WRITE, Phase
from blade_hooks.shell.template import Template, compile_template
from blade_hooks.system import files, git, jsonfile, limits, paths
from blade_hooks.tools import presets

USER, PROJECT, LOCAL = "user", "project", "local"
FOLDER = ".blade-hooks"
BORROWED_FOLDER = ".blade"  # Blade documented our format for its own settings, so they count too
FILE_NAMES = {PROJECT: "settings.json", LOCAL: "settings.local.json"}
PHASES = (Phase.PRE, Phase.POST)


class Rule(NamedTuple):
    phase: Phase
    tool: str  # one name from its key, or the name of an agent's own event, in lower case; else ""
    layer: str
    fields: Mapping[str, Any]  # as checked, in object form
    template: Template
    identity: str  # what an approval records
    timeout: float = schema.DEFAULT_TIMEOUT

    @property
    def run(self) -> str:
        return str(self.fields["run"])

    @property
    def is_guard(self) -> bool:
        return self.phase is Phase.PRE and self.blocks

    @property
    def blocks(self) -> bool:
        """Whether its failure denies a call or a prompt, or sends the agent back to work."""
        return bool(self.fields.get("block"))

    @property
    def sees_all(self) -> bool:
        """Whether it needs a tool's event other than those around a shell call and the one after a write."""
        usual = (BASH,) if self.phase is Phase.PRE else (BASH, WRITE, EDIT)
        return self.phase in PHASES and self.tool not in map(str.lower, usual)

    @property
    def source(self) -> str:
        """The file that holds the project's own call, if the rule was carried over from one."""
        return str(self.fields.get("from", ""))

    @property
    def at_end(self) -> bool:
        return self.fields.get("when") == "stop"

    @property
    def fixes_at_once(self) -> bool:
        """A rule with no "when" runs after each edit too, but only one that says so asks for fixes then."""
        return self.fields.get("when") == "edit"

    @property
    def too_slow(self) -> str:
        return f'timed out after {self.timeout:g} ms. Raise its "timeout" if it needs longer'

    @property
    def edited_only(self) -> bool:
        return self.fields.get("scope") == "edited"


class Layer(NamedTuple):
    name: str
    path: Path
    top: Mapping[str, Any] = {}
    hooks: Mapping[str, Any] = {}
    rules: Mapping[tuple[Phase, str], tuple[Rule, ...]] = {}  # by (phase, tool); empty for a null
    problems: tuple[str, ...] = ()  # each costs one rule, or the whole layer if it is `broken`
    hints: tuple[str, ...] = ()
    broken: bool = False

    @property
    def is_borrowed(self) -> bool:
        return self.path.parent.name == BORROWED_FOLDER


def user_file() -> Path:
    return paths.joined(paths.home(), paths.USER_SETTINGS)


def file_of(root: Path | None, name: str) -> Path:
    return root / FOLDER / FILE_NAMES[name] if root else user_file()


def make_rule(phase: Phase, tool: str, layer: str, item: Any) -> Rule:
    if not isinstance(item, str | dict):
        raise Problem('a rule must be a string, or an object with "run".')
    fields = schema.checked({"run": item} if isinstance(item, str) else item, schema.RULE, "")
    if not fields.get("run", "").strip():
        raise Problem('the rule has no command. Give it a "run", or write null to remove it.')
    formats = phase is Phase.POST and fields.get("scope") == "edited"
    if fields.get("block") and not formats and phase not in (Phase.PRE, Phase.STOP, Phase.PROMPT):
        raise Problem('"block" cannot undo what has happened. Move the rule to PreToolUse, or to Stop.')
    if phase is not Phase.POST and (fields.get("when") == "stop" or fields.get("scope") == "edited"):
        raise Problem('"when" and "scope" are about files already written. Move the rule to PostToolUse.')
    for key in {"files", "exclude", "types", "cwd"} & fields.keys():
        if phase not in (*PHASES, Phase.STOP) and key != "cwd":
            raise Problem(f'"{key}" is about files, and this event has none. Remove it.')
        fields[key] = coverage.checked(key, listed(fields[key]))
    identity = paths.digest(phase.value, tool, json.dumps(fields, sort_keys=True))
    compiled = compile_template(fields["run"], presets.load().programs)
    if phase not in PHASES and (lacking := sorted(compiled.needs - {"cwd"})):
        raise Problem(
            f'this event has no {{{lacking[0]}}}. For each file, use PostToolUse with "when": "stop".'
        )
    return Rule(phase, tool, layer, fields, compiled, identity)


def tools_of(key: str) -> list[str]:
    """`Write | Edit` as its names, in lower case."""
    return list(dict.fromkeys(part.strip().lower() for part in key.split("|")))


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [] if value is None else [value]


def in_map_form(document: Mapping[str, Any]) -> dict[str, Any]:
    """The part of Blade's settings that is ours: its switches, and any tools mapped to commands."""
    hooks = document["hooks"] if isinstance(document.get("hooks"), dict) else {}
    maps = {phase.value: hooks[phase] for phase in PHASES if isinstance(hooks.get(phase), dict)}
    switches = {key: hooks[key] for key in ("enabled", "timeout") if key in hooks}
    return {"hooks": switches | maps} | {
        k: document[k] for k in ("disableAllHooks", "debug") if k in document
    }


def read(name: str, path: Path) -> Layer | None:
    if not paths.exists(path):
        return None
    try:
        if (data := files.read(path, limits.SETTINGS)) is None:
            raise Problem(f"{path} is not a regular file. Remove it.")
    except Problem as problem:
        return Layer(name, path, problems=(str(problem),), broken=True)
    return parse(name, path, data)


def parse(name: str, path: Path, data: bytes) -> Layer | None:
    return _parse(name, path, data, presets.load().programs)


@lru_cache(maxsize=64)
def _parse(name: str, path: Path, data: bytes, programs: frozenset[str]) -> Layer | None:
    """`programs` is part of the cache's key: a new preset changes how templates compile."""
    borrowed = path.parent.name == BORROWED_FOLDER
    try:
        document = jsonfile.parse(data, path)
        document = in_map_form(document) if borrowed else document
        top = schema.checked(document, schema.TOP, f"{path}: ")
        hooks = schema.checked(top.get("hooks", {}), schema.HOOKS, f'{path}: in "hooks", ')
        hooks["exclude"] = coverage.checked("exclude", listed(hooks.get("exclude")), f'{path}: in "hooks", ')
    except Problem as problem:
        if borrowed and not re.search(rb"""ToolUse["']?\s*:\s*[{/]""", data.replace(b"\0", b"")):
            return None  # the file holds no rules of ours, so its faults are not ours to report
        return Layer(name, path, problems=(str(problem),), broken=True)
    rules: dict[tuple[Phase, str], tuple[Rule, ...]] = {}
    problems, hints = [], []
    if "trustedRoots" in top and name != USER:
        hints.append(f'{path}: "trustedRoots" counts only in {user_file()}. Move it there.')
    for phase, tool, where, value in _groups(hooks, document):
        close = phase in PHASES and schema.suggestion(tool, schema.TOOLS, 0.75)
        if close and close.lower() != tool:
            hints.append(f'{path}: {where}: no such tool is known. Did you mean "{close}"?')
        made = list(rules.get((phase, tool), ()))
        for item in listed(value):
            try:
                made.append(make_rule(phase, tool, name, item))
            except Problem as problem:
                problems.append(f"{path}: {where}: {problem}")
        rules[phase, tool] = tuple(made)
    return Layer(name, path, top, hooks, rules, tuple(dict.fromkeys(problems)), tuple(hints))


def _groups(hooks: Mapping[str, Any], document: Mapping[str, Any]) -> Iterator[tuple[Phase, str, str, Any]]:
    """(phase, tool, its place in the file, its rules). Only the document still has the nulls."""
    for phase in PHASES:
        for key, value in hooks.get(phase, {}).items():
            yield from ((phase, tool, f"{phase}.{key[:100]}", value) for tool in tools_of(key))
    for spelled, value in (
        document[schema.key_in(document, "hooks")] if hooks.keys() - {"exclude"} else {}
    ).items():
        if (key := schema.key_in(schema.MOMENTS, spelled)) in schema.OWN_EVENTS:
            yield Phase.OWN, key.lower(), key, value
        elif key in schema.MOMENTS:
            yield Phase(key), "", key, value


def exist_in(root: Path) -> bool:
    if any(paths.exists(f"{root}/{FOLDER}/{file}") for file in FILE_NAMES.values()):
        return True
    return paths.exists(f"{root}/{BORROWED_FOLDER}") and bool(of_project(root))


def in_force(root: Path) -> list[Layer]:
    """A worktree that has no settings of its own has those of the main work tree."""
    stack = of_project(root)
    return of_project(main) if not stack and (main := git.in_main_tree(root)) else stack


def of_project(root: Path) -> list[Layer]:
    """The project's layers, weakest first. Blade's files count if either maps tools to commands."""
    folders = [folder for folder in (BORROWED_FOLDER, FOLDER) if paths.exists(f"{root}/{folder}")]
    wanted = [(name, f"{folder}/{file}") for name, file in FILE_NAMES.items() for folder in folders]
    stack = [layer for name, file in wanted if (layer := read(name, paths.joined(root, file)))]
    borrows = any(layer.is_borrowed and (layer.broken or layer.hooks.keys() & set(PHASES)) for layer in stack)
    return [layer for layer in stack if borrows or not layer.is_borrowed]
