"""Running a compiled template in bash, with its values on a private descriptor."""

import contextlib
import os
import re
import socket
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.shell.template import CALL, Template, variable
from blade_hooks.system import paths, process, programs


class Instead(NamedTuple):
    """What to run in place of a call's own words, with the same input and output."""

    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]


Answer = process.Result | Instead | None  # None means: run it as typed
# Gets a call's words, folder and environment, and whether its output feeds anything.
Handler = Callable[[tuple[str, ...], Path, dict[str, str], bool], Answer]

# Sends us a call on the socket $_fd: the count of its words, its folder, the words and the environment.
_ASK = f"""_fd=${{{CALL}s[$1]}}; shift;
{{ printf '%s\\0' "$#" "$PWD" "$@"; compgen -e | while IFS= read -r _name; do
printf '%s=%s\\0' "$_name" "${{!_name-}}"; done; printf '\\0'; }} >&$_fd 2>/dev/null || :"""
# The answer is a count of fields, and then the fields:
# none; or a status, stdout and stderr; or "", a folder, the variables to drop and a command's words.
_CALL = f"""{CALL}() {{ local _fd _name _count _field; local -a _got; _got=(); ASK;
IFS= read -r -d '' _count <&$_fd || return 1;
while [ ${{#_got[@]}} -lt "$_count" ] && LC_ALL=C IFS= read -r -d '' _field <&$_fd;
do _got+=("$_field"); done;
if [ "$_count" = 0 ]; then "$@";
elif [ -n "${{_got[0]}}" ]; then printf %s "${{_got[1]}}"; printf %s "${{_got[2]}}" >&2;
return "${{_got[0]}}";
else (cd "${{_got[1]}}" && IFS=' ' && unset ${{_got[2]}} && exec "${{_got[@]:3}}"); fi; }};"""
_PATHS = frozenset(("file_path", "cwd"))
_LONGEST_REMARKS = 32 * 1024


def find(env: Mapping[str, str]) -> str:
    if sys.platform == "win32":
        from blade_hooks.system import git_bash

        found, missing = git_bash.find(env), git_bash.MISSING
    else:
        found = programs.first("bash", [*programs.search_path(env), "/bin", "/usr/bin"])
        missing = "bash not found, and this rule needs it. Install bash."
    if not found:
        raise Problem(missing)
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
    # With slashes, a pattern such as */tests/* means the same on every system.
    given = (paths.slashed(values[name]) if name in _PATHS else values[name] for name in names)
    data = b"".join(os.fsencode(value) + b"\0" for value in given)
    env = {name: value for name, value in env.items() if name not in ("BASH_ENV", "SHELLOPTS")}

    def script(source: int, ask: str) -> str:
        """Our own part stays on line 1, so that bash's errors give the template's own line numbers."""
        reads = "".join(f"LC_ALL=C IFS= read -r -d '' {variable(name)} <&{source}; " for name in names)
        call = f"{_CALL.replace('ASK', ask)} ".replace("\n", " ") if template.feeds else ""
        return f"{reads}exec {source}<&-; {call}{template.script}"

    with contextlib.ExitStack() as stack:
        if sys.platform == "win32":
            argv, env, calls = _in_git_bash(template, script, data, handler, env, stack)
            return launch(argv, env=env, listeners=calls)
        source = process.private_input(data)
        stack.callback(os.close, source)
        sockets, listeners = [], {}
        for feeds in template.feeds:
            ours, theirs = socket.socketpair()
            sockets.append(process.out_of_the_way(theirs.detach()))
            stack.callback(os.close, sockets[-1])
            stack.enter_context(ours)
            listeners[ours.fileno()] = partial(_answer, ours, bytearray(), handler, feeds)
        numbers = f"{CALL}s=({' '.join(map(str, sockets))}); " if sockets else ""
        # -p: no BASH_ENV, SHELLOPTS or exported functions.
        argv = [find(env), "--norc", "-p", "-c", numbers + script(source, _ASK), "bash"]
        return launch(argv, env=env, keep=(source, *sockets), listeners=listeners)


def _in_git_bash(
    template: Template,
    script: Callable[[int, str], str],
    data: bytes,
    handler: Handler,
    env: Mapping[str, str],
    stack: contextlib.ExitStack,
) -> tuple[list[str], dict[str, str], dict[int, Callable[[], None]]]:
    """The command, its environment and its listeners. It inherits no socket, so calls come as files."""
    from blade_hooks.system import git_bash, windows_commands

    def translated(argv: tuple[str, ...], cwd: Path, seen: dict[str, str], feeds: bool) -> Answer:
        native = git_bash.native_environment(seen, env)
        done = handler(tuple(map(git_bash.native_word, argv)), Path(str(cwd).rstrip("\n")), native, feeds)
        try:
            if isinstance(done, Instead):
                words, wanted = windows_commands.for_bash(done.argv, done.cwd, done.env)
                return Instead(words, done.cwd, wanted)
        except OSError as error:
            return process.unstarted(error)
        return done

    def answer(index: int, call: bytes) -> bytes:
        return _reply(call, translated, template.feeds[index]) or b""

    listeners, ask = dict[int, Callable[[], None]](), ""
    if template.feeds:
        calls = stack.enter_context(contextlib.closing(git_bash.Calls()))
        listeners, ask = {0: partial(calls.serve, answer)}, calls.ask
    # Git Bash rewrites an argument that looks like a path. A value such as {content} must be spared that.
    texts = template.needs - _PATHS
    stored = any(re.search(rf"(=\S*|(=\(| in ).*)\$\{{{variable(name)}\b", template.script) for name in texts)
    exact = git_bash.NO_CONVERSION if stored or texts & template.as_arguments else {}
    text = script(git_bash.SOURCE, ask)
    argv, started = stack.enter_context(git_bash.script(find(env), text, data, {**env, **exact}))
    return argv, started, listeners


def _answer(channel: socket.socket, received: bytearray, handler: Handler, feeds: bool) -> None:
    received += channel.recv(1 << 16)
    if reply := _reply(bytes(received), handler, feeds):
        received.clear()
        channel.sendall(reply)


def _reply(received: bytes, handler: Handler, feeds: bool) -> bytes | None:
    """None if only a part of the call has come."""
    if not received.endswith(b"\0\0"):
        return None
    count, folder, *fields = [os.fsdecode(field) for field in received.split(b"\0")[:-1]]
    if len(fields) <= int(count):  # an empty argument, not yet the end
        return None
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
    return b"".join(part + b"\0" for part in (str(len(parts)).encode(), *parts))
