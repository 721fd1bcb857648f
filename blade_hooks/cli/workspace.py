"""The project that a command is run in."""

import os
from collections.abc import Mapping
from pathlib import Path

from blade_hooks import debug
from blade_hooks.cli import terminal
from blade_hooks.config import project, trust
from blade_hooks.config.project import Project


def root() -> Path:
    return project.here(Path.cwd())


def load(folder: Path | None = None, env: Mapping[str, str] = os.environ) -> Project:
    found = project.load(folder or root(), env)
    trust.update(found.outdated)
    state = found.off or f"on, {len(found.rules)} rules, {len(found.unapproved)} unapproved"
    for topic, said in {"config": found.summary, "hooks": state}.items():
        if topic in debug.topics(os.environ.get(debug.VARIABLE)):
            terminal.say(f"[{topic}] {said}", error=True)
    return found
