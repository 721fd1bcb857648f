"""What we remember between one session's events. It is private, and gone a day after its last use.

The records hold a file's texts under three names. `left` is the file as we last saw it. `before` is `left`
without the change that the record is about, and `baseline` is `left` without its author's own lines.
"""

import contextlib
import marshal
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from blade_hooks.model import Event
from blade_hooks.system import diffs, files, limits, paths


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
    baseline: bytes
    left: bytes
    tools: list[tuple[str, str]]  # those that wrote it, each with a key in the settings that matched it
    rules: list[str]  # the identities of those that held a fix back


class UnnamedWrite(NamedTuple):
    """A file that changed during a call which did not name it, and that has yet to be laid out."""

    path: str
    before: bytes
    left: bytes


class Unattributed(NamedTuple):
    """A file that changed while a call was open. If that was refused and never ends, it was the user."""

    path: str
    before: bytes
    left: bytes


class Shelved(NamedTuple):
    """The fields of an Unfinished whose file git has replaced. They count again if git brings it back."""

    fields: tuple[Any, ...]


class TreeState(NamedTuple):
    """A repository as we last saw it: its commit, and the stamp of each file that differs from that."""

    head: str
    stamps: dict[str, tuple[int, ...] | None]
    seen: list[int]  # checksums of the texts that such files have had, and that no call wrote


class DirtyText(NamedTuple):
    """The text of a file that differed from its commit at the last look."""

    text: bytes


class ShellCall(NamedTuple):
    """A shell or MCP call that has ended. Times are in ns."""

    began: int
    ended: int
    does: int = 0  # the flags of writes.Does
    stages: bool = False
    copies: Mapping[str, str] = {}  # the files and folders that it copied or moved, each with its source
    handled: Sequence[str] = ()  # the files that it named, which have had their rules


class ShellCalls(NamedTuple):
    running: dict[str, int]  # when each began, by a digest of its arguments
    ended: list[tuple[Any, ...]]  # each ShellCall since the last look
    tops: list[str]  # the repositories that the last look covered
    unattributed: list[tuple[str, int]]  # the file and the time of each Unattributed


class TurnChange(NamedTuple):
    """A file that this turn has changed."""

    path: str
    before: bytes
    left: bytes


class SentBack(NamedTuple):
    """How often an author's end has been refused in this turn, and digests of the reasons."""

    times: int
    outputs: list[str]


class Linted(NamedTuple):
    """The last texts of a file that a linter has seen, with the line, code and message of each finding."""

    runs: list[tuple[bytes, list[tuple[int, str, str]]]]  # the newest first


class TooSlow(NamedTuple):
    """A rule timed out on a file of this size."""

    size: int


class Handled(NamedTuple):
    """An action whose rules have run, in case its event comes a second time."""

    stamp: tuple[int, ...] | None
    time: float
    via: str
    denial: str

    def is_repeated_by(self, event: Event) -> bool:
        """Two events without a call id look alike. Then the second is a repeat only if another hook sent it.

        That happens when an agent runs both its own registration and Claude Code's.
        """
        return time.time() - self.time < 10 and (bool(event.call) or event.via != self.via)


class SeesAll(NamedTuple):
    """The session has met a rule that needs the events which a mark would skip."""


class Told(NamedTuple):
    """A message that the user has had."""


class Unheard(NamedTuple):
    """What could not be said when it came up."""

    lines: list[str]
    stamps: dict[str, tuple[str, tuple[int, ...] | None]]  # for a finding: its file, as that then was


_Record = TypeVar("_Record", bound=tuple[Any, ...])
_DAY = 24 * 3600
_LIFETIMES = {"Handled": 60, "Snapshots": 3600, "Unformatted": 3600, "Linted": 3600, "parts": 3600}
# These two must go together. With a DirtyText missing, the user's own changes would pass for a call's.
_LIFETIMES |= dict.fromkeys(("TreeState", "DirtyText"), 365 * _DAY)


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
        return [record for name in self._files(kind) if (record := _load(kind, name)) is not None]

    def clear(self, *kinds: type) -> None:
        for name in (name for kind in kinds for name in self._files(kind)):
            with contextlib.suppress(OSError):
                os.unlink(name)

    def _files(self, kind: type) -> list[str]:
        names = sorted(os.listdir(self.folder)) if self.folder and paths.exists(self.folder) else []
        return [f"{self.folder}/{name}" for name in names if name.startswith(f"{kind.__name__}-")]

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
    diffs.prune()
    for mark in (paths.home() / paths.MARKS).glob("*"):
        with contextlib.suppress(OSError):
            if now - mark.stat().st_ctime > _DAY:
                mark.unlink()
    for folder in (*runtime.glob("session-*"), *runtime.glob("copy-*")):
        with contextlib.suppress(OSError):  # another hook may be pruning too
            if now - folder.stat().st_mtime > (3600 if folder.name.startswith("copy") else _DAY):
                shutil.rmtree(folder)
            for record in folder.glob("*-*"):
                if now - record.lstat().st_mtime > _LIFETIMES.get(record.name.partition("-")[0], _DAY):
                    record.unlink()
