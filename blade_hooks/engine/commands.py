"""Running a template's commands once: known tools on the text, and all others as typed."""

import os
import re
import signal
from collections.abc import Mapping, Sequence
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
from blade_hooks.shell.bash import Answer
from blade_hooks.system import copies, files, git, paths, process
from blade_hooks.system.process import Result
from blade_hooks.tools import calls, ignore, launch, lookups, pins, protected, routes
from blade_hooks.tools.launch import Form, Launch, Unavailable


class Commands:
    """With a `mirror`, which holds `edit.text`, {file_path} names the copy in that.

    A command that we do not know still starts in the real project: from the mirror, one such as `uv run`
    would install the mirror into the project's environment.
    """

    def __init__(self, step: Step, edit: FileEdit | None, effects: Effects, mirror: str = "") -> None:
        self.step, self.edit, self.effects, self.mirror = step, edit, effects, mirror
        self.values = (
            {**step.values, "file_path": str(copies.within(mirror, step.path))}
            if mirror and step.path
            else step.values
        )
        self.named = file_in(self.values) if mirror else step.path
        # The file that other commands may write, if there are any.
        self.file = self.named if edit and step.route is not Route.TEXT else None
        self.text = self.on_disk = edit.text if edit else b""
        self.known: list[tuple[Launch | None, RuleResult]] = []  # each known tool's call, and its result
        self.others_wrote = False  # a command that we do not know has changed the file

    def run(self) -> RuleResult:
        """The text stays as it was after a crash or a syntax error, or if the file was left empty."""
        result, start = self._run(), self.edit.text if self.edit else b""
        if result.exit.killed or (result.case is Case.SYNTAX_ERROR and not self.others_wrote):
            return result._replace(text=start)
        if self.others_wrote and start.strip() and not result.text.strip():
            reason = "left the file empty, so the earlier text is back"
            return RuleResult(Case.BROKEN, start, reason, result.exit)
        return result

    def _run(self) -> RuleResult:
        compiled, exit = self.step.rule.template, Result(0)
        try:
            template.check_values(compiled, self.values, self.effects.env)
            if not compiled.chain:
                start = partial(self._run_as_typed, cwd=self.step.folder)
                exit = bash.run(compiled, self.values, self._from_script, self._env, start)
            for words in compiled.chain:
                argv = template.fill(words, self.values)
                done = self._run_if_known(argv, self.step.folder, self.effects.tool_env())
                if not isinstance(done, Result):
                    done = self._run_as_typed(*done or (argv, self.step.folder, self._env))
                exit = done._replace(stdout=exit.stdout + done.stdout)
                if exit.status or exit.cut_off:
                    break
        except Problem as problem:
            return RuleResult(Case.BROKEN, self.text, str(problem), Result(1))
        return _combined(self.step, [result for _, result in self.known], exit, self.text)

    @cached_property
    def _env(self) -> dict[str, str]:
        return inputs.environment(self.step, self.effects.env)

    def _run_as_typed(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], **options: Any) -> Result:
        self._save()
        stdin = inputs.stdin(self.step, self.values)
        exit = process.run(argv, cwd, env, self.effects.deadline, stdin, **options)
        self._reload()
        return exit

    def _save(self) -> None:
        if self.file:
            files.replace(self.file, self.on_disk, self.text)
            self.on_disk = self.text

    def _reload(self) -> None:
        if self.file:
            found = files.peek(self.file) or b""
            self.others_wrote |= found != self.on_disk
            self.text = self.on_disk = found

    def _from_script(self, argv: tuple[str, ...], cwd: Path, env: dict[str, str], feeds: bool) -> Answer:
        """A script has reached a command that may be a known tool, and waits for our answer."""
        self._reload()
        env = {**self._env, **env}
        if env["PATH"] == self._env["PATH"]:
            env["PATH"] = self.effects.env.get("PATH", os.defpath)
        done = self._run_if_known(argv, cwd, self.effects.tool_env(env), feeds)
        self._save()
        return done

    def _run_if_known(
        self, argv: tuple[str, ...], cwd: Path, env: Mapping[str, str], feeds: bool = False
    ) -> Answer:
        """Run a known tool, or say how to start it if its preset lacks this form. None for other programs."""
        step, named = self.step, self.named
        if not (call := calls.recognise(argv, step.project.catalogue, named, cwd)):
            return None
        path = step.path if calls.FILE in call.args else None
        missing = "there is no such file" if call.command and not self.edit else ""
        if reason := path and (why_not(step, call, path, self.text, env, self.effects) or missing):
            # In `tool FILE > new && mv new FILE`, no output must not pass for the new text.
            exit = Result(int(feeds and not call.command and step.rule.phase is Phase.POST))
            self.known.append((None, RuleResult(Case.SKIPPED, self.text, reason, exit)))
            return exit
        try:
            prepared = prepare(step, call, path, env, self.effects)
        except Unavailable as problem:
            self.known.append((None, RuleResult(Case.UNAVAILABLE, self.text, str(problem))))
            return Result(127)
        if reason := path and too_old(prepared):
            self.known.append((None, RuleResult(Case.SKIPPED, self.text, reason)))
            return Result(0)
        if cwd != step.folder:  # a script's own `cd` holds
            prepared = prepared._replace(cwd=copies.original(self.mirror, cwd))
        if not call.command:
            folder = prepared.folder_in(self.mirror if path else "")
            return bash.Instead(prepared.typed(named or cwd), folder, prepared.env)
        return self._run_on_text(prepared)

    def _run_on_text(self, prepared: Launch) -> Result:
        """Run a known tool. If it changes the text, the tool that it gives way to runs again."""
        assert self.edit
        edit, effects = self.edit._replace(text=self.text), self.effects
        effects.journal.trace(
            f"{prepared.call.tool.name} is {prepared.program.argv[-1]}, run from {prepared.cwd}"
        )
        if prepared.call.has_unlisted_flags and not _same_on_stdin(prepared, effects):
            prepared = prepared._replace(needs_file=True)

        def run(form: Form, text: bytes) -> RuleResult:
            ready: RuleResult | None = effects.found.get(result_key(prepared, form, text), lambda: None)()
            return ready or routes.run(prepared, effects.deadline, effects.run_job, form, text)

        memory = None
        # At the end no edit will follow, and a call on many files has seen the earlier text already.
        if not (edit.finished and result_key(prepared, Form.ALL, edit.text) in effects.found):
            memory = keep.Memory(
                effects.session, (prepared.typed(edit.path), files.stamp(prepared.config or ""))
            )
        result = keep.run_and_cut(self.step, edit, prepared.command, run, memory)
        self.known.append((prepared, result))
        self.text = result.text
        leader = next((one for one, _ in self.known if one and one.call.tool is prepared.leader), None)
        return self._run_on_text(leader) if leader and result.text != edit.text else result.exit


def result_key(prepared: Launch, form: Form, text: bytes) -> object:
    """The key in `Effects.found` for a run that was begun ahead. Its value is a function that gives it."""
    return prepared.key, prepared.path, form, text


def _call_key(step: Step, call: calls.Call) -> object:
    return step.rule.identity, step.root, call.key, *[one.key for one in step.all_calls]


def prepare(
    step: Step, call: calls.Call, path: Path | None, env: Mapping[str, str], effects: Effects
) -> Launch:
    """Raises Unavailable. The answer is the same for all the files in a folder."""
    find = partial(launch.prepare, call, path, place := step.place_of(path), env, step.all_calls)
    if not path:
        return find()
    return effects.once((_call_key(step, call), place, paths.parent(path), *env.items()), find)._replace(
        path=path
    )


def why_not(
    step: Step, call: calls.Call, path: Path, text: bytes, env: Mapping[str, str], effects: Effects
) -> str:
    """Why a known tool does not get the file, or ""."""
    call_key = _call_key(step, call)

    def find() -> str:
        place, folder = step.place, paths.parent(path)
        leader = None if step.rule.source else launch.leader_of(call.tool, step.all_calls)
        exclusions = effects.once((call_key, folder), partial(ignore.in_folder, call, leader, folder, place))
        if reason := next((one.reason for one in exclusions if one.covers(path)), ""):
            return reason
        if reason := ignore.by_text(call.tool, text):
            return reason
        is_ignored = effects.once(
            (git.ignored_in, folder, place.root), partial(git.ignored_in, folder, place.root, env)
        )
        # A check may well cover a personal file that init has written, though git ignores it.
        if not step.event.from_init and is_ignored(path):
            return "the file is git-ignored"
        # A guard sees every file, and so does a call that may only be a check.
        if step.rule.phase is Phase.PRE or not (call.command or step.rule.edited_only):
            return ""
        return protected.reason(
            path, text, place.root, step.rule.fields.get("files", ()), bool(step.rule.source)
        )

    return effects.once((call_key, path, hash(text)), find)


def too_old(prepared: Launch) -> str:
    """Why this version of the tool does not get such a file, or ""."""
    first = prepared.call.command and ignore.first_version(prepared.command, prepared.path)
    if not first or pins.at_least(prepared.version, first):
        return ""
    return f"{prepared.call.tool.name} takes this type of file from version {first}"


def _same_on_stdin(prepared: Launch, effects: Effects) -> bool:
    """No preset lists every flag. So the tool's sample shows, once, whether stdin works with these."""
    sample = prepared.call.tool.sample
    trial = prepared._replace(path=prepared.path.with_name(sample.name))

    def compare() -> str:
        both = (trial, trial._replace(needs_file=True))
        one, other = (
            routes.run(way, effects.deadline, effects.run_job, Form.ALL, sample.messy.encode())
            for way in both
        )
        return "same" if one.case is other.case is Case.DONE and one.text == other.text else ""

    key = prepared.call.args, prepared.program, files.stamp(prepared.program.argv[-1]), prepared.cwd
    return not prepared.on_stdin(Form.ALL) or bool(lookups.remembered(key, compare))


def _combined(step: Step, known: Sequence[RuleResult], exit: Result, text: bytes) -> RuleResult:
    """One result for the template, from those of its known tools and from how it ended."""
    first = {one.case: one for one in reversed(known)}
    findings = tuple(finding for one in known for finding in one.findings)
    case, reason = Case.DONE, ""
    if Case.UNAVAILABLE in first:
        case, reason = Case.UNAVAILABLE, first[Case.UNAVAILABLE].reason
    elif exit.cut_off == process.TIMED_OUT:
        case, reason = Case.TIMED_OUT, step.rule.too_slow
    elif exit.killed:
        number = -exit.status if exit.status < 0 else exit.status - 128
        name = next((one.name for one in signal.Signals if one == number), f"signal {number}")
        case, reason = Case.BROKEN, exit.cut_off or f"was killed by {name}"
    elif Case.SYNTAX_ERROR in first:
        case, findings = Case.SYNTAX_ERROR, first[Case.SYNTAX_ERROR].findings
        reason = f"{findings[0].tool} found a syntax error at line {findings[0].line}"
    elif exit.status in (126, 127):
        case, reason = Case.BROKEN, f"could not start a program (exit {exit.status})"
        missing = re.search(r"([^\s:]+): (?:command not found|No such file)", exit.output[-2000:])
        if missing and missing[1] in step.rule.run:
            reason = f"{missing[1]} not found. Install it, or correct the rule."
    elif first.keys() == {Case.SKIPPED} and exit.status in (0, known[-1].exit.status) and not exit.output:
        case, reason = Case.SKIPPED, known[0].reason
    elif exit.status and Case.BROKEN in first:
        case, reason = Case.BROKEN, first[Case.BROKEN].reason or exit.exited
    elif exit.status and not findings:
        case, reason = Case.FAILED, exit.exited
    note = next((one.note for one in known if one.note), "")
    return RuleResult(case, text, reason, exit, findings, any(one.waiting for one in known), note)
