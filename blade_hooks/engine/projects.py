"""Loading the projects that an event concerns."""

from pathlib import Path

from blade_hooks import debug
from blade_hooks.config import project, trust
from blade_hooks.config.project import Project
from blade_hooks.engine import replies
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.replies import Message
from blade_hooks.model import Event, Phase


def around(event: Event, file: Path | None, effects: Effects) -> tuple[list[Project], list[Message]]:
    """The file's project and, before a call, the others whose guards hold; and what is wrong with them."""
    roots = project.roots(event.cwd, file, event.origin, all_around=event.phase is Phase.PRE)
    found, messages = [project.load(root, effects.env) for root in roots], []
    for one in found:
        effects.journal.topics |= debug.topics(one.debug)
        effects.journal.trace(one.summary, "config")
        trust.update(one.outdated)
        for fault in one.problems:
            messages += replies.problem(event, one.root, file, fault, effects)
    return found, messages


def owner(event: Event, path: Path, loaded: dict[Path, Project], effects: Effects) -> Project:
    """The file's project, without a word in the trace: the path may be only a secret word from a command.

    `loaded` remembers the project of each folder, for the next file.
    """
    if path.parent not in loaded:
        root = project.roots(event.cwd, path, event.origin)[0]
        loaded[path.parent] = loaded.get(root) or loaded.setdefault(root, project.load(root, effects.env))
    return loaded[path.parent]
