"""Which version of a tool the project has pinned, and whether a program is that version."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from blade_hooks.system import files, limits, paths
from blade_hooks.tools import environments, lookups, precommit, toolconfig
from blade_hooks.tools.presets import Tool

VERSION = r"\d+(?:\.\d+)*(?:[-.]?(?:alpha|beta|rc|a|b)\.?\d+)?"
_TOML_LOCK = r'(?m)^name = "NAME"\r?\nversion = "(VERSION)'
_REQUIREMENT = r"""(?m)^(?:[^#\n]*["'])?NAME(?:\[[^]]*\])? ?== ?(VERSION)"""
_REQUIREMENT_FILES = """requirements-dev.txt requirements_dev.txt dev-requirements.txt requirements-lint.txt
    requirements.txt requirements/lint.txt requirements/dev.txt"""
# For each registry, the files that pin a package: how to read the version there, and how to install it.
_LOCKS = {
    "pypi": {
        "uv.lock": (_TOML_LOCK, "uv sync"),
        "poetry.lock": (_TOML_LOCK, "poetry install"),
        "pdm.lock": (_TOML_LOCK, "pdm sync"),
        "pylock.toml": (_TOML_LOCK, ""),
        "Pipfile.lock": (r'"NAME": \{[^}]*?"version": "==(VERSION)', "pipenv sync --dev"),
        **dict.fromkeys(("pyproject.toml", *_REQUIREMENT_FILES.split()), (_REQUIREMENT, "")),
    },
    "npm": {
        "package.json": (r'"NAME": *"(?=\d+\.\d+\.\d)(VERSION)"', ""),
        "pnpm-lock.yaml": (r"(?m)^ +'?NAME'?:\s+specifier: .*\s+version: (VERSION)", "pnpm install"),
        "yarn.lock": (r'(?m)^"?NAME@.*\s+version:? "?(VERSION)', "yarn install"),
        "bun.lock": (r'\["NAME@(VERSION)', "bun install"),
        "package-lock.json": (r'node_modules/NAME": \{\s+"version": "(VERSION)', "npm install"),
    },
    "gem": {"Gemfile.lock": (r"(?m)^ {4}NAME \((VERSION)", "bundle install")},
}
_BY_MANAGER = r"""(?m)^["']?(?:\S*[:/])?NAME["']?(?: *= *["']| +)v?(VERSION)"""
_MANAGERS = {
    "mise.toml": (_BY_MANAGER, "mise install"),
    ".mise.toml": (_BY_MANAGER, "mise install"),
    ".tool-versions": (_BY_MANAGER, ""),
}


class Pin(NamedTuple):
    versions: tuple[str, ...]  # any of them will do. "3" stands for every 3.x, and ">=3.1" is a range
    source: str  # the file that says so, or "the rule"
    fix: str = ""  # the project's own command that installs it
    extras: tuple[str, ...] = ()  # packages that must be installed with it
    hook: tuple[str, str] | None = None  # the repository and revision of a pre-commit hook

    def allows(self, version: str) -> bool:
        return not self.versions or any(_allows(wanted, version) for wanted in self.versions)


def _allows(wanted: str, version: str) -> bool:
    if wanted[:1].isdigit():
        # A package that wraps a program may add a number of its own, as in 0.10.0.1.
        pairs = zip(*(re.findall(r"\d+|[a-z]+", one) for one in (wanted, version)), strict=False)
        return bool(version) and all(a == b for a, b in pairs)
    from packaging.specifiers import SpecifierSet

    with contextlib.suppress(ValueError):  # the tool itself reports a range that makes no sense
        return SpecifierSet(wanted).contains(version, prereleases=True)
    return True


def at_least(version: str, first: str) -> bool:
    mine, needed = ([int(part) for part in re.findall(r"\d+", one)] for one in (version, first))
    return mine >= needed


def printed(output: str) -> str:
    """The version in what `--version` prints. A Go program also prints its compiler's."""
    return found[0] if (found := re.search(rf"(?<!go)(?<![\d.])(?=\d+\.\d){VERSION}", output)) else ""


def in_words(tool: Tool, words: Sequence[str]) -> str:
    """The version that a word such as `prettier@3.1` or `black[d]==24.1` gives the tool."""
    names = "|".join(map(re.escape, (tool.package_name, tool.program)))
    pattern = rf"(?<![\w.-])(?:{names})(?:\[[^]]*\])?(?:@|==)v?[~^]?({VERSION})"
    return found[1] if (found := re.search(pattern, " ".join(words))) else ""


def find(tool: Tool, typed: Sequence[str], source: str, folder: Path, root: Path, top: Path) -> Pin | None:
    """`typed` holds the words that start the call, and `source` names the file that it was carried from."""
    extras = tuple(
        value for flag, value in pairwise(typed) if flag == "--with" and not in_words(tool, [value])
    )
    if (version := in_words(tool, typed)) or extras:
        return Pin((version,) if version else (), "the rule", extras=extras)
    # A call from a script or from CI runs in the project's environment, whatever pre-commit has.
    finders = [_locked, _of_go_module, _required]
    if not source or source.endswith(precommit.CONFIGS):
        finders.insert(0, _of_hook)
    found = next((pin for finder in finders for pin in finder(tool, folder, top)), None)
    return found and found._replace(source=paths.shown(Path(found.source), root))


def _of_hook(tool: Tool, folder: Path, top: Path) -> Iterator[Pin]:
    for config in paths.above(precommit.CONFIGS, folder, top):
        yield from _in_config(tool, config, files.stamp(config))


@lru_cache(maxsize=128)
def _in_config(tool: Tool, config: Path, stamp: object) -> list[Pin]:
    found = []
    for hook in precommit.hooks(config):
        added = tuple(hook.listed("additional_dependencies"))
        version = in_words(tool, added)
        if hook.repo in precommit.LOCAL:
            ours = bool(version) and tool.program in str(hook.fields.get("entry"))
        else:
            # The revision of a repository that serves many tools says nothing of any one's version.
            names_it = tool.package and any(
                one.lower() in hook.repo.lower() for one in (tool.program, tool.package_name)
            )
            ours = bool(version or names_it) and any(precommit.runs(hook, tool, one) for one in tool.commands)
            version = version or printed(precommit.tag(hook, config))
        if ours and version:
            found.append(Pin((version,), str(config), "", added, (hook.repo, hook.rev)))
    return found


def _locked(tool: Tool, folder: Path, top: Path) -> Iterator[Pin]:
    locks = _LOCKS.get(tool.registry, {}) | _MANAGERS
    for path in paths.above(locks, folder, top):
        kind = next(name for name in locks if path.as_posix().endswith(f"/{name}"))
        name = re.escape(tool.program if kind in _MANAGERS else tool.package_name)
        pattern = locks[kind][0].replace("VERSION", VERSION).replace("NAME", name)
        if versions := _versions_in(path, pattern, files.stamp(path)):
            yield Pin(versions, str(path), locks[kind][1] or _beside(path, tool))


def _beside(manifest: Path, tool: Tool) -> str:
    """The install command of the lock file that goes with a manifest."""
    if manifest.name != "package.json":
        return ""
    locks = {name: fix for name, (_, fix) in _LOCKS.get(tool.registry, {}).items() if fix}
    lock = next(paths.above(locks, manifest.parent), None)
    return locks[lock.name] if lock else "npm install"


@lru_cache(maxsize=256)
def _versions_in(path: Path, pattern: str, stamp: object) -> tuple[str, ...]:
    def read() -> str:
        text = (files.peek(path, 4 * limits.FILE) or b"").decode("utf-8-sig", "replace")
        return " ".join(dict.fromkeys(re.findall(pattern, text, re.I)))

    return tuple(lookups.remembered((path, pattern, stamp), read).split())


def _of_go_module(tool: Tool, folder: Path, top: Path) -> Iterator[Pin]:
    for path in paths.above(["go.mod"], folder, top) if tool.registry == "go" else ():
        if environments.go_tool(tool, module := (files.peek(path) or b"").decode(errors="replace")):
            required = re.findall(rf"(?m)(\S+) v({VERSION})", module)
            versions = (
                version for name, version in required if f"{tool.package_name}/".startswith(f"{name}/")
            )
            yield Pin(tuple(versions), str(path), f"go tool -n {tool.package_name}")


def _required(tool: Tool, folder: Path, top: Path) -> Iterator[Pin]:
    if tool.required_version and (found := toolconfig.find(tool.configs, folder, top)):
        for value in (toolconfig.lookup(found[1], key) for key in tool.required_version):
            if value is not None:
                yield Pin((str(value).strip().removeprefix("==").removesuffix(".*"),), str(found[0]))
