"""Why a known tool should leave a file alone."""

import fnmatch
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from blade_hooks.system import files, paths, patterns
from blade_hooks.tools import filetypes, precommit, toolconfig
from blade_hooks.tools.calls import Call
from blade_hooks.tools.locate import Place
from blade_hooks.tools.presets import Command, Tool

_CONFLICT_START = re.compile(rb"^<{7}(?: |\r?$)", re.M)
_CONFLICT = re.compile(rb"^<{7}(?: .*)?\r?\n(?s:.*?)^={7}\r?\n(?s:.*?)^>{7}", re.M)


@lru_cache(maxsize=128)
def _name_pattern(files: tuple[str, ...]) -> re.Pattern[str] | None:
    """Matching the name alone keeps `*.js` off the files in a folder called next.js."""
    if any("/" in pattern or pattern.startswith("!") for pattern in files):
        return None
    return re.compile("|".join(map(fnmatch.translate, files)), re.I)


def takes(tool: Tool, path: Path, root: Path, command: Command | None = None) -> bool:
    """By the file's name, by its #! line, or because a plugin may know it."""
    if _lists(tool, path, root) or (command and first_version(command, path)):
        return True
    if tool.scripts and not filetypes.of_script(path).isdisjoint(tool.scripts):
        return True
    manifests = paths.above(["package.json"], path.parent, root) if tool.plugins else ()
    return any(re.search(tool.plugins.encode(), files.peek(one) or b"") for one in manifests)


def first_version(command: Command, path: Path) -> str:
    """For a type of file that the command has not always taken, the version that brought it."""
    return next(
        (since for one, since in command.since.items() if fnmatch.fnmatch(path.name.lower(), one)), ""
    )


def _lists(tool: Tool, path: Path, root: Path) -> bool:
    if pattern := _name_pattern(tool.files):
        return bool(pattern.match(path.name))
    with_folders = any("/" in pattern for pattern in tool.files)
    return patterns.matches(tool.files, path if with_folders else root / path.name, root)


def unfit(text: bytes) -> str:
    if b"\0" in text:
        return "the file is binary, or UTF-16"
    first = b"\n>>>>>>>" in text and b"\n=======" in text and _CONFLICT_START.search(text)
    return "the file has merge conflict markers" if first and _CONFLICT.match(text, first.start()) else ""


def by_text(tool: Tool, text: bytes) -> str:
    """Why the tool does not get a file that has this text, or ""."""
    is_marked = tool.skip_marker and re.search(tool.skip_marker.encode(), text)
    return unfit(text) or (f"the file tells {tool.name} to skip it" if is_marked else "")


class Exclusion(NamedTuple):
    covers: patterns.PathTest
    reason: str


def in_folder(call: Call, leader: Tool | None, folder: Path, place: Place) -> list[Exclusion]:
    """Which files in a folder it does not get, whatever their text. Its leader's excludes count too."""
    tool, root, named = call.tool, place.root, place.source.endswith(precommit.CONFIGS)
    found = [
        Exclusion(lambda path: not takes(tool, path, root, call.command), f"not a file type for {tool.name}")
    ]
    for listing in _ignore_files(call, folder, place):
        is_listed = patterns.listed_in([(listing.parent, listing)])
        found.append(Exclusion(is_listed, f"{paths.shown(listing, root)} lists it"))
    return [
        *found,
        *_excludes(tool, folder, root, named),
        *(_excludes(leader, folder, root, named) if leader else ()),
    ]


def _ignore_files(call: Call, folder: Path, place: Place) -> list[Path]:
    """Where the rule says which folder the call is made from, only the lists in that folder count."""
    if any(word.partition("=")[0] == "--ignore-path" for word in call.options):
        return []
    return list(paths.above(call.tool.ignore_files, place.folder or folder, place.folder or place.root))


def _excludes(tool: Tool, folder: Path, root: Path, named: bool) -> Iterator[Exclusion]:
    """What the project's own excludes say. Most tools forget them for a file that is named."""
    own = toolconfig.find(tool.configs, folder, root) if tool.excludes else None
    for keys, syntax, _ in (one for one in tool.excludes if one.when_named or not named):
        listed = [(own[0], key, toolconfig.lookup(own[1], key)) for key in keys] if own else []
        for config, key, value in (*listed, *toolconfig.values(keys, folder, root)):
            if value:
                reason = f"{tool.name}'s {key} in {paths.shown(config, root)} lists it"
                yield Exclusion(partial(_matches, syntax, value, config.parent), reason)


def _matches(syntax: str, value: object, start: Path, path: Path) -> bool:
    # A tool that walks the tree tests each folder on its way down, and then the file.
    parts = paths.shown(path, start).split("/")
    steps = [*accumulate(f"{part}/" for part in parts[:-1]), "/".join(parts)]
    if syntax == "regex":
        try:
            expression = re.compile(str(value), re.X if "\n" in str(value) else 0)
        except re.error:
            return False  # the tool itself will report it
        return any((found := expression.search(f"/{step}")) and found[0] for step in steps)
    items = value if isinstance(value, list) else re.split(r"[,\n]", str(value))
    wanted = [item for item in (str(item).strip().removeprefix("./").rstrip("/") for item in items) if item]
    names = [step.rstrip("/") for step in steps]
    if syntax == "path":
        return "/" in items or any(item in names or item in parts for item in wanted)
    return any(fnmatch.filter([*names, *(f"/{name}" for name in names)], item) for item in wanted)
