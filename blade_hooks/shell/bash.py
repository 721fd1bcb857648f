"""Running a compiled template in bash, with its values on a private descriptor."""

import contextlib
import os
import shutil
import socket
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.shell.template import CALL, Template, variable
from blade_hooks.system import process


class Instead(NamedTuple):
    """What to run in place of a call's own words, with the same input and output."""

    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]


Answer = process.Result | Instead | None  # None means: run it as typed
# Gets a call's words, folder and environment, and whether its output feeds anything.
Handler = Callable[[tuple[str, ...], Path, dict[str, str], bool], Answer]

# Sends us the call over that call's own socket. The answer is a count of fields, and then the fields:
# none; or a status, stdout and stderr; or "", a folder, the variables to drop and a command's words.
_CALL = f"""{CALL}() {{ local _fd=${{{CALL}s[$1]}} _name _count _field; local -a _got; _got=(); shift;
{{ printf '%s\\0' "$#" "$PWD" "$@"; compgen -e | while IFS= read -r _name; do
printf '%s=%s\\0' "$_name" "${{!_name-}}"; done; printf '\\0'; }} >&$_fd 2>/dev/null || :;
IFS= read -r -d '' _count <&$_fd || return 1;
while [ ${{#_got[@]}} -lt "$_count" ] && LC_ALL=C IFS= read -r -d '' _field <&$_fd;
do _got+=("$_field"); done;
if [ "$_count" = 0 ]; then "$@";
elif [ -n "${{_got[0]}}" ]; then printf %s "${{_got[1]}}"; printf %s "${{_got[2]}}" >&2;
return "${{_got[0]}}";
else (cd "${{_got[1]}}" && IFS=' ' && unset ${{_got[2]}} && exec "${{_got[@]:3}}"); fi; }};"""
_LONGEST_REMARKS = 32 * 1024


def find(env: Mapping[str, str]) -> str:
    found = shutil.which("bash", path=f"{env.get('PATH', '')}:/bin:/usr/bin".lstrip(":"))
    if not found:
        raise Problem("bash not found, and this rule needs it. Install bash.")
    return found


def run(
    template: Template,
    values: Mapping[str, str],
    handler: Handler,
    env: Mapping[str, str],
    launch: Callable[..., process.Result],
) -> process.Result:
    """`launch` is process.run with its folder, deadline and stdin given."""
    names = sorted(template.needs)
    with contextlib.ExitStack() as stack:
        source = process.private_input(b"".join(os.fsencode(values[name]) + b"\0" for name in names))
        stack.callback(os.close, source)
        prelude = "".join(f"LC_ALL=C IFS= read -r -d '' {variable(name)} <&{source}; " for name in names)
        prelude += f"exec {source}<&-; "
        sockets, listeners = [], {}
        for feeds in template.feeds:
            ours, theirs = socket.socketpair()
            sockets.append(process.out_of_the_way(theirs.detach()))
            stack.callback(os.close, sockets[-1])
            stack.enter_context(ours)
            listeners[ours.fileno()] = partial(_answer, ours, bytearray(), handler, feeds)
        if sockets:
            prelude += f"{CALL}s=({' '.join(map(str, sockets))}); {_CALL} ".replace("\n", " ")
        # -p: no BASH_ENV, SHELLOPTS or exported functions. The prelude shares line 1, so line numbers hold.
        argv = [find(env), "--norc", "-p", "-c", prelude + template.script, "bash"]
        env = {name: value for name, value in env.items() if name not in ("BASH_ENV", "SHELLOPTS")}
        return launch(argv, env=env, keep=(source, *sockets), listeners=listeners)


def _answer(channel: socket.socket, received: bytearray, handler: Handler, feeds: bool) -> None:
    received += channel.recv(1 << 16)
    if not received.endswith(b"\0\0"):
        return
    count, folder, *fields = [os.fsdecode(field) for field in bytes(received).split(b"\0")[:-1]]
    if len(fields) <= int(count):  # an empty argument, not yet the end
        return
    received.clear()
    env = dict(field.partition("=")[::2] for field in fields[int(count) : -1])
    done = handler(tuple(fields[: int(count)]), Path(folder), env, feeds)
    parts: list[bytes] = []
    if isinstance(done, Instead):
        added = [f"{name}={done.env[name]}" for name in done.env if name not in env and name.isidentifier()]
        dropped = " ".join(name for name in env if name not in done.env and name != "PWD")
        words = ("env", *added, *done.argv) if added else done.argv
        parts = [os.fsencode(part) for part in ("", str(done.cwd), dropped, *words)]
    elif done:
        remarks = (printed.replace(b"\0", b"")[-_LONGEST_REMARKS:] for printed in (done.stdout, done.stderr))
        parts = [str(done.status if done.status >= 0 else 128 - done.status).encode(), *remarks]
    channel.sendall(b"".join(part + b"\0" for part in (str(len(parts)).encode(), *parts)))
