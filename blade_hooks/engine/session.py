"""What we remember between one session's events. It is private, and gone a day after its last use."""

import contextlib
import marshal
import os
import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from blade_hooks.model import Event
from blade_hooks.system import files, limits, paths


class Snapshots(NamedTuple):
    """The files that a tool call is about to change: the stamp and the text of each, by its path."""

    files: dict[str, tuple[tuple[int, ...] | None, bytes]]


class Unformatted(NamedTuple):
    """An edit that could not be laid out, as after a syntax error. The next edit makes up for it."""

    before: bytes
    left: bytes


class Unfinished(NamedTuple):
    """A file with work that waits until its author has finished."""

    subagent: str
    path: str
    baseline: bytes  # `left` without the author's own lines
    left: bytes  # the file as we last saw it
    tools: list[tuple[str, str]]  # those that wrote it, each with a key in the settings that matched it
    rules: list[str]  # the identities of those that held a fix back


class TooSlow(NamedTuple):
    """A rule timed out on a file of this size."""

    size: int


class Handled(NamedTuple):
    """An action whose rules have run, in case its event comes a second time."""

    stamp: tuple[int, ...] | None
    time: float
    via: str
    denial: str


class Told(NamedTuple):
    """A message that the user has had."""


class Unheard(NamedTuple):
    """What could not be said when it came up."""

    lines: list[str]


_Record = TypeVar("_Record", bound=tuple[Any, ...])
_DAY = 24 * 3600
_LIFETIMES = {"Handled": 60, "Snapshots": 3600, "Unformatted": 3600, "parts": 3600}


class Session:
    """Without an event, as for `blade-hooks run`, it remembers nothing."""

    def __init__(self, event: Event | None) -> None:
        self.folder = event and f"{paths.runtime_dir()}/session-{paths.digest((event.host, event.session))}"
        self.fault = ""  # why a record could not be kept. The edit is formatted all the same.

    def _file(self, kind: type, key: object) -> str:
        return f"{self.folder}/{kind.__name__}-{paths.digest(key)}"

    def get(self, kind: type[_Record], key: object) -> _Record | None:
        return _load(kind, self._file(kind, key)) if self.folder else None

    def all(self, kind: type[_Record]) -> list[_Record]:
        names = sorted(os.listdir(self.folder)) if self.folder and paths.exists(self.folder) else []
        found = (_load(kind, f"{self.folder}/{name}") for name in names if name.startswith(kind.__name__))
        return [record for record in found if record is not None]

    def put(self, key: object, record: tuple[Any, ...]) -> None:
        try:
            if self.folder:
                files.write_private(self._file(type(record), key), marshal.dumps(tuple(record)))
        except OSError as error:
            loss = "Fixes and `stop` rules will not run when the turn ends. Make room there."
            self.fault = f"cannot write in {paths.runtime_dir()}: {error.strerror}. {loss}"

    def drop(self, kind: type, key: object) -> None:
        if self.folder and paths.exists(name := self._file(kind, key)):
            with contextlib.suppress(OSError):
                os.unlink(name)

    def first_time(self, key: object) -> bool:
        if first := self.get(Told, key) is None:
            self.put(key, Told())
        return first


def _load(kind: type[_Record], name: str) -> _Record | None:
    with contextlib.suppress(EOFError, ValueError, TypeError):  # it was cut short
        if paths.exists(name) and (data := files.peek(name, 4 * limits.FILE)):
            return kind(*marshal.loads(data))
    return None


def rescue(path: Path, text: bytes) -> str | None:
    """Keep a text that a restore is about to replace, as it may be someone's edit. Gives the place."""
    name = f"{paths.runtime_dir()}/session-rescued/rescued-{os.urandom(3).hex()}{path.suffix[:16]}"
    with contextlib.suppress(OSError):
        files.write_private(name, text)
        return name
    return None


def prune() -> None:
    """Remove old records, and the copies that a killed process left."""
    now, runtime = time.time(), paths.runtime_dir()
    for folder in (*runtime.glob("session-*"), *runtime.glob("copy-*")):
        with contextlib.suppress(OSError):  # another hook may be pruning too
            if now - folder.stat().st_mtime > (3600 if folder.name.startswith("copy") else _DAY):
                shutil.rmtree(folder)
            for record in folder.glob("*-*"):
                if now - record.lstat().st_mtime > _LIFETIMES.get(record.name.partition("-")[0], _DAY):
                    record.unlink()
