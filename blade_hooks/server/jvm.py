"""Warmth for any Java program. It starts for each file, but maps the classes that its first run loaded.

The JVM itself passes over an archive that was made by another JVM, or from a jar that has changed since.
"""

import os
import re

from blade_hooks.server.kinds import Kind, copy_of
from blade_hooks.server.worker import Message, Worker, reply_of
from blade_hooks.system import files, process
from blade_hooks.tools.launch import Job

_QUICK = "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseSerialGC -Xlog:disable"
# A run on fewer lines is over before the optimising compiler pays off. On 3,000, it halves ktlint's time.
_SHORT_LINES = 1000


def _has_judged(job: Job, result: process.Result) -> bool:
    """Whether the tool got as far as the file. Status 1 may mean findings, or a JVM that failed."""
    patterns = (one for command in job.tool.commands for one in (command.finding, command.syntax_error))
    return not result.status or (not result.killed and any(re.search(one, result.output) for one in patterns))


class Jvm(Worker):
    def __init__(self, kind: Kind, tool: str) -> None:
        super().__init__(kind, tool)
        self.archive = process.private_input(b"")  # it has no name, so it cannot be left behind
        self.recorded = False

    def ask(self, job: Job) -> Message:
        text = (files.peek(copy) or b"") if (copy := copy_of(job)) else job.text
        options = f"{_QUICK} -XX:TieredStopAtLevel=1" if text.count(b"\n") < _SHORT_LINES else _QUICK
        # A run that only asks for the version loads too few classes to be worth recording.
        if text:
            use = "SharedArchiveFile" if self.recorded else "ArchiveClassesAtExit"
            options += f" -XX:{use}=/dev/fd/{self.archive}"
        env = {**job.env, "JAVA_TOOL_OPTIONS": options}
        result = process.run(job.argv, job.cwd, env, job.deadline, job.text, keep=[self.archive])
        if result.cut_off == process.TIMED_OUT:
            raise TimeoutError
        notice = f"Picked up JAVA_TOOL_OPTIONS: {options}\n".encode()
        if not result.stderr.startswith(notice) or not _has_judged(job, result):
            return {"cold" if self.recorded else "unfit": "it failed with the options for a quick start"}
        self.recorded |= bool(text)
        reply = reply_of(result.status, result.stdout, result.stderr.replace(notice, b""))
        return reply | {"kib": os.fstat(self.archive).st_size // 1024}

    def end(self) -> None:
        os.close(self.archive)
