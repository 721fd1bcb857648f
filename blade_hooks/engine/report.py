"""Who hears what: the model, the user and the log."""

from pathlib import Path
from typing import Any

from blade_hooks.engine import plan, verdict
from blade_hooks.engine.context import Context
from blade_hooks.engine.execute import Run
from blade_hooks.engine.session import Note, Session
from blade_hooks.model import FAILURES, Ending, Event, Outcome, Phase
from blade_hooks.system import paths, text
from blade_hooks.tools.launch import Unavailable

_LONGEST_REPLY = 9000  # characters; an agent may set a longer one aside in a file


class Report:
    def __init__(self, event: Event, context: Context, session: Session) -> None:
        self.event, self.context, self.session = event, context, session
        self.for_model: list[str] = []
        self.for_user: list[str] = []
        self.denial = ""

    def outcome(self) -> Outcome:
        """Only a finished tool call carries words to the model: at a turn's end they would restart it."""
        after_tool = self.event.phase is Phase.POST
        if (after_tool or self.for_model or self.for_user) and (held := self.session.get(Note.UNHEARD, "")):
            self.for_model[:0], self.for_user[:0] = held
            self.session.drop(Note.UNHEARD, "")
        held = ([] if after_tool else self.for_model, [] if self.event.user_hears else self.for_user)
        if any(held):
            self.session.put(Note.UNHEARD, "", held)
        for_model = _fitted(self.for_model) if after_tool else ""
        for_user = "\n".join(self.for_user) if self.event.user_hears else ""
        return Outcome(text.inert(for_model), text.inert(for_user), text.inert(self.denial))

    def tell_user(self, message: str, key: object = None) -> bool:
        """One line, once in a session. True if this was the once."""
        if first := self.session.first_time(key or message):
            self.for_user.append(f"blade-hooks: {text.one_line(message)}")
        return first

    def log(self, root: Path, tool: str, file: Path | None, outcome: Ending, **fields: Any) -> None:
        event = self.event
        entry = {"host": event.host, "event": event.phase.value, "tool": tool[:200], "project": str(root)}
        entry |= {"agent_tool": event.tool[:200]} if event.tool not in ("", tool) else {}
        entry |= {"file": str(file)[:4096]} if file else {}
        entry |= {"outcome": outcome} | {key: value for key, value in fields.items() if value != ""}
        self.context.entries.append(entry)

    def problem(self, root: Path, tool: str, file: Path | None, message: str) -> None:
        if self.tell_user(message) or (file and self.event.phase is Phase.POST):
            self.log(root, tool, file, Ending.ERROR, reason=message)

    def skipped(self, decision: plan.Decision, tool: str, file: Path | None) -> None:
        rule, root, reason = decision.rule, decision.root, decision.skip
        self.context.trace(f"skip `{rule.run}` ({rule.layer}): {reason}")
        if decision.notable:
            self.log(root, tool, file, Ending.SKIPPED, rule=rule.run, layer=rule.layer, reason=reason)
        if reason == plan.UNAPPROVED:
            fix = "Review the rules: blade-hooks trust"
            self.tell_user(f"`{rule.run[:80]}` does not run, as it is not approved. {fix}", (reason, root))

    def ran(self, run: Run, tool: str, file: Path | None, lost: str = "") -> None:
        """`lost` says why the run's changes never reached the file."""
        root, rule, result = run.root, run.rule, run.result
        name = text.one_line(paths.shown(file, root)) if file else f"a {tool} call"
        judged = verdict.Verdict(Ending.SKIPPED, lost) if lost else verdict.judge(run, name)
        denial = verdict.denial(run, judged)
        self.denial = self.denial or denial
        outcome, reason = Ending.DENIED if denial else judged.outcome, judged.reason
        if run.discarded and file and (kept := self.session.rescue(file, run.discarded)):
            reason += f". The earlier text is back; what replaced it is in {kept}"
        failed = outcome in FAILURES
        # A known tool's report of findings quotes the file, and the reason has their lines already.
        output = text.tail(result.output) if (failed or denial) and not run.findings else ""
        if failed and isinstance(run.problem, Unavailable):
            self.tell_user(reason, str(run.problem))
        elif failed and judged.fix_is_users:
            gist = f": {_gist(output)}" if run.tool_failed and output else ""
            said = f"`{rule.run}` failed on {name}: {reason}{gist}"
            self.tell_user(said, str(run.problem or said.replace(name, "")))
        elif failed and not run.findings:
            self.tell_user(f"`{rule.run}` {reason} on {name}. See: blade-hooks log --failed", rule.run)
            if rule.phase is Phase.POST and output:
                self.for_model.append(f"blade-hooks: `{rule.run}` {reason} on {name}:\n{output}")
        took = round(run.seconds * 1000, 1)
        self.context.trace(f"ran `{rule.run}` ({rule.layer}): {outcome} in {took} ms. {reason}".strip())
        fields = {"rule": rule.run, "layer": rule.layer, "exit": result.status, "duration_ms": took}
        self.log(root, tool, file, outcome, **fields, reason=reason, output=output and _masked(output, run))


def _masked(output: str, run: Run) -> str:
    texts = {run.file.text, run.file.saved, run.start} if run.file else set()
    quoted = [*run.task.secrets(), *(one.decode(errors="replace") for one in texts)]
    return text.mask(output, [*quoted, *run.task.context.private_values()])


def _fitted(parts: list[str]) -> str:
    told, room = [], _LONGEST_REPLY
    for part in dict.fromkeys(parts):
        if (room := room - len(part) - 1) < 0:
            told.append("blade-hooks has more to report than fits: read the files again before editing them.")
            break
        told.append(part)
    return "\n".join(told)


def _gist(output: str) -> str:
    """The lines that name an error, or else the last."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return " ".join([line for line in lines if "error" in line.lower()][:2] or lines[-1:])[:400]
