"""Finding the copy of a tool that the project itself would use."""

import os
import shutil
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from blade_hooks.system import files, git, paths, process
from blade_hooks.tools.presets import Tool

_BIN_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin", "vendor/bin")
_ADDS = {
    "package-lock.json": "npm install --save-dev",
    "pnpm-lock.yaml": "pnpm add --save-dev",
    "yarn.lock": "yarn add --dev",
    "bun.lock": "bun add --dev",
}
_VERSION_FILES = ".tool-versions mise.toml .mise.toml .python-version .node-version .ruby-version"


class Place(NamedTuple):
    """The project that a tool works in."""

    root: Path
    trusted: bool  # its own formatters and their configs may run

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
        yield from (f"{main}/{name}" for name in _BIN_FOLDERS)


@cache
def _ours() -> str:
    return sysconfig.get_path("scripts")


def _runnable(path: str) -> bool:
    return os.access(path, os.X_OK) and not os.path.isdir(path)


def own_copy(name: str, folder: Path, root: Path) -> str | None:
    return next(filter(_runnable, (f"{bin}/{name}" for bin in bin_folders(folder, root))), None)


def program(name: str, folder: Path, place: Place, env: Mapping[str, str]) -> str | None:
    """The project's copy, then the one on PATH, then ours. An unapproved project's copies do not count."""
    if "/" in name:
        return str(place.root / name) if paths.exists(place.root / name) else None
    if place.trusted and (found := own_copy(name, folder, place.root)):
        return found
    foreign = not place.trusted and not paths.inside(paths.home(), place.root)
    search = [f for f in _path(env) if not (foreign and paths.inside(Path(f), place.root))]
    return _first(name, [*search, _ours()], folder, env)


def install_command(tool: Tool, folder: Path) -> str:
    """The preset's advice, in the words of the project's own package manager."""
    lock = next(paths.above(_ADDS, folder), None)
    return tool.install.replace(_ADDS["package-lock.json"], _ADDS[lock.name]) if lock else tool.install


def on_path(name: str, folder: Path, env: Mapping[str, str]) -> str | None:
    return _first(name, _path(env), folder, env)


def _path(env: Mapping[str, str]) -> list[str]:
    return [folder for folder in env.get("PATH", os.defpath).split(":") if folder.startswith("/")]


def _first(name: str, search: list[str], folder: Path, env: Mapping[str, str]) -> str | None:
    for candidate in filter(_runnable, (f"{bin}/{name}" for bin in search)):
        if not candidate.endswith(f"/shims/{name}"):
            return candidate
        shims = Path(candidate).parent
        chosen_by = (*paths.above(_VERSION_FILES.split(), folder), shims, shims.parent / "version")
        stamps = tuple(map(files.stamp, chosen_by))
        if found := _behind_shim(candidate, folder, tuple(env.items()), stamps):
            return found if _runnable(found) else candidate
    return None


@lru_cache(maxsize=128)
def _behind_shim(shim: str, folder: Path, env: tuple[tuple[str, str], ...], stamps: object) -> str | None:
    """The program that a version manager's shim stands for. A shim is slow, and outlives its program."""
    home = Path(shim).parent.parent
    manager = shutil.which(home.name.lstrip("."), path=f"{dict(env).get('PATH', '')}:{home}/bin")
    if not manager:
        return shim
    result = process.ask([manager, "which", os.path.basename(shim)], folder, dict(env))
    return os.fsdecode(result.stdout).strip() if result.status == 0 else None
