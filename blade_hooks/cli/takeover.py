"""Formatter hooks that an agent already has: naming them, and removing one when the user asks."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import BAD, GOOD, WARN, Check
from blade_hooks.config.project import Project
from blade_hooks.model import Phase
from blade_hooks.setup import rivals
from blade_hooks.setup.rivals import Rival
from blade_hooks.system import paths
from blade_hooks.tools import calls


def _described(rival: Rival, root: Path) -> str:
    where = paths.shown(rival.path, root)
    return f"{rival.agent} also runs {' and '.join(rival.tools)}, from {where}: {rival.command[:200]}"


def _can_take(rival: Rival, root: Path) -> bool:
    """A user-level hook serves other projects too, so it is not ours to remove."""
    return paths.inside(rival.path, root) and not rival.does_more


def _fix(rival: Rival, root: Path) -> str:
    if _can_take(rival, root):
        return "Take it over: blade-hooks init --take-over"
    if rival.does_more:
        return "It may do more than that, so take the call out of it yourself."
    return "Remove it there."


def offer(root: Path, asked: bool, may_ask: bool) -> list[Rival]:
    """The hooks that the user wants us to take over."""
    taken = []
    for rival in rivals.find(root):
        ours_to_take, interactive = _can_take(rival, root), may_ask and sys.stdin.isatty()
        if not (asked and ours_to_take):
            terminal.item(WARN, "other hook", _described(rival, root))
        if ours_to_take and (asked or (interactive and click.confirm("Take it over?", default=False))):
            taken.append(rival)
        else:
            terminal.say(
                terminal.UNDER_ITEM, f"It stays, and runs at the same time as our rules. {_fix(rival, root)}"
            )
    return taken


def remove(taken: list[Rival], root: Path, dry_run: bool) -> None:
    for rival in taken:
        if not dry_run:
            rivals.remove(rival)
        terminal.item(GOOD, "took over", f"removed from {paths.shown(rival.path, root)}: {rival.command}")


def checks(found: Project) -> Iterator[Check]:
    made = (
        calls.mentioned(rule.template, found.catalogue) for rule in found.rules if rule.phase is Phase.POST
    )
    ours = [call.tool for group in made for call in group]
    for rival in rivals.find(found.root):
        if any(found.catalogue.tools[name].overlaps(tool) for name in rival.tools for tool in ours):
            yield BAD, "double run", f"{_described(rival, found.root)}. {_fix(rival, found.root)}"
