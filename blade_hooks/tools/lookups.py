"""Answers that take a process or much parsing to find. They are kept on disk for a day."""

import contextlib
import shutil
import time
from collections.abc import Callable

from blade_hooks.system import files, paths

_RETRY_SECONDS = 2


def _folder() -> str:
    return f"{paths.runtime_dir()}/session-lookups"


def remembered(key: object, find: Callable[[], str], retry: bool = False) -> str:
    """`key` holds the stamps of all that the answer depends on. With `retry`, only a new answer will do."""
    name = f"{_folder()}/lookup-{paths.digest(key)}"
    kept = files.peek(name) if paths.exists(name) else None
    if kept and retry and time.time_ns() - (files.stamp(name) or (0, 0, 0))[2] > _RETRY_SECONDS * 1e9:
        kept = None
    if kept and kept.endswith(b"\0"):  # else it is still being written
        return kept[:-1].decode(errors="surrogateescape")
    answer = find()
    with contextlib.suppress(OSError):
        files.write_private(name, answer.encode(errors="surrogateescape") + b"\0")
    return answer


def forget() -> None:
    shutil.rmtree(_folder(), ignore_errors=True)
