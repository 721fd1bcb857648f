"""Our end of one warm worker. The other ends are in workers/."""

import json
import os
import time
from collections.abc import Callable
from typing import Any

from blade_hooks.server.kinds import Kind, copy_of
from blade_hooks.system import limits, process
from blade_hooks.tools.launch import Job

PATIENCE, START_PATIENCE = 1.0, 10.0  # seconds to wait for a busy or silent worker, and for a new one
Message = dict[str, Any]
Trace = Callable[[str], None]


def reply_of(status: int, stdout: bytes, stderr: bytes) -> Message:
    return {"status": status, "stdout": stdout.decode("latin-1"), "stderr": stderr.decode("latin-1")}


class Worker:
    """What the pool knows of any worker.

    A reply has the tool's `status`, `stdout` and `stderr`, or says why not: `stale` names what has changed
    since the worker loaded it, `spent` ends the worker, `unfit` says why its kind is not worth a retry, and
    `cold` why only this job is left to a cold run.
    """

    def __init__(self, kind: Kind, tool: str) -> None:
        self.kind, self.tool = kind, tool
        self.job: Job | None = None
        self.since = time.monotonic()  # when it last began or ended a job
        self.last: Job | None = None
        self.warming = False
        self.pid = self.jobs = self.in_parts = self.kib = 0

    def ask(self, job: Job) -> Message:
        """Raises TimeoutError at the job's deadline, and OSError or ValueError if the worker is broken."""
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError

    def is_preparing(self) -> bool:
        """Whether waiting beats starting another: it is loading its tool, or only working ahead."""
        return bool(self.job and (not self.jobs or self.warming))

    def status(self) -> dict[str, Any]:
        who = {"pid": self.pid, "tools": [self.tool] if self.jobs else [], "interpreter": self.kind.argv[0]}
        return who | {"jobs": self.jobs, "in_parts": self.in_parts, "kib": self.kib}


class Lasting(Worker):
    """One process that answers job after job, in lines of JSON."""

    def __init__(self, kind: Kind, tool: str) -> None:
        super().__init__(kind, tool)
        self.channel = process.Conversation(kind.argv, kind.cwd, dict(kind.env))
        self.pid, self.received = self.channel.child.pid, bytearray()
        self.loading = True

    def _line(self, deadline: float) -> bytes:
        start = 0
        while (end := self.received.find(b"\n", start)) < 0:
            start = len(self.received)
            if not process.readable(self.channel.answers, deadline):
                raise TimeoutError
            if not (chunk := os.read(self.channel.answers, 1 << 18)) or start > 6 * limits.OUTPUT:
                raise ConnectionResetError
            self.received += chunk
        line = bytes(self.received[:end])
        del self.received[: end + 1]
        return line

    def ask(self, job: Job) -> Message:
        """Bytes travel as Latin-1 in JSON. The worker first sends an empty line, to show that it lives."""
        request = {"args": job.argv[self.kind.words :], "text": job.text.decode("latin-1")}
        request |= {"cwd": str(job.cwd), "path": str(job.path), "copy": str(copy_of(job) or "")}
        patience = START_PATIENCE if self.loading else PATIENCE
        try:
            self.channel.send(json.dumps(request).encode() + b"\n", patience)
            self._line(min(time.monotonic() + patience, job.deadline))
        except TimeoutError:
            raise ConnectionAbortedError from None
        reply: Message = json.loads(self._line(job.deadline))
        self.loading = reply.get("busy", False)
        return reply

    def end(self) -> None:
        self.channel.close()
        process.kill(self.pid)
        self.channel.child.wait()
