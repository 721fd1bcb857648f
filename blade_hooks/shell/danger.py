"""Finding the places in a template where a value would be run as code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from blade_hooks.shell import syntax, windows


class Danger(NamedTuple):
    where: str
    instead: str  # a safe spelling; "{}" stands for the placeholder


class _Language(NamedTuple):
    names: str
    code_flag: str  # the word after it is code, and so is the rest of the same word
    instead: str
    valued: dict[str, int] = {}  # noqa: RUF012 - flags that take other values, and how many
    bare_code: bool = False  # its first operand is code, not a script's name


_LANGUAGES = (
    _Language(
        r"(ba|da|z|k|a|c|tc|fi)?sh|su|runuser|script|flock",
        r"-[a-zA-Z]*c[a-zA-Z]*$|--command",
        """sh -c 'tool "$1"' sh {}""",
        {"-o": 1, "-O": 1, "-euo": 1, "-eo": 1},
    ),
    _Language(
        r"python[\d.]*|pypy\d*",
        r"-[bBdEIiOqsSuv]*c",
        "python -c 'import sys; print(sys.argv[1])' {}",
        {"-W": 1, "-X": 1},
    ),
    _Language(
        r"node|nodejs|bun|deno|tsx|ts-node",
        r"-(pe|e|p)$|--eval|--print|eval$",
        "node -e 'console.log(process.argv[1])' -- {}",
        {"-r": 1, "--require": 1, "--import": 1},
    ),
    _Language(
        r"perl|ruby|lua|luajit|Rscript|osascript|julia", r"-[acilnpsw0-9]*[eE]", "perl -e 'print shift' -- {}"
    ),
    _Language(r"php", r"-r", "php -r 'echo $argv[1];' -- {}"),
    _Language(r"pwsh|powershell", r"(?i)-c(ommand)?$", windows.AS_SCRIPT),
    _Language(r"g?sed", r"-[nErsuz]*e|--expression", "sed 's/a/b/' -- {}", {"-l": 1}, True),
    _Language(
        r"[gmn]?awk",
        r"-e|--source",
        """value={} awk 'BEGIN { print ENVIRON["value"] }'""",
        {"-v": 1, "-F": 1},
        True,
    ),
    _Language(
        r"jq|gojq",
        r"(?!)",
        "jq -n --arg value {} '$value'",
        {"--arg": 2, "--argjson": 2, "--slurpfile": 2, "--rawfile": 2, "--indent": 1},
        True,
    ),
)
_AS_ARGUMENT = "tool {}"
_ARITHMETIC = Danger("arithmetic", "[ {} -gt 0 ]")
_NAME = Danger("the name of a variable", "value={}")
_RUNS_ITS_ARGUMENTS = ("eval", "trap", "alias", "let", "ssh", "watch", "parallel", "compgen", "mapfile")
_PASSES_ON = {one.split()[0] for one in (*syntax.RUNNERS, *syntax.ENVIRONMENTS, "find", "docker", "busybox")}
_EVALUATED = re.compile(r"(BASH_ENV|ENV|PS4|RANDOM|OPTIND)\+?=")


def find(value: Node, is_path: bool, folder: bool) -> Danger | None:
    """Why the value at this node would run. A path may be a script's name, and a folder may hold one."""
    direct = True  # as opposed to through another command's output
    for child, parent in syntax.ancestors(value):
        if parent.type in syntax.SUBSTITUTIONS:
            if _only_counts(parent, value):
                return None
            direct = False
        if danger := _in_expression(child, parent):
            return danger
        for command in _commands_given(child, parent):
            names = syntax.words(command)
            index = next((i for i, word in enumerate(names) if _holds(word, value)), None)
            if index == 0 and folder and direct and re.fullmatch(r'"?\w+"?/[^$`]+', syntax.text(names[0])):
                continue
            if index is not None and (danger := _as_word(names, index, is_path and direct)):
                return danger
        if danger := next(filter(None, map(_reads_code, _readers(child, parent))), None):
            return danger
    return None


def variables_given(value: Node) -> Iterator[str]:
    """The variables that the value at this node ends up in."""
    for child, parent in syntax.ancestors(value):
        if parent.type in syntax.SUBSTITUTIONS and _only_counts(parent, value):
            return
        target = parent.child_by_field_name("variable" if parent.type == "for_statement" else "name")
        if target and parent.type in ("variable_assignment", "for_statement") and child.type != "do_group":
            yield syntax.text(target)
        for reader in _readers(child, parent):
            if (argv := _argv(syntax.words(reader)))[:1] in (["read"], ["mapfile"], ["readarray"]):
                yield from filter(None, (*argv[1:], "REPLY", "MAPFILE"))


def reads_variable(node: Node) -> bool:
    parent = node.parent.type if node.parent else ""
    if node.type == "word":  # in `[[ n -gt 0 ]]`, n is one
        return parent == "binary_expression" and bool(node.parent and _in_expression(node, node.parent))
    length = node.prev_sibling is not None and node.prev_sibling.type == "#"
    sets = parent in ("variable_assignment", "for_statement", "unset_command", "declaration_command")
    return node.type == "variable_name" and not sets and not length


def _holds(node: Node, value: Node) -> bool:
    return node.start_byte <= value.start_byte and value.end_byte <= node.end_byte


def _argv(names: list[Node]) -> list[str | None]:
    return [syntax.literal(word) for word in names]


def _only_counts(substitution: Node, value: Node) -> bool:
    """`$(wc -l < FILE)` and `$(grep -c x FILE)` print a number, whatever the value is."""
    commands = list(syntax.commands(substitution))
    if not commands or re.search(r"[;&\n]|\|\|", syntax.text(substitution)):
        return False
    names = syntax.words(commands[-1])
    argv = _argv(names)
    if argv[:1] == ["wc"]:
        return not any(_holds(word, value) for word in names)
    sizes = re.match(r"stat (-c|-f|--format)[ =]?%[sz] ", " ".join(word or "" for word in argv))
    return bool(sizes) or (argv[:2] == ["grep", "-c"] and len(argv) <= 4)


def _in_expression(child: Node, parent: Node) -> Danger | None:
    kind, first = parent.type, parent.children[0].type
    after_colon = (n.type == ":" and n.end_byte <= child.start_byte for n in parent.children)
    if (
        kind == "arithmetic_expansion"
        or (kind, first) == ("compound_statement", "((")
        or (kind == "subscript" and child != parent.children[0])
        or (kind == "c_style_for_statement" and child != parent.child_by_field_name("body"))
        or (kind == "expansion" and any(after_colon))
        or (kind == "array" and syntax.text(child).startswith("["))
    ):
        return _ARITHMETIC
    if kind in ("binary_expression", "unary_expression"):
        operator = next((syntax.text(n) for n in parent.children if n.type == "test_operator"), "")
        test = next((p for _, p in syntax.ancestors(parent) if p.type == "test_command"), None)
        if operator in ("-v", "-R"):
            return _NAME
        if re.fullmatch("-(eq|ne|lt|le|gt|ge)", operator) and test and test.children[0].type == "[[":
            return _ARITHMETIC
    if kind in ("declaration_command", "unset_command"):
        if child.type != "variable_assignment":
            return _NAME
        if any(re.match(r"-\w*[inaA]", syntax.text(n)) for n in parent.children):
            return _ARITHMETIC
    if kind in ("variable_assignment", "function_definition") and child == parent.child_by_field_name("name"):
        return _NAME
    if kind == "variable_assignment" and _EVALUATED.match(syntax.text(parent)):
        return Danger("a variable that bash evaluates", "value={}")
    if kind == "file_redirect" and any(n.type in (">&", "<&") for n in parent.children):
        return Danger("the target of >&, which bash expands twice", "tool > {} 2>&1")
    return None


def _statement_commands(redirect: Node) -> Iterator[Node]:
    """The commands whose input a redirection feeds."""
    owner = next((p for _, p in syntax.ancestors(redirect) if not p.type.endswith("_redirect")), redirect)
    body = owner.child_by_field_name("body") or owner
    while body.type in ("list", "pipeline"):
        body = body.named_children[-1]
    yield from [body] if body.type == "command" else syntax.commands(body)


def _commands_given(child: Node, parent: Node) -> Iterator[Node]:
    if parent.type == "command":
        yield parent
    elif parent.type.endswith("_redirect") and not child.type.endswith("_redirect"):
        yield from _statement_commands(parent)


def _readers(child: Node, parent: Node) -> Iterator[Node]:
    """The commands that would get the value on their standard input."""
    if parent.type == "pipeline":
        for later in parent.named_children:
            if later.start_byte > child.start_byte:
                yield from syntax.commands(later)
    elif parent.type == "redirected_statement":
        for node in syntax.walk(parent):  # `cat <<EOF | sh` and `echo x > >(sh)`
            piped = node.type == "pipeline" and node.children[0].type == "|"
            if piped or (node.type == "process_substitution" and node.children[0].type == ">("):
                yield from (command for command in syntax.commands(node) if not _holds(command, child))
    if (
        (child.type in ("heredoc_body", "process_substitution") and parent.type.endswith("_redirect"))
        or parent.type == "herestring_redirect"
        or (parent.type == "file_redirect" and "<  " in syntax.text(parent))
    ):
        yield from _statement_commands(parent)


def _languages(argv: list[str | None]) -> Iterator[tuple[int, _Language]]:
    start = syntax.unwrapped(argv)
    name = syntax.program(argv[0])
    anywhere = start > 0 or (name in _PASSES_ON and not name.startswith("python"))
    for index in range(len(argv) if anywhere else 1):
        for language in _LANGUAGES:
            if re.fullmatch(language.names, syntax.program(argv[index])):
                yield index, language


def _program_words(names: list[Node], start: int, language: _Language) -> tuple[list[int], int | None]:
    """The words that are code, and the operand that names a script."""
    code: list[int] = []
    index, named = start + 1, False
    while index < len(names):
        word = syntax.literal(names[index])
        word = syntax.text(names[index]).strip("\"'") if word is None else word
        if flag := re.match(language.code_flag, word):
            index += flag.end() == len(word)
            while index < len(names) and syntax.text(names[index]) in ("--", "-e", "-x", "-u"):
                index += 1
            code.append(index)
        elif word in ("-m", "-f", "--file", "--from-file") and (word == "-m") != language.bare_code:
            if word == "-m":
                return code, index
            index, named = index + 1, True
        elif word in language.valued:
            index += language.valued[word]
        elif word in ("-", "-s") and not language.bare_code and not code:
            return code, None
        elif word and not word.startswith("-"):
            if language.bare_code:
                code += [] if code or named else [index]
                named = True
            elif code or not _may_be_a_flags_value(names, start, index):
                return code, None if code else index
        index += 1
    return code, None


def _may_be_a_flags_value(names: list[Node], start: int, index: int) -> bool:
    """`lib` in `perl -I lib -e …`, or the user in `su me -c …`, as opposed to a script's name."""
    word = syntax.literal(names[index]) or "x.y"
    if re.fullmatch("su|runuser|script|flock", syntax.text(names[start])):
        return True
    return syntax.text(names[index - 1]).startswith("-") and not re.search(r"\w\.\w|Value\d+_|/stdin", word)


def _as_word(names: list[Node], index: int, is_path: bool) -> Danger | None:
    argv = _argv(names)
    start = syntax.unwrapped([word or syntax.text(node) for word, node in zip(argv, names, strict=True)])
    after_exec = index > 0 and argv[index - 1] in ("-exec", "-execdir", "-ok")
    if index in (0, start) or after_exec:
        return Danger("the name of the command", f"{_AS_ARGUMENT} (commands run from the project root)")
    name = syntax.program(argv[start]) if start < len(argv) else ""
    if name in _RUNS_ITS_ARGUMENTS or (name in ("source", ".") and index == start + 1 and not is_path):
        return Danger(f"what `{name}` runs", _AS_ARGUMENT)
    for_npm = (name, argv[index - 1]) in (("npx", "-c"), ("npm", "-c"), ("npx", "--call"))
    if for_npm or argv[:2] == ["env", "-S"]:
        return Danger("a command line", _AS_ARGUMENT)
    if name in ("read", "getopts", "wait") or (name in ("printf", "test") and argv[index - 1] == "-v"):
        return _NAME
    if name == "printf" and index == start + 1:
        return Danger("printf's format", "printf '%s\\n' {}")
    before = [syntax.text(word).strip("\"'") for word in names[start:index]]
    if shell := windows.reads_as_code(before, passes_on=name in _PASSES_ON):
        return Danger(f"the command line that `{shell}` parses", windows.AS_SCRIPT)
    for first, language in _languages(argv):
        code, script = _program_words(names, first, language)
        if index in code or (index == script and not is_path):
            return Danger(f"the program given to `{syntax.program(argv[first])}`", language.instead)
    return None


def _reads_code(command: Node) -> Danger | None:
    names = syntax.words(command)
    argv = _argv(names)
    if not argv:
        return None
    piped = Danger(f"text that `{syntax.program(argv[0])}` runs", "printf '%s' {} | sh script.sh")
    sources = argv[0] in ("source", ".") and argv[1:2] == ["/dev/stdin"]
    if sources or syntax.program(argv[0]) in ("ssh", "parallel", "at", "cmd", "cmd.exe"):
        return piped
    for first, language in _languages(argv):
        code, script = _program_words(names, first, language)
        if syntax.program(argv[0]) == "xargs":
            replaces = any(re.match("-[IiJ]|--replace", word or "") for word in argv[:first])
            if code and (replaces or code[0] >= len(argv)):
                return piped
        elif not code and not language.bare_code and (script is None or argv[script] == "/dev/stdin"):
            return piped._replace(instead=language.instead)
    return None
