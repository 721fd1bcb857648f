"""Starting a file's tools before the engine asks for them. A wrong guess costs only processor time.

The launcher's Python takes several milliseconds to start, but the edit is on the disk already. So when a hook
is launched, we look whether a file that the agent was expected to edit has just changed.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import NamedTuple

from blade_hooks.engine.effects import FirstRuns, Found
from blade_hooks.results import RuleResult
from blade_hooks.server.pool import Pool
from blade_hooks.server.worker import Trace
from blade_hooks.system import files
from blade_hooks.tools.routes import RunJob

_MOST_FILES = 64
_RECENT = 1.0  # seconds within which a hook follows the edit


class _Expected(NamedTuple):
    stamp: object  # that the file last had
    runs: FirstRuns
    env: Mapping[str, str]


class _Run:
    """One tool's run, in a thread of its own."""

    def __init__(self, work: Callable[[RunJob], RuleResult], pool: Pool) -> None:
        self.lines, self.result = list[str](), Future[RuleResult | None]()
        run_job = partial(pool.run, trace=self.lines.append)
        threading.Thread(target=self._work, args=(partial(work, run_job),), daemon=True).start()

    def _work(self, work: Callable[[], RuleResult]) -> None:
        result = None
        with contextlib.suppress(Exception):  # The engine will meet any fault too, and report it.
            result = work()
        self.result.set_result(result)

    def wait(self, trace: Trace) -> RuleResult | None:
        result = self.result.result()
        for line in (*self.lines, "that run had a head start") if result else ():
            trace(line)
        return result


class _Guess(NamedTuple):
    time: float
    env: Mapping[str, str]
    found: Found  # how its tools start. Settings are not in it: the event reads those itself
    runs: dict[object, _Run]  # by commands.result_key
    planned: threading.Event


class HeadStart:
    def __init__(self, pool: Pool) -> None:
        self.pool, self.lock = pool, threading.Lock()
        self.expected: dict[Path, _Expected] = {}
        self.guesses: list[_Guess] = []

    def listen(self, launcher: Path) -> None:
        """Does not return, unless this system cannot tell when a file is opened."""
        for _ in files.openings(launcher.parent):
            for path, expected in list(self.expected.items()):
                if (stamp := files.stamp(path)) and stamp != expected.stamp:
                    with self.lock:
                        self.expected.pop(path, None)
                    if time.time() - stamp[2] / 1e9 < _RECENT:
                        self._begin(expected)

    def expect(self, path: Path, runs: FirstRuns, env: Mapping[str, str]) -> None:
        """The agent may edit this file next."""
        with self.lock:
            self.expected.pop(path, None)
            self.expected[path] = _Expected(files.stamp(path), runs, env)
            if len(self.expected) > _MOST_FILES:
                del self.expected[next(iter(self.expected))]

    def _begin(self, expected: _Expected) -> None:
        guess = _Guess(time.monotonic(), expected.env, {}, {}, threading.Event())
        self.guesses = [*(one for one in self.guesses if guess.time - one.time < _RECENT), guess]
        with contextlib.suppress(Exception):
            for key, work in expected.runs(guess.found):
                guess.runs[key] = _Run(work, self.pool)
        guess.planned.set()

    def found(self, env: Mapping[str, str], launched: float, trace: Trace) -> Found:
        """What an event need not work out again. A guess from before its launch may have missed a change."""
        found = Found()
        for guess in self.guesses:
            if guess.time >= launched and guess.planned.wait(_RECENT):
                found |= guess.found if guess.env == env else {}  # a run's own key has its variables
                found |= {key: partial(run.wait, trace) for key, run in guess.runs.items()}
        return found
