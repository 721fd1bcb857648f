"""Deciding which rules run, and how. Nothing here changes anything, so `explain` shows the real plan."""

import os
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from blade_hooks.config import coverage
from blade_hooks.config.layers import PHASES, USER, Rule
from blade_hooks.config.project import Project
from blade_hooks.model import EDIT, READ, WRITE, Action, Event, Phase, file_in
from blade_hooks.system import paths
from blade_hooks.tools import calls, ignore
from blade_hooks.tools.calls import FILE, Call
from blade_hooks.tools.locate import Place

UNAPPROVED = "it is not approved. Review it with: blade-hooks trust"
PASSED_OVER = '--check runs a command of your own only on a copy: with {file_path}, under "scope": "edited"'
UNCHECKED = f"its formatter was not checked, as {PASSED_OVER}"
_TEXTS = {WRITE: ("content",), EDIT: ("old_string", "new_string"), READ: ()}


class Route(StrEnum):
    """What a step's {file_path} leads to."""

    TEXT = "on the text"  # only known tools change the file, and they get its text from us
    COPY = "on a copy"
    IN_PLACE = "in place"


class Step(NamedTuple):
    """One rule, as it applies to one action."""

    rule: Rule
    root: Path  # of the project that the rule comes from
    project: Project  # the file's own
    event: Event
    action: Action
    values: Mapping[str, str]  # the placeholders
    path: Path | None  # the file that they name
    skip: str = ""  # why it does not run
    notable: bool = False  # the skip belongs in the log, and not only in the trace
    calls: tuple[Call, ...] = ()  # the known tools in it
    all_calls: tuple[Call, ...] = ()  # those in all of the action's steps
    route: Route = Route.IN_PLACE
    holds_fixes: bool = False  # its fix commands wait until the author has finished
    after_fixes: bool = False  # it runs only to lay out what earlier steps have changed

    @property
    def place(self) -> Place:
        return self.place_of(self.path)

    def place_of(self, path: Path | None) -> Place:
        return coverage.place(self.project.place_of(path), self.rule.fields, self.path, self.root)

    @property
    def folder(self) -> Path:
        """Where its commands start."""
        return coverage.folder(self.rule.fields, self.path, self.root)

    @property
    def has_waiting_fixes(self) -> bool:
        return self.holds_fixes and any(call.fixes for call in self.calls)

    @property
    def only_known_tools(self) -> bool:
        return _all_known(self.rule, self.calls)


def decide(
    projects: Sequence[Project], phase: Phase, event: Event, action: Action, own_name: str
) -> list[Step]:
    """A step for each rule whose key matches, in order. Projects after the file's own only guard."""
    project, keys = projects[0], ("*", action.tool.lower(), own_name.lower())
    values = {**action.values, "cwd": str(event.cwd)}
    if "file_path" in values and phase is Phase.POST:  # work on a link's target, so that the link survives
        values["file_path"] = str(paths.real(values["file_path"]))
    held = [(one, guard) for one in projects for guard in one.guards] if phase is Phase.PRE else []
    in_force = {guard.identity: guard for one, guard in held if one is project}
    listed = [(project, in_force.get(rule.identity, rule)) for rule in project.rules]
    steps: dict[object, Step] = {}
    for owner, rule in [*listed, *held]:
        if rule.phase is not phase or rule.tool not in keys:
            continue
        # One rule under two keys that both match, or a user's guard seen from two projects, runs once.
        same = (repr(rule.fields), owner.root if rule.layer != USER else None)
        if same in steps and not steps[same].skip:
            if steps[same].rule.tool == rule.tool and not rule.is_guard:  # written twice on purpose
                steps[object()] = steps[same]
            continue
        guarded = owner is not project or rule.identity in in_force
        steps[same] = _decide(
            Step(rule, owner.root, project, event, action, values, file_in(values)), owner, guarded
        )
    due = [step for step in steps.values() if not step.skip]
    all_calls, late = tuple(c for step in due for c in step.calls), [s.rule.run for s in due if s.rule.at_end]

    def holds(rule: Rule) -> bool:
        return rule.run in late or (rule.edited_only and not rule.fixes_at_once)

    return [step._replace(all_calls=all_calls, holds_fixes=holds(step.rule)) for step in steps.values()]


def _decide(step: Step, project: Project, guarded: bool) -> Step:
    rule, root, path = step.rule, step.root, step.path
    if not guarded and rule.identity in project.unapproved and not project.switched_off:
        return step._replace(skip=UNAPPROVED, notable=True)
    if not guarded and project.off:
        return step._replace(skip=f"hooks are off: {project.off}")
    # A guard on .env must also catch a link to it, and the reverse.
    forms = [] if not path else [path] if rule.phase is Phase.POST else [path, paths.real(path)]
    if path and rule.phase is Phase.PRE and step.event.may_write and os.path.isdir(path):
        forms.append(path / "-")  # a tool that is given a folder reaches what lies in it
    if rule.phase in PHASES and (reason := coverage.why_not(rule.fields, forms, root)):
        return step._replace(skip=reason)
    if path and rule.phase is Phase.POST and coverage.matches(project.exclude, path, root, root):
        return step._replace(skip='"hooks.exclude" matches')
    if lacking := sorted(rule.template.needs - step.values.keys()):
        return step._replace(skip=f"this event has no {{{lacking[0]}}}", notable=True)
    rewrites = rule.phase is Phase.POST and (step.action.tool in (WRITE, EDIT) or bool(rule.template.calls))
    if path and rewrites and rule.layer != USER and not paths.inside(path, root):
        return step._replace(skip="the file is outside the project", notable=True)
    if rule.at_end and not path:
        return step._replace(skip='"when": "stop" is for files, and this event has none', notable=True)
    found = calls.in_template(rule.template, project.catalogue, step.values["cwd"])
    only_tools = len(found) == len(rule.template.chain) > 0 and all(FILE in call.args for call in found)
    if path and only_tools and not any(ignore.takes(call.tool, path, root, call.command) for call in found):
        return step._replace(calls=found, skip=f"not a file type for {' or '.join(calls.names(found))}")
    step = step._replace(calls=found)
    if step.event.from_init and not step.only_known_tools:
        return step._replace(skip="it calls a command of your own")
    gets_copy = rule.edited_only and "file_path" in rule.template.needs
    if step.event.dry and not step.only_known_tools and not gets_copy:
        return step._replace(skip=UNCHECKED if found else PASSED_OVER, notable=True)
    # Known tools beside commands that only read, as in `if [[ … ]]; then tool FILE; fi`, need no copy.
    harmless = sum(bool(call.command) for call in found) == rule.template.writers
    if step.only_known_tools or (rule.edited_only and harmless):
        return step._replace(route=Route.TEXT)
    return step._replace(route=Route.COPY if rule.edited_only else Route.IN_PLACE)


def calls_only_tools(rule: Rule, project: Project) -> bool:
    return _all_known(rule, calls.in_template(rule.template, project.catalogue))


def _all_known(rule: Rule, found: Sequence[Call]) -> bool:
    return len(rule.template.chain) == sum(bool(call.command) for call in found) > 0


def finishing(steps: Sequence[Step], waiting: Sequence[str] | None) -> list[Step]:
    """Of a file's steps, those to run once its author has finished.

    Where a template has both a plain rule and a `stop` rule, only the second runs.
    `waiting` names the rules that held a fix back. None stands for a run by hand, in which every rule runs.
    """
    late = [step.rule.run for step in steps if step.rule.at_end and not step.skip]
    first: dict[object, Step] = {}
    last: dict[object, Step] = {}
    for index, step in enumerate(steps):
        rule = step.rule
        if rule.run in late and not rule.at_end:
            continue
        if waiting is None or rule.at_end or rule.identity in waiting:
            first.setdefault(index if waiting is None else repr(rule.fields), step)
        elif step.route is Route.TEXT and not step.skip and not any(call.fixes for call in step.calls):
            last.setdefault(repr(rule.fields), step._replace(after_fixes=True))
    return list((first | {key: step for key, step in last.items() if key not in first}).values())


def foreseen(projects: Sequence[Project], phase: Phase, tool: str, path: Path) -> list[Step]:
    """The steps for a call on the file, whatever its text."""
    action = Action(tool, {"file_path": str(path), **dict.fromkeys(_TEXTS[tool], "")})
    return decide(projects, phase, Event("", phase, projects[0].root), action, tool)


def due_after(project: Project, path: Path, *tools: str) -> list[Step]:
    """The steps that would run after one of these tools has written the file."""
    return [one for tool in tools for one in foreseen([project], Phase.POST, tool, path) if not one.skip]
