"""What each kind of event does."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from blade_hooks import debug
from blade_hooks.config import project, trust
from blade_hooks.config.project import Project
from blade_hooks.engine import actions, authors, plan, replies, runner, session, warmup
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.replies import Message
from blade_hooks.engine.session import Unfinished, Unformatted
from blade_hooks.model import BASH, EDIT, READ, WRITE, Action, Event, FileEdit, Phase, Reply
from blade_hooks.shell import writes
from blade_hooks.system import paths


def handle(event: Event, effects: Effects) -> Reply:
    if project.disabled_by(effects.env):
        effects.journal.trace("BLADE_HOOKS_DISABLE is set, so nothing runs")
        return Reply()
    effects.journal.trace(f"{event.host}: {event.phase} {event.tool[:200]}{' (failed)' * event.failed}")
    messages: list[Message] = []
    if effects.after_crash:
        messages += replies.problem(event, event.cwd, None, runner.SERVER_DIED, effects)
    if event.phase is Phase.START:
        around, told = _projects(event, None, effects)
        effects.warm_up(warmup.for_project(around[0], effects))
        messages += told
    elif event.phase in (Phase.STOP, Phase.END):
        waiting = effects.session.all(Unfinished)
        ended = (one for one in waiting if event.all_ended or one.subagent == event.subagent)
        messages += _finish(event, ended, effects)
        session.prune()
    for action in event.actions:
        if not replies.denial(messages):  # a denial spares the rest
            messages += (_before if event.phase is Phase.PRE else _after)(event, action, effects)
    return replies.reply(messages, event, effects.session)


def _projects(event: Event, file: Path | None, effects: Effects) -> tuple[list[Project], list[Message]]:
    """The file's project and, before a call, the others whose guards hold; and what is wrong with them."""
    roots = project.roots(event.cwd, file, event.origin, all_around=event.phase is Phase.PRE)
    around, messages = [project.load(root, effects.env) for root in roots], []
    for one in around:
        effects.journal.topics |= debug.topics(one.debug)
        effects.journal.trace(one.summary, "config")
        trust.update(one.outdated)
        for fault in one.problems:
            messages += replies.problem(event, one.root, file, fault, effects)
    return around, messages


def _whole(path: Path, text: bytes) -> FileEdit:
    """For a file that no agent is in the middle of writing."""
    return FileEdit(path, text, b"", b"", finished=True)


def _before(event: Event, action: Action, effects: Effects) -> list[Message]:
    around, messages = _projects(event, action.path, effects)
    messages += actions.run(plan.decide(around, Phase.PRE, event, action, event.tool), _whole, effects)
    if replies.denial(messages) or all(one.off for one in around):
        return messages
    if action.tool == BASH and "command" in action.values:
        command = writes.read(action.values["command"], event.cwd)
        if staged := [paths.real(one) for one in command.stages]:
            mine = (one for one in effects.session.all(Unfinished) if one.subagent == event.subagent)
            # A file that the same command goes on to write is not finished yet.
            mine = (one for one in mine if Path(one.path) not in map(paths.real, command.named))
            due = [one for one in mine if any(paths.inside(Path(one.path), top) for top in staged)]
            messages += _finish(event, due, effects)
        watched = [pair for pair in command.named.items() if _has_rules(event, pair[0], around, effects)]
        authors.snapshot(effects.session, event, action, dict(watched))
    elif action.tool in (WRITE, EDIT, READ) and action.path:
        path = paths.real(action.path)
        effects.warm_up(warmup.for_file(around[0], path, effects, read=action.tool == READ))
        # A patch that renames a file is an Edit of a path that does not exist yet, and has no snapshot.
        has_earlier_text = action.tool == WRITE or (action.tool == EDIT and path.is_file())
        if has_earlier_text and plan.due_after(around[0], path, action.tool):
            authors.snapshot(effects.session, event, action, {path: path})
    return messages


def _has_rules(event: Event, path: Path, loaded: list[Project], effects: Effects) -> bool:
    """The path is only a word from a command, and may be a secret: nothing here logs or traces it."""
    root = project.roots(event.cwd, path, event.origin)[0]
    owner = next((one for one in loaded if one.root == root), None) or project.load(root, effects.env)
    return not os.path.isdir(path) and bool(plan.due_after(owner, path, WRITE))


def _after(event: Event, action: Action, effects: Effects) -> Iterator[Message]:
    due = []
    if action.tool == BASH and "command" in action.values:  # one that failed may still have written files
        due += [(written, WRITE) for written in authors.written_by_shell(effects.session, event, action)]
    if not event.failed and not action.removes:
        due.append((action, event.tool))
    for one, own_name in due:
        around, messages = _projects(event, one.path, effects)
        steps = plan.decide(around, Phase.POST, event, one, own_name)
        if not steps:
            effects.journal.trace(f"no {Phase.POST} rule for {one.tool[:200]}")
        edit_of: actions.EditOf = partial(authors.after_call, effects.session, event, one)
        if event.by_hand:
            steps, edit_of = plan.finishing(steps, None), _whole
        yield from messages + actions.run(steps, edit_of, effects)
    authors.forget(effects.session, event, action)


def _finish(event: Event, records: Iterable[Unfinished], effects: Effects) -> Iterator[Message]:
    """Do the work that has waited for an author to finish."""
    for record in records:
        if (path := Path(record.path)).is_file():
            around, messages = _projects(event, path, effects)
            steps = []
            for tool, own_name in record.tools:
                action = Action(tool, {"file_path": record.path})
                steps += plan.decide(around[:1], Phase.POST, event, action, own_name)
            edit_of = partial(authors.at_end, record, effects.env)
            yield from messages + actions.run(plan.finishing(steps, record.rules), edit_of, effects)
        if not effects.session.get(Unformatted, (event.subagent, path)):  # else it waits for the next end
            effects.session.drop(Unfinished, (record.subagent, path))
