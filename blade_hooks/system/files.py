"""The one place that writes files."""

import contextlib
import errno
import fcntl
import os
import signal
import stat
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import IO, Any

from blade_hooks.errors import Problem
from blade_hooks.system import limits, paths


def read(path: Path | str, limit: int = limits.FILE) -> bytes | None:
    """The file's bytes, or None if no regular file is there. Never waits on a pipe or a device."""
    try:
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode):
            return None
        if found.st_size > limit:
            raise Problem(f"{path} is over the limit of {limits.describe(limit)}. Make it smaller.")
        with open(path, "rb", buffering=0) as file:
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
            path.parent.mkdir(0o777 if mode & 0o044 else 0o700, parents=True, exist_ok=True)
        with _sibling(path, data, mode) as fresh:
            os.replace(fresh, path)
    except OSError as error:
        raise _unwritable(path, error) from None


def write_private(name: str, data: bytes) -> None:
    """A short-lived note of our own. Not atomic, as its readers treat a torn one as absent."""
    if not paths.exists(folder := os.path.dirname(name)):
        os.makedirs(folder, 0o700, exist_ok=True)
    with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)


def remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from None


class Overtaken(Exception):
    """Someone else wrote the file while we worked. Their text stands."""


def replace(path: Path, expected: bytes, data: bytes) -> None:
    """Put `data` in the file if it still holds `expected`, or else raise Overtaken."""
    if data == expected:
        return
    try:
        if os.stat(path).st_nlink > 1 or not all(os.access(one, os.W_OK) for one in (path, path.parent)):
            with open(path, "r+b", buffering=0) as file:
                if file.read(len(expected) + 1) != expected:
                    raise Overtaken
                _overwrite(file, expected, data)
                return
        with _sibling(path, data, 0o600) as other, _watching(path, expected) as is_still_at:
            if not is_still_at(path):
                raise Overtaken
            if not _exchange(other, path):
                os.replace(other, path)
            elif not is_still_at(other):  # a writer came between the look and the swap: put its file back
                _exchange(other, path)
                with _watching(other, data) as ours_is_at:
                    if not ours_is_at(other):  # a still later writer has used our file, so that one wins
                        _exchange(other, path)
                raise Overtaken
    except FileNotFoundError:
        raise Overtaken from None
    except OSError as error:
        raise _unwritable(path, error) from None


@contextlib.contextmanager
def _watching(path: Path, expected: bytes) -> Iterator[Callable[[Path], bool]]:
    """Gives a test: does a name lead to this file, with these bytes, and is nobody about to write it?

    On Linux a lease answers the last part. It also holds a new writer in its open() until we let go.
    """
    with open(path, "rb", buffering=0) as file:
        leased = busy = False
        if sys.platform == "linux":
            try:
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default, SIGIO, would end us
                leased = fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK) == 0
            except OSError as error:
                busy = error.errno == errno.EAGAIN and _leases_work(path.parent)

        def is_at(name: Path) -> bool:
            if busy or os.pread(file.fileno(), len(expected) + 1, 0) != expected:
                return False
            wanted = leased and fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_RDLCK
            return not wanted and os.path.samestat(os.fstat(file.fileno()), os.stat(name))

        yield is_at


def _overwrite(file: IO[bytes], old: bytes, new: bytes) -> None:
    """For a file that a rename cannot replace. With the padding, a kill leaves only extra blank lines."""
    try:
        if os.pwrite(file.fileno(), new.ljust(len(old), b"\n"), 0) < len(new):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    except OSError:
        os.pwrite(file.fileno(), old, 0)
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
                _copy_permissions(path, file.fileno())
            file.write(data)
        yield spare
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(spare)


def _copy_permissions(path: Path, descriptor: int) -> None:
    old = os.stat(path)
    with contextlib.suppress(OSError):
        os.fchown(descriptor, old.st_uid, old.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            for name in os.listxattr(path):
                os.setxattr(descriptor, name, os.getxattr(path, name))


@cache
def _renameat2() -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None), "renameat2", None)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two files in one step, where the system can."""
    at_fdcwd, rename_exchange = -100, 2
    call = _renameat2()
    return bool(call) and call(at_fdcwd, bytes(one), at_fdcwd, bytes(other), rename_exchange) == 0


@cache
def _leases_work(folder: Path) -> bool:
    """NFS refuses every lease, with the error that elsewhere means a writer."""
    with _sibling(folder / ".blade-hooks-none", b"", 0o600) as probe, open(probe, "rb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError:
            return False
    return True


def _unwritable(path: Path, error: OSError) -> Problem:
    return Problem(f"cannot write {path}: {error.strerror}. Check its permissions and the free space.")


@contextlib.contextmanager
def lock(key: object, deadline: float) -> Iterator[None]:
    """Hold `key` against other threads and processes. The lock dies with its holder."""
    name = f"{paths.runtime_dir()}/{paths.digest(key)}.lock"
    while True:
        try:
            descriptor = os.open(name, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError:  # a full disk must not stop guards, and `replace` is safe without a lock
            descriptor = os.open(os.devnull, os.O_RDONLY)
            break
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_nlink:  # else the last holder removed it under us
                break
        except BlockingIOError:
            time.sleep(0.002)
        os.close(descriptor)
        if time.monotonic() > deadline:
            raise Problem(f"another rule is still busy with {key}. See it with: blade-hooks log")
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.unlink(name)
        os.close(descriptor)
