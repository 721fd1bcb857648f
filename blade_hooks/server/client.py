"""The thin client. An agent starts it for every tool call, so it imports only what is built into Python.

The launcher loads this file on its own, under `python -IS`. If no server can answer, it turns into a process
that does the same work alone.
"""

import _socket
import marshal
import posix
import resource
import sys

HEARTBEAT = 0.25  # seconds between a working server's signs of life
_SILENCE = 3.0  # after which it counts as wedged
CRASHED = "the server died while it had the event"
_LAST_RESORT = "blade-hooks: %s in the hook. Run: blade-hooks doctor\n"
_KEPT = (b"HOME", b"PATH", b"PYTHONUSERBASE")
_LARGEST = 64 * 1024 * 1024 + 1  # a byte past limits.PAYLOAD, so that the refusal is the engine's


def main(base: str, home: str, args: list[str]) -> None:
    """`base` is where the sockets of this install go, and `home` is the folder that holds the package."""
    try:
        chunks, size = [], 0
        while size < _LARGEST and (chunk := posix.read(0, 1 << 16)):
            chunks.append(chunk)
            size += len(chunk)
        _answer(base, home, args, b"".join(chunks))
    except Exception as error:
        say("", _LAST_RESORT % type(error).__name__)
    finally:
        posix._exit(0)


def say(stdout: str, stderr: str) -> None:
    _write(1, stdout.encode(errors="replace"))
    _write(2, stderr.encode(errors="replace"))


def _write(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[posix.write(descriptor, rest) :]


def wanted() -> bool:
    return posix.environ.get(b"BLADE_HOOKS_SERVER") not in (b"0", b"false")


def address(base: str) -> str:
    """A server's children get its mounts, umask, limits and priority, so its callers must share them."""
    posix.umask(mask := posix.umask(0o077))
    try:
        namespace = posix.stat("/proc/self/ns/mnt").st_ino
    except OSError:
        namespace = 0
    limits = [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if "RLIMIT_" in name]
    cores = sorted(posix.sched_getaffinity(0)) if sys.platform == "linux" else []
    return f"{base}-{hash((namespace, mask, posix.nice(0), *limits, *cores)) % 2**48:x}.sock"


def send(channel: _socket.socket, message: object) -> None:
    data = marshal.dumps(message)  # type: ignore[arg-type]
    channel.sendall(len(data).to_bytes(4) + data)


def receive(channel: _socket.socket) -> tuple:  # type: ignore[type-arg]
    def exactly(size: int) -> bytes:
        parts = []
        while size:
            if not (part := channel.recv(min(size, 1 << 20))):
                raise ConnectionResetError
            parts.append(part)
            size -= len(part)
        return b"".join(parts)

    return tuple(marshal.loads(exactly(int.from_bytes(exactly(4)))))


def connect(name: str) -> _socket.socket:
    folder = posix.lstat(name.rpartition("/")[0])
    if folder.st_uid != posix.getuid() or folder.st_mode != 0o040700:
        raise PermissionError("the socket's folder is not private")
    channel = _socket.socket(_socket.AF_UNIX)
    try:
        channel.settimeout(_SILENCE)
        channel.connect(name)
    except OSError:
        channel.close()
        raise
    return channel


def _answer(base: str, home: str, args: list[str], payload: bytes) -> None:
    try:
        cwd = posix.getcwd()
    except OSError:  # the folder was deleted; the payload names one too
        cwd = ""
    name, why = address(base), "BLADE_HOOKS_SERVER=0"
    for _ in range(2 if wanted() else 0):
        try:
            try:
                channel = connect(name)
            except (FileNotFoundError, ConnectionRefusedError):
                _start(name, home)
                channel = connect(name)
            send(channel, ("hook", args, cwd, posix.environ, payload))
            while (message := receive(channel))[0] not in ("reply", "outdated"):
                why = CRASHED if message[0] == "started" else why
            if message[0] == "reply":
                say(*message[1:])
                return
            why = "the server was outdated"
        except Exception as error:  # whatever keeps the server from us, we can do its work
            why = why if why == CRASHED else f"the server did not answer ({type(error).__name__})"
            if isinstance(error, TimeoutError):
                kill(name)
            break
    source, sink = posix.pipe()
    if posix.fork() == 0:  # the child hands the payload to the program that this process becomes
        posix.close(source)
        _write(sink, payload)
        return
    posix.dup2(source, 0)
    posix.execv(sys.executable, [*_python(home, "alone(*sys.argv[1:])"), why, cwd, *args])


def _python(home: str, call: str) -> list[str]:
    """The command that calls a function in hook.py. If that cannot be loaded, it says so and exits with 0."""
    program = f"""import sys; {home!a} in sys.path or sys.path.insert(0, {home!a})
try: from blade_hooks import hook; hook.{call}
except Exception as error: sys.stderr.write({_LAST_RESORT!a} % type(error).__name__)"""
    return [sys.executable, "-EP", "-X", "utf8", "-c", program]


def kill(name: str) -> None:
    """End a wedged server. Its workers end when they notice."""
    try:
        with open(f"{name}.pid", "rb") as file:
            posix.kill(int(file.read()), 9)
    except (OSError, ValueError):
        pass


def _start(name: str, home: str) -> None:
    """Bind the socket here and hand it to the new server, so that callers can queue while it loads."""
    import fcntl

    try:  # noqa: SIM105 - contextlib is slow to import
        posix.mkdir(name.rpartition("/")[0], 0o700)
    except FileExistsError:
        pass
    flags = posix.O_RDWR | posix.O_CREAT | posix.O_NOFOLLOW
    with open(posix.open(f"{name}.pid", flags, 0o600), "r+b") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        try:
            connect(name).close()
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
                _become_server(listener.fileno(), home)
            finally:
                posix._exit(1)
        listener.close()
        record.truncate()
        record.write(str(pid).encode())


def _become_server(listener: int, home: str) -> None:
    """Nothing of the agent's stays with it: not its pipes, its process group or its keys."""
    posix.setsid()  # posix_spawn cannot do this in every build of Python
    nowhere = posix.open("/dev/null", posix.O_WRONLY)
    for target, source in enumerate((listener, nowhere, nowhere)):
        posix.dup2(source, target)
    argv = [*_python(home, "serve()"), "blade-hooks-server"]
    posix.execve(sys.executable, argv, {key: value for key, value in posix.environ.items() if key in _KEPT})
