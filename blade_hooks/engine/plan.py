"""Deciding which rules run. Nothing here changes anything, so `explain` and the real run cannot disagree."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from blade_hooks.config.layers import USER, Rule
from blade_hooks.config.project import Project
from blade_hooks.model import EDIT, READ, WRITE, Action, Event, Phase, file_in
from blade_hooks.system import paths, patterns
from blade_hooks.tools import calls, ignore
from blade_hooks.tools.calls import FILE, Call

UNAPPROVED = "it is not approved. Review it with: blade-hooks trust"
_TEXTS = {WRITE: ("content",), EDIT: ("old_string", "new_string"), READ: ()}


class Decision(NamedTuple):
    rule: Rule
    root: Path  # of the project it comes from
    calls: tuple[Call, ...] = ()  # the known tools in it
    skip: str = ""  # why it does not run
    notable: bool = False  # the skip belongs in the log, and not only in the trace


def values_of(action: Action, phase: Phase, cwd: Path) -> dict[str, str]:
    """The placeholders. After a write the file is the link's target, so that the link survives."""
    values = {**action.values, "cwd": str(cwd)}
    if "file_path" in values and phase is Phase.POST:
        values["file_path"] = os.path.realpath(values["file_path"])
    return values


def decide(
    projects: Sequence[Project], phase: Phase, own_name: str, action: Action, values: Mapping[str, str]
) -> list[Decision]:
    """Each rule whose key matches, in order. The first project is the file's; the others only guard."""
    project, keys = projects[0], ("*", action.tool.lower(), own_name.lower())
    held = [(one, guard) for one in projects for guard in one.guards] if phase is Phase.PRE else []
    in_force = {guard.identity: guard for one, guard in held if one is project}
    listed = [(project, in_force.get(rule.identity, rule)) for rule in project.rules]
    decisions: dict[object, Decision] = {}
    for owner, rule in [*listed, *held]:
        if rule.phase is not phase or rule.tool not in keys:
            continue
        # One rule under two keys that both match, or a user's guard seen from two projects, runs once.
        same = (repr(rule.fields), owner.root if rule.layer != USER else None)
        if same in decisions and not decisions[same].skip:
            if decisions[same].rule.tool == rule.tool and not rule.block:  # written twice on purpose
                decisions[object()] = decisions[same]
            continue
        guarded = owner is not project or rule.identity in in_force
        decisions[same] = _decide(owner, rule, action, values, guarded)
    return list(decisions.values())


def _decide(
    project: Project, rule: Rule, action: Action, values: Mapping[str, str], guarded: bool
) -> Decision:
    root, path = project.root, file_in(values)
    if not guarded and rule.identity in project.unapproved and not project.switched_off:
        return Decision(rule, root, skip=UNAPPROVED, notable=True)
    if not guarded and project.off:
        return Decision(rule, root, skip=f"hooks are off: {project.off}")
    # A guard on .env must also catch a link to it, and the reverse.
    forms = [] if not path else [path] if rule.phase is Phase.POST else [path, paths.real(path)]
    if "files" in rule.fields or "exclude" in rule.fields:
        wanted = [form for form in forms if patterns.matches(rule.fields.get("files", ["*"]), form, root)]
        if not wanted and "files" in rule.fields:
            return Decision(rule, root, skip='its "files" do not match')
        if wanted and all(patterns.matches(rule.fields.get("exclude", ()), form, root) for form in wanted):
            return Decision(rule, root, skip='its "exclude" matches')
    if lacking := sorted(rule.template.needs - values.keys()):
        return Decision(rule, root, skip=f"this event has no {{{lacking[0]}}}", notable=True)
    rewrites = rule.phase is Phase.POST and (action.tool in (WRITE, EDIT) or bool(rule.template.calls))
    if path and rewrites and rule.layer != USER and not paths.inside(path, root):
        return Decision(rule, root, skip="the file is outside the project", notable=True)
    if rule.when == "stop" and not path:
        return Decision(rule, root, skip='"when": "stop" is for files, and this event has none', notable=True)
    found = calls.in_template(rule.template, project.catalogue, values["cwd"])
    only_tools = len(found) == len(rule.template.chain) > 0 and all(FILE in call.args for call in found)
    if path and only_tools and not any(ignore.takes(call.tool, path, root) for call in found):
        return Decision(rule, root, found, skip=f"not a file type for {' or '.join(calls.names(found))}")
    return Decision(rule, root, found)


def foreseen(projects: Sequence[Project], phase: Phase, tool: str, path: Path) -> list[Decision]:
    """The decisions for a call on the file, whatever its text."""
    action = Action(tool, {"file_path": str(path), **dict.fromkeys(_TEXTS[tool], "")})
    return decide(projects, phase, tool, action, values_of(action, phase, projects[0].root))


def due_after(project: Project, path: Path, *tools: str) -> list[Decision]:
    """The rules that would run after one of these tools has written the file."""
    return [one for tool in tools for one in foreseen([project], Phase.POST, tool, path) if not one.skip]


def timed(decisions: Sequence[Decision], event: Event) -> tuple[list[Decision], list[Decision]]:
    """Those to run now, and those that wait for the turn's end."""
    late = [one for one in decisions if one.rule.when == "stop"]
    if event.by_hand:  # there is no turn, so a rule that would run again at its end runs only then
        again = [(one.rule.run, one.calls) for one in late]
        return [one for one in decisions if one in late or (one.rule.run, one.calls) not in again], []
    late = late if event.phase is Phase.POST else []
    return [one for one in decisions if one not in late], late
