"""Other tools' file patterns, as those of a rule."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from blade_hooks.config.coverage import REGEX
from blade_hooks.system.patterns import expanded as without_braces

Patterns = tuple[str, ...]
_GROUP = re.compile(r"([@+?*])\(([^()]*)\)|(?<!!)\(([^()]*\|[^()]*)\)")


def escaped(folder: PurePosixPath) -> str:
    return "/" + re.sub(r"([][*?\\])", r"\\\1", str(folder)) + "/"


def whole(folder: PurePosixPath) -> Patterns:
    """All that lies in a folder. For the root, that needs no pattern."""
    return (escaped(folder),) if folder.parts else ()


def expanded(pattern: str) -> list[str]:
    """One pattern for each choice in `{a,b}` or `@(a|b)`, which gitignore-style patterns lack."""
    while group := _GROUP.search(pattern):
        choices = (group[2] or group[3] or "").split("|")
        if group[1] in ("?", "*"):  # such a group may also match nothing
            choices.append("")
        braces = f"{{{','.join(choices)}}}" if choices[1:] else choices[0]
        pattern = pattern[: group.start()] + braces + pattern[group.end() :]
    return without_braces(pattern)


def from_folder(pattern: str, folder: PurePosixPath) -> list[str]:
    """A path or a pattern on a command line. "/" stands for the whole project."""
    start = escaped(folder) if folder.parts else "/"
    return [posixpath.normpath(start + one.removesuffix("...")) for one in expanded(pattern)]


def for_hook(patterns: Sequence[str], folder: PurePosixPath) -> tuple[Patterns, Patterns]:
    """(files, exclude) for a git hook's patterns, in which one with no slash matches at any depth."""
    wanted, unwanted = list[str](), list[str]()
    for pattern in patterns:
        parts = [(pattern, wanted)]
        if negated := re.fullmatch(r"(.*?)!\(([^()]*)\)(.*)", pattern):  # !(a|b).js is any other *.js
            parts = [(f"{negated[1]}*{negated[3]}", wanted), (negated.expand(r"\1@(\2)\3"), unwanted)]
        for part, into in parts:
            for one in expanded(part):
                anywhere = f"{escaped(folder)}**/{one}" if folder.parts else one
                into += from_folder(one, folder) if "/" in one else [anywhere]
    return tuple(dict.fromkeys(wanted)), tuple(dict.fromkeys(unwanted))


def _on_one_line(expression: str) -> str:
    """A verbose expression without its comments and white space."""
    if not expression.lstrip().startswith("(?x)"):
        return expression.strip()
    return re.sub(r"(\\.|\[(?:\\.|[^]])+\])|#.*|\s", lambda found: found[1] or "", expression.lstrip()[4:])


def any_of(expressions: Sequence[str]) -> Patterns:
    return tuple(REGEX + _on_one_line(one) for one in expressions if one != "^$")


def all_of(expressions: Sequence[str]) -> Patterns:
    if len(expressions) < 2:
        return any_of(expressions)
    # A flag such as (?i) may only stand at the very start, so each becomes that of its own group.
    groups = (re.sub(r"^(?:\(\?([a-z]+)\))?", r"(?\1:", _on_one_line(one), count=1) for one in expressions)
    return (REGEX + "^" + "".join(f"(?=.*{one}))" for one in groups),)
