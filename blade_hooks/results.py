"""What comes of running a tool or a rule."""

from enum import Enum, auto
from typing import NamedTuple

from blade_hooks.system import process

Replacement = tuple[int, int, bytes]  # bytes start:end of a text, and what they become


class Finding(NamedTuple):
    tool: str
    line: int  # from 1, in `text`
    code: str
    message: str
    text: bytes  # the text that the tool looked at
    fix: tuple[Replacement, ...] = ()  # if the tool has a safe one, and says what it is
    new: bool | None = None  # whether the edit has caused it; None if the earlier text was not checked
    cell: int = 0  # in a notebook: the cell, from 1, in which `line` counts
    column: int = 0  # from 1, and only for a kind of finding that no layout can settle


class Case(Enum):
    DONE = auto()  # the text may have changed, and findings may remain
    SKIPPED = auto()
    SYNTAX_ERROR = auto()  # the first finding says where
    FAILED = auto()  # a command exited with an error, and the model may be able to act on its output
    BROKEN = auto()  # it crashed or is set up wrongly, which only the user can mend
    UNAVAILABLE = auto()  # it could not be started, and the reason says all there is to say
    TIMED_OUT = auto()


class RuleResult(NamedTuple):
    case: Case
    text: bytes  # the file afterwards
    reason: str = ""  # in our words: it quotes nothing from the file or the command's output
    exit: process.Result = process.Result(0)
    findings: tuple[Finding, ...] = ()
    waiting: bool = False  # a fix was held back: until the author has finished, or as it would empty the file
    note: str = ""  # for the model: what was left undone, and why
