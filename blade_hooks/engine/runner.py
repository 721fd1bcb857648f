"""The spine: from a step and an edit to a result."""

import time
from functools import cache

from blade_hooks.engine import keep, session
from blade_hooks.engine.commands import Commands, RunTool
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Route, Step
from blade_hooks.model import FileEdit, file_in
from blade_hooks.results import Case, RuleResult
from blade_hooks.system import copies, files, paths, process
from blade_hooks.tools import protected, routes
from blade_hooks.tools.launch import Form, Launch

_EMPTIED = "left the file empty, so the earlier text is back"


def run(step: Step, edit: FileEdit | None, effects: Effects) -> RuleResult:
    """Only a step that works in place writes the file, and then it may raise files.Overtaken."""
    rule, start = step.rule, edit.text if edit else b""
    deadline = min(time.monotonic() + rule.timeout / 1000, effects.deadline)
    effects, answers = effects._replace(deadline=deadline), dict[object, RuleResult]()

    def run_tool(launch: Launch, form: Form, text: bytes) -> RuleResult:
        if (key := (launch.typed(launch.path), launch.cwd, repr(launch.env), form, text)) not in answers:
            answers[key] = routes.run(launch, form, text, deadline, effects.run_job)
        return answers[key]

    if not edit:
        result = Commands(step, None, file_in(step.values), effects, run_tool).run()
    elif step.route is Route.IN_PLACE:
        result = _in_place(step, edit, effects, run_tool)
    elif step.route is Route.COPY:
        result = _on_copies(step, edit, effects, run_tool)
    else:
        result = _whole(Commands(step, edit, edit.path, effects, run_tool), start)
    in_place = step.route is Route.IN_PLACE and not result.exit.killed
    if time.monotonic() > deadline and not in_place:
        reason = f'timed out after {rule.timeout:g} ms. Raise its "timeout" if it needs longer'
        return RuleResult(
            Case.TIMED_OUT,
            start,
            reason + result.reason.removeprefix(process.TIMED_OUT) * bool(result.exit.cut_off),
            result.exit,
        )
    return result


def _whole(commands: Commands, start: bytes) -> RuleResult:
    """Run the commands. What a crash leaves, an empty file, or work on a file that does not parse is dropped."""
    result = commands.run()
    if result.exit.killed or (result.case is Case.SYNTAX_ERROR and not commands.others_wrote):
        return result._replace(text=start)
    if start.strip() and not result.text.strip() and commands.others_wrote:
        return RuleResult(Case.BROKEN, start, _EMPTIED, result.exit)
    return result


def _on_copies(step: Step, edit: FileEdit, effects: Effects, run_tool: RunTool) -> RuleResult:
    """The whole template counts as one formatter. It may be run again on other texts, to cut its work down."""
    root = step.project.place_of(edit.path).root
    if reason := protected.reason(edit.path, edit.text, root, step.rule.fields.get("files", ())):
        return RuleResult(Case.SKIPPED, edit.text, reason)

    @cache
    def on_copy(text: bytes) -> tuple[RuleResult, bool]:
        with copies.beside(edit.path, text) as (copy, added):
            commands = Commands(step, edit._replace(text=text), copy, effects, run_tool)
            result = _whole(commands, text)
        return result._replace(exit=result.exit.without(added)), commands.others_wrote

    result, others_wrote = on_copy(edit.text)
    if not others_wrote:  # the known tools' work has been cut down already
        return result
    fixes = any(call.fixes and not call.command for call in step.calls)
    kept = keep.of(step, edit, result, lambda text: on_copy(text)[0], fixes)
    return kept._replace(waiting=kept.waiting or result.waiting)


def _in_place(step: Step, edit: FileEdit, effects: Effects, run_tool: RunTool) -> RuleResult:
    """A user's own command gets the real file. We undo its work only where it has left a wreck."""
    commands = Commands(step, edit, edit.path, effects, run_tool)
    try:
        result = _whole(commands, edit.text)
    except (KeyboardInterrupt, SystemExit):  # we are being ended, and the command with us
        _restore(edit)
        raise
    if not paths.exists(edit.path) and not result.exit.status:  # it has moved or removed the file
        return RuleResult(Case.DONE, b"", exit=result.exit)
    if commands.others_wrote and result.text != commands.text:
        kept = _restore(edit)
        return result._replace(
            reason=result.reason
            + (f". The earlier text is back; what replaced it is in {kept}" if kept else "")
        )
    commands.text = result.text
    commands.save()
    return result


def _restore(edit: FileEdit) -> str | None:
    """Gives the place where the text that was replaced is kept."""
    if (found := files.peek(edit.path)) is None:
        files.write(edit.path, edit.text)
    elif found != edit.text:
        files.replace(edit.path, found, edit.text)
    return session.rescue(edit.path, found) if found and found.strip() and found != edit.text else None
