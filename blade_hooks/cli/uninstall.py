"""uninstall and server stop."""

from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import BAD, DIM, GOOD
from blade_hooks.errors import Problem
from blade_hooks.server import control
from blade_hooks.system import paths


def stop_server() -> None:
    stopped = control.ask("stop")
    terminal.item(GOOD if stopped else DIM, "server", "stopped" if stopped else "was not running")


def uninstall(project_only: bool) -> int:
    from blade_hooks.cli import workspace
    from blade_hooks.hosts import HOSTS

    root, failed = workspace.root(), False
    for host in HOSTS.values():
        for level in (root, None):
            path = host.settings_file(level)
            try:
                if not (project_only and path == host.settings_file(None)) and host.unregister(level):
                    terminal.item(GOOD, "removed", f"{host.title}: {paths.shown(path, root)}")
            except Problem as problem:
                failed = True
                terminal.item(BAD, "agent", f"{host.title}: {problem}")
    stop_server()
    terminal.say("Your settings, approvals and log stay, and so do the entries in other projects.")
    return int(failed)
