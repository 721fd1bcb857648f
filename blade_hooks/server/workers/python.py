"""A warm worker for Python tools. It imports each once, and forks for every file into the tool's script.

So nothing that a tool reads or caches while it runs can outlive that file. Requests and replies are lines of
JSON on stdin, which is a socket; worker.py is the other end.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import io
import json
import os
import resource
import socket
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import black_in_parts  # type: ignore[import-not-found]

Outcome = tuple[int, bytes, bytes]


class Script(NamedTuple):
    code: Any
    stamps: dict[str, Any]  # what it was loaded from


def stamp(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns


class Kept(io.BytesIO):
    def close(self) -> None:
        """Tools wrap their streams again, and those wrappers close what they wrap."""


def call(script: str, code: Any, args: list[str], text: bytes) -> Outcome:
    """Run the script as the interpreter would."""
    real = sys.__stdout__
    assert real
    source, out, err = Kept(text), Kept(), Kept()
    sys.stdin, sys.stdout = (io.TextIOWrapper(one, real.encoding, real.errors, "\n") for one in (source, out))
    sys.stderr = io.TextIOWrapper(err, real.encoding, "backslashreplace", "\n")
    sys.argv, status = [script, *args], 0
    try:
        exec(code, {"__name__": "__main__", "__file__": script})
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        if end.code is not None and not isinstance(end.code, int):
            print(end.code, file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    return status, out.getvalue(), err.getvalue()


def load(script: str, args: list[str]) -> Script:
    """Import the tool, and run it once so that what it loads late is loaded too. Then forget what it read."""
    stamps = {path: stamp(path) for path in (script, *sys.path)}  # an install adds to its site-packages
    with open(script, "rb") as file:
        code = compile(file.read(), script, "exec")
    exec(code, {"__name__": "warm"})
    with contextlib.suppress(Exception):
        call(script, code, args, b"import os\n\n\ndef f(a, b = 'c'):\n    '''d'''\n    return [a, b]  # e\n")
    cache = type(functools.lru_cache(len))
    for found in gc.get_objects():
        if type(found) is cache and found.__module__ not in ("re", "typing"):
            found.cache_clear()
    package = sys.modules.get(os.path.basename(script))
    stamps.update({path: stamp(path) for path in getattr(package, "__path__", ())})
    return Script(code, stamps)


def answer(request: dict[str, Any], script: Script, reply: Callable[[dict[str, Any]], None]) -> None:
    """In the child. An exception, which a cold run would show as a traceback, leaves the job to one."""
    os.chdir(request["cwd"])
    run = functools.partial(call, request["script"], script.code)
    args, text = request["args"], request["text"].encode("latin-1")
    if len(text) > 500_000:  # the garbage would be gigabytes
        gc.enable()
    parts = black_in_parts.plan(MEMORY, request["path"], args, text) if request["tool"] == "black" else None
    short_cut = parts and parts.format(run)
    status, out, err = short_cut or run(args, text)
    printed = {"stdout": out.decode("latin-1"), "stderr": err.decode("latin-1")}
    reply({"status": status, **printed, "in_parts": bool(short_cut)})
    if parts and status == 0 and not err:
        os.nice(10)
        parts.learn(out)


def main() -> None:
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    gc.disable()  # this process only loads, and each child ends in a moment
    scripts: dict[str, Script] = {}

    def send(reply: dict[str, Any]) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024 if sys.platform == "darwin" else 1)
        channel.sendall(json.dumps({**reply, "kib": peak}).encode() + b"\n")

    for line in channel.makefile("rb"):
        channel.sendall(b"\n")
        request = json.loads(line)
        stamps = (pair for script in scripts.values() for pair in script.stamps.items())
        if changed := [path for path, old in stamps if stamp(path) != old]:
            send({"stale": changed[0]})
            return
        if request["script"] not in scripts:
            os.chdir(request["cwd"])
            scripts[request["script"]] = load(request["script"], request["args"])
            os.chdir("/")
        answered, tell = os.pipe()
        if os.fork() == 0:

            def reply(message: dict[str, Any], tell: int = tell) -> None:
                send(message)
                channel.close()
                os.write(tell, b".")

            try:
                answer(request, scripts[request["script"]], reply)
            finally:
                os._exit(0)
        os.close(tell)
        if not os.read(answered, 1):
            send({"spent": True})
        os.close(answered)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


if __name__ == "__main__":
    MEMORY = sys.argv[1]
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    main()
