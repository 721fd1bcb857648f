"""Recognising a known tool in a command's words."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from blade_hooks.shell import syntax, template
from blade_hooks.tools import presets
from blade_hooks.tools.presets import Catalogue, Command, Tool

FILE = "{file_path}"


class Call(NamedTuple):
    tool: Tool
    prefix: tuple[str, ...]  # wrappers that stay, such as `timeout 5`
    program: str  # as typed
    args: tuple[str, ...]  # with FILE for the edited file
    command: Command | None  # the form it matches, if it adds only options that we know
    options: tuple[str, ...] = ()
    fixes: bool = False  # it is, or resembles, a command of the kind "fix"

    @property
    def own_environment(self) -> bool:
        return " ".join(self.prefix[-2:]) in syntax.ENVIRONMENTS


def recognise(argv: tuple[str, ...], catalogue: Catalogue, file: Path | None, cwd: Path) -> Call | None:
    """`file` is the edited file. Any word that names it, from `cwd`, becomes FILE."""
    while argv[:1] in (("exec",), ("command",), ("time",)) and argv[1:2] not in (("-v",), ("-V",)):
        argv = argv[1:]
    start = syntax.unwrapped(list(argv))
    start += 2 if " ".join(argv[start : start + 2]) in syntax.ENVIRONMENTS else 0
    words = presets.without_runner(argv[start:])
    if not words:
        return None
    name = syntax.program(words[0])
    args = tuple(FILE if file and _is_the_file(word, file, cwd) else word for word in words[1:])
    related = None
    for tool in catalogue.by_program.get(name, ()):
        for command in tool.commands:
            if (options := _extra_options(args, command)) is not None:
                return Call(tool, argv[:start], words[0], args, command, options, command.kind == "fix")
            # `go test FILE` is not `go fmt FILE`, and `ruff check FILE` is still ruff.
            if all(word in args for word in _subcommand(command.run)):
                related = related or Call(tool, argv[:start], words[0], args, None, (), command.kind == "fix")
    return related


@lru_cache(maxsize=256)
def in_template(compiled: template.Template, catalogue: Catalogue, cwd: str = ".") -> tuple[Call, ...]:
    """The known tools in a rule, as far as its text shows."""
    argvs = (template.fill(words, {"file_path": FILE, "cwd": cwd}) for words in compiled.calls)
    return tuple(filter(None, (recognise(argv, catalogue, None, Path(cwd)) for argv in argvs)))


def mentioned(compiled: template.Template, catalogue: Catalogue) -> list[Call]:
    """As in_template, and also the tools behind a runner that we do not know, such as `docker exec`."""
    found = list(in_template(compiled, catalogue))
    programs = {syntax.program(word) for words in compiled.calls for word in words}
    programs -= {call.tool.program for call in found}
    tools = (tool for tool in catalogue.tools.values() if tool.program in programs)
    return found + [Call(tool, (), tool.program, (), None) for tool in tools]


def names(found: Iterable[Call]) -> list[str]:
    return list(dict.fromkeys(call.tool.name for call in found))


def _is_the_file(word: str, file: Path, cwd: Path) -> bool:
    if not word.endswith(file.name):
        return False
    return word == str(file) or os.path.realpath(os.path.join(cwd, word)) == str(file)


@lru_cache(maxsize=256)
def _subcommand(run: str) -> tuple[str, ...]:
    return tuple(word for word in presets.words(run)[1:2] if not word.startswith(("-", "{")))


def _extra_options(args: tuple[str, ...], command: Command) -> tuple[str, ...] | None:
    """What the call adds to the command's own words. None if it lacks one of those, or adds the unknown."""
    wanted, extra = list(presets.words(command.run)[1:]), []
    remaining = iter(args)
    for word in remaining:
        word = command.aliases.get(word, word)
        if word in wanted:
            wanted.remove(word)
        elif word in command.options or ("=" in word and f"{word.partition('=')[0]}=" in command.options):
            extra.append(word)
        elif f"{word}=" in command.options and (value := next(remaining, FILE)) != FILE:
            extra += [word, value]
        elif word != "--":
            return None
    return None if wanted else tuple(extra)
