"""Recognising a known tool in a command's words."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from blade_hooks.shell import syntax, template
from blade_hooks.system import paths, programs
from blade_hooks.tools import presets
from blade_hooks.tools.presets import Catalogue, Command, Tool

FILE = "{file_path}"
# With such a flag a tool does not do what its preset describes: it only looks, or it picks its own files.
OTHER_JOB = re.compile(r"--?(?:check(?:-only)?|diff|list-different|(?:fix-)?dry-run|set-exit-if-changed)")
_OTHER_FILES = re.compile(
    r"--?(?:help|version|watch|stdin.*|stdout|code|staged|changed|add-noqa|emit|output(?:-file)?)|-"
)


class Call(NamedTuple):
    tool: Tool
    prefix: tuple[str, ...]  # wrappers that stay, such as `timeout 5`
    program: str  # as typed
    args: tuple[str, ...]  # with FILE for the edited file
    command: Command | None  # the form it matches, if it adds only flags
    options: tuple[str, ...] = ()  # those flags, with their values
    fixes: bool = False  # it is, or resembles, a command of the kind "fix"
    asks_for: tuple[str, ...] = ()  # the words before its arguments, which may name a version

    @property
    def key(self) -> object:
        return self.tool.name, self.prefix, self.program, self.args, self.asks_for

    @property
    def has_unlisted_flags(self) -> bool:
        listed = self.command.options if self.command else ()
        flags = (word.partition("=")[0] for word in self.options if word.startswith("-"))
        return any(flag not in listed and f"{flag}=" not in listed for flag in flags)

    @property
    def own_environment(self) -> bool:
        return syntax.names_environment(self.prefix[-2:])


def recognise(argv: tuple[str, ...], catalogue: Catalogue, file: Path | None, cwd: Path) -> Call | None:
    """`file` is the edited file. Any word that names it, from `cwd`, becomes FILE."""
    while argv[:1] in (("exec",), ("command",), ("time",)) and argv[1:2] not in (("-v",), ("-V",)):
        argv = argv[1:]
    start = syntax.unwrapped(list(argv))
    start += 2 if syntax.names_environment(argv[start:]) else 0
    words = presets.without_runner(argv[start:])
    if not words:
        return None
    args = tuple(FILE if file and _is_the_file(word, file, cwd) else word for word in words[1:])
    return _call(argv[:start], argv[start : len(argv) - len(args)], words[0], args, catalogue)


@lru_cache(maxsize=256)
def _call(
    prefix: tuple[str, ...],
    asks_for: tuple[str, ...],
    program: str,
    args: tuple[str, ...],
    catalogue: Catalogue,
) -> Call | None:
    related = None
    for tool in catalogue.by_program.get(syntax.program(program), ()):
        for command in tool.commands:
            call = Call(tool, prefix, _unpinned(program), args, None, (), command.kind == "fix", asks_for)
            if (options := _extra_options(args, command)) is not None:
                return call._replace(command=command, options=options)
            # `go test FILE` is not `go fmt FILE`, and `ruff check FILE` is still ruff.
            if all(word in args for word in subcommand(command.run)):
                related = related or call
    return related


def _unpinned(program: str) -> str:
    return program if programs.is_path(program) else syntax.program(program)


@lru_cache(maxsize=256)
def in_template(compiled: template.Template, catalogue: Catalogue, cwd: str = ".") -> tuple[Call, ...]:
    """The known tools in a rule, as far as its text shows."""
    argvs = (template.fill(words, {"file_path": FILE, "cwd": cwd}) for words in compiled.calls)
    return tuple(filter(None, (recognise(argv, catalogue, None, Path(cwd)) for argv in argvs)))


@lru_cache(maxsize=64)
def checker(compiled: template.Template, catalogue: Catalogue) -> Call | None:
    """The call in a rule that is nothing but one type checker, or the like."""
    argv = template.fill(compiled.chain[0], {}) if len(compiled.chain) == 1 and not compiled.needs else ()
    start = 2 if syntax.names_environment(argv) else 0
    words = presets.without_runner(argv[start:])
    for tool in catalogue.checkers.values() if words else ():
        for command in tool.commands:
            if syntax.program(words[0]) == tool.program and set(subcommand(command.run)) <= set(words):
                asks_for = argv[start : len(argv) - len(words) + 1]
                return Call(tool, argv[:start], _unpinned(words[0]), words[1:], command, asks_for=asks_for)
    return None


def mentioned(compiled: template.Template, catalogue: Catalogue) -> list[Call]:
    """As in_template, and also the tools behind a runner that we do not know, such as `docker exec`."""
    found = list(in_template(compiled, catalogue))
    named = {syntax.program(word) for words in compiled.calls for word in words}
    named -= {call.tool.program for call in found}
    tools = (tool for tool in catalogue.tools.values() if tool.program in named)
    return found + [Call(tool, (), tool.program, (), None) for tool in tools]


def only_report(found: Sequence[Call]) -> bool:
    return bool(found) and all(call.command and call.command.kind == "check" for call in found)


def names(found: Iterable[Call]) -> list[str]:
    return list(dict.fromkeys(call.tool.name for call in found))


def _is_the_file(word: str, file: Path, cwd: Path) -> bool:
    return word == str(file) or (word.endswith(file.name) and paths.real(os.path.join(cwd, word)) == file)


@lru_cache(maxsize=256)
def subcommand(run: str) -> tuple[str, ...]:
    return tuple(word for word in presets.words(run)[1:2] if not word.startswith(("-", "{", ".")))


def _extra_options(args: tuple[str, ...], command: Command) -> tuple[str, ...] | None:
    """The flags that the call adds to the command's words. None if it lacks one of those, or adds more."""
    wanted, extra = list(presets.words(command.run)[1:]), []
    takes_value = False  # whether the last word was a flag that may have a value
    # A flag with which we ask for layout alone would replace the user's own.
    refused = {flag.rstrip("=") for flag in command.checking}
    refused |= set(command.layout or ()) - set(command.stdin or ())
    remaining = iter(args)
    for word in remaining:
        word, follows_flag, takes_value = command.aliases.get(word, word), takes_value, False
        flag = word.partition("=")[0]
        if word in wanted:
            wanted.remove(word)
        elif f"{word}=" in command.options and (value := next(remaining, FILE)) != FILE:
            extra += [word, value]
        elif word in command.options or (flag != word and f"{flag}=" in command.options):
            extra.append(word)
        elif word == "--":
            continue
        elif OTHER_JOB.fullmatch(flag) or _OTHER_FILES.fullmatch(flag) or flag in refused:
            return None
        elif word.startswith("-") or (follows_flag and word != FILE):
            extra.append(word)
            takes_value = word.startswith("-") and flag == word
        else:
            return None
    return None if wanted else tuple(extra)
