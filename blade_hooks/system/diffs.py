"""What we have changed, for `log --diff`. The log holds no content, so this is kept apart, for a day."""

import contextlib
import os
import re
from collections.abc import Mapping

from blade_hooks.system import files, paths

MOST, LARGEST = 2000, 64 * 1024


def _folder() -> str:
    return f"{paths.runtime_dir()}/session-diffs"


def save(by_id: Mapping[str, bytes]) -> None:
    with contextlib.suppress(OSError):
        for key, diff in by_id.items():
            cut = b"\n[the rest is over the limit]\n" if len(diff) > LARGEST else b""
            files.write_private(f"{_folder()}/diff-{key}", diff[:LARGEST] + cut)


def load(key: str) -> bytes | None:
    return files.peek(f"{_folder()}/diff-{key}") if re.fullmatch("[0-9a-f]+", key) else None


def prune() -> None:
    """Ids begin with the time, so the oldest come first."""
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(_folder()))[:-MOST]:
            os.unlink(f"{_folder()}/{name}")
