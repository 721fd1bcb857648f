"""Rules for the moments that are no tool call: a session's start and end, a prompt, a turn's end."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from blade_hooks.config.project import Project
from blade_hooks.engine import checkers, plan, replies, runner, turns
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Step
from blade_hooks.engine.replies import Message, To
from blade_hooks.engine.runner import Run
from blade_hooks.model import Action, Event, Phase
from blade_hooks.results import Case
from blade_hooks.system import limits, text
from blade_hooks.tools import calls

_LARGEST_OUTPUT = limits.MIB  # a check that prints more has gone wrong itself
_FOR_THE_MODEL = 6000  # characters of a command's output


def run(event: Event, project: Project, changed: Mapping[Path, bytes], effects: Effects) -> Iterator[Message]:
    """`changed` holds the files that the turn has changed, with their earlier texts."""
    name = event.name if event.phase is Phase.OWN else ""
    for step in plan.decide([project], event.phase, event, Action(name, {}), name):
        rule, stop = step.rule, event.phase is Phase.STOP
        idle = (
            stop
            and turns.depends_on_files(rule, project)
            and not any(turns.sets_off(rule, project, one) for one in changed)
        )
        if step.skip or idle:
            yield from replies.skipped(
                step._replace(skip=step.skip or "no file that it is for has changed"), effects
            )
            continue
        call, began = stop and calls.checker(rule.template, project.catalogue), time.monotonic()
        if call:
            done = Run(step, b"", checkers.run(step, call, changed, effects), time.monotonic() - began)
        else:
            done = runner.run(step, None, effects)
        yield from _told(done, effects)


def _told(done: Run, effects: Effects) -> Iterator[Message]:
    step, _, result, _ = done
    phase, size = step.event.phase, len(result.exit.stdout) + len(result.exit.stderr)
    if size > _LARGEST_OUTPUT and result.case in (Case.DONE, Case.FAILED):
        result = result._replace(
            case=Case.BROKEN, reason=f"printed more than {limits.describe(_LARGEST_OUTPUT)}"
        )
    failed = result.case in (Case.FAILED, Case.SYNTAX_ERROR)
    if failed and (step.rule.blocks or phase is Phase.STOP):
        replies.verdict(done, effects)
        output = text.tail(result.exit.output, _FOR_THE_MODEL)
        report = f"blade-hooks: `{step.rule.run}` {result.reason}:\n{output}".rstrip(":\n")
        if not step.rule.blocks:
            yield Message(To.USER, text.one_line(" ".join(report.splitlines()[:2])[:300]))
        else:
            yield Message(To.BACK if phase is Phase.STOP else To.AGENT, report)
        return
    yield from replies.ran(done._replace(result=result), effects)
    printed = result.exit.stdout.decode(errors="replace").strip() if result.case is Case.DONE else ""
    if printed and phase in (Phase.START, Phase.PROMPT):
        yield Message(To.MODEL, text.tail(printed, _FOR_THE_MODEL))
    elif printed and phase is Phase.OWN:
        yield from _verbatim(step, printed, effects)


def _verbatim(step: Step, printed: str, effects: Effects) -> list[Message]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(json.loads(printed), dict):
            return [Message(To.VERBATIM, printed)]
    fault = (
        f"`{step.rule.run}` printed something other than a JSON object, which {step.event.name} cannot use."
    )
    return replies.problem(step.event, step.root, None, fault, effects)
