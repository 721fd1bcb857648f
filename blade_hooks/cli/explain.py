"""explain: the real plan for a file, without changing it."""

import os
import shlex
import time
from pathlib import Path

from blade_hooks import hook
from blade_hooks.cli import terminal, workspace
from blade_hooks.cli.terminal import BAD, GOOD, NOTE, WARN, Styled, bold, dim
from blade_hooks.config import project
from blade_hooks.config.layers import Rule
from blade_hooks.config.project import Project
from blade_hooks.engine import answer, plan
from blade_hooks.engine.context import run_cold
from blade_hooks.errors import Problem
from blade_hooks.hosts import HOSTS
from blade_hooks.model import EDIT, READ, WRITE, Phase
from blade_hooks.system import files, paths
from blade_hooks.tools.calls import Call
from blade_hooks.tools.launch import Launch, Toolset

_RUNS = Styled("    runs ", GOOD)


def explain(file: Path) -> None:
    path = Path(os.path.abspath(file))
    around = [workspace.load(root) for root in project.roots(Path.cwd(), path, all_around=True)]
    found = around[0]
    terminal.say(bold(paths.shown(path, found.root)), f" in {paths.shown(found.root)}")
    for problem in found.problems:
        terminal.item(BAD, "settings", problem)
    alike: dict[object, tuple[str, list[str], list[plan.Decision]]] = {}
    for phase, word in ((Phase.PRE, "Before"), (Phase.POST, "After")):
        for tool in (WRITE, EDIT, READ):
            if decisions := plan.foreseen(around, phase, tool, path):
                key = phase, repr([(one.rule.fields, one.rule.layer, one.skip) for one in decisions])
                alike.setdefault(key, (word, [], decisions))[1].append(tool)
    for word, tools, decisions in alike.values():
        terminal.say(bold(f"{word} {' and '.join(tools)}"))
        due = [one for one in decisions if not one.skip]
        for one in decisions:
            _rule(one, Toolset(found, due, defers=one.rule.when != "stop"), paths.real(path))
    if not alike:
        none = "There is no Write, Edit or Read rule. Add one: blade-hooks init"
        terminal.item(WARN, "nothing", f"Hooks are off: {found.off}" if found.off else none)
    elif not any(host.serves(found.root) for host in HOSTS.values()):
        terminal.item(WARN, "agent", "No agent calls blade-hooks here. See why: blade-hooks doctor")


def _rule(decision: plan.Decision, toolset: Toolset, path: Path) -> None:
    rule = decision.rule
    notes = [f"{rule.layer} layer", _file_of(rule, toolset.project)]
    notes += [
        f"{key}: {rule.fields[key]}".lower() for key in ("scope", "when", "block") if key in rule.fields
    ]
    terminal.say("  ", Styled(rule.run, NOTE), dim(f"  ({', '.join(notes)})"))
    if decision.skip:
        terminal.say(Styled("    skipped: ", WARN), decision.skip)
        return
    for call in decision.calls:
        try:
            _call(call, toolset, path)
        except Problem as problem:
            name = paths.shown(path, toolset.project.root)
            terminal.say(Styled("    fails: ", BAD), problem.about(name))
    if not rule.template.chain:
        terminal.say(
            _RUNS, "in bash", ", which decides whether the calls above are made" * bool(decision.calls)
        )
    elif len(rule.template.chain) > len(decision.calls):
        terminal.say(_RUNS, "as typed, from the project root")


def _file_of(rule: Rule, found: Project) -> str:
    """The file that a rule stands in. A guard may have outlived its own."""
    for layer in reversed(found.layers):
        if any(rule.identity == other.identity for other in layer.rules.get((rule.phase, rule.tool), ())):
            return paths.shown(layer.path, found.root)
    return "as last approved"


def _call(call: Call, toolset: Toolset, path: Path) -> None:
    env = hook.new_context(os.environ).tool_env
    reason = toolset.reason_to_skip(call.tool, path, files.read(path) or b"", env)
    if reason or _declines(launch := toolset.launch(call, path, env), path):
        reason = reason or "its own config leaves this file out"
        terminal.say(Styled(f"    {call.tool.name} is skipped: ", WARN), reason)
    else:
        words = shlex.join(launch.argv).replace(f"{toolset.project.root}/", "")
        terminal.say(_RUNS, words, dim("  (on stdin)" if launch.on_text else "  (in place)"))


def _declines(launch: Launch, path: Path) -> bool:
    """Only the tool can read a config that is a program. So it is asked, on its sample."""
    tool, command = launch.call.tool, launch.call.command
    if not (launch.on_text and command and command.skipped and tool.runs_project_code):
        return False
    job = launch.job(path, tool.sample.messy.encode(), time.monotonic() + 20)
    return answer.filtered(job, command, run_cold).skipped
