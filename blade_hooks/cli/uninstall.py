"""uninstall: taking our entries out of the agents' settings."""

import os

from blade_hooks.cli import servers, terminal, workspace
from blade_hooks.cli.terminal import BAD, DIM, GOOD
from blade_hooks.errors import Problem
from blade_hooks.hosts import HOSTS
from blade_hooks.system import git, paths


def uninstall(project: bool) -> int:
    """Remove the user's own entries, which are all that git does not track, or else the project's."""
    root, failed, left = workspace.root(), False, []
    for host in HOSTS.values():
        user_file = host.settings_file(None)
        # A personal file above the project, as in a worktree's main tree, serves other projects too.
        own = [path for path in host.project_files(root) if not project or paths.inside(path, root)]
        for path in own if project else [*own, user_file]:
            if not project and path != user_file and host.written(path) and git.tracks(path, os.environ):
                left.append(paths.shown(path, root))
                continue
            try:
                top = paths.home() if path == user_file else git.top(path.parent) or root
                if host.remove_from(path, top):
                    terminal.item(GOOD, "removed", f"{host.title}: {paths.shown(path, root)}")
            except Problem as problem:
                failed = True
                terminal.item(BAD, "agent", f"{host.title}: {problem}")
    servers.stop()
    if left:
        terminal.item(DIM, "kept", f"the team's files: {', '.join(left)}")
        terminal.say(
            "They do nothing once you remove the package. To change them: blade-hooks uninstall --project"
        )
    terminal.say("Your settings, approvals and log stay, and so do the entries in other projects' own files.")
    return int(failed)
