"""Warmth for any Node program: it is started ahead, waits where it first needs its job, and is used once."""

import contextlib
import json
import os
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from blade_hooks.server.kinds import Kind
from blade_hooks.server.worker import Message, Worker, reply_of
from blade_hooks.system import limits, process
from blade_hooks.tools.launch import Job

AHEAD = 2  # an edit often needs a second run, on the file's earlier text
_GUESSED_KIB = 70 * 1024


def _printed(descriptor: int) -> bytes:
    with open(descriptor, "rb", closefd=False) as file:
        file.seek(0)
        return file.read()


class Started:
    """A program that runs with nobody reading its output, which goes to files."""

    def __init__(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: int, keep: Sequence[int] = ()
    ) -> None:
        self.output = [process.private_input(b"") for _ in range(2)]
        try:
            self.child = process.start(argv, cwd, env, [stdin, *self.output], keep)
        except OSError:
            with process.closing(*self.output):
                raise

    def result(self, deadline: float) -> process.Result | None:
        """Raises TimeoutError. None if it was killed, or has printed too much."""
        while not process.wait(self.child, time.monotonic() + 0.01) and not self._has_flooded():
            if time.monotonic() > deadline:
                raise TimeoutError
        if (status := self.child.returncode) is None or status < 0 or self._has_flooded():
            return None
        return process.Result(status, _printed(self.output[0]), _printed(self.output[1]))

    def _has_flooded(self) -> bool:
        return sum(os.fstat(one).st_size for one in self.output) > limits.OUTPUT

    def end(self) -> None:
        with process.closing(*self.output):
            if self.child.returncode is None:
                process.kill(self.child.pid)
                self.child.wait()


class _Spare:
    """Its stdin is a file. Its job comes on a pipe; node_spare.cjs is the other end."""

    def __init__(self, kind: Kind, job: Job) -> None:
        self.stdin = process.private_input(b"")
        (theirs, self.orders), (self.answers, tell) = os.pipe(), os.pipe()
        flags = (word for word in job.argv if word.startswith("-"))
        argv = (*kind.argv, str(theirs), str(tell), str(job.cwd), *flags)
        with process.closing(theirs, tell), contextlib.ExitStack() as stack:
            stack.enter_context(process.closing(self.stdin, self.orders, self.answers))
            self.started = Started(argv, kind.cwd, dict(kind.env), self.stdin, (theirs, tell))
            stack.callback(self.started.end)
            self.end = stack.pop_all().close

    def run(self, job: Job) -> Message:
        with open(self.stdin, "wb", closefd=False) as stdin:
            stdin.write(job.text)
            stdin.seek(0)
        os.write(self.orders, json.dumps({"args": job.argv[1:], "cwd": str(job.cwd)}).encode() + b"\n")
        if not process.readable(self.answers, min(job.deadline, time.monotonic() + 10)):
            raise ConnectionAbortedError
        if stale := json.loads(os.read(self.answers, 1 << 16)):
            return {"stale": stale}
        result = self.started.result(job.deadline)
        return reply_of(*result[:3]) if result else {}


class Spares(Worker):
    def __init__(self, kind: Kind, tool: str) -> None:
        super().__init__(kind, tool)
        self.waiting = deque[_Spare]()

    def ask(self, job: Job) -> Message:
        spare = self.waiting.popleft() if self.waiting else _Spare(self.kind, job)
        try:
            reply = spare.run(job)
        finally:
            spare.end()
        while "stale" not in reply and len(self.waiting) < AHEAD:
            self.waiting.append(_Spare(self.kind, job))
            self.pid = self.waiting[0].started.child.pid
        return reply | {"kib": AHEAD * _GUESSED_KIB}

    def end(self) -> None:
        while self.waiting:
            self.waiting.pop().end()
