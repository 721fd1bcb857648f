"""How much of a command's work the file keeps: layout on the agent's lines, and fixes whole at the end."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from blade_hooks.engine.plan import Step
from blade_hooks.engine.session import Linted, Session
from blade_hooks.model import FileEdit
from blade_hooks.results import Case, Finding, RuleResult
from blade_hooks.scope import fixes, layout, meaning, notebook
from blade_hooks.system import process
from blade_hooks.tools import protected
from blade_hooks.tools.launch import Form
from blade_hooks.tools.presets import Command

OnText = Callable[[bytes], RuleResult]  # what a command makes of a text


class Memory(NamedTuple):
    """What a linter last found in a file. That spares the next edit a second run, on the earlier text."""

    session: Session
    key: object  # the call, the file and the config

    def of(self, form: Form, text: bytes) -> RuleResult | None:
        """The text may have been laid out since it was linted."""
        runs = dict((self.session.get(Linted, (self.key, form)) or Linted([])).runs)
        alike = (one for one in runs if not meaning.word_changes(one, text))
        if (seen := text if text in runs else next(alike, None)) is None:
            return None
        return RuleResult(Case.DONE, seen, findings=tuple(Finding("", *row, b"") for row in runs[seen]))

    def keep(self, form: Form, *results: RuleResult) -> None:
        done = (one for one in results if one.case is Case.DONE)
        runs = [(one.text, [finding[1:4] for finding in one.findings]) for one in done]
        self.session.put((self.key, form), Linted(runs))


def _may_fix_now(step: Step, edit: FileEdit, fix_command: bool) -> bool:
    """A user who types a fix command asks for its fixes. One who types a formatter asks only for layout."""
    asked = not step.holds_fixes if fix_command else step.rule.fixes_at_once
    return edit.baseline is not None and (edit.finished or asked)


def form_for(step: Step, edit: FileEdit, command: Command) -> Form:
    if command.kind == "check":
        return Form.CHECK
    if command.kind == "layout" or _may_fix_now(step, edit, fix_command=True):
        return Form.ALL
    return Form.CHECK if command.layout is None else Form.LAYOUT


def run_and_cut(
    step: Step,
    edit: FileEdit,
    command: Command,
    run: Callable[[Form, bytes], RuleResult],
    memory: Memory | None = None,
) -> RuleResult:
    """Run a known tool's command in the form that is due now, and cut its work down."""
    if notebook.is_one(edit.path):
        return _in_notebook(step, edit, command, run)

    def judged(form: Form, text: bytes) -> RuleResult:
        """A finding is told only if the earlier text lacks it. So if there are any, that is checked too."""
        made = run(form, text)
        if made.case is not Case.DONE or not made.findings:
            if memory and made.case is Case.DONE and command.findings_status and not edit.finished:
                memory.keep(form, made)
            return made
        old = memory and memory.of(form, edit.before) if edit.before.strip() else RuleResult(Case.DONE, b"")
        old = old or run(form, edit.before)
        if memory:  # The earlier text stays too, as the linter may look again once the file is laid out.
            memory.keep(form, made, old)
        return fixes.marked(old, made)

    form = form_for(step, edit, command)
    made = judged(form, edit.text)
    if command.kind == "check":
        early = made.case is Case.DONE and edit.baseline is not None and not edit.finished
        told = tuple(one for one in made.findings if not (early and one.code in command.deferred))
        exit = process.Result(0) if made.findings and not told else made.exit
        return made._replace(findings=told, exit=exit, waiting=told != made.findings)
    if form is Form.ALL:
        check = partial(run, Form.CHECK) if "edits" in command.report else None
        made = made._replace(waiting=False)  # What the whole command has held back, no later run will do.
        return cut(step, edit, made, partial(run, form), command.kind == "fix", check)
    if form is Form.LAYOUT and made.case is Case.DONE and command.check and not command.report:
        made = judged(Form.CHECK, made.text)  # its layout mode runs none of its other checks
    if made.case is Case.DONE and edit.baseline is not None:  # the command will run again, whole
        made = made._replace(findings=tuple(one for one in made.findings if one.code not in command.deferred))
    if made.case is Case.DONE and all(one.fix for one in made.findings):
        # Every finding has a fix, so the full command would exit with 0, and `&&` must go on.
        made = made._replace(exit=process.Result(0))
    # With no baseline, no line may be fixed. So whatever the layout form does beyond layout waits too.
    unowned = edit._replace(baseline=None)
    return cut(step, unowned, made, partial(run, form), fix_command=False)._replace(waiting=True)


def _in_notebook(
    step: Step, edit: FileEdit, command: Command, run: Callable[[Form, bytes], RuleResult]
) -> RuleResult:
    """The tool gets a notebook, but its work is judged on the cells' code, and only that is written back."""
    if not (seen := notebook.as_code(edit)):
        return RuleResult(Case.SKIPPED, edit.text, "the file is not a Python notebook")

    def on_code(form: Form, code: bytes) -> RuleResult:
        made = run(form, notebook.around(code, edit.text))
        findings = tuple(notebook.placed(one) for one in made.findings)
        return made._replace(text=notebook.code(made.text) or code, findings=findings)

    kept = run_and_cut(step, seen, command, on_code)
    return kept._replace(text=notebook.with_code(edit.text, kept.text))


def cut(
    step: Step, edit: FileEdit, made: RuleResult, run: OnText, fix_command: bool, check: OnText | None = None
) -> RuleResult:
    """`made` is run(edit.text). `check` gives a text's findings with their fixes, if the tool can."""
    broken, suffix = made.case is Case.SYNTAX_ERROR, edit.path.suffix.lower()
    if not broken and made.text == edit.text:
        return made
    if protected.harms_template(edit.path, edit.text, None if broken else made.text):
        return RuleResult(Case.SKIPPED, edit.text, "the file is a template in another language")
    if broken:
        return made
    now = _may_fix_now(step, edit, fix_command)
    if now and (fix_command or not meaning.is_layout(suffix, edit.text, made.text)):
        baseline = edit.baseline if step.rule.edited_only else None
        old = run(baseline) if baseline else None
        pending = _usable(old, baseline) if old and baseline and not old.waiting else None
        if not baseline or pending == baseline:
            return made  # the file had nothing to fix before, so every fix follows from the author's work
        if check and (some := fixes.of_new_findings(baseline, edit.text, check)).case is Case.DONE:
            return some
        if meaning.word_changes(edit.text, made.text) - meaning.word_changes(baseline, pending or baseline):
            made = made._replace(note="its fixes were not made, as it would also change older lines")
    if fix_command:
        return made._replace(text=edit.text, waiting=True)

    before = edit.before if step.rule.edited_only else b""
    kept = layout.narrow(suffix, before, edit.text, made.text, lambda text: _usable(run(text), text))
    if kept.text is None and not kept.held_a_fix:
        made = made._replace(note="the edited lines cannot be formatted apart from the rest")
    return made._replace(text=edit.text if kept.text is None else kept.text, waiting=kept.held_a_fix)


def _usable(result: RuleResult, given: bytes) -> bytes | None:
    """A command that fails has still done its work if it changed the text, as linters do."""
    worked = result.case is Case.DONE or (result.case is Case.FAILED and result.text != given)
    return result.text if worked else None
