"""The one place that starts processes. posix_process.py and windows_process.py do what differs."""

import contextlib
import errno
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from blade_hooks.system import copies, limits

if TYPE_CHECKING:
    from subprocess import Popen

if sys.platform == "win32":
    from blade_hooks.system import windows_process as _native
else:
    from blade_hooks.system import posix_process as _native

    out_of_the_way = _native.out_of_the_way

REQUESTS_TO_END = _native.REQUESTS_TO_END  # the signals by which an agent ends a hook
Conversation = _native.Conversation
start, end, kill, outlast = _native.start, _native.end, _native.kill, _native.outlast
private_input, readable, memory_kib = _native.private_input, _native.readable, _native.memory_kib
wait = _native.wait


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

    @property
    def exited(self) -> str:
        """The reason to give for a failure when only the output can say more."""
        return f"exited with {self.status}"

    def without(self, mirror: str) -> "Result":
        """The same, with the real paths in place of those in a mirror."""
        out, err = (copies.with_real_names(mirror, printed) for printed in (self.stdout, self.stderr))
        return self._replace(stdout=out, stderr=err)


TIMED_OUT = "timed out"
LATE = Result(-9, cut_off=TIMED_OUT)  # for work that we stopped waiting for
FLOODED = f"printed more than {limits.describe(limits.OUTPUT)}"
_UNSTARTED = {
    errno.ENOENT: ": command not found",
    errno.ENOEXEC: " is not a program. Start it with a #! line.",
}


@contextlib.contextmanager
def closing(*descriptors: int) -> Iterator[None]:
    try:
        yield
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


_running: set[int] = set()  # the programs that `run` waits for, in any thread
_leaving = threading.Event()


def leave() -> NoReturn:
    """End this process, and the programs that it waits for. Its other threads end at their next `run`."""
    _leaving.set()
    for pid in list(_running):
        end(pid)
    sys.exit(0)


def _follow_if_leaving() -> None:
    if _leaving.is_set():
        sys.exit(0)


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Ctrl-C or a request to end takes effect only afterwards. Python acts on them in its main thread."""
    numbers = (
        (signal.SIGINT, *REQUESTS_TO_END) if threading.current_thread() is threading.main_thread() else ()
    )
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    caught: list[int] = []
    try:
        for number in handlers:
            signal.signal(number, lambda number, _: caught.append(number))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for one in caught:
            signal.raise_signal(one)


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
    Windows has neither, and calls each listener every few milliseconds.
    """
    _follow_if_leaving()
    try:
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        with closing(out, err):
            child, printed, cut_off = None, {out: bytearray(), err: bytearray()}, "interrupted"
            try:
                # If we were ended before `start` had returned, the program would go on without us.
                with _undisturbed(), closing(out_end, err_end), closing(source := private_input(stdin)):
                    child = start(argv, cwd, env, (source, out_end, err_end), keep)
                _running.add(child.pid)
                _follow_if_leaving()
                cut_off = _collect(child, printed, listeners, deadline)
                _follow_if_leaving()
            finally:
                if child and cut_off:
                    end(child.pid)
                    child.wait()
                _running.discard(child.pid if child else 0)
    except OSError as error:
        return unstarted(error)
    except UnicodeEncodeError:
        return Result(126, stderr=b"the command has characters that this locale lacks. Set LANG=C.UTF-8")
    return Result(_native.status(child), bytes(printed[out]), bytes(printed[err]), cut_off)


def unstarted(error: OSError) -> Result:
    """A program that cannot start is reported as a shell would."""
    why = _UNSTARTED.get(error.errno or 0, f": {error.strerror}")
    said = os.fsdecode(error.filename or "the command") + why
    return Result(127 if error.errno == errno.ENOENT else 126, stderr=said.encode(errors="replace"))


def ask(argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: bytes = b"") -> Result:
    """Run a helper of our own, such as git, that should answer at once."""
    return run(argv, cwd, env, time.monotonic() + 30, stdin)


def _collect(
    child: "Popen[bytes]",
    printed: dict[int, bytearray],
    listeners: Mapping[int, Callable[[], None]],
    deadline: float,
) -> str:
    """Gives the reason to end the program, or "" if it has ended by itself."""
    try:
        for descriptor, chunk in _native.output(tuple(printed), listeners, deadline):
            printed[descriptor] += chunk
            if sum(map(len, printed.values())) > limits.OUTPUT:
                return FLOODED
    except TimeoutError:
        return TIMED_OUT
    return "" if wait(child, deadline) else TIMED_OUT
