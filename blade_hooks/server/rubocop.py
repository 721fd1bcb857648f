"""RuboCop's own server, started for us alone and spoken to without its Ruby client.

It listens on a loopback port, which every user of the machine can reach. So it gets a token that cannot be
guessed and a limit on its memory, and its status and messages are read only from our private folder.
"""

import os
import selectors
import shlex
import socket
import sys
import time
from pathlib import Path

from blade_hooks.server import rubocop_inputs
from blade_hooks.server.kinds import Kind
from blade_hooks.server.worker import START_PATIENCE, Message, Worker, reply_of
from blade_hooks.system import files, limits, paths, process
from blade_hooks.tools.launch import Job

_HOST, _GUESSED_KIB = "127.0.0.1", 128 * 1024
_PATIENCE = 5.0  # seconds. It serves one connection at a time, so a stranger's idle one holds it up.
# The server leaves our session, so this shell ends it when our end of stdin closes, however we have ended.
# The server holds the pipe to `cat`, so the shell also ends with it, and never keeps a stale process id.
_KEEPER = """
trap : TERM
ulimit -d 2097152
exec 3<&0
{ "$@" 3>&1 >/dev/null 2>"$RUBOCOP_CACHE_ROOT/loading" | cat; kill 0; } </dev/null &
{ read -r _ <&3; kill 0; } &
wait
[ -s "$RUBOCOP_CACHE_ROOT"/*/server/*/pid ] || sleep 0.2
kill -9 $(cat "$RUBOCOP_CACHE_ROOT"/*/server/*/pid)
rm -rf "$RUBOCOP_CACHE_ROOT"
"""


class _Server:
    """One process. Making it raises OSError or ValueError if it does not start."""

    def __init__(self, kind: Kind, job: Job) -> None:
        self.folder = paths.runtime_dir() / f"rubocop-{os.urandom(6).hex()}"
        self.folder.mkdir(paths.PRIVATE)
        own = {"CACHE_ROOT": str(self.folder), "SERVER_HOST": _HOST, "SERVER_PORT": "0"}
        env = dict(kind.env) | {f"RUBOCOP_{name}": value for name, value in own.items()}
        argv = ("/bin/sh", "-c", _KEEPER, "sh", *kind.argv[1:], *job.tool.server.get("start", ()))
        self.keeper = process.Conversation(argv, kind.cwd, env)
        try:
            self._take_over(min(job.deadline, time.monotonic() + START_PATIENCE))
        except (OSError, ValueError):
            self.end()
            raise

    def _take_over(self, deadline: float) -> None:
        while not (found := next(filter(files.peek, self.folder.glob("*/server/*/pid")), None)):
            if process.readable(self.keeper.answers, time.monotonic() + 0.005) or time.monotonic() > deadline:
                raise ConnectionRefusedError
        self.state, self.token = found.parent, os.urandom(32).hex()
        self.pid, self.port = (int((self.state / name).read_bytes()) for name in ("pid", "port"))
        self.warnings = (self.folder / "loading").read_bytes()  # a cold run prints them each time
        # Its own token has only 32 bits. It reads this file again for each request.
        files.write_private(f"{self.state}/token", self.token.encode())
        # Even a request that it refuses empties this file, so a stranger's could erase our findings.
        os.unlink(self.state / "stderr")
        if sys.platform != "win32":
            os.mkfifo(self.state / "stderr", 0o600)

    def run(self, header: str, text: bytes, deadline: float) -> Message:
        (status := self.state / "status").unlink(missing_ok=True)
        messages = os.open(self.state / "stderr", os.O_RDWR)
        with process.closing(messages), socket.socket() as channel, selectors.DefaultSelector() as selector:
            channel.settimeout(max(0.001, deadline - time.monotonic()))
            channel.connect((_HOST, self.port))
            if process.readable(self.keeper.answers, 0):  # it has ended, so the port may be a stranger's now
                raise ConnectionResetError
            channel.sendall(f"{self.token} {header}\n".encode() + text)
            channel.shutdown(socket.SHUT_WR)
            printed = {messages: bytearray(self.warnings), channel.fileno(): bytearray()}
            for source in printed:
                selector.register(source, selectors.EVENT_READ)
            while sum(map(len, printed.values())) <= limits.OUTPUT:
                if not (ready := [key.fd for key, _ in selector.select(deadline - time.monotonic())]):
                    raise TimeoutError
                source = messages if messages in ready else ready[0]
                if not (chunk := os.read(source, 1 << 16)):
                    stderr, stdout = map(bytes, printed.values())
                    return reply_of(int(status.read_bytes()), stdout, stderr)
                printed[source] += chunk
        raise ConnectionAbortedError

    def end(self) -> None:
        self.keeper.close()
        self.keeper.child.wait()


def _gem_folders(kind: Kind) -> list[Path]:
    """Each changes when a gem is installed or removed. Raises ValueError if RubyGems does not name them."""
    ruby = Path(kind.argv[0])
    gem = ruby.with_name(ruby.name.replace("ruby", "gem"))
    said = process.ask((*kind.argv[1:-1], str(gem), "env", "path"), kind.cwd, dict(kind.env))
    if said.status:
        raise ValueError
    return [Path(one, "specifications") for one in os.fsdecode(said.stdout).strip().split(os.pathsep)]


class RubocopServer(Worker):
    """If its server does not start or is held up, jobs run cold until an input changes."""

    def __init__(self, kind: Kind, tool: str) -> None:
        super().__init__(kind, tool)
        self.server: _Server | None = None
        self.gems: list[Path] = []
        self.stamps: dict[Path, object] | None = None
        self.trouble = "its server did not start"

    def ask(self, job: Job) -> Message:
        # The server would add --color, which a cold run leaves out because it prints to a pipe.
        header = shlex.join((str(job.cwd), "exec", "--no-color", *job.argv[self.kind.words :]))
        try:
            if not (header.isascii() and header.isprintable()):
                raise rubocop_inputs.Doubt("its server takes only plain ASCII in a path")
            inputs = rubocop_inputs.of(job)
        except rubocop_inputs.Doubt as doubt:
            return {"cold": str(doubt), "kib": self.kib}
        if self.stamps is None:
            self._start(job, inputs)
        elif changed := self.stamps.items() ^ self._stamps(inputs).items():
            return {"stale": str(changed.pop()[0])}
        if self.server:
            now = time.monotonic()
            try:
                reply = self.server.run(header, job.text, now + min(_PATIENCE, (job.deadline - now) / 2))
                # Its own failures come with a backtrace, which is not that of a cold run.
                return (reply if reply["status"] < 2 else {}) | {"kib": _GUESSED_KIB}
            except TimeoutError:
                self.trouble = "its server was held up"
                self.end()
        return {"cold": self.trouble}

    def _stamps(self, inputs: list[Path]) -> dict[Path, object]:
        return {path: files.stamp(path) for path in (*inputs, *self.gems)}

    def _start(self, job: Job, inputs: list[Path]) -> None:
        try:
            self.gems = _gem_folders(self.kind)
            self.stamps = self._stamps(inputs)
            self.server = _Server(self.kind, job)
            self.pid = self.server.pid
        except (OSError, ValueError):
            self.stamps = self.stamps or self._stamps(inputs)

    def end(self) -> None:
        if server := self.server:
            self.server = None
            server.end()
