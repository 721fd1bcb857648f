"""init: from nothing to a formatted edit."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from blade_hooks.cli import agents, approval, choose, terminal, trial, workspace
from blade_hooks.cli.terminal import GOOD, NOTE, UNDER_ITEM, WARN, Styled, dim
from blade_hooks.config import layers, schema
from blade_hooks.config.layers import LOCAL, PROJECT, USER
from blade_hooks.errors import Problem
from blade_hooks.hosts import HOSTS
from blade_hooks.model import Phase
from blade_hooks.server import launcher
from blade_hooks.setup import edits
from blade_hooks.setup.edits import Document
from blade_hooks.system import jsonedit, jsonfile, paths


def init(preset_names: Sequence[str], host_names: Sequence[str], user: bool, dry_run: bool) -> int:
    root = workspace.root()
    scope = None if user else root
    if scope == paths.real(paths.home()):
        fix = "Run init in a project, or for all of them: blade-hooks init --user"
        raise Problem(f"this is your home folder. {fix}")
    hosts = [HOSTS[name] for name in choose.among(HOSTS, host_names, "agent", f"Known: {', '.join(HOSTS)}")]
    hosts = hosts or [host for host in HOSTS.values() if host.found(root)]
    rules, before = choose.named(preset_names), workspace.load(root, {})
    for layer in before.layers[: 1 if user else None]:
        if layer.problems:
            raise Problem(f"nothing was written. {layer.problems[0]}")
    if not preset_names and not user:
        rules = choose.detected(before)

    added, moved = _write_settings(scope, rules, any(host.holds_rules for host in hosts), dry_run)
    if not dry_run:
        launcher.install()
    if scope and not dry_run:
        approval.approve_written(before, added)
        if added:
            _warn_of_other_layers(scope)
    registered = [host for host in hosts if agents.register(host, scope, dry_run, moved)]
    if not hosts:
        first, *others = HOSTS
        terminal.item(
            WARN, "agent", f"None found. Add one: blade-hooks init --host {first} (or {', '.join(others)})"
        )
    if dry_run:
        terminal.say("Dry run: nothing was written.")
        return 0
    with tempfile.TemporaryDirectory() as elsewhere:
        trial.try_out(workspace.load(scope or paths.real(elsewhere)), [*registered, *HOSTS.values()][0])
    for host in registered:
        if host.steps:
            terminal.item(WARN, "your turn", f"{host.title}: {host.steps}")
    return int(len(registered) < len(hosts) and (bool(host_names) or not registered))


def _write_settings(
    root: Path | None, rules: list[Document], move: bool, dry_run: bool
) -> tuple[list[Document], bool]:
    """Gives the rules that are new, and whether any were moved out of an agent's settings."""
    added: list[Document] = []
    moved = False
    for name in (PROJECT, LOCAL) if root and move else (PROJECT,):
        path = layers.file_of(root, name)
        document = {"$schema": f"./{edits.SCHEMA_FILE}", **jsonfile.load(path)}
        # Copied even where they stay: our file is the stronger, and would hide them.
        borrowed = edits.move_borrowed(root, name, document, path) if root else None
        if name == PROJECT:
            hooks = edits.table(document, "hooks", path)
            hooks.setdefault(schema.key_in(hooks, "enabled"), True)
            added = edits.add_rules(edits.table(hooks, Phase.POST.value, path), rules)
        elif not borrowed:
            break
        changed = document != jsonfile.load(path)
        if not dry_run:
            jsonedit.save(edits.prepare(root, name), document)
            edits.write_schema(path.parent)
        terminal.written(changed, "settings", paths.shown(path, root))
        for rule in added if name == PROJECT else ():
            notes = ["fixes when the agent has finished"] * any(call.fixes for call in edits.calls_in(rule))
            notes += [f"{key}: {' '.join(rule[key])}" for key in ("files", "exclude") if key in rule]
            terminal.say(UNDER_ITEM, Styled(rule["run"], NOTE), dim(f"  {', '.join(notes)}"))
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
