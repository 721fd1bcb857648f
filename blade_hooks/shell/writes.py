"""Which files an agent's shell command may write, judged from its text alone."""

import glob
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from blade_hooks.shell import syntax
from blade_hooks.system import git, limits

MOST_FILES = 200
_MOVERS = re.compile(r"cp|mv|ln|install|rsync|scp")
_UNPACKERS = re.compile(r"git|hg|svn|jj|gh|tar|unzip")  # they may restore files that they do not name
_ONLY_LOOKS = re.compile(
    r"(-[Cc] \S+ |--\S+ )*(status|diff|log|show|add|commit|grep|blame|ls-files|branch|rev-parse|push|fetch"
    r"|stash (list|show)|(checkout -b|switch -c) \S+$)"
)
_STAGES = re.compile(r"(?:-[Cc] .+? |--\S+ )*(add|commit)(?: |$)")
_QUOTED_NAME = re.compile(r"""["']([\w./ @-]{1,200}\.\w{1,10})\\?["']""")


class Writes(NamedTuple):
    named: dict[Path, Path]  # each file, with the one that holds its earlier text: itself, or its source
    restores: bool  # git, tar or the like may bring files that the command does not name
    copied: list[Path]  # the files that get another's text, or git's
    stages: list[Path]  # the files and folders that it hands to `git add` or `git commit`


def read(command: str, cwd: Path) -> Writes:
    reader = _Reader(cwd)
    reader.read(command if len(command) <= limits.SHELL_COMMAND else "")
    unsure = [] if reader.unpacks else [path for path in reader.given if path not in reader.copies]
    named = {path: reader.copies.get(path, path) for path in [*reader.written, *unsure][:MOST_FILES]}
    return Writes(named, reader.unpacks, list(reader.copies), reader.stages)


class _Reader:
    def __init__(self, cwd: Path) -> None:
        self.folders = [(float("inf"), cwd)]  # (where it ends, the folder): `cd` lasts for its subshell
        self.variables: dict[str, list[str]] = {}
        self.written: dict[Path, None] = {}  # by a redirection, tee or sed -i
        self.given: dict[Path, None] = {}  # to some other program
        self.copies: dict[Path, Path] = {}
        self.left: list[Path] = []  # for `cd -` and popd
        self.stages: list[Path] = []
        self.unpacks = False

    def read(self, command: str, depth: int = 0) -> None:
        for node in itertools.islice(syntax.walk(syntax.parse(command.encode(errors="replace"))), 20_000):
            while not depth and node.start_byte >= self.folders[-1][0]:
                self.folders.pop()
            if node.type in ("subshell", "command_substitution") and not depth:
                self.folders.append((node.end_byte, self.folders[-1][1]))
            elif node.type in ("variable_assignment", "for_statement"):
                name = node.child_by_field_name("name") or node.child_by_field_name("variable")
                values = [word for one in node.children_by_field_name("value") for word in self.expand(one)]
                self.variables[syntax.text(name) if name else ""] = values[:MOST_FILES]
            elif node.type == "command" and syntax.words(node):
                self.command(node, depth)
            elif node.type == "redirected_statement":
                body = node.child_by_field_name("body")
                if not body or body.type not in ("command", "list", "pipeline"):
                    self.written |= dict.fromkeys(self.targets(node.children))

    def expand(self, word: Node) -> list[str]:
        """The words that this one may become. Braces and command substitutions are not followed."""
        if (plain := syntax.literal(word)) is not None:
            return [plain]
        source = syntax.text(word)[:4096].replace('"', "")
        known = self.variables | {"PWD": [str(self.folders[-1][1])], "HOME": ["~"]}
        parts = re.split(r"\$\{?(\w+)\}?", source)
        choices = [known.get(part, []) if index % 2 else [part] for index, part in enumerate(parts)]
        return ["".join(one) for one in itertools.islice(itertools.product(*choices), MOST_FILES)]

    def paths(self, words: list[str]) -> Iterator[Path]:
        for word in words[: 2 * MOST_FILES]:
            word = word.partition("=")[2] if re.match(r"-|of=", word) else word
            if not word or "\0" in word or len(word) > 1024:
                continue
            word = os.path.expanduser(word) if word.startswith("~/") else word
            folder = self.folders[-1][1]
            yield Path(os.path.normpath(folder / word))
            # A pattern is followed within one folder only, so the size of the tree never matters.
            if re.search(r"[*?]", os.path.basename(word)) and not re.search(r"[*?]", os.path.dirname(word)):
                for match in itertools.islice(glob.iglob(word, root_dir=folder), MOST_FILES):
                    yield Path(os.path.normpath(folder / match))

    def targets(self, redirects: list[Node]) -> Iterator[Path]:
        for redirect in redirects:
            if any(child.type in (">", ">>", ">|", "&>", "&>>") for child in redirect.children):
                for word in redirect.children_by_field_name("destination")[:1]:
                    yield from self.paths(self.expand(word))

    def command(self, node: Node, depth: int) -> None:
        argv = [word for one in syntax.words(node)[: 2 * MOST_FILES] for word in self.expand(one) or [""]]
        name, *args = argv[syntax.unwrapped(list(argv)) :] or [""]
        name, operands = syntax.program(name), [arg for arg in args if not arg.startswith("-")]
        redirects = syntax.redirects(node)
        targets = list(self.targets(redirects))
        if name == "cat" and len(operands) == 1 == len(args) and ">>" not in syntax.text(node.parent or node):
            self.copy(list(self.paths(operands)), targets)
        elif _UNPACKERS.fullmatch(name):
            restores = not (name == "git" and _ONLY_LOOKS.match(" ".join(args)))
            self.unpacks |= restores
            if name == "git" and (staging := _STAGES.match(" ".join(args))):
                self.stage(staging[1], args, operands)
            for path in (*targets, *(self.paths(operands) if restores else ())):
                self.written.pop(path, None)
                self.copies[path] = path
        else:
            self.written |= dict.fromkeys(targets)
        if name in ("cd", "pushd", "popd"):
            end, here = self.folders[-1]
            back = self.left.pop() if (name == "popd" or args == ["-"]) and self.left else here
            self.left += [here] * (name != "popd")
            self.folders[-1] = (end, next(self.paths(operands), back))
        elif _MOVERS.fullmatch(name) and len(operands) > 1:
            self.copy(list(self.paths(operands[:-1])), list(self.paths(operands[-1:])), args[-1][-1:] == "/")
        elif name in ("tee", "sponge") or (name in ("sed", "gsed", "perl") and _in_place(args)):
            self.written |= dict.fromkeys(self.paths(operands))
        elif name in ("sh", "bash", "zsh") and operands and re.fullmatch("-l?c", args[0]) and depth < 2:
            outer = self.folders[-1]
            self.read(operands[0], depth + 1)
            self.folders[-1] = outer
        elif not syntax.READERS.fullmatch(name) and not _UNPACKERS.fullmatch(name) and name != "sed":
            # An inline script names its files in quotes.
            scripts = [*args, *(syntax.text(one) for one in redirects if one.type == "heredoc_redirect")]
            self.given |= dict.fromkeys(self.paths([*args, *_QUOTED_NAME.findall("\n".join(scripts))]))

    def stage(self, verb: str, args: list[str], operands: list[str]) -> None:
        """A commit takes a file's present text only with -a, or if it names the file."""
        flags = " ".join(arg for arg in args if arg.startswith("-"))
        named = operands[operands.index(verb) + 1 :] if verb in operands else []
        if re.search(r"--dry-run|--intent-to-add" + r"|(?<!\S)-[a-zA-Z]*[nN]" * (verb == "add"), flags):
            return
        every = not named or re.search("[*?:]", "".join(named))
        every = re.search(r"(?<!\S)-[a-z]*a|--all", flags) if verb == "commit" else every
        folder = self.folders[-1][1]
        self.stages += [git.top(folder) or folder] if every else self.paths(named)

    def copy(self, sources: list[Path], destinations: list[Path], into: bool = False) -> None:
        for destination, source in itertools.product(destinations[:1], sources):
            path = destination / source.name if into or os.path.isdir(destination) else destination
            self.written.pop(path, None)
            if source in self.written:  # `sed … > tmp && mv tmp app.py` is an edit of app.py
                self.written[path] = None
            else:
                self.copies[path] = self.copies.get(source, source)


def _in_place(args: list[str]) -> bool:
    return any(re.match(r"-[a-zA-Z0-9]*i|--in-place", arg) for arg in args)
