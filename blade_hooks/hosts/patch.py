"""The `*** Begin Patch` format of Codex, which Blade, Copilot and OpenCode also use."""

import re
from collections.abc import Sequence
from pathlib import Path

from blade_hooks.hosts.fields import absolute
from blade_hooks.model import EDIT, WRITE, Action

_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to):(.*)")


def edit(path: Path, edits: Sequence[tuple[str, str]]) -> Action:
    """Several replacements in one file. Rules see all their old texts, and all their new ones, joined."""
    old, new = ("\n".join(pair[side] for pair in edits) for side in (0, 1))
    return Action(EDIT, {"file_path": str(path), "old_string": old, "new_string": new}, edits=tuple(edits))


def removal(path: Path) -> Action:
    return edit(path, ())._replace(removes=True)


def actions(patch: str, cwd: Path) -> list[Action]:
    found: list[Action] = []
    for kind, name, body in _sections(patch):
        path = absolute(name, cwd)
        if kind == "Add File":
            content = "".join(f"{line[1:]}\n" for line in body if line.startswith("+"))
            found.append(Action(WRITE, {"file_path": str(path), "content": content}))
        elif kind == "Delete File":
            found.append(removal(path))
        else:
            changed = edit(path, _hunks(body))
            if kind == "Move to" and found and (source := found.pop().path) and source != path:
                found.append(removal(source))
                changed = changed._replace(moved_from=str(source))
            found.append(changed)
    return found


def _sections(patch: str) -> list[tuple[str, str, list[str]]]:
    sections: list[tuple[str, str, list[str]]] = []
    kind = ""
    for line in patch.replace("\r\n", "\n").split("\n"):
        in_update = kind in ("Update File", "Move to")
        # Inside an update, a line that starts with a space is context, even if it looks like a header.
        marker = line.rstrip() if in_update and sections[-1][2] else line.strip()
        if header := _HEADER.fullmatch(marker):
            kind = header[1]
            sections.append((kind, header[2].strip(), []))
        elif marker == "*** End Patch":
            kind = ""
        elif kind:
            sections[-1][2].append(line)
    return sections


def _hunks(body: list[str]) -> list[tuple[str, str]]:
    """Each hunk as a replacement. Its context lines stay in, so that it can be found again."""
    hunks: list[tuple[list[str], list[str]]] = [([], [])]
    for line in body:
        if line.startswith("@@"):
            hunks.append(([], []))
        if line[:1] in ("", " ", "-"):
            hunks[-1][0].append(f"{line[1:]}\n")
        if line[:1] in ("", " ", "+"):
            hunks[-1][1].append(f"{line[1:]}\n")
    return [("".join(old), "".join(new)) for old, new in hunks if old != new]
