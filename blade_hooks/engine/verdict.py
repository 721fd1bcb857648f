"""What a finished run amounts to."""

import contextlib
import json
import re
import signal
from typing import Any, NamedTuple

from blade_hooks.engine.execute import Run
from blade_hooks.model import FAILURES, Ending, Phase
from blade_hooks.system import process, text


class Verdict(NamedTuple):
    outcome: Ending
    reason: str = ""  # in our words: it quotes nothing from the file or the command's output
    fix_is_users: bool = False  # the model can do nothing about it


def judge(run: Run, file: str) -> Verdict:
    result, settled = run.result, Ending.CHANGED if run.changed else Ending.OK
    if run.problem:
        return Verdict(Ending.FAILED, run.problem.about(file), True)
    if result.cut_off == process.TIMED_OUT:
        fix = 'Raise its "timeout" if it needs longer'
        return Verdict(Ending.TIMEOUT, f"timed out after {run.rule.timeout:g} ms. {fix}", True)
    if result.killed:
        return Verdict(Ending.FAILED, result.cut_off or f"was killed by {_signal(result.status)}", True)
    if run.emptied:
        return Verdict(Ending.FAILED, "left the file empty, so the earlier text is back", True)
    if fatal := run.syntax_error:
        return Verdict(Ending.FAILED, f"{fatal.tool} found a syntax error at line {fatal.line}")
    if result.status in (126, 127):
        missing = re.search(r"([^\s:]+): (?:command not found|No such file)", result.output[-2000:])
        if missing and missing[1] in run.rule.run:
            return Verdict(Ending.FAILED, f"{missing[1]} not found. Install it, or correct the rule.", True)
        return Verdict(Ending.FAILED, f"could not start a program (exit {result.status})", True)
    if run.findings and not run.tool_failed:
        listed = ", ".join(f"{one.code or one.tool} at line {one.line}" for one in run.findings[:10])
        return Verdict(Ending.FINDINGS if result.status else settled, listed)
    only_skips = len(run.skips) >= max(1, len(run.launches)) and not run.changed and not result.output
    if only_skips and (result.status == 0 or run.withheld):
        return Verdict(Ending.SKIPPED, run.skips[0])
    if result.status:
        return Verdict(Ending.FAILED, f"exited with {result.status}", run.tool_failed)
    if run.unproved:
        return Verdict(Ending.SKIPPED, "the agent's lines cannot be formatted apart from the rest")
    return Verdict(settled)


def _signal(status: int) -> str:
    number = -status if status < 0 else status - 128
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def denial(run: Run, verdict: Verdict) -> str:
    """The reason to refuse the call, if this run gives one."""
    if run.rule.phase is not Phase.PRE:
        return ""
    printed = _printed_denial(run.result.stdout)
    if printed is None and not (run.rule.block and verdict.outcome in (*FAILURES, Ending.FINDINGS)):
        return ""
    usual = f"A blade-hooks guard refused this call: `{run.rule.run[:200]}`"
    if printed is None and (verdict.fix_is_users or not run.result.output):
        return f"{usual} {verdict.reason}"
    return text.tail(run.result.output if printed is None else printed) or usual


def _printed_denial(stdout: bytes) -> str | None:
    """The reason in a printed decision. Other output may stand around it, and it may span lines."""
    printed = stdout[-65536:].decode(errors="replace")
    decoder = json.JSONDecoder(strict=False)
    for start in re.finditer(r"(?m)^\s*?(\{)", printed) if "den" in printed or "block" in printed else ():
        with contextlib.suppress(ValueError, RecursionError):
            said: dict[str, Any] = decoder.raw_decode(printed, start.start(1))[0]
            if said.get("decision") in ("deny", "block"):
                return str(said.get("reason") or "")
            inner = said.get("hookSpecificOutput")
            if isinstance(inner, dict) and inner.get("permissionDecision") == "deny":
                return str(inner.get("permissionDecisionReason") or "")
    # A script that pastes a quoted name into its reason prints broken JSON, but its meaning is plain.
    loose = re.search(r'(?m)^\{\s*"decision":\s*"deny",\s*"reason":\s*"(.*)"\s*\}\s*$', printed)
    return loose[1] if loose else None
