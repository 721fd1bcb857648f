"""gitignore-style patterns."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from blade_hooks.system import files, paths

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

PathTest = Callable[[Path], bool]
_MOST_EXPANDED = 500


def expanded(pattern: str) -> list[str]:
    """`*.{js,ts}` as two patterns. Past a few hundred of them, a wildcard stands in for the rest."""
    pending, found = [pattern], list[str]()
    while pending:
        one = pending.pop()
        if not (braces := re.search(r"\{([^{}]+)\}", one)):
            found.append(one)
        elif len(found) + len(pending) >= _MOST_EXPANDED:
            found.append(re.sub(r"\{.*\}", "*", one))
        else:
            pending += (
                one[: braces.start()] + part + one[braces.end() :] for part in braces[1].split(",")[::-1]
            )
    return found


@lru_cache(maxsize=256)
def compiled(lines: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(lines)


def are_sound(lines: Iterable[str]) -> bool:
    try:
        compiled(tuple(lines))
    except (ValueError, re.error):
        return False
    return True


def _relative(path: Path, folder: Path) -> str:
    name = paths.shown(path, folder) if paths.inside(path, folder) else paths.slashed(path)
    return name.replace("\n", " ")  # pathspec's expressions stop at a newline


def matches(lines: Iterable[str], path: Path, root: Path) -> bool:
    """Whether the patterns, read from `root`, match the path, in any letter case and Unicode form."""
    return compiled(tuple(map(paths.folded, lines))).match_file(paths.folded(_relative(path, root)))


@lru_cache(maxsize=64)
def _from_file(data: bytes) -> "GitIgnoreSpec":
    lines = tuple(data.decode("utf-8-sig", "surrogateescape").splitlines())
    # git passes over a malformed line.
    return compiled(lines if are_sound(lines) else tuple(line for line in lines if are_sound([line])))


def listed_in(lists: Iterable[tuple[Path, Path]]) -> PathTest:
    """Whether these ignore files list a path. `lists` holds (its folder, the file), strongest first."""
    found = ((folder, files.read(name)) for folder, name in lists if paths.exists(name))
    specs = [(folder, _from_file(data)) for folder, data in found if data]

    def is_listed(path: Path) -> bool:
        for folder, spec in specs:
            if (verdict := spec.check_file(_relative(path, folder)).include) is not None:
                return verdict
        return False

    return is_listed
