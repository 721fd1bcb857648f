"""`scope: edited`: keeping only those changes of a formatter that touch the agent's lines."""

import bisect
from collections.abc import Callable, Iterator, Sequence

from blade_hooks.scope import changes, diff
from blade_hooks.scope.diff import Hunk

Span = tuple[int, int]  # lines start:end; empty where the agent only deleted


def edited_spans(before: bytes, after: bytes) -> list[Span]:
    return [(hunk.b1, hunk.b2) for hunk in diff.compare(before, after)]


def touches(start: int, end: int, spans: Sequence[Span], at_edges: bool = False) -> bool:
    """Whether lines start:end overlap a span. Meeting it counts for a gap, or if `at_edges`."""
    index = bisect.bisect_left(spans, start, key=lambda span: span[1])
    for first, last in spans[index : index + 3]:
        if (first <= end and start <= last) if at_edges or start == end else (first < end and start < last):
            return True
    return False


def narrow(
    before: bytes, agent: bytes, whole: bytes, format: Callable[[bytes], bytes | None]
) -> bytes | None:
    """The text to write, or None if no part can be proved.

    `whole` is format(agent), and `format` gives None where it fails.
    """
    if whole == agent or not before.strip():
        return whole
    spans = edited_spans(before, agent)
    if all(_within(piece.hunk, spans) for piece in diff.between(agent, whole)):
        return whole
    if format(before) == before:  # it was clean, so every change follows from the edit
        return whole
    a, b = diff.lines(agent), diff.lines(_with_line_ends_of(agent, whole))
    found = changes.split(a, b, lambda start, end: touches(start, end, spans))
    tried = set()
    for reach, with_moves in _widening(a, spans):
        kept = [c for c in found if (with_moves and not c.layout_only) or _reached(c, reach, a, b)]
        candidate = _apply(sorted(hunk for change in kept for hunk in change.hunks), a, b)
        # Part of a formatter's work can break the syntax. The proof: it must still format to the same bytes.
        if candidate in (agent, whole) or (candidate not in tried and format(candidate) == whole):
            return candidate
        tried.add(candidate)
    return None


def _within(hunk: Hunk, spans: Sequence[Span]) -> bool:
    index = bisect.bisect_right(spans, hunk.a1, key=lambda span: span[0]) - 1
    return index >= 0 and hunk.a2 <= spans[index][1]


def _reached(change: changes.Change, spans: Sequence[Span], a: Sequence[bytes], b: Sequence[bytes]) -> bool:
    for a1, a2, b1, b2 in change.hunks:
        spacing = not b"".join((*a[a1:a2], *b[b1:b2])).strip()
        if (a1 < a2 or len(change.hunks) == 1) and touches(a1, a2, spans, at_edges=spacing):
            return True
    return False


def _with_line_ends_of(model: bytes, text: bytes) -> bytes:
    """A few formatted lines must not leave the file with two kinds of line end."""
    if model.count(b"\r\n") * 2 > model.count(b"\n"):
        return text if b"\r\n" in text else text.replace(b"\n", b"\r\n")
    return text.replace(b"\r\n", b"\n") if b"\r\n" not in model else text


def _apply(hunks: Sequence[Hunk], a: Sequence[bytes], b: Sequence[bytes]) -> bytes:
    out: list[bytes] = []
    position = 0
    for a1, a2, b1, b2 in hunks:
        out += [*a[position:a1], *b[b1:b2]]
        position = a2
    return b"".join([*out, *a[position:]])


def _indent(line: bytes) -> int | None:
    return len(line) - len(line.lstrip()) if line.strip() else None


def _widening(lines: Sequence[bytes], spans: list[Span]) -> Iterator[tuple[list[Span], bool]]:
    """The agent's lines; then the block around them, the next one out, and the top-level statement."""
    yield spans, False
    for levels in (1, 2, 1000):
        wider: list[Span] = []
        for span in spans:
            if wider and span[1] <= wider[-1][1]:
                continue
            start, end = _enclosing(lines, span, levels)
            while wider and start <= wider[-1][1]:
                start = min(start, wider.pop()[0])
            wider.append((start, end))
        yield wider, False
    yield wider, True


def _enclosing(lines: Sequence[bytes], span: Span, levels: int) -> Span:
    start, end = max(0, span[0] - (span[0] == span[1])), min(len(lines), span[1] + (span[0] == span[1]))

    def inner(index: int, depth: int) -> bool:
        indent = _indent(lines[index])
        return indent is None or indent >= depth or lines[index].lstrip().startswith((b"#", b")", b"]", b"}"))

    depth = min((i for i in map(_indent, lines[start:end]) if i is not None), default=1)
    for _ in range(levels):
        while start > 0 and depth and inner(start - 1, depth):
            start -= 1
        while end < len(lines) and inner(end, depth or 1):
            end += 1
        if not depth or not start:
            break
        start -= 1  # the line that opens the block
        depth = _indent(lines[start]) or 0
    return start, end
