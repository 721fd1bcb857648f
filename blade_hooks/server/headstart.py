"""Starting a file's tools before the engine asks for them. A wrong guess costs only processor time.

The launcher's Python takes several milliseconds to start, but the edit is on the disk already. So when a hook
is launched, we look whether a file that the agent has read or written has just changed.
"""

import contextlib
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from blade_hooks.engine.effects import FirstJobs
from blade_hooks.server.kinds import kind_for
from blade_hooks.server.pool import Pool, Trace
from blade_hooks.system import files, process
from blade_hooks.system.process import Result
from blade_hooks.tools.launch import Job, run_cold

_MOST_FILES = 64
_RECENT = 2.0  # seconds within which a hook follows the edit, and its event follows the hook's launch


class _Begun(NamedTuple):
    time: float
    result: Future[Result | None]
    trace: list[str]


class HeadStart:
    def __init__(self, pool: Pool) -> None:
        self.pool, self.lock = pool, threading.Lock()
        self.expected: dict[Path, tuple[object, FirstJobs]] = {}  # with the stamp that each file last had
        self.begun: dict[object, _Begun] = {}
        self.planned: dict[object, threading.Lock] = {}  # by file and stamp; held while its jobs are made

    def listen(self, launcher: Path) -> None:
        """Does not return, unless this system cannot tell when a file is opened."""
        for _ in files.openings(launcher.parent):
            for path, (old, plan) in list(self.expected.items()):
                if (stamp := files.stamp(path)) and stamp != old:
                    self.expect(path, plan)
                    if time.time() - stamp[2] / 1e9 < _RECENT:
                        self.begin(path, plan)

    def expect(self, path: Path, plan: FirstJobs) -> None:
        """The agent may edit this file next."""
        with self.lock:
            self.expected.pop(path, None)
            self.expected[path] = files.stamp(path), plan
            if len(self.expected) > _MOST_FILES:
                del self.expected[next(iter(self.expected))]

    def begin(self, path: Path, plan: FirstJobs) -> None:
        """Start the file's jobs, unless that has been done."""
        jobs = self.begun  # `forget` may replace it meanwhile
        first = self.planned.setdefault((path, files.stamp(path)), own := threading.Lock())
        with first, contextlib.suppress(Exception):  # the engine will meet any fault too, and report it
            for job in plan() if first is own else ():
                jobs[job.key] = begun = _Begun(time.monotonic(), Future(), [])
                threading.Thread(target=self._work, args=(job, begun), daemon=True).start()

    def _work(self, job: Job, begun: _Begun) -> None:
        result = None
        try:
            warm = kind_for(job)
            result = self.pool.run_warm(job, begun.trace.append, warming=True) if warm else run_cold(job)
        finally:
            begun.result.set_result(result)

    def forget(self) -> None:
        """Called as each event ends. So no result is older than a hook for which an agent still waits."""
        self.begun, self.planned = {}, {}

    def run(self, job: Job, trace: Trace) -> Result:
        begun = self.begun.pop(job.key, None)
        if begun and (not begun.result.done() or time.monotonic() - begun.time < _RECENT):
            try:
                result = begun.result.result(job.deadline - time.monotonic())
            except TimeoutError:
                return process.LATE
            for line in begun.trace:
                trace(line)
            if result:
                trace(f"{job.tool.name} had a head start")
                return result
        return self.pool.run(job, trace)
