"""Starting a file's tools before the engine asks for them. A wrong guess costs only processor time.

The launcher's Python takes several milliseconds to start, but the edit is on the disk already. So when a hook
is launched, we look whether a file that the agent was expected to edit has just changed.
"""

import contextlib
import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, wait
from pathlib import Path
from typing import NamedTuple

from blade_hooks.engine.effects import FirstJobs, Found
from blade_hooks.server.pool import Pool
from blade_hooks.server.worker import PATIENCE, Trace
from blade_hooks.system import files, process
from blade_hooks.system.process import Result
from blade_hooks.tools.launch import Job

_MOST_FILES = 64
_RECENT = 1.0  # seconds within which a hook follows the edit


class _Guess(NamedTuple):
    job: Job
    time: float
    result: Future[Result | None]
    trace: list[str]


class _Expected(NamedTuple):
    stamp: object  # that the file last had
    jobs: FirstJobs
    env: Mapping[str, str]


class HeadStart:
    def __init__(self, pool: Pool) -> None:
        self.pool, self.lock = pool, threading.Lock()
        self.expected: dict[Path, _Expected] = {}
        self.found: list[
            tuple[float, Mapping[str, str], Found]
        ] = []  # for the last guess: when, and for whom
        self.planned: dict[object, threading.Lock] = {}  # by file and stamp; held while its jobs are made
        self.guesses: dict[object, _Guess] = {}  # by file and command

    def listen(self, launcher: Path) -> None:
        """Does not return, unless this system cannot tell when a file is opened."""
        for _ in files.openings(launcher.parent):
            for path, (old, jobs, env) in list(self.expected.items()):
                if (stamp := files.stamp(path)) and stamp != old:
                    with self.lock:
                        self.expected.pop(path, None)
                    if time.time() - stamp[2] / 1e9 < _RECENT:
                        self.found = [(time.monotonic(), env, found := Found())]
                        self.begin(path, jobs(found))

    def take_found(self, env: Mapping[str, str], launched: float) -> Found:
        """What a guess has read of the project since this event's launch, which the event need not repeat."""
        last, self.found = self.found, []
        return next((dict(found) for time, own, found in last if own == env and time >= launched), {})

    def expect(self, path: Path, jobs: FirstJobs, env: Mapping[str, str]) -> None:
        """The agent may edit this file next."""
        with self.lock:
            self.expected.pop(path, None)
            self.expected[path] = _Expected(files.stamp(path), jobs, env)
            if len(self.expected) > _MOST_FILES:
                del self.expected[next(iter(self.expected))]

    def begin(self, path: Path, jobs: Iterable[Job]) -> None:
        """Start the file's jobs, unless that has been done."""
        began = time.monotonic()
        first = self.planned.setdefault((path, files.stamp(path)), own := threading.Lock())
        with first, contextlib.suppress(Exception):  # The engine will meet any fault too, and report it.
            for job in jobs if first is own else ():
                self.guesses[path, job.argv] = guess = _Guess(job, began, Future(), [])
                threading.Thread(target=self._work, args=(guess,), daemon=True).start()

    def _work(self, guess: _Guess) -> None:
        result = None
        with contextlib.suppress(Exception):
            result = self.pool.run(guess.job, guess.trace.append)
        guess.result.set_result(result)

    def tidy(self) -> None:
        self.planned = {}
        for key, guess in list(self.guesses.items()):
            if guess.job.deadline < time.monotonic():
                self.guesses.pop(key, None)

    def run(self, job: Job, trace: Trace, launched: float) -> Result:
        """`launched` is when this event's hook was. An earlier guess may have missed a change to a config."""
        guess = self.guesses.pop((job.path, job.argv), None)
        if guess and guess.job.key == job.key and guess.time >= launched:
            if not wait([guess.result], job.deadline - time.monotonic()).done:
                return process.LATE
            if result := guess.result.result():
                for line in (*guess.trace, f"{job.tool.name} had a head start"):
                    trace(line)
                return result
        elif guess:  # It holds the tool's worker, and a short wait is quicker than starting another.
            wait([guess.result], min(PATIENCE, (job.deadline - time.monotonic()) / 10))
        return self.pool.run(job, trace)
