"""How a task calls a known tool: from which folder, with which flags, and on which files."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from blade_hooks.setup import globs
from blade_hooks.setup.globs import Patterns
from blade_hooks.setup.tasks import Task
from blade_hooks.shell import syntax
from blade_hooks.tools import calls, pins, precommit, presets, toolconfig
from blade_hooks.tools.presets import Command, Tool

UNKNOWN = "\0"  # stands for a word that is only known when the task runs
# What a Use may have lost, in the words that init shows.
NO_FOLDER, _NO_FILES = "the folder that it runs in", "its list of files"
# These flags change how a tool reports, caches or finds its files, and not what it makes of one.
_IDLE_SWITCH = re.compile(
    r"-v|--(?:verbose|(?:no-)?(?:cache|colou?r|progress)|exit-(?:zero|non-zero.*)|show-.*|statistics|all|recursive"
    r"|force-exclude|filter-files|no-errors?-on-unmatched.*|ignore-unknown|staged|changed|error-on-warnings"
    r"|deny-warnings|no-warn-ignored|write|fix)"
)
_IDLE_OPTION = re.compile(
    r"--(?:cache-.*|(?:output-)?format|reporter|log-?level|max-(?:warnings|diagnostics)|concurrency|jobs|workers"
    r"|colors|output-file|timeout)"
)
_NAMES_A_PATH = re.compile(r"config|path|file|dir|rc$|ignore|exclude|skip|root|src|project|relative-to|^-c$")


class Why(NamedTuple):
    """What shows that the project uses a tool."""

    words: str
    for_several: str = ""  # the words for a line that names several tools, if they differ
    hook: str = ""  # the id of a pre-commit hook

    def __str__(self) -> str:
        return f"{self.words} {self.hook}".rstrip()


class Use(NamedTuple):
    """One call of a tool in a task."""

    tool: Tool
    command: Command
    task: Task
    folder: PurePosixPath
    direct: bool  # it is called by its own name, and not through another program such as `cargo fmt`
    typed: tuple[str, ...]  # all of its arguments
    checks: bool = False  # it only checks, so CI can fail on it
    options: tuple[str, ...] = ()
    files: Patterns = ()  # none means all
    exclude: Patterns = ()
    types: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()  # what could not be carried over
    version: str = ""  # if the call itself names one

    @property
    def why(self) -> Why:
        source = self.task.source
        if self.task.hook:
            return Why(f"{source} has the hook", f"{source} has the hooks", self.task.name)
        return Why(f"{source} runs it", f"{source} runs them")


class _Line(NamedTuple):
    folder: PurePosixPath
    words: list[str]  # from the program on
    typed: list[str]


def _lines(script: str, start: PurePosixPath, root: Path, depth: int = 0) -> Iterator[_Line]:
    """Each command in a shell text."""
    here = syntax.WorkingFolder(start)
    for node in syntax.walk(syntax.parse(script.encode(errors="replace"))):
        here.reach(node)
        if node.type != "command" or not (nodes := syntax.words(node)):
            continue
        words = [UNKNOWN if (word := syntax.literal(one)) is None else word for one in nodes]
        if words[0] == UNKNOWN:  # as in ${BIN}/black, or $PYTHON -m black
            words[0] = re.sub(r'.*(?:[)}]|\$\w+)|"', "", syntax.text(nodes[0])) or "env"
        if words[0] in ("cd", "pushd") and words[1:]:
            here.path /= words[1]
            continue
        folder, words = _in_package(here.path, words)
        if (inner := _inner_scripts(words, root / str(folder).replace(UNKNOWN, "?"))) is None:
            yield _Line(folder, _without_starters(words), words)
        for one in inner or () if depth < 3 else ():
            yield from _lines(one, folder, root, depth + 1)


def _in_package(folder: PurePosixPath, words: list[str]) -> tuple[PurePosixPath, list[str]]:
    """Follow a package manager's --dir. With --filter it runs in packages whose folders we cannot tell."""
    if words[0] in ("pnpm", "yarn", "npm") and words[2:]:
        if words[1] in ("-C", "--dir", "--cwd", "--prefix"):
            folder, words = folder / words[2], [words[0], *words[3:]]
        elif "exec" in words[2:] and re.match("-[rFw]|--(?:filter|recursive|workspace)", words[1]):
            folder, words = folder / UNKNOWN, [words[0], *words[words.index("exec") :]]
    return PurePosixPath(posixpath.normpath(folder)), words


def _inner_scripts(words: list[str], folder: Path) -> list[str] | None:
    """The shell texts that a command stands for, or None if it is a command of its own."""
    if words[0] in ("sh", "bash") and words[1:2] == ["-c"]:
        return words[2:3]
    if words[0] == "concurrently":
        return words[1:]
    if words[0] in ("npm", "pnpm", "yarn", "bun"):
        name, *added = [word for word in words[1:] if word not in ("run", "--", "-s", "--silent")] or [""]
        scripts = toolconfig.value(folder / "package.json", "scripts")
        if isinstance(scripts, dict) and isinstance(scripts.get(name), str):
            # With nothing added, that script is a task of its own already.
            return [f"{scripts[name]} {shlex.join(added)}"] if added and UNKNOWN not in added else []
    return None


def _without_starters(words: list[str]) -> list[str]:
    """The command from its program on: without `xargs`, `npx`, `poetry run` and the like."""
    handed = [UNKNOWN] if "xargs" in words or "-exec" in words else []
    if "-exec" in words:
        words = [word for word in words[words.index("-exec") + 1 :] if word not in ("{}", "+", ";")]
    words = ["env" if word == "cross-env" else word for word in words]
    words = words[syntax.unwrapped(list(words)) :]
    if words[:1] == ["-m"] or (words[1:2] == ["-m"] and "python" in words[0]):
        words = words[words.index("-m") + 1 :]
    if syntax.names_environment(words):
        words = words[2:]
    bare = presets.without_runner(tuple(words))
    plain = [word for word in bare[1:] if not word.startswith("+")]  # as in `cargo +nightly fmt`
    return [syntax.program(bare[0]), *plain, *handed] if bare else []


def in_task(task: Task, tools: Sequence[Tool], root: Path) -> Iterator[Use]:
    # A pre-commit hook has only arguments, so a word is put in the program's place.
    script = f"hook {task.script}" if task.hook else task.script
    for folder, words, typed in _lines(script, task.folder, root):
        for tool, command in ((one, each) for one in tools for each in one.commands):
            own, *others = (one.split() for one in precommit.spellings(tool, command))
            if task.hook and precommit.runs(task.hook, tool, command):
                args = [word for word in words[1:] if word not in own]
                yield _read(Use(tool, command, task, folder, True, tuple(args)), root)
            spelling = next((one for one in (own, *others) if words[: len(one)] == one), None)
            if spelling and not task.hook and not {"--version", "--help", "-h"} & {*words}:
                version = pins.in_words(tool, typed) or (task.version if words[0] == tool.program else "")
                use = Use(tool, command, task, folder, spelling is own, tuple(words[len(spelling) :]))
                yield _read(use._replace(version=version), root)


def _arguments(use: Use, start: Path) -> Iterator[list[str]]:
    """Each operand, and each flag with its value. An unknown flag takes the next word if that is no path."""
    words = list(use.typed)
    while words:
        word, value = words.pop(0), words[0] if words else "-"
        switch = word in use.command.options or word in (*use.command.checking, *use.command.aliases, "--")
        switch |= bool(_IDLE_SWITCH.fullmatch(word) or calls.OTHER_JOB.fullmatch(word))
        if not word.startswith("-") or "=" in word or switch or word in presets.words(use.command.run):
            yield [word]
            continue
        if f"{word}=..." in use.command.options:  # without "=", the flag would take our file as a value too
            while words and not words[0].startswith("-") and not _is_path(words[0], start):
                yield [f"{word}={words.pop(0)}"]
            continue
        listed = f"{word}=" in (*use.command.options, *use.command.checking)
        takes = listed or _IDLE_OPTION.fullmatch(word) or _NAMES_A_PATH.search(word)
        yield (
            [word, words.pop(0)]
            if not value.startswith("-") and (takes or not _is_path(value, start))
            else [word]
        )


def _is_path(word: str, start: Path) -> bool:
    return word == UNKNOWN or "*" in word or "{" in word or os.path.exists(start / word)


def _read(use: Use, root: Path) -> Use:
    """Sort the call's arguments into the flags to carry over, its files and its excludes."""
    tool, command, task, folder = use[:4]
    if ".." in folder.parts or UNKNOWN in str(folder) or not (root / folder).is_dir() or folder.is_absolute():
        return use._replace(folder=PurePosixPath(), direct=False, lost=(NO_FOLDER,))
    own = {word for word in presets.words(command.run) if word.startswith("-")}
    options, files, exclude = list[str](), list[str](), list(task.exclude)
    suffixes, lost, seen, checks = list[str](), list[str](), set[str](), False
    for words in _arguments(use, root / folder):
        words[0] = command.aliases.get(words[0], words[0])
        flag, _, value = words[0].partition("=")
        value = words[1] if words[1:] else value
        seen.add(flag)
        kinds = [one.syntax for one in tool.excludes if flag.lstrip("-") in one.keys]
        if UNKNOWN in words:
            lost.append(f"the value of {flag}" if words[1:] else _NO_FILES)
        elif not flag.startswith("-"):
            (exclude if words[0].startswith("!") else files).extend(
                globs.from_folder(words[0].lstrip("!"), folder)
            )
        elif calls.OTHER_JOB.fullmatch(flag) or {flag, f"{flag}="} & {*command.checking}:
            checks = True
        elif kinds and use.direct and value:
            exclude += _excluded(value, kinds[-1], folder)
        elif flag == "--ext":
            suffixes += (one.strip(".") for one in value.split(","))
        elif flag in (*own, "--") or _IDLE_OPTION.fullmatch(flag):
            continue
        elif _IDLE_SWITCH.fullmatch(flag) and not (value and f"{flag}=" in command.options):
            continue  # `--fix` is idle, but `--fix=lf` may choose a style
        elif (use.direct or flag in command.options or f"{flag}=" in command.options) and not (
            command.kind == "layout" and flag in ("-q", "--quiet")
        ):
            options += words
    if task.is_hook and not files:
        files, lost = list(task.files or globs.whole(folder)), [one for one in lost if one != _NO_FILES]
    elif _NO_FILES in lost or not files or {"/", globs.escaped(folder).rstrip("/")} & {*files}:
        files = list(globs.whole(folder))
    if suffixes:  # --ext limits only the search in a folder, and not a file that is named
        tops = [one for one in files or [""] if (root / one.strip("/")).is_dir()]
        files = [one for one in files if one not in tops]
        files += [f"{top.rstrip('/')}/**/*.{suffix}" for top in tops for suffix in suffixes]
    hooked = command.hook_types.get(task.name, ()) if task.hook else ()
    exclude += () if task.is_hook else tool.walks_past
    use = use._replace(
        checks=checks or (command.kind != "layout" and not own <= seen),
        options=tuple(options),
        lost=tuple(lost),
    )
    return use._replace(
        files=tuple(dict.fromkeys(files)), exclude=tuple(exclude), types=task.types or tuple(hooked)
    )


def _excluded(value: str, kind: str, folder: PurePosixPath) -> Patterns:
    if kind == "regex":  # the tool puts a slash before the path
        return globs.any_of([re.sub(r"^\^?/", lambda found: "^" if "^" in found[0] else "(?:^|/)", value)])
    return globs.for_hook([one.removeprefix("./").rstrip("/") for one in value.split(",")], folder)[0]
