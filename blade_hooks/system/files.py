"""The one place that writes files. posix_files.py and windows_files.py do what differs."""

import contextlib
import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from io import FileIO
from pathlib import Path
from typing import IO, NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.system import limits, paths

if sys.platform == "win32":
    from blade_hooks.system import windows_files as _native
else:
    from blade_hooks.system import posix_files as _native

rename, link, openings = _native.rename, _native.link, _native.openings
as_pipe, has_reader = _native.as_pipe, _native.has_reader


class Lease(NamedTuple):
    seconds: float  # after which the system lets others in all the same
    open_with: Callable[[bytes], None]  # gives the file a text, and lets them in


@contextlib.contextmanager
def held_shut(path: Path) -> Iterator[Lease]:
    """Whoever opens the file must wait. Raises OSError, as it does on any system but Linux."""
    with open(path, "r+b") as file:

        def open_with(data: bytes) -> None:
            with file:
                file.write(data)
                file.truncate()

        yield Lease(_native.shut(file), open_with)


def read(path: Path | str, limit: int = limits.FILE) -> bytes | None:
    """The file's bytes, or None if no regular file is there. Never waits on a pipe or a device."""
    try:
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode):
            return None
        if found.st_size > limit:
            raise Problem(f"{path} is over the limit of {limits.describe(limit)}. Make it smaller.")
        with FileIO(path) as file:
            return file.readall()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Problem(f"cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def peek(path: Path | str, limit: int = limits.FILE) -> bytes | None:
    """As read, for a file that we can do without: None also if it is too large or unreadable."""
    with contextlib.suppress(Problem):
        return read(path, limit)
    return None


def stamp(path: Path | str) -> tuple[int, ...] | None:
    """Changes whenever the file does."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def write(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Create or replace a file atomically. `mode` is for a new one; an old one keeps its own."""
    path = paths.real(path)
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(0o777 if mode & 0o044 else paths.PRIVATE, parents=True, exist_ok=True)
        with _sibling(path, data, mode) as fresh:
            rename(fresh, path)
    except OSError as error:
        raise _unwritable(path, error) from None


def write_private(name: str, data: bytes, mode: int = 0o600) -> None:
    """A short-lived note of our own. Not atomic, as its readers treat a torn one as absent."""
    if sys.platform != "win32" and paths.exists(name):
        with contextlib.suppress(OSError):
            os.unlink(name)  # ext4 takes ten times as long over a file that is emptied and written again
    elif not paths.exists(folder := os.path.dirname(name)):
        os.makedirs(folder, paths.PRIVATE, exist_ok=True)
    with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(data)


def write_dated(name: str, data: bytes, time_ns: int) -> None:
    """A private note that has this time of change from the moment it appears."""
    write_private(fresh := f"{name}.{os.urandom(3).hex()}", data)
    os.utime(fresh, ns=(time_ns, time_ns))
    os.replace(fresh, name)


def remove(path: Path) -> None:
    try:
        with contextlib.suppress(FileNotFoundError):
            _native.unlink(path)
    except OSError as error:
        raise _unwritable(path, error) from None


class Overtaken(Exception):
    """Someone else wrote the file while we worked. Their text stands."""


def replace(path: Path, expected: bytes, data: bytes) -> None:
    """Put `data` in the file if it still holds `expected`, or else raise Overtaken."""
    if data == expected:
        return
    try:
        if sys.platform != "win32" and _native.can_swap(path):
            with _sibling(path, data, 0o600) as fresh:
                if not _native.swap_in(fresh, path, expected, data):
                    raise Overtaken
            return
        with _native.open_to_overwrite(path) as file:
            if file.read(len(expected) + 1) != expected:
                raise Overtaken
            _overwrite(file, expected, data)
    except FileNotFoundError:
        raise Overtaken from None
    except OSError as error:
        raise _unwritable(path, error) from None


def _overwrite(file: IO[bytes], old: bytes, new: bytes) -> None:
    """For a file that a rename cannot replace. With the padding, a kill leaves only extra blank lines."""
    try:
        file.seek(0)
        if file.write(new.ljust(len(old), b"\n")) < len(new):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    except OSError:
        file.seek(0)
        file.write(old)
        file.truncate(len(old))
        raise
    file.truncate(len(new))


def _spare_prefix(path: Path) -> str:
    return f"blade-hooks-{paths.digest(path.name)[:6]}"


def sweep(path: Path) -> None:
    """Remove the spares that a killed process left beside the file."""
    for spare in path.parent.glob(f".{_spare_prefix(path)}*"):
        remove(spare)


@contextlib.contextmanager
def _sibling(path: Path, data: bytes, mode: int) -> Iterator[Path]:
    """A hidden file beside `path` that holds `data`, with the owner and permissions of `path`."""
    spare = path.with_name(f".{_spare_prefix(path)}{os.urandom(3).hex()}.tmp")
    try:
        with open(os.open(spare, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            with contextlib.suppress(FileNotFoundError):
                _native.copy_permissions(path, file.fileno())
            file.write(data)
        yield spare
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(spare)


def _unwritable(path: Path, error: OSError) -> Problem:
    fix = "Close it there." if error.errno == errno.EBUSY else "Check its permissions and the free space."
    return Problem(f"cannot write {path}: {error.strerror}. {fix}")


@contextlib.contextmanager
def lock(key: object, deadline: float) -> Iterator[None]:
    """Hold `key` against other threads and processes. The lock dies with its holder."""
    name = f"{paths.runtime_dir()}/{paths.digest(key)}.lock"
    while not (release := _native.try_lock(name)):
        if time.monotonic() > deadline:
            raise Problem(f"another rule is still busy with {key}. See it with: blade-hooks log")
        time.sleep(0.002)
    try:
        yield
    finally:
        release()
