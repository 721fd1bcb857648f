"""The files that a tool reads when it is given patterns, as Gemini CLI's `read_many_files` is."""

import fnmatch
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from blade_hooks.hosts.fields import absolute
from blade_hooks.system.patterns import expanded

_NEVER_BY_WILDCARD = (".git", "node_modules")


def files(wanted: Iterable[str], unwanted: Iterable[str], cwd: Path) -> list[Path]:
    """As the tool does, this ignores case, and lets a wildcard match a name that starts with a dot."""
    left_out = set(_matching(unwanted, cwd))
    return [path for path in dict.fromkeys(_matching(wanted, cwd)) if path not in left_out]


def _matching(patterns: Iterable[str], cwd: Path) -> Iterator[Path]:
    for pattern in patterns:
        if os.path.isfile(path := absolute(pattern := pattern.replace("\\", "/"), cwd)):
            yield path
            continue
        for choice in expanded(pattern):
            # The part that the pattern shares with the working folder may itself hold a bracket.
            whole = absolute(choice, cwd)
            start = next(
                folder for folder in (cwd, *cwd.parents, Path(whole.anchor)) if whole.is_relative_to(folder)
            )
            yield from _below(start, whole.relative_to(start).parts)


def _below(path: Path, parts: tuple[str, ...]) -> Iterator[Path]:
    if not parts:
        if os.path.isfile(path):
            yield path
        return
    try:
        names = sorted(os.listdir(path))
    except OSError:
        return
    if parts[0] == "**":
        yield from _below(path, parts[1:] or ("*",))
    for name in names:
        if name in _NEVER_BY_WILDCARD and name != parts[0]:
            continue
        if parts[0] == "**" and not os.path.islink(path / name):
            yield from _below(path / name, parts)
        elif parts[0] != "**" and fnmatch.fnmatchcase(name.lower(), parts[0].lower()):
            yield from _below(path / name, parts[1:])
