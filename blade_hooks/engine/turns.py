"""What a turn has changed, and how often its end has been refused."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from blade_hooks.config import coverage
from blade_hooks.config.layers import Rule
from blade_hooks.config.project import Project
from blade_hooks.engine import authors
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.replies import Message, To, summed_up
from blade_hooks.engine.session import SentBack, Session, TurnChange, Unfinished
from blade_hooks.model import Event, Phase
from blade_hooks.scope import diff
from blade_hooks.system import files, paths
from blade_hooks.tools import calls, ignore

MOST_RETURNS = 2
_DURATION = re.compile(r"\d+(?:\.\d+)? ?(?:m?s|sec\w*)\b|\d\d:\d\d:\d\d")


def depends_on_files(rule: Rule, project: Project) -> bool:
    return bool(
        rule.fields.keys() & {"files", "types", "exclude"} or calls.checker(rule.template, project.catalogue)
    )


def sets_off(rule: Rule, project: Project, path: Path) -> bool:
    """Whether a change to the file makes a Stop rule run. A checker's own file types are its default."""
    if not paths.inside(path, project.root) or coverage.why_not(rule.fields, [path], project.root):
        return False
    call = calls.checker(rule.template, project.catalogue)
    if not call or rule.fields.keys() & {"files", "types"}:
        return True
    within = paths.inside(path, coverage.folder(rule.fields, path, project.root))
    return within and (ignore.takes(call.tool, path, project.root) or path.name in call.tool.config_names)


def watches(project: Project, path: Path) -> bool:
    rules = (rule for rule in project.rules if rule.phase is Phase.STOP and depends_on_files(rule, project))
    return not project.off and any(sets_off(rule, project, path) for rule in rules)


def note(path: Path, before: bytes, now: bytes, effects: Effects) -> None:
    """The turn has changed a file. What others have done to it since we last saw it is none of the turn's."""
    if earlier := effects.session.get(TurnChange, path):
        before = authors.without(path, earlier.before, earlier.left, before, effects.env)
    effects.session.put(path, TurnChange(str(path), before, now))


@contextlib.contextmanager
def following(path: Path, effects: Effects) -> Iterator[None]:
    """What our own rules do to a file that the turn has changed belongs to the turn too."""
    before = files.peek(path) if effects.session.get(TurnChange, path) else None
    yield
    if before is not None and (now := files.peek(path) or b"") != before:
        note(path, before, now, effects)


def changed(effects: Effects) -> dict[Path, bytes]:
    """The files that the turn has changed, each as it would be without that."""
    found = {}
    for one in effects.session.all(TurnChange):
        now = files.peek(path := Path(one.path)) or b""
        before = authors.without(path, one.before, one.left, now, effects.env)
        if diff.plain(before) != diff.plain(now):
            found[path] = before
    return found


def end(event: Event, messages: Sequence[Message], session: Session) -> list[Message]:
    """Send the agent back if a rule asks for that and may. Otherwise the turn is over, and is forgotten."""
    so_far = session.get(SentBack, event.subagent) or SentBack(0, [])
    asked = [one for one in messages if one.to is To.BACK]
    marks = {one.text: paths.digest(_DURATION.sub("", one.text)) for one in asked}
    rest = [one for one in messages if one.to is not To.BACK]
    may = event.phase is Phase.STOP and event.can_send_back and so_far.times < MOST_RETURNS
    if event.is_continuing and not so_far.times:  # it has been sent back already, but our count is missing
        may = False
    if may and not set(marks.values()) <= set(so_far.outputs):
        session.put(event.subagent, SentBack(so_far.times + 1, [*so_far.outputs, *marks.values()]))
        if not session.fault:  # if the count cannot be saved, it could be sent back for ever
            # The model is at work again, so it can hear now what would have waited for its next call.
            news = [one.text for one in summed_up([one for one in rest if one.change and one.to is To.MODEL])]
            reason = "\n".join([*marks, "Mend that, and then finish.", *news])
            return [*(one for one in rest if one.to is not To.MODEL), Message(To.AGENT, reason)]
    session.drop(SentBack, event.subagent)
    for record in session.all(Unfinished) if asked else ():
        if record.subagent == event.subagent:
            session.drop(Unfinished, (record.subagent, Path(record.path)))
    if not event.subagent:
        session.clear(TurnChange)
    gists = (" ".join(one.text.splitlines()[:2])[:300] for one in asked)
    return [*rest, *(Message(To.USER, f"{gist} (the turn has ended all the same)") for gist in gists)]
