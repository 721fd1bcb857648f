"""Who hears what: the model, the user and the log."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.engine import feedback, guards, inputs, plan
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Step
from blade_hooks.engine.runner import Run
from blade_hooks.engine.session import Session, Unheard
from blade_hooks.model import FAILURES, Event, FileEdit, Outcome, Phase, Reply
from blade_hooks.results import Case, RuleResult
from blade_hooks.system import paths, text
from blade_hooks.tools import protected

_LONGEST_REPLY = 9000  # characters; an agent may set a longer one aside in a file


class To(Enum):
    MODEL = auto()
    USER = auto()
    AGENT = auto()  # the reason for a denial


class Message(NamedTuple):
    to: To
    text: str


def denial(messages: Sequence[Message]) -> str:
    return next((message.text for message in messages if message.to is To.AGENT), "")


def reply(messages: Sequence[Message], event: Event, session: Session) -> Reply:
    """Only a finished tool call carries words to the model, as at a turn's end they would restart it."""

    def heard(to: To, key: str | None, now: bool) -> list[str]:
        """What cannot be said now is kept under the key, and said first when it can be."""
        new = [message.text for message in messages if message.to is to]
        held = session.get(Unheard, key) if now or new else None
        lines = list(dict.fromkeys([*(held.lines if held else ()), *new]))
        if lines:
            session.drop(Unheard, key) if now else session.put(key, Unheard(lines))
        return lines if now else []

    # The main agent gets the news of a subagent that has ended.
    author = "" if event.phase is Phase.STOP else event.subagent
    for_model = heard(To.MODEL, author, event.phase is Phase.POST)
    for_user = heard(To.USER, None, event.user_hears)
    for_user += [f"blade-hooks: {text.one_line(session.fault)}"] * bool(session.fault)
    return Reply(*map(text.inert, (_fitted(for_model), "\n".join(for_user), denial(messages))))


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
    return [Message(To.USER, f"blade-hooks: {text.one_line(line)}")] * session.first_time(key or line)


def _entry(event: Event, root: Path, tool: str, file: Path | None, **fields: Any) -> dict[str, Any]:
    entry = {"host": event.host, "event": event.phase.value, "tool": tool[:200], "project": str(root)}
    entry |= {"agent_tool": event.tool[:200] * (event.tool != tool), "file": str(file or "")[:4096]}
    return {key: value for key, value in (entry | fields).items() if value != ""}


def _log(step: Step, effects: Effects, **fields: Any) -> None:
    entry = _entry(step.event, step.root, step.action.tool, step.path, **fields)
    effects.journal.entries.append(entry | {"rule": step.rule.run, "layer": step.rule.layer})


def problem(event: Event, root: Path, file: Path | None, reason: str, effects: Effects) -> list[Message]:
    """A fault outside any rule. It is logged when the user hears it, and for each write that it costs."""
    if (told := once(effects.session, reason)) or (file and event.phase is Phase.POST):
        entry = _entry(event, root, event.tool, file, outcome=Outcome.ERROR, reason=reason)
        effects.journal.entries.append(entry)
    return told


def skipped(step: Step, effects: Effects) -> list[Message]:
    effects.journal.trace(f"skip `{step.rule.run}` ({step.rule.layer}): {step.skip}")
    if step.notable:
        _log(step, effects, outcome=Outcome.SKIPPED, reason=step.skip)
    line = f"`{step.rule.run[:80]}` does not run, as it is not approved. Review the rules: blade-hooks trust"
    return once(effects.session, line, (step.skip, step.root)) if step.skip == plan.UNAPPROVED else []


def _name(step: Step) -> str:
    return text.one_line(paths.shown(step.path, step.root)) if step.path else f"a {step.action.tool} call"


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
    elif reason.endswith(protected.HINT):
        yield from once(effects.session, f"{name} was left alone: {reason}.", reason)
    elif result.case is Case.FAILED:
        line = f"`{rule.run}` {reason} on {name}"
        yield from once(effects.session, f"{line}. See: blade-hooks log --failed", rule.run)
        if rule.phase is Phase.POST and output:
            yield Message(To.MODEL, f"blade-hooks: {line}:\n{output}")
    elif result.case in (Case.BROKEN, Case.TIMED_OUT):
        gist = f": {_gist(output)}" if output and reason.startswith("exited") else ""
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
    _log(step, effects, outcome=outcome, exit=status, duration_ms=took, reason=reason, output=output)


def about_file(
    step: Step, edit: FileEdit, left: bytes, results: Sequence[RuleResult], effects: Effects
) -> Iterator[Message]:
    """How the file now stands. At a turn's end the model cannot hear, so the user hears of findings."""
    if left != edit.text and not step.event.by_hand:
        yield Message(To.MODEL, feedback.change(_name(step), edit, left))
    remaining = feedback.findings(_name(step), edit, left, results)
    yield from (Message(To.MODEL, line) for line in remaining)
    if remaining and step.event.phase is Phase.STOP:
        yield from once(
            effects.session, remaining[0] + f", and {len(remaining) - 1} more" * bool(remaining[1:])
        )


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
