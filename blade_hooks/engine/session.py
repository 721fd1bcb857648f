"""What we remember between one agent's events. It is private, and gone a day after its last use."""

import contextlib
import marshal
import os
import shutil
import time
from enum import StrEnum
from pathlib import Path
from typing import Any

from blade_hooks.model import Event
from blade_hooks.system import files, limits, paths

_HOUR, _DAY = 3600, 24 * 3600


class Note(StrEnum):
    TOLD = "told"  # a message that the user has had
    BEFORE = "before"  # a file, between the events before and after its edit
    SHELL = "shell"  # the files that a running shell command names
    OWED = "owed"  # a file as it was before an edit that could not be formatted
    TOUCHED = "touched"  # a file that waits for the turn's end
    UNHEARD = "unheard"  # what could not be said when it came up
    SEEN = "seen"  # an event that has been handled
    RESCUED = "rescued"  # a text that a restore replaced


_LIFETIME = {str(Note.SEEN): 60} | dict.fromkeys((Note.TOLD, Note.TOUCHED, Note.UNHEARD, Note.RESCUED), _DAY)


class Session:
    """Memory is a help, not a need: where it cannot be written, the edit is still formatted."""

    def __init__(self, event: Event) -> None:
        self.keeps = not event.by_hand
        self.folder = f"{paths.runtime_dir()}/session-{paths.digest((event.host, event.session))}"

    def _file(self, kind: Note, key: object) -> str:
        return f"{self.folder}/{kind}-{paths.digest(key)}"

    def get(self, kind: Note, key: object) -> Any:
        return _load(self._file(kind, key)) if self.keeps else None

    def put(self, kind: Note, key: object, value: Any) -> None:
        if self.keeps:
            with contextlib.suppress(OSError):
                files.write_private(self._file(kind, key), marshal.dumps(value))

    def drop(self, kind: Note, key: object) -> None:
        if paths.exists(name := self._file(kind, key)):
            with contextlib.suppress(OSError):
                os.unlink(name)

    def all(self, kind: Note) -> list[Any]:
        names = os.listdir(self.folder) if paths.exists(self.folder) else []
        found = (_load(f"{self.folder}/{name}") for name in names if name.startswith(f"{kind}-"))
        return [value for value in found if value is not None]

    def first_time(self, key: object) -> bool:
        if self.get(Note.TOLD, key):
            return False
        self.put(Note.TOLD, key, True)
        return True

    def rescue(self, path: Path, text: bytes) -> str | None:
        """Keep a text that a restore is about to replace: it may be someone's edit."""
        name = f"{self.folder}/{Note.RESCUED}-{os.urandom(3).hex()}{path.suffix[:16]}"
        with contextlib.suppress(OSError):
            files.write_private(name, text)
            return name
        return None


def _load(name: str) -> Any:
    with contextlib.suppress(EOFError, ValueError, TypeError):
        if paths.exists(name) and (data := files.peek(name, 4 * limits.FILE)):
            return marshal.loads(data)
    return None


def prune() -> None:
    now = time.time()
    for folder in paths.runtime_dir().glob("session-*"):
        with contextlib.suppress(OSError):  # another hook may be pruning too
            if now - folder.stat().st_mtime > _DAY:
                shutil.rmtree(folder)
                continue
            for note in folder.iterdir():
                if now - note.stat().st_mtime > _LIFETIME.get(note.name.partition("-")[0], _HOUR):
                    note.unlink()
