"""Loading the projects that an event concerns."""

from functools import partial
from pathlib import Path

from blade_hooks import debug
from blade_hooks.config import project, trust
from blade_hooks.config.project import Project
from blade_hooks.engine import replies
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.replies import Message
from blade_hooks.model import Event, Phase
from blade_hooks.system import paths


def around(event: Event, file: Path | None, effects: Effects) -> tuple[list[Project], list[Message]]:
    """The file's project and, before a call, the others whose guards hold; and what is wrong with them."""
    find = partial(project.roots, event.cwd, file, event.origin, all_around=event.phase is Phase.PRE)
    found, messages = (
        [_at(root, effects) for root in effects.once((around, file and paths.parent(file)), find)],
        [],
    )
    for one in found:
        effects.journal.topics |= debug.topics(one.debug)
        effects.journal.trace(one.summary, "config")
        effects.once((trust.update, one.root), partial(trust.update, one.outdated))
        for fault in one.problems:
            messages += replies.problem(event, one.root, file, fault, effects)
    return found, messages


def owner(event: Event, path: Path, effects: Effects) -> Project:
    """The file's project. Nothing is traced, as a word of a command that looks like a path may be secret."""
    root = effects.once((owner, paths.parent(path)), lambda: project.roots(event.cwd, path, event.origin)[0])
    return _at(root, effects)


def loaded(effects: Effects) -> dict[Path, Project]:
    """Those that this event has concerned so far, by their roots."""
    return effects.once(loaded, dict)


def _at(root: Path, effects: Effects) -> Project:
    if root not in (known := loaded(effects)):
        known[root] = project.load(root, effects.env)
    return known[root]
