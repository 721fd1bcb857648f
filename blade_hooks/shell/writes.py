"""Which files an agent's shell command may write, judged from its text alone."""

import glob
import itertools
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import IntFlag, auto
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from blade_hooks.shell import syntax
from blade_hooks.system import git, limits

MOST_FILES = 200
_MOVERS = re.compile(r"cp|mv|ln|install|rsync|scp")
_UNPACKERS = re.compile(r"hg|svn|jj|tar|unzip")  # they may restore files that they do not name
_ONLY_LOOKS = re.compile(
    r"(status|diff|log|show|add|stage|commit|grep|blame|ls-files|branch|rev-parse|push|fetch|tag|remote|config"
    r"|update-index|stash (list|show)|(checkout -b|switch -c) \S+$)( |$)"
)
# A word after `git` that is neither one of these nor one of those above may be an alias.
_GIT_VERBS = re.compile(
    r"checkout|switch|restore|reset|stash|merge|pull|rebase|cherry-pick|revert|apply|am|mv|rm|clean"
)
_SHELLS = ("sh", "bash", "zsh")
_LOOKERS = re.compile(r"cd|pushd|popd|wait|uniq|tr|jq|date|ps|whoami|uname|df|printenv|git")
_QUOTED_NAME = re.compile(r"""["']([\w./ @-]{1,200}\.\w{1,10})\\?["']""")


class Does(IntFlag):
    WRITES = auto()  # not all of its programs are known only to look
    EDITS_UNNAMED = auto()  # it plainly edits files, but which is only known when it runs
    PATCHES = auto()  # it applies a patch, so a new text is the agent's work even if git has stored it too
    SWITCHES = auto()  # git checks out another commit
    RESTORES = auto()  # git, tar or the like may bring texts that are in no checked-out commit
    COMMITS = auto()
    DETACHES = auto()  # a part of it goes on in the background


class Writes(NamedTuple):
    named: dict[Path, Path]  # each file, with the one that holds its earlier text: itself, or its source
    # The files and folders that get git's text or another's, each with its source.
    copies: Mapping[Path, Path] = {}
    stages: Sequence[Path] = ()  # the files and folders that it hands to `git add` or `git commit`
    does: Does = Does.WRITES
    edited: Collection[Path] = ()  # the named files that it plainly changes
    folders: Collection[Path] = ()  # where it goes with `cd` or `git -C`


_PATCHING = Does.PATCHES | Does.EDITS_UNNAMED
Alias = Callable[[str, Path], str]  # what a word after `git` stands for in a folder, or ""


def read(command: str, cwd: Path, alias: Alias = lambda *_: "") -> Writes:
    if len(command) > limits.SHELL_COMMAND:
        return Writes({})
    reader = _Reader(cwd, alias)
    reader.read(command)
    brings = reader.does & (Does.SWITCHES | Does.RESTORES)
    unsure = [] if brings else [path for path in reader.given if path not in reader.copies]
    named = {path: reader.copies.get(path, path) for path in [*reader.written, *unsure][:MOST_FILES]}
    if any(path.as_posix() != "/dev/null" for path in (*reader.written, *reader.copies)):
        reader.does |= Does.WRITES
    return Writes(named, reader.copies, reader.stages, reader.does, reader.written, reader.visited)


class _Reader:
    def __init__(self, cwd: Path, alias: Alias) -> None:
        self.alias = alias
        self.here = syntax.WorkingFolder(cwd)
        self.variables: dict[str, list[str]] = {}
        self.written: dict[Path, None] = {}  # by a redirection, tee or sed -i
        self.given: dict[Path, None] = {}  # to some other program
        self.copies: dict[Path, Path] = {}
        self.left: list[Path] = []  # for `cd -` and popd
        self.stages: list[Path] = []
        self.visited: list[Path] = []
        self.does = Does(0)

    def read(self, command: str, depth: int = 0) -> None:
        for node in itertools.islice(syntax.walk(syntax.parse(command.encode(errors="replace"))), 20_000):
            if not depth:  # the positions in an inner script, as in `sh -c`, count from its own start
                self.here.reach(node)
            if node.type in ("variable_assignment", "for_statement"):
                name = node.child_by_field_name("name") or node.child_by_field_name("variable")
                values = [word for one in node.children_by_field_name("value") for word in self.expand(one)]
                self.variables[syntax.text(name) if name else ""] = values[:MOST_FILES]
            elif node.type == "command" and syntax.words(node):
                self.command(node, depth)
            elif node.type in ("&", "ERROR"):
                self.does |= Does.DETACHES if node.type == "&" else Does.WRITES
            elif node.type == "redirected_statement":
                body = node.child_by_field_name("body")
                if not body or body.type not in ("command", "list", "pipeline"):
                    self.written |= dict.fromkeys(self.targets(node.children))

    def expand(self, word: Node) -> list[str]:
        """The words that this one may become. Braces and command substitutions are not followed."""
        if (plain := syntax.literal(word)) is not None:
            return [plain]
        source = re.sub(r"\$\((?:which|command -v) (\S+)\)", r"\1", syntax.text(word)[:4096].replace('"', ""))
        known = self.variables | {"PWD": [str(self.here.path)], "HOME": ["~"]}
        parts = re.split(r"\$\{?(\w+)\}?", source)
        choices = [known.get(part, []) if index % 2 else [part] for index, part in enumerate(parts)]
        return ["".join(one) for one in itertools.islice(itertools.product(*choices), MOST_FILES)]

    def paths(self, words: list[str]) -> Iterator[Path]:
        for word in words[: 2 * MOST_FILES]:
            word = word.partition("=")[2] if re.match(r"-|of=", word) else word
            if not word or "\0" in word or len(word) > 1024:
                continue
            word = os.path.expanduser(word) if word.startswith("~/") else word
            folder = self.here.path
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
        elif name == "git":
            self.git(args, targets, depth)
        elif _UNPACKERS.fullmatch(name) or (
            name == "gh" and {"checkout", "sync", "clone", "download"} & {*args[:2]}
        ):
            self.does |= Does.RESTORES
            self.brought([*targets, *self.paths(operands)])
        else:
            self.written |= dict.fromkeys(targets)
        inline = (
            bool(operands)
            and depth < 2
            and (name == "eval" or (name in _SHELLS and re.fullmatch("-[a-z]*c", args[0])))
        )
        if not (inline and all(operands)) and not _only_looks(name, args):
            self.does |= Does.WRITES
        if name == "patch":
            self.does |= _PATCHING
        if name == "wait":
            self.does &= ~Does.DETACHES
        handed = "xargs" in argv or "-exec" in args or not all(operands)
        if handed and {"sed", "gsed", "perl"} & {*argv} and _in_place(args):
            self.does |= Does.EDITS_UNNAMED
        if name in ("cd", "pushd", "popd"):
            here = self.here.path
            back = self.left.pop() if (name == "popd" or args == ["-"]) and self.left else here
            if name != "popd":
                self.left.append(here)
            self.here.path = next(self.paths(operands), back)
            self.visited.append(self.here.path)
        elif name == "find" and (mover := re.search(r"-exec (?:cp|mv) .*?(\S+) [;+]$", " ".join(args))):
            self.brought(list(self.paths([mover[1]])))
        elif name in ("cp", "mv") and "-t" in args[:-1]:
            target = args[args.index("-t") + 1]
            self.copy(
                list(self.paths([one for one in operands if one != target])), list(self.paths([target])), True
            )
        elif _MOVERS.fullmatch(name) and len(operands) > 1:
            self.copy(list(self.paths(operands[:-1])), list(self.paths(operands[-1:])), args[-1][-1:] == "/")
        elif name in ("tee", "sponge") or (name in ("sed", "gsed", "perl") and _in_place(args)):
            self.written |= dict.fromkeys(self.paths(operands))
        elif inline:
            outer = self.here.path
            self.read(" ".join(args) if name == "eval" else operands[0], depth + 1)
            self.here.path = outer
        elif not syntax.READERS.fullmatch(name) and not _UNPACKERS.fullmatch(name) and name != "sed":
            # An inline script names its files in quotes.
            scripts = [*args, *(syntax.text(one) for one in redirects if one.type == "heredoc_redirect")]
            self.given |= dict.fromkeys(self.paths([*args, *_QUOTED_NAME.findall("\n".join(scripts))]))

    def brought(self, named: list[Path]) -> None:
        """Note files that get a text which the agent did not write, as from git or an archive."""
        for path in named:
            self.written.pop(path, None)
            self.copies[path] = path

    def git(self, args: list[str], targets: list[Path], depth: int) -> None:
        outer = folder = self.here.path
        while args and args[0].startswith("-"):
            if args[0] == "-C":
                self.here.path = folder = next(self.paths(args[1:2]), folder)
            args = args[2 if args[0] in ("-C", "-c", "--git-dir", "--work-tree", "--namespace") else 1 :]
        verb, *rest = args or ["status"]
        operands = [arg for arg in rest if not arg.startswith("-")]
        looks = _ONLY_LOOKS.match(" ".join([verb, *rest]))
        if not looks and not _GIT_VERBS.fullmatch(verb) and depth < 2 and (meant := self.alias(verb, folder)):
            self.read(f"{meant[1:] if meant[0] == '!' else f'git {meant}'} {shlex.join(rest)}", depth + 1)
        elif verb == "mv" and len(operands) > 1:
            self.copy(list(self.paths(operands[:-1])), list(self.paths(operands[-1:])), rest[-1][-1:] == "/")
        elif verb in ("add", "stage", "commit", "update-index"):
            self.stage(verb == "commit", rest)
        elif verb == "apply":
            self.does |= _PATCHING
        elif not looks and verb not in ("rm", "clean"):
            named = list(self.paths(operands))
            plain = (
                "--" not in rest and not {"-m", "--merge"} & {*rest} and not any(map(os.path.lexists, named))
            )
            self.does |= Does.SWITCHES if verb in ("checkout", "switch") and plain else Does.RESTORES
            self.brought(named)
        if not looks:
            self.does |= Does.WRITES
        if "--continue" in rest:
            self.does |= Does.COMMITS
        self.visited.append(folder)
        self.here.path = outer
        self.brought(targets)

    def stage(self, commit: bool, args: list[str]) -> None:
        """A commit takes a file's present text only with -a, or if it names the file."""
        takes_text = re.compile(r"-[a-z]*[mFCct]|--(?:message|file|author|date|fixup|squash|trailer)")
        words = [
            arg
            for last, arg in zip(["", *args], args, strict=False)
            if not (commit and takes_text.fullmatch(last))
        ]
        flags = " ".join(arg for arg in words if arg.startswith("-"))
        named = [arg for arg in words if not arg.startswith("-")]
        in_short = not commit and re.search(r"(?<!\S)-[a-zA-Z]*[nN]", flags)  # a commit's -n is --no-verify
        if in_short or re.search("--dry-run|--intent-to-add", flags):
            return
        # An empty word stands for one that is only known when the command runs.
        unknown = not all(named) or re.search("[*?:$`]|{}", "".join(named))
        every = unknown or (re.search(r"(?<!\S)-[b-ln-z]*a|--all(?!ow)", flags) if commit else not named)
        folder = self.here.path
        self.stages += [git.top(folder) or folder] if every else self.paths(named)
        if commit:
            self.does |= Does.COMMITS

    def copy(self, sources: list[Path], destinations: list[Path], into: bool = False) -> None:
        for destination, source in itertools.product(destinations[:1], sources):
            path = destination / source.name if into or os.path.isdir(destination) else destination
            self.written.pop(path, None)
            if source in self.written:  # `sed … > tmp && mv tmp app.py` is an edit of app.py
                self.written[path] = None
            else:
                self.copies[path] = self.copies.get(source, source)


def _only_looks(name: str, args: list[str]) -> bool:
    if name in ("sed", "find"):
        return not (
            _in_place(args) if name == "sed" else re.search("-exec|-delete|-ok|-fprint", " ".join(args))
        )
    return name not in ("rm", "blade-hooks") and bool(
        syntax.READERS.fullmatch(name) or _LOOKERS.fullmatch(name)
    )


def _in_place(args: list[str]) -> bool:
    return any(re.match(r"-[a-zA-Z0-9]*i|--in-place", arg) for arg in args)
