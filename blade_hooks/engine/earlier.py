"""What a file held before the agent changed it. Never git's version: the user may have work uncommitted."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from blade_hooks.engine import scope
from blade_hooks.engine.session import Note, Session
from blade_hooks.model import WRITE, Action, Event
from blade_hooks.scope import diff
from blade_hooks.shell import writes
from blade_hooks.system import files, limits


def decoded(text: bytes | None) -> str:
    return (text or b"").decode(errors="surrogateescape")


def _call_key(event: Event, action: Action) -> object:
    """Not every agent numbers its calls, but the same arguments come before and after."""
    return event.tool, sorted(action.values.items())


def remember(session: Session, event: Event, action: Action, path: Path) -> None:
    """A file that an edit makes is being moved there: its earlier text is found by reversing the edit."""
    if (text := files.peek(path)) is not None or action.tool == WRITE:
        session.put(Note.BEFORE, _call_key(event, action), text or b"")


def forget(session: Session, event: Event, action: Action) -> None:
    session.drop(Note.SHELL if "command" in action.values else Note.BEFORE, _call_key(event, action))


def text_before(session: Session, event: Event, action: Action, now: bytes) -> bytes | None:
    """None means that all of the file is the agent's."""
    if action.before is None and (seen := session.get(Note.BEFORE, _call_key(event, action))) is not None:
        return bytes(seen)
    before = _reversed(action, now) if action.before is None else action.before
    if before and diff.is_crlf(now) and "\r" not in before:
        before = before.replace("\n", "\r\n")  # agents report text with plain line ends
    return None if before is None else before.encode(errors="surrogateescape")


def without_agents(first: bytes | None, left: bytes, now: bytes | None) -> bytes | None:
    """`now` without what the agent did in turning `first` into `left`. What others did since then stays."""
    if now is None or left == now:
        return first
    theirs, lines = diff.compare(left, now), diff.lines(now)
    spans = [(hunk.a1, hunk.a2) for hunk in theirs]
    for (a1, a2, _, _), mine, old in reversed(diff.between(left, first or b"")):
        kept = [diff.moved(n, theirs) for n in range(a1, a2) if not scope.touches(n, n + 1, spans)]
        at = kept[0] if kept else diff.moved(a1, theirs)
        for line in reversed(kept):
            del lines[line : line + 1]
        lines[at:at] = old if len(kept) == len(mine) else ()
    return b"".join(lines)


def _reversed(action: Action, now: bytes) -> str | None:
    """Where the new text stands more than once, each counts as the agent's. A deletion leaves no trace."""
    if not action.edits:
        return None
    text = decoded(now).replace("\r\n", "\n")
    for old, new in reversed(action.edits):
        if new:
            text = text.replace(new.replace("\r\n", "\n"), old.replace("\r\n", "\n"))
    return text


def watch_shell(session: Session, event: Event, action: Action, wanted: Callable[[Path], bool]) -> None:
    """Before a shell command: note the state of the files that it names."""
    watched, room = [], limits.FILE
    for path, source in writes.named(action.values["command"], event.cwd).items():
        if not os.path.isdir(path) and wanted(path):
            text = files.peek(source) or b""
            if (room := room - len(text)) >= 0:
                watched.append((str(path), files.stamp(path), text))
    if watched:
        session.put(Note.SHELL, _call_key(event, action), watched)


def written_by_shell(session: Session, event: Event, action: Action) -> Iterator[Action]:
    """After it: a Write for each of them that really changed."""
    for name, stamp, before in session.get(Note.SHELL, _call_key(event, action)) or ():
        if files.stamp(name) != stamp and (text := files.peek(name)) not in (None, before):
            yield Action(WRITE, {"file_path": name, "content": decoded(text)}, decoded(before))
