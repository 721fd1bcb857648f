"""Reaching and starting the server on Linux and macOS, through a socket in a private folder.

The client loads this file, so it imports only what is built into Python. windows_transport.py has the same
functions.
"""

import _socket
import posix
import resource
import sys

assert sys.platform != "win32"

read, write, getcwd, leave = posix.read, posix.write, posix.getcwd, posix._exit
_KEPT = (b"HOME", b"PATH", b"PYTHONUSERBASE")


def environment() -> dict[bytes, bytes]:
    return posix.environ


def is_confined() -> bool:
    """Whether a macOS sandbox holds us. A server would lend its own rights to all its callers."""
    home = posix.environ.get(b"HOME", b"")
    return sys.platform == "darwin" and not posix.access(home, posix.W_OK)


def address(base: str) -> str:
    """A server's children get its mounts, umask, limits and priority, so its callers must share them."""
    posix.umask(mask := posix.umask(0o077))
    try:
        namespace = posix.stat("/proc/self/ns/mnt").st_ino
    except OSError:
        namespace = 0
    limits = [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if "RLIMIT_" in name]
    cores: list[int] = []
    if sys.platform == "linux":
        cores = sorted(posix.sched_getaffinity(0))
    return f"{base}-{hash((namespace, mask, posix.nice(0), *limits, *cores)) % 2**48:x}.sock"


def connect(name: str, patience: float) -> _socket.socket:
    folder = posix.lstat(name.rpartition("/")[0])
    if folder.st_uid != posix.getuid() or folder.st_mode != 0o040700:
        raise PermissionError("the socket's folder is not private")
    channel = _socket.socket(_socket.AF_UNIX)
    try:
        channel.settimeout(patience)
        channel.connect(name)
    except OSError:
        channel.close()
        raise
    return channel


def become(argv: list[str], payload: bytes) -> None:
    """Turn into another program, which reads the payload on its stdin."""
    source, sink = posix.pipe()
    if posix.fork() == 0:  # the child feeds the pipe
        posix.close(source)
        with open(sink, "wb") as pipe:
            pipe.write(payload)
        return
    posix.dup2(source, 0)
    posix.execv(argv[0], argv)


def kill(name: str) -> None:
    """End a wedged server. Its workers end when they notice."""
    try:
        with open(f"{name}.pid", "rb") as file:
            posix.kill(int(file.read()), 9)
    except (OSError, ValueError):
        pass


def start(name: str, argv: list[str], patience: float) -> None:
    """Bind the socket here and hand it to the new server, so that callers can queue while it loads."""
    try:  # noqa: SIM105 - contextlib is slow to import
        posix.mkdir(name.rpartition("/")[0], 0o700)
    except FileExistsError:
        pass
    with open(lock(name), "r+b") as record:
        try:
            connect(name, patience).close()
            return  # another caller was first
        except ConnectionRefusedError:
            posix.unlink(name)
        except FileNotFoundError:
            pass
        listener = _socket.socket(_socket.AF_UNIX)
        listener.bind(name)
        posix.chmod(name, 0o600)
        listener.listen(256)
        if (pid := posix.fork()) == 0:
            try:
                _become_server(listener.fileno(), argv)
            finally:
                posix._exit(1)
        listener.close()
        record.truncate()
        record.write(str(pid).encode())


def lock(name: str) -> int:
    """Until this descriptor is closed, nobody else starts or retires a server of this name."""
    import fcntl

    record = posix.open(f"{name}.pid", posix.O_RDWR | posix.O_CREAT | posix.O_NOFOLLOW, 0o600)
    fcntl.flock(record, fcntl.LOCK_EX)
    return record


def _become_server(listener: int, argv: list[str]) -> None:
    """Nothing of the agent's stays with it: not its pipes, its process group or its keys."""
    posix.setsid()  # posix_spawn cannot do this in every build of Python
    nowhere = posix.open("/dev/null", posix.O_WRONLY)
    for target, source in enumerate((listener, nowhere, nowhere)):
        posix.dup2(source, target)
    posix.execve(argv[0], argv, {key: value for key, value in posix.environ.items() if key in _KEPT})


class Door:
    """The server's end: the socket that the client left it as stdin."""

    def __init__(self) -> None:
        import contextlib
        import os
        import signal
        import socket

        for name in os.listdir("/dev/fd"):  # the agent waits for any pipe of its that leaked to us
            with contextlib.suppress(OSError):
                if int(name) > 2 and os.get_inheritable(int(name)):
                    os.close(int(name))
        self.listener = socket.socket(fileno=os.dup(0))
        self.name: str = self.listener.getsockname()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)  # or commands inherit "ignore"

    def admit(self, channel: _socket.socket) -> None:
        """Whoever can reach the socket is the user."""

    def launch_time(self, channel: _socket.socket) -> float:
        """When the caller's process began, by time.monotonic. Only Linux tells that, to 10 ms."""
        import contextlib
        import time

        if sys.platform == "linux":
            pid = channel.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED)
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
                since_boot = int(file.read().rpartition(b")")[2].split()[19]) / posix.sysconf("SC_CLK_TCK")
                return time.monotonic() - max(0, time.clock_gettime(time.CLOCK_BOOTTIME) - since_boot)
        return time.monotonic()
