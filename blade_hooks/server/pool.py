"""The warm workers. Whenever there is doubt about one, it is ended and the tool runs cold."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from blade_hooks.server.worker import PATIENCE, Kind, Worker, kind_for
from blade_hooks.system import process
from blade_hooks.system.process import Result
from blade_hooks.tools.launch import Job, run_cold

_MOST_WORKERS = 8
_MOST_ALIKE = max(2, min(os.cpu_count() or 2, 4))
_LARGEST_KIB = 2 * 1024 * 1024
_IDLE_SECONDS, _SPARE_IDLE_SECONDS = 15 * 60, 20
_WORTH_LEARNING = range(8_000, 400_000)  # bytes
Trace = Callable[[str], None]


class Pool:
    def __init__(self) -> None:
        self.workers: list[Worker] = []
        self.changed = threading.Condition()
        self.learnt: set[tuple[str, Path]] = set()
        self.closed = False
        self.deaths = 0  # of workers, since the last job that one finished

    def run(self, job: Job, trace: Trace = lambda _: None) -> Result:
        return (self.run_warm(job, trace) if job.tool.worker else None) or run_cold(job)

    def warm_up(self, job: Job) -> None:
        """A Python worker also learns from a large file which of its parts are clean."""
        key, found = (job.tool.name, job.path), kind_for(job)
        learns = job.tool.worker == "python" and len(job.text) in _WORTH_LEARNING and key not in self.learnt
        alike = [worker for worker in self.workers if found and worker.kind == found[0]]
        loaded = any(job.tool.name in worker.tools for worker in alike)
        if (learns or not loaded) and not any(worker.job for worker in alike):
            self.learnt = (self.learnt if len(self.learnt) < 1000 else set()) | ({key} if learns else set())
            self.run_warm(job, warming=True)

    def run_warm(self, job: Job, trace: Trace = lambda _: None, warming: bool = False) -> Result | None:
        """None leaves the job to a cold run."""
        name, why = job.tool.name, "it is not installed in a way that a worker can load"
        for kind, script in [found] * 2 if (found := kind_for(job)) else ():  # a stale one is replaced, once
            if not (worker := self._take(kind, job, warming)):
                why = "no worker is free"
                break
            reply: dict[str, Any] = {}
            how = "warm" if name in worker.tools else "in a worker that had to load it"
            try:
                reply = worker.ask(job, script)
            except TimeoutError:
                return process.LATE
            except (OSError, ValueError):
                why, self.deaths = "its worker died or fell silent", self.deaths + 1
                break
            finally:
                self._give_back(worker, keep=bool(reply) and not (reply.get("stale") or reply.get("spent")))
            if "status" in reply:
                self.deaths = 0
                trace(f"{name} ran {how}")
                return Result(
                    reply["status"], *(reply[key].encode("latin-1") for key in ("stdout", "stderr"))
                )
            why = "its worker cannot vouch for this version, or this failure"
            if not reply.get("stale"):
                break
            trace(f"{name} gets a new worker: {reply['stale']} has changed")
        trace(f"{name} ran cold: {why}")
        return None

    def _take(self, kind: Kind, job: Job, warming: bool) -> Worker | None:
        began = time.monotonic()
        with self.changed:
            while not self.closed:
                alike = [worker for worker in self.workers if worker.kind == kind]
                worker = next((one for one in alike if not one.job), None)
                soon = any(one.is_preparing_for(job) for one in alike)
                if not worker and not soon and len(alike) < _MOST_ALIKE and self._make_room():
                    try:
                        self.workers.append(worker := Worker(kind))
                    except OSError:
                        return None
                if worker:
                    worker.job, worker.warming, worker.since = job, warming, time.monotonic()
                    return worker
                # While jobs keep ending, the queue is moving. Once none has for a while, they are slow ones.
                newest = max((one.since for one in alike), default=began)
                wait = min(newest + (3 * PATIENCE if soon else PATIENCE), job.deadline) - time.monotonic()
                if wait <= 0 or warming:
                    break
                self.changed.wait(wait)
        return None

    def _make_room(self) -> bool:
        idle = [worker for worker in self.workers if not worker.job]
        if len(self.workers) >= _MOST_WORKERS and idle:
            self._remove(min(idle, key=lambda worker: worker.since))
        return len(self.workers) < _MOST_WORKERS

    def _remove(self, worker: Worker) -> None:
        if worker in self.workers:
            self.workers.remove(worker)
            worker.end()

    def _give_back(self, worker: Worker, keep: bool) -> None:
        with self.changed:
            worker.job, worker.since = None, time.monotonic()
            if not keep or worker.kib > _LARGEST_KIB or self.closed:
                self._remove(worker)
            self.changed.notify_all()

    def tidy(self) -> None:
        with self.changed:
            kinds = set()
            for worker in list(self.workers):
                limit = _SPARE_IDLE_SECONDS if worker.kind in kinds else _IDLE_SECONDS
                kinds.add(worker.kind)
                if not worker.job and time.monotonic() - worker.since > limit:
                    self._remove(worker)

    def close(self) -> None:
        with self.changed:
            self.closed = True
            for worker in list(self.workers):
                self._remove(worker)

    def status(self) -> dict[str, Any]:
        return {"workers": [worker.status() for worker in list(self.workers)], "deaths": self.deaths}
