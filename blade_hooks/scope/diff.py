"""Line diffs."""

import bisect
import io
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple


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


class Piece(NamedTuple):
    """A hunk with its lines."""

    hunk: Hunk
    old: list[bytes]
    new: list[bytes]


def _common(size: int, alike: Callable[[int, int], bool]) -> int:
    """The length of the longest start on which two sequences agree, found by halving."""
    low = 0
    while low < size:
        middle = (low + size + 1) // 2
        low, size = (middle, size) if alike(low, middle) else (low, middle - 1)
    return low


def common_ends(old: bytes, new: bytes) -> tuple[int, int]:
    """How many bytes the texts share at their start and at their end, in whole lines."""
    size, m, n = min(len(old), len(new)), len(old), len(new)
    head = old.rfind(b"\n", 0, _common(size, lambda i, j: old[i:j] == new[i:j])) + 1
    tail = _common(size - head, lambda i, j: old[m - j : m - i] == new[n - j : n - i])
    return head, m - (old.find(b"\n", m - tail) + 1 or m)


@lru_cache(maxsize=4)  # The log, the model and the user are each told of the same change.
def between(old: bytes, new: bytes) -> Sequence[Piece]:
    """Only the stretch that differs is split into lines, so a small edit to a large file costs little."""
    head, tail = common_ends(old, new)
    a, b = (lines(text[head : len(text) - tail]) for text in (old, new))
    above = old.count(b"\n", 0, head)
    return [Piece(Hunk(*(k + above for k in h)), a[h.a1 : h.a2], b[h.b1 : h.b2]) for h in hunks(a, b)]


def compare(old: bytes, new: bytes) -> list[Hunk]:
    """The hunks between two texts, whatever their line ends."""
    return [piece.hunk for piece in between(plain(old), plain(new))]


def hunks(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Hunk]:
    if set(a).isdisjoint(b):
        return [Hunk(0, len(a), 0, len(b))] if a or b else []
    from rapidfuzz.distance import Indel  # slow to import, and most edits end above

    found, i, j = [], 0, 0
    for block in Indel.opcodes(a, b).as_matching_blocks():
        if (block.a, block.b) != (i, j):
            found.append(Hunk(i, block.a, j, block.b))
        i, j = block.a + block.size, block.b + block.size
    return found


def moved(line: int, changes: Sequence[Hunk]) -> int:
    """Where a line of one text (from 0) stands in the other."""
    index = bisect.bisect_right(changes, line, key=lambda hunk: hunk.a1) - 1
    if index < 0:
        return line
    a1, a2, b1, b2 = changes[index]
    return line + b2 - a2 if line >= a2 else min(b1 + line - a1, max(b1, b2 - 1))


def apply(pieces: Sequence[Piece], text: Sequence[bytes]) -> bytes:
    out: list[bytes] = []
    position = 0
    for hunk, _, new in pieces:
        out += [*text[position : hunk.a1], *new]
        position = hunk.a2
    return b"".join([*out, *text[position:]])


def most_alike(text: bytes, others: Sequence[bytes]) -> bytes:
    """The one that shares most of the text's lines, if that is at least half of them. Else an empty text."""
    own = set(text.splitlines())
    best = max(others[:200], key=lambda other: len(own.intersection(other.splitlines())), default=b"")
    return best if 2 * len(own.intersection(best.splitlines())) >= len(own) else b""
