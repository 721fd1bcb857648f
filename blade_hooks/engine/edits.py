"""Giving files their PostToolUse rules: after a call, and when their author has finished."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from blade_hooks.engine import actions, authors, plan, projects, shortcut, together, turns, warmup
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Step
from blade_hooks.engine.replies import Message, To
from blade_hooks.engine.session import Unfinished, Unformatted, UnnamedWrite
from blade_hooks.model import EDIT, WRITE, Action, Event, FileEdit, Phase
from blade_hooks.system import files, paths

_Item = TypeVar("_Item", Unfinished, UnnamedWrite)
_SPARE_SECONDS = 60  # before the event's deadline, no further file is begun


def whole(path: Path, text: bytes) -> FileEdit:
    """For a file that no agent is in the middle of writing."""
    return FileEdit(path, text, b"", b"", finished=True)


class _Task(NamedTuple):
    """A file's steps. Its edit is worked out from the text that it has when they run."""

    path: Path
    steps: list[Step]
    edit_of: actions.EditOf
    messages: list[Message]  # about its project's settings

    def run(self, effects: Effects) -> list[Message]:
        with turns.following(self.path, effects):
            return self.messages + actions.run(self.steps, self.edit_of, effects)


def _after_call(event: Event, action: Action, own_name: str, effects: Effects) -> _Task:
    around, messages = projects.around(event, action.path, effects)
    steps = plan.decide(around, Phase.POST, event, action, own_name)
    if not steps:
        effects.journal.trace(f"no {Phase.POST} rule for {action.tool[:200]}")
    path = paths.real(action.path) if action.path else event.cwd
    if event.by_hand:
        return _Task(path, plan.finishing(steps, None), whole, messages)
    return _Task(path, steps, partial(authors.after_call, effects.session, event, action), messages)


def after(event: Event, done: Sequence[Action], own_name: str, effects: Effects) -> list[Message]:
    """Give the rules to each action of a call that has ended."""
    tasks = [_after_call(event, action, own_name, effects) for action in done]
    _share_calls(tasks, effects)
    if len(tasks) > together.FEW:  # Working ahead on so many files would only hold up the next event.
        effects = effects._replace(warm_up=lambda _: None)
    pairs = zip(done, tasks, strict=True)
    return [message for action, task in pairs for message in _run_after(event, action, task, effects)]


def share_calls(event: Event, done: Sequence[Action], effects: Effects) -> None:
    """For actions that will each have an event of their own, and share what `effects` has found."""
    _share_calls([_after_call(event, action, event.tool, effects) for action in done], effects)


def _run_after(event: Event, action: Action, task: _Task, effects: Effects) -> list[Message]:
    if not action.path or action.tool not in (WRITE, EDIT):
        return task.messages + actions.run(task.steps, task.edit_of, effects)
    path, owner = task.path, projects.owner(event, action.path, effects)
    if any(step.calls and not step.skip for step in task.steps):
        effects.warm_up(warmup.for_file(owner, path, effects, read=True))
        if shortcut.is_marked(event):
            warmup.expect(owner, path, effects)
    if turns.watches(owner, path):
        turns.note(path, task.edit_of(path, now := files.peek(path) or b"").before, now, effects)
    return task.run(effects)


def lay_out(event: Event, records: Sequence[UnnamedWrite], effects: Effects) -> list[Message]:
    """Give the Write rules to files that changed during a call that did not name them."""
    effects, records = effects._replace(side_by_side=len(records) <= together.FEW), sorted(records)

    def task_for(record: UnnamedWrite) -> _Task | None:
        if (now := files.peek(path := Path(record.path))) is None:
            return None
        before = authors.without(path, record.before, record.left, now, effects.env)
        values = {"file_path": record.path, "content": authors.decoded(now)}
        action = Action(WRITE, values, authors.decoded(before), author_known=False)
        return _after_call(event, action, WRITE, effects) if before != now else None

    def one(record: UnnamedWrite) -> list[Message]:
        effects.session.drop(UnnamedWrite, Path(record.path))
        return task.run(effects) if (task := task_for(record)) else []

    # Each task is made again when its turn comes, as the file may have changed by then.
    early = [task for task in map(task_for, records) if task] if len(records) > together.FEW else []
    messages = _for_each(one, records, _share_calls(early, effects), event, effects)
    return [*(said for task in early for said in task.messages), *messages]


def finish(event: Event, records: Sequence[Unfinished], effects: Effects) -> list[Message]:
    """Do the work that has waited for an author to finish."""

    def task_for(record: Unfinished) -> _Task | None:
        if not (path := Path(record.path)).is_file():
            return None
        (around, messages), steps = projects.around(event, path, effects), []
        for tool, own_name in record.tools:
            action = Action(tool, {"file_path": record.path})
            steps += plan.decide(around[:1], Phase.POST, event, action, own_name)
        edit_of = partial(authors.at_end, record, effects.env)
        return _Task(path, plan.finishing(steps, record.rules), edit_of, messages)

    def one(record: Unfinished) -> list[Message]:
        messages, path = task.run(effects) if (task := tasks[record[:2]]) else [], Path(record.path)
        # After a syntax error the work waits for the next end, and so does a finding that must be mended.
        is_refused = any(message.to is To.BACK for message in messages)
        if not is_refused and not effects.session.get(Unformatted, (event.subagent, path)):
            effects.session.drop(Unfinished, (record.subagent, path))
        return messages

    tasks = {record[:2]: task_for(record) for record in records}  # by author and file
    return _for_each(one, sorted(records), _share_calls(tasks.values(), effects), event, effects)


def _share_calls(tasks: Collection[_Task | None], effects: Effects) -> set[str]:
    """Gives the files whose tools' results are all ready."""
    many = tasks if len(tasks) > together.FEW else ()
    due = (task for task in many if task and together.is_possible(task.steps))
    work = ((one.steps, one.edit_of(one.path, text)) for one in due if (text := files.peek(one.path)))
    return set(map(str, together.share_calls(work, effects)))


def _for_each(
    work: Callable[[_Item], list[Message]],
    items: Sequence[_Item],
    ready: set[str],
    event: Event,
    effects: Effects,
) -> list[Message]:
    """Only the files that must wait for a tool get threads, which would slow down the `ready` ones."""
    late = Message(
        To.USER, "blade-hooks: too many files have changed for one event. The rest follow at the next."
    )

    def in_time(item: _Item) -> list[Message]:
        return work(item) if time.monotonic() < effects.deadline - _SPARE_SECONDS else [late]

    if len(items) - len(ready) <= together.FEW or not _may_run_in_parallel(event, effects):
        return [message for item in items for message in in_time(item)]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(8, (os.cpu_count() or 1) + 1)) as threads:
        begun = [(item, item.path not in ready and threads.submit(in_time, item)) for item in items]
        return [said for item, future in begun for said in (future.result() if future else in_time(item))]


def _may_run_in_parallel(event: Event, effects: Effects) -> bool:
    """A user's own command, such as `git add`, may fail if it runs twice at once."""
    project = projects.around(event, None, effects)[0][0]
    return all(plan.calls_only_tools(rule, project) for rule in project.rules if rule.phase is Phase.POST)
