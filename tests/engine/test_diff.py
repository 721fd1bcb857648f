import random

from blade_hooks.scope import changes, diff

LINES = [
    b"a\n",
    b"b = 1\n",
    b"b=1\n",
    b"\n",
    b"f(\n",
    b")\n",
    b"  x,\n",
    b"if a {\n",
    b"}\n",
    b'"""\n',
    b"a\r\n",
    b"end",
]


def test_hunks_and_changes_always_add_up_to_the_new_text():
    rng = random.Random(0)
    for _ in range(3000):
        old, new = (b"".join(rng.choices(LINES, k=rng.randint(0, 12))) for _ in range(2))
        a, b = diff.lines(old), diff.lines(new)
        assert diff.apply(diff.between(old, new), a) == new
        found = changes.split(a, b, lambda *_: rng.random() < 0.3)
        hunks = sorted(hunk for change in found for hunk in change.hunks)
        assert diff.apply([diff.Piece(hunk, [], b[hunk.b1 : hunk.b2]) for hunk in hunks], a) == new
