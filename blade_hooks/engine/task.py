"""What a rule's commands are given."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.engine.context import Context
from blade_hooks.model import Phase
from blade_hooks.system import text
from blade_hooks.tools import locate
from blade_hooks.tools.launch import Toolset


class Task(NamedTuple):
    """One action of an event, as its rules see it."""

    context: Context
    toolset: Toolset
    values: Mapping[str, str]
    payload: Mapping[str, Any]
    before: Callable[[], bytes | None]  # the file's text before the agent's edit

    def env(self, phase: Phase, path: Path | None) -> dict[str, str]:
        # npx downloads what is missing, as stdin is no terminal.
        env = {**self.context.env, "npm_config_yes": "false"}
        if phase is Phase.POST and (project := self.toolset.project.around(path)).trusted:
            own = locate.bin_folders(path.parent if path else project.root, project.root)
            env["PATH"] = ":".join([env.get("PATH", os.defpath), *filter(os.path.isdir, own)])
        return env

    def stdin(self) -> bytes:
        given = self.payload["tool_input"] if isinstance(self.payload.get("tool_input"), dict) else {}
        tool_input = given | {name: value for name, value in self.values.items() if name != "cwd"}
        line = json.dumps({**self.payload, **self.values, "tool_input": tool_input}, ensure_ascii=False)
        # `read` without -r drops backslashes, and some `echo`s act on them. \u0022 stays valid JSON.
        for short, real in zip('\\"bfnrt', '\\"\b\f\n\r\t', strict=True):  # the backslash first
            line = line.replace(f"\\{short}", f"\\u{ord(real):04x}")
        return f"{line}\n".encode(errors="replace")

    def secrets(self) -> list[str]:
        """All that the agent sent, but for the names that the log gives anyway."""
        public = {self.values.get("file_path"), self.values["cwd"]}
        nested = (value for value in self.payload.values() if isinstance(value, dict | list))
        return [value for value in text.strings(self.values, *nested) if value not in public]
