"""Who hears what: the model, the user and the log."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.engine import guards, inputs, plan
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Step
from blade_hooks.engine.session import Session, Unheard
from blade_hooks.model import FAILURES, Event, Outcome, Phase, Reply, file_in
from blade_hooks.results import Case, RuleResult
from blade_hooks.system import paths, text

_LONGEST_REPLY = 9000  # characters; an agent may set a longer one aside in a file


class To(Enum):
    MODEL = auto()
    USER = auto()
    AGENT = auto()  # the reason for a denial


class Message(NamedTuple):
    to: To
    text: str


def reply(messages: Iterable[Message], event: Event, session: Session) -> Reply:
    """Only a finished tool call carries words to the model, as at a turn's end they would restart it.

    What cannot be said now is kept for the author's next call, or for the main agent's if the author has ended.
    """
    said: dict[To, list[str]] = {to: [] for to in To}
    for message in messages:
        said[message.to].append(message.text)
    for_model, for_user, after_tool = said[To.MODEL], said[To.USER], event.phase is Phase.POST
    hearer = "" if event.phase is Phase.STOP else event.subagent
    if (after_tool or for_model or for_user) and (held := session.get(Unheard, hearer)):
        for_model[:0], for_user[:0] = held
        session.drop(Unheard, hearer)
    if any(held := Unheard([] if after_tool else for_model, [] if event.user_hears else for_user)):
        session.put(hearer, held)
    for_user += [f"blade-hooks: {text.one_line(session.fault)}"] * bool(session.fault)
    parts = (
        _fitted(for_model) * after_tool,
        "\n".join(dict.fromkeys(for_user)) * event.user_hears,
        "".join(said[To.AGENT][:1]),
    )
    return Reply(*map(text.inert, parts))


def _fitted(parts: list[str]) -> str:
    told, room = [], _LONGEST_REPLY
    for part in dict.fromkeys(parts):
        if (room := room - len(part) - 1) < 0:
            told.append("blade-hooks has more to report than fits: read the files again before editing them.")
            break
        told.append(part)
    return "\n".join(told)


def once(session: Session, line: str, key: object = None) -> list[Message]:
    """One line for the user, unless this session has had it."""
    return [Message(To.USER, f"blade-hooks: {text.one_line(line)}")] * session.first_time(key or line)


def _log(event: Event, effects: Effects, root: Path, tool: str, file: Path | None, **fields: Any) -> None:
    entry = {"host": event.host, "event": event.phase.value, "tool": tool[:200], "project": str(root)}
    entry |= {"agent_tool": event.tool[:200]} if event.tool not in ("", tool) else {}
    entry |= {"file": str(file)[:4096]} if file else {}
    effects.journal.entries.append(entry | {key: value for key, value in fields.items() if value != ""})


def problem(event: Event, effects: Effects, root: Path, file: Path | None, reason: str) -> list[Message]:
    """A fault outside any rule. It is logged when the user hears it, and for each write that it costs."""
    if (told := once(effects.session, reason)) or (file and event.phase is Phase.POST):
        _log(event, effects, root, event.tool, file, outcome=Outcome.ERROR, reason=reason)
    return told


def skipped(event: Event, effects: Effects, step: Step, tool: str) -> list[Message]:
    rule, reason = step.rule, step.skip
    effects.journal.trace(f"skip `{rule.run}` ({rule.layer}): {reason}")
    if step.notable:
        fields = {"outcome": Outcome.SKIPPED, "rule": rule.run, "layer": rule.layer, "reason": reason}
        _log(event, effects, step.root, tool, file_in(step.values), **fields)
    line = f"`{rule.run[:80]}` does not run, as it is not approved. Review the rules: blade-hooks trust"
    return once(effects.session, line, (reason, step.root)) if reason == plan.UNAPPROVED else []


def ran(
    event: Event, effects: Effects, step: Step, tool: str, given: bytes, result: RuleResult, seconds: float
) -> Iterator[Message]:
    """Log a step's result, and say what the user or the agent must hear of it."""
    rule, file, reason = step.rule, file_in(step.values), result.reason
    name = text.one_line(paths.shown(file, step.root)) if file else f"a {tool} call"
    outcome = _outcome(result, changed=result.text != given)
    if denial := guards.denial(rule, result):
        outcome = Outcome.DENIED
        yield Message(To.AGENT, denial)
    failed = outcome in FAILURES
    # A known tool's report of findings quotes the file, and the reason has their lines already.
    output = text.tail(result.exit.output) if (failed or denial) and not result.findings else ""
    if result.case is Case.DONE:
        reason = result.note or ", ".join(
            f"{one.code or one.tool} at line {one.line}" for one in result.findings[:10]
        )
    if result.note:
        yield Message(To.MODEL, f"blade-hooks: `{rule.run}` on {name}: {result.note}.")
    if failed and result.case is Case.UNAVAILABLE:
        yield from once(effects.session, reason, reason.replace(name, ""))
    elif failed and result.case is Case.FAILED:
        yield from once(
            effects.session, f"`{rule.run}` {reason} on {name}. See: blade-hooks log --failed", rule.run
        )
        if rule.phase is Phase.POST and output:
            yield Message(To.MODEL, f"blade-hooks: `{rule.run}` {reason} on {name}:\n{output}")
    elif failed and result.case is not Case.SYNTAX_ERROR:
        gist = f": {_gist(output)}" if output and reason.startswith("exited") else ""
        line = f"`{rule.run}` failed on {name}: {reason}{gist}"
        yield from once(effects.session, line, line.replace(name, ""))
    took = round(seconds * 1000, 1)
    effects.journal.trace(f"ran `{rule.run}` ({rule.layer}): {outcome} in {took} ms. {reason}".strip())
    if output:
        quoted = (one.decode(errors="replace") for one in {given, result.text})
        output = text.mask(output, [*inputs.secrets(step, effects.env), *quoted])
    fields = {"outcome": outcome, "rule": rule.run, "layer": rule.layer, "exit": result.exit.status}
    _log(event, effects, step.root, tool, file, **fields, duration_ms=took, reason=reason, output=output)


def _outcome(result: RuleResult, changed: bool) -> Outcome:
    if result.case in (Case.DONE, Case.SKIPPED):
        idle = Outcome.SKIPPED if result.case is Case.SKIPPED or result.note else Outcome.OK
        return (
            Outcome.FINDINGS
            if result.findings and result.exit.status
            else Outcome.CHANGED
            if changed
            else idle
        )
    return Outcome.TIMEOUT if result.case is Case.TIMED_OUT else Outcome.FAILED


def _gist(output: str) -> str:
    """The lines that name an error, or else the last."""
    said = [line.strip() for line in output.splitlines() if line.strip()]
    return " ".join([line for line in said if "error" in line.lower()][:2] or said[-1:])[:400]
