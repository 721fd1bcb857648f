"""Compiling a template, once, into a bash script in which no value ever appears."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from blade_hooks.errors import Problem
from blade_hooks.model import PLACEHOLDERS
from blade_hooks.shell import danger, syntax, windows
from blade_hooks.system import limits

_NAMES = "|".join(PLACEHOLDERS)
_SPELLING = re.compile(rf"\{{(\{{(?:{_NAMES})\}})\}}|<(<(?:{_NAMES})>)>|(?<!\$)\{{({_NAMES})\}}|<({_NAMES})>")
_MASK = re.compile(r"BladeHooksValue(\d+)_")  # parses as a plain word, in any context
_SLOT = re.compile("\0(\\w+)\0")
_VARIABLE = re.compile(r"""\$\{?([A-Za-z_]\w*|[1@*])(?:[#%/].*|:?-["']*)?\}?""")  # read with no default
_NAMES_A_FILE = re.compile(r"(?i)[1@*]|f|target|(?:\w+_)?(?:file(?:name|path)?s?|paths?|tool_input)(?:_\w+)?")
_NO_FILE = re.compile(r"(?i)ARGS|FLAGS|OPT|^(?:PWD|OLDPWD|RANDOM|REPLY|BASH\w*|UID|OSTYPE|_)$")
CALL = "_blade_hooks_call"


class Template(NamedTuple):
    script: str
    needs: frozenset[str]  # its placeholders
    as_arguments: frozenset[str]  # those that a program, not a builtin, gets as an argument
    chain: tuple[tuple[str, ...], ...]  # if it is only `a && b`, needing no shell: the words, for fill()
    calls: tuple[tuple[str, ...], ...]  # the commands that mention one of the programs, for fill()
    feeds: tuple[bool, ...]  # for each of those: whether its output goes to a file, a pipe or a substitution
    writers: int  # how many of its commands and redirections could change the edited file
    file_variables: frozenset[str]  # those that it expects to name a file, but does not set


def variable(name: str) -> str:
    return f"_blade_hooks_{name}"


def fill(words: tuple[str, ...], values: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(_SLOT.sub(lambda slot: values.get(slot[1], ""), word) for word in words)


def check_values(template: Template, values: Mapping[str, str], env: Mapping[str, str]) -> None:
    """Refuse a value that could not be delivered exactly, or a variable that would name no file."""
    if unset := sorted(name for name in template.file_variables if not env.get(name)):
        raise Problem(f"${unset[0]} is not set, so the rule did not run. Name the file as {{file_path}}.")
    for name in template.needs:
        shown = f"{{{name}}}"
        try:
            value = os.fsencode(values[name])
        except UnicodeEncodeError:
            raise Problem(f"{shown} is not valid text. Read it from the JSON on stdin instead.") from None
        if b"\0" in value:
            raise Problem(f"{shown} holds a NUL, which a shell cannot carry. Read it from the JSON on stdin.")
        if name in template.as_arguments and len(value) >= limits.ARGUMENT:
            limit, fix = limits.describe(limits.ARGUMENT), f"Pipe it instead: printf %s {shown} | program"
            raise Problem(f"{shown} is too large for a program's argument ({limit}). {fix}")


@lru_cache(maxsize=256)
def compile_template(source: str, programs: frozenset[str]) -> Template:
    """Each command that mentions one of `programs` is prefixed with CALL and its index in `calls`."""
    if len(source) > limits.TEMPLATE or _MASK.search(source) or re.search("[\0\ud800-\udfff]", source):
        raise Problem("the template is over 32 KiB or is not plain text. Move it to a script.")
    spellings: list[str] = []

    def mask(found: re.Match[str]) -> str:
        if found[1] or found[2]:
            return found[1] or found[2]
        spellings.append(found[0])
        return f"BladeHooksValue{len(spellings) - 1}_"

    masked = _SPELLING.sub(mask, source.replace("\r\n", "\n")).encode()
    root = syntax.parse(masked)
    if root.has_error and spellings:
        broken = next((node for node in syntax.walk(root) if node.is_error or node.is_missing), root)
        near = _MASK.sub(lambda m: spellings[int(m[1])], masked[broken.start_byte :].decode(errors="replace"))
        where = f"near `{near[:30]}`" if near.strip() else "at its end"
        fix = "Check its quotes, or move it to a script."
        raise Problem(f"the template does not parse as bash {where}. {fix}")
    return _Compiler(masked, root, spellings).compile(programs)


class _Compiler:
    def __init__(self, source: bytes, root: Node, spellings: list[str]) -> None:
        self.source, self.root, self.spellings = source, root, spellings
        self.edits: dict[tuple[int, int], str] = {}

    def compile(self, programs: frozenset[str]) -> Template:
        commands = list(syntax.commands(self.root))
        if any("\xa0" in re.split("['\"]", syntax.text(syntax.words(one)[0]))[0] for one in commands):
            raise Problem(
                "a command's name holds a no-break space, as text from a web page may. Type a plain one."
            )
        windows.check_paths(commands)
        is_chain = _is_chain(self.root)
        values: list[tuple[Node, str]] = []
        for found in re.finditer(_MASK.pattern.encode(), self.source):
            spelling = self.spellings[int(found[1])]
            node = self.root.descendant_for_byte_range(*found.span()) or self.root
            if self.substitute(node, *found.span(), spelling):
                values.append((node, spelling))
        for node, spelling in [*values, *self.copies(values)]:
            name = spelling[1:-1]
            if why := danger.find(node, is_path=name in ("file_path", "cwd"), folder=name == "cwd"):
                fix = f"Pass it as data: {why.instead.replace('{}', spelling)}"
                raise Problem(f"{spelling} would run as code: it is in {why.where}. {fix}")
            if not is_chain:
                windows.check_batch_file(node, spelling)
        calls = [command for command in commands if self.mentions(command, programs)]
        for index, command in enumerate(calls):
            first, *rest = syntax.words(command)
            start = (rest[0] if syntax.text(first) == "time" else first).start_byte
            self.edits[start, start] = f"{CALL} {index} "
        script = self.source
        for (start, end), replacement in sorted(self.edits.items(), reverse=True):
            script = script[:start] + replacement.encode() + script[end:]
        return Template(
            script=script.decode(),
            needs=frozenset(spelling[1:-1] for _, spelling in values),
            as_arguments=frozenset(spelling[1:-1] for node, spelling in values if _is_argument(node)),
            chain=tuple(map(self.words, commands)) if is_chain else (),
            calls=tuple(map(self.words, calls)),
            feeds=tuple(map(_feeds, calls)),
            writers=sum(map(_may_write, syntax.walk(self.root))),
            file_variables=self.file_variables(calls, {spelling[1:-1] for _, spelling in values}),
        )

    def substitute(self, node: Node, start: int, end: int, spelling: str) -> bool:
        """Replace one mask by a reference to its variable. False where it is not a placeholder after all."""
        name = variable(spelling[1:-1])
        # One word, unsplit and unglobbed, whether it stands bare, in "…" or in a pattern.
        reference = f'${{{name}+"${name}"}}'
        before = self.source[node.start_byte : start].decode(errors="replace")
        body = {"heredoc_body": node, "heredoc_content": node.parent}.get(node.type)
        if node.type == "raw_string" and not _quotes_are_text(node):
            reference = f"'{reference}'"
        elif body and self.unquote(body):
            reference = f"${{{name}}}"
        elif node.type == "comment" or (len(before) - len(before.rstrip("\\"))) % 2:
            self.edits[start, end] = spelling
            return False
        elif node.type == "ansi_c_string":
            reference = f"'{reference}$'"
        elif node.type in ("heredoc_start", "heredoc_end") or _unclear(before, node):
            fix = f'Put value={spelling}; first, and use "$value".'
            raise Problem(f"cannot tell how {spelling} is quoted. {fix}")
        else:
            reference = f"${{{name}}}" if body else reference
            if re.search(rb"(?<![\\$])\$\Z", self.source[:start]):
                self.edits[start - 1, start] = "\\$"
        self.edits[start, end] = reference
        return True

    def unquote(self, body: Node) -> bool:
        """Nothing expands in <<'EOF', so turn it into <<EOF with its own text escaped."""
        siblings = body.parent.children if body.parent else []
        marks = [node for node in siblings if node.type in ("heredoc_start", "heredoc_end")]
        if not marks or not re.search(r"""['"\\]""", syntax.text(marks[0])):
            return False
        for mark in marks:
            self.edits[mark.byte_range] = f"BLADE_HOOKS_END_{body.start_byte}"
        for special in re.compile(rb"[\\$`]").finditer(self.source, *body.byte_range):
            self.edits[special.span()] = f"\\{special[0].decode()}"
        return True

    def copies(self, values: list[tuple[Node, str]]) -> Iterator[tuple[Node, str]]:
        """The uses of variables that were given a value: `x={content}; eval "$x"` runs it as code too."""
        uses = [node for node in syntax.walk(self.root) if danger.reads_variable(node)]
        pending, seen = list(values), set[str]()
        while pending:
            node, spelling = pending.pop()
            for name in set(danger.variables_given(node)) - seen:
                seen.add(name)
                found = [(use, spelling) for use in uses if syntax.text(use) == name]
                pending += found
                yield from found

    def file_variables(self, calls: list[Node], needs: set[str]) -> frozenset[str]:
        """Other hook systems pass the file as $FILE, ${file_path} or $1. An empty one can mean every file."""
        source, names = syntax.text(self.root), set()
        if re.search(r"(?m)(?:^|[;&|({])\s*(?:\.|source|eval|set --) ", source):  # these may set any
            return frozenset()
        tool_lacks_file = any("$" in said and not _MASK.search(said) for said in map(syntax.text, calls))
        for node in (one for one in syntax.walk(self.root) if one.type.endswith("expansion")):
            name = read[1] if (read := _VARIABLE.fullmatch(syntax.text(node))) else ""
            in_function = any(one.type == "function_definition" for _, one in syntax.ancestors(node))
            by_name = "file_path" not in needs and _NAMES_A_FILE.fullmatch(name)
            if name.isidentifier() or (name and not in_function):  # in a function, $1 is its own
                names |= {name} if by_name or (tool_lacks_file and not _NO_FILE.search(name)) else set()
        # Where the template sets a variable, or tests it with -n or -z, the user knows that it may be unset.
        handled = r"""(?<![\w$-])(?:{0}\+?=|(?:for|read|mapfile)\b[^;&|\n$]* {0}\b|-[nz] "?\$\{{?{0}\b)"""
        return frozenset(name for name in names if not re.search(handled.format(re.escape(name)), source))

    def words(self, command: Node) -> tuple[str, ...]:
        spelled = (syntax.literal(word) for word in syntax.words(command))
        slots = ("$" if word is None else word for word in spelled)
        return tuple(_MASK.sub(lambda m: f"\0{self.spellings[int(m[1])][1:-1]}\0", word) for word in slots)

    def mentions(self, command: Node, programs: frozenset[str]) -> bool:
        names = [syntax.program(syntax.text(word).strip("\"'")) for word in syntax.words(command)]
        runs = names[0] not in syntax.BUILTINS or names[0] in syntax.WRAPPERS
        return runs and any(name in programs for name in names[:8])


def _quotes_are_text(raw: Node) -> bool:
    """In "${x:-'a'}" the single quotes quote nothing."""
    for _, parent in syntax.ancestors(raw):
        if parent.type in ("string", "heredoc_body"):
            return True
        defaults = parent.type == "expansion" and re.match(r"\$\{\w+:?[-+=]", syntax.text(parent))
        if not defaults and parent.type != "concatenation":
            break
    return False


def _unclear(before: str, node: Node) -> bool:
    """The grammar leaves some patterns, and substitutions in an indented here-document, unparsed."""
    before = re.sub(r"\\.", "", before, flags=re.S)
    if node.type in ("regex", "extglob_pattern", "word"):
        if before.count("'") % 2:
            return True
    elif not node.type.startswith("heredoc"):
        return False
    start = re.search(r"\$[(\[{]", before)
    inner = before[start.start() :] if start else ""
    return before.count("`") % 2 == 1 or any(inner.count(a) > inner.count(b) for a, b in ("()", "[]", "{}"))


def _feeds(command: Node) -> bool:
    written = (syntax.text(redirect) for redirect in syntax.redirects(command))
    return any(re.match(r"[1&]?>[>|]?\s*(?!/dev/|&|\s)", one) for one in written) or any(
        parent.type in syntax.SUBSTITUTIONS or (parent.type == "pipeline" and child.next_sibling)
        for child, parent in syntax.ancestors(command)
    )


def _may_write(node: Node) -> bool:
    said = syntax.text(node)
    if node.type == "command" and (words := syntax.words(node)):
        looks = re.match(r"(git (ls-files|check-ignore)|cd|exit|command -v|:)(\s|$)", said)
        return not looks and (said.startswith("rm") or not syntax.READERS.fullmatch(syntax.text(words[0])))
    return node.type == "file_redirect" and ">" in said and bool(re.search("[$`]|BladeHooksValue", said))


def _is_argument(value: Node) -> bool:
    for child, parent in syntax.ancestors(value):
        if parent.type in syntax.SUBSTITUTIONS or re.fullmatch("expansion|.*_redirect", child.type):
            return False
        if parent.type == "command":
            names = syntax.words(parent)
            return bool(names) and syntax.text(names[0]) not in syntax.BUILTINS - {"exec"}
    return False


def _is_chain(root: Node) -> bool:
    """Only fixed words and &&: nothing that a shell would have to do."""
    allowed = ("program", "list", "&&", *syntax.FIXED)
    for node in syntax.walk(root):
        if node.type == "command":
            names = syntax.words(node)
            if len(names) != len(node.children) or syntax.literal(names[0]) in syntax.BUILTINS:
                return False
            if any(syntax.literal(word) is None for word in names):
                return False
        elif node.type not in allowed or (
            node.type == "word" and re.search(r"[][*?~{}!]", syntax.text(node))
        ):
            return False
    unquoted = (
        re.sub(r"'[^']*'", "", syntax.text(root)) if '"' not in syntax.text(root) else syntax.text(root)
    )
    return root.named_child_count == 1 and "\\" not in unquoted and not root.has_error
