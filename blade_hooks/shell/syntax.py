"""Parsing bash, with tree-sitter."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Generic, TypeVar

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from blade_hooks.system import programs

BUILTINS = frozenset(
    """. : [ alias bg break builtin caller cd command compgen continue coproc declare dirs disown echo enable
    eval exec exit export false fg getopts hash jobs kill let local mapfile popd printf pushd pwd read
    readarray readonly return set shift shopt source test time times trap true type typeset ulimit umask
    unalias unset wait""".split()  # noqa: SIM905
)
# Programs whose arguments go on to name another program.
WRAPPERS = frozenset(
    "builtin command doas env exec ionice nice nohup setsid stdbuf sudo time timeout xargs".split()  # noqa: SIM905
)
# Words in front of a tool that only mean "the project's copy".
RUNNERS = (
    *("npx", "npm exec", "pnpm exec", "pnpm dlx", "pnpm", "pnpx", "yarn exec", "yarn run", "yarn", "bunx"),
    *("bun x", "uv run", "uvx", "uv tool run", "pipx run", "python -m", "python3 -m", "go tool", "go run"),
    *("yarn dlx", "mise exec", "mise x", "bun run"),
)
# Those that name the project's environment. Where we cannot find the tool in it, the call is theirs to make.
ENVIRONMENTS = ("poetry run", "pipenv run", "pdm run", "hatch run", "pixi run", "bundle exec")
# Programs that do not change the text of the files that they are given.
READERS = re.compile(
    r"cat|less|more|head|tail|[ef]?grep|rg|ag|ls|wc|diff|cmp|stat|file|echo|printf|test|\[|rm|mkdir|rmdir|touch"
    r"|chmod|chown|which|type|pwd|du|tree|nl|cut|true|false|sleep|dirname|basename|realpath|readlink|blade-hooks"
)
SUBSTITUTIONS = ("command_substitution", "process_substitution")
FIXED = ("word", "number", "raw_string", "string", "string_content", '"', "concatenation", "command_name")

_Path = TypeVar("_Path")


class WorkingFolder(Generic[_Path]):
    """The folder that a script is in, for a caller that walks its nodes and sets `path` at each `cd`."""

    def __init__(self, path: _Path) -> None:
        self.path = path
        self._outer: list[tuple[int, _Path]] = []  # where each open subshell ends, and the folder before it

    def reach(self, node: Node) -> None:
        """Call this for each node in source order, so that a `cd` lasts only as long as its subshell."""
        while self._outer and node.start_byte >= self._outer[-1][0]:
            self.path = self._outer.pop()[1]
        if node.type in ("subshell", "command_substitution"):
            self._outer.append((node.end_byte, self.path))


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def parse(source: bytes) -> Node:
    # The grammar rejects a here-string after another redirection. "<" of the same width parses alike.
    root = Parser(_language()).parse(source).root_node
    if root.has_error and b"<<<" in source:
        return Parser(_language()).parse(source.replace(b"<<<", b"<  ")).root_node
    return root


def text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, in source order."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def ancestors(node: Node) -> Iterator[tuple[Node, Node]]:
    """(child, parent) pairs from the node up to the root."""
    while parent := node.parent:
        yield node, parent
        node = parent


def words(command: Node) -> list[Node]:
    """A command's name and arguments, with those that the grammar hangs on its redirections."""
    found = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    for redirect in redirects(command):
        found += redirect.children_by_field_name("destination")[1:]
        found += redirect.children_by_field_name("argument")
    return sorted(found, key=lambda node: node.start_byte)


def commands(node: Node) -> Iterator[Node]:
    return (found for found in walk(node) if found.type == "command" and words(found))


def redirects(command: Node) -> list[Node]:
    """The redirections written after a command. In `a && b > f` the grammar hangs them on the whole list."""
    found = [child for child in command.children if child.type.endswith("_redirect")]
    for child, parent in ancestors(command):
        if parent.type == "redirected_statement" and not child.type.endswith("_redirect"):
            found += [node for node in parent.children if node.type.endswith("_redirect")]
        elif parent.type not in ("list", "pipeline", "negated_command") or child.next_sibling:
            break
    return found + [inner for outer in found for inner in outer.children_by_field_name("redirect")]


def literal(node: Node) -> str | None:
    """A word without its quotes, or None if it holds an expansion."""
    source = text(node)
    if re.fullmatch(r"[\w./=:@%+,-]+", source):
        return source
    if len(source) > 4096 or any(part.type not in FIXED for part in walk(node)):
        return None
    try:
        return "".join(shlex.split(source))
    except ValueError:
        return None


def program(word: str | None) -> str:
    """`./node_modules/.bin/prettier`, `prettier@3` and `black==24.1` by the program's bare name."""
    return programs.bare_name(word or "").partition("@")[0].partition("==")[0]


def names_environment(argv: Sequence[str]) -> bool:
    """Whether a command starts with two words such as `poetry run`."""
    return " ".join(argv[:2]) in ENVIRONMENTS


def unwrapped(argv: list[str | None]) -> int:
    """The index of the word that names the program, past wrappers such as `timeout 5`."""
    index = 0
    while index < len(argv) and program(argv[index]) in WRAPPERS:
        if argv[index] == "command" and argv[index + 1 : index + 2] in (["-v"], ["-V"]):
            break
        index += 1
        while index < len(argv) and re.match(r"-|\d|\w+=|\{\}", argv[index] or ""):
            index += 2 if argv[index] in ("-u", "-s", "--signal") else 1
    return index
