"""Taking only the fixes of the findings that are new, each whole."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from blade_hooks.results import Case, Finding, Replacement, RuleResult
from blade_hooks.scope import diff, lines

_PASSES = 10  # one fix can make way for another; ESLint stops at the same count


def of_new_findings(baseline: bytes, text: bytes, check: Callable[[bytes], RuleResult]) -> RuleResult:
    """The text with those fixes, and the findings that it still has. `baseline` lacks the agent's lines."""
    old, now = check(baseline), check(text)
    for _ in range(_PASSES if now.case is Case.DONE else 0):
        new = _new(old, now)
        # One fix may serve several findings, as for `import a, b`. It is old if any of them is.
        older = {one.fix for one in now.findings if one not in new}
        wanted = sorted(one.fix for one in new if one.fix and one.fix not in older)
        # Two fixes may clash without overlapping, as when each removes one of a block's two statements.
        tries = (check(_applied(some, now.text)) for some in (wanted, wanted[:1]) if some)
        if not (better := next((one for one in tries if one.case is Case.DONE), None)):
            break
        now = better
    return now


def _new(old: RuleResult, now: RuleResult) -> set[Finding]:
    """Each old finding accounts for the nearest one like it. Without a readable baseline, lines decide."""
    if old.case is not Case.DONE:
        spans = lines.edited(old.text, now.text)
        return {one for one in now.findings if lines.touches(one.line - 1, one.line, spans)}
    alike = defaultdict(list)
    for one in now.findings:
        alike[_kind(one)].append(one)
    shifts = diff.compare(old.text, now.text)
    pending = [(alike[_kind(one)], diff.moved(one.line - 1, shifts) + 1) for one in old.findings]
    # Those that have stayed on their line choose first.
    for rivals, line in sorted(pending, key=lambda pair: all(one.line != pair[1] for one in pair[0])):
        if rivals:
            rivals.remove(min(rivals, key=lambda one: abs(one.line - line)))
    return {one for rivals in alike.values() for one in rivals}


def _kind(finding: Finding) -> tuple[str, str]:
    """Numbers in a message are line numbers or lengths, which change while the finding stays."""
    return finding.code, re.sub(r"\b\d+\b", "", finding.message)


def _applied(fixes: Sequence[Sequence[Replacement]], text: bytes) -> bytes:
    """A fix that touches an earlier one waits for the next pass. Two may share a part, such as an import."""
    taken: set[Replacement] = set()
    for fix in fixes:
        if not any(a <= end and start <= b for start, end, _ in set(fix) - taken for a, b, _ in taken):
            taken |= set(fix)
    for start, end, new in sorted(taken, reverse=True):
        text = text[:start] + new + text[end:]
    return text
