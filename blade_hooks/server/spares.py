"""Warmth for any Node program: it is started ahead, waits where it first needs its job, and is used once."""

import json
import os
import time
from collections import deque

from blade_hooks.server.kinds import Kind
from blade_hooks.server.worker import Message, Worker, reply_of
from blade_hooks.system import limits, process
from blade_hooks.tools.launch import Job

_AHEAD = 2  # an edit often needs a second run, on the file's earlier text
_GUESSED_KIB = 70 * 1024


def _printed(descriptor: int) -> bytes:
    with open(descriptor, "rb", closefd=False) as file:
        file.seek(0)
        return file.read()


class _Spare:
    """Its stdin, stdout and stderr are files. Its job comes on a pipe; node_spare.cjs is the other end."""

    def __init__(self, kind: Kind, job: Job) -> None:
        self.stdio = [process.private_input(b"") for _ in range(3)]
        (theirs, self.orders), (self.answers, tell) = os.pipe(), os.pipe()
        try:
            with process.closing(theirs, tell):
                flags = (word for word in job.argv if word.startswith("-"))
                argv = (*kind.argv, str(theirs), str(tell), str(job.cwd), *flags)
                self.child = process.start(argv, kind.cwd, dict(kind.env), self.stdio, (theirs, tell))
        except OSError:
            self._close()
            raise

    def run(self, job: Job) -> Message:
        with open(self.stdio[0], "wb", closefd=False) as stdin:
            stdin.write(job.text)
            stdin.seek(0)
        os.write(self.orders, json.dumps({"args": job.argv[1:], "cwd": str(job.cwd)}).encode() + b"\n")
        if not process.readable(self.answers, min(job.deadline, time.monotonic() + 10)):
            raise ConnectionAbortedError
        if stale := json.loads(os.read(self.answers, 1 << 16)):
            return {"stale": stale}
        while (status := self.child.poll()) is None and not self._flooded():
            if time.monotonic() > job.deadline:
                raise TimeoutError
            if process.readable(self.answers, time.monotonic() + 0.05):  # it closes as the process ends
                time.sleep(0.0005)
        if status is None or status < 0 or self._flooded():
            return {}
        return reply_of(status, *map(_printed, self.stdio[1:]))

    def _flooded(self) -> bool:
        return sum(os.fstat(one).st_size for one in self.stdio[1:]) > limits.OUTPUT

    def _close(self) -> None:
        for descriptor in (*self.stdio, self.orders, self.answers):
            os.close(descriptor)

    def end(self) -> None:
        if self.child.returncode is None:
            process.kill(self.child.pid)
            self.child.wait()
        self._close()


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
        while "stale" not in reply and len(self.waiting) < _AHEAD:
            self.waiting.append(_Spare(self.kind, job))
            self.pid = self.waiting[0].child.pid
        return reply | {"kib": _AHEAD * _GUESSED_KIB}

    def end(self) -> None:
        while self.waiting:
            self.waiting.pop().end()
