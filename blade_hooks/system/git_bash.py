"""The bash that comes with Git for Windows.

It is built on MSYS2, which reads a command line by rules of its own, inherits no descriptor above 2, and has
its own names for paths.
"""

import contextlib
import os
import re
import shlex
import shutil
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from blade_hooks.errors import Problem
from blade_hooks.system import files, paths, programs

MISSING = "Git Bash not found, and this rule needs it. Install Git for Windows: winget install Git.Git"
SOURCE = 20  # the descriptor on which a script finds its input
# Without these, an argument or a variable that looks like /a/path is rewritten for a Windows program.
NO_CONVERSION = {"MSYS2_ARG_CONV_EXCL": "*", "MSYS2_ENV_CONV_EXCL": "*"}
_FILE = "BLADE_HOOKS_SCRIPT"
_FLAGS = ("--norc", "-p", "-c")
_RUN_SCRIPT = (
    f'exec {SOURCE}<"${_FILE}"; unset {_FILE}; '
    f'LC_ALL=C IFS= read -r -d "" _script <&{SOURCE}; eval "$_script"'
)
_RUN_WORDS = 'for _word; do printf -v _word %b "${_word:1}"; _words+=("$_word"); done; exec "${_words[@]}"'
# MSYS2 gives these its own form of a path, which a Windows program cannot use.
_CONVERTED = ("HOME", "PATH", "SHELL", "TEMP", "TMP", "TMPDIR", "LD_LIBRARY_PATH", "ORIGINAL_PATH")


def owns(program: str) -> bool:
    """Whether a program is built on MSYS2, or is the small one in Git's `bin` that starts such a bash."""
    folder = os.path.dirname(program)
    starter = programs.bare_name(program) in ("bash", "sh") and f"{folder}/../usr/bin/msys-2.0.dll"
    return paths.exists(f"{folder}/msys-2.0.dll") or bool(starter and paths.exists(starter))


def find(env: Mapping[str, str]) -> str | None:
    """The path of Git's own bash. The `bash` in System32 will not do, as it starts WSL."""
    search = programs.search_path(env)
    beside_git = (str(one) for git in programs.among("git", search) for one in Path(git).parents[1:3])
    usual = {"PROGRAMFILES": "Git", "LOCALAPPDATA": "Programs/Git", "SYSTEMDRIVE": "Program Files/Git"}
    installs = [*beside_git, *(f"{env[name]}/{below}" for name, below in usual.items() if name in env)]
    places = [*(f"{one}/usr/bin" for one in installs), *search]
    return next((one for one in programs.among("bash", places) if owns(one)), None)


def folders(env: Mapping[str, str]) -> list[str]:
    """The folders of Git's `grep`, `sed` and the like. Git's installer leaves them off PATH."""
    if not (bash := find(env)):
        return []
    both = (Path(bash).parents[2] / "mingw64/bin", Path(bash).parent)
    return [str(folder) for folder in both if folder.is_dir()]


def _with_own_programs(env: Mapping[str, str]) -> dict[str, str]:
    return {**env, "PATH": os.pathsep.join([*folders(env), env.get("PATH", "")])}


def is_ready(args: Sequence[str]) -> bool:
    """Whether these are arguments that this module has made."""
    return tuple(args[:4]) in ((*_FLAGS, _RUN_SCRIPT), (*_FLAGS, _RUN_WORDS))


def passing_on(argv: Sequence[str], env: Mapping[str, str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """A command that starts one of its programs with exactly these words.

    They travel as octal escapes, in which MSYS2 finds no quote to remove and no pattern to expand.
    """
    if not (bash := programs.first("bash", [os.path.dirname(argv[0])]) or find(env)):
        raise Problem(MISSING)
    escaped = (re.sub(rb"[^\w.-]", lambda byte: b"\\0%03o" % ord(byte[0]), os.fsencode(one)) for one in argv)
    words = (f"x{one.decode()}" for one in escaped)
    return (bash, *_FLAGS, _RUN_WORDS, "bash", *words), _with_own_programs(env)


@contextlib.contextmanager
def script(
    bash: str, text: str, data: bytes, env: Mapping[str, str]
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The command and environment that run a script, which can read `data` from the descriptor SOURCE."""
    name = f"{paths.runtime_dir()}/script-{os.urandom(8).hex()}"
    files.write_private(name, os.fsencode(text) + b"\0" + data)
    try:
        yield [bash, *_FLAGS, _RUN_SCRIPT, "bash"], _with_own_programs(env) | {_FILE: paths.slashed(name)}
    finally:
        with contextlib.suppress(OSError):
            os.unlink(name)


class Calls:
    """A private folder in which a script leaves each call as a file, and waits for one with the answer."""

    def __init__(self) -> None:
        self.folder = paths.runtime_dir() / f"copy-calls-{os.urandom(6).hex()}"
        self.folder.mkdir(parents=True)
        # A pipeline or `sleep` would cost new processes, which are slow to make here. So we go through the
        # variables by their first letters, and wait on /dev/windows, a queue that gets nothing.
        variables = " ".join(f'"${{!{letter}@}}"' for letter in f"{string.ascii_letters}_")
        self.ask = f"""local _call={shlex.quote(paths.slashed(self.folder))}/$1-$BASHPID-$RANDOM$RANDOM;
shift; {{ printf '%s\\0' "$#"; builtin pwd -W; printf '\\0'; printf '%s\\0' "$@";
for _name in {variables}; do
if [[ ${{!_name+set}} && ${{!_name@a}} == *x* ]]; then printf '%s=%s\\0' "$_name" "${{!_name}}"; fi; done;
printf '\\0'; }} >"$_call" && : >"$_call.asked" || return 1;
while [[ -e $_call && ! -e $_call.answer ]]; do read -r -t 0.005 _field </dev/windows || :; done;
exec {{_fd}}<"$_call.answer\""""

    def serve(self, answer: Callable[[int, bytes], bytes]) -> None:
        """Answer those that wait. `answer` gets a call's number in its template, and what it has sent."""
        for mark in self.folder.glob("*.asked"):
            if not paths.exists(reply := mark.with_suffix(".answer")):
                call = mark.with_suffix("")
                files.write(reply, answer(int(call.name.partition("-")[0]), files.read(call) or b""))

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def native_word(word: str) -> str:
    """/c/x as C:/x, which is what MSYS2 would hand to a Windows program."""
    return re.sub(r"^((?:-[\w-]+=)?)/([A-Za-z])/", r"\1\2:/", word)


def native_environment(seen: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """A script's variables, for a Windows program. `given` is what its bash was started with."""
    env = {name: value for name, value in seen.items() if name not in _CONVERTED}
    env |= {name: given[name] for name in _CONVERTED if name in given}
    known = {Path(folder) for folder in programs.search_path(_with_own_programs(given))}
    added = [Path(native_word(folder)) for folder in seen.get("PATH", "").split(":")]
    new = [str(folder) for folder in added if folder.drive and folder not in known]
    return env | {"PATH": os.pathsep.join([*new, given.get("PATH", "")])}
