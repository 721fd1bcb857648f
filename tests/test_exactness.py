"""The short form of `scripts/benchmark exactness`, and proof that each of its oracles can fail."""

import pytest

from benchmarks.exactness import oracles, verdicts
from benchmarks.exactness.projects import PROJECTS
from benchmarks.exactness.turns import Played, Turn
from tests.space import BIN


@pytest.mark.parametrize("name", PROJECTS)
def test_seeded_edits(name):
    # No repository is given, since a history that grows would change the edits.
    counts, failures = verdicts.run(name, 10, seed=0, program=BIN / "blade-hooks", repositories=[])
    assert failures == [] and counts["Edits"] >= 10
    assert counts["Lines changed"] <= counts["By whole-file tools"]


TREE, COMMENT, LEVEL, BROKEN = "tree changed", "comment lost or doubled", "not level", "does not compile"
GO = "package a\n\nfunc f() {\n%s}\n"
LAYOUTS = {
    ".py": [
        ("import b, a\ndef f( ):\n\t' Doc '\n", 'import a\nimport b\ndef f():\n    """Doc"""\n', None),
        ("if a:\n\tb\n\tc\n", "if a:\n        b\n\tc\n", BROKEN),
        ("def f():\n  a; return\n", "def f():\n  a\nreturn\n", BROKEN),
        ("if a:\n  b\n  c\n", "if a:\n  b\nc\n", TREE),
        ("import a\nimport b\n", "import a\n", TREE),
        ("import b\nc\nimport a\n", "import a\nimport b\nc\n", TREE),
        ("a = 'b  c'\n", "a = 'b c'\n", TREE),
        ("a  # note\n", "a\n", COMMENT),
        ("a = [\n  1,\n  2,\n]\n", "a = [\n  1,\n    2,\n]\n", LEVEL),
    ],
    ".ts": [
        ("f({'a':(1)}, b=>'c')", 'f({ a: 1 }, (b) => "c");\n', None),
        ("f();", "f(;", BROKEN),
        ("f('✔');", "f('√');", TREE),
        ("let a = 1;", "const a = 1;", TREE),
        ("import { A } from 'a';", "import type { A } from 'a';", TREE),
        ("(a || b) && c;", "a || b && c;", TREE),
        ("f(/* note */);", "f();", COMMENT),
        ("{\n    a;\n    b;\n}", "{\n    a;\n  b;\n}", LEVEL),
        ("{\n    {\n        a;\n    }\n}", "{\n    {\n  a;\n    }\n}", LEVEL),
    ],
    ".go": [
        (GO % "  if (a) { b( ) }\n", GO % "\tif a {\n\t\tb()\n\t}\n", None),
        (GO % "a()\n", GO % "a(\n", BROKEN),
        (GO % "a := 1\n", GO % "a = 1\n", TREE),
        ('package a\nimport ("b"; "c")\n', 'package a\nimport ("b")\n', TREE),
        (GO % "a() // note\n", GO % "a()\n", COMMENT),
        (GO % "  a()\n  b()\n", GO % "  a()\n\tb()\n", LEVEL),
    ],
    ".json": [
        ('{"a":[1,2]}', '{\n  "a": [1, 2]\n}\n', None),
        ("[1]", "[1,]", BROKEN),
        ("[1]", "[true]", TREE),
        ('{\n    "a": 1,\n    "b": 2\n}', '{\n    "a": 1,\n  "b": 2\n}', LEVEL),
    ],
    ".yaml": [
        ("a:\n    - 'b'  # note\n", 'a:\n  - "b" # note\n', None),
        ("a:\n    b: 1\n    c: 2\n", "a:\n    b: 1\n  c: 2\n", BROKEN),
        ("a:\n  b:\n    c: 1\n", "a:\n  b:\n  c: 1\n", TREE),
        ("a: 'no'\n", "a: no\n", TREE),
        ("a: 1  # note\n", "a: 1\n", COMMENT),
    ],
    ".md": [
        ("* *a*\n* b  c\n", "- _a_\n- b c\n", None),
        ("```\n```\n", "```\n\n```\n", None),
        ("```\na  b\n```\n", "```\na b\n```\n", TREE),
        ("* a\n* b\n", "* a\n- b\n", TREE),
        ("a\n\n<!-- note -->\n", "a\n", TREE),
        ("---\na: 1\n---\n", "---\na: 2\n---\n", TREE),
    ],
}


@pytest.mark.parametrize("suffix", LAYOUTS)
def test_the_layout_oracles_can_fail(suffix):
    cases = LAYOUTS[suffix]
    readings = oracles.read(suffix, [text for case in cases for text in case[:2]])
    assert [(old, new, oracles.layout_fault(old, new, readings)) for old, new, _ in cases] == cases


ERROR, REMOVED = "new undefined name or type error", "old unused name removed"
FIXES = {
    ".py": [
        ("", "import os\n", "", None),
        ("", "import os\nos.sep\n", "os.sep\n", ERROR),
        ("", "a: int = 1\n", "a: str = 1\n", ERROR),
        ("import os\n", "import os\na = 1\n", "a = 1\n", REMOVED),
    ],
    ".ts": [
        ("", "import { A } from 'a';", "", None),
        ("", "import { A } from 'a'; new A();", "new A();", ERROR),
        ("", "import { A } from 'a'; new A();", "import type { A } from 'a'; new A();", ERROR),
        ("", "let a = 1; a += 1;", "const a = 1; a += 1;", ERROR),
        ("import { A } from 'a';", "import { A } from 'a'; 1;", "1;", REMOVED),
    ],
}


@pytest.mark.parametrize("suffix", FIXES)
def test_the_fix_oracles_can_fail(suffix):
    cases = FIXES[suffix]
    names = oracles.names(suffix, [text for case in cases for text in case[:3]])
    assert [(*texts, oracles.fix_fault(*map(names.get, texts))) for *texts, _ in cases] == cases


def test_a_hook_that_does_nothing_or_too_much_is_noticed(space):
    def turn(before, meant, made, final, crash=""):
        return Turn("single", "", [before, meant]), Played([(meant, made)], final, crash)

    pairs = [
        turn("a = 1\n", "a = 1\nb=2\n", "a = 1\nb=2\n", "a = 1\nb=2\n"),
        turn("a=1\n", "a=1\nb=2\n", "a=1\nb = 2\n", "a = 1\nb = 2\n"),
        turn("a=1\n", "a=1\nb=2\n", "a=1\n", "a=1\nb = 2\n"),
        turn("a=1\n", "a=1\nb=2\n", "a=1\nb = 2\n", "a=1\n"),
        turn("a=1\n", "a=1\nb=2\n", "a=1\nb = 2\n", "a=1\nb = 2\n", "Traceback"),
    ]
    counts, failures = verdicts.judge(space, PROJECTS["black"], pairs)
    assert [faults for faults, *_ in failures] == [
        ["unlike the cold tools"],
        [TREE],
        [TREE],
        ["hook crashed"],
    ]
    assert (counts["Lines changed"], counts["By whole-file tools"], counts["Left unformatted"]) == (9, 16, 1)
