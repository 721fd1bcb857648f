"""The agents' part of init and doctor: registering with them, and checking that they call us."""

import os
from collections.abc import Iterator
from pathlib import Path

from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import BAD, DIM, GOOD, Check
from blade_hooks.config.project import Project
from blade_hooks.errors import Problem
from blade_hooks.hosts import HOSTS, Host
from blade_hooks.server import launcher
from blade_hooks.system import git, paths


def register(host: Host, root: Path | None, dry_run: bool, moved: bool) -> bool:
    try:
        # In a dry run, the rules that the agent crashes on are still in its file.
        changed = (dry_run and moved and host.holds_rules) or host.register(root, dry_run)
    except Problem as problem:
        terminal.item(BAD, "agent", f"{host.title}: {problem}")
        return False
    where = paths.shown(path := host.settings_file(root), root)
    if root and paths.inside(path, root) and git.ignores(path, root, os.environ):
        where += " (git-ignored, so each teammate runs init)"
    terminal.written(changed, "agent", f"{host.title}: {where}")
    return True


def checks(found: Project) -> Iterator[Check]:
    root, served = found.root, False
    for host in HOSTS.values():
        if (path := host.serves(root)) and host.outdated(root):
            served, level = True, "" if paths.inside(path, root) else " --user"
            fix = f"Upgrade it: blade-hooks init --host {host.name}{level}"
            yield BAD, "agent", f"{host.title}: an earlier release wrote {paths.shown(path, root)}. {fix}"
        elif path:
            served, steps = True, host.steps and f". If you have not yet: {host.steps}"
            yield GOOD, "agent", f"{host.title}: {paths.shown(path, root)}{steps}"
        elif host.found(root):
            # An agent that is merely installed is no fault, as long as another is set up.
            in_use = paths.exists(root / host.file) and paths.inside(host.settings_file(root), root)
            said = f"does not call us. Register: blade-hooks init --host {host.name}"
            if switch := host.switched_off(root):
                said = f"has its hooks switched off in {paths.shown(switch, root)}. Switch them on there."
            yield BAD if in_use else DIM, "agent", f"{host.title} {said}"
    if not served:
        yield BAD, "agent", "No agent calls blade-hooks here. Register: blade-hooks init --host AGENT"
    if not launcher.is_current():
        usable = os.access(launcher.path(), os.X_OK)
        said = "belongs to another install or release" if usable else "is missing"
        yield BAD, "launcher", f"{paths.shown(launcher.path())} {said}. Write it again: blade-hooks trust"
