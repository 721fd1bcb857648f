"""Typed reads of a payload. Errors end up in the log, so they name a field and never its value."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blade_hooks.errors import Problem
from blade_hooks.system import paths

Json = dict[str, Any]

# JSON can carry half of a surrogate pair, which agents write to disk as U+FFFD. The range that is left
# out, U+DC80 to U+DCFF, is the one in which Python keeps bytes that are not UTF-8.
_UNENCODABLE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def malformed(key: str, expected: str) -> Problem:
    return Problem(f'"{key}" in the hook\'s input is not {expected}. Check the --host that is registered.')


def text(source: Mapping[str, Any], key: str) -> str | None:
    """A field that may be absent, but is text if it is there."""
    if not isinstance(source.get(key), str | None):
        raise malformed(key, "text")
    return hint(source, key)


def required(source: Mapping[str, Any], key: str) -> str:
    if value := text(source, key):
        return value
    raise Problem(f'"{key}" is missing from the hook\'s input. Check the --host that is registered.')


def dig(source: Any, *keys: str) -> Any:
    """The value that the keys lead to, or None if any of them is missing."""
    for key in keys:
        source = source.get(key) if isinstance(source, dict) else None
    return source


def hint(source: Any, *keys: str) -> str | None:
    """The text that the keys lead to, or None if there is none. Unlike `text`, this never raises."""
    if not isinstance(value := dig(source, *keys), str):
        return None
    try:
        value.encode(errors="surrogateescape")  # This is far quicker than the regular expression.
    except UnicodeEncodeError:
        return _UNENCODABLE.sub("\ufffd", value)
    return value


def milliseconds(payload: Mapping[str, Any]) -> int | None:
    """When the event was sent, whether it says so as a number or in ISO form."""
    if isinstance(stamp := payload.get("timestamp"), str):
        from datetime import datetime

        with contextlib.suppress(ValueError, OverflowError, OSError):
            return round(datetime.fromisoformat(stamp).timestamp() * 1000)
    return stamp if isinstance(stamp, int) else None


def absolute(name: str, cwd: Path, home: str | None = None) -> Path:
    """The path as agents resolve it: without following links, and with `~` only if `home` is given."""
    if "\0" in name:
        raise Problem("a path in the hook's input holds a NUL, so it names no file. Nothing was run.")
    if name.startswith("file://"):
        from urllib.parse import unquote

        # A drive letter follows a slash, as in file:///C:/project.
        return absolute(re.sub(r"^file://(localhost)?(/(?=[A-Za-z]:/))?", "", unquote(name)), cwd)
    if home and name[:2] in ("~", "~/", f"~{os.sep}"):
        name = home + name[1:]
    return paths.absolute(name, cwd)
