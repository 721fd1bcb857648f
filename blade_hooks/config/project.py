"""Finding the project, and merging its layers and its approval into what is in force."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.config import layers, schema, trust
from blade_hooks.config.layers import USER, Layer, Rule
from blade_hooks.errors import Problem
from blade_hooks.model import Phase
from blade_hooks.system import git, paths
from blade_hooks.tools import presets
from blade_hooks.tools.locate import Place


class Project(NamedTuple):
    root: Path
    catalogue: presets.Catalogue
    layers: tuple[Layer, ...]  # weakest first
    rules: tuple[Rule, ...]  # merged, approved or not
    unapproved: frozenset[str]  # their identities
    guards: tuple[Rule, ...]  # in force whatever `off` and `rules` say
    off: str  # why no other rule runs, with the fix
    switched_off: bool  # `off` comes from a switch or a broken file, not from a missing approval
    trusted: bool  # its own formatters and their configs may run
    problems: tuple[str, ...]
    debug: str | bool
    outdated: tuple[trust.Approval, ...]  # records for the caller to save, as loading writes none

    def place_of(self, path: Path | None) -> Place:
        """For the tools that work on a file. One that lies elsewhere has none of this project's trust."""
        if not path or paths.inside(path, self.root):
            return Place(self.root, self.trusted)
        return Place(fallback_root(path.parent), trusted=False)

    @property
    def exclude(self) -> list[str]:
        """The patterns of every layer's `hooks.exclude`. Those of a stronger layer come later, and so win."""
        return [pattern for layer in self.layers for pattern in layer.hooks.get("exclude", ())]

    @property
    def summary(self) -> str:
        read = ", ".join(str(layer.path) for layer in self.layers if layer.top or layer.broken)
        return f"project {self.root}, settings: {read or 'none'}"


def disabled_by(env: Mapping[str, str]) -> bool:
    return env.get("BLADE_HOOKS_DISABLE", "").lower() not in ("", "0", "false", "no")


def enclosing(folder: Path) -> Iterator[Path]:
    """The projects around a folder: those with settings, nearest first, then those with only an approval."""
    others = []
    for parent in paths.upward(paths.real(folder)):
        main = git.main_tree_of(parent)
        if layers.exist_in(parent) or (main and layers.exist_in(main)):
            yield parent
        else:
            others.append(parent)
    yield from filter(trust.covers, others)


def fallback_root(cwd: Path, file: Path | None = None) -> Path:
    """What counts as the project where nothing is set up."""
    here = paths.real(cwd)
    folder = paths.real(file.parent) if file else here
    return git.top(folder) or (here if paths.inside(folder, here) else folder)


def here(cwd: Path) -> Path:
    """The project that a command is about. A repository within another project is one of its own."""
    found, top = next(enclosing(cwd), None), git.top(paths.real(cwd))
    own = found and (not top or paths.inside(found, top) or git.in_main_tree(top))
    return found if found and own else fallback_root(cwd)


def roots(
    cwd: Path, file: Path | None = None, origin: Path | None = None, all_around: bool = False
) -> list[Path]:
    """The project of the file, else of the agent's folder; then the others around, whose guards hold too."""
    folders = dict.fromkeys(folder for folder in (file and file.parent, cwd, origin) if folder)
    found = (root for folder in folders for root in enclosing(folder))
    return list(dict.fromkeys(found) if all_around else islice(found, 1)) or [fallback_root(cwd, file)]


def load(root: Path, env: Mapping[str, str]) -> Project:
    catalogue = presets.load()
    user = layers.read(USER, layers.user_file()) or Layer(USER, layers.user_file())
    stack = (user, *layers.in_force(root))
    problems = [*catalogue.problems, *(text for layer in stack for text in layer.problems + layer.hints)]
    rules, off = _merged(stack), _off(stack, env)
    approval, outdated = None, []
    try:
        approval = trust.load(root)
    except Problem as problem:
        problems.append(str(problem))
    if approval and approval.off and not off and approval.root == str(root):
        # Hooks are on again, so the next off switch needs an approval of its own.
        outdated.append(approval := approval._replace(off=False))
    if _is_in_trusted_root(root, user):
        approval = _implied_approval(root, rules, stack, env)
    switched_off = bool(off)
    # Settings that the user never approved cannot switch on what the user has left off.
    if not off and not approval and not enabled([user]):
        off = "only unapproved settings switch them on. Review those with: blade-hooks trust"
    lifted = disabled_by(env) or user.top.get("disableAllHooks") or (off and _agreed_to_off(user, approval))
    guards, outdated_guards = _guards(user, approval, bool(lifted))
    own = frozenset(rule.identity for rule in rules if rule.layer != USER)
    return Project(
        root=root,
        catalogue=catalogue,
        layers=stack,
        rules=rules,
        unapproved=own.difference(approval.rules if approval else ()),
        guards=guards,
        off=off,
        switched_off=switched_off,
        trusted=approval is not None and approval.tools,
        problems=tuple(problems),
        debug=next((layer.top["debug"] for layer in reversed(stack) if "debug" in layer.top), False),
        outdated=(*outdated, *outdated_guards),
    )


def _merged(stack: Sequence[Layer]) -> tuple[Rule, ...]:
    """A stronger layer's rules for an event and tool replace those of a weaker one."""
    groups = {key: group for layer in stack for key, group in layer.rules.items()}
    return _timed((rule for group in groups.values() for rule in group), stack)


def _implied_approval(
    root: Path, rules: Sequence[Rule], stack: Sequence[Layer], env: Mapping[str, str]
) -> trust.Approval:
    """Under `trustedRoots` the settings count as approved, with their off switch if all can be read."""
    readable = [layer for layer in stack if not layer.broken]
    off = bool(_off(readable, env))
    agreed = off and len(readable) == len(stack) and not enabled(stack[:1])
    approval = approving(root, rules, stack, off=agreed)
    return approval._replace(guards=()) if off else approval


def _guards(
    user: Layer, approval: trust.Approval | None, lifted: bool
) -> tuple[tuple[Rule, ...], list[trust.Approval]]:
    """The guards in force, and the record of the user's own if that must be saved anew.

    The user layer's guards are remembered while it can be read, so that they hold when it cannot.
    """
    own, record = tuple(rule for rule in _merged([user]) if rule.is_guard), trust.of_user()
    is_outdated = not user.problems and trust.stored(own) != record.guards
    stored = (*(record.guards if user.problems else ()), *(approval.guards if approval else ()))
    guards = () if lifted else (*own, *_revive(stored))
    return guards, [record._replace(guards=trust.stored(own))] if is_outdated else []


def _agreed_to_off(user: Layer, approval: trust.Approval | None) -> bool:
    """Whether hooks are off by the user's own will, which alone stops guards."""
    if approval:
        return approval.off or (enabled([user]) is False and not approval.on)
    return not (enabled([user]) or user.broken)


def approving(root: Path, rules: Sequence[Rule], stack: Sequence[Layer], off: bool) -> trust.Approval:
    """The approval of everything as it stands."""
    own = [rule for rule in rules if rule.layer != USER]
    guards = trust.stored(rule for rule in own if rule.is_guard)
    identities = tuple(dict.fromkeys(rule.identity for rule in own))
    on, sees_all = bool(enabled(stack[1:])), any(rule.sees_all for rule in own)
    return trust.Approval(str(root), identities, guards, tools=True, on=on, off=off, sees_all=sees_all)


def enabled(stack: Sequence[Layer]) -> bool | None:
    return next((layer.hooks["enabled"] for layer in reversed(stack) if "enabled" in layer.hooks), None)


def _off(stack: Sequence[Layer], env: Mapping[str, str]) -> str:
    if disabled_by(env):
        return "BLADE_HOOKS_DISABLE is set. Unset it"
    for layer in stack:
        if layer.broken:
            return f"{layer.path} cannot be read, and it may say off. Correct it"
        if layer.top.get("disableAllHooks"):
            fix = "blade-hooks enable --user" if layer.name == USER else "blade-hooks enable"
            return f'{layer.path} has "disableAllHooks". Switch hooks on with: {fix}'
    if not enabled(stack):
        fix = "blade-hooks enable" if any(layer.rules for layer in stack) else "blade-hooks init"
        return f'no settings file has "enabled": true in force. Run: {fix}'
    return ""


def _is_in_trusted_root(root: Path, user: Layer) -> bool:
    folders = map(os.path.expanduser, user.top.get("trustedRoots", ()))
    return any(os.path.isabs(one) and paths.inside(root, paths.real(one)) for one in folders)


def _timed(rules: Iterable[Rule], stack: Sequence[Layer]) -> tuple[Rule, ...]:
    usual = [schema.DEFAULT_TIMEOUT, *(layer.hooks["timeout"] for layer in stack if "timeout" in layer.hooks)]
    return tuple(rule._replace(timeout=rule.fields.get("timeout", usual[-1])) for rule in rules)


def _revive(stored: Iterable[Mapping[str, Any]]) -> list[Rule]:
    return [
        layers.make_rule(Phase.PRE, one["tool"], one["layer"], one["rule"])._replace(timeout=one["timeout"])
        for one in stored
    ]
