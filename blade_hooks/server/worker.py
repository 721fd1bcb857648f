"""Our end of one warm worker. The other ends are in workers/."""

import contextlib
import json
import os
import re
import socket
import time
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.system import files, limits, paths, process
from blade_hooks.tools import locate
from blade_hooks.tools.launch import Job

PATIENCE, _START_PATIENCE = 1.0, 10.0  # seconds to wait for a busy or silent worker, and for a new one
_SCRIPTS = Path(__file__).parent / "workers"
# The second form is pip's, for a path with a space in it.
_SHEBANG = re.compile(
    r"""#!(?:(/\S*python[\d.]*)(?: (-[EIsP]+))?\n|/bin/sh\n'''exec' ["']?(/[^"'\n]+?)["']? "\$0")"""
)


class Kind(NamedTuple):
    """Workers of one kind can stand in for each other."""

    argv: tuple[str, ...]
    cwd: Path
    env: tuple[tuple[str, str], ...]
    interpreter: object  # its stamp


def kind_for(job: Job) -> tuple[Kind, Path] | None:
    """The worker for a job, and where it finds the tool. None if that is not installed in a way we know."""
    script, name = paths.real(job.argv[0]), job.tool.program
    if job.tool.worker == "python":
        if not (found := _SHEBANG.match(os.fsdecode(files.peek(script, 4096) or b""))):
            return None
        argv = (*filter(None, found.groups()), str(_SCRIPTS / "python.py"), str(paths.runtime_dir()))
        cwd = Path("/")
    else:
        # npm links to the package's own script; pnpm writes a shell script beside the package.
        folders = (script.parent.parent, Path(job.argv[0]).parent.parent / name)
        package = next(
            (one for one in folders if one.name == name and paths.exists(one / "package.json")), None
        )
        if not package or not (node := locate.on_path("node", job.cwd, job.env)):
            return None
        argv = (node, "--expose-gc", "--max-semi-space-size=8", str(_SCRIPTS / "node.cjs"))
        script, cwd = paths.real(package), job.cwd
    return Kind(argv, cwd, tuple(job.env.items()), files.stamp(argv[0])), script


class Worker:
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.channel, theirs = socket.socketpair()
        with theirs, open(os.devnull, "wb") as nowhere:
            stdio = (theirs.fileno(), nowhere.fileno(), nowhere.fileno())
            self.child = process.start(kind.argv, kind.cwd, dict(kind.env), stdio)
        self.received = bytearray()
        self.job: Job | None = None
        self.since = time.monotonic()  # when it last began or ended a job
        self.warming = False
        self.tools: set[str] = set()
        self.jobs = self.in_parts = self.kib = 0

    def line(self, deadline: float) -> bytes:
        start = 0
        while (end := self.received.find(b"\n", start)) < 0:
            start = len(self.received)
            if not process.readable(self.channel.fileno(), deadline):
                raise TimeoutError
            if not (chunk := self.channel.recv(1 << 18)) or start > 6 * limits.OUTPUT:
                raise ConnectionResetError
            self.received += chunk
        line = bytes(self.received[:end])
        del self.received[: end + 1]
        return line

    def ask(self, job: Job, script: Path) -> dict[str, Any]:
        """Bytes travel as Latin-1 in JSON. The worker first sends an empty line, to show that it lives."""
        request = {"tool": job.tool.program, "args": job.argv[1:], "text": job.text.decode("latin-1")}
        request |= {"script": str(script), "cwd": str(job.cwd), "path": str(job.path)}
        patience = PATIENCE if self.jobs else _START_PATIENCE
        self.channel.settimeout(patience)
        try:
            self.channel.sendall(json.dumps(request).encode() + b"\n")
            self.line(min(time.monotonic() + patience, job.deadline))
        except TimeoutError:
            raise ConnectionAbortedError from None
        reply: dict[str, Any] = json.loads(self.line(job.deadline))
        self.jobs, self.kib = self.jobs + 1, reply.get("kib", 0)
        self.in_parts += reply.get("in_parts", False)
        self.tools.add(job.tool.name)
        return reply

    def is_preparing_for(self, job: Job) -> bool:
        """Whether waiting beats starting another: it is loading a tool, or learning this very file."""
        if not self.job:
            return False
        return self.job.tool.name not in self.tools or (self.warming and self.job.path == job.path)

    def status(self) -> dict[str, Any]:
        who = {"pid": self.child.pid, "tools": sorted(self.tools), "interpreter": self.kind.argv[0]}
        return who | {"jobs": self.jobs, "in_parts": self.in_parts, "kib": self.kib}

    def end(self) -> None:
        self.channel.close()
        with contextlib.suppress(OSError):
            os.killpg(self.child.pid, 9)
        self.child.wait()
