"""The launcher: the small program that agents are told to run. pip's own script starts too slowly."""

import contextlib
import os
import shlex
import sys
from pathlib import Path

from blade_hooks.errors import Problem
from blade_hooks.server import client
from blade_hooks.system import files, paths

_HERE = Path(__file__).parent
_PACKAGE_HOME = str(_HERE.parent.parent)


def path() -> Path:
    return paths.home() / paths.LAUNCHER


def socket_base() -> str:
    """Two installs do not share a server."""
    return f"{paths.runtime_dir()}/{paths.digest(sys.prefix, _PACKAGE_HOME)[:8]}"


def _script() -> bytes:
    python = sys.executable
    first = f"#!{python} -IS"
    if len(os.fsencode(first)) > 120 or len(first.split()) > 2:  # more than a #! line can carry
        first = f"#!/bin/sh\n\"true\" '''\\'\nexec {shlex.quote(python)} -IS \"$0\" \"$@\"\n'''"
    # It is one expression, so it fails if it is cut short, as it does if the install has gone.
    # The agent's command then tries the blade-hooks on PATH.
    return os.fsencode(f"""{first}
(sys := __import__("sys"), __import__("_socket"), sys.path.insert(0, {str(_HERE)!a}),
 setattr(sys, "excepthook", lambda *_: None),
 __import__("client").main({socket_base()!a}, {_PACKAGE_HOME!a}, sys.argv[1:]))
""")


def is_current() -> bool:
    return files.read(path()) == _script() and os.access(path(), os.X_OK)


def install() -> None:
    if not is_current():
        files.remove(path())
        files.write(path(), _script(), 0o755)


def stand_in(args: list[str]) -> None:
    """`blade-hooks hook` from PATH: mend the launcher for next time, and do its work now."""
    base = "/nowhere/"
    with contextlib.suppress(Problem, OSError):
        base, old = socket_base(), files.read(path())
        args = args if old is None or old.endswith((b"[1:])\n", b"[1:]))\n")) else [*args, "--mended"]
        install()
    client.main(base, _PACKAGE_HOME, args)
