"""The thin client. An agent starts it for every tool call, so it imports only what is built into Python.

The launcher loads this file on its own, under `python -IS`. The rest of the package is imported only if no
server can answer.
"""

import _socket
import marshal
import posix
import sys

HEARTBEAT = 0.25  # seconds between a working server's signs of life
_SILENCE = 3.0  # after which it counts as wedged
_KEPT = (b"HOME", b"PATH", b"PYTHONUSERBASE")
_LARGEST = 64 * 1024 * 1024 + 1  # a byte past limits.PAYLOAD, so that the refusal is the engine's


def main(base: str, home: str, args: list[str]) -> None:
    """`base` is where the sockets of this install go, and `home` is the folder that holds the package."""
    try:
        chunks, size = [], 0
        while size < _LARGEST and (chunk := posix.read(0, 1 << 16)):
            chunks.append(chunk)
            size += len(chunk)
        for descriptor, said in enumerate(_answer(base, home, args, b"".join(chunks)), 1):
            data = said.encode(errors="replace")
            while data:
                data = data[posix.write(descriptor, data) :]
    except Exception as error:  # the last resort: even the package could not be loaded
        posix.write(2, f"blade-hooks: {type(error).__name__} in the hook. Run: blade-hooks doctor\n".encode())
    finally:
        posix._exit(0)


def wanted() -> bool:
    return posix.environ.get(b"BLADE_HOOKS_SERVER") not in (b"0", b"false")


def address(base: str) -> str:
    """A server's children get its view of the files and its umask, so its callers must share them."""
    posix.umask(mask := posix.umask(0o077))
    try:
        namespace = posix.stat("/proc/self/ns/mnt").st_ino
    except OSError:
        namespace = 0
    return f"{base}-{namespace:x}-{mask:o}.sock"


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


def _answer(base: str, home: str, args: list[str], payload: bytes) -> tuple[str, str]:
    try:
        cwd = posix.getcwd()
    except OSError:  # the folder was deleted; the payload names one too
        cwd = ""
    earlier: dict[str, object] = {}
    why = "BLADE_HOOKS_SERVER=0"
    name = address(base)
    for _ in range(2 if wanted() else 0):
        try:
            try:
                channel = connect(name)
            except (FileNotFoundError, ConnectionRefusedError):
                _start(name, home)
                channel = connect(name)
            send(channel, ("hook", args, cwd, posix.environ, payload))
            earlier["sent"] = ()
            while (message := receive(channel))[0] not in ("reply", "outdated"):
                earlier.update(message[1:])
            if message[0] == "reply":
                return message[1], message[2]
            why = "the server was outdated"
        except Exception as error:  # whatever keeps the server from us, we can do its work
            why = f"the server did not answer ({type(error).__name__})"
            if isinstance(error, TimeoutError):
                kill(name)
            break
    _see_package(home)
    from blade_hooks import hook

    return hook.in_process(args, cwd, payload, earlier, why)


def _see_package(home: str) -> None:
    if sys.flags.no_site:
        import site

        del sys.path[0]  # this file's folder
        site.main()
        if home not in sys.path:
            sys.path.insert(0, home)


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
    program = f"import sys; {home!r} in sys.path or sys.path.insert(0, {home!r})\n"
    program += "from blade_hooks import hook; hook.serve()"
    argv = [sys.executable, "-P", "-X", "utf8", "-c", program, "blade-hooks-server"]
    posix.execve(sys.executable, argv, {key: value for key, value in posix.environ.items() if key in _KEPT})
