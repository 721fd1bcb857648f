"""The log: one JSON object a line, private to the user, in two generations of limited size."""

import contextlib
import json
import os
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

from blade_hooks.errors import Problem
from blade_hooks.system import files, limits, paths

VERSION = 1
Entry = dict[str, Any]


def path() -> Path:
    return paths.joined(paths.state_dir(), "log.jsonl")


def _older() -> Path:
    return paths.state_dir() / "log.1.jsonl"


def append(entries: Iterable[Entry]) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    data = "".join(json.dumps({"v": VERSION, "time": now, **entry}) + "\n" for entry in entries).encode()
    name = path()
    try:
        if not paths.exists(name):
            name.parent.mkdir(paths.PRIVATE, parents=True, exist_ok=True)
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_NONBLOCK", 0)
        # Without the lock, another hook's line could be seen half written, and be taken for a torn one.
        with files.lock(name, time.monotonic() + 5):
            with open(os.open(name, flags, 0o600), "a+b", buffering=0) as file:
                if size := file.tell():
                    file.seek(size - 1)
                    if file.read(1) != b"\n":  # a full disk has cut the last line short
                        data = b"\n" + data
                while data:
                    data = data[file.write(data) :]
            if size > limits.LOG:
                with contextlib.suppress(PermissionError):  # Windows renames no file that is being read
                    os.replace(name, _older())
    except OSError as error:
        fix = "Check that HOME exists, its permissions and the free space."
        raise Problem(f"cannot write the log {name}: {error.strerror}. {fix}") from None


def _is_sound(entry: Entry) -> bool:
    """A line that was damaged or edited by hand is skipped, so that readers can rely on the types."""
    numbers, texts = ("v", "exit", "duration_ms"), ("time", "trace" if "trace" in entry else "outcome")
    typed = all(isinstance(value, int | float if key in numbers else str) for key, value in entry.items())
    return typed and all(key in entry for key in texts)


def _entries(lines: Iterable[bytes]) -> Iterator[Entry]:
    for line in lines:
        with contextlib.suppress(ValueError):
            if isinstance(entry := json.loads(line), dict) and _is_sound(entry):
                yield entry


def read(newest_first: bool = False) -> Iterator[Entry]:
    for name in (path(), _older()) if newest_first else (_older(), path()):
        lines = (files.read(name, 20 * limits.LOG) or b"").splitlines()
        yield from _entries(reversed(lines) if newest_first else lines)


def of_last_day() -> Iterator[Entry]:
    """Newest first."""
    since = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    return takewhile(lambda entry: entry["time"] > since, read(newest_first=True))


def follow(with_trace: bool) -> Iterator[Entry]:
    """Entries from now on, without end. While `with_trace`, hooks write their trace as if --debug were on."""
    if with_trace:
        _watch_marker().touch()
    return _tail(with_trace, *(files.stamp(path()) or (0, 0))[:2])


def _tail(with_trace: bool, inode: int, position: int) -> Iterator[Entry]:
    while True:
        if with_trace:
            _watch_marker().touch()
        for name in (_older(), path()):
            with contextlib.suppress(FileNotFoundError), open(name, "rb") as file:
                if (found := os.fstat(file.fileno()).st_ino) != inode:
                    if name == _older():
                        continue
                    inode, position = found, 0
                file.seek(position)
                whole = (data := file.read())[: data.rfind(b"\n") + 1]
                position += len(whole)
                yield from _entries(whole.splitlines())
        time.sleep(0.1)


def _watch_marker() -> Path:
    return paths.joined(paths.runtime_dir(), "watched")


def watched() -> bool:
    """Whether somebody follows the trace. `follow` shows that by touching a file several times a second."""
    found = files.stamp(marker) if paths.exists(marker := _watch_marker()) else None
    return found is not None and time.time_ns() - found[2] < 1e9
