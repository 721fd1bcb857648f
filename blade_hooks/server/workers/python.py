"""A warm worker for one Python tool. It imports the tool once, and runs its script for every file.

This file has the transport and the fork; python_tool.py has the rest. Requests and replies are lines of JSON
on stdin, which is a socket, and worker.py is the other end. On Windows the replies go to stderr.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import json
import os
import select
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import black_in_parts  # type: ignore[import-not-found]
import python_tool  # type: ignore[import-not-found]

Message = dict[str, Any]
_SETTLING = 0.02  # seconds in which the rest of an event may want the processor, or this worker


class Channel:
    """Our end, moved out of the way of the tool's own streams."""

    def __init__(self) -> None:
        self.requests, self.replies = os.dup(0), os.dup(2 if sys.platform == "win32" else 0)

    def read_line(self) -> bytes:
        """Only one request is ever on its way."""
        with open(self.requests, "rb", closefd=False) as file:
            return file.readline()

    def send(self, data: bytes) -> None:
        with open(self.replies, "wb", closefd=False) as file:
            file.write(data)

    def is_wanted(self, within: float = 0) -> bool:
        if sys.platform != "win32":
            return bool(select.select([self.requests], [], [], within)[0])
        import _winapi
        import msvcrt

        deadline = time.monotonic() + within
        while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(self.requests), 0)[0]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.001)
        return True

    def close(self) -> None:
        os.close(self.requests)
        os.close(self.replies)


def peak_kib() -> int:
    """On Windows it is not measured, and the pool makes a guess."""
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024 if sys.platform == "darwin" else 1)


def spelled(status: int, out: bytes, err: bytes) -> Message:
    # A warning names its caller. If that is our own file, the output differs from that of a cold run.
    if os.fsencode(python_tool.__file__) in err:
        return {}
    return {"status": status, "stdout": out.decode("latin-1"), "stderr": err.decode("latin-1")}


def in_this_process(request: Message, tool: Any, unlearnt: deque[Any]) -> Message:
    """After an exception the job is left to a cold run, which prints the real traceback."""
    args, text = request["args"], request["text"].encode("latin-1")
    try:
        os.chdir(request["cwd"])
        parts = black_in_parts.plan(MEMORY, request["path"], args, text) if tool.name == "black" else None
        short_cut = parts and parts.format(tool.run)
        status, out, err = short_cut or tool.run(args, text)
    except Exception:
        return {"spent": True}
    finally:
        os.chdir("/")
    if parts and status == 0 and not err:
        unlearnt.append(functools.partial(parts.learn, out))
    return {**spelled(status, out, err), "in_parts": bool(short_cut)}


def in_a_fork(request: Message, tool: Any, channel: Channel) -> Message:
    """Nothing that the tool reads or caches while it runs can outlive this file."""
    if sys.platform == "win32":
        return {"unfit": "it would need a fork, which Windows lacks"}
    python_tool.new_streams()
    source, sink = os.pipe()
    if (child := os.fork()) == 0:
        channel.close()
        me = os.getpid()

        def reply(message: Message) -> None:
            if os.getpid() == me:  # and not a fork of the tool's own
                with open(sink, "w") as pipe:
                    pipe.write(json.dumps(message) + "\n")

        try:
            os.chdir(request["cwd"])
            late = python_tool.LateWork()
            status = tool.run(request["args"], request["text"].encode("latin-1"))[0]
            reply({**spelled(*tool.finish(status)), "late": late.found()})
        except BaseException:
            reply({})
        finally:
            os._exit(0)
    os.close(sink)
    with open(source, "rb") as pipe:
        line = pipe.readline()
    if line:
        message: Message = json.loads(line)
    else:  # it has become another program, as the script around a native tool does, or was ended
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        message = spelled(status, python_tool.printed(1), python_tool.printed(2)) if status >= 0 else {}
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return message


def serve(script: str) -> None:
    channel = Channel()
    gc.set_threshold(500_000)  # most runs end before it is worth collecting anything
    tool, unlearnt = None, deque(maxlen=4)  # type: ignore[var-annotated]

    while line := channel.read_line():
        channel.send(b"\n")
        request, tool = json.loads(line), tool or python_tool.Tool(script)
        if tool.doubt:
            reply = {"unfit": f"as it is imported, {tool.doubt}"}
        elif changed := tool.changed():
            reply = {"stale": changed}
        elif tool.repeatable:
            reply = in_this_process(request, tool, unlearnt)
        else:
            reply = in_a_fork(request, tool, channel)
        late = reply.pop("late", ())
        busy = any(late) or bool(unlearnt)
        channel.send(json.dumps({**reply, "kib": peak_kib(), "busy": busy}).encode() + b"\n")
        if any(late):
            tool.catch_up(*late)
        if tool.repeatable:
            tool.forget()
            if not channel.is_wanted(_SETTLING):
                tidy(unlearnt, channel.is_wanted)


def tidy(unlearnt: deque[Any], is_wanted: Callable[[], bool]) -> None:
    """Work that can wait, and gives way to the next request."""
    while unlearnt and not is_wanted():
        try:
            unlearnt[0](is_wanted)
        except InterruptedError:
            return
        except Exception:  # a text that cannot be taken apart
            pass
        unlearnt.popleft()
    gc.collect()


if __name__ == "__main__":
    MEMORY, SCRIPT = sys.argv[1:]
    HERE = os.path.dirname(os.path.realpath(__file__))
    if sys.path[0] == HERE:
        sys.path[0] = os.path.dirname(os.path.realpath(SCRIPT))
    serve(SCRIPT)
