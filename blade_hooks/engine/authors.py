"""Who wrote which lines of a file. Git's version is no guide, as the user may have uncommitted work."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from blade_hooks.engine.session import Session, Snapshots, Unfinished, Unformatted
from blade_hooks.model import WRITE, Action, Event, FileEdit
from blade_hooks.scope import diff, lines
from blade_hooks.shell import writes
from blade_hooks.system import files, git, limits


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape").replace(b"\r\n", b"\n")


def _call(event: Event, action: Action) -> object:
    """Not every agent numbers its calls, but the same arguments come before and after."""
    return event.subagent, event.tool, sorted(action.values.items())


def remember(session: Session, event: Event, action: Action, path: Path) -> None:
    """Before a file tool: keep the file's text. An edit to a missing file is a move, and is reversed later."""
    if (text := files.peek(path)) is not None or action.tool == WRITE:
        session.put(_call(event, action), Snapshots({str(path): (None, text or b"")}))


def watch(
    session: Session, event: Event, action: Action, named: Mapping[Path, Path], wanted: Callable[[Path], bool]
) -> None:
    """Before a shell command: keep the state of the files that it names."""
    watched, room = {}, limits.FILE
    for path, source in named.items():
        if not os.path.isdir(path) and wanted(path):
            text = files.peek(source) or b""
            if (room := room - len(text)) >= 0:
                watched[str(path)] = files.stamp(path), text
    if watched:
        session.put(_call(event, action), Snapshots(watched))


def written_by_shell(session: Session, event: Event, action: Action) -> Iterator[Action]:
    """After it: a Write for each of them that changed. The user may have saved one meanwhile."""
    command, snapshots = action.values["command"], session.get(Snapshots, _call(event, action))
    for name, (stamp, before) in snapshots.files.items() if snapshots else ():
        if files.stamp(name) != stamp and (text := files.peek(name)) not in (None, before):
            known = lines.spelled_out(before, text, _encoded(command))
            if known or not writes.read(command, event.cwd).restores:
                values = {"file_path": name, "content": decoded(text)}
                yield Action(WRITE, values, decoded(before), author_known=known)


def forget(session: Session, event: Event, action: Action) -> None:
    session.drop(Snapshots, _call(event, action))


def after_call(session: Session, event: Event, action: Action, path: Path, now: bytes) -> FileEdit:
    """The edit that a tool call made. Someone else may have saved the file just before it, or just after."""
    snapshots = session.get(Snapshots, _call(event, action)) if action.before is None else None
    if snapshots and str(path) in snapshots.files:
        before = snapshots.files[str(path)][1]
    else:
        before = _reversed(action, now) if action.before is None else _encoded(action.before)
        if 0 < now.count(b"\r\n") == now.count(b"\n"):  # agents report text with plain line ends
            before = before.replace(b"\n", b"\r\n")
    meant = _meant(action, before)
    baseline = (
        None if not action.author_known else before if meant is None else lines.undo(before, meant, now)
    )
    if owed := session.get(Unformatted, (event.subagent, path)):
        before = lines.undo(owed.before, owed.left, before)
    return FileEdit(path, now, before, baseline, finished=False)


def _meant(action: Action, before: bytes) -> bytes | None:
    """The text that the call alone would leave. None if we cannot tell, as when an agent matches loosely."""
    if "content" in action.values:
        return _encoded(action.values["content"])
    text = diff.plain(before)
    for old, new in (map(_encoded, pair) for pair in action.edits):
        if not old or old not in text:
            return None
        text = text.replace(old, new)
    return text if action.edits else None


def _reversed(action: Action, now: bytes) -> bytes:
    """Where the new text stands more than once, each counts as the agent's. A deletion leaves no trace."""
    text = now.replace(b"\r\n", b"\n") if action.edits else b""
    for old, new in (map(_encoded, pair) for pair in reversed(action.edits)):
        text = text.replace(new, old) if new else text
    return text


def without_author(record: Unfinished, now: bytes, env: Mapping[str, str]) -> bytes:
    """`now` without the lines that are still the author's. In a text that git has brought since, none is."""
    if diff.plain(now) != diff.plain(record.left) and git.holds(Path(record.path), now, env):
        return now
    return lines.undo(record.baseline, record.left, now)


def at_end(record: Unfinished, env: Mapping[str, str], path: Path, now: bytes) -> FileEdit:
    """All of an author's work on a file, as one edit."""
    before = without_author(record, now, env)
    return FileEdit(path, now, before, None if before == now else before, finished=True)
