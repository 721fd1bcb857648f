"""The rules of one action, run once, under the lock of their file."""

import time
from collections.abc import Mapping
from functools import cached_property

from blade_hooks.config.project import Project
from blade_hooks.engine import earlier, feedback, plan
from blade_hooks.engine.draft import Draft, Overtaken
from blade_hooks.engine.execute import Run
from blade_hooks.engine.plan import Decision
from blade_hooks.engine.report import Report
from blade_hooks.engine.session import Note
from blade_hooks.engine.task import Task
from blade_hooks.errors import Problem, describe
from blade_hooks.model import EDIT, WRITE, Action, Ending, Phase, file_in
from blade_hooks.system import files, paths, text
from blade_hooks.tools.launch import Toolset

_TRIES = 3
_REPEAT_SECONDS = 10
_OVERTAKEN = "the file changed while the rule ran, and the newer text stands"


class Work:
    def __init__(
        self, report: Report, project: Project, action: Action, values: Mapping[str, str], due: list[Decision]
    ) -> None:
        self.report, self.root, self.action = report, project.root, action
        self.event, self.context, self.session = report.event, report.context, report.session
        self.now, self.later = plan.timed(due, self.event)
        self.unasked = {index for index, one in enumerate(self.now) if one.rule.block}
        toolset = Toolset(project, due, defers=bool(self.later))
        self.task = Task(self.context, toolset, values, self.event.raw, lambda: self.before)
        self.path = file_in(values)
        self.written = self.event.phase is not Phase.PRE and action.tool in (WRITE, EDIT)
        self.holds_file = self.written or any(one.calls for one in self.now)
        self.found = b""  # the file as the agent left it
        call, rules = (self.event.phase, self.event.call, values), [one.rule.identity for one in due]
        self.key = paths.digest(call, rules, self.context.tool_env, project.trusted)

    def do(self) -> None:
        report, path = self.report, self.path
        patience = time.monotonic() + 30 + sum(one.rule.timeout for one in self.now) / 1000
        try:
            with files.lock(str(path) if path and self.holds_file else self.key, patience):
                if path and self.holds_file and self.context.earlier:
                    files.sweep(path)
                if not self._is_repeat():
                    self._apply()
                    seen = (path and files.stamp(path), time.time(), self.context.via, report.denial)
                    self.session.put(Note.SEEN, self.key, seen)
        except Exception as error:  # even a bug of ours must not lift a guard
            report.problem(self.root, self.action.tool, path, reason := describe(error))
            self._fail_closed(reason)

    def _fail_closed(self, reason: str) -> None:
        if self.unasked and not self.report.denial:
            self.report.denial = f"A blade-hooks guard could not run: {reason}"

    def _is_repeat(self) -> bool:
        if self.event.phase is Phase.STOP or not (seen := self.session.get(Note.SEEN, self.key)):
            return False
        stamp, when, via, denial = seen
        if time.time() - when > _REPEAT_SECONDS or stamp != (self.path and files.stamp(self.path)):
            return False
        # Without a call id, only another registration can tell a second delivery from a second call.
        if not self.event.call and via == self.context.via:
            return False
        self.context.trace("this event has been handled already")
        self.report.denial = self.report.denial or denial
        return True

    @cached_property
    def before(self) -> bytes | None:
        """The file without this edit, and without an earlier one that could not be formatted."""
        before = earlier.text_before(self.session, self.event, self.action, self.found)
        owed = self.session.get(Note.OWED, self.path)
        return earlier.without_agents(owed[0], owed[1], before) if owed else before

    def _apply(self) -> None:
        for _ in range(_TRIES):
            found = files.read(self.path) if self.path and self.holds_file else None
            if self.written and found is None:
                reason = "there is no such file"
                self.report.log(self.root, self.action.tool, self.path, Ending.SKIPPED, reason=reason)
                return
            self.found = found or b""
            file = Draft(self.path, found) if self.path and found is not None else None
            runs, lost = self._execute(file)
            if lost != _OVERTAKEN or any(run.commands for run in runs):  # only known tools are safe to repeat
                break
        for run in runs:
            void = run.changed or not run.seconds or (run.findings and lost == _OVERTAKEN)
            self.report.ran(run, self.action.tool, self.path, lost if void else "")
        if lost:
            self._fail_closed(lost)
        if file and self.event.phase is not Phase.PRE:
            self._conclude(file, runs, lost)

    def _execute(self, file: Draft | None) -> tuple[list[Run], str]:
        """The runs still to be reported, and why their changes were lost, if they were."""
        runs: list[Run] = []
        try:
            for index, decision in enumerate(self.now):
                runs.append(run := Run(self.task, decision, file, f"{self.key}/{index}"))
                run.execute()
                if self.event.phase is Phase.PRE:  # a denial spares the rest
                    self.report.ran(runs.pop(), self.action.tool, self.path)
                    self.unasked.discard(index)
                if self.report.denial or (run.gone and not self.unasked):
                    break
                file = None if run.gone else file
            if file:
                file.save()
                if any(run.findings for run in runs) and files.peek(file.path) not in (file.saved, None):
                    raise Overtaken  # we may have read it half written
        except Overtaken:
            return runs, _OVERTAKEN
        except Problem as problem:
            self.report.problem(self.root, self.action.tool, self.path, str(problem))
            return runs, "the file could not be written"
        return runs, ""

    def _conclude(self, file: Draft, runs: list[Run], lost: str) -> None:
        """Tell the model how the file stands, and note what is still to be done to it."""
        name = text.one_line(paths.shown(file.path, self.root))
        if file.saved != self.found and not self.event.by_hand:
            self.report.for_model.append(feedback.change(name, self.found, file.saved))
        findings = [finding for run in runs for finding in run.findings if lost != _OVERTAKEN]
        if findings and (remaining := feedback.remaining(name, findings, self.before, file.saved)):
            self.report.for_model += remaining
            if self.event.phase is Phase.STOP:
                more = f", and {len(remaining) - 1} more" if remaining[1:] else ""
                self.report.tell_user(remaining[0] + more)
        if self.later:
            first, tools = self.before, {self.action.tool: self.event.tool}
            if touched := self.session.get(Note.TOUCHED, str(file.path)):
                first, tools = earlier.without_agents(touched[2], touched[3], first), touched[1] | tools
            self.session.put(Note.TOUCHED, str(file.path), (str(file.path), tools, first, file.saved))
        if lost or any(run.syntax_error for run in runs):
            self.session.put(Note.OWED, file.path, (self.before, file.saved))
        else:
            self.session.drop(Note.OWED, file.path)
