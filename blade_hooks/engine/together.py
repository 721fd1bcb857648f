"""One call of a tool on many files, before each file gets its rules. Those then find their results ready."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from blade_hooks.engine import commands, warmup
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Step
from blade_hooks.model import FileEdit
from blade_hooks.results import RuleResult
from blade_hooks.scope import layout, meaning
from blade_hooks.tools import many
from blade_hooks.tools.launch import Form, Launch

FEW = 4  # files, for which one call each is as quick
_MOST = 500  # files in one call
_Due = tuple[Step, Launch, Form]


def is_possible(steps: Sequence[Step]) -> bool:
    return any(call.command and call.command.many is not None for step in steps for call in step.calls)


def share_calls(work: Iterable[tuple[Sequence[Step], FileEdit]], effects: Effects) -> set[Path]:
    """Each tool gets what the one before it has made. Gives the files that will need no call of their own."""
    edits, queues = dict[Path, FileEdit](), dict[Path, Iterator[_Due]]()
    for steps, edit in work:
        edits[edit.path], queues[edit.path] = edit, warmup.launches(steps, edit, effects)
    texts, ready = {path: edit.text for path, edit in edits.items()}, set(edits)
    linters, linted = dict[Path, _Due](), dict[Path, bytes]()  # what has left findings, and in which text
    while due := {path: one for path, queue in queues.items() if (one := next(queue, None))}:
        due = {p: one for p, one in due.items() if not one[0].after_fixes or texts[p] != edits[p].text}
        made = _run(due, texts, effects)
        ready -= due.keys() - made.keys()
        # To cut a change down, or to tell which findings are new, the tool must also see the earlier text.
        unsettled = (path for path, one in made.items() if one.text != texts[path] or one.findings)
        earlier = _run(due, {p: text for p in unsettled if (text := edits[p].before).strip()}, effects)
        parts = {
            p: part
            for p, clean in earlier.items()
            if (part := _part_to_prove(due[p], edits[p]._replace(text=texts[p]), made[p].text, clean.text))
        }
        _run(due, parts, effects)
        for path in (path for path, one in made.items() if one.findings):
            linters[path], linted[path] = due[path], made[path].text
        texts |= {path: one.text for path, one in made.items()} | parts
        # A linter whose fixes wait seldom changes the text. After any other call, we must know its result.
        queues = {p: queues[p] for p, (_, _, form) in due.items() if p in made or form is not Form.ALL}
    # A linter looks again at a file that was laid out after it.
    _run(linters, {path: texts[path] for path in linted if texts[path] != linted[path]}, effects)
    return ready


def _part_to_prove(one: _Due, edit: FileEdit, whole: bytes, earlier: bytes) -> bytes | None:
    """The text with only the agent's lines laid out, if the tool must confirm it for lack of a parser."""
    (step, launch, form), suffix, asked = one, edit.path.suffix.lower(), list[bytes]()
    if suffix in meaning.PARSERS or not step.rule.edited_only or (form is Form.ALL and launch.call.fixes):
        return None

    def as_expected(text: bytes) -> bytes:
        if text == edit.before:
            return earlier
        asked.append(text)
        return whole

    layout.narrow(suffix, edit.before, edit.text, whole, as_expected)
    return next(iter(asked), None)


def _run(due: dict[Path, _Due], texts: dict[Path, bytes], effects: Effects) -> dict[Path, RuleResult]:
    """Gives the results that hold for the form which is due."""
    groups, results = defaultdict(list), dict[Path, RuleResult]()
    for path in (path for path in texts if path in due):
        step, launch, form = due[path]
        if effects.once((_run, key := launch.key, launch.config), partial(many.is_possible, launch)):
            groups[key, form, step.rule.timeout].append(path)
    for (_, form, timeout), group in groups.items():
        first = due[group[0]][1]
        ran = many.form_for(first.command, form)
        for start in range(0, len(group) - FEW, _MOST):
            deadline = min(time.monotonic() + timeout / 1000, effects.deadline)
            some = {path: texts[path] for path in group[start : start + _MOST]}
            for path, result in many.run(first, deadline, form, some).items():
                # Where the whole command has nothing to change or to say, no part of it has either.
                if ran is form or (result.text == some[path] and not result.findings):
                    results[path] = result
                    forms = [form] if ran is form else [Form.LAYOUT, Form.CHECK]
                    _leave(result, due[path][1], forms, some[path], effects)
    return results


def _leave(result: RuleResult, launch: Launch, forms: list[Form], text: bytes, effects: Effects) -> None:
    """Put a result where the file's rule will look for it."""
    for form in forms:
        effects.found[commands.result_key(launch, form, text)] = lambda: result
