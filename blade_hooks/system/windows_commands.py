"""From a command's words to a program that Windows can start, with the arguments exactly as they are.

Windows hands a batch file to cmd, whose parser would act on the `&` or `%` in an argument. So the batch files
that package managers write are read, and the program behind them is started. Any other batch file gets only
arguments that mean nothing to cmd.
"""

import errno
import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.system import files, git_bash, paths, programs

_ACTIVE_IN_CMD = re.compile(r'["%!^&|<>\x00-\x1f]')
_FOR_BATCH = ("/d", "/s", "/c")
_HANDS_ON_TO_CMD = ("npm", "npx", "pnpm", "pnpx", "yarn")
# The line that starts the program, as npm, pnpm and Yarn write it. The rest only finds Node.
_SHIM_CALL = re.compile(
    r"""(?im)(?:^\s*@?|& )(node|"%_prog%"|"%~dp0\\node\.exe")?\s*"%(?:~dp0|dp0%)\\?([^"%\r\n]+)"\s+%\*\s*$"""
)
_SHIM_REST = re.compile(
    r"""(?ix) @?(?:
    | echo\ off | setlocal | goto\ start | :start | (?:call\ )?:find_dp0 | exit\ /b | \)(?:\ else\ \()?
    | if\ (?:exist\ "%(?:~dp0|dp0%)\\node\.exe" | not\ defined\ NODE_PATH)\ \(
    | set\ "?(?:dp0=%~dp0 | _prog=(?:node|%dp0%\\node\.exe)" | PATHEXT=%PATHEXT:;\.JS;=;% | NODE_PATH=.*)
    )"""
)


class Command(NamedTuple):
    argv: tuple[str, ...]  # the first word is the whole path of an .exe file
    env: Mapping[str, str]


def resolve(argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Command:
    """Raises OSError as starting a program does, and Problem for a command that we refuse."""
    name, *args = argv
    path = _find(name, cwd, env)
    ending = os.path.splitext(path)[1].lower()
    if programs.bare_name(path) in _HANDS_ON_TO_CMD:
        _refuse_active(path, args)
    if ending in (".cmd", ".bat"):
        return _shim(path, args, cwd, env) or _batch(path, args, env)
    if ending == ".ps1":
        shell = programs.first("pwsh", programs.search_path(env))
        shell = shell or f"{_system(env)}\\WindowsPowerShell\\v1.0\\powershell.exe"
        flags = ("-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File")
        return resolve([shell, *flags, path, *args], cwd, env)
    if ending in (".exe", ".com"):
        if git_bash.owns(path) and not git_bash.is_ready(args):
            return Command(*git_bash.passing_on([path, *args], env))
        return Command((path, *args), env)
    return resolve([*_interpreter(path, ending), path, *args], cwd, env)


def for_bash(argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Command:
    """As `resolve`, for Git Bash to start. That calls cmd for a batch file itself."""
    words, env = resolve(argv, cwd, env)
    words = words[4:] if _is_batch(words) else words
    return Command((paths.slashed(words[0]), *words[1:]), env)


def _is_batch(argv: Sequence[str]) -> bool:
    return programs.bare_name(argv[0]) == "cmd" and tuple(argv[1:4]) == _FOR_BATCH


def python_of(program: str) -> str | None:
    """The interpreter that pip or uv has written into the .exe file of a Python tool."""
    return _python_of(program, files.stamp(program))


@lru_cache(maxsize=64)
def _python_of(program: str, stamp: object) -> str | None:
    data = files.peek(program, 1 << 20) or b""
    named = re.findall(rb'(?i)#!"?([a-z]:\\[^"\r\n\0]*python[\d.]*\.exe)"?\r?\n', data)
    return named[-1].decode(errors="replace") if named and b"__main__.py" in data else None


def line(argv: Sequence[str]) -> str:
    """The command line from which a program reads these words back."""
    if _is_batch(argv):
        # With /s, cmd takes off the outer quotes and no others. It knows no escapes.
        words = (word if re.fullmatch(r"[\w./\\:@+-]+", word) else f'"{word}"' for word in argv[4:])
        return f'"{argv[0]}" {" ".join(_FOR_BATCH)} "{" ".join(words)}"'
    return " ".join(map(_quoted, argv))


def _quoted(word: str) -> str:
    """Unlike subprocess, this also quotes `*` and `'`, on which programs built with MinGW would act."""
    if re.fullmatch(r"[\w./\\:=,+-]+", word):
        return word
    return '"' + re.sub(r'(\\*)("|\Z)', lambda found: found[1] * 2 + (found[2] and '\\"'), word) + '"'


def _find(name: str, cwd: Path, env: Mapping[str, str]) -> str:
    """A bare name is never looked for in the current folder, or a project could supply its own `git`."""
    search = programs.search_path(env)
    if name.startswith(("/bin/", "/usr/bin/")):
        name = os.path.basename(name)
    if programs.is_path(name):
        path = os.path.normpath(os.path.join(cwd, name))
        found = programs.at(path) or (path if os.path.isfile(path) else None)
    elif name in ("python", "python3"):
        # The ones in WindowsApps may only open the Store.
        real = (one for one in programs.among("python", search) if "\\WindowsApps\\" not in one)
        found = next(real, sys.executable)
    else:
        # Windows has its own `find`, `sort`, `timeout` and `bash`, which are not what a template means.
        found = programs.first(name, search)
        if not found or found.lower().startswith((_system(env).lower(), *_store(env))):
            found = programs.first(name, git_bash.folders(env)) or found
    if not found and name in ("sh", "bash"):
        raise Problem(git_bash.MISSING)
    if not found:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    return found


def _system(env: Mapping[str, str]) -> str:
    return env.get("SYSTEMROOT", "C:\\Windows") + "\\System32"


def _store(env: Mapping[str, str]) -> list[str]:
    return [f"{env['LOCALAPPDATA']}\\Microsoft\\WindowsApps".lower()] if "LOCALAPPDATA" in env else []


def _interpreter(script: str, ending: str) -> list[str]:
    """By the script's ending, or else by its #! line."""
    if known := {".py": "python", ".js": "node", ".mjs": "node", ".cjs": "node"}.get(ending):
        return [known]
    first = re.match(rb"#!\s*(?:\S*/env +(?:-S +)?)?(.+)", files.peek(script) or b"")
    if not first or not (words := os.fsdecode(first[1]).split()):
        raise OSError(errno.ENOEXEC, os.strerror(errno.ENOEXEC), script)
    return [os.path.basename(words[0]), *words[1:]]


def _shim(path: str, args: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Command | None:
    """The program behind a package manager's batch file. None for one that does anything else."""
    folder, name = os.path.dirname(path), programs.bare_name(path)
    text = (files.peek(path, 1 << 16) or b"").decode(errors="replace")
    node = programs.at(f"{folder}/node.exe") or "node"
    if name in ("npm", "npx") and os.path.isfile(own := f"{folder}\\node_modules\\npm\\bin\\{name}-cli.js"):
        return resolve([node, own, *args], cwd, env)
    calls = list(_SHIM_CALL.finditer(text))
    others = (one.strip() for one in text.splitlines() if not _SHIM_CALL.search(one))
    if not calls or not all(map(_SHIM_REST.fullmatch, others)):
        return None
    if (target := os.path.normpath(os.path.join(folder, calls[-1][2]))) == path:
        return None
    if modules := re.search(r'(?i)set "NODE_PATH=([^"%]+)"', text):  # pnpm's
        env = {**env, "NODE_PATH": ";".join(filter(None, (modules[1], env.get("NODE_PATH"))))}
    return resolve([node, target, *args] if calls[-1][1] else [target, *args], cwd, env)


def _batch(path: str, args: Sequence[str], env: Mapping[str, str]) -> Command:
    _refuse_active(path, [*args, *re.findall("%", path)])  # The path is quoted, so cmd acts only on its %.
    return Command((f"{_system(env)}\\cmd.exe", *_FOR_BATCH, path, *args), env)


def _refuse_active(path: str, words: Sequence[str]) -> None:
    if found := _ACTIVE_IN_CMD.search(" ".join(words)):
        why = f"{os.path.basename(path)} was not started, as cmd would act on the {found[0]!a} in an argument"
        raise Problem(f"{why}. Call the program behind it, use a .ps1 or .py script, or read stdin.")
