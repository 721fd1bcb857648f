"""The spine: from a step and an edit to a result."""

import time
from functools import cache
from typing import NamedTuple

from blade_hooks.engine import keep, session
from blade_hooks.engine.commands import Commands
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Route, Step
from blade_hooks.engine.session import TooSlow
from blade_hooks.model import FileEdit, Phase
from blade_hooks.results import Case, RuleResult
from blade_hooks.system import copies, files, paths, process
from blade_hooks.tools import ignore, protected
from blade_hooks.tools.launch import Job

SERVER_DIED = "the server died during an event, so your own commands count as failed. See: blade-hooks log"


class Run(NamedTuple):
    step: Step
    given: bytes
    result: RuleResult
    seconds: float


def run(step: Step, edit: FileEdit | None, effects: Effects) -> Run:
    """Only a step that works in place writes the file, and then it may raise files.Overtaken."""
    rule, given, started = step.rule, edit.text if edit else b"", time.monotonic()
    formats = bool(edit) and rule.phase is Phase.POST and bool(step.calls or rule.edited_only)
    if effects.after_crash and not (step.only_known_tools or rule.is_guard):  # it may have run already
        result = RuleResult(Case.UNAVAILABLE, given, SERVER_DIED)
    elif formats and has_timed_out(step, given, effects):
        result = RuleResult(Case.SKIPPED, given, 'it has timed out on this file. Raise its "timeout"')
    else:
        result = _result(step, edit, effects)
    if formats and result.case is Case.TIMED_OUT:
        result = result._replace(reason=f"{result.reason}. Until then this session skips the file")
        effects.session.put((rule.run, rule.timeout, step.path), TooSlow(len(given)))
    return Run(step, given, result, time.monotonic() - started)


def has_timed_out(step: Step, text: bytes, effects: Effects) -> bool:
    """Whether the rule timed out on the file in this session, and the file has not halved in size since."""
    slow = effects.session.get(TooSlow, (step.rule.run, step.rule.timeout, step.path))
    return slow is not None and len(text) > slow.size / 2


def _result(step: Step, edit: FileEdit | None, outer: Effects) -> RuleResult:
    answers: dict[object, process.Result] = {}

    def run_job(job: Job) -> process.Result:
        """Answers are remembered, as a tool that runs again after another meets the same earlier text."""
        if (key := job.key) not in answers:
            answers[key] = outer.run_job(job)
        return answers[key]

    deadline = min(time.monotonic() + step.rule.timeout / 1000, outer.deadline)
    effects = outer._replace(deadline=deadline, run_job=run_job)
    if not edit:
        return Commands(step, None, effects).run()
    if step.route is Route.IN_PLACE:
        return _in_place(step, edit, effects)
    on_text = step.route is Route.TEXT
    result = Commands(step, edit, effects).run() if on_text else _on_copies(step, edit, effects)
    late = time.monotonic() > deadline  # as when a tool's second run, to cut its work down, was ended
    return RuleResult(Case.TIMED_OUT, edit.text, step.rule.too_slow) if late else result


def _on_copies(step: Step, edit: FileEdit, effects: Effects) -> RuleResult:
    """The whole template counts as one formatter. It may run again on other texts, to cut its work down."""
    named = step.rule.fields.get("files", ())
    if reason := ignore.unfit(edit.text) or protected.reason(
        edit.path, edit.text, step.place.root, named, bool(step.rule.source)
    ):
        return RuleResult(Case.SKIPPED, edit.text, reason)

    top = step.place.top
    configs = {name for tool in step.project.catalogue.tools.values() for name in tool.config_names}

    @cache
    def on_copy(text: bytes) -> tuple[RuleResult, bool]:
        with copies.mirrored({edit.path: text}, top, configs) as mirror:
            result = (commands := Commands(step, edit._replace(text=text), effects, mirror)).run()
        return result._replace(exit=result.exit.without(mirror)), commands.others_wrote

    result, others_wrote = on_copy(edit.text)
    if not others_wrote:  # the known tools' work has been cut down already
        return result
    fixes = any(call.fixes and not call.command for call in step.calls)
    kept = keep.cut(step, edit, result, lambda text: on_copy(text)[0], fixes)
    return kept._replace(waiting=kept.waiting or result.waiting)


def _in_place(step: Step, edit: FileEdit, effects: Effects) -> RuleResult:
    """A user's own command gets the real file. Its work is undone only if it crashed or emptied the file."""
    commands = Commands(step, edit, effects)
    try:
        result = commands.run()
    except (KeyboardInterrupt, SystemExit):  # we are being ended, and the command with us
        _restore(edit)
        raise
    if not paths.exists(edit.path) and not result.exit.status:  # it has moved or removed the file
        return RuleResult(Case.DONE, edit.text, exit=result.exit)
    if commands.others_wrote and result.text != commands.text:
        return result._replace(reason=result.reason + _restore(edit))
    files.replace(edit.path, commands.on_disk, result.text)
    return result


def _restore(edit: FileEdit) -> str:
    """Put the earlier text back. The present one may be someone's save, so keep it, and say where."""
    if (found := files.peek(edit.path)) is None:
        files.write(edit.path, edit.text)
        return ""
    files.replace(edit.path, found, edit.text)
    kept = found.strip() and found != edit.text and session.rescue(edit.path, found)
    return f". The earlier text is back; what replaced it is in {kept}" if kept else ""
