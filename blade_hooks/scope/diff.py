"""Line diffs in time that follows the size of the text."""

import bisect
import io
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

_LARGEST_SEARCH = 250_000  # pairs of lines that difflib may compare where no line is unique


class Hunk(NamedTuple):
    """Lines a1:a2 of one text become lines b1:b2 of the other."""

    a1: int
    a2: int
    b1: int
    b2: int


def lines(text: bytes) -> list[bytes]:
    return io.BytesIO(text).readlines()


def plain(text: bytes) -> bytes:
    """The text to compare. Agents give a file's earlier text without its BOM or its carriage returns."""
    text = text.removeprefix(b"\xef\xbb\xbf")
    text = text.replace(b"\r\n", b"\n") if b"\r" in text else text
    return text if text.endswith(b"\n") or not text else text + b"\n"


def is_crlf(text: bytes) -> bool:
    return b"\r" in text and 0 < text.count(b"\r\n") == text.count(b"\n")


class Piece(NamedTuple):
    """A hunk with its lines."""

    hunk: Hunk
    old: list[bytes]
    new: list[bytes]


def _common(size: int, alike: Callable[[int, int], bool]) -> int:
    low = 0
    while low < size:
        middle = (low + size + 1) // 2
        low, size = (middle, size) if alike(low, middle) else (low, middle - 1)
    return low


def between(old: bytes, new: bytes) -> list[Piece]:
    """Only the stretch that differs is split into lines, so a small edit to a large file costs little."""
    size, m, n = min(len(old), len(new)), len(old), len(new)
    start = old.rfind(b"\n", 0, _common(size, lambda i, j: old[i:j] == new[i:j])) + 1
    tail = _common(size - start, lambda i, j: old[m - j : m - i] == new[n - j : n - i])
    tail = m - (old.find(b"\n", m - tail) + 1 or m)
    a, b, above = lines(old[start : m - tail]), lines(new[start : n - tail]), old.count(b"\n", 0, start)
    return [Piece(Hunk(*(k + above for k in h)), a[h.a1 : h.a2], b[h.b1 : h.b2]) for h in hunks(a, b)]


def compare(old: bytes, new: bytes) -> list[Hunk]:
    """The hunks between two texts, whatever their line ends."""
    return [piece.hunk for piece in between(plain(old), plain(new))]


def hunks(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Hunk]:
    """A patience diff: anchor on lines that stand once on each side, and repeat between the anchors."""
    found, pending = [], [Hunk(0, len(a), 0, len(b))]
    while pending:
        a1, a2, b1, b2 = pending.pop()
        while a1 < a2 and b1 < b2 and a[a1] == b[b1]:
            a1, b1 = a1 + 1, b1 + 1
        while a1 < a2 and b1 < b2 and a[a2 - 1] == b[b2 - 1]:
            a2, b2 = a2 - 1, b2 - 1
        anchors = list(_anchors(a[a1:a2], b[b1:b2])) if a1 < a2 and b1 < b2 else []
        if not anchors and (a1 < a2 or b1 < b2):
            found.append(Hunk(a1, a2, b1, b2))
        elif anchors:
            i, j = a1, b1
            for x, y in [*anchors, (a2 - a1, b2 - b1)]:
                if a1 + x > i or b1 + y > j:
                    pending.append(Hunk(i, a1 + x, j, b1 + y))
                i, j = a1 + x + 1, b1 + y + 1
    return sorted(found)


def _anchors(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    in_a, in_b = Counter(a), Counter(b)
    place = {line: j for j, line in enumerate(b) if in_b[line] == 1 == in_a[line]}
    if place:
        yield from _rising([(i, place[line]) for i, line in enumerate(a) if line in place])
    elif in_a.keys() & in_b.keys() and len(a) * len(b) <= _LARGEST_SEARCH:
        import difflib

        for i, j, size in difflib.SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks():
            yield from ((i + k, j + k) for k in range(size))
    elif len(a) == len(b):
        yield from ((k, k) for k in range(len(a)) if a[k] == b[k])


def _rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest run of pairs that rises in both members."""
    tops: list[int] = []
    last: list[int] = []
    before = []
    for index, (_, j) in enumerate(pairs):
        pile = bisect.bisect_left(tops, j)
        tops[pile : pile + 1], last[pile : pile + 1] = [j], [index]
        before.append(last[pile - 1] if pile else -1)
    run, index = [], last[-1]
    while index >= 0:
        run.append(pairs[index])
        index = before[index]
    return run[::-1]


def moved(line: int, changes: Sequence[Hunk]) -> int:
    """Where a line of one text (from 0) stands in the other."""
    index = bisect.bisect_right(changes, line, key=lambda hunk: hunk.a1) - 1
    if index < 0:
        return line
    a1, a2, b1, b2 = changes[index]
    return line + b2 - a2 if line >= a2 else min(b1 + line - a1, max(b1, b2 - 1))
