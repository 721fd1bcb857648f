"""Splitting a formatter's work into the smallest changes that can be kept or dropped on their own.

A line diff is too coarse: in an unformatted file, neighbouring statements run together into one hunk.
So statements are lined up by their essence: their text without the white space, quotes and marks that
formatters add and remove.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from blade_hooks.scope import diff
from blade_hooks.scope.diff import Hunk

_LAYOUT = b" \t\r\n\f\"'`(),;*_-\\\xef\xbb\xbf"
_BRACKET = re.compile(rb"""\\.|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|(?:^|\s)(?:#|//).*|([][(){}])""")
_OPENS_BLOCK = re.compile(rb"\{\s*(?://.*|/\*.*\*/)?$")
_MAY_GO_ON = re.compile(rb"[([{\\]")
_LONGEST_STATEMENT = 40  # lines; a longer one is taken line by line


class Statement(NamedTuple):
    start: int
    end: int
    essence: bytes


Pair = tuple[list[Statement], list[Statement]]


class Change(NamedTuple):
    hunks: list[Hunk]  # a moved line has two: where it leaves and where it arrives
    same_essence: bool


def essence(text: bytes) -> bytes:
    return text.translate(None, _LAYOUT).lower()


@lru_cache(maxsize=50_000)
def _read(line: bytes) -> tuple[int, int, bool, bool]:
    """How many open brackets a line closes, how many it leaves open, and whether it opens a block or goes on.

    It is remembered, as each edit of a large unformatted file meets nearly the same lines again.
    """
    closes, opens, line = 0, 0, line.rstrip()
    for bracket in filter(None, _BRACKET.findall(line)):
        if bracket in b"([{":
            opens += 1
        elif opens:
            opens -= 1
        else:
            closes += 1
    return closes, opens, bool(_OPENS_BLOCK.search(line)), line.endswith(b"\\")


def _continues(lines: Sequence[bytes], start: int) -> int:
    """The end of the statement at `start`. A line that ends in { opens a block, whose lines stand alone."""
    depth = 0
    for index in range(start, min(start + _LONGEST_STATEMENT, len(lines))):
        line = lines[index]
        closes, opens, opens_block, goes_on = _read(line) if len(line) < 200 else _read.__wrapped__(line)
        depth = max(depth - closes, 0) + opens
        if opens_block or not (depth or goes_on):
            return index + 1
    return start + 1


def _statements(lines: Sequence[bytes]) -> list[Statement]:
    found: list[Statement] = []
    start = 0
    while start < len(lines):
        stop = _continues(lines, start) if _MAY_GO_ON.search(lines[start]) else start + 1
        if said := essence(lines[start] if stop == start + 1 else b"".join(lines[start:stop])):
            found.append(Statement(start, stop, said))
        elif found and lines[start].strip():  # a lone ")" or quote
            found[-1] = found[-1]._replace(end=stop)
        start = stop
    return found


def _pairs(
    old: list[Statement], new: list[Statement], loose: Callable[[Statement], bool] | None
) -> Iterator[Pair]:
    """Runs of statements that correspond, in order. One side is empty for a removal or an addition.

    When two statements swap places, either could be called the one that moved. The `loose` ones, which
    are the agent's, are lined up last, so that it is they that move.
    """
    i = j = 0
    essences = [None if loose and loose(one) else one.essence for one in old]
    ends = Hunk(len(old), len(old), len(new), len(new))
    for a1, a2, b1, b2 in [*diff.hunks(essences, [one.essence for one in new]), ends]:
        yield from (([old[i + k]], [new[j + k]]) for k in range(a1 - i))
        yield from _pairs(old[a1:a2], new[b1:b2], None) if loose else _regrouped(old[a1:a2], new[b1:b2])
        i, j = a2, b2


def _same_start(old: Sequence[Statement], new: Sequence[Statement], step: int) -> tuple[int, int] | None:
    """How many statements from each side (backwards for step -1) spell the same, as when one is split."""
    left = right = b""
    i = j = 0
    while left != right or not left:
        if len(left) <= len(right) and i < len(old):
            left, i = left + old[i].essence[::step], i + 1
        elif len(left) > len(right) and j < len(new):
            right, j = right + new[j].essence[::step], j + 1
        else:
            return None
        if not (left.startswith(right) or right.startswith(left)):
            return None
    return i, j


def _regrouped(old: list[Statement], new: list[Statement]) -> Iterator[Pair]:
    i = j = 0
    while found := _same_start(old[i : i + 500], new[j : j + 500], 1):
        yield old[i : i + found[0]], new[j : j + found[1]]
        i, j = i + found[0], j + found[1]
    old, new, tail = old[i:], new[j:], []
    while found := _same_start(old[:-500:-1], new[:-500:-1], -1):
        tail.append((old[-found[0] :], new[-found[1] :]))
        del old[-found[0] :], new[-found[1] :]
    if old or new:
        yield old, new
    yield from reversed(tail)


def _spelling(statements: list[Statement]) -> bytes:
    return statements[0].essence if len(statements) == 1 else b"".join([one.essence for one in statements])


def _finest(pairs: list[Pair]) -> Iterator[Pair]:
    """Split each run whose essence changed into single statements, if they moved or match one to one."""
    same = [_spelling(old) == _spelling(new) for old, new in pairs]
    altered = [pair for pair, is_same in zip(pairs, same, strict=True) if not is_same]
    moved = {s.essence for old, _ in altered for s in old} & {s.essence for _, new in altered for s in new}
    for (old, new), is_same in zip(pairs, same, strict=True):
        if is_same:
            yield old, new
        elif not old or not new or any(one.essence in moved for one in (*old, *new)):
            yield from (([], [one]) for one in new)
            yield from (([one], []) for one in old)
        elif len(old) == len(new):
            yield from (([one], [other]) for one, other in zip(old, new, strict=True))
        else:
            yield old, new


def split(a: Sequence[bytes], b: Sequence[bytes], edited: Callable[[int, int], bool]) -> list[Change]:
    """The changes from `a` to `b`. Together they are all of it. `edited` tells the agent's lines in `a`."""
    plain: list[Hunk] = []
    altered: list[Hunk] = []
    i = j = 0
    pairs = _pairs(_statements(a), _statements(b), lambda one: edited(one.start, one.end))
    for old, new in _finest(list(pairs)):
        a1, a2 = (old[0].start, old[-1].end) if old else (i, i)
        b1, b2 = (new[0].start, new[-1].end) if new else (j, j)
        if not old:  # an addition goes after the blank lines that both sides have, and brings the rest along
            while j < b1 and i < len(a) and a[i] == b[j]:
                i, j = i + 1, j + 1
            a1, a2, b1 = i, i, j
        elif i == a1 and altered and altered[-1] == (i, i, altered[-1].b1, j):  # and the blank lines after it
            altered[-1], j = altered[-1]._replace(b2=b1), b1
        if a[i:a1] != b[j:b1]:
            plain.append(Hunk(i, a1, j, b1))
        if _spelling(old) != _spelling(new):
            altered.append(Hunk(a1, a2, b1, b2))
        elif a[a1:a2] != b[b1:b2]:
            plain.append(Hunk(a1, a2, b1, b2))
        i, j = a2, b2
    if a[i:] != b[j:]:
        plain.append(Hunk(i, len(a), j, len(b)))
    return [*(Change([hunk], True) for hunk in plain), *(Change(g, False) for g in _linked(altered, a, b))]


def _linked(hunks: list[Hunk], a: Sequence[bytes], b: Sequence[bytes]) -> list[list[Hunk]]:
    """Group hunks where one gains what another loses: half of a move would lose or double a line."""
    leader = list(range(len(hunks)))

    def group(index: int) -> int:
        while leader[index] != index:
            leader[index] = index = leader[leader[index]]
        return index

    sides = [(b"".join(a[h.a1 : h.a2]), b"".join(b[h.b1 : h.b2])) for h in hunks]
    unsettled = set(range(len(hunks)))
    # First whole statements that moved; then, among the rest, single words.
    for whole in (True, False):
        lost, gained = defaultdict(list), defaultdict(list)
        for index in unsettled:
            old, new = (_parts(side, whole) for side in sides[index])
            for part in old - new:
                lost[part].append(index)
            for part in new - old:
                gained[part].append(index)
        for part in lost.keys() & gained.keys():
            for index in (*lost[part], *gained[part]):
                leader[group(index)] = group(lost[part][0])
        open_ends = lost.keys() ^ gained.keys()
        unsettled = {index for part in open_ends for index in (*lost.get(part, ()), *gained.get(part, ()))}
    groups = defaultdict(list)
    for index, hunk in enumerate(hunks):
        groups[group(index)].append(hunk)
    return list(groups.values())


def _parts(text: bytes, whole: bool) -> set[bytes]:
    if not whole:
        return set(re.findall(rb"[\w\x80-\xff]+", text.lower()))
    return {statement.essence for statement in _statements(diff.lines(text))}
