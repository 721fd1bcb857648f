"""Jobs that start the formatters which an edit is about to need. Their results are dropped."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from blade_hooks.config.project import Project
from blade_hooks.engine import commands, keep, plan
from blade_hooks.engine.effects import Effects
from blade_hooks.errors import Problem
from blade_hooks.model import EDIT, WRITE, FileEdit
from blade_hooks.system import files
from blade_hooks.tools import launch
from blade_hooks.tools.launch import Job


def for_project(project: Project, effects: Effects) -> Iterator[Job]:
    for name in {tool.sample.name for tool in project.catalogue.tools.values()}:
        yield from for_file(project, project.root / name, effects, read=False)


def for_file(project: Project, path: Path, effects: Effects, read: bool) -> Iterator[Job]:
    """One for each of the file's tools: on its own text if `read`, else on the tool's sample."""
    steps, env = plan.due_after(project, path, WRITE, EDIT), effects.tool_env()
    warm = {call.tool.name: (step, call) for step in steps for call in step.calls}
    for step, call in warm.values():
        with contextlib.suppress(Problem, OSError):  # the real run will meet it too, and report it
            text = (read and files.read(path)) or call.tool.sample.messy.encode()
            if call.command and not commands.why_not(step, call, path, text, env):
                prepared = launch.prepare(call, path, step.place, env, step.all_calls)
                form = keep.form_for(step, FileEdit(path, text, text, text, finished=False), call.command)
                job = prepared.job(form, text, time.monotonic() + 30)
                if prepared.on_stdin(form) and call.command.kind != "check":
                    yield job
                elif call.tool.version:  # asking for that loads the tool, and touches no file
                    yield job._replace(argv=(*call.prefix, *prepared.program.argv, *call.tool.version))
