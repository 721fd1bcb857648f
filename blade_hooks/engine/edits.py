"""Giving files their PostToolUse rules: after a call, and when their author has finished."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from blade_hooks.engine import actions, authors, plan, projects, turns, warmup
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.replies import Message, To
from blade_hooks.engine.session import Unfinished, Unformatted, UnnamedWrite
from blade_hooks.model import EDIT, WRITE, Action, Event, FileEdit, Phase
from blade_hooks.system import files, paths

_Item = TypeVar("_Item")
_FEW = 4  # files; more than that are worked on side by side
_SPARE_SECONDS = 60  # before the event's deadline, no further file is begun


def whole(path: Path, text: bytes) -> FileEdit:
    """For a file that no agent is in the middle of writing."""
    return FileEdit(path, text, b"", b"", finished=True)


def after(
    event: Event, action: Action, own_name: str, effects: Effects, noted: bool = False
) -> list[Message]:
    """`noted` says that the turn's record has this change already."""
    around, messages = projects.around(event, action.path, effects)
    steps = plan.decide(around, Phase.POST, event, action, own_name)
    if not steps:
        effects.journal.trace(f"no {Phase.POST} rule for {action.tool[:200]}")
    edit_of: actions.EditOf = partial(authors.after_call, effects.session, event, action)
    if event.by_hand:
        steps, edit_of = plan.finishing(steps, None), whole
    if not action.path or action.tool not in (WRITE, EDIT):
        return messages + actions.run(steps, edit_of, effects)
    path = paths.real(action.path)
    if not noted and turns.watches(around[0], path):
        turns.note(path, edit_of(path, now := files.peek(path) or b"").before, now, effects)
    if steps:  # what this edit leaves is the next one's earlier text
        effects.warm_up(warmup.for_file(around[0], path, effects, read=True))
    with turns.following(path, effects):
        return messages + actions.run(steps, edit_of, effects)


def lay_out(event: Event, records: Sequence[UnnamedWrite], effects: Effects) -> list[Message]:
    """Give the Write rules to files that changed during a call that did not name them."""

    def one(record: UnnamedWrite) -> list[Message]:
        effects.session.drop(UnnamedWrite, path := Path(record.path))
        if (now := files.peek(path)) is None:
            return []
        before = authors.without(path, record.before, record.left, now, effects.env)
        values = {"file_path": record.path, "content": authors.decoded(now)}
        action = Action(WRITE, values, authors.decoded(before), author_known=False)
        return after(event, action, WRITE, effects, noted=True) if before != now else []

    return _for_each(one, records, event, effects)


def finish(event: Event, records: Sequence[Unfinished], effects: Effects) -> list[Message]:
    """Do the work that has waited for an author to finish."""

    def one(record: Unfinished) -> list[Message]:
        messages: list[Message] = []
        if (path := Path(record.path)).is_file():
            around, messages = projects.around(event, path, effects)
            steps = []
            for tool, own_name in record.tools:
                action = Action(tool, {"file_path": record.path})
                steps += plan.decide(around[:1], Phase.POST, event, action, own_name)
            edit_of = partial(authors.at_end, record, effects.env)
            with turns.following(path, effects):
                messages += actions.run(plan.finishing(steps, record.rules), edit_of, effects)
        # After a syntax error the work waits for the next end, and so does a finding that must be mended.
        goes_on = effects.session.get(Unformatted, (event.subagent, path)) or any(
            m.to is To.BACK for m in messages
        )
        if not goes_on:
            effects.session.drop(Unfinished, (record.subagent, path))
        return messages

    return _for_each(one, records, event, effects)


def _for_each(
    work: Callable[[_Item], list[Message]], items: Sequence[_Item], event: Event, effects: Effects
) -> list[Message]:
    late = Message(
        To.USER, "blade-hooks: too many files have changed for one event. The rest follow at the next."
    )

    def in_time(item: _Item) -> list[Message]:
        return work(item) if time.monotonic() < effects.deadline - _SPARE_SECONDS else [late]

    results: Iterable[list[Message]] = map(in_time, items)
    if len(items) > _FEW and _bears_threads(event, effects):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(min(8, (os.cpu_count() or 1) + 1)) as threads:
            results = list(threads.map(in_time, items))
    return [message for messages in results for message in messages]


def _bears_threads(event: Event, effects: Effects) -> bool:
    """A user's own command, such as `git add`, may not bear being run twice at once."""
    project = projects.around(event, None, effects)[0][0]
    return all(plan.calls_only_tools(rule, project) for rule in project.rules if rule.phase is Phase.POST)
