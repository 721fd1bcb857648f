"""Files on Linux and macOS. windows_files.py has the same functions, but for the swap."""

import contextlib
import errno
import fcntl
import os
import select
import signal
import stat
import sys
from collections.abc import Callable, Iterator
from functools import cache
from io import FileIO
from pathlib import Path
from typing import IO, Any

assert sys.platform != "win32"

rename, link, unlink = os.replace, os.symlink, os.unlink


def can_swap(path: Path) -> bool:
    return os.stat(path).st_nlink == 1 and all(os.access(one, os.W_OK) for one in (path, path.parent))


def open_to_overwrite(path: Path) -> IO[bytes]:
    return open(path, "r+b", buffering=0)


def swap_in(fresh: Path, path: Path, expected: bytes, data: bytes) -> bool:
    """Put the file `fresh`, which holds `data`, in the place of `path`. False if that has another text."""
    with _watching(path, expected, probe=fresh) as is_still_at:
        if not is_still_at(path):
            return False
        if not _exchange(fresh, path):
            os.replace(fresh, path)
        elif not is_still_at(fresh):  # a writer came between the look and the swap: put its file back
            _exchange(fresh, path)
            with _watching(fresh, data, probe=None) as ours_is_at:
                if not ours_is_at(fresh):  # a still later writer has used our file, so that one wins
                    _exchange(fresh, path)
            return False
    return True


@contextlib.contextmanager
def _watching(path: Path, expected: bytes, probe: Path | None) -> Iterator[Callable[[Path], bool]]:
    """Gives a test: does a name lead to this file, with these bytes, and is nobody about to write it?

    On Linux a lease answers the last part. It also holds a new writer in its open() until we let go.
    NFS refuses every lease, with the error that elsewhere means a writer, so we then try one on `probe`.
    """
    with open(path, "rb", buffering=0) as file:
        refusal = _lease(file)
        busy = refusal == errno.EAGAIN
        if busy and probe:
            with open(probe, "rb") as unused:
                busy = not _lease(unused)

        def is_at(name: Path) -> bool:
            if busy or os.pread(file.fileno(), len(expected) + 1, 0) != expected:
                return False
            if (
                sys.platform == "linux"
                and not refusal
                and fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_RDLCK
            ):
                return False
            return os.path.samestat(os.fstat(file.fileno()), os.stat(name))

        yield is_at


def shut(file: IO[bytes]) -> float:
    """Make others wait to open the file until we close it. Gives how many seconds that is sure to last."""
    if refusal := _lease(file, readers_too=True):
        raise OSError(refusal, os.strerror(refusal))
    return 0.9 * int(Path("/proc/sys/fs/lease-break-time").read_text())


def as_pipe(path: Path) -> FileIO:
    """Put a named pipe in the file's place, and give the end to write to. Raises OSError."""
    if sys.platform != "linux":  # macOS may not tell a waiting reader that the text has ended
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    path.unlink()
    os.mkfifo(path, 0o600)
    with FileIO(path, "r+"):  # Without a reader, the next line would wait for one.
        return FileIO(path, "w")


def has_reader(pipe: FileIO) -> bool:
    (poller := select.poll()).register(pipe, select.POLLERR)
    return not poller.poll(0)


def _lease(file: IO[bytes], readers_too: bool = False) -> int | None:
    """Ask to be told of writers. Gives the error's number, or 0."""
    if sys.platform != "linux":
        return errno.ENOSYS
    try:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default, SIGIO, would end us
        return fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK if readers_too else fcntl.F_RDLCK)
    except OSError as error:
        return error.errno


@cache
def _libc(name: str) -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None), name, None)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two files in one step, where the system can."""
    at_fdcwd, swap = -100, 2  # both Linux's RENAME_EXCHANGE and macOS's RENAME_SWAP are 2
    if sys.platform == "darwin":
        return bool(_libc("renamex_np")(bytes(one), bytes(other), swap) == 0)
    call = _libc("renameat2")
    return bool(call) and call(at_fdcwd, bytes(one), at_fdcwd, bytes(other), swap) == 0


def openings(folder: Path) -> Iterator[None]:
    """Yields whenever a file in the folder is opened or run. Only Linux can tell us."""
    in_open = 0x20
    if sys.platform == "linux" and (watch := _libc("inotify_init1")(os.O_CLOEXEC)) >= 0:
        with open(watch, "rb", buffering=0) as news:
            if _libc("inotify_add_watch")(watch, bytes(folder), in_open) >= 0:
                while news.read(1 << 16):
                    yield


def copy_permissions(path: Path, descriptor: int) -> None:
    """Give an open file the owner, mode, access list and extended attributes of another."""
    old = os.stat(path)
    with contextlib.suppress(OSError):
        os.fchown(descriptor, old.st_uid, old.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
    with contextlib.suppress(OSError):
        if sys.platform == "linux":
            for name in os.listxattr(path):
                os.setxattr(descriptor, name, os.getxattr(path, name))
        elif sys.platform == "darwin":
            copyfile_acl, copyfile_xattr = 1, 4
            with open(path, "rb") as source:
                _libc("fcopyfile")(source.fileno(), descriptor, None, copyfile_acl | copyfile_xattr)


def try_lock(name: str) -> Callable[[], None] | None:
    """Gives the function that lets go of the lock, or None if another holds it."""
    try:
        descriptor = os.open(name, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError:  # a full disk must not stop guards, and `replace` is safe without a lock
        return lambda: None

    def release() -> None:
        with contextlib.suppress(OSError):
            os.unlink(name)
        os.close(descriptor)

    with contextlib.suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.fstat(descriptor).st_nlink:  # else the last holder removed it under us
            return release
    os.close(descriptor)
    return None
