"""Running one rule, and deciding how much of its work the file keeps."""

import os
import time

from blade_hooks.engine import draft, scope
from blade_hooks.engine.attempt import Attempt
from blade_hooks.engine.draft import Draft
from blade_hooks.engine.plan import Decision
from blade_hooks.system import process


class Run(Attempt):
    """One rule at work on one action. Afterwards it holds what came of it."""

    seconds = 0.0
    changed = emptied = unproved = False
    discarded: bytes | None = None  # what was on disk when we put the earlier text back

    def execute(self) -> None:
        started = time.monotonic()
        self.deadline = min(started + self.rule.timeout / 1000, self.deadline)
        try:
            self.attempt()
        except (KeyboardInterrupt, SystemExit):  # we are being ended, and the command with us
            if self.file and self.commands:
                self.file.restore(self.start)
            raise
        if self.file:
            self._settle(self.file, self.start)
        self.seconds = time.monotonic() - started

    def _settle(self, file: Draft, start: bytes) -> None:
        """Keep all of what was done to the file, the agent's part of it, or none."""
        lost = not file.text.strip() or (self.gone and self.result.status != 0)
        self.emptied = lost and bool(start.strip())
        narrows = self.rule.fields.get("scope") == "edited" and not self.gone
        if self.result.killed or self.emptied:
            if self.commands:
                self.discarded = file.text if file.text != start and file.text.strip() else None
                file.restore(start)
            file.text, self.gone = start, False
        elif self.syntax_error and not self.changed_in_place:
            file.text = start  # an earlier tool in the chain did not notice that the file is broken
        elif narrows and file.text != start and (before := self.task.before()) is not None:
            narrowed = scope.narrow(before, start, file.text, self._trial)
            file.text, self.unproved = narrowed or start, narrowed is None
            if self.unproved and time.monotonic() > self.deadline:
                self.result = process.LATE
        self.changed = file.text != start

    def _trial(self, text: bytes) -> bytes | None:
        """What this rule makes of another text, or None if it fails. The file is not touched."""
        assert self.file
        with draft.scratch(self.file.path, text, on_disk=self.changed_in_place) as stand_in:
            task = self.task._replace(values={**self.task.values, "file_path": str(stand_in.place)})
            trial = Attempt(task, Decision(self.rule, self.root), stand_in, os.urandom(8).hex())
            trial.deadline = self.deadline
            if self.changed_in_place:
                trial.attempt()
                if (len(trial.launches), len(trial.skips)) != (len(self.launches), len(self.skips)):
                    return None  # it went another way
            else:  # only the filters changed anything, so the rest is not repeated
                trial.answers = self.answers
                for launch in (one for one in self.launches if one.on_text):
                    trial.result = trial.take(launch)
        broken = trial.result.killed or trial.problem or trial.syntax_error
        # A failure that changed nothing proves nothing, unless it is only a linter's findings.
        idle = trial.result.status and stand_in.text == text and (trial.tool_failed or not trial.findings)
        return None if broken or idle else stand_in.text
