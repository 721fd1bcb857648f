"""The server: one for each user and install, with a thread for each call. It holds nothing that must last."""

import contextlib
import gc
import itertools
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import blade_hooks
from blade_hooks.engine import session
from blade_hooks.engine.effects import Effects, FirstRuns
from blade_hooks.server import client, launcher
from blade_hooks.server.headstart import HeadStart
from blade_hooks.server.pool import Pool
from blade_hooks.system import copies, files
from blade_hooks.tools import presets
from blade_hooks.tools.launch import Job

IDLE_SECONDS = 30 * 60
_SPARE_THREADS = 3
NewEffects = Callable[[Mapping[str, str]], Effects]
Respond = Callable[[Sequence[str], str, bytes, Effects], tuple[str, str]]


def serve(new_effects: NewEffects, respond: Respond) -> None:
    door = client.Door()
    os.chdir("/")
    gc.freeze()
    copies.most_spent = 16
    sys.setswitchinterval(0.0005)  # else a thread whose tool has answered may wait 5 ms for its turn
    _Server(door, new_effects, respond).run()


def _job(
    tool: str, argv: tuple[str, ...], cwd: str, env: dict[str, str], path: str, text: bytes, seconds: float
) -> Job:
    """From the fields that control.run_job sends."""
    return Job(presets.load().tools[tool], argv, Path(cwd), env, Path(path), text, time.monotonic() + seconds)


class _Server:
    def __init__(self, door: client.Door, new_effects: NewEffects, respond: Respond) -> None:
        self.door, self.name, self.new_effects, self.respond = door, door.name, new_effects, respond
        self.inode = os.stat(self.name).st_ino
        self.pool = Pool()
        self.head_start = HeadStart(self.pool)
        self.callers: dict[socket.socket, threading.Lock] = {}
        self.started = self.last_call = time.monotonic()
        self.waiting: set[int] = set()
        self.calls = 0
        self.retired = False
        self.stamp = files.stamp(blade_hooks.__file__)  # every install or upgrade replaces that file
        # Work in a checkout need not touch it, so the rest is watched too, though less often.
        ours = (module.__file__ for name, module in sys.modules.items() if name.startswith("blade_hooks."))
        self.sources = {one: files.stamp(one) for one in (*ours, *presets.BUILT_IN.iterdir()) if one}

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self.retire())
        for work in (self.accept, self.tidy, partial(self.head_start.listen, launcher.path())):
            threading.Thread(target=work, daemon=True).start()
        for beat in itertools.count(1):
            time.sleep(client.HEARTBEAT)
            if self.retired and not self.callers:
                break
            for channel in list(self.callers):
                self.send(channel, ("working",), wait=False)
            if beat % 8 == 0 and not self.is_wanted():
                self.retire()
        self.pool.close()
        copies.remove_spent()

    def tidy(self) -> None:
        """In its own thread: it can take seconds, and a caller ends a server that is silent that long."""
        while not self.retired:
            time.sleep(120 * client.HEARTBEAT)
            self.pool.tidy()
            copies.remove_spent()
            with contextlib.suppress(OSError):
                session.prune()

    def is_wanted(self) -> bool:
        current = all(files.stamp(source) == stamp for source, stamp in self.sources.items())
        return current and self.owns_socket() and time.monotonic() - self.last_call < IDLE_SECONDS

    def owns_socket(self) -> bool:
        return (files.stamp(self.name) or (0,))[0] == self.inode

    def retire(self) -> None:
        """Take no new calls, and end when those under way have."""
        # Without the lock, we might remove the socket of our successor.
        with contextlib.suppress(OSError), open(client.lock(self.name), "rb"):
            if not self.retired and self.owns_socket():
                os.unlink(self.name)
        self.retired = True

    def accept(self) -> None:
        """Each thread answers the call that it accepts, and one is always left waiting."""
        while len(self.waiting) < _SPARE_THREADS:
            self.waiting.add(threading.get_ident())
            try:
                channel, _ = self.door.listener.accept()
            except OSError:  # out of descriptors: callers will do the work themselves
                self.retire()
                return
            self.callers[channel] = threading.Lock()
            self.waiting.remove(threading.get_ident())
            if not self.waiting:
                threading.Thread(target=self.accept, daemon=True).start()
            self.attend(channel)

    def send(self, channel: socket.socket, message: tuple[Any, ...], wait: bool = True) -> None:
        """A caller that has gone is no reason to stop in the middle of a file."""
        if (lock := self.callers.get(channel)) and lock.acquire(wait):
            with contextlib.suppress(OSError):
                client.send(channel, message)
            lock.release()

    def attend(self, channel: socket.socket) -> None:
        afterwards: list[Callable[[], None]] = []
        try:
            channel.settimeout(30)
            self.door.admit(channel)
            kind, *request = client.receive(channel)
            if kind == "hook":
                afterwards = self.hook(channel, *request)
            elif kind == "job":
                self.send(channel, ("result", *self.pool.run(_job(*request))))
            else:
                if kind == "stop":
                    self.retire()
                self.send(channel, ("status", self.status()))
        except OSError:
            pass
        finally:
            del self.callers[channel]
            channel.close()
        if afterwards:
            time.sleep(0.005)  # let the caller have the processor first
        for work in afterwards:
            work()

    def warm_up(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self.pool.warm_up(job)

    def hook(
        self, channel: socket.socket, args: list[str], cwd: str, env: dict[bytes, bytes], payload: bytes
    ) -> list[Callable[[], None]]:
        """Answer an event. Gives the work that can wait until the caller has its reply."""
        if self.retired or files.stamp(blade_hooks.__file__) != self.stamp:
            self.retire()
            self.send(channel, ("outdated",))
            return []
        self.calls, self.last_call = self.calls + 1, time.monotonic()
        names, values = (os.fsdecode(b"\0".join(side)).split("\0") for side in (env, env.values()))
        effects = self.new_effects(dict(zip(names, values, strict=True)))
        trace = partial(effects.journal.trace, topic="server")
        trace(f"answered by server {os.getpid()}")
        expected, chores, jobs = dict[Path, FirstRuns](), list[Callable[[], None]](), list[Iterable[Job]]()
        effects = effects._replace(
            found=self.head_start.found(effects.env, self.door.launch_time(channel), trace),
            run_job=partial(self.pool.run, trace=trace),
            warm_up=jobs.append,
            later=chores.append,
            start_ahead=self.pool.waiting.start,
            expect=expected.__setitem__,
        )
        self.send(channel, ("started",))  # if we die from here on, the client must not repeat a command
        reply = self.respond(args, cwd, payload, effects)
        for path, plan in expected.items():
            self.head_start.expect(path, plan, effects.env)
        self.send(channel, ("reply", *reply))
        return [*chores, *(partial(self.warm_up, some) for some in jobs), copies.remove_spent]

    def status(self) -> dict[str, Any]:
        who = {"pid": os.getpid(), "version": blade_hooks.__version__, "calls": self.calls}
        return who | {"seconds": round(time.monotonic() - self.started)} | self.pool.status()
