"""init: from nothing to a formatted edit."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from blade_hooks.cli import agents, approval, choose, install, takeover, terminal, trial, workspace, written
from blade_hooks.cli.terminal import DIM, GOOD, WARN
from blade_hooks.config import layers, schema
from blade_hooks.config.layers import LOCAL, PROJECT, USER
from blade_hooks.config.project import Project
from blade_hooks.errors import Problem
from blade_hooks.hosts import HOSTS
from blade_hooks.model import Phase
from blade_hooks.server import launcher
from blade_hooks.setup import edits, wanted
from blade_hooks.setup.edits import Document
from blade_hooks.setup.survey import Survey
from blade_hooks.setup.wanted import Wanted
from blade_hooks.system import jsonedit, jsonfile, paths
from blade_hooks.tools import presets


class Choices(NamedTuple):
    user: bool
    dry_run: bool
    take_over: bool
    send_back: bool


class _Rules(NamedTuple):
    for_files: list[Wanted]
    for_the_turn: list[Document]
    survey: Survey
    all_tools: bool  # the rules are for all that the project uses, and not only for presets that were named


def init(preset_names: Sequence[str], host_names: Sequence[str], choices: Choices) -> int:
    user, dry_run = choices.user, choices.dry_run
    root = workspace.root()
    scope = None if user else root
    if scope == paths.real(paths.home()):
        fix = "Run init in a project, or for all of them: blade-hooks init --user"
        raise Problem(f"this is your home folder. {fix}")
    hosts = [HOSTS[name] for name in choose.among(HOSTS, host_names, "agent", f"Known: {', '.join(HOSTS)}")]
    hosts = hosts or [host for host in HOSTS.values() if host.found(root)]
    named = choose.among(presets.load().presets, preset_names, "preset", "See them all: blade-hooks presets")
    before, texts = workspace.load(root, {}), written.as_now(root)
    for layer in before.layers[: 1 if user else None]:
        if layer.problems:
            raise Problem(f"nothing was written. {layer.problems[0]}")
    taken = takeover.offer(root, choices.take_over, not dry_run) if scope else []
    rules = _choose(before, Survey(scope), named, [name for one in taken for name in one.tools])
    added, moved = _write_settings(scope, rules, any(host.holds_rules for host in hosts), choices)
    takeover.remove(taken, root, dry_run)
    if not dry_run:
        launcher.install()
    if scope and not dry_run:
        approval.approve_written(before, added)
        if added:
            _warn_of_other_layers(scope)
    registered = [host for host in hosts if agents.register(host, scope, dry_run, moved)]
    agents.after_init(workspace.load(root, {}), registered, user, dry_run)
    if not hosts:
        first, *others = HOSTS
        terminal.item(
            WARN, "agent", f"None found. Add one: blade-hooks init --host {first} (or {', '.join(others)})"
        )
    if dry_run:
        terminal.say("Dry run: nothing was written.")
        return 0
    missing = bool(scope) and install.offer(workspace.load(scope))
    if scope:
        written.tidy(workspace.load(scope), texts)
    if missing:
        terminal.item(DIM, "not tried", "Once the tools are there, check them: blade-hooks doctor")
    else:
        with tempfile.TemporaryDirectory() as elsewhere:
            trial.try_out(workspace.load(scope or paths.real(elsewhere)), [*registered, *HOSTS.values()][0])
    for host in registered:
        if host.steps:
            terminal.item(WARN, "your turn", f"{host.title}: {host.steps}")
    # An agent that was merely found may fail to register, as long as another succeeds.
    return int(len(registered) < len(hosts) and (bool(host_names) or not registered))


def _choose(before: Project, survey: Survey, named: list[str], taken_over: list[str]) -> _Rules:
    if not survey.is_project and not named:
        return _Rules([], [], survey, all_tools=False)
    for_files = choose.for_files(before, survey, named, taken_over)
    return _Rules(for_files, choose.for_the_turn(before, survey, named), survey, all_tools=not named)


def _add_rules(hooks: Document, path: Path, rules: _Rules, send_back: bool) -> list[tuple[Phase, Document]]:
    post = edits.table(hooks, Phase.POST.value, path)
    added, removed = wanted.bring_in_step(post, rules.for_files, rules.survey, rules.all_tools)
    for rule in removed:
        terminal.item(GOOD, "replaced", f"`{rule['run']}`, which is not the call that the project makes")
    linters = edits.linters(post)
    for rule in linters if send_back else ():
        rule["block"] = True
    if linters and added and not send_back:
        offer = "To send the agent back for lint findings that it leaves: blade-hooks init --send-back"
        terminal.item(DIM, "optional", offer)
    if rules.for_the_turn:
        key = schema.key_in(hooks, Phase.STOP.value)
        hooks[key] = [*layers.listed(hooks.get(key)), *rules.for_the_turn]
    in_order = (rule for rules in post.values() for rule in layers.listed(rules))
    changed = [rule for rule in in_order if rule in added or (send_back and rule in linters)]
    return [*((Phase.POST, rule) for rule in changed), *((Phase.STOP, rule) for rule in rules.for_the_turn)]


def _write_settings(
    root: Path | None, rules: _Rules, move: bool, choices: Choices
) -> tuple[list[tuple[Phase, Document]], bool]:
    """Gives the rules that are new, and whether any were moved out of an agent's settings."""
    added, dry_run = list[tuple[Phase, Document]](), choices.dry_run
    moved = False
    for name in (PROJECT, LOCAL) if root and move else (PROJECT,):
        path = layers.file_of(root, name)
        document = {"$schema": f"./{edits.SCHEMA_FILE}", **jsonfile.load(path)}
        # Rules that stay in the agent's file are copied too, because those in our file would override them.
        borrowed = edits.move_borrowed(root, name, document, path) if root else None
        if name == PROJECT:
            hooks = edits.table(document, "hooks", path)
            hooks.setdefault(schema.key_in(hooks, "enabled"), True)
            added = _add_rules(hooks, path, rules, choices.send_back)
        elif not borrowed:
            break
        changed = document != jsonfile.load(path)
        if not dry_run:
            jsonedit.save(edits.prepare(root, name), document)
            edits.write_schema(path.parent)
        terminal.written(changed, "settings", paths.shown(path, root))
        for phase, rule in added if name == PROJECT else ():
            choose.show(rule, at_stop=phase is Phase.STOP)
        if borrowed and move:
            moved, source = True, paths.shown(borrowed[0], root)
            if not dry_run:
                jsonedit.save(*borrowed)
            terminal.item(GOOD, "moved", f"the hooks of {source} there: the agent crashes on their form")
    return added, moved


def _warn_of_other_layers(root: Path) -> None:
    stack = workspace.load(root, {}).layers
    written = {key for layer in stack if layer.name == PROJECT for key in layer.rules}
    written &= {(Phase.POST, "write"), (Phase.POST, "edit")}
    for layer in stack:
        if layer.name != PROJECT and written & layer.rules.keys():
            verb, name = "give way to" if layer.name == USER else "replace", paths.shown(layer.path, root)
            terminal.item(WARN, "layers", f"The Write or Edit rules in {name} {verb} these here.")
