"""Finding the files that changed during a shell or MCP call, whatever it named.

We look at the repository before each such call, and keep the text of each file that differs from HEAD. A file
that differs from that picture at the next look, and whose time lies within a call, has changed during it.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from blade_hooks.config.project import Project
from blade_hooks.engine import authors, plan, projects, turns
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.session import Call, Calls, Dirty, Owed, Picture, Session
from blade_hooks.model import WRITE, Event, Phase
from blade_hooks.scope import diff
from blade_hooks.shell.writes import Writes
from blade_hooks.system import files, git, paths

SMALL = 3000  # tracked files. In a larger repository, a second look right after each call would cost too much
_FOREVER = 2**63
_TICK = 20_000_000  # ns by which a file's time may lag behind the clock
_ABANDONED = 600 * 10**9  # a call that was refused has no end


def watches(project: Project, path: Path) -> bool:
    return bool(plan.due_after(project, path, WRITE)) or turns.watches(project, path)


def _calls(session: Session) -> Calls:
    return session.get(Calls, None) or Calls({}, [], [], [])


def _locked(session: Session) -> AbstractContextManager[None]:
    return files.lock(f"{session.folder}/calls", time.monotonic() + 60)


def begin(event: Event, effects: Effects) -> None:
    with _locked(session := effects.session):
        calls = _calls(session)
        began, running = (
            calls.began | {event.subagent: time.time_ns()},
            list({*calls.running, event.subagent}),
        )
        session.put(None, calls._replace(began=began, running=running))


def end(event: Event, ended: int, command: Writes, handled: list[str], effects: Effects) -> bool:
    """Note that a call has ended. Gives whether to look for its changes now."""
    with _locked(session := effects.session):
        calls = _calls(session)
        # An author's calls may run side by side. Each then counts from when the last of them began.
        if not (began := calls.began.get(event.subagent)):
            return False
        running = [who for who in calls.running if who != event.subagent]
        copies = {str(path): str(source) for path, source in command.copies.items()}
        stages = bool(command.stages or command.commits) and not command.restores
        until = _FOREVER if event.background or command.detaches else ended
        call = Call(began, until, copies, command.unpacks, stages, command.patches, handled)
        session.put(None, calls._replace(running=running, ended=[*calls.ended[-50:], tuple(call)]))
    return bool(calls.tops) and (stages or all(git.size(Path(top)) <= SMALL for top in calls.tops))


def awaits_look(session: Session, path: Path) -> bool:
    """Whether the file has changed during a call that no look has followed yet."""
    ended = _calls(session).ended
    return bool(ended) and _during(_time(files.stamp(path)), [Call(*one) for one in ended]) is not None


def at_end(event: Event, project: Project, effects: Effects) -> None:
    """The last look of a turn. What a background command writes after that is no longer the agent's."""
    if _calls(effects.session).ended:
        look(event, project, effects)
    if not event.subagent and (calls := _calls(effects.session)).ended:
        effects.session.put(None, calls._replace(ended=[]))


def look(event: Event, project: Project, effects: Effects) -> None:
    """Record as Owed what has changed during the calls since the last look, and take a new picture."""
    wanted = any(rule.phase in (Phase.POST, Phase.STOP) for rule in project.rules) and not project.off
    here = {git.top(project.root), git.top(paths.real(event.cwd))} if wanted else set()
    tops = [str(top) for top in here if top and (project.trusted or not git.has_filters(top))]
    with _locked(session := effects.session):
        calls, now = _calls(session), time.time_ns()
        ended = [Call(*one) for one in calls.ended]
        # What changes during another author's call is judged when that call has ended.
        others = [calls.began[who] for who in calls.running if who != event.subagent]
        others = [began for began in others if now - began < _ABANDONED]
        for top in dict.fromkeys([*tops, *calls.tops * bool(ended)]):
            _look_at(Path(top), event, ended, min(others, default=_FOREVER), effects)
        going_on = [tuple(one._replace(handled=[])) for one in ended if one.ended == _FOREVER]
        if (tops, going_on) != (calls.tops, calls.ended):
            session.put(None, calls._replace(ended=going_on, tops=tops))


def _time(stamp: Sequence[int] | None) -> int | None:
    return stamp[2] if stamp else None


def _during(changed: int | None, calls: Sequence[Call]) -> Call | None:
    """A file that has gone has no time, and counts for the last call."""
    return next(
        (one for one in reversed(calls) if changed is None or one.began - _TICK <= changed <= one.ended), None
    )


def _look_at(top: Path, event: Event, calls: Sequence[Call], unsettled: int, effects: Effects) -> None:
    session, env = effects.session, effects.env
    if not (status := git.status(top, env)):
        return
    head, names = status
    old = session.get(Picture, top)
    was = old.stamps if old else {}
    stamps = {name: files.stamp(f"{top}/{name}") for name in names}
    committed = bool(
        old
        and old.head != head
        and any(one.stages for one in calls)
        and git.only_commits_since(top, old.head)
    )
    listed = git.changed_between(top, old.head, head, env) if old and committed else []
    now = stamps | {name: files.stamp(f"{top}/{name}") for name in listed}
    differing = [name for name, stamp in now.items() if name not in was or was[name] != stamp]
    loaded: dict[Path, Project] = {}
    owners = {name: projects.owner(event, top / name, loaded, effects) for name in differing}
    watched = [name for name in differing if watches(owners[name], top / name)]
    changed = {top / name: call for name in watched if old and (call := _during(_time(now[name]), calls))}
    gone = [top / name for name in {*differing, *(was.keys() - now.keys())} if not paths.exists(top / name)]
    if old and (changed or gone):
        earlier = git.texts(top, old.head if committed else head, [*changed, *gone], env)
        earlier |= {path: kept.text for path in [*changed, *gone] if (kept := session.get(Dirty, path))}
        authors.follow_unnamed_moves(session, [top / name for name in watched])
        for path, before, owed in _changes(top, changed, gone, earlier, effects):
            if turns.watches(projects.owner(event, path, loaded, effects), path):
                turns.note(session, path, before)
            if owed is not None:
                _owe(session, path, *owed, env=env)
    for name in watched:
        if name in stamps and top / name not in changed and (_time(stamps[name]) or 0) >= unsettled - _TICK:
            del stamps[name]
            stamps |= {name: was[name]} if name in was else {}
        elif name in stamps:
            session.put(top / name, Dirty(files.peek(top / name) or b""))
    for name in was.keys() - stamps.keys():
        session.drop(Dirty, top / name)
    if not old or (head, stamps) != old:
        session.put(top, Picture(head, stamps))


def _changes(
    top: Path, changed: dict[Path, Call], gone: list[Path], earlier: dict[Path, bytes], effects: Effects
) -> Iterator[tuple[Path, bytes, tuple[bytes, bytes] | None]]:
    """Each file with its earlier text and, if it is owed layout, its texts around the call's work."""
    texts = {path: text for path in changed if (text := files.peek(path)) is not None}
    # A text that git has stored already came from a checkout, a merge or a stash, or is a plain copy.
    stored = git.stored(
        top, {path: text for path, text in texts.items() if not changed[path].patches}, effects.env
    )
    for path, call in changed.items():
        before = earlier.get(path, b"")
        text = texts.get(path)
        if str(path) in call.handled or (text is not None and diff.plain(text) == diff.plain(before)):
            continue
        source = _source(path, call)
        left_alone = text is None or call.unpacks or (path in stored and not call.stages)
        start = before
        if source and text is not None:
            start = earlier.get(source) or files.peek(source) or text
        elif path not in earlier and text is not None:  # it may have been moved here, and perhaps changed too
            start = diff.most_alike(text, [earlier[one] for one in gone if one in earlier])
        yield path, before, None if left_alone or text is None or start == text else (start, text)


def _source(path: Path, call: Call) -> Path | None:
    """Where the call has copied or moved the file from, on its own or with its folder."""
    for place in (path, *path.parents) if call.copies else ():
        if source := call.copies.get(str(place)):
            return Path(os.path.normpath(source / path.relative_to(place)))
    return None


def _owe(session: Session, path: Path, before: bytes, left: bytes, env: Mapping[str, str]) -> None:
    if earlier := session.get(Owed, path):
        before = authors.without(path, earlier.before, earlier.left, before, env)
    session.put(path, Owed(str(path), before, left))
