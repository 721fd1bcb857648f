"""Warmth for a tool in any language: its very command is started ahead, and waits where it reads its text.

On stdin, it waits for a pipe. On a copy, Linux holds it in its open() while we have a lease on that file,
or the copy is a pipe too. It has read its configs by then, so it is thrown away if any of those has changed.
"""

import contextlib
import os
import sys
import threading
import time
from io import FileIO
from pathlib import Path

from blade_hooks.server import watched
from blade_hooks.server.kinds import copy_of, mirror_of
from blade_hooks.server.spares import AHEAD, Started
from blade_hooks.server.worker import Trace
from blade_hooks.system import copies, files, process
from blade_hooks.system.process import LATE, Result
from blade_hooks.tools import routes
from blade_hooks.tools.launch import Form, Job, Launch

_MOST = 6
_IDLE_SECONDS = 10 * 60


def _key(job: Job) -> object:
    """The same for two jobs that differ only in their text and their mirror."""
    mirror = mirror_of(job)
    words = tuple(copies.with_real_names(mirror, os.fsencode(word)) for word in job.argv)
    return words, copies.original(mirror, job.cwd), *job.cold_env.items()


def _feed(pipe: FileIO, text: bytes) -> None:
    rest = memoryview(text)
    with contextlib.suppress(OSError, ValueError), pipe:  # The tool may have been ended, and the pipe closed.
        while rest:
            rest = rest[pipe.write(rest) :]


class _Waiter:
    """Raises OSError if it cannot be made to wait."""

    def __init__(self, launch: Launch, form: Form, read: watched.Stamps) -> None:
        with contextlib.ExitStack() as stack:
            text = files.peek(launch.path) or b""
            self.job = job = stack.enter_context(routes.job_for(launch, form, text, 0))
            self.key, self.read, self.began = _key(job), read, time.monotonic()
            source, sink = os.pipe()
            self.pipe = stack.enter_context(FileIO(sink, "w"))
            with process.closing(source):
                self.lease, copy = None, copy_of(job)
                if copy and job.tool.takes_pipe and form is Form.CHECK:
                    self.pipe.close()
                    self.pipe = stack.enter_context(files.as_pipe(copy))
                elif copy:
                    self.lease = stack.enter_context(files.held_shut(copy))
                self.started = Started(job.argv, job.cwd, job.cold_env, source)
            stack.callback(self.started.end)
            self.end = stack.pop_all().close

    def is_waiting(self, share: float = 1) -> bool:
        """Whether it still waits, and has used less than this share of its time."""
        patience = self.lease.seconds if self.lease else _IDLE_SECONDS
        return self.started.child.poll() is None and time.monotonic() - self.began < share * patience

    def run(self, job: Job) -> Result | None:
        copy, own = copy_of(job), copy_of(self.job)
        text = (files.peek(copy) or b"") if copy else job.text
        # A named pipe would lose a text that came before its reader.
        while copy and not self.lease and not files.has_reader(self.pipe):
            if process.wait(self.started.child, time.monotonic() + 0.002):
                return None
            if time.monotonic() > job.deadline:
                raise TimeoutError
        if self.lease:
            self.lease.open_with(text)
        threading.Thread(target=_feed, args=(self.pipe, b"" if self.lease else text), daemon=True).start()
        if (result := self.started.result(job.deadline)) and copy and own:
            if self.lease:
                files.write_private(str(copy), files.peek(own) or b"")
            old, new = (os.fsencode(mirror_of(one)) for one in (self.job, job))
            return Result(result.status, result.stdout.replace(old, new), result.stderr.replace(old, new))
        return result


class Waiting:
    def __init__(self) -> None:
        self.waiters: list[_Waiter] = []  # the oldest first
        self.settled: dict[tuple[str, Path], watched.Stamps] = {}  # by tool and folder, after its last job
        self.lock, self.closed = threading.RLock(), False

    def start(self, launch: Launch, form: Form) -> None:
        """Have the tool ready for the file's next edit."""
        if sys.platform == "win32":
            return
        tool = launch.call.tool
        with self.lock, contextlib.suppress(OSError):
            with routes.job_for(launch, form, b"", 0) as job:
                self._weed(key := _key(job), read := watched.of(job))
            # After a change, its next run may build the project, which a mere Read must not set off.
            if self.closed or (tool.runs_project_code and self.settled.get((tool.name, launch.cwd)) != read):
                return
            fresh = [one.key for one in self.waiters if one.is_waiting(share=0.5)]
            for _ in range(AHEAD - fresh.count(key)):
                self.waiters.append(_Waiter(launch, form, read))
            self._end(self.waiters[:-_MOST])

    def run(self, job: Job, trace: Trace) -> Result | None:
        """None leaves the job to the pool."""
        if job.tool.reads_first is None:
            return None
        key = _key(job)
        with self.lock:
            if all(one.key != key for one in self.waiters):
                return None
            if changed := self._weed(key, watched.of(job)):
                trace(f"{job.tool.name} was started ahead in vain: {changed} has changed")
            if not (waiter := next((one for one in self.waiters if one.key == key), None)):
                return None
            self.waiters.remove(waiter)
        try:
            if result := waiter.run(job):
                trace(f"{job.tool.name} ran warm: it was started ahead")
            return result
        except TimeoutError:
            return LATE
        except OSError:
            return None
        finally:
            waiter.end()

    def note(self, job: Job) -> None:
        """The tool has done a real job, in whatever way."""
        if job.tool.reads_first is not None and job.tool.runs_project_code:
            self.settled[job.tool.name, copies.original(mirror_of(job), job.cwd)] = watched.of(job)

    def _weed(self, key: object, read: watched.Stamps) -> Path | None:
        """End those that could not do the job as a new process would. Gives a file that has changed."""
        stale = [one for one in self.waiters if one.key == key and one.read != read]
        self._end(stale)
        self.tidy()
        return next((path for one in stale for path, _ in one.read.items() ^ read.items()), None)

    def _end(self, some: list[_Waiter]) -> None:
        for one in some:
            self.waiters.remove(one)
            one.end()

    def tidy(self) -> None:
        with self.lock:
            self._end([one for one in self.waiters if not one.is_waiting()])

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self._end(list(self.waiters))

    def status(self) -> list[str]:
        return [one.job.tool.name for one in list(self.waiters)]
