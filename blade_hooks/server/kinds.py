"""Which worker can take a job. That follows from how the tool is installed, so a preset need not say."""

import os
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from blade_hooks.system import copies, files, paths, programs
from blade_hooks.tools import locate
from blade_hooks.tools.launch import Job

_WORKERS = Path(__file__).parent / "workers"
# The second form is pip's, for a path with a space in it.
_PYTHON = re.compile(
    r"""#!\s?(?:(/\S*python[\d.]*)(?: (-[Es]+))?\n|/bin/sh\n'''exec' ["']?(/[^"'\n]+?)["']? "\$0")"""
)
_NODE = re.compile(r"#!\s?/usr/bin/env node\r?\n")
# pnpm 10 writes paths in double quotes, and pnpm 11 in single ones.
_PNPM = re.compile(r"""(?m)^\s*exec node +"\$basedir(?:/|_abs"/')([^"'$]+)["'] "\$@"$""")
_PNPM_PATH = re.compile(r"""(?m)export NODE_PATH=["']([^"'$]+)["']$""")
_PACKAGE = re.compile(r".*/node_modules/((?:@[^/]+/)?[^/]+)(?=/)")
_REPEATABLE = ("black", "isort")  # those that workers/python_tool.py runs without a fork
_RESIDENT = ("prettier", "eslint", "stylelint")  # those that workers/node_tools.cjs can call again and again


class Way(StrEnum):
    FORK = "python.py"
    RESIDENT = "node.cjs"
    SPARE = "node_spare.cjs"


class Kind(NamedTuple):
    """Workers of one kind can stand in for each other. Each has one tool, as tools patch what they share."""

    way: Way
    argv: tuple[str, ...]
    cwd: Path
    env: tuple[tuple[str, str], ...]
    stamps: object  # of the interpreter and the tool's script
    words: int = 1  # of a job's argv, before the tool's own arguments


def copy_of(job: Job) -> Path | None:
    """The copy that the tool works on, if it does not get the text on stdin."""
    return copies.within(mirror, job.path) if (mirror := _mirror_of(job)) else None


def _mirror_of(job: Job) -> str:
    ending = str(copies.within("?", job.path))[1:]
    prefixes = (word.removesuffix(ending) for word in job.argv[1:] if word.endswith(ending))
    return next(filter(os.path.isabs, prefixes), "")


def is_worth_learning(job: Job, kind: Kind) -> bool:
    """From a large file, black's worker learns which parts are clean. A resident one remembers its answer."""
    return (kind.way is Way.RESIDENT or job.tool.program == "black") and 4_000 <= len(job.text) < 400_000


def kind_for(job: Job) -> Kind | None:
    """None for a native program, one behind a wrapper, and any install that we do not know."""
    program = job.argv[0]
    if program == "node" and job.argv[1:]:
        return _in_archive(job)
    if sys.platform == "win32":
        return _on_windows(job)
    if os.path.basename(program) != job.tool.program or not (head := _head(program)).startswith(b"#!"):
        return None
    if found := _PYTHON.match(os.fsdecode(head)):
        return _for_python(job, *filter(None, found.groups()))
    kind = _for_node(job, os.fsdecode(head))
    return kind if kind and (kind.way is Way.RESIDENT or not job.tool.cold_env) else None


def _for_python(job: Job, *python: str) -> Kind | None:
    folders = (job.env.get("PYTHONPATH") or str(job.cwd)).split(os.pathsep)
    if job.tool.cold_env or not all(map(os.path.isabs, folders)):
        return None
    argv = (*python, str(_WORKERS / Way.FORK), str(paths.runtime_dir()), job.argv[0])
    return _kind(Way.FORK, argv, Path(job.cwd.anchor), dict(job.env), job.argv[0])


def _on_windows(job: Job) -> Kind | None:
    """It has no fork and passes on no descriptors, so only tools that can be called again are kept warm."""
    from blade_hooks.system import windows_commands

    if programs.bare_name(program := job.argv[0]) != job.tool.program:
        return None
    if job.tool.program in _REPEATABLE and (python := windows_commands.python_of(program)):
        return _for_python(job, python)
    cwd = copies.original(_mirror_of(job), job.cwd)
    try:
        (node, script), env = windows_commands.resolve([program], cwd, job.env)
    except (OSError, ValueError):  # it is no batch file that only starts a script
        return None
    package = _PACKAGE.match(paths.slashed(paths.real(script)))
    if not package or package[1] not in _RESIDENT:
        return None
    return _resident(node, (str(Path(package[0])), str(cwd)), Path(cwd.anchor), dict(env), script)


def _head(program: str) -> bytes:
    try:
        with open(program, "rb") as file:
            return file.read(8192)
    except OSError:
        return b""


def _for_node(job: Job, head: str) -> Kind | None:
    """npm links to the package's own script; pnpm writes a shell script that starts it."""
    script, env = job.argv[0], dict(job.env)
    if shim := _PNPM.search(head):
        script = os.path.join(os.path.dirname(script), shim[1])
        if folders := _PNPM_PATH.search(head):
            env["NODE_PATH"] = os.pathsep.join(filter(None, (folders[1], env.get("NODE_PATH"))))
    elif not _NODE.match(head):
        return None
    cwd, package = copies.original(_mirror_of(job), job.cwd), _PACKAGE.match(str(paths.real(script)))
    if not package or not (node := locate.on_path("node", cwd, env)):
        return None
    if package[1] in _RESIDENT:
        return _resident(node, (package[0],), cwd, env, script)
    return _kind(Way.SPARE, (node, "--require", str(_WORKERS / Way.SPARE), script), cwd, env, script)


def _in_archive(job: Job) -> Kind | None:
    """Yarn's Plug'n'Play has Node read the script through a loader, which NODE_OPTIONS names."""
    package, cwd = _PACKAGE.match(paths.slashed(job.argv[1])), copies.original(_mirror_of(job), job.cwd)
    if not package or package[1] not in _RESIDENT or not (node := locate.on_path("node", cwd, job.env)):
        return None
    return _resident(node, (package[0],), cwd, dict(job.env), job.argv[1])._replace(words=2)


def _resident(node: str, args: tuple[str, ...], cwd: Path, env: dict[str, str], script: str) -> Kind:
    argv = (node, "--expose-gc", "--max-semi-space-size=8", str(_WORKERS / Way.RESIDENT), *args)
    return _kind(Way.RESIDENT, argv, cwd, env, script)


def _kind(way: Way, argv: tuple[str, ...], cwd: Path, env: dict[str, str], script: str) -> Kind:
    return Kind(way, argv, cwd, tuple(env.items()), (files.stamp(argv[0]), files.stamp(script)))
