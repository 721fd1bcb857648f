"""What each kind of event does."""

import time
from pathlib import Path

from blade_hooks.config import project
from blade_hooks.engine import (
    actions,
    authors,
    edits,
    moments,
    plan,
    projects,
    replies,
    runner,
    session,
    shellcalls,
    shortcut,
    tree,
    turns,
    warmup,
)
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.replies import Message
from blade_hooks.engine.session import Handled, Unfinished, UnnamedWrite
from blade_hooks.model import EDIT, READ, WRITE, Action, Event, Phase, Reply
from blade_hooks.system import files, paths


def handle(event: Event, effects: Effects) -> Reply:
    if project.disabled_by(effects.env):
        effects.journal.trace("BLADE_HOOKS_DISABLE is set, so nothing runs")
        return Reply()
    failed = " (failed)" if event.failed else ""
    effects.journal.trace(f"{event.host}: {event.phase} {event.tool[:200]}{failed}")
    messages: list[Message] = []
    if effects.after_crash:
        messages += replies.problem(event, event.cwd, None, runner.SERVER_DIED, effects)
    if event.hides_failures and event.phase in (Phase.PRE, Phase.STOP, Phase.END):
        tree.end_unreported(event, effects)
    handler = {Phase.PRE: _before, Phase.POST: _after}.get(event.phase, _once)
    try:
        messages += handler(event, effects)
        return replies.reply(messages + shortcut.missed(event, effects), event, effects.session)
    finally:
        shortcut.update(event, effects)


def _before(event: Event, effects: Effects) -> list[Message]:
    messages, around = list[Message](), list[project.Project]()
    for action in event.actions:
        around, told = projects.around(event, action.path, effects)
        messages += told + actions.run(
            plan.decide(around, Phase.PRE, event, action, event.tool), edits.whole, effects
        )
        if replies.denial(messages):  # the whole call is denied, so its other actions need no rules
            return messages
        if action.tool in (WRITE, EDIT, READ) and action.path and not event.may_write and not around[0].off:
            _prepare(event, action, around[0], paths.real(action.path), effects)
    if event.may_write and not all(one.off for one in around):
        messages += shellcalls.before(event, around, effects)
    return messages


def _prepare(event: Event, action: Action, owner: project.Project, path: Path, effects: Effects) -> None:
    effects.warm_up(warmup.for_file(owner, path, effects, read=action.tool == READ))
    if action.tool != READ or shortcut.is_marked(event):
        warmup.expect(owner, path, effects)
    if action.tool == READ:
        return
    if tree.awaits_look(effects.session, path):  # this call would hide when the file last changed
        tree.look(event, owner, effects)
    if action.removes and turns.watches(owner, path):
        turns.note(path, files.peek(path) or b"", b"", effects)
    source = paths.real(action.moved_from) if action.moved_from else path
    has_earlier_text = action.tool == WRITE or source.is_file()
    if has_earlier_text and (plan.due_after(owner, path, action.tool) or turns.watches(owner, path)):
        authors.snapshot(effects.session, event, action, {path: source})


def _after(event: Event, effects: Effects) -> list[Message]:
    messages = shellcalls.after(event, effects) if event.may_write and event.actions else []
    for action in event.actions:
        if action.moved_from and action.path:
            authors.follow_moves(effects.session, {action.path: Path(action.moved_from)})
    done = [action for action in event.actions if not event.failed and not action.removes]
    messages += edits.after(event, done, event.tool, effects)
    for action in event.actions:
        authors.forget(effects.session, event, action)
    return messages


def _once(event: Event, effects: Effects) -> list[Message]:
    """An agent that also runs another's hooks sends each event twice. Both get the same answer."""
    key = event.phase, event.name.lower(), event.subagent, event.call
    arrived = time.time()
    with files.lock(f"{effects.session.folder}/{event.phase}{event.subagent}", effects.deadline):
        seen = effects.session.get(Handled, key)
        # If we had to wait for the lock while the same event was being handled, this one is a repeat too.
        if seen and (seen.is_repeated_by(event) or arrived < seen.time):
            return replies.repeated(seen)
        messages = _moment(event, effects)
        effects.session.put(key, Handled(None, time.time(), event.via, replies.denial(messages)))
    return messages


def _moment(event: Event, effects: Effects) -> list[Message]:
    (here, *_), messages = projects.around(event, None, effects)
    if event.phase is Phase.START:
        effects.warm_up(warmup.for_project(here, effects))
    if event.phase not in (Phase.STOP, Phase.END):
        return [*messages, *moments.run(event, here, {}, effects)]
    tree.at_end(event, here, effects)
    messages += edits.lay_out(event, effects.session.all(UnnamedWrite), effects)
    waiting = effects.session.all(Unfinished)
    messages += edits.finish(
        event, [one for one in waiting if event.all_ended or one.subagent == event.subagent], effects
    )
    if not event.subagent:
        changed = turns.changed(effects)
        owners = {
            one.root: one for one in (here, *(projects.owner(event, path, effects) for path in changed))
        }
        messages += (
            message for one in owners.values() for message in moments.run(event, one, changed, effects)
        )
    effects.later(session.prune)
    return turns.end(event, messages, effects.session)
