"""Finding the files that changed during a shell or MCP call, whatever it named.

We look at the repository before each such call, and keep the text of each file that differs from HEAD. A file
that has changed by the next look, and whose time lies within a call, has changed during that call.
"""

import os
import time
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from blade_hooks.config.project import Project
from blade_hooks.engine import authors, plan, projects, turns
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.session import (
    DirtyText,
    Session,
    ShellCall,
    ShellCalls,
    TreeState,
    Unattributed,
    UnnamedWrite,
)
from blade_hooks.model import WRITE, Event, Phase
from blade_hooks.scope import diff
from blade_hooks.shell.writes import Does, Writes
from blade_hooks.system import files, git, paths

SMALL = 3000  # tracked files. In a larger repository, a second look right after each call would cost too much
_RUNNING = 2**63  # the end of a call that has had none yet
_TICK = 20_000_000  # ns by which a file's time may lag behind the clock
# A refused call has no end, nor does a command in the background. Each is followed for this many ns.
_LONGEST = 600 * 10**9


def watches(project: Project, path: Path) -> bool:
    return bool(plan.due_after(project, path, WRITE)) or turns.watches(project, path)


def _calls(session: Session) -> ShellCalls:
    return session.get(ShellCalls, None) or ShellCalls({}, [], [], [])


def _locked(session: Session) -> AbstractContextManager[None]:
    return files.lock(f"{session.folder}/calls", time.monotonic() + 60)


def begin(key: str, effects: Effects) -> None:
    with _locked(session := effects.session):
        calls, now = _calls(session), time.time_ns()
        running = {name: began for name, began in calls.running.items() if now - began < _LONGEST}
        session.put(None, calls._replace(running=running | {key: now}))


def end(key: str, event: Event, ended: int, command: Writes, handled: list[str], effects: Effects) -> bool:
    """Note that a call has ended. Gives whether to look for its changes now."""
    with _locked(session := effects.session):
        calls = _calls(session)
        if not (began := calls.running.pop(key, None)):
            return False
        copies = {str(path): str(source) for path, source in command.copies.items()}
        until = ended + _LONGEST if event.background or Does.DETACHES in command.does else ended
        call = ShellCall(began, until, int(command.does), bool(command.stages), copies, handled)
        settled = [one for one in calls.unattributed if _during(one[1], [call])]
        for name, changed in settled:
            record, path = session.get(Unattributed, (name, changed)), Path(name)
            if record and name not in handled and not _source(path, call) and not call.does & Does.RESTORES:
                _record(projects.owner(event, path, effects), path, record.before, record.left, effects)
        unattributed = [one for one in calls.unattributed if one not in settled]
        session.put(None, calls._replace(ended=[*calls.ended[-50:], tuple(call)], unattributed=unattributed))
    return bool(calls.tops) and (call.stages or all(git.size(Path(top)) <= SMALL for top in calls.tops))


def end_unreported(event: Event, effects: Effects) -> None:
    """Where a failed call gets no event, one that is still open has ended by the next event."""
    for key in _calls(effects.session).running:
        end(key, event._replace(background=False), time.time_ns(), Writes({}), [], effects)


def is_look_due(session: Session) -> bool:
    """Whether a call has ended that no look has followed yet."""
    return bool(_calls(session).ended)


def awaits_look(session: Session, path: Path) -> bool:
    """Whether the file has changed during a call that no look has followed yet."""
    ended = _calls(session).ended
    return bool(ended) and _during(_time(files.stamp(path)), [ShellCall(*one) for one in ended]) is not None


def at_end(event: Event, project: Project, effects: Effects) -> None:
    """The last look of a turn. What a background command writes after that is no longer the agent's."""
    if _calls(effects.session).ended:
        look(event, project, effects)
    if not event.subagent and (calls := _calls(effects.session)).ended:
        effects.session.put(None, calls._replace(ended=[]))


def look(event: Event, project: Project, effects: Effects, folders: Collection[Path] = ()) -> None:
    """Record as UnnamedWrite what has changed during the calls since the last look, and save the new state.

    `folders` are those that a command goes to. They may lie in other repositories, such as a worktree.
    """
    tops, places = [], {project.root, event.cwd, *folders}
    for top in sorted({top for place in places if (top := git.top(paths.real(place)))}):
        owner = project if paths.inside(project.root, top) else projects.owner(event, top / ".git", effects)
        has_rules = not owner.off and any(rule.phase in (Phase.POST, Phase.STOP) for rule in owner.rules)
        if has_rules and ((owner.trusted and git.top(owner.root) == top) or not git.has_filters(top)):
            tops.append(str(top))
    with _locked(session := effects.session):
        calls, now = _calls(session), time.time_ns()
        ended = [ShellCall(*one) for one in calls.ended]
        spans = [
            *(ShellCall(began, _RUNNING) for began in calls.running.values() if now - began < _LONGEST),
            *ended,
        ]
        unattributed = [one for one in calls.unattributed if now - one[1] < _LONGEST]
        for name in dict.fromkeys(tops + calls.tops if ended else tops):
            unattributed += _look_at(Path(name), event, spans, effects)
        going_on = [tuple(one._replace(handled=[])) for one in ended if one.ended > now]
        if (after := ShellCalls(calls.running, going_on, tops, unattributed)) != calls:
            session.put(None, after)


def _time(stamp: Sequence[int] | None) -> int | None:
    return stamp[2] if stamp else None


def _during(changed: int | None, calls: Sequence[ShellCall]) -> ShellCall | None:
    """The last call that was under way at a time. A file that has gone has no time, so any call will do."""
    spans = (one for one in reversed(calls) if changed is None or one.began - _TICK <= changed <= one.ended)
    return next(spans, None)


def _look_at(top: Path, event: Event, calls: Sequence[ShellCall], effects: Effects) -> list[tuple[str, int]]:
    """Gives the file and the time of each change that belongs to a call which is still running."""
    session, unattributed = effects.session, []
    if not (status := git.status(top, effects.env)):
        return []
    head, stamps = status[0], {name: files.stamp(f"{top}/{name}") for name in status[1]}
    old = session.get(TreeState, top) or TreeState("", {}, [])
    # What a call has committed no longer differs from HEAD, but it does from the commit before.
    committed = (
        old.head not in ("", head)
        and any(one.stages for one in calls)
        and git.only_commits_since(top, old.head)
    )
    others = {*(git.changed_between(top, old.head, head, effects.env) if committed else ())}
    others |= {name for name in old.stamps.keys() - stamps.keys() if not paths.exists(top / name)}
    now = stamps | {name: files.stamp(f"{top}/{name}") for name in others}
    differing = (name for name in now if old.stamps.get(name, ()) != now[name])
    watched = [name for name in differing if watches(projects.owner(event, top / name, effects), top / name)]
    changed = {
        top / name: call for name in watched if old.head and (call := _during(_time(now[name]), calls))
    }
    if changed:
        authors.follow_unnamed_moves(session, [top / name for name in watched])
        earlier = git.texts(top, old.head if committed else head, list(changed), effects.env)
        earlier |= {path: kept.text for path in changed if (kept := session.get(DirtyText, path))}
        for path, before, text in _changes(top, changed, earlier, old.seen, effects):
            if changed[path].ended != _RUNNING:
                _record(projects.owner(event, path, effects), path, before, text, effects)
            elif when := _time(files.stamp(path)):
                session.put((str(path), when), Unattributed(str(path), before, text))
                unattributed.append((str(path), when))
    seen = old.seen[-5000:]
    for name in (one for one in watched if one in stamps):
        session.put(top / name, DirtyText(text := files.peek(top / name) or b""))
        if top / name not in changed or changed[top / name].ended == _RUNNING:
            seen.append(zlib.crc32(text))
    for name in old.stamps.keys() - stamps.keys():
        session.drop(DirtyText, top / name)
    if (head, stamps) != old[:2]:
        session.put(top, TreeState(head, stamps, seen))
    return unattributed


def _changes(
    top: Path,
    changed: Mapping[Path, ShellCall],
    earlier: Mapping[Path, bytes],
    seen: Collection[int],
    effects: Effects,
) -> Iterator[tuple[Path, bytes, bytes]]:
    """The files that a call has really written or removed, each with its texts before and after."""
    texts, known, merges = {path: files.peek(path) for path in changed}, set(seen), git.merge_times(top)
    gone = [earlier[path] for path, text in texts.items() if text is None and path in earlier]
    # A text that git has stored already came from a checkout or a stash, or is a plain copy.
    fresh = (path for path, call in changed.items() if not call.stages and not call.does & Does.PATCHES)
    stored = git.stored(top, {path: texts[path] or b"" for path in fresh}, effects.env)
    for path, call in changed.items():
        before, text = earlier.get(path, b""), texts[path]
        # Where git has merged texts, we cannot tell its lines from those of the rest of the call.
        if (
            str(path) in call.handled
            or call.does & Does.RESTORES
            or any(call.began <= one <= call.ended for one in merges)
        ):
            continue
        if text is None:
            if not call.does & Does.SWITCHES:
                yield path, before, b""
            continue
        if source := _source(path, call):
            before = earlier.get(source) or files.peek(source) or text
        elif path not in earlier:  # it may have been moved here, and perhaps changed too
            before = diff.most_alike(text, gone)
        if diff.plain(before) != diff.plain(text) and path not in stored and zlib.crc32(text) not in known:
            yield path, before, text


def _source(path: Path, call: ShellCall) -> Path | None:
    """Where the call has copied or moved the file from, on its own or with its folder."""
    for place in (path, *path.parents) if call.copies else ():
        if source := call.copies.get(str(place)):
            return Path(os.path.normpath(source / path.relative_to(place)))
    return None


def _record(owner: Project, path: Path, before: bytes, left: bytes, effects: Effects) -> None:
    if turns.watches(owner, path):
        turns.note(path, before, left, effects)
    if earlier := effects.session.get(UnnamedWrite, path):
        before = authors.without(path, earlier.before, earlier.left, before, effects.env)
    if left:
        effects.session.put(path, UnnamedWrite(str(path), before, left))
