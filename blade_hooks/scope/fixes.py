"""Taking only the fixes of the findings that are new, each whole."""

import bisect
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate

from blade_hooks.results import Case, Finding, Replacement, RuleResult
from blade_hooks.scope import diff, lines

_NUMBER = re.compile(r"\b\d+\b")
_SILENCER = re.compile(rb"(?i)(?>.*?(?:#|/[/*]|--)).*(?:noqa|nosec|nolint|disable|ignore|allow)")
_SHORT_LINE = 79  # no usual limit on a line's length is lower
_PASSES = 10  # one fix can make way for another; ESLint stops at the same count


def of_new_findings(baseline: bytes, text: bytes, check: Callable[[bytes], RuleResult]) -> RuleResult:
    """The text with those fixes, and the findings that it still has. `baseline` lacks the agent's lines."""
    old, now = check(baseline), check(text)
    for _ in range(_PASSES if now.case is Case.DONE else 0):
        new = new_findings(old, now)
        # One fix may serve several findings, as for `import a, b`. It is old if any of them is.
        older = {one.fix for one in now.findings if one not in new}
        wanted = sorted(one.fix for one in new if one.fix and one.fix not in older)
        # Two fixes may clash without overlapping, as when each removes one of a block's two statements.
        tries = (check(_applied(some, now.text)) for some in (wanted, wanted[:1]) if some)
        if not (better := next((one for one in tries if one.case is Case.DONE), None)):
            break
        now = better
    return marked(old, now)


def marked(old: RuleResult, now: RuleResult) -> RuleResult:
    """`now`, with each finding saying whether it is new."""
    new = new_findings(old, now)
    return now._replace(findings=tuple(one._replace(new=one in new) for one in now.findings))


def new_findings(old: RuleResult, now: RuleResult) -> set[Finding]:
    """The findings that are left when each old one has been paired with the nearest one of its kind.

    If the tool could not check the old text, the findings on the changed lines count as new.
    """
    if old.case is Case.DONE and not old.findings:
        return set(now.findings)
    if old.case is not Case.DONE:
        spans = lines.edited(old.text, now.text)
        return {one for one in now.findings if lines.touches(one.line - 1, one.line, spans)}
    alike = defaultdict(list)
    for one in sorted(now.findings, key=_line):
        alike[kind(one)].append(one)
    shifts, places = diff.compare(old.text, now.text), {(kind(one), one.line) for one in now.findings}
    pending = [(kind(one), diff.moved(one.line - 1, shifts) + 1) for one in old.findings]
    # Those still on their own line are matched first, or one that has gone would take their match.
    for sort, line in sorted(pending, key=lambda place: place not in places):
        rivals = alike[sort]
        after = bisect.bisect_left(rivals, line, key=_line)
        if near := [index for index in (after, after - 1) if 0 <= index < len(rivals)]:
            del rivals[min(near, key=lambda index: abs(rivals[index].line - line))]
    return {one for rivals in alike.values() for one in rivals}


def may_change_findings(old: bytes, new: bytes) -> bool:
    """Whether a formatter has moved code near a comment that silences a linter, or has made a line long."""
    pieces = diff.between(diff.plain(old), diff.plain(new))
    rows = diff.lines(new) if pieces else []
    for hunk, was, now in pieces:
        widths = [max((len(row.expandtabs(4).rstrip()) for row in side), default=0) for side in (was, now)]
        near = rows[max(0, hunk.b1 - 1) : hunk.b2 + 1]
        if widths[1] > max(widths[0], _SHORT_LINE) or any(map(_SILENCER.match, near)):
            return True
    return False


def followed(finding: Finding, text: bytes) -> Finding | None:
    """Where a finding stands once its text has been laid out as `text`. None if only its linter can tell."""
    old, new, row = diff.lines(finding.text), diff.lines(text), finding.line - 1
    lead = b"".join(old[row : row + 1])[: finding.column]
    if (
        not lead.isascii()
        or not _without_layout(lead[-1:])
        or _without_layout(finding.text) != _without_layout(text)
    ):
        return None
    first = min(row, text.count(b"\n", 0, diff.common_ends(finding.text, text)[0]))
    wanted = len(_without_layout(b"".join([*old[first:row], lead])))
    counts = enumerate(accumulate(len(_without_layout(line)) for line in new[first:]), first + 1)
    line = next(number for number, count in counts if count >= wanted)
    return finding._replace(line=line, text=text, column=0)


def _without_layout(text: bytes) -> bytes:
    return text.translate(None, b" \t\r\n\\\"'(),;")


def _line(finding: Finding) -> int:
    return finding.line


def kind(finding: Finding) -> tuple[str, str]:
    """Numbers in a message are line numbers or lengths, which change while the finding stays."""
    return finding.code, _NUMBER.sub("", finding.message)


def _applied(fixes: Sequence[Sequence[Replacement]], text: bytes) -> bytes:
    """A fix that touches an earlier one waits for the next pass. Two may share a part, such as an import."""
    taken: list[Replacement] = []  # in order
    for fix in fixes:
        spots = {part: bisect.bisect_left(taken, part) for part in fix}
        fresh = {part: at for part, at in spots.items() if taken[at : at + 1] != [part]}
        near = ((part, other) for part, at in fresh.items() for other in taken[max(0, at - 1) : at + 1])
        if not any(one[0] <= other[1] and other[0] <= one[1] for one, other in near):
            for part in fresh:
                bisect.insort(taken, part)
    ends = [0, *(end for _, end, _ in taken)]
    parts = (text[at:start] + new for at, (start, _, new) in zip(ends, taken, strict=False))
    return b"".join([*parts, text[ends[-1] :]])
