"""Files on Windows. posix_files.py has the same functions.

A file cannot be renamed over while a program has it open, as editors, indexers and virus scanners often do.
But Windows can keep all other writers out, so the user's files are compared and written in place.
"""

import _winapi
import contextlib
import ctypes
import errno
import msvcrt
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from ctypes.wintypes import DWORD, HANDLE
from io import FileIO
from pathlib import Path
from typing import IO, TypeVar

from blade_hooks.system import limits

assert sys.platform == "win32"

_DENIED, _IN_USE = 5, 32  # the first is also the error for a file that is about to be deleted
_SHARE_READ, _OPEN_ALWAYS, _DELETE_ON_CLOSE = 1, 4, 0x04000000
_READ_WRITE = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
_PATIENCE = 1.0  # seconds; a scanner lets go sooner
_Result = TypeVar("_Result")
_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = HANDLE


def _patiently(attempt: Callable[[], _Result], *passing: int) -> _Result:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return attempt()
        except OSError as error:
            if error.winerror not in passing:
                raise
            if time.monotonic() > deadline:
                raise OSError(errno.EBUSY, "another program holds it open") from None
        time.sleep(0.01)


def rename(old: Path, new: Path) -> None:
    passing = (_IN_USE, _DENIED) if os.access(new, os.W_OK) else (_IN_USE,)
    _patiently(lambda: os.replace(old, new), *passing)


def unlink(path: Path) -> None:
    _patiently(lambda: os.unlink(path), _IN_USE)


def _open(name: Path | str, share: int, how: int, flags: int = 0) -> int:
    """Before Python 3.13, _winapi.CreateFile takes only names in the local code page."""
    handle: int = _kernel.CreateFileW(str(name), DWORD(_READ_WRITE), share, None, how, flags, None)
    if handle == HANDLE(-1).value:
        raise ctypes.WinError(ctypes.get_last_error())
    return handle


def open_to_overwrite(path: Path) -> IO[bytes]:
    """While it is open, others can read the file, but cannot write, rename or remove it."""
    handle = _patiently(lambda: _open(path, _SHARE_READ, _winapi.OPEN_EXISTING), _IN_USE)
    return open(msvcrt.open_osfhandle(handle, os.O_RDWR | os.O_NOINHERIT), "r+b", buffering=0)


def copy_permissions(path: Path, descriptor: int) -> None:
    """A new file takes them from its folder."""


def link(target: Path | str, name: Path | str) -> None:
    """For a user who may make no symbolic link, a folder gets a junction, and a small file is copied."""
    with contextlib.suppress(OSError):
        os.symlink(target, name, os.path.isdir(target))
    with contextlib.suppress(OSError):  # the mirror can do without a file that is locked
        if os.path.lexists(name):
            return
        if os.path.isdir(target):
            _winapi.CreateJunction(str(target), str(name))
        elif os.path.getsize(target) <= limits.SETTINGS:
            shutil.copyfile(target, name)


def try_lock(name: str) -> Callable[[], None] | None:
    """Gives the function that lets go of the lock, or None if another holds it."""
    for _ in range(50):
        try:
            handle = _open(name, 0, _OPEN_ALWAYS, _DELETE_ON_CLOSE)
        except OSError as error:
            if error.winerror == _IN_USE:
                return None
            if error.winerror != _DENIED:
                break
            time.sleep(0.002)
        else:
            return lambda: _winapi.CloseHandle(handle)
    return lambda: None  # a full disk must not stop guards, and `replace` is safe without a lock


def shut(file: IO[bytes]) -> float:
    """Windows refuses those who open a file that is held, and cannot make them wait."""
    raise OSError


def as_pipe(path: Path) -> FileIO:
    """On Windows, no pipe can lie in a folder."""
    raise OSError


def has_reader(pipe: FileIO) -> bool:
    return False


def openings(folder: Path) -> Iterator[None]:
    """Windows does not tell when a file is opened."""
    yield from ()
