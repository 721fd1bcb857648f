"""Finding the copy of a tool that the project itself would use."""

import os
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from blade_hooks.system import files, git, paths, process, programs
from blade_hooks.tools import environments
from blade_hooks.tools.environments import Program
from blade_hooks.tools.presets import Tool

_BIN_FOLDERS = (f".venv/{programs.SCRIPTS}", f"venv/{programs.SCRIPTS}", "node_modules/.bin", "vendor/bin")
_VERSION_FILES = ".tool-versions mise.toml .mise.toml .python-version .node-version .ruby-version"


class Place(NamedTuple):
    """The project that a tool works in."""

    root: Path
    trusted: bool  # its own formatters and their configs may run
    folder: Path | None = None  # where the rule says that the call is made
    source: str = ""  # the file that the call was carried over from

    @property
    def top(self) -> Path:
        """The repository that holds the project, or else the project itself."""
        return git.top(self.root) or self.root


def bin_folders(folder: Path, root: Path) -> Iterator[str]:
    """The project's own, nearest first. A package's tools may lie higher up in its repository."""
    for parent in paths.upward(folder, root):
        yield from (f"{parent}/{name}" for name in _BIN_FOLDERS)
    if not paths.exists(f"{root}/.git") and (top := git.top(root)):
        yield from bin_folders(root.parent, top)
    elif main := git.in_main_tree(root):  # a fresh worktree has installed nothing yet
        yield from bin_folders(main / folder.relative_to(root) if paths.inside(folder, root) else main, main)


@cache
def _ours() -> str:
    return sysconfig.get_path("scripts")


def own_copy(name: str, folder: Path, root: Path) -> str | None:
    return programs.first(name, bin_folders(folder, root))


def program(name: str, folder: Path, place: Place, env: Mapping[str, str]) -> str | None:
    """For a command that we do not know: the project's copy, then the one on PATH, then ours."""
    if programs.is_path(name):
        path = str((place.folder or place.root) / name)
        return programs.at(path) or (path if paths.exists(path) else None)
    own = own_copy(name, folder, place.root) if place.trusted else None
    return own or next(outside(name, folder, place, env), None)


def outside(name: str, folder: Path, place: Place, env: Mapping[str, str]) -> Iterator[str]:
    """Those on PATH, then ours. An unapproved project's copies do not count."""
    foreign = not place.trusted and not paths.inside(paths.home(), place.root)
    search = [f for f in programs.search_path(env) if not (foreign and paths.inside(Path(f), place.root))]
    return _all(name, [*search, _ours()], folder, env)


def in_project(
    tool: Tool, folder: Path, place: Place, env: Mapping[str, str], retry: bool = False
) -> Iterator[Program]:
    """The copies in the project's own environments, nearest first."""
    if place.trusted:
        own = programs.among(tool.program, bin_folders(folder, place.root))
        yield from (Program((path,)) for path in own)
        yield from environments.copies(tool, folder, place.top, env, retry)
        if (main := git.in_main_tree(folder)) and (top := git.top(main)):
            yield from environments.copies(tool, main, top, env, retry)


def on_path(name: str, folder: Path, env: Mapping[str, str]) -> str | None:
    return next(_all(name, programs.search_path(env), folder, env), None)


def _all(name: str, search: list[str], folder: Path, env: Mapping[str, str]) -> Iterator[str]:
    for candidate in programs.among(name, search):
        if not candidate.endswith(f"/shims/{name}"):
            yield candidate
            continue
        shims = Path(candidate).parent
        chosen_by = (*paths.above(_VERSION_FILES.split(), folder), shims, shims.parent / "version")
        stamps = tuple(map(files.stamp, chosen_by))
        if found := _behind_shim(candidate, folder, tuple(env.items()), stamps):
            yield programs.at(found) or candidate


@lru_cache(maxsize=128)
def _behind_shim(shim: str, folder: Path, env: tuple[tuple[str, str], ...], stamps: object) -> str | None:
    """The program that a version manager's shim stands for. A shim is slow, and outlives its program."""
    home = Path(shim).parent.parent
    manager = programs.first(home.name.lstrip("."), [*programs.search_path(dict(env)), f"{home}/bin"])
    if not manager:
        return shim
    result = process.ask([manager, "which", os.path.basename(shim)], folder, dict(env))
    return os.fsdecode(result.stdout).strip() if result.status == 0 else None
