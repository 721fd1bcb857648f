"""A shell or MCP call: what must be done before it stages or commits, and what it has written."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from blade_hooks.config.project import Project
from blade_hooks.engine import authors, edits, projects, tree
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.replies import Message, To
from blade_hooks.engine.session import Unfinished, UnnamedWrite
from blade_hooks.model import BASH, WRITE, Action, Event
from blade_hooks.shell import writes
from blade_hooks.shell.writes import Does, Writes
from blade_hooks.system import files, git, paths

_NOT_COMMITTED = (
    "blade-hooks: this command wrote files and committed them in one go, so the changes above are not in "
    "that commit. They are staged: amend the commit if it is not pushed, or else make another."
)


def _command(event: Event, action: Action, effects: Effects) -> Writes:
    if action.tool == BASH:
        return writes.read(action.values.get("command", ""), event.cwd, partial(git.alias, env=effects.env))
    by_name = re.search(r"(?i)git.*[_.-](add|stage|commit)$", event.tool)  # a git server's tool
    stages = [git.top(event.cwd) or event.cwd] if by_name and by_name[1].lower() != "commit" else []
    named = {one.path: one.path for one in event.actions if one.path}
    does = Does.WRITES | Does.COMMITS if by_name and not stages else Does.WRITES
    return Writes(named, stages=stages, does=does)


def _key(event: Event) -> Action:
    """An MCP call has one action for each path before it runs, and only one after."""
    return event.actions[0] if event.actions[0].tool == BASH else Action(event.tool, {})


def before(event: Event, around: list[Project], effects: Effects) -> list[Message]:
    command, messages = _command(event, event.actions[0], effects), []
    for_git = bool(command.stages) or Does.COMMITS in command.does
    if Does.WRITES in command.does or for_git:
        tree.look(event, around[0], effects, command.folders)
    if for_git and (messages := _before_git(event, command, effects)):
        tree.look(event, around[0], effects, command.folders)
    if Does.WRITES in command.does:
        watched = {
            path: source
            for path, source in command.named.items()
            if not os.path.isdir(path) and tree.watches(projects.owner(event, path, effects), path)
        }
        authors.snapshot(effects.session, event, _key(event), watched)
        tree.begin(authors.call_key(event, _key(event)), effects)
    return messages


def _own(event: Event, effects: Effects) -> list[Unfinished]:
    return [one for one in effects.session.all(Unfinished) if one.subagent == event.subagent]


def _before_git(event: Event, command: Writes, effects: Effects) -> list[Message]:
    """Do the work that waits on the files which are about to be staged or committed."""
    # The command also edits files that it does not name. A fix made now could change the text it looks for.
    if Does.EDITS_UNNAMED in command.does:
        return []
    moved = (
        old for new, old in command.copies.items() if any(paths.inside(new, top) for top in command.stages)
    )
    tops, unnamed = [paths.real(one) for one in (*command.stages, *moved)], effects.session.all(UnnamedWrite)
    waiting = {Path(one.path) for one in unnamed} | {Path(one.path) for one in _own(event, effects)}
    waiting -= set(map(paths.real, command.edited))
    due = {path for path in waiting if any(paths.inside(path, top) for top in tops)}
    # A file that is staged whole goes into the commit too. One that is staged in part stays as it is.
    whole = _staged_whole(waiting - due if Does.COMMITS in command.does else (), effects)
    due |= set(whole)
    messages = edits.lay_out(event, [one for one in unnamed if Path(one.path) in due], effects)
    messages += edits.finish(event, [one for one in _own(event, effects) if Path(one.path) in due], effects)
    return messages + _stage_again(whole, messages, effects)


def _by_repository(some: Iterable[Path]) -> dict[Path, list[Path]]:
    groups = defaultdict(list)
    for path in some:
        if top := git.top(path.parent):
            groups[top].append(path)
    return groups


def _staged_whole(some: Iterable[Path], effects: Effects) -> list[Path]:
    """The files whose very text is in git's index."""
    staged = (
        pair
        for top, own in _by_repository(some).items()
        for pair in git.texts(top, "", own, effects.env).items()
    )
    return [path for path, text in staged if text.splitlines() == (files.peek(path) or b"").splitlines()]


def _stage_again(whole: list[Path], messages: list[Message], effects: Effects) -> list[Message]:
    """What was staged whole stays so, now that we have changed it."""
    changed = {message.path for message in messages if message.change}
    groups = _by_repository(path for path in whole if path in changed)
    faults = (git.stage(top, own, effects.env) for top, own in groups.items())
    return [
        Message(To.USER, f"blade-hooks: its changes could not be staged: {fault}")
        for fault in faults
        if fault
    ]


def _landed(new: Path, old: Path) -> Path:
    """Where a copy really is. After `cp -r a b` has made the folder b, the command reads as a copy to b/a."""
    is_misread = new != old and new.name == old.name and not new.exists() and not old.is_file()
    return new.parent if is_misread else new


def after(event: Event, effects: Effects) -> list[Message]:
    """A call that failed may still have written files."""
    ended, session, key = time.time_ns(), effects.session, _key(event)
    command, messages = _command(event, event.actions[0], effects), list[Message]()
    if Does.WRITES not in command.does:
        return []
    command = command._replace(copies={_landed(new, old): old for new, old in command.copies.items()})
    authors.follow_moves(session, command.copies)
    written = list(authors.written_by_shell(session, event, key, command))
    named, unnamed = [paths.real(one.values["file_path"]) for one in written], list[UnnamedWrite]()
    authors.forget(session, event, key)
    if tree.end(authors.call_key(event, key), event, ended, command, list(map(str, named)), effects):
        tree.look(event, projects.around(event, None, effects)[0][0], effects, command.folders)
        unnamed = session.all(UnnamedWrite)
    # What it has written and staged in one go could not be finished before it ran.
    staging = bool(command.stages) and not command.does & (Does.SWITCHES | Does.RESTORES)
    waiting = [
        *named,
        *(Path(one.path) for one in unnamed),
        *(Path(one.path) for one in (_own(event, effects) if staging else ())),
    ]
    whole = _staged_whole(dict.fromkeys(waiting), effects) if staging else []
    messages += edits.after(event, written, WRITE, effects)
    messages += edits.lay_out(event, unnamed, effects)
    if whole:
        messages += edits.finish(
            event, [one for one in _own(event, effects) if Path(one.path) in whole], effects
        )
        messages += _stage_again(whole, messages, effects)
    committed = Does.COMMITS in command.does and not event.failed
    if committed and any(one.path in whole for one in messages if one.change):
        messages.append(Message(To.MODEL, _NOT_COMMITTED))
    return messages
