"""Checks for templates that are meant for Windows. They hold everywhere, as a team shares its rules."""

import re
from collections.abc import Iterable, Sequence

from tree_sitter import Node

from blade_hooks.errors import Problem
from blade_hooks.shell import syntax

AS_SCRIPT = "pwsh -File script.ps1 {}"
_SHELL = re.compile(r"(?i)(?:.*[\\/])?(cmd|pwsh|powershell)(?:\.exe)?")
_BATCH_FILE = re.compile(r"""(?i).*\.(?:bat|cmd)["']?""")
_BARE_PATH = re.compile(r"(?i)[\w.:-]*(?:\\[\w-][\w.-]*)+\.(?:bat|cmd|exe|ps1|py)")


def reads_as_code(before: Sequence[str], passes_on: bool) -> str:
    """The shell that would parse an argument which follows these words, or "".

    cmd and PowerShell join the rest of their command line into one program, unless it is for a script's file.
    """
    for index, word in enumerate(before if passes_on else before[:1]):
        if found := _SHELL.fullmatch(word):
            shell = found[1].lower()
            return "" if shell != "cmd" and _names_a_script(shell, before[index + 1 :]) else shell
    return ""


def _names_a_script(shell: str, words: Iterable[str]) -> bool:
    """A flag may be cut short. Without one, pwsh expects a file, and Windows PowerShell a command."""
    for word in map(str.lower, words):
        if len(word) > 1 and ("-command".startswith(word) or word in ("-cwa", "-commandwithargs")):
            return False
        if (len(word) > 1 and "-file".startswith(word)) or (shell == "pwsh" and word.endswith(".ps1")):
            return True
    return False


def check_batch_file(value: Node, spelling: str) -> None:
    """In a plain chain we start a batch file ourselves, and can look at each value first. bash does not."""
    for command in (parent for _, parent in syntax.ancestors(value) if parent.type == "command"):
        words = [syntax.text(word) for word in syntax.words(command)]
        name = next(iter(words[syntax.unwrapped(list(words)) :]), "")
        if _BATCH_FILE.fullmatch(name):
            fix = f"Pass it as data: {AS_SCRIPT.format(spelling)}"
            raise Problem(f"{spelling} would run as code: cmd parses the arguments of {name}. {fix}")


def check_paths(commands: Iterable[Node]) -> None:
    for word in (syntax.text(word) for command in commands for word in syntax.words(command)):
        if _BARE_PATH.fullmatch(word):
            slashed = word.replace("\\", "/")
            raise Problem(f"a template is bash, which drops the backslashes of {word}. Write it as {slashed}")
