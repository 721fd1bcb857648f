"""Where we keep things.

Everything hangs off HOME. XDG variables are ignored because some agents strip them, and a hook must
find the same approvals as the user's terminal.
"""

import contextlib
import hashlib
import os
import re
import stat
import sys
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path

LAUNCHER = ".local/share/blade-hooks/hook"  # under HOME; agents' settings name it, so it never moves
# The registered command names these three too.
USER_SETTINGS = ".config/blade-hooks/settings.json"
APPROVALS = ".local/state/blade-hooks/approvals"
MARKS = ".local/state/blade-hooks/marks"
# The mode for a folder of our own. On Windows the profile is private already, and 0o700 would lock the user
# out of a folder that was made in an administrator's terminal.
if sys.platform == "win32":
    PRIVATE, _USER = 0o777, 0
else:
    PRIVATE, _USER = 0o700, os.getuid()


@lru_cache(maxsize=4096)
def joined(folder: Path | str, name: str = "") -> Path:
    """As `folder / name`. Every event asks for the same few, and pathlib is slow to make them."""
    return Path(folder, name)


@lru_cache(maxsize=4096)
def parent(path: Path) -> Path:
    """As `path.parent`, but files in one folder get the same object, which is quicker to look up."""
    return joined(os.path.dirname(path))


def home() -> Path:
    """On Windows it is USERPROFILE, as only some of the programs there have a HOME."""
    if sys.platform == "win32":
        return joined(os.path.expanduser("~"))
    return joined(os.environ.get("HOME") or os.path.expanduser("~"))


def config_dir() -> Path:
    return joined(home(), ".config/blade-hooks")


def state_dir() -> Path:
    return joined(home(), ".local/state/blade-hooks")


def real(path: Path | str) -> Path:
    """The path without links, and spelled as the disk has it, so that one file has one name."""
    found = os.path.realpath(path)
    return joined(_as_on_disk(found) if sys.platform == "darwin" else found)


def _as_on_disk(path: str) -> str:
    """macOS opens a name in any letter case and Unicode form, and realpath keeps what it is given."""
    folder, name = os.path.split(path)
    if not name:
        return path
    with contextlib.suppress(OSError):
        found = os.lstat(path)
        if stat.S_ISDIR(found.st_mode) or (stat.S_ISREG(found.st_mode) and found.st_nlink == 1):
            return _name_of_open(path)
    # It is not there yet, or has several names, of which the system might give another.
    return os.path.join(_as_on_disk(folder), name)


def _name_of_open(path: str) -> str:
    if sys.platform != "darwin":
        return path
    import fcntl

    descriptor = os.open(path, os.O_EVTONLY | os.O_NONBLOCK)
    try:
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).partition(b"\0")[0])
    finally:
        os.close(descriptor)


def folded(name: str) -> str:
    """One spelling for all the names that macOS or Windows may take for the same, such as .env and .ENV."""
    if name.isascii():
        return name.lower()
    import unicodedata

    # HFS+ passes over these invisible characters in a name.
    visible = re.sub("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]", "", name)
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", visible).casefold())


def runtime_dir() -> Path:
    """A private folder for the socket, locks and snapshots. In /tmp, as a socket's path must be short."""
    if sys.platform != "win32" and _claim(shared := _runtime_name(home())):
        return shared
    if not os.access(own := joined(state_dir(), "run"), os.W_OK):
        with contextlib.suppress(OSError):  # each user of the folder can do without it
            own.mkdir(PRIVATE, parents=True, exist_ok=True)
        # An agent's sandbox may let us write only under TMPDIR.
        allowed = "" if os.access(own, os.W_OK) else os.environ.get("TMPDIR", "")
        if allowed.startswith("/") and _claim(temporary := _runtime_name(home(), allowed)):
            return temporary
    return own


def _claim(folder: Path) -> bool:
    """Make the folder if need be, and say whether it is ours alone."""
    try:
        if not os.access(folder, os.W_OK):
            folder.mkdir(0o700, exist_ok=True)
            if not os.access(folder, os.W_OK):
                return False
        found = os.lstat(folder)
    except OSError:
        return False
    return found.st_uid == _USER and found.st_mode == stat.S_IFDIR | 0o700


@lru_cache
def _runtime_name(home_dir: Path, base: str = "/tmp") -> Path:
    return Path(base, f"blade-hooks-{_USER}-{digest(str(home_dir))[:12]}")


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
    for one in upward(folder, stop) if names else ():
        yield from (joined(one, name) for name in names if exists(f"{one}/{name}"))


def slashed(path: Path | str) -> str:
    """The path with "/" between its parts, as patterns, git and bash spell it on every system."""
    return str(path).replace("\\", "/") if sys.platform == "win32" else str(path)


def absolute(name: str, cwd: Path | str) -> Path:
    """The path that a name stands for in a folder, without following links."""
    if sys.platform != "win32":
        return Path("/" + os.path.normpath(os.path.join(cwd, name)).lstrip("/"))
    # Windows has many spellings of one file. Git Bash writes /c/x for C:/x.
    name = re.sub(r"^(?:/cygdrive)?/([A-Za-z])(?:/|$)", r"\1:/", name)
    name = re.sub(r"^//[?.]/(?=[A-Za-z]:)", "", re.sub(r"(?i)^//[?.]/UNC/", "//", slashed(name)))
    drive, rest = os.path.splitdrive(os.path.join(cwd, name))
    rest = re.sub(r"::\$(?i:DATA|INDEX_ALLOCATION)|:\$(?i:I30:\$INDEX_ALLOCATION)", "", rest)
    # This also drops the dots and spaces at the end of a name, as Windows does.
    return Path(os.path.abspath((drive.upper() if drive.endswith(":") else drive) + rest))


def inside(path: Path, folder: Path) -> bool:
    if sys.platform == "win32":
        return path.is_relative_to(folder)  # in any letter case
    return f"{path}/".startswith(f"{str(folder).rstrip('/')}/")


def shown(path: Path, root: Path | None = None) -> str:
    """The short way to name a path to a person. Below `root` or HOME, it has "/" on every system."""
    if root and inside(path, root):
        return slashed(path)[len(str(root)) :].lstrip("/") or "."
    return f"~/{slashed(path.relative_to(home()))}" if inside(path, home()) else str(path)
