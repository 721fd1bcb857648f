"""The rules that init writes: for the presets that are named, or else for what the project uses."""

from collections.abc import Collection, Iterable

from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import DIM, GOOD, WARN
from blade_hooks.config import schema
from blade_hooks.config.layers import USER
from blade_hooks.config.project import Project
from blade_hooks.errors import Problem
from blade_hooks.model import Phase
from blade_hooks.setup import detect, edits
from blade_hooks.setup.edits import Document
from blade_hooks.tools import calls, presets


def among(known: Collection[str], typed: Iterable[str], kind: str, listed: str) -> list[str]:
    names = dict.fromkeys(part.strip().lower() for one in typed for part in one.split(","))
    for name in names:
        if name not in known:
            fix = f"{schema.did_you_mean(name, known)} {listed}".strip()
            raise Problem(f'unknown {kind} "{name}". {fix}')
    return list(names)


def named(typed: Iterable[str]) -> list[Document]:
    catalogue = presets.load()
    names = among(catalogue.presets, typed, "preset", "See them all: blade-hooks presets")
    return _chained([{"run": run} for name in names for run in catalogue.templates(name)])


def detected(found: Project) -> list[Document]:
    own = [rule for rule in found.rules if rule.phase is Phase.POST and rule.layer != USER]
    present = [call for rule in own for call in calls.mentioned(rule.template, found.catalogue)]
    rules: list[Document] = []
    choices, unread = detect.detect(found.root)
    for fault in unread:
        terminal.item(WARN, "not read", f"{fault} Then run init again.")
    for tool, why, files, exclude, commands in choices:
        wanted = [call for command in commands for call in edits.calls_in(command.run)]
        rival = next((one for one in present for call in wanted if detect.would_fight(one, call)), None)
        if rival and tool.name not in calls.names(present):
            terminal.item(DIM, "found", f"{tool.name}: {why}, but the settings use {rival.tool.name}")
            continue
        terminal.item(GOOD, "found", f"{tool.name}: {why}")
        where = {key: list(value) for key, value in (("files", files), ("exclude", exclude)) if value}
        rules += [{"run": command.run, **where} for command in commands]
    if not rules and not own:
        fix = "Choose one: blade-hooks init --preset NAME"
        terminal.item(WARN, "found", f"No formatter that this project uses. {fix}")
    return _chained(rules)


def _chained(rules: list[Document]) -> list[Document]:
    """A tool that gives way to another joins its rule. Only there does the other have the last word."""
    rules = [rule | {"scope": "edited"} for rule in rules]
    tools = presets.load().tools
    leaders = {t.commands[0].run: tools.get(t.companion.tool) for t in tools.values() if t.companion}
    for rule in list(rules):
        leader = leaders.get(rule["run"])
        if leader and (first := rule | {"run": leader.commands[0].run}) in rules:
            rules[rules.index(first)] = rule | {"run": f"{first['run']} && {rule['run']}"}
            rules.remove(rule)
    return rules
