"""explain: the real plan for a file, without changing it."""

import os
import shlex
import time
from pathlib import Path

from blade_hooks.cli import terminal, workspace
from blade_hooks.cli.terminal import BAD, GOOD, NOTE, WARN, Styled, bold, dim
from blade_hooks.config import project
from blade_hooks.config.layers import Rule
from blade_hooks.config.project import Project
from blade_hooks.engine import commands, keep, plan
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Step
from blade_hooks.errors import Problem
from blade_hooks.hosts import AGENT_VARIABLES, HOSTS
from blade_hooks.model import EDIT, READ, WRITE, FileEdit, Phase
from blade_hooks.results import Case
from blade_hooks.system import files, paths
from blade_hooks.tools import launch, routes
from blade_hooks.tools.calls import Call
from blade_hooks.tools.launch import Form, Launch

_RUNS = Styled("    runs ", GOOD)


def explain(file: Path) -> None:
    path = Path(os.path.abspath(file))
    around = [workspace.load(root) for root in project.roots(Path.cwd(), path, all_around=True)]
    found = around[0]
    terminal.say(bold(paths.shown(path, found.root)), f" in {paths.shown(found.root)}")
    for problem in found.problems:
        terminal.item(BAD, "settings", problem)
    alike: dict[object, tuple[str, list[str], list[Step]]] = {}
    for phase, word in ((Phase.PRE, "Before"), (Phase.POST, "After")):
        for tool in (WRITE, EDIT, READ):
            if steps := plan.foreseen(around, phase, tool, path):
                key = phase, repr([(one.rule.fields, one.rule.layer, one.skip) for one in steps])
                alike.setdefault(key, (word, [], steps))[1].append(tool)
    for word, tools, steps in alike.values():
        terminal.say(bold(f"{word} {' and '.join(tools)}"))
        for step in steps:
            _step(step, paths.real(path))
    if not alike:
        none = "There is no Write, Edit or Read rule. Add one: blade-hooks init"
        terminal.item(WARN, "nothing", f"Hooks are off: {found.off}" if found.off else none)
    elif not any(host.serves(found.root) for host in HOSTS.values()):
        terminal.item(WARN, "agent", "No agent calls blade-hooks here. See why: blade-hooks doctor")


def _step(step: Step, path: Path) -> None:
    rule = step.rule
    notes = [f"{rule.layer} layer", _file_of(rule, step.project)]
    notes += [
        f"{key}: {rule.fields[key]}".lower() for key in ("scope", "when", "block") if key in rule.fields
    ]
    terminal.say("  ", Styled(rule.run, NOTE), dim(f"  ({', '.join(notes)})"))
    if step.skip:
        terminal.say(Styled("    skipped: ", WARN), step.skip)
        return
    for call in step.calls:
        try:
            _call(step, call, path)
        except Problem as problem:
            terminal.say(Styled("    fails: ", BAD), str(problem))
    if not rule.template.chain:
        decides = ". Bash decides whether the calls above are made" if step.calls else ""
        terminal.say(_RUNS, f"in bash, {step.route}{decides}")
    elif len(rule.template.chain) > len(step.calls):
        folder = "the project root" if step.folder == step.root else paths.shown(step.folder, step.root)
        terminal.say(_RUNS, f"as typed, from {folder}, {step.route}")


def _file_of(rule: Rule, found: Project) -> str:
    """The file that a rule stands in. An approved guard holds even once it is taken out of its file."""
    for layer in reversed(found.layers):
        if any(rule.identity == other.identity for other in layer.rules.get((rule.phase, rule.tool), ())):
            return paths.shown(layer.path, found.root)
    return "as last approved"


def _call(step: Step, call: Call, path: Path) -> None:
    effects = Effects.of(os.environ, AGENT_VARIABLES)
    env, text = effects.tool_env(), files.read(path) or b""
    if not (reason := commands.why_not(step, call, path, text, env, effects)):
        ready = launch.prepare(call, path, step.place, env, step.all_calls)
        reason = commands.too_old(ready) or _why_declined(ready)
    if reason:
        terminal.say(Styled(f"    {call.tool.name} is skipped: ", WARN), reason)
        return
    edit = FileEdit(path, text, text, text, finished=step.rule.at_end or step.rule.phase is Phase.PRE)
    now = keep.form_for(step, edit, call.command) if call.command else Form.ALL
    for form in dict.fromkeys([now, Form.ALL]):
        when = "" if form is now else ", when the author has finished"
        if call.command and ready.on_stdin(form):
            argv, how = ready.job(form, b"", 0).argv, "on stdin"
        elif form is Form.ALL:
            argv, how = ready.typed(path), "on a copy" if call.command else step.route
        else:
            continue
        terminal.say(_RUNS, shlex.join(argv).replace(f"{step.project.root}/", ""), dim(f"  ({how}{when})"))


def _why_declined(ready: Launch) -> str:
    """Only the tool can read a config that is a program. So it is asked, on its sample."""
    tool, command = ready.call.tool, ready.call.command
    if not (command and command.skipped and tool.runs_project_code):
        return ""
    result = routes.run(ready, time.monotonic() + 20, launch.run_cold, Form.ALL, tool.sample.messy.encode())
    return "its own config leaves this file out" if result.case is Case.SKIPPED else ""
