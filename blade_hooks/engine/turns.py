"""What a turn has changed, and how often its end has been refused."""

import re
from collections.abc import Sequence
from pathlib import Path

from blade_hooks.config import coverage
from blade_hooks.config.layers import Rule
from blade_hooks.config.project import Project
from blade_hooks.engine.replies import Message, To, summed_up
from blade_hooks.engine.session import Earlier, EarlierFindings, SentBack, Session, Unfinished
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


def note(session: Session, path: Path, before: bytes) -> None:
    """Keep the text that the file had when the turn first changed it. A new file had none."""
    if not session.get(Earlier, path):
        session.put(path, Earlier(str(path), before))


def changed(session: Session) -> dict[Path, bytes]:
    """The files that differ from what they were when the turn began, with that text."""
    earlier = {Path(one.path): one.text for one in session.all(Earlier)}
    return {
        path: text
        for path, text in earlier.items()
        if diff.plain(files.peek(path) or b"") != diff.plain(text)
    }


def end(event: Event, messages: Sequence[Message], session: Session) -> list[Message]:
    """Send the agent back if a rule asks for that and may. Otherwise the turn is over, and is forgotten."""
    so_far, asked = (
        session.get(SentBack, event.subagent) or SentBack(0, []),
        [m for m in messages if m.to is To.BACK],
    )
    marks = {one.text: paths.digest(_DURATION.sub("", one.text)) for one in asked}
    rest = [one for one in messages if one.to is not To.BACK]
    may = event.phase is Phase.STOP and event.can_send_back and so_far.times < MOST_RETURNS
    may &= bool(so_far.times) or not event.is_continuing  # else we have lost count
    if may and not set(marks.values()) <= set(so_far.outputs):
        session.put(event.subagent, SentBack(so_far.times + 1, [*so_far.outputs, *marks.values()]))
        if not session.fault:  # without that record, nothing would end the circle
            # The model is at work again, so it can hear now what would have waited for its next call.
            news = [
                one.text for one in summed_up([one for one in rest if one.is_change and one.to is To.MODEL])
            ]
            reason = "\n".join([*marks, "Mend that, and then finish.", *news])
            return [*(one for one in rest if one.to is not To.MODEL), Message(To.AGENT, reason)]
    session.drop(SentBack, event.subagent)
    for record in session.all(Unfinished) if asked else ():
        if record.subagent == event.subagent:
            session.drop(Unfinished, (record.subagent, Path(record.path)))
    if not event.subagent:
        session.clear(Earlier, EarlierFindings)
    gists = (" ".join(one.text.splitlines()[:2])[:300] for one in asked)
    return [*rest, *(Message(To.USER, f"{gist} (the turn has ended all the same)") for gist in gists)]
