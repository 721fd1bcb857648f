"""Running a template's commands once: known tools on the text, and all others as typed."""

import os
import re
import signal
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from blade_hooks.engine import inputs, keep
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Route, Step
from blade_hooks.errors import Problem
from blade_hooks.model import FileEdit, Phase, file_in
from blade_hooks.results import Case, RuleResult
from blade_hooks.shell import bash, template
from blade_hooks.system import files, process
from blade_hooks.tools import calls, ignore, launch, protected
from blade_hooks.tools.launch import Form, Launch, Unavailable

RunTool = Callable[[Launch, Form, bytes], RuleResult]


class Commands:
    """`place` is the file that {file_path} names: the user's, or a copy. It holds `edit.text` to begin with."""

    def __init__(
        self, step: Step, edit: FileEdit | None, place: Path | None, effects: Effects, run_tool: RunTool
    ) -> None:
        self.step, self.edit, self.place, self.effects, self.run_tool = step, edit, place, effects, run_tool
        self.values = {**step.values, "file_path": str(place)} if place else step.values
        self.text = self.on_disk = edit.text if edit else b""
        self.known: list[tuple[Launch | None, RuleResult]] = []  # each known tool's call, and its result
        self.others_wrote = False  # a command that we do not know has changed the file

    def run(self) -> RuleResult:
        compiled, exit = self.step.rule.template, process.Result(0)
        try:
            template.check_values(compiled, self.values, self.effects.env)
            if not compiled.chain:
                start = partial(self._other, cwd=self.step.root)
                exit = bash.run(compiled, self.values, self._from_script, self._env, start)
            for words in compiled.chain:
                argv = template.fill(words, self.values)
                done = self._known(argv, self.step.root, self.effects.tool_env())
                if not isinstance(done, process.Result):
                    done = self._other(*done or (argv, self.step.root, self._env))
                exit = done._replace(stdout=exit.stdout + done.stdout)
                if exit.status or exit.cut_off:
                    break
        except Problem as problem:
            return RuleResult(Case.BROKEN, self.text, str(problem), process.Result(1))
        return _sum(self.step, [result for _, result in self.known], exit, self.text)

    @cached_property
    def _env(self) -> dict[str, str]:
        return inputs.environment(self.step, self.edit and self.edit.path, self.effects.env)

    def _other(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], **options: Any
    ) -> process.Result:
        self.save()
        exit = process.run(
            argv, cwd, env, self.effects.deadline, inputs.stdin(self.step, self.values), **options
        )
        self._reload()
        return exit

    def save(self) -> None:
        """Raises files.Overtaken."""
        if self.place and self.step.route is not Route.TEXT and self.text != self.on_disk:
            files.replace(self.place, self.on_disk, self.text)
            self.on_disk = self.text

    def _reload(self) -> None:
        if self.edit and self.place and self.step.route is not Route.TEXT:
            found = files.peek(self.place) or b""
            self.others_wrote |= found != self.on_disk
            self.text = self.on_disk = found

    def _from_script(
        self, argv: tuple[str, ...], cwd: Path, env: dict[str, str], feeds: bool
    ) -> bash.Handled:
        """A script has reached a command that may be a known tool, and waits for our answer."""
        self._reload()
        env = {**self._env, **env}
        if env["PATH"] == self._env["PATH"]:
            env["PATH"] = self.effects.env.get("PATH", os.defpath)
        done = self._known(argv, cwd, self.effects.tool_env(env), feeds)
        self.save()
        return done

    def _known(
        self, argv: tuple[str, ...], cwd: Path, env: Mapping[str, str], feeds: bool = False
    ) -> bash.Handled:
        """Make a known tool's call, or for a form that its preset lacks, say how to. None for any other."""
        step, named = self.step, file_in(self.values)
        if not (call := calls.recognise(argv, step.project.catalogue, named, cwd)):
            return None
        path = file_in(step.values) if calls.FILE in call.args else None
        place = step.project.place_of(path)
        try:
            if not path and "" in call.args:  # many tools take that for the whole folder
                raise Unavailable(
                    f"{call.tool.name} would get an empty word. Name the file as {{file_path}}."
                )
            if path and (
                reason := why_not(step, call, path, self.text, env)
                or "there is no such file" * bool(call.command and not self.edit)
            ):
                # In `tool FILE > new && mv new FILE`, no output must not pass for the new text.
                status = int(feeds and not call.command and step.rule.phase is Phase.POST)
                self.known.append((None, RuleResult(Case.SKIPPED, self.text, reason, process.Result(status))))
                return process.Result(status)
            prepared = launch.prepare(call, path, place, env, step.beside)
        except Unavailable as problem:
            self.known.append((None, RuleResult(Case.UNAVAILABLE, self.text, str(problem))))
            return process.Result(127)
        prepared = prepared if cwd == step.root else prepared._replace(cwd=cwd)  # a script's own `cd` holds
        if not call.command:
            return bash.Instead(prepared.typed(named or cwd), prepared.cwd, prepared.env)
        return self._take(prepared)

    def _take(self, prepared: Launch) -> process.Result:
        assert self.edit
        self.effects.journal.trace(
            f"{prepared.call.tool.name} is {prepared.program}, run from {prepared.cwd}"
        )
        edit = self.edit._replace(text=self.text)
        result = keep.of_known_tool(self.step, edit, prepared.command, partial(self.run_tool, prepared))
        self.known.append((prepared, result))
        self.text = result.text
        leader = next((one for one, _ in self.known if one and one.call.tool is prepared.leader), None)
        return self._take(leader) if leader and result.text != edit.text else result.exit


def why_not(step: Step, call: calls.Call, path: Path, text: bytes, env: Mapping[str, str]) -> str:
    """Why a known tool does not get the file, or ""."""
    root, leader = step.project.place_of(path).root, launch.leader_of(call.tool, step.beside)
    named = step.rule.fields.get("files", ())
    return ignore.reason(call.tool, leader, path, text, root, env) or protected.reason(
        path, text, root, named
    )


def _sum(step: Step, known: Sequence[RuleResult], exit: process.Result, text: bytes) -> RuleResult:
    """One result for the template, from those of its known tools and from how it ended."""
    first = {one.case: one for one in reversed(known)}
    findings = tuple(finding for one in known for finding in one.findings)
    notes = next((one.note for one in known if one.note), "")
    result = RuleResult(Case.DONE, text, "", exit, findings, any(one.waiting for one in known), notes)
    if Case.UNAVAILABLE in first:
        return result._replace(case=Case.UNAVAILABLE, reason=first[Case.UNAVAILABLE].reason)
    if exit.killed:
        number = -exit.status if exit.status < 0 else exit.status - 128
        name = next((one.name for one in signal.Signals if one == number), f"signal {number}")
        return result._replace(case=Case.BROKEN, reason=exit.cut_off or f"was killed by {name}")
    if Case.SYNTAX_ERROR in first:
        (fatal,) = first[Case.SYNTAX_ERROR].findings
        reason = f"{fatal.tool} found a syntax error at line {fatal.line}"
        return result._replace(case=Case.SYNTAX_ERROR, reason=reason, findings=(fatal,))
    if exit.status in (126, 127):
        missing = re.search(r"([^\s:]+): (?:command not found|No such file)", exit.output[-2000:])
        if missing and missing[1] in step.rule.run:
            return result._replace(
                case=Case.BROKEN, reason=f"{missing[1]} not found. Install it, or correct the rule."
            )
        return result._replace(case=Case.BROKEN, reason=f"could not start a program (exit {exit.status})")
    if first.keys() == {Case.SKIPPED} and exit.status in (0, known[-1].exit.status) and not exit.output:
        return result._replace(case=Case.SKIPPED, reason=known[0].reason)
    if exit.status and (Case.BROKEN in first or not findings):
        return result._replace(
            case=Case.BROKEN if Case.BROKEN in first else Case.FAILED, reason=f"exited with {exit.status}"
        )
    return result
