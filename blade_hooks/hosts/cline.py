"""Cline. A hook file can stop a call only by ending the whole task, so we use a plugin instead."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blade_hooks.hosts import patch
from blade_hooks.hosts.dialect import PATCH, Keys
from blade_hooks.hosts.fields import Json, absolute, hint, required, text
from blade_hooks.hosts.host import AtTop
from blade_hooks.hosts.plugin import Plugin
from blade_hooks.model import BASH, READ, WRITE, Action, Phase
from blade_hooks.system.text import strings


class Cline(Plugin, AtTop):
    name, title, programs = "cline", "Cline", ("cline",)
    variables = ("CLINE_",)
    file, home_variable = ".cline/plugins/blade-hooks.js", "CLINE_DIR"
    source = "cline.js"
    extras: Mapping[str, Phase] = {Phase.PROMPT.value: Phase.PROMPT}
    tools: Mapping[str, str] = {
        "editor": WRITE,
        "apply_patch": PATCH,
        "read_files": READ,
        "run_commands": BASH,
    }
    keys = Keys(path="path", content="new_text", patch="input")
    moment_keys = ("moment",)
    expands_home = tells_user = sends_back = False
    notice = '{"hookSpecificOutput": {"additionalContext": "Tell the user: %s"}}'

    def translate(self, payload: Json) -> Json:
        """Its tools also take a bare text or list in place of their arguments."""
        arguments = payload.get("tool_input")
        return {"tool_input": {"input": arguments}} if isinstance(arguments, str | list) else {}

    def is_foreign(self, tool: str) -> bool:
        return "__" in tool

    def actions(self, kind: str, arguments: Json, cwd: Path, home: str | None) -> list[Action]:
        if kind == READ:  # It accepts many spellings of the list, and in all of them each text is a path.
            return [Action(READ, {"file_path": str(absolute(name, cwd))}) for name in strings(arguments)]
        if kind == BASH:
            given = arguments.get("commands") or arguments.get("input") or arguments
            commands = given if isinstance(given, list) else [given]
            return [Action(BASH, {"command": _line(one)}) for one in commands]
        if kind == WRITE and (arguments.get("old_text") or arguments.get("insert_line") is not None):
            old, new = (text(arguments, key) or "" for key in ("old_text", "new_text"))
            changed = patch.edit(absolute(required(arguments, "path"), cwd), [(old, new)])
            return [changed if old else changed._replace(edits=())]
        return super().actions(kind, arguments, cwd, home)


def _line(command: Any) -> str:
    """A command is a line for the shell, or an object with a program and its arguments."""
    if not isinstance(command, dict):
        return hint(command) or ""
    program, words = hint(command, "command") or hint(command, "cmd") or "", command.get("args")
    if not isinstance(words, list):
        return program
    return shlex.join([program, *(hint(word) or "" for word in words)])
