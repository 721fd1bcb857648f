"""What a rule's own commands are given, and what of it must stay out of the log."""

import json
import os
import re
from collections.abc import Mapping

from blade_hooks.config.layers import PHASES
from blade_hooks.engine.plan import Step
from blade_hooks.model import Phase
from blade_hooks.system import paths, programs, text
from blade_hooks.tools import locate

_HARMLESS = re.compile(
    r"PATH|HOME|(OLD)?PWD|SHELL|USER|LOGNAME|LANG|LC_.*|TERM|TMPDIR|VIRTUAL_ENV|_|.*_(DIR|ROOT)"
)


def environment(step: Step, callers: Mapping[str, str]) -> dict[str, str]:
    env = {**callers, "npm_config_yes": "false"}  # or npx would download what is missing
    root = step.project.root
    if step.rule.phase in (Phase.POST, Phase.STOP) and step.project.trusted:
        folder = step.path.parent if step.path and paths.inside(step.path, root) else step.folder
        own = locate.bin_folders(folder, root)
        env["PATH"] = programs.extended_path(env, filter(os.path.isdir, own))
    return env


def stdin(step: Step, values: Mapping[str, str]) -> bytes:
    given = step.event.raw["tool_input"] if isinstance(step.event.raw.get("tool_input"), dict) else {}
    tool_input = given | {name: value for name, value in values.items() if name != "cwd"}
    added = {**values, "tool_input": tool_input} if step.rule.phase in PHASES else {}
    line = json.dumps({**step.event.raw, **added}, ensure_ascii=False)
    if values is not step.values:  # The command gets a copy, so the whole payload must name that.
        real, copy = (json.dumps(one["file_path"], ensure_ascii=False) for one in (step.values, values))
        line = line.replace(real, copy)
    # `read` without -r drops backslashes, and some `echo`s act on them. \u0022 stays valid JSON.
    for short, real in zip('\\"bfnrt', '\\"\b\f\n\r\t', strict=True):  # the backslash first
        line = line.replace(f"\\{short}", f"\\u{ord(real):04x}")
    return f"{line}\n".encode(errors="replace")


def secrets(step: Step, env: Mapping[str, str]) -> list[str]:
    """All that the agent sent and the environment holds, but for the names that the log gives anyway."""
    public = {step.values.get("file_path"), step.values["cwd"]}
    nested = (value for value in step.event.raw.values() if isinstance(value, dict | list))
    sent = [value for value in text.strings(step.values, *nested) if value not in public]
    return [*sent, *(value for name, value in env.items() if not _HARMLESS.fullmatch(name))]
