"""The rules that init writes: for the presets that are named, or else for what the project uses."""

from collections.abc import Collection, Iterable, Sequence

from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import DIM, GOOD, NOTE, UNDER_ITEM, WARN, Styled, dim
from blade_hooks.config import layers, schema
from blade_hooks.config.project import Project
from blade_hooks.errors import Problem
from blade_hooks.model import Phase
from blade_hooks.setup import carry, detect, edits, wanted
from blade_hooks.setup.edits import Document
from blade_hooks.setup.survey import Survey
from blade_hooks.setup.usage import Why
from blade_hooks.setup.wanted import Wanted
from blade_hooks.tools import calls, presets

_TAKEN_OVER = Why("the hook that is taken over runs it", "the hook that is taken over runs them")


def among(known: Collection[str], typed: Iterable[str], kind: str, listed: str) -> list[str]:
    names = dict.fromkeys(part.strip().lower() for one in typed for part in one.split(","))
    for name in names:
        if name not in known:
            fix = f"{schema.did_you_mean(name, known)} {listed}".strip()
            raise Problem(f'unknown {kind} "{name}". {fix}')
    return list(names)


def for_files(
    found: Project, survey: Survey, named: Sequence[str], taken_over: Sequence[str]
) -> list[Wanted]:
    """The tools that are to get PostToolUse rules. It prints what it found, and what it had to leave out."""
    post = {
        f"{layer.path} {key}": rules
        for layer in found.layers[1:]
        for key, rules in layer.hooks.get(Phase.POST, {}).items()
    }
    every, lost = wanted.find(survey, named)
    # The work of a hook that we take over must go on, even if nothing else in the project shows its tool.
    if lacking := [name for name in taken_over if all(one.tool.name != name for one in every)]:
        every += (one._replace(why=_TAKEN_OVER) for one in wanted.find(survey, lacking)[0])
    chosen, by_reason = [], dict[Why, dict[str, None]]()
    for one in every:
        if not named and (rival := wanted.rival(one, post, every)):
            terminal.item(DIM, "found", f"{one.tool.name}: {one.why}, but the settings use {rival}")
            continue
        if one.why and (one.carried or not named):
            by_reason.setdefault(one.why._replace(hook=""), {})[one.tool.name] = None
        chosen.append(one)
    for why, names in by_reason.items():
        words = why.for_several if why.for_several and len(names) > 1 else why.words
        terminal.item(GOOD, "found", f"{', '.join(names)}: {words}")
    for fault in survey.unread.values():
        terminal.item(WARN, "not read", f"{fault} Then run init again.")
    for note in lost:
        terminal.item(WARN, "left out", f"{note}.")
    for source, ids in () if named else carry.without_preset(survey).items():
        terminal.item(DIM, "left out", f"{source}: no preset for {', '.join(dict.fromkeys(ids))}")
    if not chosen and not any(post.values()) and not named:
        fix = "Choose one: blade-hooks init --preset NAME"
        terminal.item(WARN, "found", f"No formatter that this project uses. {fix}")
    return chosen


def for_the_turn(found: Project, survey: Survey, named: Sequence[str]) -> list[Document]:
    """The Stop rules of the checkers that are named. Others that the project uses are only mentioned."""
    catalogue = presets.load()
    stop_calls = (calls.checker(rule.template, catalogue) for rule in found.rules if rule.phase is Phase.STOP)
    present = {call.tool.name for call in stop_calls if call}
    for choice in () if named else detect.checkers(survey):
        if choice.tool.name not in present:
            offer = f"To send the agent back for new errors: blade-hooks init --preset {choice.tool.name}"
            terminal.item(DIM, "optional", f"{choice.tool.name}: {choice.why}. {offer}")
    new = (catalogue.checkers[name] for name in named if name in catalogue.checkers and name not in present)
    return [rule for tool in new for rule in carry.checker_rules(tool, survey)]


def show(rule: Document, at_stop: bool = False) -> None:
    """A rule, and in plain words what it is for."""
    commands = [call.command for call in edits.calls_in(rule) if call.command]
    kinds = {one.kind for one in commands}
    possible = {
        "sends the agent back for errors that are new in its turn": at_stop,
        "lays out the agent's lines": "layout" in kinds and not at_stop,
        "tells the agent of new findings": "check" in kinds or any(one.findings_status for one in commands),
        "fixes when the agent has finished": "fix" in kinds,
        "sends it back for those that remain": rule.get("block") and not at_stop,
        f"as in {rule.get('from')}": "from" in rule,
    }
    notes = [note for note, holds in possible.items() if holds]
    for key, word in {"cwd": "run in", "files": "for", "types": "of type", "exclude": "but not"}.items():
        if values := layers.listed(rule.get(key)):
            more = f" and {len(values) - 4} more" if len(values) > 4 else ""
            notes.append(f"{word} {' '.join(values[:4])}{more}")
    terminal.say(UNDER_ITEM, Styled(rule["run"], NOTE), dim(f"  {', '.join(notes)}"))
