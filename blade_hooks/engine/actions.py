"""Running the steps of one action, once, under the lock of its file, and writing the file."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from blade_hooks.engine import authors, feedback, guards, keep, replies, runner
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Route, Step
from blade_hooks.engine.replies import Message, To
from blade_hooks.engine.runner import Run
from blade_hooks.engine.session import Handled
from blade_hooks.errors import Problem, describe
from blade_hooks.model import EDIT, WRITE, FileEdit, Phase
from blade_hooks.results import Case, RuleResult
from blade_hooks.scope import fixes
from blade_hooks.system import files, paths, text
from blade_hooks.tools.launch import Form

EditOf = Callable[[Path, bytes], FileEdit]  # from a file and its present text
_TRIES = 3


def run(steps: Sequence[Step], edit_of: EditOf, effects: Effects) -> list[Message]:
    messages = [message for step in steps if step.skip for message in replies.skipped(step, effects)]
    if not (due := [step for step in steps if not step.skip]):
        return messages
    first, event, rules = due[0], due[0].event, [step.rule.identity for step in due]
    written = first.rule.phase is Phase.POST and first.action.tool in (WRITE, EDIT)
    path = first.path if written or any(step.calls for step in due) else None  # else no rule needs its text
    key = paths.digest(event.phase, event.call, first.values, rules, effects.tool_env(), first.place.trusted)
    may_repeat = event.phase in (Phase.PRE, Phase.POST)  # events.py catches a repeat of any other event
    try:
        with files.lock(str(path or key), time.monotonic() + 30 + sum(s.rule.timeout for s in due) / 1000):
            if path and effects.after_crash:
                files.sweep(path)
            if (seen := may_repeat and effects.session.get(Handled, key)) and _is_repeat(seen, first):
                effects.journal.trace("this event has been handled already")
                return replies.repeated(seen)
            if written and path and not path.is_file():
                return replies.skipped(first._replace(skip="there is no such file", notable=True), effects)
            messages += _apply(due, path, edit_of, effects)
            if may_repeat:
                stamp = files.stamp(first.path or "")
                effects.session.put(key, Handled(stamp, time.time(), event.via, replies.denial(messages)))
    except Exception as error:  # even a bug of ours must not lift a guard
        messages += replies.problem(event, first.root, first.path, reason := describe(error), effects)
        messages += _fail_closed(due, reason)
    return messages


def _is_repeat(seen: Handled, step: Step) -> bool:
    return seen.stamp == files.stamp(step.path or "") and seen.is_repeated_by(step.event)


def _fail_closed(unrun: Sequence[Step], why: str) -> list[Message]:
    return [
        Message(To.AGENT, f"A blade-hooks guard could not run: {why}") for one in unrun if one.rule.is_guard
    ]


def _apply(due: Sequence[Step], path: Path | None, edit_of: EditOf, effects: Effects) -> Iterator[Message]:
    for _ in range(_TRIES):
        found = files.read(path) if path else None
        edit = edit_of(path, found) if path and found is not None else None
        steps = [step for step in due if not step.rule.at_end or (edit and edit.finished)]
        runs, lost = list[Run](), ""
        try:
            runs += _in_order(steps, edit, effects)
        except files.Overtaken:
            lost = "the file changed while the rule ran, and the newer text stands"
            if all(step.only_known_tools for step in steps[: len(runs) + 1]):  # others may have side effects
                continue
        except Problem as problem:
            lost = "the file could not be written"
            yield from replies.problem(due[0].event, due[0].root, path, str(problem), effects)
        break
    if lost:  # only what a command did in place, and a failure, are still worth reporting
        yield from _fail_closed(steps[len(runs) :], lost)
        if path and files.peek(path) != found and due[0].rule.phase is Phase.POST:
            yield Message(To.MODEL, f"blade-hooks: {text.one_line(path.name)} has changed, so read it again.")
        void = RuleResult(Case.SKIPPED, found or b"", lost)
        done = [one for one in runs if one.step.route is Route.IN_PLACE or one.result.case is not Case.DONE]
        runs = done + [Run(s, void.text, void, 0) for s in steps if all(s is not one.step for one in done)]
    for one in runs:
        yield from replies.ran(one, effects)
    if edit and due[0].rule.phase is Phase.POST:
        left = runs[-1].result.text if runs and not lost else edit.text
        current = [_as_it_stands(one, edit._replace(text=left), effects) for one in runs if not lost]
        yield from replies.about_file(due[0], edit, left, current, effects)
        authors.keep_track(due, runs, edit, left, bool(lost), effects)


def _as_it_stands(run: Run, edit: FileEdit, effects: Effects) -> Run:
    """A later rule may have settled a finding, as by breaking a long line, or have caused one.

    The linter looks once more if a finding may be settled, or if `may_change_findings` sees a likely cause.
    """
    if run.result.text == edit.text or run.result.case is not Case.DONE or not run.step.only_known_tools:
        return run
    if not any(call.command and call.command.findings_status for call in run.step.calls):
        return run
    news = [one for one in run.result.findings if one.new]
    if len(news) <= feedback.MOST_FINDINGS and not fixes.may_change_findings(run.result.text, edit.text):
        findings = tuple(found for one in news if (found := fixes.followed(one, edit.text)))
        if len(findings) == len(news):
            return run._replace(result=run.result._replace(findings=findings)) if news else run
    again = runner.run(run.step, edit, effects).result
    holds = again.case is Case.DONE and again.text == edit.text
    return run._replace(result=run.result._replace(findings=again.findings)) if holds else run


def _at_once(steps: Sequence[Step], edit: FileEdit | None, effects: Effects) -> list[Run]:
    """Run the first step. While it is only a linter, the next ones run beside it, on the same text."""
    count = 1
    most = len(steps) if effects.side_by_side else 1
    while edit and count < most and _may_overlap(steps[count - 1], steps[count], edit):
        count += 1
    if count == 1:
        return [runner.run(steps[0], edit, effects)]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor() as threads:
        others = [threads.submit(runner.run, step, edit, effects) for step in steps[1:count]]
        return [runner.run(steps[0], edit, effects), *(other.result() for other in others)]


def _may_overlap(step: Step, following: Step, edit: FileEdit) -> bool:
    """A linter whose fixes wait seldom changes the text, and a known tool's run can be thrown away."""
    if any(one.rule.is_guard or not one.only_known_tools for one in (step, following)):
        return False
    return all(
        call.command and keep.form_for(step, edit, call.command) is not Form.ALL for call in step.calls
    )


def _still_holds(run: Run, step: Step, text: bytes) -> bool:
    """Whether a run that began early stands for the step on this text. A timeout is not waited for twice."""
    return run.step is step and (run.given == text or run.result.case is Case.TIMED_OUT)


def _in_order(steps: Sequence[Step], edit: FileEdit | None, effects: Effects) -> Iterator[Run]:
    """The text is written before a step that works in place, and at the end. Raises files.Overtaken."""
    found = text = on_disk = edit.text if edit else b""
    must_verify = False  # whether to check at the end that the file holds our text
    ready: list[Run] = []  # of this step and the next ones
    for index, step in enumerate(steps):
        if step.after_fixes and text == found:
            continue
        if edit and step.route is Route.IN_PLACE:
            files.replace(edit.path, on_disk, text)
        if not (ready and _still_holds(ready[0], step, text)):
            due = [one for one in steps[index:] if not one.after_fixes or text != found]
            ready = _at_once(due, edit and edit._replace(text=text), effects)
        if (done := ready.pop(0)).given != text:
            done = done._replace(given=text, result=done.result._replace(text=text))
        yield done
        text = done.result.text
        must_verify |= bool(done.result.findings) or step.route is Route.COPY
        on_disk = text if step.route is Route.IN_PLACE else on_disk
        if edit and step.route is Route.IN_PLACE and not paths.exists(edit.path):  # the rule has removed it
            edit = None
        if guards.denial(step.rule, done.result) or (step.rule.phase is Phase.POST and found and not edit):
            break
    if edit and not (steps and steps[0].event.dry):
        files.replace(edit.path, on_disk, text)
        # The findings may be about a half-written file, or a command may have written the real one.
        if must_verify and files.peek(edit.path) not in (text, None):
            raise files.Overtaken
