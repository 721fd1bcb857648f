"""doctor: each thing that a formatted edit depends on."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from blade_hooks import hook
from blade_hooks.cli import agents, logs, shells, takeover, terminal, workspace
from blade_hooks.cli.terminal import BAD, DIM, GOOD, Check
from blade_hooks.config import layers
from blade_hooks.config.project import Project
from blade_hooks.errors import Problem
from blade_hooks.model import FAILURES, Outcome, Phase
from blade_hooks.server import control
from blade_hooks.setup import needs, tasks, wanted
from blade_hooks.setup.needs import Need
from blade_hooks.setup.survey import Survey
from blade_hooks.shell import bash, template
from blade_hooks.system import log, paths, process
from blade_hooks.system.process import Result
from blade_hooks.tools import advice, calls, locate, lookups, pins


def doctor() -> int:
    found, problems = workspace.load(), 0
    for check in (_settings, agents.checks, takeover.checks, _drift, _tools, _machine, _failures):
        for mark, label, said in check(found):
            terminal.item(mark, label, said)
            problems += mark == BAD
    terminal.say(f"{problems} problem{'s' if problems > 1 else ''}." if problems else "All is well.")
    return int(problems > 0)


def _settings(found: Project) -> Iterator[Check]:
    for layer in found.layers:
        if layer.top and not layer.problems:
            yield GOOD, "settings", f"{paths.shown(layer.path, found.root)} ({layer.name})"
    yield from ((BAD, "settings", problem) for problem in found.problems)
    if found.switched_off:
        yield BAD, "off", found.off
    elif not found.rules:
        yield BAD, "rules", "There are none. Add some: blade-hooks init --preset NAME"
    if found.unapproved or (found.off and not found.switched_off):
        yield BAD, "approval", "Some rules are not approved. Review them: blade-hooks trust"
    elif found.trusted:
        yield GOOD, "approval", paths.shown(found.root)


def _drift(found: Project) -> Iterator[Check]:
    """Whether the rules still make the calls that the project's own check makes."""
    shared = layers.file_of(found.root, layers.PROJECT)
    layer = next((one for one in found.layers if one.path == shared), None)
    if not layer or layer.broken:
        return
    survey = Survey(found.root)
    yield from ((BAD, "not read", fault) for name, fault in survey.unread.items() if tasks.holds_tasks(name))
    added, removed = wanted.drift(layer.hooks.get(Phase.POST, {}), survey)
    for rule in added:
        said = f"{rule['from']} runs `{rule['run']}`, and no rule makes that call on the same files"
        yield BAD, "drift", f"{said}. Carry it over: blade-hooks init"
    for rule in () if added else removed:
        yield BAD, "drift", f"`{rule['run']}` is no longer the project's call. Remove it: blade-hooks init"


def _tools(found: Project) -> Iterator[Check]:
    env = hook.new_effects(os.environ).tool_env()
    compiled = [rule.template for rule in found.rules if rule.identity not in found.unapproved]
    compiled = [one for one in compiled if not calls.checker(one, found.catalogue)]
    lookups.forget()
    with ThreadPoolExecutor() as threads:  # each tool is started, for its version
        yield from threads.map(partial(_tool, found.root), needs.of(found, env))
    argvs = (template.fill(words, {"cwd": str(found.root)}) for one in compiled for words in one.chain)
    others = (argv[0] for argv in argvs if not calls.recognise(argv, found.catalogue, None, found.root))
    for name in dict.fromkeys(others):
        where = locate.program(name, found.root, found.place_of(None), env)
        if where and os.access(where, os.X_OK):
            yield GOOD, "tool", f"{name}: {paths.shown(Path(where), found.root)}"
        else:
            yield BAD, "tool", f"{name} not found, or not executable. Install it, or correct the rule."


def _tool(root: Path, need: Need) -> Check:
    tool, ready = need.call.tool, need.ready
    if not ready:
        return BAD, "tool", need.fault
    where, argv = paths.shown(Path(ready.program.argv[-1]), root), [*ready.program.argv, *tool.version]
    wrapper = ready.call.prefix[-2:] if ready.call.own_environment else ()
    said = process.ask([*wrapper, *argv], need.folder, ready.env) if tool.version else Result(0)
    if said.status:
        fix = f"Install it again: {advice.install(tool, need.pin, need.folder)}"
        return BAD, "tool", f"{where} does not start ({said.output[-100:]}). {fix}"
    pinned = f", as {need.pin.source} pins it" if need.pin and need.pin.versions else ""
    name = f"{tool.name} {pins.printed(said.output)}".strip()
    return GOOD, "tool", f"{name}: {where}{pinned}"


def _machine(found: Project) -> Iterator[Check]:
    try:
        argv = [bash.find(os.environ), "--norc", "-p", "-c", "echo $BASH_VERSION"]
        version = process.ask(argv, Path("/"), {}).output.partition("(")[0]
        yield GOOD, "shell", f"templates run in bash {version}; yours is {shells.current() or 'unknown'}"
    except Problem as problem:
        yield BAD, "shell", str(problem)
    servers, stop = control.ask("status"), "blade-hooks server stop"
    if any(server.get("wedged") for server in servers):
        yield BAD, "server", f"It does not answer. End it: {stop}"
    elif any(server["deaths"] > 2 for server in servers):
        yield BAD, "server", f"Its workers keep dying, so tools run cold. Start afresh: {stop}"
    elif servers:
        yield GOOD, "server", f"running, pid {servers[0]['pid']}"
    else:
        yield DIM, "server", "starts with the next hook"
    try:
        log.append([])
    except Problem as problem:
        yield BAD, "log", str(problem)


def _failures(found: Project) -> Iterator[Check]:
    """Rules whose latest run in the last day failed.

    A syntax error does not count, as it is the file's fault. Nor does a missing tool: `_tools` reports that.
    """
    pending = {rule.run for rule in found.rules}
    for entry in log.of_last_day():
        ours = entry.get("project") == str(found.root) and entry.get("rule") in pending
        if ours and entry["outcome"] != Outcome.SKIPPED:
            pending.remove(entry["rule"])
            explained = re.search("syntax error|Install it:", entry.get("reason", ""))
            if entry["outcome"] in FAILURES and not explained:
                fix = "See: blade-hooks log --failed. Try again: blade-hooks run FILE"
                yield BAD, "last run", f"{logs.failure(entry).rstrip('.')}. {fix}"
