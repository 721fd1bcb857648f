"""Which lines of a text are the agent's."""

import bisect
import re
from collections.abc import Sequence

from blade_hooks.scope import diff

Span = tuple[int, int]  # lines start:end; empty where the agent only deleted
_LAYOUT = b" \t'\";"
_FOREIGN = re.compile(
    rb"[\x80-\xff][0-9\x40-\xff]*"
)  # In some encodings, a letter's later bytes look like ASCII.


def edited(before: bytes, after: bytes) -> list[Span]:
    return [(hunk.b1, hunk.b2) for hunk in diff.compare(before, after)]


def touches(start: int, end: int, spans: Sequence[Span], at_edges: bool = False) -> bool:
    """Whether lines start:end overlap a span. Lying next to it counts for a gap, or if `at_edges`."""
    index = bisect.bisect_left(spans, start, key=lambda span: span[1])
    for first, last in spans[index : index + 3]:
        if (first <= end and start <= last) if at_edges or start == end else (first < end and start < last):
            return True
    return False


def undo(before: bytes, left: bytes, now: bytes) -> bytes:
    """`now` without the edit that turned `before` into `left`. What others have done since then stays.

    A line that was only laid out anew is still the edit's. If others have rewritten most of the edit's
    lines, the rest are no longer taken to be its own either.
    """
    if diff.plain(left) == diff.plain(now):
        return before
    theirs = diff.compare(left.translate(None, _LAYOUT), now.translate(None, _LAYOUT))
    old, lines, spans = diff.lines(before), diff.lines(now), [(hunk.a1, hunk.a2) for hunk in theirs]
    written, standing = 0, 0
    for a1, a2, b1, b2 in reversed(diff.compare(left, before)):
        kept = [diff.moved(n, theirs) for n in range(a1, a2) if not touches(n, n + 1, spans)]
        at = kept[0] if kept else diff.moved(a1, theirs)
        written, standing = written + a2 - a1, standing + len(kept)
        for line in reversed(kept):
            del lines[line : line + 1]
        lines[at:at] = old[b1:b2] if len(kept) == a2 - a1 else ()
    if standing * 2 < written:
        return now
    return b"".join([*(line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]), *lines[-1:]])


def as_encoded(before: bytes, now: bytes) -> bytes:
    """An agent tells the earlier text in UTF-8. Each line that `now` still has gets its bytes from there."""
    old, new = diff.lines(diff.plain(before)), diff.lines(diff.plain(now))
    hunks = diff.hunks(*([_FOREIGN.sub(b"?", line) for line in side] for side in (new, old)))
    return diff.apply([diff.Piece(hunk, [], old[hunk.b1 : hunk.b2]) for hunk in hunks], new)


def spelled_out(before: bytes, now: bytes, command: bytes) -> bool:
    """Whether the edit adds text, and a shell command holds every line of it, however it is quoted."""
    quoting = b" \t\r\n\\'\""
    pieces, command = diff.between(diff.plain(before), diff.plain(now)), command.translate(None, quoting)
    added = {line.translate(None, quoting) for piece in pieces for line in piece.new}
    return any(added) and all(line in command for line in added)
