"""The agents' part of init, trust and doctor: registering with them, and checking that they call us."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import BAD, DIM, GOOD, WARN, Check
from blade_hooks.config import schema
from blade_hooks.config.layers import PROJECT, Rule
from blade_hooks.config.project import Project
from blade_hooks.errors import Problem
from blade_hooks.hosts import HOSTS, Host
from blade_hooks.model import Outcome, Phase
from blade_hooks.server import launcher
from blade_hooks.system import files, git, log, paths


def register(host: Host, root: Path | None, dry_run: bool, moved: bool) -> bool:
    try:
        # A dry run has not really moved our rules out of the agent's file, so registering would refuse it.
        changed = (dry_run and moved and host.holds_rules) or host.register(root, dry_run)
    except Problem as problem:
        terminal.item(BAD, "agent", f"{host.title}: {problem}")
        return False
    where = paths.shown(path := host.settings_file(root), root)
    if root and paths.inside(path, root) and git.ignores(path, root, os.environ):
        where += " (git-ignored, so each teammate runs init)"
    terminal.written(changed, "agent", f"{host.title}: {where}")
    return True


def after_init(project: Project, hosts: Sequence[Host], user: bool, dry_run: bool) -> None:
    """Finish the registrations that init has just made, and upgrade the others that serve the project."""
    rules = [rule for rule in project.rules if rule.layer != PROJECT or not user]
    root = None if user else project.root
    for host in hosts if user else HOSTS.values():
        if (named := host in hosts) or _is_set_up(host, project.root):
            _settle(host, root, rules, named=named, add_personal=named, dry_run=dry_run)


def after_trust(project: Project) -> None:
    """A teammate runs only `trust`, so that completes and upgrades what the project has registered."""
    for host in HOSTS.values():
        if _is_set_up(host, project.root):
            _settle(
                host, project.root, project.rules, named=False, add_personal=host.installed(), dry_run=False
            )


def _is_set_up(host: Host, root: Path) -> bool:
    """The project's own file counts even where the agent needs the personal one to reach us."""
    return bool(host.serves(root)) or host.calls_us(host.settings_file(root))


def _settle(
    host: Host, root: Path | None, rules: Sequence[Rule], named: bool, add_personal: bool, dry_run: bool
) -> None:
    """Bring our entries in the agent's files up to date, with the events that the rules need.

    `named` says that init has just registered with this agent. `add_personal` also registers in the file of
    the user's own through which the agent calls us from a subfolder.
    """
    needed, lacking = _events(host, rules)
    for_team, user_file = _needed_by_team(host, rules), host.settings_file(None)
    read = [host.settings_file(root), *(host.files_read(root) if root else ())]
    held = [path for path in dict.fromkeys(read) if host.written(path)]
    personal = host.personal_file(root) if root and add_personal else None
    if personal and personal not in held and git.tracks(personal, os.environ):  # then the team shares it
        personal = None
    if root and host.plugin_in(root):  # The plugin reaches every folder, but has only the usual events.
        personal = personal if needed else None
    elif user_file in held:
        personal = None
    for path in dict.fromkeys(filter(None, [*held, personal])):
        had = host.written(path).keys() & host.extras
        # One person's own rules must not change a file that the team shares.
        wanted = needed if path in (user_file, root and host.personal_file(root)) else for_team
        # Another project or a teammate may need an event that these rules do not, so only init removes one.
        extras = wanted if named and root and path != user_file else wanted | had
        try:
            if host.update(path, extras, dry_run):
                why = f"now with {', '.join(sorted(extras - had))}" if extras - had else "brought up to date"
                why = why if path in held else "for when it starts in a subfolder"
                terminal.item(GOOD, "agent", f"{host.title}: {paths.shown(path, root)}, {why}")
                if path in held and host.steps and not named:
                    terminal.item(WARN, "your turn", f"{host.title} may ask again: {host.steps}")
            if path == personal and path != user_file and not dry_run:
                _keep_out_of_git(path)
        except Problem as problem:
            terminal.item(BAD, "agent", f"{host.title}: {problem}")
    for line in lacking:
        terminal.item(WARN, "agent", line)
    if lacking and not dry_run:
        with contextlib.suppress(Problem):  # doctor reports a log that cannot be written
            entry = {"host": host.name, "outcome": Outcome.SKIPPED} | ({"project": str(root)} if root else {})
            log.append(entry | {"reason": line} for line in lacking)


def _events(host: Host, rules: Sequence[Rule]) -> tuple[set[str], list[str]]:
    """The extra events that the rules need, and a line for each thing that the agent cannot do for them."""
    needed, lacking = set(), []
    for rule in rules:
        if not (name := host.event_for(rule.phase, rule.tool)):
            shown = schema.key_in(schema.MOMENTS, rule.tool) if rule.phase is Phase.OWN else rule.phase
            lacking.append(f"{host.title} has no {shown} event, so those rules do not run in it.")
        elif name in host.extras:
            needed.add(name)
        elif rule.phase is Phase.STOP and rule.blocks and not host.sends_back:
            lacking.append(f"{host.title} cannot be sent back to work, so a Stop rule only reports there.")
    return needed, list(dict.fromkeys(lacking))


def _needed_by_team(host: Host, rules: Sequence[Rule]) -> set[str]:
    return _events(host, [rule for rule in rules if rule.layer == PROJECT])[0]


def _keep_out_of_git(path: Path) -> None:
    """Use the repository's own list of ignored files, which is not committed either."""
    if (top := git.top(path.parent)) and not git.ignores(path, top, os.environ):
        line = f"/{paths.slashed(path.relative_to(top))}".encode()
        lines = (files.read(listed := top / ".git/info/exclude") or b"").splitlines()
        if line not in lines:
            files.write(listed, b"\n".join([*lines, line, b""]))


def checks(found: Project) -> Iterator[Check]:
    root, here = found.root, paths.real(Path.cwd())
    for host in HOSTS.values():
        if path := host.serves(here) or host.serves(root):
            yield from _check_served(host, found, here, path)
        elif host.found(root):
            # An agent that is merely installed is no fault, as long as another is set up.
            in_use = paths.exists(root / host.file) and paths.inside(host.settings_file(root), root)
            said = f"does not call us. Register: blade-hooks init --host {host.name}"
            if switch := host.switched_off(root):
                said = f"has its hooks switched off in {paths.shown(switch, root)}. Switch them on there."
            yield BAD if in_use else DIM, "agent", f"{host.title} {said}"
    if not any(host.serves(folder) for host in HOSTS.values() for folder in {here, root}):
        yield BAD, "agent", "No agent calls blade-hooks here. Register: blade-hooks init --host AGENT"
    if not launcher.is_current():
        usable = os.access(launcher.path(), os.X_OK)
        said = "belongs to another install or release" if usable else "is missing"
        yield BAD, "launcher", f"{paths.shown(launcher.path())} {said}. Write it again: blade-hooks trust"
    yield from _not_understood()


def _check_served(host: Host, found: Project, here: Path, path: Path) -> Iterator[Check]:
    root, read = found.root, host.files_read(here)
    needed, lacking = _events(host, found.rules)
    if not host.serves(here):
        fix = "trust" if host.personal_file(root) and host.installed() else f"init --user --host {host.name}"
        said = f"does not call us when it is started in {paths.shown(here, root)}. Run: blade-hooks {fix}"
        yield BAD if host.installed() else WARN, "agent", f"{host.title} {said}"
    elif old := next(filter(host.outdated, read), None):
        flag = " --user" if old == host.settings_file(None) else ""
        fix = f"Upgrade it: blade-hooks init --host {host.name}{flag}"
        yield BAD, "agent", f"{host.title}: an earlier release wrote {paths.shown(old, root)}. {fix}"
    elif missing := needed.difference(*map(host.written, read)):
        trust_adds_it = missing <= _needed_by_team(host, found.rules) or host.personal_file(root)
        fix = "trust" if trust_adds_it else f"init --user --host {host.name}"
        said = f"does not send us {' or '.join(sorted(missing))}, which a rule needs. Run: blade-hooks {fix}"
        yield BAD, "agent", f"{host.title} {said}"
    else:
        steps = host.steps and f". If you have not yet: {host.steps}"
        yield GOOD, "agent", f"{host.title}: {paths.shown(path, root)}{steps}"
    yield from ((WARN, "agent", line) for line in lacking)


def _not_understood() -> Iterator[Check]:
    """The last day's calls that failed before their project was known, as with an unknown payload."""
    errors = (one for one in log.of_last_day() if one.get("outcome") == Outcome.ERROR)
    faults = (one for one in errors if "project" not in one)
    for host, reason in list(dict.fromkeys((one.get("host"), one.get("reason")) for one in faults))[:3]:
        yield WARN, "payload", f"In the last day, a call from {host}: {reason}"
