"""Starting the formatters that an edit is about to need."""

import contextlib
import time
from pathlib import Path

from blade_hooks.config.project import Project
from blade_hooks.engine import plan
from blade_hooks.engine.context import Context
from blade_hooks.errors import Problem
from blade_hooks.model import EDIT, WRITE
from blade_hooks.system import files
from blade_hooks.tools.launch import Toolset


def for_project(project: Project, context: Context) -> None:
    for name in {tool.sample.name for tool in project.catalogue.tools.values() if tool.worker}:
        for_file(project, project.root / name, context, read=False)


def for_file(project: Project, path: Path, context: Context, read: bool) -> None:
    """Run the file's tools once, and drop the result: on its own text if `read`, else on their samples."""
    toolset, env = Toolset(project, plan.due_after(project, path, WRITE, EDIT)), context.tool_env
    for call in {
        call.tool.name: call for call in toolset.calls if call.tool.worker and call.on_text
    }.values():
        with contextlib.suppress(Problem, OSError):  # the real run will meet it too, and report it
            text = (read and files.read(path)) or call.tool.sample.messy.encode()
            if not toolset.reason_to_skip(call.tool, path, text, env):
                context.warm_up(toolset.launch(call, path, env).job(path, text, time.monotonic() + 30))
