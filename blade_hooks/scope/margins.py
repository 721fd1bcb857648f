"""Keeping formatted lines level with their siblings, in a file that indents in its own way."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise

from blade_hooks.scope.changes import Change, essence
from blade_hooks.scope.lines import Span

_NEIGHBOURS = 12  # indented lines on each side of an edit that show how the file indents there
_OPENERS = (b"{", b"[", b"(", b":")
_BULLET = re.compile(rb"[*+-] +")


def margin(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _step(lines: Sequence[bytes]) -> bytes:
    """What a text most often adds to the margin after a line that opens a block."""
    pairs = (map(margin, pair) for pair in pairwise(lines) if pair[0].rstrip().endswith(_OPENERS))
    steps = Counter(inner[len(outer) :] for outer, inner in pairs if inner.startswith(outer))
    del steps[b""]
    return max(steps, key=steps.__getitem__, default=b"    ")


class Margins:
    """`a` is the agent's text, `b` is the formatter's, and `changes` lead from one to the other."""

    def __init__(self, a: Sequence[bytes], b: Sequence[bytes], changes: Sequence[Change]) -> None:
        self.a, self.b = a, b
        starts = ((h.a1, h.b1) for change in changes for h in change.hunks if h.a1 < h.a2 and h.b1 < h.b2)
        written = ((i, j) for i, j in starts if a[i].strip() and b[j].strip())
        self.shifted = {i for i, j in written if margin(a[i]) != margin(b[j])}
        self.steps = (_step(b), _step(a)) if self.shifted else (b"", b"")

    def _firsts(self, change: Change) -> tuple[bytes, ...]:
        """The change's first line before and after, or nothing if either side has no text."""
        old = next((line for h in change.hunks for line in self.a[h.a1 : h.a2] if line.strip()), None)
        new = next((line for h in change.hunks for line in self.b[h.b1 : h.b2] if line.strip()), None)
        return (old, new) if old and new else ()

    def differ_around(self, span: Span) -> bool:
        """Whether the formatter would also shift the lines next to the agent's, or many others."""
        elsewhere = len(self.shifted) - len(self.shifted.intersection(range(*span)))
        if elsewhere > (_NEIGHBOURS if self.steps[0] == self.steps[1] else 0):
            return True
        for side in (range(span[0] - 1, -1, -1), range(span[1], len(self.a))) if self.shifted else ():
            if self.shifted.intersection(islice((n for n in side if margin(self.a[n])), _NEIGHBOURS)):
                return True
        return False

    def kept(self, change: Change, old: Sequence[bytes], new: Sequence[bytes]) -> list[bytes]:
        """The new lines of one of the change's hunks, with the margin and the bullet that the agent used."""
        if not (firsts := self._firsts(change)):
            return list(new)
        ours, theirs = map(margin, firsts)
        bullets = [_BULLET.match(line.lstrip()) for line in firsts]
        # If the lines are broken as they were, each keeps its own margin. That also spares a docstring.
        same_breaks = list(map(essence, old)) == list(map(essence, new))
        levelled = []
        for index, line in enumerate(new):
            own, body = margin(line), line.lstrip(b" \t")
            if line is firsts[1] and bullets[0] and bullets[1]:
                body = bullets[0][0] + body[bullets[1].end() :]
            if same_breaks and body.strip():
                levelled.append(margin(old[index]) + body)
            elif not body.strip() or (line is not firsts[1] and line in old):  # as in a multi-line string
                levelled.append(line)
            elif own.startswith(theirs):
                levelled.append(ours + own[len(theirs) :].replace(*self.steps) + body)
            else:
                levelled.append(ours[: -len(theirs[len(own) :].replace(*self.steps))] + body)
        return levelled
