"""One call of a tool on many files, before each file gets its rules. Those then find their answers ready."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from blade_hooks.engine import commands, warmup
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Step
from blade_hooks.model import FileEdit
from blade_hooks.results import Case, RuleResult
from blade_hooks.scope import layout, meaning
from blade_hooks.tools import routes
from blade_hooks.tools.launch import Form, Launch

FEW = 4  # files, for which one call each is as quick
_MOST = 500  # files in one call
_Due = tuple[Step, Launch, Form]


def is_possible(steps: Sequence[Step]) -> bool:
    return any(call.command and call.command.many is not None for step in steps for call in step.calls)


def run_ahead(work: Iterable[tuple[Sequence[Step], FileEdit]], effects: Effects) -> set[Path]:
    """Each tool gets what the one before it has made. Gives the files that will need no call of their own."""
    edits, queues = dict[Path, FileEdit](), dict[Path, Iterator[_Due]]()
    for steps, edit in work:
        edits[edit.path], queues[edit.path] = edit, warmup.launches(steps, edit, effects)
    texts, ready = {path: edit.text for path, edit in edits.items()}, set(edits)
    while due := {path: one for path in texts if (one := next(queues[path], None))}:
        due = {p: one for p, one in due.items() if not one[0].after_fixes or texts[p] != edits[p].text}
        made = _run(due, texts, effects)
        ready -= due.keys() - made.keys()
        held = {path: texts[path] for path, (_, _, form) in due.items() if form is not Form.ALL}
        made = {path: text for path, text in made.items() if _form(due[path]) is due[path][2]}
        # To cut a change down, the tool must also see the file without the agent's lines.
        changed = (path for path, text in made.items() if text != texts[path])
        earlier = _run(due, {path: text for path in changed if (text := edits[path].before).strip()}, effects)
        parts = {
            path: part
            for path, clean in earlier.items()
            if (part := _part_to_prove(due[path], edits[path]._replace(text=texts[path]), made[path], clean))
        }
        _run(due, parts, effects)
        texts = held | made | parts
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


def _form(one: _Due) -> Form:
    _, launch, form = one
    return routes.form_for_many(launch.command, form)


def _run(due: dict[Path, _Due], texts: dict[Path, bytes], effects: Effects) -> dict[Path, bytes]:
    groups, found = defaultdict(list), dict[Path, bytes]()
    for path, (step, launch, _) in due.items():
        key = launch.call.key, launch.config
        if path in texts and effects.once((_run, key), partial(routes.takes_many, launch)):
            call = launch.typed(Path()), launch.cwd, launch.top, *launch.env.items()
            groups[call, _form(due[path]), step.rule.timeout].append(path)
    for (_, form, timeout), group in groups.items():
        for start in range(0, len(group) - FEW, _MOST):
            deadline = min(time.monotonic() + timeout / 1000, effects.deadline)
            some = {path: texts[path] for path in group[start : start + _MOST]}
            found |= routes.run_on_many(due[group[start]][1], deadline, form, some)
    for path, text in found.items():
        ran = _form(due[path])
        # Where the whole command has nothing to change or to say, no part of it has either.
        for form in Form if ran is Form.ALL and text == texts[path] else [ran]:
            asked = commands.answer_key(due[path][1], form, texts[path])
            effects.found[asked] = partial(RuleResult, Case.DONE, text)
    return found
