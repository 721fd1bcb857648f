"""The files that init writes must pass the project's own check too, so they get its rules."""

import os
from collections.abc import Mapping
from pathlib import Path

from blade_hooks.config import layers
from blade_hooks.config.project import Project
from blade_hooks.hosts import HOSTS
from blade_hooks.model import WRITE, Action, Event, Phase
from blade_hooks.setup import edits
from blade_hooks.system import files, git, paths


def _files(root: Path) -> list[Path]:
    ours = [root / layers.FOLDER / name for name in (edits.SCHEMA_FILE, *layers.FILE_NAMES.values())]
    theirs = (
        path for host in HOSTS.values() for path in (host.settings_file(root), host.personal_file(root))
    )
    return [path for path in (*ours, *theirs) if path and paths.inside(path, root)]


def as_now(root: Path) -> dict[Path, bytes]:
    return {path: files.peek(path) or b"" for path in _files(root)}


def as_committed(root: Path) -> dict[Path, bytes]:
    found = git.texts(root, "HEAD", [path for path in _files(root) if path.is_file()], os.environ)
    return {path: found.get(path) or b"" for path in _files(root)}


def tidy(project: Project, before: Mapping[Path, bytes]) -> None:
    """Only the lines that differ from `before` are laid out. A file that is all ours gets fixes too."""
    for path, old in before.items():
        if (now := files.peek(path)) is not None and now != old:
            _as_if_written(project, path, old, now)


def _as_if_written(project: Project, path: Path, old: bytes, now: bytes) -> None:
    from blade_hooks import hook  # The engine is slow to import, and `trust` seldom writes a file.
    from blade_hooks.engine import authors, events

    action = Action(WRITE, {"file_path": str(path), "content": authors.decoded(now)}, authors.decoded(old))
    event = Event("init", Phase.POST, project.root, tool=WRITE, actions=(action,), from_init=True)
    events.handle(event._replace(by_hand=not old), hook.new_effects(os.environ))
