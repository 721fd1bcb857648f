"""The tools that a project's rules call, and whether each can run where it is needed."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from blade_hooks.config import coverage
from blade_hooks.config.layers import Rule, listed
from blade_hooks.config.project import Project
from blade_hooks.model import Phase
from blade_hooks.system import git
from blade_hooks.tools import calls, launch
from blade_hooks.tools.calls import Call
from blade_hooks.tools.launch import Launch
from blade_hooks.tools.pins import Pin


class Need(NamedTuple):
    call: Call
    pin: Pin | None
    folder: Path
    ready: Launch | None
    fault: str = ""  # why it is not ready, with the fix
    not_installed: bool = False  # the fault is one that installing the tool would mend


def of(project: Project, env: Mapping[str, str]) -> list[Need]:
    """One for each tool, and more where rules get different copies of it."""
    rules = {repr(rule.fields): rule for rule in project.rules if rule.identity not in project.unapproved}
    listing, found = git.listing(project.root, env) if rules else [], dict[object, Need]()
    for rule in rules.values():
        for need in _of_rule(rule, project, listing, env):
            copy = need.ready and need.ready.program.argv
            found.setdefault((need.call.tool.program, need.fault, copy), need)
    return list(found.values())


def _of_rule(rule: Rule, project: Project, listing: list[str], env: Mapping[str, str]) -> Iterator[Need]:
    root, checker = project.root, rule.phase is Phase.STOP and calls.checker(rule.template, project.catalogue)
    for call in [checker] if checker else calls.in_template(rule.template, project.catalogue, str(root)):
        if named := listed(rule.fields.get("cwd")):
            yield from (_in(root / name, call, rule, project, env) for name in named)
            continue
        # A tool may be installed for one package only, so look from the root, then from each of its configs.
        configs = call.tool.config_names
        packages = [(root / name).parent for name in listing if os.path.basename(name) in configs]
        tries = (_in(folder, call, rule, project, env) for folder in dict.fromkeys([root, *packages[:50]]))
        first = next(tries)
        yield first if first.ready else next((one for one in tries if one.ready), first)


def _in(folder: Path, call: Call, rule: Rule, project: Project, env: Mapping[str, str]) -> Need:
    path = folder / call.tool.sample.name
    place = coverage.place(project.place_of(None), rule.fields, path, project.root)
    pin = launch.pin_of(call, folder, place)
    try:
        return Need(call, pin, folder, launch.prepare(call, path, place, env, for_project=True))
    except launch.Unavailable as problem:
        return Need(call, pin, folder, None, str(problem), isinstance(problem, launch.NotInstalled))
