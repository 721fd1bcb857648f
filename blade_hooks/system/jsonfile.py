"""Reading JSON files as people keep them: with comments, and in any Unicode encoding."""

import json
import re
from pathlib import Path
from typing import Any

from blade_hooks.errors import Problem
from blade_hooks.system import files, limits

NOT_UTF8 = "the text is not UTF-8. Save the file as UTF-8."
TOKEN = re.compile(
    r"""(?P<blank>[\s\ufeff]+|//[^\r\n\u2028\u2029]*|/\*.*?\*/)|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[][{}:,]|[^][{}:,\s\ufeff/]+""",
    re.S,
)


def load(path: Path) -> dict[str, Any]:
    """The object in the file. A missing or empty file is an empty object."""
    return parse(files.read(path, limits.SETTINGS) or b"", path)


def parse(data: bytes, path: Path) -> dict[str, Any]:
    try:
        value = loads(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Problem(f"{path}:{line}: {NOT_UTF8}") from None
    except RecursionError:
        raise Problem(f"{path}: the JSON is nested too deeply. Flatten it.") from None
    except ValueError as error:
        found = re.match(r"<string>:(\d+) (.*) at column (\d+)", str(error), re.S)
        where = f":{found[1]}:{found[3]}: {found[2]}" if found else f": {error}"
        raise Problem(f"{path}{where}. Correct the JSON there.") from None
    if not isinstance(value, dict):
        raise Problem(f"{path}: the top level is not a JSON object. Wrap the settings in {{ }}.")
    return value


def loads(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError:
        if all(token["blank"] for token in TOKEN.finditer(text)):
            return {}
        import json5  # slow to import and to run, so only for files that need it

        return json5.loads(text, object_pairs_hook=_unique)


def _unique(pairs: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        if merged.setdefault(key, value) != value and value == value:  # NaN differs from itself
            raise ValueError(f"the key {json.dumps(key)} stands twice, so one would be lost")
    return merged
