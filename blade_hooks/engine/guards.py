"""Whether a PreToolUse rule denies the call."""

import contextlib
import json
import re
from typing import Any

from blade_hooks.config.layers import Rule
from blade_hooks.model import Phase
from blade_hooks.results import Case, RuleResult
from blade_hooks.system import text


def denial(rule: Rule, result: RuleResult) -> str:
    """The reason to refuse the call, or ""."""
    if rule.phase is not Phase.PRE:
        return ""
    exit, usual = result.exit, f"A blade-hooks guard refused this call: `{rule.run[:200]}`"
    if (printed := _printed(exit.stdout)) is not None:
        return text.tail(printed) or usual
    if not rule.is_guard or result.case is Case.SKIPPED or (result.case is Case.DONE and not exit.status):
        return ""
    explains_itself = result.case in (Case.DONE, Case.FAILED, Case.SYNTAX_ERROR) and exit.output
    return text.tail(exit.output) if explains_itself else f"{usual} {result.reason}"


def _printed(stdout: bytes) -> str | None:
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
