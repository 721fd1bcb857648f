"""Processes on Linux and macOS. windows_process.py has the same functions."""

import contextlib
import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

assert sys.platform != "win32"

REQUESTS_TO_END = (signal.SIGTERM, signal.SIGHUP)


def start(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdio: Sequence[int], keep: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    """Start a program in a session of its own, so that it can be ended with all its children."""
    stdin, stdout, stderr = stdio
    return subprocess.Popen(
        argv,
        cwd=cwd,
        env=env,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=keep,
        start_new_session=True,
    )


class Conversation:
    """A program of our own that reads requests on its stdin, and answers there too: it is a socket."""

    def __init__(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs, open(os.devnull, "wb") as nowhere:
            self.child = start(argv, cwd, env, (theirs.fileno(), nowhere.fileno(), nowhere.fileno()))
        self.answers = self._channel.fileno()

    def send(self, data: bytes, seconds: float) -> None:
        self._channel.settimeout(seconds)
        self._channel.sendall(data)

    def close(self) -> None:
        self._channel.close()


def private_input(data: bytes) -> int:
    """A descriptor that reads as `data`. Unlike a pipe it needs no writer, and bash reads it in blocks."""
    if hasattr(os, "memfd_create"):  # not on macOS, nor in conda's builds
        descriptor = os.memfd_create("blade-hooks")
    else:
        import tempfile

        descriptor, name = tempfile.mkstemp()
        os.unlink(name)
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)
        file.seek(0)
    return out_of_the_way(descriptor)


def out_of_the_way(descriptor: int) -> int:
    """Move a descriptor above those that shell scripts open for themselves."""
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 20)
    finally:
        os.close(descriptor)


def output(
    pipes: Sequence[int], listeners: Mapping[int, Callable[[], None]], deadline: float
) -> Iterator[tuple[int, bytes]]:
    """What comes through the pipes until all have closed. Raises TimeoutError."""
    poller, open_pipes = select.poll(), set(pipes)
    for descriptor in (*pipes, *listeners):
        poller.register(descriptor, select.POLLIN)
    while open_pipes:
        if time.monotonic() > deadline:
            raise TimeoutError
        for descriptor, _ in poller.poll(_milliseconds(deadline)):
            if descriptor in listeners:
                listeners[descriptor]()
            elif chunk := os.read(descriptor, 1 << 16):
                yield descriptor, chunk
            else:
                poller.unregister(descriptor)
                open_pipes.remove(descriptor)


def _milliseconds(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic()) * 1000


def readable(descriptor: int, deadline: float) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(_milliseconds(deadline)))


def wait(child: "subprocess.Popen[bytes]", deadline: float) -> bool:
    """False if the deadline came first."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):  # this wakes at once, where Popen.wait would nap
            descriptor = os.pidfd_open(child.pid)
            readable(descriptor, deadline)
            os.close(descriptor)
    try:
        child.wait(_milliseconds(deadline) / 1000)
    except subprocess.TimeoutExpired:
        return False
    return True


def status(child: "subprocess.Popen[bytes]") -> int:
    return child.returncode


def _groups(leader: int) -> set[int]:
    """The live process groups in the session of a program that we started. `timeout` makes its own."""
    if not os.path.exists("/proc/self/stat"):
        return _groups_from_ps(leader)
    rows = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            rows += [stat.rpartition(b")")[2].split()[:4]] if (stat := file.read()) else []
    return {int(group) for state, _, group, session in rows if int(session) == leader and state != b"Z"}


def _groups_from_ps(leader: int) -> set[int]:
    """For macOS, which has no /proc, and whose ps shows no session's number."""
    found = set()
    try:
        table = subprocess.check_output(["/bin/ps", "-A", "-o", "pid=", "-o", "pgid=", "-o", "stat="])
    except (OSError, subprocess.CalledProcessError):  # a sandbox forbids ps, so we know only the first group
        with contextlib.suppress(OSError):
            os.killpg(leader, 0)
            found.add(leader)
        return found
    for pid, group, state in (row.split() for row in table.splitlines()):
        with contextlib.suppress(OSError):
            if not state.startswith(b"Z") and os.getsid(int(pid)) == leader:
                found.add(int(group))
    return found


def outlast(leader: int, deadline: float) -> bool:
    """Wait for a session to end. False if the deadline came first."""
    while _groups(leader):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def end(leader: int) -> None:
    """End a program that we started, and all that it started."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        for group in _groups(leader):
            with contextlib.suppress(OSError):
                os.killpg(group, number)
        if outlast(leader, time.monotonic() + 0.2):
            return


def kill(leader: int) -> None:
    """As `end`, for a program of our own that has nothing to tidy up."""
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def memory_kib() -> int:
    """How much the machine has."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 1024
