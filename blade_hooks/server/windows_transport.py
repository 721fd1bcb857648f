"""Reaching and starting the server on Windows, where Python has no socket in a folder.

The server listens on the loopback address, which every user of the machine can reach. So it writes its port
and two secrets to a file in the user's profile. A caller proves itself with the first, and sends nothing more
until the server has answered with the second.

The client loads this file, so it imports only what is built into Python. posix_transport.py has the same
functions.
"""

import _socket
import nt
import sys
import time
import winreg

assert sys.platform == "win32"

read, write, getcwd, leave = nt.read, nt.write, nt.getcwd, nt._exit  # type: ignore[attr-defined]
_KEPT = ("APPDATA", "LOCALAPPDATA", "PATH", "PYTHONUSERBASE", "SYSTEMROOT", "TEMP", "TMP", "USERPROFILE")
_LOOPBACK = "127.0.0.1"
_SECRET = 32  # characters
_START_SECONDS = 20  # a virus scanner can make the first start slow


def environment() -> dict[bytes, bytes]:
    """The names are in upper case, as in os.environ."""
    named = ((name.upper(), value) for name, value in nt.environ.items() if not name.startswith("="))
    return {
        name.encode(errors="surrogatepass"): value.encode(errors="surrogatepass") for name, value in named
    }


def is_confined() -> bool:
    return False


def address(base: str) -> str:
    """A server's children get its rights, so an administrator's terminal has a server of its own."""
    try:
        winreg.OpenKey(winreg.HKEY_USERS, "S-1-5-19").Close()  # only an elevated process may read this key
    except OSError:
        return f"{base}-user.sock"
    return f"{base}-admin.sock"


def _record(name: str) -> tuple[int, int, bytes, bytes]:
    """The server's process id, its port, and the two secrets."""
    with open(name, "rb") as file:
        if len(fields := file.read().split()) != 4 or len(fields[3]) != _SECRET:
            raise ConnectionRefusedError  # it is being written
    return int(fields[0]), int(fields[1]), fields[2], fields[3]


def _secret_from(channel: _socket.socket) -> bytes:
    received = b""
    while len(received) < _SECRET and (part := channel.recv(_SECRET - len(received))):
        received += part
    return received


def _lives(name: str) -> bool:
    """A server keeps its `.live` file open, and Windows removes it when the server ends in any way.

    Without this, we would wait for a dead port, and might end a stranger that has been given the old id.
    """
    return nt.access(f"{name}.{_record(name)[0]}.live", 0)


def connect(name: str, patience: float) -> _socket.socket:
    _, port, ours, theirs = _record(name)
    if not _lives(name):
        raise ConnectionRefusedError
    channel = _socket.socket()
    try:
        channel.settimeout(patience)
        channel.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        channel.connect((_LOOPBACK.encode(), port))  # for a str, Python would load the idna codec
        channel.sendall(ours)
        if _secret_from(channel) != theirs:
            raise ConnectionRefusedError
    except OSError:
        channel.close()
        raise
    return channel


def become(argv: list[str], payload: bytes) -> None:
    """Run another program in our stead, which reads the payload on its stdin."""
    import subprocess

    subprocess.run(argv, input=payload, check=False)


def kill(name: str) -> None:
    """End a wedged server. Its workers end when they notice."""
    import contextlib
    import os

    with contextlib.suppress(OSError, ValueError):
        if _lives(name):
            os.kill(_record(name)[0], 9)


def start(name: str, argv: list[str], patience: float) -> None:
    """Start a server, and wait until it listens. Nothing of the agent's stays with it."""
    import contextlib
    import os
    import subprocess

    def listens() -> bool:
        with contextlib.suppress(FileNotFoundError, PermissionError, ConnectionRefusedError):
            connect(name, patience).close()
            return True
        return False

    def spawn(flags: int) -> "subprocess.Popen[bytes]":
        nowhere, env = subprocess.DEVNULL, {key: os.environ[key] for key in _KEPT if key in os.environ}
        flags |= subprocess.CREATE_NO_WINDOW
        return subprocess.Popen(
            [*argv, name], 0, None, nowhere, nowhere, nowhere, cwd="\\", env=env, creationflags=flags
        )

    os.makedirs(os.path.dirname(name), exist_ok=True)
    with open(lock(name), "rb"):
        if listens():
            return  # another caller was first
        try:
            server = spawn(subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:  # the agent's job object lets nothing leave, so the server will end with it
            server = spawn(0)
        deadline = time.monotonic() + _START_SECONDS
        while not listens() and server.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)


def lock(name: str) -> int:
    """Until this descriptor is closed, nobody else starts or retires a server of this name."""
    import msvcrt
    import os

    record = os.open(f"{name}.pid", os.O_RDWR | os.O_CREAT)
    deadline = time.monotonic() + _START_SECONDS
    while True:
        try:
            msvcrt.locking(record, msvcrt.LK_NBLCK, 1)
            return record
        except OSError:
            if time.monotonic() > deadline:
                os.close(record)
                raise
        time.sleep(0.01)


class Door:
    """The server's end. The name of its file is the last argument."""

    def __init__(self) -> None:
        import os
        import socket

        self.name = sys.argv[-1]
        self.listener = socket.socket()
        self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        self.listener.bind((_LOOPBACK, 0))
        self.listener.listen(200)
        self.secrets = [os.urandom(_SECRET // 2).hex().encode() for _ in range(2)]
        os.open(f"{self.name}.{os.getpid()}.live", os.O_CREAT | os.O_TEMPORARY)
        with open(self.name, "wb") as record:
            record.write(b"%d %d %s" % (os.getpid(), self.listener.getsockname()[1], b" ".join(self.secrets)))

    def admit(self, channel: _socket.socket) -> None:
        """Raises PermissionError for a caller who does not know the secret."""
        import hmac

        channel.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        if not hmac.compare_digest(_secret_from(channel), self.secrets[0]):
            raise PermissionError
        channel.sendall(self.secrets[1])

    def launch_time(self, channel: _socket.socket) -> float:
        """No tool starts before its event arrives here, so that moment will do."""
        import time

        return time.monotonic()
