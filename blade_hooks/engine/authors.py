"""Who wrote which lines of a file. Git's version is no guide, as the user may have uncommitted work."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Route, Step
from blade_hooks.engine.runner import Run
from blade_hooks.engine.session import Session, Shelved, Snapshots, Unfinished, Unformatted, UnnamedWrite
from blade_hooks.model import WRITE, Action, Event, FileEdit
from blade_hooks.results import Case
from blade_hooks.scope import diff, lines
from blade_hooks.shell.writes import Does, Writes
from blade_hooks.system import files, git, limits, paths
from blade_hooks.system.text import is_crlf, is_utf8


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape").replace(b"\r\n", b"\n")


def call_key(event: Event, action: Action) -> str:
    """Not every agent numbers its calls, but the same arguments come before and after."""
    return paths.digest(event.subagent, event.tool, sorted(action.values.items()))


def snapshot(session: Session, event: Event, action: Action, sources: Mapping[Path, Path]) -> None:
    """Before a call: keep each file that it may write, or the file that it will be copied from."""
    kept, room = {}, limits.FILE
    for path, source in sources.items():
        text = files.peek(source) or b""
        if (room := room - len(text)) >= 0:
            kept[str(path)] = files.stamp(path), text
    if kept:
        session.put(call_key(event, action), Snapshots(kept))


def written_by_shell(session: Session, event: Event, action: Action, command: Writes) -> Iterator[Action]:
    """A Write for each file that a shell command named and that changed, perhaps by the user's save."""
    source, snapshots = action.values.get("command", ""), session.get(Snapshots, call_key(event, action))
    brings = bool(command.does & (Does.SWITCHES | Does.RESTORES))
    for record in session.all(Unfinished) if brings or command.copies else ():
        key = record.subagent, (path := Path(record.path))
        if (brings or path in command.copies) and (now := files.peek(path) or b"") != record.left:
            session.put((key, paths.digest(record.left)), Shelved(tuple(record)))
            shelved = session.get(Shelved, (key, paths.digest(now)))
            session.put(
                key, Unfinished(*shelved.fields) if shelved else record._replace(baseline=now, left=now)
            )
    for name, (stamp, before) in snapshots.files.items() if snapshots else ():
        if files.stamp(name) != stamp and (text := files.peek(name)) not in (None, before):
            known = lines.spelled_out(before, text, _encoded(source))
            if known or not brings:
                values = {"file_path": name, "content": decoded(text)}
                yield Action(WRITE, values, decoded(before), author_known=known)


def follow_moves(session: Session, copies: Mapping[Path, Path]) -> None:
    """A file that was moved, alone or with its folder, takes along the work that waits on it."""
    moves = {paths.real(old): paths.real(new) for new, old in copies.items() if not paths.exists(old)}
    for path in _waiting(session) if moves else ():
        for old in (one for one in moves if paths.inside(path, one)):
            if (new := moves[old] / path.relative_to(old)).is_file():
                _move(session, path, new)


def follow_unnamed_moves(session: Session, fresh: Sequence[Path]) -> None:
    """The same where no command says so: a file has gone, and a fresh one has its very text."""
    lost = {left: path for path, left in _waiting(session).items() if left and not paths.exists(path)}
    for path in fresh if lost else ():
        if old := lost.pop(files.peek(path) or b"", None):
            _move(session, old, path)


def _waiting(session: Session) -> dict[Path, bytes]:
    owed = {Path(one.path): one.left for one in session.all(UnnamedWrite)}
    return owed | {Path(one.path): one.left for one in session.all(Unfinished)}


def _move(session: Session, old: Path, new: Path) -> None:
    if owed := session.get(UnnamedWrite, old):
        session.put(new, owed._replace(path=str(new)))
        session.drop(UnnamedWrite, old)
    for record in (one for one in session.all(Unfinished) if one.path == str(old)):
        session.put((record.subagent, new), record._replace(path=str(new)))
        session.drop(Unfinished, (record.subagent, old))
        if unformatted := session.get(Unformatted, (record.subagent, old)):
            session.put((record.subagent, new), unformatted)


def forget(session: Session, event: Event, action: Action) -> None:
    session.drop(Snapshots, call_key(event, action))


def after_call(session: Session, event: Event, action: Action, path: Path, now: bytes) -> FileEdit:
    """The edit that a tool call made. Someone else may have saved the file just before it, or just after."""
    snapshots = session.get(Snapshots, call_key(event, action)) if action.before is None else None
    known = action.author_known
    if snapshots and str(path) in snapshots.files:
        before = snapshots.files[str(path)][1]
    else:
        before = _reversed(action, now) if action.before is None else _encoded(action.before)
        known &= action.before is not None or _is_traceable(action, now)
        if action.before and not action.before.isascii() and not is_utf8(now):
            before = lines.as_encoded(before, now)
        if is_crlf(now):  # agents report text with plain line ends
            before = before.replace(b"\n", b"\r\n")
    baseline = _without_call(action, before, now) if known else None
    if owed := session.get(Unformatted, (event.subagent, path)):
        before = lines.undo(owed.before, owed.left, before)
    return FileEdit(path, now, before, baseline, finished=False)


def _without_call(action: Action, before: bytes, now: bytes) -> bytes | None:
    """`now` without what the call itself wrote, which its arguments tell."""
    if "content" in action.values:
        return lines.undo(before, _encoded(action.values["content"]), now)
    meant = diff.plain(before)
    for old, new in (map(_encoded, pair) for pair in action.edits):
        if not old:
            return before
        if old not in meant:  # some agents also match text that differs in white space
            return _reversed(action, now) if _is_traceable(action, now) else None
        meant = meant.replace(old, new)
    return lines.undo(before, meant, now) if action.edits else before


def _is_traceable(action: Action, now: bytes) -> bool:
    """Whether each new text stands in only one place, so that reversing the edit finds no other lines."""
    return all(diff.plain(now).count(_encoded(new)) == 1 for _, new in action.edits)


def _reversed(action: Action, now: bytes) -> bytes:
    """Where the new text stands more than once, each counts as the agent's. A deletion leaves no trace."""
    text = now.replace(b"\r\n", b"\n") if action.tool != WRITE else b""
    for old, new in (map(_encoded, pair) for pair in reversed(action.edits)):
        text = text.replace(new, old) if new else text
    return text


def without(path: Path, before: bytes, left: bytes, now: bytes, env: Mapping[str, str]) -> bytes:
    """`now` without what remains of the work that made `left` of `before`.

    If git has supplied `now`, nothing of that work remains in it.
    """
    changed = diff.plain(now) != diff.plain(left)
    if changed and (now == before or git.holds(path, now, env)):
        return now
    return lines.undo(before, left, now)


def keep_track(
    due: Sequence[Step], runs: Sequence[Run], edit: FileEdit, left: bytes, lost: bool, effects: Effects
) -> None:
    """Note what is still to be done to the file: at the next edit, and when its author has finished."""
    session, event = effects.session, due[0].event
    key, tools = (event.subagent, edit.path), {(step.action.tool, step.rule.tool) for step in due}
    undone = lost or any(one.result.case is Case.SYNTAX_ERROR for one in runs)
    if undone:
        session.put(key, Unformatted(edit.before, left))
    else:
        session.drop(Unformatted, key)
    if edit.finished:
        return
    waiting = [one.step for one in runs if one.result.waiting or (undone and one.step.rule.edited_only)]
    waiting += [step for step in due if step.has_waiting_fixes or step.rule.blocks]
    rules = {step.rule.identity for step in waiting}
    if any(one.step.route is Route.IN_PLACE and one.result.text != one.given for one in runs):
        left = edit.text  # what changed while a command had the real file may be the user's save
    baseline = left if edit.baseline is None else edit.baseline
    if earlier := session.get(Unfinished, key):
        if diff.plain(edit.before) == diff.plain(earlier.left):  # git has brought nothing in between
            baseline = lines.undo(earlier.baseline, earlier.left, baseline)
        else:
            baseline = without(edit.path, earlier.baseline, earlier.left, baseline, effects.env)
        tools, rules = tools | set(earlier.tools), rules | set(earlier.rules)
    if earlier or rules or any(step.rule.at_end for step in due):
        session.put(key, Unfinished(event.subagent, str(edit.path), baseline, left, list(tools), list(rules)))


def at_end(record: Unfinished, env: Mapping[str, str], path: Path, now: bytes) -> FileEdit:
    """All of an author's work on a file, as one edit."""
    before = without(path, record.baseline, record.left, now, env)
    return FileEdit(path, now, before, None if before == now else before, finished=True)
