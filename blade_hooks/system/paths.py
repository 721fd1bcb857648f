"""Where we keep things.

Everything hangs off HOME. XDG variables are ignored because some agents strip them, and a hook must
find the same approvals as the user's terminal.
"""

import contextlib
import hashlib
import os
import stat
import sys
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path

LAUNCHER = ".local/share/blade-hooks/hook"  # under HOME; agents' settings name it, so it never moves


@lru_cache(maxsize=4096)
def joined(folder: Path | str, name: str = "") -> Path:
    """As `folder / name`. Every event asks for the same few, and pathlib is slow to make them."""
    return Path(folder, name)


def home() -> Path:
    return joined(os.environ.get("HOME") or os.path.expanduser("~"))


def config_dir() -> Path:
    return joined(home(), ".config/blade-hooks")


def state_dir() -> Path:
    return joined(home(), ".local/state/blade-hooks")


def real(path: Path | str) -> Path:
    return joined(os.path.realpath(path))


def runtime_dir() -> Path:
    """A private folder for the socket, locks and snapshots. In /tmp, as a socket's path must be short."""
    shared = _runtime_name(home())
    try:
        if not exists(shared):
            shared.mkdir(0o700, exist_ok=True)
        found = os.lstat(shared)
        if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
            return shared
    except OSError:
        pass
    own = state_dir() / "run"
    with contextlib.suppress(OSError):  # each user of the folder can do without it
        own.mkdir(0o700, parents=True, exist_ok=True)
    return own


@lru_cache
def _runtime_name(home_dir: Path) -> Path:
    return Path(f"/tmp/blade-hooks-{os.getuid()}-{digest(str(home_dir))[:12]}")


def digest(*parts: object) -> str:
    """A file name that stands for the parts."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@lru_cache(maxsize=1024)
def upward(folder: Path, stop: Path | None = None) -> tuple[Path, ...]:
    """The folder and its parents, nearest first, ending with `stop` if that is among them."""
    chain = (folder, *folder.parents)
    return chain[: chain.index(stop) + 1] if stop in chain else chain


def exists(path: Path | str) -> bool:
    """As os.path.exists, without the cost of an exception: most of what we look for is not there."""
    return os.access(path, os.F_OK)


def above(names: Collection[str], folder: Path, stop: Path | None = None) -> Iterator[Path]:
    """The files with these names in the folder and its parents, nearest first."""
    for parent in upward(folder, stop) if names else ():
        yield from (parent / name for name in names if exists(f"{parent}/{name}"))


def slashed(path: Path | str) -> str:
    """The path with "/" between its parts, as patterns, git and bash spell it on every system."""
    return str(path).replace("\\", "/") if sys.platform == "win32" else str(path)


def absolute(name: str, cwd: Path | str) -> Path:
    """The path that a name stands for in a folder, without following links."""
    if sys.platform != "win32":
        return Path("/" + os.path.normpath(os.path.join(cwd, name)).lstrip("/"))
    return Path(os.path.abspath(os.path.join(cwd, name)))


def inside(path: Path, folder: Path) -> bool:
    if sys.platform == "win32":
        return path.is_relative_to(folder)  # in any letter case
    return f"{path}/".startswith(f"{str(folder).rstrip('/')}/")


def shown(path: Path, root: Path | None = None) -> str:
    """The short way to name a path to a person. Below `root` or HOME, it has "/" on every system."""
    if root and inside(path, root):
        return slashed(path)[len(str(root)) :].lstrip("/") or "."
    return f"~/{slashed(path.relative_to(home()))}" if inside(path, home()) else str(path)
