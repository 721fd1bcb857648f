"""What the call of a tool that we do not know, such as an MCP tool, does to the files that it names.

Only the names of the tool and of its arguments can tell. The result is for guards, so in doubt a file
counts as both read and changed.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blade_hooks.errors import Problem
from blade_hooks.hosts.fields import absolute, hint
from blade_hooks.model import EDIT, READ, WRITE, Action

_PATH_KEY = re.compile(r"path|(?<!pro)file|\buri")
_END_KEY = re.compile(f"{_PATH_KEY.pattern}|source|dest|src|dst|target")  # for a tool that moves files
_MOVES = {"move", "mv", "copy", "cp", "rename", "download", "upload", "overwrite"}
_VERBS = {
    READ: {"read", "get", "view", "cat", "list", "search", "find", "grep", "show", "fetch", "info"},
    WRITE: {"write", "create", "save"},
    EDIT: {"edit", "replace", "insert", "append", "update", "patch", "delete", "remove"},
}
_LONGEST_PATH = 4096


def actions(tool: str, arguments: Any, cwd: Path, home: str | None) -> list[Action]:
    words = set(_words(tool.rpartition("__")[2]))  # without the server's name, where that can be told apart
    kinds = [kind for kind, verbs in _VERBS.items() if verbs & words and not words & _MOVES] or list(_VERBS)
    found: dict[str, None] = {}
    for name in _named(arguments, _END_KEY if words & {"file", "files", *_MOVES} else _PATH_KEY):
        with contextlib.suppress(Problem):  # one value that names no file must not hide the others
            found[str(absolute(name, cwd, home))] = None
    content = {"content": text} if (text := hint(arguments, "content")) is not None else {}
    return [
        Action(kind, {"file_path": path, **content}, author_known=False) for path in found for kind in kinds
    ]


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _named(arguments: Any, keys: re.Pattern[str]) -> Iterator[str]:
    """The texts, however deep, that are file: URLs or have such a key."""
    pending = [("", arguments)]
    for key, value in pending:
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(key, one) for one in value]
        elif (name := hint(value)) and (name.startswith("file://") or keys.search(" ".join(_words(key)))):
            is_remote = "://" in name and not name.startswith("file://")
            if len(name) <= _LONGEST_PATH and not is_remote and "\n" not in name and "\0" not in name:
                yield name
