"""Who hears what: the model, the user and the log."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.config.layers import PHASES, Rule
from blade_hooks.engine import feedback, guards, inputs, plan
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Step
from blade_hooks.engine.runner import Run
from blade_hooks.engine.session import Handled, Session, Unheard
from blade_hooks.model import FAILURES, Event, FileEdit, Outcome, Phase, Reply
from blade_hooks.results import Case, RuleResult
from blade_hooks.scope import meaning, notebook
from blade_hooks.system import files, paths, text
from blade_hooks.tools import protected

_MOST_CHANGES = 8  # files whose diffs one reply shows
_LONGEST_REPLY = 9000  # characters; an agent may set a longer one aside in a file


class To(Enum):
    MODEL = auto()
    USER = auto()
    AGENT = auto()  # the reason for a denial, or for sending the agent back
    BACK = auto()  # a reason to send it back, if the turn's limits allow that
    VERBATIM = auto()  # a rule's own answer to an agent's own event


class Change(NamedTuple):
    name: str
    old: bytes
    new: bytes
    is_fix: bool  # it is more than layout


class Message(NamedTuple):
    to: To
    text: str
    path: Path | None = None  # the file of a finding or a change
    change: Change | None = None  # It gets its text in `summed_up`, as most of a codemod's are never shown.


def denial(messages: Sequence[Message]) -> str:
    return next((message.text for message in messages if message.to is To.AGENT), "")


def repeated(seen: Handled) -> list[Message]:
    """An event that comes a second time gets the same denial, if it had one, and nothing else."""
    return [Message(To.AGENT, seen.denial)] if seen.denial else []


def reply(messages: Sequence[Message], event: Event, session: Session) -> Reply:
    """At a turn's end, words for the model would restart it. So they wait for its next tool call."""

    def heard(to: To, key: str | None, now: bool) -> list[str]:
        """What cannot be said now is kept under the key, and said first when it can be."""
        new = summed_up([message for message in messages if message.to is to])
        held = (session.get(Unheard, key) if now or new else None) or Unheard([], {})
        # A finding may no longer hold once its file has changed.
        stale = {line for line, (name, stamp) in held.stamps.items() if files.stamp(name) != stamp}
        lines = list(
            dict.fromkeys([*(one for one in held.lines if one not in stale), *(one.text for one in new)])
        )
        if lines and not now:
            stamps = {
                one.text: (str(one.path), files.stamp(one.path)) for one in new if one.path and not one.change
            }
            session.put(key, Unheard(lines, held.stamps | stamps))
        elif held.lines:
            session.drop(Unheard, key)
        return lines if now else []

    # The main agent gets the news of a subagent that has ended.
    author = "" if event.phase in (Phase.STOP, Phase.END) else event.subagent
    hears = event.phase is Phase.POST or (event.phase in (Phase.START, Phase.PROMPT) and event.model_hears)
    for_model = heard(To.MODEL, author, hears)
    for_user = heard(To.USER, None, event.user_hears)
    if session.fault:
        for_user.append(f"blade-hooks: {text.one_line(session.fault)}")
    answers = [message.text for message in messages if message.to is To.VERBATIM]
    said = _fitted(for_model), "\n".join(for_user), denial(messages)[:_LONGEST_REPLY]
    return Reply(*map(text.inert, said))._replace(verbatim=answers[-1] if answers else "")


def summed_up(messages: list[Message]) -> list[Message]:
    """After a codemod, a count and a few names say more than hundreds of diffs."""
    changes = [one for one in messages if one.change]
    if len(changes) <= _MOST_CHANGES:
        return [one._replace(text=_told(one.change, one.to)) if one.change else one for one in messages]
    to, fixes = changes[0].to, sum(one.change.is_fix for one in changes if one.change)
    names = ", ".join(text.one_line(one.path.name) for one in changes[:5] if one.path)
    line = f"blade-hooks changed {len(changes)} files ({names}, …)"
    line += f", and made fixes in {fixes}" if fixes else ": it laid out the lines that had changed"
    advice = "Read a file again before you edit it. " if to is To.MODEL else ""
    summary = Message(to, f"{line}. {advice}For the diffs: blade-hooks log --diff -n {len(changes)}")
    findings = [one for one in messages if one.path and not one.change]
    if len(findings) > 20:
        findings[20:] = [Message(to, f"blade-hooks: {len(findings) - 20} more findings")]
    return [summary, *findings, *[one for one in messages if not one.path][:20]]


def _told(change: Change, to: To) -> str:
    name, old, new, _ = change
    return (
        feedback.change(*change) if to is To.MODEL else f"blade-hooks fixed {name}: {feedback.fix(old, new)}"
    )


def _fitted(parts: list[str]) -> str:
    told, room = [], _LONGEST_REPLY
    for part in parts:
        if (room := room - len(part) - 1) < 0:
            told.append("blade-hooks has more to report than fits: read the files again before editing them.")
            break
        told.append(part)
    return "\n".join(told)


def once(session: Session, line: str, key: object = None) -> list[Message]:
    """One line for the user, unless this session has had it."""
    is_new = session.first_time(key or line)
    return [Message(To.USER, f"blade-hooks: {text.one_line(line)}")] if is_new else []


def _entry(event: Event, root: Path, tool: str, file: Path | None, **fields: Any) -> dict[str, Any]:
    entry = {"host": event.host, "event": event.phase.value, "tool": tool[:200], "project": str(root)}
    entry |= {"agent_tool": event.tool[:200] if event.tool != tool else "", "file": str(file or "")[:4096]}
    return {key: value for key, value in (entry | fields).items() if value != ""}


def _log(step: Step, effects: Effects, **fields: Any) -> None:
    entry = _entry(step.event, step.root, step.action.tool, step.path, **fields)
    effects.journal.entries.append(entry | {"rule": step.rule.run, "layer": step.rule.layer})


def problem(event: Event, root: Path, file: Path | None, reason: str, effects: Effects) -> list[Message]:
    """A fault outside any rule. It is logged once, and again for each write that misses its rules."""
    if (told := once(effects.session, reason)) or (file and event.phase is Phase.POST):
        entry = _entry(event, root, event.tool, file, outcome=Outcome.ERROR, reason=reason)
        effects.journal.entries.append(entry)
    return told


def skipped(step: Step, effects: Effects) -> list[Message]:
    effects.journal.trace(f"skip `{step.rule.run}` ({step.rule.layer}): {step.skip}")
    if step.notable:
        _log(step, effects, outcome=Outcome.SKIPPED, reason=step.skip)
    return unapproved(step.rule, step.root, effects.session) if step.skip == plan.UNAPPROVED else []


def unapproved(rule: Rule, root: Path, session: Session) -> list[Message]:
    line = f"`{rule.run[:80]}` does not run, as it is not approved. Review the rules: blade-hooks trust"
    return once(session, line, (plan.UNAPPROVED, root))


def _name(step: Step) -> str:
    return text.one_line(paths.shown(step.path, step.root)) if step.path else _moment(step)


def _moment(step: Step) -> str:
    return f"a {step.action.tool} call" if step.rule.phase in PHASES else step.event.name or step.event.phase


def verdict(run: Run, effects: Effects) -> None:
    """Log a check that has failed. Its output may quote any file, so that stays out of the log."""
    outcome = Outcome.DENIED if run.step.rule.blocks else Outcome.FINDINGS
    took = round(run.seconds * 1000, 1)
    effects.journal.trace(f"ran `{run.step.rule.run}` ({run.step.rule.layer}): {outcome} in {took} ms")
    status, reason = run.result.exit.status, run.result.reason
    _log(run.step, effects, outcome=outcome, exit=status, duration_ms=took, reason=reason)


def ran(run: Run, effects: Effects) -> Iterator[Message]:
    """Log a step's result, and say what must be heard of it."""
    step, given, result, seconds = run
    rule, name, reason = step.rule, _name(step), result.reason
    refusal = guards.denial(rule, result)
    outcome = Outcome.DENIED if refusal else _outcome(result, changed=result.text != given)
    # A known tool's report of findings quotes the file, and the reason has their lines already.
    output = text.tail(result.exit.output) if (outcome in FAILURES or refusal) and not result.findings else ""
    if refusal:
        yield Message(To.AGENT, refusal)
    elif result.case is Case.UNAVAILABLE:
        yield from once(effects.session, reason, reason.replace(name, ""))
    elif protected.is_guess(reason):
        yield from once(effects.session, f"{name} was left alone: {reason}.", reason)
    elif result.case is Case.FAILED:
        line = f"`{rule.run}` {reason} on {name}"
        yield from once(effects.session, f"{line}. See: blade-hooks log --failed", rule.run)
        if rule.phase is Phase.POST and output:
            yield Message(To.MODEL, f"blade-hooks: {line}:\n{output}")
    elif result.case in (Case.BROKEN, Case.TIMED_OUT):
        gist = f": {_gist(output)}" if output and reason == result.exit.exited else ""
        line = f"`{rule.run}` failed on {name}: {reason}{gist}"
        yield from once(effects.session, line, line.replace(name, ""))
    if result.note:
        yield Message(To.MODEL, f"blade-hooks: `{rule.run}` on {name}: {result.note}.")
    listed = ", ".join(f"{one.code or one.tool} at line {one.line}" for one in result.findings[:10])
    reason, took = reason or result.note or listed, round(seconds * 1000, 1)
    effects.journal.trace(f"ran `{rule.run}` ({rule.layer}): {outcome} in {took} ms. {reason}".strip())
    if output:
        quoted = (one.decode(errors="replace") for one in {given, result.text})
        output = text.mask(output, [*inputs.secrets(step, effects.env), *quoted])
    status = result.exit.status
    diff = effects.journal.keep(partial(feedback.unified, given, result.text)) if result.text != given else ""
    _log(
        step, effects, outcome=outcome, exit=status, duration_ms=took, reason=reason, output=output, diff=diff
    )


def about_file(
    step: Step, edit: FileEdit, left: bytes, runs: Sequence[Run], effects: Effects
) -> Iterator[Message]:
    """How the file now stands. At a turn's end the model cannot hear, so the user hears of findings."""
    name, path, at_end = _name(step), edit.path, step.event.phase in (Phase.STOP, Phase.END)
    if notebook.is_one(path) and (seen := notebook.as_code(edit)):
        edit, left = seen, notebook.code(left) or seen.text
    if left != edit.text and not step.event.by_hand:
        by_fixer = any(one.result.text != one.given and any(c.fixes for c in one.step.calls) for one in runs)
        suffix = edit.path.suffix.lower()
        fixed = (by_fixer and edit.finished) or not meaning.is_layout(suffix, edit.text, left)
        yield Message(To.MODEL, "", path, change := Change(name, edit.text, left, fixed))
        if fixed:
            yield Message(To.USER, "", path, change)
    if not any(one.result.findings for one in runs):
        return
    remaining = feedback.findings(name, edit, left, [one.result for one in runs])
    yield from (Message(To.MODEL, line, path) for line in remaining)
    blocking = feedback.findings(
        name, edit, left, [one.result for one in runs if one.step.rule.blocks and at_end]
    )
    if blocking:
        yield Message(To.BACK, "\n".join([f"blade-hooks: {name} has findings that remain:", *blocking]))
    elif remaining and at_end:
        more = f", and {len(remaining) - 1} more" if len(remaining) > 1 else ""
        yield from once(effects.session, remaining[0] + more)


def _outcome(result: RuleResult, changed: bool) -> Outcome:
    if result.case not in (Case.DONE, Case.SKIPPED):
        return Outcome.TIMEOUT if result.case is Case.TIMED_OUT else Outcome.FAILED
    if result.findings and result.exit.status:
        return Outcome.FINDINGS
    if changed:
        return Outcome.CHANGED
    return Outcome.SKIPPED if result.case is Case.SKIPPED or result.note else Outcome.OK


def _gist(output: str) -> str:
    """The lines that name an error, or else the last."""
    said = [line.strip() for line in output.splitlines() if line.strip()]
    return " ".join([line for line in said if "error" in line.lower()][:2] or said[-1:])[:400]
