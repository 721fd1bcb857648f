"""Processes on Windows. posix_process.py has the same functions."""

import _winapi
import contextlib
import ctypes
import msvcrt
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes.wintypes import HANDLE
from pathlib import Path

from blade_hooks.system import paths, windows_commands

assert sys.platform == "win32"

REQUESTS_TO_END = (signal.SIGTERM, signal.SIGBREAK)
_SUSPENDED = 0x4
_CRASHES = range(0xC0000000, 0xC1000000)  # the exit codes that Windows itself gives to a program that fails
_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = HANDLE
_jobs: dict[int, int] = {}  # by the id of their first process


def start(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdio: Sequence[int], keep: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    """Start a program in a job object of its own, so that it can be ended with all its children."""
    assert not keep, "a program inherits only its standard streams here"
    command = windows_commands.resolve(argv, cwd, _environment(env))
    stdin, stdout, stderr = stdio
    child = subprocess.Popen(
        windows_commands.line(command.argv),
        executable=command.argv[0],
        cwd=cwd,
        env=command.env,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        # It must not run before it is in the job, or its first children would be outside.
        creationflags=_SUSPENDED | subprocess.CREATE_NO_WINDOW,
    )
    handle = HANDLE(int(child._handle))  # type: ignore[attr-defined]
    job = _kernel.CreateJobObjectW(None, None)
    if job:
        weakref.finalize(child, _forget, child.pid, job)
        if _kernel.AssignProcessToJobObject(HANDLE(job), handle):
            _jobs[child.pid] = job
    ctypes.windll.ntdll.NtResumeProcess(handle)
    return child


def _forget(pid: int, job: int) -> None:
    if _jobs.get(pid) == job:
        del _jobs[pid]
    _winapi.CloseHandle(job)


def _environment(env: Mapping[str, str]) -> dict[str, str]:
    """Few programs start without SYSTEMROOT, and Python would read our UTF-8 in the local code page."""
    needed = {"SYSTEMROOT": os.environ.get("SYSTEMROOT", "C:\\Windows"), "PYTHONIOENCODING": "utf-8"}
    return needed | {name.upper(): value for name, value in env.items()}


class Conversation:
    """A program of our own that reads requests on its stdin. A pipe goes one way, so it answers on stderr."""

    def __init__(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        (source, self._requests), (self.answers, sink) = os.pipe(), os.pipe()
        try:
            with open(source, "rb"), open(sink, "wb"), open(os.devnull, "wb") as nowhere:
                self.child = start(argv, cwd, env, (source, nowhere.fileno(), sink))
        except OSError:
            self.close()
            raise

    def send(self, data: bytes, seconds: float) -> None:
        """Writing to a pipe has no time-out, so a thread does it. The wait for the answer has one."""

        def write(own: int) -> None:
            with contextlib.suppress(OSError), open(own, "wb") as pipe:
                pipe.write(data)

        threading.Thread(target=write, args=(os.dup(self._requests),), daemon=True).start()

    def close(self) -> None:
        os.close(self._requests)
        os.close(self.answers)


def private_input(data: bytes) -> int:
    """A descriptor that reads as `data`. Its file goes when the last program has closed it."""
    flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_BINARY | os.O_TEMPORARY | os.O_SHORT_LIVED
    descriptor = os.open(f"{paths.runtime_dir()}/input-{os.urandom(8).hex()}", flags)
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)
        file.seek(0)
    return descriptor


def output(
    pipes: Sequence[int], listeners: Mapping[int, Callable[[], None]], deadline: float
) -> Iterator[tuple[int, bytes]]:
    """What comes through the pipes until all have closed. Raises TimeoutError.

    Windows cannot wait for several pipes at once, so each has a thread. Every listener is called in turn.
    """
    arrived: queue.SimpleQueue[tuple[int, bytes]] = queue.SimpleQueue()
    unwanted = threading.Event()

    def drain(pipe: int, own: int) -> None:
        with contextlib.suppress(OSError), open(own, "rb", buffering=0) as stream:
            while not unwanted.is_set() and (chunk := stream.read(1 << 16)):
                arrived.put((pipe, chunk))
        arrived.put((pipe, b""))

    for pipe in pipes:  # closing a descriptor waits for whoever reads it, so the threads get their own
        threading.Thread(target=drain, args=(pipe, os.dup(pipe)), daemon=True).start()
    try:
        open_pipes = len(pipes)
        while open_pipes:
            if (seconds := deadline - time.monotonic()) < 0:
                raise TimeoutError
            for listener in listeners.values():
                listener()
            with contextlib.suppress(queue.Empty):
                pipe, chunk = arrived.get(timeout=min(seconds, 0.005 if listeners else 0.5))
                open_pipes -= not chunk
                yield pipe, chunk
    finally:
        unwanted.set()


def readable(descriptor: int, deadline: float) -> bool:
    """For a pipe. Like poll, it is also true once the other end has closed."""
    handle = msvcrt.get_osfhandle(descriptor)
    with contextlib.suppress(OSError):
        while not _winapi.PeekNamedPipe(handle, 0)[0]:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.001)
    return True


def wait(child: "subprocess.Popen[bytes]", deadline: float) -> bool:
    """False if the deadline came first."""
    try:
        child.wait(max(0.0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return False
    return True


def status(child: "subprocess.Popen[bytes]") -> int:
    """A crash is reported as on other systems, so that what the program wrote is not trusted."""
    return -signal.SIGSEGV if child.returncode in _CRASHES else child.returncode


def outlast(leader: int, deadline: float) -> bool:
    """Wait for a process to end. False if the deadline came first."""
    try:
        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, leader)
    except OSError:
        return True
    try:
        milliseconds = int(max(0.0, deadline - time.monotonic()) * 1000)
        return _winapi.WaitForSingleObject(handle, milliseconds) != _winapi.WAIT_TIMEOUT
    finally:
        _winapi.CloseHandle(handle)


def end(leader: int) -> None:
    """End a program that we started, and all that it started."""
    if job := _jobs.get(leader):
        _kernel.TerminateJobObject(HANDLE(job), 1)
    else:
        with contextlib.suppress(OSError):
            os.kill(leader, signal.SIGTERM)


kill = end


def memory_kib() -> int:
    """How much the machine has."""
    status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX begins with its own size, and then has the total
    _kernel.GlobalMemoryStatusEx(status)
    return int(status[1]) // 1024
