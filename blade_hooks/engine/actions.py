"""Running the steps of one action, once, under the lock of its file, and writing the file."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blade_hooks.engine import authors, feedback, guards, replies, runner
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Route, Step
from blade_hooks.engine.replies import Message, To
from blade_hooks.engine.session import Handled, TooSlow, Unfinished, Unformatted
from blade_hooks.errors import Problem, describe
from blade_hooks.model import EDIT, WRITE, Action, Event, FileEdit, Phase, file_in
from blade_hooks.results import Case, RuleResult
from blade_hooks.system import files, paths, text

EditOf = Callable[[Path, bytes], FileEdit]  # from a file and its present text
SERVER_DIED = (
    "the server died during an event, so rules with your own commands count as failed. See: blade-hooks log"
)
_TRIES = 3
_REPEAT_SECONDS = 10


class _Ran(NamedTuple):
    step: Step
    given: bytes
    result: RuleResult
    seconds: float


def run(
    event: Event, action: Action, steps: Sequence[Step], edit_of: EditOf, effects: Effects
) -> list[Message]:
    messages = [m for step in steps if step.skip for m in replies.skipped(event, effects, step, action.tool)]
    if not (due := [step for step in steps if not step.skip]):
        return messages
    path, project = file_in(due[0].values), due[0].project
    written = due[0].rule.phase is Phase.POST and action.tool in (WRITE, EDIT)
    held = path if written or any(step.calls for step in due) else None  # other rules never touch the file
    key = paths.digest(
        event.phase,
        event.call,
        due[0].values,
        [one.rule.identity for one in due],
        effects.tool_env(),
        project.trusted,
    )
    try:
        with files.lock(str(held or key), time.monotonic() + 30 + sum(s.rule.timeout for s in due) / 1000):
            if held and effects.after_crash:
                files.sweep(held)
            if (seen := effects.session.get(Handled, key)) and _is_repeat(seen, event, path):
                effects.journal.trace("this event has been handled already")
                return [Message(To.AGENT, seen.denial)] * bool(seen.denial)
            if written and held and not held.is_file():
                gone = due[0]._replace(skip="there is no such file", notable=True)
                return replies.skipped(event, effects, gone, action.tool)
            messages += _apply(event, action, due, held, edit_of, effects)
            denial = next((one.text for one in messages if one.to is To.AGENT), "")
            effects.session.put(key, Handled(files.stamp(path or ""), time.time(), event.via, denial))
    except Exception as error:  # even a bug of ours must not lift a guard
        messages += replies.problem(event, effects, project.root, path, reason := describe(error))
        if any(step.rule.block for step in due):
            messages.append(Message(To.AGENT, f"A blade-hooks guard could not run: {reason}"))
    return messages


def _is_repeat(seen: Handled, event: Event, path: Path | None) -> bool:
    """Without a call id, only its coming through another registration tells a repeat from a new call."""
    fresh = time.time() - seen.time < _REPEAT_SECONDS and seen.stamp == files.stamp(path or "")
    return fresh and event.phase is not Phase.STOP and (bool(event.call) or seen.via != event.via)


def _apply(
    event: Event, action: Action, due: Sequence[Step], path: Path | None, edit_of: EditOf, effects: Effects
) -> Iterator[Message]:
    for tries_left in reversed(range(_TRIES)):
        found = files.read(path) if path else None
        edit = edit_of(path, found) if path and found is not None else None
        now = [step for step in due if not step.rule.at_end or (edit and edit.finished)]
        runs: list[_Ran] = []
        try:
            left, lost = _steps(now, edit, effects, runs), ""
        except files.Overtaken:
            if tries_left and all(one.step.only_known_tools for one in runs):  # others may have side effects
                continue
            left, lost = found or b"", "the file changed while the rule ran, and the newer text stands"
        except Problem as problem:
            yield from replies.problem(event, effects, due[0].root, path, str(problem))
            left, lost = found or b"", "the file could not be written"
        break
    for step, given, result, seconds in runs:
        if lost and step.route is not Route.IN_PLACE and (result.text != given or result.findings):
            result = RuleResult(Case.SKIPPED, given, lost)
        yield from replies.ran(event, effects, step, action.tool, given, result, seconds)
    if lost and any(step.rule.block for step in now[max(0, len(runs) - 1) :]):
        yield Message(To.AGENT, f"A blade-hooks guard could not run: {lost}")
    if edit and due[0].rule.phase is Phase.POST:
        results = [] if lost else [one.result for one in runs]
        yield from _tell(event, edit, left, results, due[0].project.root, effects)
        if not edit.finished:
            _remember(event, action, due, edit, left, runs, bool(lost), effects)


def _steps(steps: Sequence[Step], edit: FileEdit | None, effects: Effects, runs: list[_Ran]) -> bytes:
    """Adds each step's run to `runs`, and gives the file's final text. Raises files.Overtaken."""
    found = current = saved = edit.text if edit else b""
    for step in steps:
        if step.after_fixes and current == found:
            continue
        in_place, started = step.route is Route.IN_PLACE, time.monotonic()
        if edit and in_place and current != saved:
            files.replace(edit.path, saved, current)
        runs.append(
            _Ran(step, current, RuleResult(Case.SKIPPED, current, "the file changed while the rule ran"), 0)
        )
        result = _step(step, edit and edit._replace(text=current), effects)
        runs[-1] = _Ran(step, current, result, time.monotonic() - started)
        current, saved = result.text, result.text if in_place else saved
        if guards.denial(step.rule, result):
            break
        if edit and in_place and not paths.exists(edit.path):  # the rule has moved or removed the file
            if step.rule.phase is Phase.POST:
                return found
            edit = None
    if edit and current != saved:
        files.replace(edit.path, saved, current)
    elif edit and any(one.result.findings for one in runs) and files.peek(edit.path) not in (saved, None):
        raise files.Overtaken  # we may have read it half written
    return current


def _step(step: Step, edit: FileEdit | None, effects: Effects) -> RuleResult:
    """As runner.run, but for a step that must not be repeated, or that is known to be too slow."""
    given, key = edit.text if edit else b"", (step.rule.run, step.rule.timeout, edit and edit.path)
    if effects.after_crash and not (step.only_known_tools or step.rule.block):
        return RuleResult(Case.UNAVAILABLE, given, SERVER_DIED)
    formats = edit and not step.rule.block and (step.calls or step.rule.edited_only)
    if formats and (slow := effects.session.get(TooSlow, key)) and len(given) > slow.size / 2:
        return RuleResult(Case.SKIPPED, given, 'it has timed out on this file. Raise its "timeout"')
    result = runner.run(step, edit, effects)
    if formats and result.case is Case.TIMED_OUT:
        effects.session.put(key, TooSlow(len(given)))
    return result


def _tell(
    event: Event, edit: FileEdit, left: bytes, results: Sequence[RuleResult], root: Path, effects: Effects
) -> Iterator[Message]:
    name = text.one_line(paths.shown(edit.path, root))
    if left != edit.text and not event.by_hand:
        yield Message(
            To.MODEL, feedback.change(name, edit.text, left, "fixed" if edit.finished else "reformatted")
        )
    remaining = feedback.findings(name, results, edit.before, left, edit.baseline is not None)
    yield from (Message(To.MODEL, line) for line in remaining)
    if remaining and event.phase is Phase.STOP:
        more = f", and {len(remaining) - 1} more" if remaining[1:] else ""
        yield from replies.once(effects.session, remaining[0] + more)


def _remember(
    event: Event,
    action: Action,
    due: Sequence[Step],
    edit: FileEdit,
    left: bytes,
    runs: Sequence[_Ran],
    lost: bool,
    effects: Effects,
) -> None:
    """Note what is still to be done to the file: at the next edit, and when its author has finished."""
    session, key = effects.session, (event.subagent, edit.path)
    if lost or any(one.result.case is Case.SYNTAX_ERROR for one in runs):
        session.put(key, Unformatted(edit.before, left))
    else:
        session.drop(Unformatted, key)
    waiting = [one.step for one in runs if one.result.waiting]
    waiting += [step for step in due if step.holds_fixes and any(call.fixes for call in step.calls)]
    record = Unfinished(
        event.subagent,
        str(edit.path),
        left if edit.baseline is None else edit.baseline,
        left,
        {action.tool: event.tool},
        [step.rule.identity for step in waiting],
    )
    if earlier := session.get(Unfinished, key):
        baseline = authors.without_author(earlier, record.baseline, effects.env)
        record = record._replace(
            baseline=baseline, tools=earlier.tools | record.tools, rules=[*{*earlier.rules, *record.rules}]
        )
    if earlier or waiting or any(step.rule.at_end for step in due):
        session.put(key, record)
