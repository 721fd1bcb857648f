"""Cutting a formatter's work down to the layout of the agent's lines."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from blade_hooks.scope import changes, diff, lines, meaning
from blade_hooks.scope.changes import Change
from blade_hooks.scope.diff import Hunk
from blade_hooks.scope.lines import Span
from blade_hooks.scope.margins import Margins, margin


class Kept(NamedTuple):
    text: bytes | None  # None if no part of the work could be shown to be safe
    held_a_fix: bool = False


def narrow(
    suffix: str, before: bytes, agent: bytes, whole: bytes, format: Callable[[bytes], bytes | None]
) -> Kept:
    """`whole` is format(agent), and `format` gives None where it fails."""
    spans, held = lines.edited(before, agent) if before.strip() else [], False
    confined = not before.strip() or all(_within(piece.hunk, spans) for piece in diff.between(agent, whole))
    if confined or format(before) == before:  # in a file that was clean, every change follows from the edit
        if meaning.is_layout(suffix, agent, whole):
            return Kept(whole)
        spans, held = [(0, agent.count(b"\n") + 1)], True
    tried = set()
    for candidate, keeps_margins in _candidates(agent, _with_line_ends_of(agent, whole), spans):
        if candidate == agent:
            return Kept(agent, held)
        if candidate in tried:
            continue
        same, reworded = meaning.same(suffix, agent, candidate), meaning.word_changes(agent, candidate)
        held |= bool(reworded) and not same
        if same is None and suffix in meaning.PARSERS and not keeps_margins:
            continue  # indentation may carry meaning here, and our parser is too old for this file
        tried.add(candidate)
        # Where no parser has settled it, the part must at least format to the same bytes as the whole.
        plausible = not reworded if same is None else same
        if plausible and ((same and not reworded) or format(candidate) == whole):
            return Kept(candidate, held)
    return Kept(None, held)


def _candidates(agent: bytes, whole: bytes, spans: list[Span]) -> Iterator[tuple[bytes, bool]]:
    """Texts with a part of the changes, best first, and whether every statement has kept its margin.

    A part can fail because the formatter changed two distant lines together, as in adding a pair of
    brackets. So the block around the agent's lines is tried next, and then the one around that.
    """
    a, b = diff.lines(agent), diff.lines(whole)
    found = changes.split(a, b, lambda start, end: lines.touches(start, end, spans))
    margins = Margins(a, b, found)
    for levels in (0, 1, 2):
        reach = _widened(a, spans, levels)
        reached = [change for change in found if _reached(change, reach, a, b)]
        oddly_indented = [span for span in reach if levels or margins.differ_around(span)]
        for only_layout in (False, True):
            kept = _only_layout(reached, a, b) if only_layout else reached
            yield _with(kept, oddly_indented, margins), oddly_indented == reach
            yield _with(kept, reach, margins), True


def _with(kept: Sequence[Change], keep_margins: Sequence[Span], margins: Margins) -> bytes:
    a, b, pieces = margins.a, margins.b, []
    for change in kept:
        for hunk in change.hunks:
            old, new = list(a[hunk.a1 : hunk.a2]), list(b[hunk.b1 : hunk.b2])
            new = margins.kept(change, old, new) if _reached(change, keep_margins, a, b) else new
            pieces.append(diff.Piece(hunk, old, new))
    return diff.apply(sorted(pieces), a)


def _only_layout(found: Sequence[Change], a: Sequence[bytes], b: Sequence[bytes]) -> list[Change]:
    """Without the changes to what the text says, and without the blank lines that came with them."""

    def rewords(hunk: Hunk) -> bool:
        return bool(meaning.word_changes(b"".join(a[hunk.a1 : hunk.a2]), b"".join(b[hunk.b1 : hunk.b2])))

    others = sorted(h[:2] for one in found for h in one.hunks if not one.same_essence or rewords(h))
    return [one for one in found if one.same_essence and not _reached(one, others, a, b)]


def _within(hunk: Hunk, spans: Sequence[Span]) -> bool:
    index = bisect.bisect_right(spans, hunk.a1, key=lambda span: span[0]) - 1
    return index >= 0 and hunk.a2 <= spans[index][1]


def _reached(change: Change, spans: Sequence[Span], a: Sequence[bytes], b: Sequence[bytes]) -> bool:
    """Blank lines count when they lie next to a span. A moved line counts only by where it comes from."""
    for a1, a2, b1, b2 in change.hunks:
        spacing = not b"".join((*a[a1:a2], *b[b1:b2])).strip()
        if (a1 < a2 or len(change.hunks) == 1) and lines.touches(a1, a2, spans, at_edges=spacing):
            return True
    return False


def _with_line_ends_of(model: bytes, text: bytes) -> bytes:
    """A few formatted lines must not leave the file with two kinds of line end."""
    if model.count(b"\r\n") * 2 > model.count(b"\n"):
        return text if b"\r\n" in text else text.replace(b"\n", b"\r\n")
    return text.replace(b"\r\n", b"\n") if b"\r\n" not in model else text


def _widened(text: Sequence[bytes], spans: list[Span], levels: int) -> list[Span]:
    wider: list[Span] = []
    for span in spans if levels else ():
        if not wider or span[1] > wider[-1][1]:
            start, end = _enclosing(text, span, levels)
            while wider and start <= wider[-1][1]:
                start = min(start, wider.pop()[0])
            wider.append((start, end))
    return wider or spans


def _enclosing(text: Sequence[bytes], span: Span, levels: int) -> Span:
    start, end = max(0, span[0] - (span[0] == span[1])), min(len(text), span[1] + (span[0] == span[1]))

    def inner(line: bytes, depth: int) -> bool:
        return len(margin(line)) >= depth or line.strip()[:1] in (b"", b"#", b")", b"]", b"}")

    depth = min((len(margin(line)) for line in text[start:end] if line.strip()), default=1)
    for _ in range(levels):
        while start > 0 and depth and inner(text[start - 1], depth):
            start -= 1
        while end < len(text) and inner(text[end], depth or 1):
            end += 1
        if not depth or not start:
            break
        start -= 1  # the line that opens the block
        depth = len(margin(text[start]))
    return start, end
