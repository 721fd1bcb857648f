"""Letting an agent's shell skip the events in which nothing would happen. Each would cost a start of Python.

While a session has a mark, the registered command ends at once for some events (see hosts/command.py). A
guard may be added at any moment, so the mark also holds what the shell needs to notice that: its text is that
of the user's settings, and its time is just after the last change to the approvals.
"""

import contextlib
import os
import time
from functools import lru_cache, partial
from pathlib import Path

from blade_hooks.config import layers, project, trust
from blade_hooks.config.layers import USER, Layer
from blade_hooks.engine import tree
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.session import Unheard
from blade_hooks.errors import Problem
from blade_hooks.model import Event
from blade_hooks.system import files, limits, paths

_SECOND = 10**9  # in ns. Some shells compare times only in whole seconds.


def update(event: Event, effects: Effects) -> None:
    """Give the session its mark, or take that away."""
    if not event.mark:
        return
    mark = f"{paths.home()}/{paths.MARKS}/{event.mark}"
    if _has_work(event, effects):
        _remove(mark)
    else:
        effects.later(partial(_renew, mark, event, effects))


def _renew(mark: str, event: Event, effects: Effects) -> None:
    with contextlib.suppress(OSError, Problem):
        if wanted := _wanted(event, effects):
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
    """Whether the next event has something to do even without a rule."""
    unheard = (effects.session.get(Unheard, key) for key in {None, "", event.subagent})
    return tree.is_look_due(effects.session) or any(unheard)


def _wanted(event: Event, effects: Effects) -> tuple[bytes, int] | None:
    """The mark's text and time, unless a rule might need an event that would be skipped."""
    approvals = files.stamp(f"{paths.home()}/{paths.APPROVALS}")
    if not approvals or time.time_ns() - approvals[2] < 1.1 * _SECOND:
        return None
    text = files.read(user_file := layers.user_file(), limits.SETTINGS)
    user = None if text is None else layers.parse(USER, user_file, text)
    if user and (user.problems or user.top.get("trustedRoots") or _sees_all([user])):
        return None
    # A rule that is not approved does not run, but the user must hear of that.
    if _sees_all(layers.in_force(project.roots(event.cwd)[0])) or _any_approval_sees_all(approvals):
        return None
    return text or b"", approvals[2] + _SECOND


def _sees_all(stack: list[Layer]) -> bool:
    return any(rule.sees_all for layer in stack for group in layer.rules.values() for rule in group)


@lru_cache(maxsize=1)
def _any_approval_sees_all(stamp: object) -> bool:
    """Every project counts, as a call may name a file in any of them. `stamp` changes with the approvals."""
    for approval in trust.of_projects():
        if approval.sees_all is not None:
            if approval.sees_all:
                return True
        elif approval.guards or _sees_all(layers.in_force(Path(approval.root))):
            return True
    return False
