"""An event's way through the rules."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from blade_hooks import debug
from blade_hooks.config import project as projects
from blade_hooks.config.project import Project
from blade_hooks.engine import earlier, plan, session, warmup
from blade_hooks.engine.context import Context
from blade_hooks.engine.report import Report
from blade_hooks.engine.session import Note, Session
from blade_hooks.engine.work import Work
from blade_hooks.model import BASH, EDIT, READ, WRITE, Action, Event, Outcome, Phase, file_in
from blade_hooks.system import files, paths


def handle(event: Event, context: Context) -> Outcome:
    if projects.disabled_by(context.env):
        context.trace("BLADE_HOOKS_DISABLE is set, so nothing runs")
        return Outcome()
    return _Dispatch(event, context).handle()


class _Dispatch:
    def __init__(self, event: Event, context: Context) -> None:
        self.event, self.context, self.session = event, context, Session(event)
        self.report = Report(event, context, self.session)
        self.loaded: dict[Path, Project] = {}

    def handle(self) -> Outcome:
        event = self.event
        self.context.trace(f"{event.host}: {event.phase} {event.tool[:200]}{' (failed)' * event.failed}")
        if event.phase is Phase.START:
            self.context.afterwards.append(partial(warmup.for_project, self.projects(None)[0], self.context))
        elif event.phase is Phase.STOP:
            self.end_turn()
        for action in event.actions:
            if event.phase is Phase.POST:
                self.after(action)
            elif not self.report.denial:
                self.before(action)
        return self.report.outcome()

    def projects(self, file: Path | None) -> list[Project]:
        event = self.event
        roots = projects.roots(event.cwd, file, event.origin, all_around=event.phase is Phase.PRE)
        for root in roots:
            if root not in self.loaded:
                self.loaded[root] = project = projects.load(root, self.context.env)
                self.context.topics |= debug.topics(project.debug)
                self.context.trace(project.summary, "config")
                for problem in project.problems:
                    self.report.problem(root, event.tool, file, problem)
        return [self.loaded[root] for root in roots]

    def run(self, around: Sequence[Project], *calls: tuple[Action, str]) -> None:
        """Run the rules for an action, given with the agent's own name for its tool.

        At the turn's end one file may have several: it was written, and then edited.
        """
        ending = self.event.phase is Phase.STOP
        phase = Phase.POST if ending else self.event.phase
        due: list[plan.Decision] = []
        for action, own_name in calls:
            values = plan.values_of(action, phase, self.event.cwd)
            decisions = plan.decide(around, phase, own_name, action, values)
            if not decisions:
                self.context.trace(f"no {phase} rule for {action.tool[:200]}")
            taken = [one.rule.fields for one in due]
            for one in decisions:
                if ending and (one.rule.when != "stop" or one.rule.fields in taken):
                    continue
                if one.skip:
                    self.report.skipped(one, action.tool, file_in(values))
                else:
                    due.append(one)
        if due:
            Work(self.report, around[0], action, values, due).do()

    def before(self, action: Action) -> None:
        around = self.projects(action.path)
        self.run(around, (action, self.event.tool))
        if self.report.denial or all(project.off for project in around):
            return
        if action.tool == BASH and "command" in action.values:
            earlier.watch_shell(self.session, self.event, action, self.has_write_rules)
        elif action.tool in (WRITE, EDIT, READ) and action.path:
            path, reads = paths.real(action.path), action.tool == READ
            self.context.afterwards.append(partial(warmup.for_file, around[0], path, self.context, reads))
            if not reads and plan.due_after(around[0], path, action.tool):
                earlier.remember(self.session, self.event, action, path)

    def has_write_rules(self, path: Path) -> bool:
        """The path is only a word from a command, and may be a secret: nothing here logs or traces it."""
        root = projects.roots(self.event.cwd, path, self.event.origin)[0]
        project = self.loaded.get(root) or projects.load(root, self.context.env)
        return bool(plan.due_after(project, path, WRITE))

    def after(self, action: Action) -> None:
        # A shell command that failed may still have written files.
        if action.tool == BASH and "command" in action.values:
            for written in earlier.written_by_shell(self.session, self.event, action):
                self.context.trace(f"the command wrote {written.path}")
                self.run(self.projects(written.path), (written, WRITE))
        if not self.event.failed and not action.removes:
            self.run(self.projects(action.path), (action, self.event.tool))
        earlier.forget(self.session, self.event, action)

    def end_turn(self) -> None:
        for name, tools, first, left in self.session.all(Note.TOUCHED):
            if (now := files.peek(name)) is not None:
                text = earlier.decoded(earlier.without_agents(first, left, now))
                calls = [(Action(tool, {"file_path": name}, text), own) for tool, own in tools.items()]
                self.run(self.projects(Path(name)), *calls)
            self.session.drop(Note.TOUCHED, name)
        session.prune()
