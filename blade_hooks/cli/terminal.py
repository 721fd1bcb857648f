"""The one place that prints."""

import os
import sys
from typing import NamedTuple

from colorama import Fore, Style, just_fix_windows_console

from blade_hooks.system import text

GOOD, BAD, WARN, NOTE, DIM, BOLD = Fore.GREEN, Fore.RED, Fore.YELLOW, Fore.CYAN, Style.DIM, Style.BRIGHT
UNDER_ITEM = " " * 13  # the margin that lines up with an item's text
Check = tuple[str, str, str]  # one of doctor's items: mark, label, and what was found, with the fix


class Styled(NamedTuple):
    text: str
    style: str


def dim(words: str) -> Styled:
    return Styled(words, DIM)


def bold(words: str) -> Styled:
    return Styled(words, BOLD)


def say(*parts: str | Styled, error: bool = False) -> None:
    """Print one line. Control characters in the parts are spelled out, so a terminal cannot act on them."""
    on_terminal = (sys.stderr if error else sys.stdout).isatty()
    coloured = on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if coloured:
        just_fix_windows_console()  # an older console shows colours only once it is told to
    line = ""
    for words, style in ((part, "") if isinstance(part, str) else part for part in parts):
        shown = text.one_line(words)
        line += f"{style}{shown}{Style.RESET_ALL}" if style and coloured else shown
    verbatim(line.rstrip(), error)


def verbatim(output: str, error: bool = False, end: str = "\n") -> None:
    """Print text as it is. It must be our own, as nothing in it is escaped."""
    stream = sys.stderr if error else sys.stdout
    # On Windows, Python gives a pipe the old local code page, while Git Bash and agents read UTF-8.
    encoding = "utf-8" if sys.platform == "win32" else stream.encoding
    stream.buffer.write(f"{output}{end}".encode(encoding, "replace"))
    stream.flush()


def complain(problem: object) -> None:
    say(Styled("blade-hooks: ", BAD), str(problem), error=True)


def block(output: str, margin: str = "    ", style: str = DIM, error: bool = False) -> None:
    for line in output.splitlines():
        say(margin, Styled(line.expandtabs(4), style), error=error)


def item(mark: str, label: str, *parts: str | Styled) -> None:
    """A line of a checklist. `mark` is GOOD, WARN, BAD or DIM."""
    sign = {GOOD: "✓", WARN: "!", BAD: "✗", DIM: "·"}[mark]
    say(Styled(sign, mark), " ", bold(f"{label:<10}"), " ", *parts)


def written(changed: bool, label: str, what: str) -> None:
    item(GOOD if changed else DIM, label, what, "" if changed else " is up to date")


def bar(share: float) -> str:
    return "█" * max(round(share * 20), share > 0)


def progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        verbatim(f"\r{bar(done / total):20} {done}/{total}", error=True, end="")


def clear_progress() -> None:
    if sys.stderr.isatty():
        verbatim(f"\r{'':40}\r", error=True, end="")
