"""The commands and their options. Each imports its work only when it runs, so that --help is quick."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from blade_hooks import __version__
from blade_hooks.debug import VARIABLE
from blade_hooks.errors import Problem
from blade_hooks.model import Outcome


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Problem, OSError) as problem:
            if isinstance(problem, BrokenPipeError):
                raise
            from blade_hooks.cli import terminal

            if isinstance(problem, OSError):
                problem = Problem(f"cannot use {problem.filename or 'this folder'}: {problem.strerror}")
            terminal.complain(problem)
            ctx.exit(1)


def _presets(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from blade_hooks.tools import presets

    return [name for name in presets.load().presets if name.startswith(typed)]


def _hosts(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from blade_hooks.hosts import HOSTS

    return [name for name in HOSTS if name.startswith(typed)]


@click.group(
    cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.option(
    "--debug",
    metavar="[FILTER]",
    help="Trace the command, or with none, every hook as it runs. Filters: hooks, config, server, !server.",
)
@click.pass_context
def main(ctx: click.Context, debug: str | None) -> None:
    """Run formatters and guards around a coding agent's tool calls.

    To set up a project: blade-hooks init
    """
    if debug:
        os.environ[VARIABLE] = debug
    if ctx.invoked_subcommand is None and debug:
        from blade_hooks.cli import logs

        logs.watch(debug)
    elif ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())


@main.command()
@click.option("--preset", multiple=True, metavar="NAME", shell_complete=_presets, help="Default: detected.")
@click.option("--host", multiple=True, metavar="AGENT", shell_complete=_hosts, help="Default: all it finds.")
@click.option("--user", is_flag=True, help="For all your projects, not only this one.")
@click.option("--dry-run", is_flag=True, help="Only say what would be written.")
@click.option("--take-over", is_flag=True, help="Replace the formatter hooks that the agents have here.")
@click.option("--send-back", is_flag=True, help="Send the agent back for lint findings that it leaves.")
def init(preset: tuple[str, ...], host: tuple[str, ...], **choices: bool) -> None:
    """Write the settings, register with the agents, and try it."""
    from blade_hooks.cli import init

    sys.exit(init.init(preset, host, init.Choices(**choices)))


@main.command()
def install() -> None:
    """Fetch the missing tools, in their pinned versions, into a private cache."""
    from blade_hooks.cli import install

    sys.exit(install.install())


@main.command()
@click.option("--host", metavar="AGENT", shell_complete=_hosts, help="Default: told from the payload.")
def hook(host: str | None) -> None:
    """Handle the event on stdin. Agents call this; it always exits 0."""
    # Only its help is here: __main__ runs it, without click.


@main.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--check", is_flag=True, help="Write nothing. Show the diff, and exit 1 if there is one.")
def run(files: tuple[Path, ...], check: bool) -> None:
    """Apply the Write rules to files or folders, by hand."""
    from blade_hooks.cli import run

    sys.exit(run.run(files, check))


@main.command()
@click.option("--revoke", is_flag=True, help="Withdraw the approval.")
def trust(revoke: bool) -> None:
    """Show this project's rules, approve them, and complete its registrations."""
    from blade_hooks.cli import approval

    sys.exit(approval.revoke() if revoke else approval.approve())


@main.command()
@click.option("--user", is_flag=True, help="In your user settings.")
def enable(user: bool) -> None:
    """Switch hooks on."""
    from blade_hooks.cli import approval

    sys.exit(approval.enable(user))


@main.command()
@click.option("--user", is_flag=True, help="In all your projects.")
def disable(user: bool) -> None:
    """Switch all hooks off for you, guards too."""
    from blade_hooks.cli import approval

    approval.disable(user)


@main.command()
@click.option("--follow", "-f", is_flag=True, help="Go on showing events as they happen.")
@click.option("--failed", is_flag=True, help="Only failures, time-outs and lint errors.")
@click.option("--tool", metavar="NAME", help="Only this agent tool (Write) or program (black).")
@click.option("--file", metavar="PATTERN", help="Only files whose path holds this, or matches it.")
@click.option("--outcome", type=click.Choice([one.value for one in Outcome], case_sensitive=False))
@click.option("--lines", "-n", type=click.IntRange(0), help="The last N. Default: 50; all for --json.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.option("--diff", is_flag=True, help="Only what changed a file, with the diff.")
@click.option("--stats", is_flag=True, help="Runs, failures and times for each rule.")
def log(follow: bool, lines: int | None, as_json: bool, stats: bool, **wanted: Any) -> None:
    """Show what ran."""
    from blade_hooks.cli import logs

    if stats:
        logs.stats(logs.Filter(**wanted), as_json)
    else:
        logs.show(logs.Filter(**wanted), lines, as_json, follow)


@main.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def explain(file: Path) -> None:
    """Say what would run on a file, or why nothing would."""
    from blade_hooks.cli import explain

    explain.explain(file)


@main.command()
def doctor() -> None:
    """Check the set-up, and name the fix for each problem."""
    from blade_hooks.cli import doctor

    sys.exit(doctor.doctor())


@main.command()
@click.option("--json", "as_json", is_flag=True, help="A list with one object for each tool.")
def presets(as_json: bool) -> None:
    """List the tools on offer."""
    from blade_hooks.cli import listing

    listing.list_presets(as_json)


@main.group()
def server() -> None:
    """Look at or stop the server that keeps formatters warm."""


@server.command()
@click.option("--json", "as_json", is_flag=True, help="A list with one object for each server.")
def status(as_json: bool) -> None:
    """Show the server and its workers."""
    from blade_hooks.cli import servers

    servers.status(as_json)


@server.command()
def stop() -> None:
    """Stop it. The next hook starts it again."""
    from blade_hooks.cli import servers

    servers.stop()


@main.command()
@click.argument("shell", required=False, type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str | None) -> None:
    """Print the completion script for your shell.

    \b
    bash, zsh:  eval "$(blade-hooks completion)"
    fish:       blade-hooks completion | source
    """
    from click.shell_completion import get_completion_class

    from blade_hooks.cli import shells, terminal

    kind = get_completion_class(shell or shells.current())
    if not kind:
        raise Problem("your shell seems not to be bash, zsh or fish. Name it: blade-hooks completion bash")
    terminal.verbatim(kind(main, {}, "blade-hooks", "_BLADE_HOOKS_COMPLETE").source())


@main.command()
@click.option(
    "--project", is_flag=True, help="Remove them from this project's files instead, committed ones too."
)
def uninstall(project: bool) -> None:
    """Remove our entries from your own agent settings, and stop the server."""
    from blade_hooks.cli import uninstall

    sys.exit(uninstall.uninstall(project))
