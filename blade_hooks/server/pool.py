"""The warm workers. Whenever there is doubt about one, it is ended and the tool runs cold."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from blade_hooks.server.jvm import Jvm
from blade_hooks.server.kinds import Kind, Way, copy_of, is_worth_learning, kind_for
from blade_hooks.server.rubocop import RubocopServer
from blade_hooks.server.spares import Spares
from blade_hooks.server.waiting import Waiting
from blade_hooks.server.worker import PATIENCE, Lasting, Message, Trace, Worker
from blade_hooks.system import files, process
from blade_hooks.system.process import Result
from blade_hooks.tools.launch import Job, run_cold

_MOST_WORKERS = 64
_MOST_ALIKE = max(2, min(os.cpu_count() or 2, 4))
_GIB = 1024 * 1024  # in KiB
_LARGEST_KIB, _UNMEASURED_KIB = 2 * _GIB, 64 * 1024
_IDLE_SECONDS, _SECOND_IDLE_SECONDS, _IN_USE_SECONDS = 15 * 60, 20, 120
_CLASSES: dict[Way, type[Worker]] = {Way.SPARE: Spares, Way.ARCHIVE: Jvm, Way.SERVER: RubocopServer}
_UNVOUCHED = "its worker cannot vouch for this version, or this failure"


def _budget_kib() -> int:
    """For all workers together: a quarter of the machine's memory, and 4 GiB at most."""
    return min(process.memory_kib() // 4, 4 * _GIB)


def with_fallback(
    job: Job, attempt: Callable[[Job], Result | None], fallback: Callable[[Job], Result]
) -> Result:
    """A worker that gave up may have left its copy half written, so the next run gets the text again."""
    text = files.peek(copy) if (copy := copy_of(job)) else None
    if result := attempt(job):
        return result
    if copy and text is not None and files.peek(copy) != text:
        files.write(copy, text)
    return fallback(job)


def _is_rerun(job: Job, last: Job | None) -> bool:
    """Whether one step has run its tool on a second text, as it does in a file with older faults."""
    return (
        last is not None and (job.argv, job.deadline) == (last.argv, last.deadline) and job.text != last.text
    )


class Pool:
    def __init__(self, budget_kib: int = 0) -> None:
        self.workers: list[Worker] = []
        self.budget_kib = budget_kib or _budget_kib()
        self.changed = threading.Condition()
        self.learnt: set[tuple[str, Path]] = set()
        self.unfit: dict[Kind, str] = {}
        self.waiting = Waiting()
        self.closed = False
        self.deaths = 0  # of workers, since the last job that one finished

    def run(self, job: Job, trace: Trace = lambda _: None) -> Result:
        early = self.waiting.run(job, trace)
        result = early or with_fallback(job, lambda job: self.run_warm(job, trace), run_cold)
        self.waiting.note(job)
        return result

    def warm_up(self, job: Job) -> None:
        """Start the job's worker, or let one that has started learn from the job's file."""
        if not (kind := kind_for(job)):
            return
        key, alike = (job.tool.name, job.path), [worker for worker in self.workers if worker.kind == kind]
        learns = is_worth_learning(job, kind) and key not in self.learnt
        if (learns or not alike) and not any(worker.job for worker in alike):
            self.learnt = (self.learnt if len(self.learnt) < 1000 else set()) | ({key} if learns else set())
            self.run_warm(job, warming=True)

    def run_warm(self, job: Job, trace: Trace = lambda _: None, warming: bool = False) -> Result | None:
        """None leaves the job to a cold run."""
        if not (kind := kind_for(job)):
            return None
        name, why = job.tool.name, self.unfit.get(kind)
        for _ in range(0 if why else 2):  # a stale worker is replaced, once
            if not (worker := self._take(kind, job, warming)):
                why = "no worker is free"
                break
            reply: Message = {}
            how = "warm" if worker.jobs else "in a worker that had to load it"
            try:
                reply = worker.ask(job)
            except TimeoutError:
                return process.LATE
            except (OSError, ValueError):
                why, self.deaths = "its worker died or fell silent", self.deaths + 1
                break
            finally:
                self._give_back(worker, reply)
            if "status" in reply:
                self.deaths = 0
                trace(f"{name} ran {how}{reply.get('note', '')}")
                return Result(
                    reply["status"], *(reply[key].encode("latin-1") for key in ("stdout", "stderr"))
                )
            why = reply.get("unfit") or reply.get("cold", _UNVOUCHED)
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
                soon = any(warming or one.is_preparing() for one in alike)
                if not worker and not soon and len(alike) < _MOST_ALIKE and self._make_room():
                    try:
                        worker = _CLASSES.get(kind.way, Lasting)(kind, job.tool.name)
                    except OSError:
                        return None
                    self.workers.append(worker)
                if worker:
                    worker.job, worker.warming, worker.since = job, warming, time.monotonic()
                    return worker
                # While jobs keep ending, the queue is moving. Once none has for a while, they are slow ones.
                newest = max((one.since for one in alike), default=began)
                wait = min(newest + (3 * PATIENCE if soon else PATIENCE), job.deadline) - time.monotonic()
                if wait <= 0 or warming or not alike:
                    break
                self.changed.wait(wait)
        return None

    def _kib(self) -> int:
        return sum(worker.kib or _UNMEASURED_KIB for worker in self.workers)

    def _make_room(self) -> bool:
        """End idle workers until a new one fits. The only one of its kind stays if it was used recently.

        Otherwise, when more projects take turns than there is room for, no worker would ever be used twice.
        """
        for worker in sorted(self.workers, key=lambda one: one.since):
            if not self._is_full():
                break
            second = any(one.kind == worker.kind for one in self.workers[: self.workers.index(worker)])
            if not worker.job and (second or time.monotonic() - worker.since > _IN_USE_SECONDS):
                self._remove(worker)
        return not self._is_full()

    def _is_full(self) -> bool:
        """The last fifth of the budget is for workers to grow in."""
        return len(self.workers) >= _MOST_WORKERS or self._kib() > 0.8 * self.budget_kib

    def _remove(self, worker: Worker) -> None:
        if worker in self.workers:
            self.workers.remove(worker)
            worker.end()

    def _give_back(self, worker: Worker, reply: Message) -> None:
        with self.changed:
            if (job := worker.job) and worker.kind.way is Way.RESIDENT and _is_rerun(job, worker.last):
                self.learnt.discard((job.tool.name, job.path))  # so its next text is worth having ready too
            worker.job, worker.last, worker.since = None, job, time.monotonic()
            worker.jobs, worker.kib = worker.jobs + 1, reply.get("kib", 0)
            worker.in_parts += reply.get("in_parts", False) and not worker.warming
            if "unfit" in reply:
                self.unfit[worker.kind] = reply["unfit"]
            done = not reply or any(reply.get(key) for key in ("stale", "spent", "unfit"))
            too_large = worker.kib > _LARGEST_KIB or (self._kib() > self.budget_kib and len(self.workers) > 1)
            if done or too_large or self.closed:
                self._remove(worker)
            self.changed.notify_all()

    def tidy(self) -> None:
        self.waiting.tidy()
        with self.changed:
            kinds = set()
            for worker in list(self.workers):
                limit = _SECOND_IDLE_SECONDS if worker.kind in kinds else _IDLE_SECONDS
                kinds.add(worker.kind)
                if not worker.job and time.monotonic() - worker.since > limit:
                    self._remove(worker)

    def close(self) -> None:
        self.waiting.close()
        with self.changed:
            self.closed = True
            for worker in list(self.workers):
                self._remove(worker)

    def status(self) -> dict[str, Any]:
        workers = [worker.status() for worker in list(self.workers)]
        return {"workers": workers, "waiting": self.waiting.status(), "deaths": self.deaths}
