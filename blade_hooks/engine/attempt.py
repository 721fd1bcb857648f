"""Running a rule's template once: its known tools our way, and the rest as typed."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from blade_hooks.engine import answer, handover, plan
from blade_hooks.engine.answer import Finding
from blade_hooks.engine.draft import Draft
from blade_hooks.engine.task import Task
from blade_hooks.errors import Problem
from blade_hooks.model import Phase, file_in
from blade_hooks.shell import bash, template
from blade_hooks.system import process
from blade_hooks.system.process import Result
from blade_hooks.tools import calls
from blade_hooks.tools.launch import Launch, Unavailable


class Attempt:
    def __init__(self, task: Task, decision: plan.Decision, file: Draft | None, key: str) -> None:
        self.task, self.rule, self.root, self.file = task, decision.rule, decision.root, file
        self.key = key  # names its commands in the record that a successor reads
        self.deadline = task.context.deadline
        self.start = file.text if file else b""
        self.result = Result(0)
        self.problem: Problem | None = None
        self.findings: list[Finding] = []
        self.skips: list[str] = []
        self.launches: list[Launch] = []  # the known tools' calls on the file
        self.answers: dict[object, answer.Answer] = {}  # by launch and text; a proof meets the same again
        self.commands = 0  # those that work in place; their effects are not ours to repeat
        self.tool_failed = self.changed_in_place = self.gone = self.withheld = False

    @property
    def syntax_error(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.fatal), None)

    @cached_property
    def _env(self) -> dict[str, str]:
        return self.task.env(self.rule.phase, self.file.path if self.file else None)

    def attempt(self) -> None:
        compiled, values = self.rule.template, self.task.values
        try:
            template.check_values(compiled, values)
            if not compiled.chain:
                run = partial(self._command, cwd=self.root)
                self.result = bash.run(compiled, values, self._from_script, self._env, run)
            for words in compiled.chain:
                argv = template.fill(words, values)
                done = self._known(argv, self.root, self.task.context.tool_env)
                result = (
                    done if isinstance(done, Result) else self._command(*done or (argv, self.root, self._env))
                )
                self.result = result._replace(stdout=self.result.stdout + result.stdout)
                if result.status or result.cut_off or self.gone:
                    break
        except Problem as problem:
            self.problem, self.result = problem, Result(1)

    def _from_script(
        self, argv: tuple[str, ...], cwd: Path, env: dict[str, str], feeds: bool
    ) -> bash.Handled:
        """A script has reached a command that may be a known tool. The file is on disk, and must be again."""
        self._reload()
        env = {**self._env, **env}
        if env["PATH"] == self._env["PATH"]:
            env["PATH"] = self.task.context.env.get("PATH", os.defpath)
        done = self._known(argv, cwd, self.task.context.without_keys(env), feeds)
        if self.file and not (isinstance(done, Result) and done.killed):
            self.file.save()
        return done

    def _known(
        self, argv: tuple[str, ...], cwd: Path, env: Mapping[str, str], feeds: bool = False
    ) -> bash.Handled:
        """Make a known tool's call, or for a form that its preset lacks, say how to. None for any other."""
        toolset, file, place = self.task.toolset, self.file, file_in(self.task.values)
        if not (call := calls.recognise(argv, toolset.project.catalogue, place, cwd)):
            return None
        path = (file.path if file else place) if calls.FILE in call.args else None
        reason = toolset.reason_to_skip(call.tool, path, file.text if file else b"", env) if path else ""
        if reason or (call.command and not file):
            self.skips.append(reason or "there is no such file")
            # In `tool FILE > new && mv new FILE`, no output must not pass for the new text.
            self.withheld = feeds and not call.command and self.rule.phase is Phase.POST
            return Result(int(self.withheld))
        try:
            launch = toolset.launch(call, path, env, place)
        except Unavailable as problem:
            self.problem = problem
            return Result(127)
        launch = launch if cwd == self.root else launch._replace(cwd=cwd)  # a script's own `cd` holds
        return self.take(launch) if call.command else bash.Instead(launch.argv, launch.cwd, launch.env)

    def take(self, launch: Launch, again: bool = False) -> Result:
        """Have a known tool work on the file."""
        context, file, call = self.task.context, self.file, launch.call
        assert file and call.command
        self.launches += [] if again else [launch]
        context.trace(f"{call.tool.name} is {launch.argv[len(call.prefix)]}, run from {launch.cwd}")
        start = file.text
        if launch.on_text:
            job, asked = launch.job(file.path, start, self.deadline), (id(launch), start)
            said = self.answers.get(asked) or answer.filtered(job, call.command, context.run_job)
            self.answers[asked] = said
            file.text = said.text
        else:
            result = self._command(launch.argv, launch.cwd, launch.env)
            said = answer.in_place(call.tool, call.command, result, file.text)
        findings = [one for one in said.findings if one.code not in launch.deferred]
        self.findings += findings
        self.tool_failed |= not said.done
        self.skips += [f"{call.tool.name} leaves this file alone"] * said.skipped
        leader = next((one for one in self.launches if one.call.tool is launch.leader), None)
        if leader and said.done and file.text != start:
            return self.take(leader, again=True)
        return Result(0) if said.done and said.findings and not findings else said.result

    def _command(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], **options: Any) -> Result:
        """Run a command that works in place."""
        context, file = self.task.context, self.file
        self.commands += 1
        key = f"{self.key}/{self.commands}"
        # A guard's verdict dies with the server, so a guard is asked again.
        result = None if self.rule.block else handover.take_over(context, key, file, self.deadline)
        if result and self.commands == 1:
            self.start, self.changed_in_place = handover.snapshot(context, key) or self.start, True
        if not result:
            if file:
                file.save()
            run = partial(process.run, argv, cwd, deadline=self.deadline, stdin=self.task.stdin(), **options)
            result = handover.recorded(context, key, file, env, run)
        self._reload()
        return result

    def _reload(self) -> None:
        if self.file:
            ours = self.file.saved
            self.gone = not self.file.reload()
            self.changed_in_place |= self.file.saved != ours
