"""The thin client. An agent starts it for every tool call, so it imports only what is built into Python.

The launcher loads this file on its own, under `python -IS`. If no server can answer, it turns into a process
that does the same work alone.
"""

import _socket
import marshal
import sys

if sys.platform == "win32":
    if __package__:
        from blade_hooks.server import windows_transport as transport
    else:
        import windows_transport as transport  # type: ignore[import-not-found, no-redef]
elif __package__:
    from blade_hooks.server import posix_transport as transport
else:
    import posix_transport as transport  # type: ignore[import-not-found, no-redef]

address, kill, lock = transport.address, transport.kill, transport.lock
Door = transport.Door

HEARTBEAT = 0.25  # seconds between a working server's signs of life
_SILENCE = 3.0  # after which it counts as wedged
CRASHED = "the server died while it had the event"
_LAST_RESORT = "blade-hooks: %s in the hook. Run: blade-hooks doctor\n"
_LARGEST = 64 * 1024 * 1024 + 1  # a byte past limits.PAYLOAD, so that the refusal is the engine's


def main(base: str, home: str, args: list[str]) -> None:
    """`base` is where the sockets of this install go, and `home` is the folder that holds the package."""
    try:
        chunks, size = [], 0
        while size < _LARGEST and (chunk := transport.read(0, 1 << 16)):
            chunks.append(chunk)
            size += len(chunk)
        _answer(base, home, args, b"".join(chunks))
    except Exception as error:
        say("", _LAST_RESORT % type(error).__name__)
    finally:
        transport.leave(0)


def say(stdout: str, stderr: str) -> None:
    _write(1, stdout.encode(errors="replace"))
    _write(2, stderr.encode(errors="replace"))


def _write(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[transport.write(descriptor, rest) :]


def wanted() -> bool:
    return not _why_alone(transport.environment())


def _why_alone(env: dict[bytes, bytes]) -> str:
    if env.get(b"BLADE_HOOKS_SERVER") in (b"0", b"false"):
        return "BLADE_HOOKS_SERVER=0"
    return "a sandbox holds this process" if transport.is_confined() else ""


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
    return transport.connect(name, _SILENCE)


def _answer(base: str, home: str, args: list[str], payload: bytes) -> None:
    try:
        cwd = transport.getcwd()
    except OSError:  # the folder was deleted; the payload names one too
        cwd = ""
    name, env = address(base), transport.environment()
    for _ in range(0 if (why := _why_alone(env)) else 2):
        try:
            try:
                channel = connect(name)
            except (FileNotFoundError, ConnectionRefusedError):
                transport.start(name, [*_python(home, "serve()"), "blade-hooks-server"], _SILENCE)
                channel = connect(name)
            send(channel, ("hook", args, cwd, env, payload))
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
    transport.become([*_python(home, "alone(*sys.argv[1:])"), why, cwd, *args], payload)


def _python(home: str, call: str) -> list[str]:
    """The command that calls a function in hook.py. If that cannot be loaded, it says so and exits with 0."""
    program = f"""import sys; {home!a} in sys.path or sys.path.insert(0, {home!a})
try: from blade_hooks import hook; hook.{call}
except Exception as error: sys.stderr.write({_LAST_RESORT!a} % type(error).__name__)"""
    return [sys.executable, "-EP", "-X", "utf8", "-c", program]
