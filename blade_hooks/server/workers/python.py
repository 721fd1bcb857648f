"""A warm worker for one Python tool. It imports the tool once, and forks for every file into its script.

So nothing that a tool reads or caches while it runs can outlive that file. This file has the transport and
the fork; python_tool.py has the rest. Requests and replies are lines of JSON on stdin, which is a socket,
and worker.py is the other end.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import resource
import socket
import sys
from collections.abc import Callable
from typing import Any

import black_in_parts  # type: ignore[import-not-found]
import python_tool  # type: ignore[import-not-found]

Message = dict[str, Any]


def spelled(status: int, out: bytes, err: bytes) -> Message:
    return {"status": status, "stdout": out.decode("latin-1"), "stderr": err.decode("latin-1")}


def answer(request: Message, tool: Any, reply: Callable[[Message], None]) -> None:
    """In the child. An exception, which a cold run would show as a traceback, leaves the job to one."""
    os.chdir(request["cwd"])
    gc.set_threshold(500_000)  # most runs end before it is worth collecting anything
    gc.enable()
    args, text = request["args"], request["text"].encode("latin-1")
    late = python_tool.LateWork()
    parts = black_in_parts.plan(MEMORY, request["path"], args, text) if tool.name == "black" else None
    short_cut = parts and parts.format(tool.run)
    status, out, err = short_cut or tool.finish(tool.run(args, text)[0])
    reply({**spelled(status, out, err), "in_parts": bool(short_cut), "late": late.found()})
    if parts and status == 0 and not err:
        os.nice(10)
        parts.learn(out)


def in_a_fork(request: Message, tool: Any, channel: socket.socket) -> Message:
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
            answer(request, tool, reply)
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
    channel = socket.socket(fileno=os.dup(0))
    gc.disable()  # this process only loads
    tool = None
    while line := read_line(channel):
        channel.sendall(b"\n")
        request, tool = json.loads(line), tool or python_tool.Tool(script)
        if tool.doubt:
            reply = {"unfit": f"as it is imported, {tool.doubt}"}
        elif changed := tool.changed():
            reply = {"stale": changed}
        else:
            os.chdir(request["cwd"])
            tool.rehearse(request["args"])
            os.chdir("/")
            reply = in_a_fork(request, tool, channel)
        late = reply.pop("late", ())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024 if sys.platform == "darwin" else 1)
        channel.sendall(json.dumps({**reply, "kib": peak, "busy": any(late)}).encode() + b"\n")
        if any(late):
            tool.catch_up(*late)


def read_line(channel: socket.socket) -> bytes:
    """Only one request is ever on its way."""
    with channel.makefile("rb") as file:
        return file.readline()


if __name__ == "__main__":
    MEMORY, SCRIPT = sys.argv[1:]
    HERE = os.path.dirname(os.path.realpath(__file__))
    if sys.path[0] == HERE:
        sys.path[0] = os.path.dirname(os.path.realpath(SCRIPT))
    serve(SCRIPT)
