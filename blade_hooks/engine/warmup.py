"""Jobs that a server runs ahead: to load the tools that an edit is about to need, or to begin on its text."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from blade_hooks.config import project
from blade_hooks.config.project import Project
from blade_hooks.engine import commands, keep, plan, runner
from blade_hooks.engine.effects import Effects, Found
from blade_hooks.engine.plan import Step
from blade_hooks.errors import Problem
from blade_hooks.model import EDIT, WRITE, FileEdit
from blade_hooks.results import RuleResult
from blade_hooks.scope import notebook
from blade_hooks.system import files, paths
from blade_hooks.tools import routes
from blade_hooks.tools.calls import Call
from blade_hooks.tools.launch import Form, Job, Launch
from blade_hooks.tools.routes import RunJob


def for_project(owner: Project, effects: Effects) -> Iterator[Job]:
    for name in {tool.sample.name for tool in owner.catalogue.tools.values()}:
        yield from for_file(owner, owner.root / name, effects, read=False)


def for_file(owner: Project, path: Path, effects: Effects, read: bool) -> Iterator[Job]:
    """One for each of the file's tools: on its own text if `read`, else on the tool's sample."""
    steps = plan.due_after(owner, path, WRITE, EDIT)
    by_tool = {call.tool.name: (step, call) for step in steps for call in step.calls}
    for step, call in by_tool.values():
        text = (read and files.peek(path)) or call.tool.sample.messy.encode()
        if found := _launch(step, call, _in_a_turn(path, text), effects):
            prepared, form = found
            job = prepared.job(form, text, time.monotonic() + 30)
            # A wrapper would act too early: `timeout` would count the time in which the tool waits.
            may_wait = call.tool.reads_first is not None and not prepared.call.prefix
            if may_wait and paths.exists(path) and (prepared.on_stdin(form) or prepared.on_copy(form, path)):
                effects.start_ahead(prepared, form)
            if prepared.on_stdin(form) and prepared.command.kind != "check":
                yield job
            elif call.tool.version:  # asking for that loads the tool, and touches no file
                yield job._replace(argv=(*call.prefix, *prepared.program.argv, *call.tool.version))


def expect(owner: Project, path: Path, effects: Effects) -> None:
    """Tell the server of a file that the agent may have edited by the time that its next hook is launched."""

    def first_runs(found: Found) -> Iterator[tuple[object, Callable[[RunJob], RuleResult]]]:
        """Those up to the first formatter's. All get the same text, as a linter seldom changes it."""
        anew, text = effects._replace(found=found), files.read(path) or b""
        steps = plan.due_after(project.load(project.roots(owner.root, path)[0], effects.env), path, EDIT)
        for step, prepared, form in launches(steps, _in_a_turn(path, text), anew) if text else ():
            if prepared.call.has_unlisted_flags:
                return
            deadline = time.monotonic() + step.rule.timeout / 1000
            run = partial(routes.run, prepared, deadline, form=form, text=text)
            yield commands.result_key(prepared, form, text), run
            if form is Form.ALL:
                return

    effects.expect(path, first_runs)


def launches(steps: Sequence[Step], edit: FileEdit, effects: Effects) -> Iterator[tuple[Step, Launch, Form]]:
    """The calls that a file's steps would make, as far as that can be told without running them."""
    for step in steps if not notebook.is_one(edit.path) else ():
        if step.skip or (step.rule.at_end and not edit.finished):
            continue
        if not step.only_known_tools or runner.has_timed_out(step, edit.text, effects):
            return
        for call in step.calls:
            if not (found := _launch(step, call, edit, effects)):
                return
            yield step, *found


def _in_a_turn(path: Path, text: bytes) -> FileEdit:
    return FileEdit(path, text, text, text, finished=False)


def _launch(step: Step, call: Call, edit: FileEdit, effects: Effects) -> tuple[Launch, Form] | None:
    env = effects.tool_env()
    with contextlib.suppress(Problem, OSError):  # the real run will meet it too, and report it
        if call.command and not commands.why_not(step, call, edit.path, edit.text, env, effects):
            prepared = commands.prepare(step, call, edit.path, env, effects)
            if not commands.too_old(prepared):
                return prepared, keep.form_for(step, edit, call.command)
    return None
