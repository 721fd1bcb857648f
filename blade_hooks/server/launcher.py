"""The launcher: the small program that agents are told to run. pip's own script starts too slowly."""

import contextlib
import os
import shlex
import sys
from pathlib import Path

from blade_hooks.errors import Problem
from blade_hooks.server import client
from blade_hooks.system import files, paths

_WINDOWS = sys.platform == "win32"
_HERE = Path(__file__).parent
_PACKAGE_HOME = str(_HERE.parent.parent)


def path() -> Path:
    return paths.home() / paths.LAUNCHER


def socket_base() -> str:
    """Two installs do not share a server."""
    return f"{paths.runtime_dir()}/{paths.digest(sys.prefix, _PACKAGE_HOME)[:8]}"


def _python() -> str:
    """On Windows, a virtual environment's python.exe only starts the real one, which doubles the wait."""
    return str(getattr(sys, "_base_executable", sys.executable)) if _WINDOWS else sys.executable


def _script() -> bytes:
    python, own = _python(), ""
    first = f"#!{python} -IS"
    if _WINDOWS or len(os.fsencode(first)) > 120 or len(first.split()) > 2:  # more than a #! line can carry
        itself = shlex.quote(paths.slashed(path())) if _WINDOWS else '"$0"'
        start = f'exec {shlex.quote(paths.slashed(python))} -IS {itself} "$@"'
        first = f"#!/bin/sh\n\"true\" '''\\'\n{start}\n'''"
    if _WINDOWS:
        own = f' __import__("nt").stat({sys.executable!a}), setattr(sys, "executable", {sys.executable!a}),\n'
    # It is one expression, so it fails if it is cut short, as it does if the install has gone.
    # The agent's command then tries the blade-hooks on PATH.
    return os.fsencode(f"""{first}
(sys := __import__("sys"), __import__("_socket"), sys.path.insert(0, {str(_HERE)!a}),
 setattr(sys, "excepthook", lambda *_: None),
{own} __import__("client").main({socket_base()!a}, {_PACKAGE_HOME!a}, sys.argv[1:]))
""")


def _batch_file() -> bytes:
    """For cmd and PowerShell. Its code page differs from console to console, so it holds only ASCII."""
    python = Path(_python())
    if paths.inside(python, paths.home()):  # this leaves out the user's name
        spelled = "%USERPROFILE%\\" + str(python.relative_to(paths.home())).replace("%", "%%")
    else:
        spelled = str(python).replace("%", "%%")
    line = f'"{spelled}" -IS "%~dp0{path().name}" %*' if spelled.isascii() else "exit /b 1"
    return f"@{line}\r\n".encode()


def _wanted() -> dict[Path, bytes]:
    return {path(): _script()} | ({path().with_suffix(".cmd"): _batch_file()} if _WINDOWS else {})


def _holds(name: Path, text: bytes) -> bool:
    return files.read(name) == text and os.access(name, os.X_OK)


def is_current() -> bool:
    return all(_holds(name, text) for name, text in _wanted().items())


def install() -> None:
    for name, text in _wanted().items():
        if not _holds(name, text):
            files.remove(name)
            files.write(name, text, 0o755)


def command(host: str, in_sh: str) -> list[str]:
    """How an agent on this system calls the launcher. `in_sh` is its registered command for sh."""
    return [str(path().with_suffix(".cmd")), "--host", host] if _WINDOWS else ["/bin/sh", "-c", in_sh]


def _is_cut_short(script: bytes) -> bool:
    """A whole launcher, of this release or an earlier one, ends with the call that passes on sys.argv[1:]."""
    return not script.endswith((b"[1:])\n", b"[1:]))\n"))


def stand_in(args: list[str]) -> None:
    """`blade-hooks hook` from PATH: mend the launcher for next time, and do its work now."""
    base = "/nowhere/"
    with contextlib.suppress(Problem, OSError):
        base, old = socket_base(), files.read(path())
        args = [*args, "--mended"] if old is not None and _is_cut_short(old) else args
        install()
    client.main(base, _PACKAGE_HOME, args)
