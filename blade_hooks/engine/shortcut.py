"""Letting an agent's shell skip the events in which nothing would happen. Each would cost a start of Python.

While a session has a mark, the registered command ends at once for some events (see hosts/command.py). A
guard may be added at any moment, so the mark also holds what the shell needs to notice that: its text is that
of the user's settings, and its time is that of the folder of approvals.
"""

import contextlib
import os
import time
from functools import lru_cache, partial
from pathlib import Path

from blade_hooks.config import layers, trust
from blade_hooks.config.layers import USER, Layer
from blade_hooks.engine import projects, replies, tree
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.replies import Message
from blade_hooks.engine.session import SeesAll, Unheard
from blade_hooks.errors import Problem
from blade_hooks.model import Event
from blade_hooks.system import files, limits, paths

# Some shells compare times in whole seconds, and some disks keep only every other one. So the last approval
# must be this many ns old, or the next might get the same time.
_SETTLED = 2_100_000_000


def _file(event: Event) -> str:
    return f"{paths.home()}/{paths.MARKS}/{event.mark}"


def is_marked(event: Event) -> bool:
    """Whether the session's next edit will probably come with no event before it."""
    return bool(event.mark) and paths.exists(_file(event))


def missed(event: Event, effects: Effects) -> list[Message]:
    """An unapproved rule does not run, but the user must hear so even if its event was skipped."""
    found = projects.loaded(effects).values() if event.mark else ()
    rules = [(one, rule) for one in found for rule in one.rules if rule.sees_all]
    if not rules:
        return []
    if effects.session.get(SeesAll, None) is None:
        effects.session.put(None, SeesAll())
    waiting = [(one, rule) for one, rule in rules if rule.identity in one.unapproved and not one.switched_off]
    if not waiting or not is_marked(event):
        return []
    return replies.unapproved(waiting[0][1], waiting[0][0].root, effects.session)


def update(event: Event, effects: Effects) -> None:
    """Give the session its mark, or take that away."""
    if not event.mark:
        return
    mark = _file(event)
    if _has_work(event, effects):
        _remove(mark)
    else:
        effects.later(partial(_renew, mark, event, effects))


def _renew(mark: str, event: Event, effects: Effects) -> None:
    with contextlib.suppress(OSError, Problem):
        if wanted := _wanted():
            if wanted != (files.peek(mark), (files.stamp(mark) or (0, 0, 0))[2]):
                files.write_dated(mark, *wanted)
            # This comes after the write, as another event may have left work meanwhile.
            if not _has_work(event, effects):
                return
    _remove(mark)


def _remove(mark: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(mark)


def _has_work(event: Event, effects: Effects) -> bool:
    """Whether the next event may have something to do, whatever is approved."""
    unheard = (effects.session.get(Unheard, key) for key in {None, "", event.subagent})
    return tree.is_look_due(effects.session) or any(unheard) or effects.session.get(SeesAll, None) is not None


def _wanted() -> tuple[bytes, int] | None:
    """The mark's text and time, unless a rule might need an event that would be skipped."""
    approvals = files.stamp(f"{paths.home()}/{paths.APPROVALS}")
    if not approvals or time.time_ns() - approvals[2] < _SETTLED:
        return None
    text = files.read(user_file := layers.user_file(), limits.SETTINGS)
    user = None if text is None else layers.parse(USER, user_file, text)
    if user and (user.problems or user.top.get("trustedRoots") or _sees_all([user])):
        return None
    return (
        None
        if _any_approval_sees_all(tuple(map(files.stamp, trust.project_files())))
        else (text or b"", approvals[2])
    )


def _sees_all(stack: list[Layer]) -> bool:
    return any(rule.sees_all for layer in stack for group in layer.rules.values() for rule in group)


@lru_cache(maxsize=1)
def _any_approval_sees_all(stamps: object) -> bool:
    """Every project counts, as a call may name a file in any of them. `stamps` are those of the approvals."""
    for approval in trust.of_projects():
        if approval.sees_all is not None:
            if approval.sees_all:
                return True
        elif approval.guards or _sees_all(layers.in_force(Path(approval.root))):
            return True
    return False
