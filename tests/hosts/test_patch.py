from pathlib import Path

import pytest

from blade_hooks.hosts.patch import actions
from blade_hooks.model import Action
from tests.hosts.payloads import event, patch

MANY = patch(
    *("*** Add File: docs/my notes.md", "+# Notes", "+"),
    *("*** Update File: app.py", "@@ def main():", " a", "-b", "+c", "@@", "+d", "*** End of File"),
    *("*** Update File: old.py", "*** Move to: sub/new.py", "@@", "-e", "+f"),
    "*** Delete File: /project/gone.py",
)


def summary(found):
    return [(action.tool, str(action.path.relative_to("/project")), action.removes) for action in found]


@pytest.mark.parametrize(
    ("host", "tool", "arguments"),
    [
        ("codex", "apply_patch", {"command": MANY}),
        ("blade", "ApplyPatch", {"patch": MANY}),
        ("copilot", "apply_patch", MANY),
        ("opencode", "apply_patch", {"patchText": MANY}),
        ("easycode", "patch", {"patchText": MANY}),
    ],
)
def test_one_patch_adds_changes_moves_and_deletes(host, tool, arguments):
    assert summary(event(host, "post", tool, arguments).actions) == [
        ("Write", "docs/my notes.md", False),
        ("Edit", "app.py", False),
        ("Edit", "old.py", True),
        ("Edit", "sub/new.py", False),
        ("Edit", "gone.py", True),
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_hunks_become_replacements_with_their_context(newline):
    added, changed, _, moved, _ = actions(MANY.replace("\n", newline), Path("/project"))
    assert added.values["content"] == "# Notes\n\n"
    assert changed.edits == (("a\nb\n", "a\nc\n"), ("", "d\n"))
    assert (moved.moved_from, changed.moved_from) == ("/project/old.py", "")
    assert moved.values == {"file_path": "/project/sub/new.py", "old_string": "e\n", "new_string": "f\n"}


def test_text_that_looks_like_a_header_is_text():
    text = patch(
        "*** Update File: a.md", "@@", " *** Delete File: b", "+*** Add File: c", "+x\x0c*** Add File: d"
    )
    assert summary(actions(text, Path("/project"))) == [("Edit", "a.md", False)]


def test_a_padded_header_still_names_its_file():
    found = actions(patch("  *** Add File: .env  ", "+x", " *** Delete File: b"), Path("/project"))
    assert summary(found) == [("Write", ".env", False), ("Edit", "b", True)]


def test_a_move_onto_itself_removes_nothing():
    found = actions(patch("*** Update File: a", "*** Move to: ./a", "-x"), Path("/project"))
    assert summary(found) == [("Edit", "a", False)]


def test_a_patch_that_names_no_file_is_just_a_tool_call():
    assert event("codex", "pre", "apply_patch", {"command": "nonsense"}).actions == (
        Action("apply_patch", {}),
    )
