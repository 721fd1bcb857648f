"""The one place that starts processes."""

import contextlib
import errno
import fcntl
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.system import limits


class Result(NamedTuple):
    status: int  # negative for a signal
    stdout: bytes = b""
    stderr: bytes = b""
    cut_off: str = ""  # why we ended it: TIMED_OUT or FLOODED

    @property
    def output(self) -> str:
        return b"\n".join(filter(None, (self.stdout.strip(), self.stderr.strip()))).decode(errors="replace")

    @property
    def killed(self) -> bool:
        """A shell reports its child's signal as 128 plus the number."""
        return bool(self.cut_off) or self.status < 0 or 128 < self.status < 160

    def without(self, name: str) -> "Result":
        """The same, with a name taken out of what was printed."""
        out, err = (printed.replace(os.fsencode(name), b"") for printed in (self.stdout, self.stderr))
        return self._replace(stdout=out, stderr=err)


TIMED_OUT = "timed out"
LATE = Result(-9, cut_off=TIMED_OUT)  # for work that we stopped waiting for
FLOODED = f"printed more than {limits.describe(limits.OUTPUT)}"
_UNSTARTED = {
    errno.ENOENT: ": command not found",
    errno.ENOEXEC: " is not a program. Start it with a #! line.",
}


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


@contextlib.contextmanager
def closing(*descriptors: int) -> Iterator[None]:
    try:
        yield
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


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
    with closing(descriptor):
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 20)


def run(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    deadline: float,
    stdin: bytes = b"",
    keep: Sequence[int] = (),
    listeners: Mapping[int, Callable[[], None]] = {},
) -> Result:
    """Run a program to its end, or to the deadline (time.monotonic).

    It inherits the descriptors in `keep`. A listener is called whenever its descriptor can be read.
    """
    try:
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        with closing(out, err):
            with closing(out_end, err_end), closing(source := private_input(stdin)):
                child = start(argv, cwd, env, (source, out_end, err_end), keep)
            printed, cut_off = {out: bytearray(), err: bytearray()}, "interrupted"
            try:
                cut_off = _collect(printed, listeners, deadline) or _wait(child, deadline)
            finally:
                if cut_off:
                    end(child.pid)
                    child.wait()
    except OSError as error:  # it cannot start, and is reported as a shell would
        why = _UNSTARTED.get(error.errno or 0, f": {error.strerror}")
        said = os.fsdecode(error.filename or "the command") + why
        return Result(127 if error.errno == errno.ENOENT else 126, stderr=said.encode(errors="replace"))
    except UnicodeEncodeError:
        return Result(126, stderr=b"the command has characters that this locale lacks. Set LANG=C.UTF-8")
    return Result(child.returncode, bytes(printed[out]), bytes(printed[err]), cut_off)


def ask(argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: bytes = b"") -> Result:
    """Run a helper of our own, such as git, that should answer at once."""
    return run(argv, cwd, env, time.monotonic() + 30, stdin)


def _collect(
    printed: dict[int, bytearray], listeners: Mapping[int, Callable[[], None]], deadline: float
) -> str:
    poller, open_pipes = select.poll(), set(printed)
    for descriptor in (*printed, *listeners):
        poller.register(descriptor, select.POLLIN)
    while open_pipes:
        if time.monotonic() > deadline:
            return TIMED_OUT
        for descriptor, _ in poller.poll(_milliseconds(deadline)):
            if descriptor in listeners:
                listeners[descriptor]()
            elif chunk := os.read(descriptor, 1 << 16):
                printed[descriptor] += chunk
                if sum(map(len, printed.values())) > limits.OUTPUT:
                    return FLOODED
            else:
                poller.unregister(descriptor)
                open_pipes.remove(descriptor)
    return ""


def _milliseconds(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic()) * 1000


def readable(descriptor: int, deadline: float) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(_milliseconds(deadline)))


def _wait(child: "subprocess.Popen[Any]", deadline: float) -> str:
    if sys.platform == "linux":
        # This wakes at once, where Popen.wait would nap.
        with contextlib.suppress(OSError, AttributeError), closing(descriptor := os.pidfd_open(child.pid)):
            readable(descriptor, deadline)
    try:
        child.wait(_milliseconds(deadline) / 1000)
    except subprocess.TimeoutExpired:
        return TIMED_OUT
    return ""


def groups(leader: int) -> set[int]:
    """The live process groups in the session of a program that we started. `timeout` makes its own."""
    if not os.path.exists("/proc/self/stat"):
        with contextlib.suppress(OSError):
            os.killpg(leader, 0)
            return {leader}
    rows = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            rows += [stat.rpartition(b")")[2].split()[:4]] if (stat := file.read()) else []
    return {int(group) for state, _, group, session in rows if int(session) == leader and state != b"Z"}


def outlast(leader: int, deadline: float) -> bool:
    """Wait for a session to end. False if the deadline came first."""
    while groups(leader):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def end(leader: int) -> None:
    """End a program that we started, and all that it started."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        for group in groups(leader):
            with contextlib.suppress(OSError):
                os.killpg(group, number)
        if outlast(leader, time.monotonic() + 0.2):
            return
