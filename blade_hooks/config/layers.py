"""One settings file, read into rules."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.config import schema
from blade_hooks.errors import Problem
from blade_hooks.model import Phase
from blade_hooks.shell.template import Template, compile_template
from blade_hooks.system import files, jsonfile, limits, paths, patterns
from blade_hooks.tools import presets

USER, PROJECT, LOCAL = "user", "project", "local"
FOLDER = ".blade-hooks"
BORROWED_FOLDER = ".blade"  # Blade documented our format for its own settings, so they count too
FILE_NAMES = {PROJECT: "settings.json", LOCAL: "settings.local.json"}
PHASES = (Phase.PRE, Phase.POST)


class Rule(NamedTuple):
    phase: Phase
    tool: str  # one name from its key, in lower case
    layer: str
    fields: Mapping[str, Any]  # as checked, in object form
    template: Template
    identity: str  # what an approval records
    timeout: float = schema.DEFAULT_TIMEOUT

    @property
    def run(self) -> str:
        return str(self.fields["run"])

    @property
    def block(self) -> bool:
        return bool(self.fields.get("block"))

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
    return paths.joined(paths.config_dir(), FILE_NAMES[PROJECT])


def file_of(root: Path | None, name: str) -> Path:
    return root / FOLDER / FILE_NAMES[name] if root else user_file()


def make_rule(phase: Phase, tool: str, layer: str, item: Any) -> Rule:
    if not isinstance(item, str | dict):
        raise Problem('a rule must be a string, or an object with "run".')
    fields = schema.checked({"run": item} if isinstance(item, str) else item, schema.RULE, "")
    if not fields.get("run", "").strip():
        raise Problem('the rule has no command. Give it a "run", or write null to remove it.')
    if fields.get("block") and phase is not Phase.PRE:
        raise Problem('"block" cannot undo a call that has run. Move the rule to PreToolUse.')
    if phase is Phase.PRE and (fields.get("when") == "stop" or fields.get("scope") == "edited"):
        raise Problem('"when" and "scope" are about files already written. Move the rule to PostToolUse.')
    for key in {"files", "exclude"} & fields.keys():
        fields[key] = [fields[key]] if isinstance(fields[key], str) else fields[key]
        if not patterns.are_sound(fields[key]):
            raise Problem(f'"{key}" holds a malformed pattern. Write it as in .gitignore.')
    identity = paths.digest(phase.value, tool, json.dumps(fields, sort_keys=True))
    compiled = compile_template(fields["run"], presets.load().programs)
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
    except Problem as problem:
        if borrowed and not re.search(rb"""ToolUse["']?\s*:\s*[{/]""", data.replace(b"\0", b"")):
            return None  # the file holds no rules of ours, so its faults are not ours to report
        return Layer(name, path, problems=(str(problem),), broken=True)
    rules: dict[tuple[Phase, str], tuple[Rule, ...]] = {}
    problems, hints = [], []
    if "trustedRoots" in top and name != USER:
        hints.append(f'{path}: "trustedRoots" counts only in {user_file()}. Move it there.')
    for phase in PHASES:
        for key, value in hooks.get(phase, {}).items():
            where = f"{path}: {phase}.{key[:100]}"
            for tool in tools_of(key):
                if (close := schema.suggestion(tool, schema.TOOLS, 0.75)) and close.lower() != tool:
                    hints.append(f'{where}: no such tool is known. Did you mean "{close}"?')
                made = list(rules.get((phase, tool), ()))
                for item in listed(value):
                    try:
                        made.append(make_rule(phase, tool, name, item))
                    except Problem as problem:
                        problems.append(f"{where}: {problem}")
                rules[phase, tool] = tuple(made)
    return Layer(name, path, top, hooks, rules, tuple(dict.fromkeys(problems)), tuple(hints))


def exist_in(root: Path) -> bool:
    if any(paths.exists(f"{root}/{FOLDER}/{file}") for file in FILE_NAMES.values()):
        return True
    return paths.exists(f"{root}/{BORROWED_FOLDER}") and bool(of_project(root))


def of_project(root: Path) -> list[Layer]:
    """The project's layers, weakest first. Blade's files count if either maps tools to commands."""
    folders = [folder for folder in (BORROWED_FOLDER, FOLDER) if paths.exists(f"{root}/{folder}")]
    wanted = [(name, f"{folder}/{file}") for name, file in FILE_NAMES.items() for folder in folders]
    stack = [layer for name, file in wanted if (layer := read(name, paths.joined(root, file)))]
    borrows = any(layer.is_borrowed and (layer.broken or layer.hooks.keys() & set(PHASES)) for layer in stack)
    return [layer for layer in stack if borrows or not layer.is_borrowed]
