"""trust, enable and disable, and the approval that init gives."""

import json
import sys

import click

from blade_hooks.cli import agents, terminal, workspace, written
from blade_hooks.cli.terminal import DIM, GOOD, WARN, Styled, bold, dim
from blade_hooks.config import layers, project, schema, trust
from blade_hooks.config.layers import LOCAL, PROJECT, USER, Rule
from blade_hooks.config.project import Project
from blade_hooks.errors import Problem
from blade_hooks.model import Phase
from blade_hooks.server import launcher
from blade_hooks.setup import edits
from blade_hooks.setup.edits import Document
from blade_hooks.system import jsonedit, jsonfile, paths

COVERS = "Approval also covers the project's own formatters and their configs, which are code too."


def approve() -> int:
    found = workspace.load(env={})
    if problems := [problem for layer in found.layers for problem in layer.problems]:
        raise Problem(f"nothing was approved. {problems[0]}")
    own = [rule for rule in found.rules if rule.layer != USER]
    terminal.say(bold(f"Rules in {paths.shown(found.root)}"), "" if own else ": none")
    shown: dict[tuple[str, str], list[Rule]] = {}
    for rule in own:
        shown.setdefault((rule.phase, repr(rule.fields)), []).append(rule)
    for alike in shown.values():
        _show(alike, "new" if any(rule.identity in found.unapproved for rule in alike) else "")
    for guard in found.guards:
        if guard.layer != USER and all(guard.identity != rule.identity for rule in own):
            _show([guard], "gone")
    for hint in (hint for layer in found.layers for hint in layer.hints):
        terminal.item(WARN, "settings", hint)
    if found.switched_off:
        terminal.item(WARN, "off", f"No rule will run, guards included: {found.off}")
    terminal.say(COVERS)
    if sys.stdin.isatty() and not click.confirm("Approve?", default=False):
        terminal.say("Not approved.")
        return 1
    trust.save(project.approving(found.root, found.rules, found.layers, off=found.switched_off))
    launcher.install()
    terminal.item(GOOD, "approved", paths.shown(found.root))
    texts = written.as_now(found.root)
    agents.after_trust(found)
    written.tidy(workspace.load(found.root), texts)
    return 0


def _show(alike: list[Rule], mark: str) -> None:
    rule = alike[0]
    tools = "|".join(
        schema.key_in(dict.fromkeys((*schema.TOOLS, *schema.OWN_EVENTS)), one.tool) for one in alike
    )
    rest = ", ".join(f"{key}: {json.dumps(value)}" for key, value in rule.fields.items() if key != "run")
    terminal.say(
        Styled(f"{mark:>5} ", WARN),
        f"{rule.phase} {tools}".removeprefix(f"{Phase.OWN} ").strip(),
        dim(f"  ({rule.layer}) {rest}"),
    )
    terminal.block(rule.run, " " * 8, terminal.NOTE)


def approve_written(before: Project, added: list[tuple[Phase, Document]]) -> None:
    """Approve only what init wrote.

    If the project came with rules of its own, they wait for `trust`, and so do the project's own formatters.
    """
    keys = {Phase.POST: ("write", "edit"), Phase.STOP: ("",)}
    made = (layers.make_rule(phase, tool, PROJECT, rule) for phase, rule in added for tool in keys[phase])
    # A rule that init has only changed is no more approved than it was.
    waiting = {rule.run for rule in before.rules if rule.identity in before.unapproved and not rule.source}
    ours = [
        rule.identity for rule in made if rule.identity not in before.unapproved and rule.run not in waiting
    ]
    old = trust.own(before.root)
    had_rules = before.unapproved or (not old.rules and any(layer.rules for layer in before.layers[1:]))
    rules, on = tuple(dict.fromkeys([*old.rules, *ours])), project.enabled(layers.of_project(before.root))
    trust.save(old._replace(rules=rules, tools=old.tools or not had_rules, on=bool(on)))
    if before.unapproved:
        terminal.item(
            WARN, "approval", "Rules that init did not write wait for your review: blade-hooks trust"
        )
    elif not old.tools and not had_rules:
        terminal.item(GOOD, "approved", "these rules, and this project's own formatters and their configs")


def revoke() -> int:
    root = workspace.root()
    had = trust.revoke(root)
    terminal.item(GOOD if had else DIM, "revoked", paths.shown(root), "" if had else " had no approval")
    if workspace.load(root).trusted:
        terminal.item(WARN, "trusted", f'"trustedRoots" in {paths.shown(layers.user_file())} still covers it')
    return 0


def disable(user: bool) -> None:
    root = None if user else workspace.root()
    path = edits.prepare(root, LOCAL)
    document = jsonfile.load(path)
    jsonedit.save(path, document | {schema.key_in(document, "disableAllHooks"): True})
    if root:
        trust.save(trust.own(root)._replace(off=True))
    undo = dim(f"  Undo with: blade-hooks {'enable --user' if user else 'enable'}")
    terminal.item(GOOD, "off", paths.shown(path, root), undo)


def enable(user: bool) -> int:
    root = workspace.root()
    for layer in workspace.load(root).layers:
        if layer.top.get("disableAllHooks") and (layer.name == USER) == user:
            document = jsonfile.load(layer.path)
            del document[schema.key_in(document, "disableAllHooks")]
            jsonedit.save(layer.path, document)
            terminal.item(GOOD, "settings", f'removed "disableAllHooks" from {paths.shown(layer.path, root)}')
    stack = workspace.load(root).layers
    if not project.enabled(stack[:1] if user else stack):
        path = edits.prepare(None if user else root, LOCAL)
        document = jsonfile.load(path)
        hooks = edits.table(document, "hooks", path)
        hooks[schema.key_in(hooks, "enabled")] = True
        jsonedit.save(path, document)
        terminal.item(GOOD, "settings", f'set "enabled" in {paths.shown(path, root)}')
    found = workspace.load(root)
    if found.switched_off and not user:
        terminal.item(WARN, "still off", found.off)
        return 1
    terminal.item(GOOD, "on", "for you" if user else paths.shown(root))
    if not user and (found.unapproved or found.off):
        terminal.item(WARN, "approval", "The rules wait for your review: blade-hooks trust")
    return 0
