"""The rules that a project should have, and how its settings differ from them."""

import copy
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from blade_hooks.config import layers, schema
from blade_hooks.setup import carry, detect, edits
from blade_hooks.setup.edits import Document
from blade_hooks.setup.survey import Survey
from blade_hooks.setup.usage import Why
from blade_hooks.tools import presets
from blade_hooks.tools.calls import Call
from blade_hooks.tools.presets import Command, Tool

_CARRIED_KEYS = ("run", "from", "cwd", "files", "exclude", "types")


class Wanted(NamedTuple):
    tool: Tool
    command: Command
    why: Why | None  # None if the user has named the tool, and nothing in the project shows it
    rules: list[Document]
    usual: Document  # the rule for a project that does not call it

    @property
    def carried(self) -> bool:
        return self.rules != [self.usual]


def find(survey: Survey, named: Collection[str] = ()) -> tuple[list[Wanted], list[str]]:
    """For the named presets, or else for all that the project uses; and what was not carried over."""
    catalogue, found, lost = presets.load(), [], []
    members = [tool for name in named for tool in catalogue.members(name) if not tool.whole_project]
    chosen = {id(command): choice for choice in detect.choices(survey) for command in choice.commands}
    for tool in dict.fromkeys(members if named else catalogue.tools.values()):
        for command in tool.commands:
            choice = chosen.get(id(command))
            where = {"files": choice.files, "exclude": choice.exclude} if choice and not named else {}
            usual = {
                "run": command.run,
                **{key: list(value) for key, value in where.items() if value},
                "scope": "edited",
            }
            uses = [one for one in survey.uses if one.command is command]
            if not (named or choice or any(one.direct and (one.checks or one.task.is_hook) for one in uses)):
                continue
            carried = carry.rules(tool, command, survey)
            lost += carried.lost
            if carried.rules:
                found.append(Wanted(tool, command, carried.why, carried.rules, usual))
            elif named or (choice and not carried.refused):
                found.append(Wanted(tool, command, choice.why if choice else None, [usual], usual))
    # Drop a tool that another chosen tool runs on every file, or its findings would come twice.
    covering = (
        one
        for one in found
        if one.carried and any(rule.keys() <= {"run", "scope", "from"} for rule in one.rules)
    )
    replaced = {name for one in covering for name in one.tool.detect.replaces} - set(named)
    return [one for one in found if one.tool.name not in replaced], lost


def chained(wanted: Sequence[Wanted]) -> list[Document]:
    """A tool that gives way to another joins that one's rule, so that the other can run again after it."""
    rules = [rule for one in wanted for rule in one.rules]
    for one in wanted:
        leader = one.tool.companion and presets.load().tools.get(one.tool.companion.tool)
        if leader and not one.carried and (first := one.usual | {"run": leader.commands[0].run}) in rules:
            rules[rules.index(first)] = first | {"run": f"{first['run']} && {one.usual['run']}"}
            rules.remove(one.usual)
    return rules


def _core(item: Any) -> Document:
    """The keys of a rule that init keeps in step with the project, in a form that can be compared."""
    fields = {key.lower(): value for key, value in item.items()} if isinstance(item, dict) else {}
    return {key: layers.listed(fields[key]) for key in _CARRIED_KEYS if key in fields}


def _chain(item: Any) -> list[str]:
    return item["run"].split(" && ") if isinstance(item, dict) and isinstance(item.get("run"), str) else []


def _is_plain(item: Any) -> bool:
    """Whether an earlier init wrote the rule from presets alone."""
    usual = {command.run for tool in presets.load().tools.values() for command in tool.commands}
    plain = bool(_chain(item)) and set(_chain(item)) <= usual and item.get("scope") == "edited"
    return plain and item.keys() <= {"run", "scope", "files", "exclude", "block"}


def _gives_way(item: Any, wanted: Sequence[Wanted]) -> bool:
    """Whether an earlier init's rule must go: the project now has a call of its own, or another tool."""
    for call in edits.calls_in(item) if _is_plain(item) else ():
        if own := next((one for one in wanted if one.command is call.command), None):
            limits = {key: item[key] for key in ("files", "exclude") if key in item}
            set_by_user = any(own.usual.get(key) != value for key, value in limits.items())
            if own.carried and not set_by_user:
                return True
        elif any(_replaces(one, call) for one in wanted):
            return True
    return False


def _replaces(one: Wanted, call: Call) -> bool:
    return call.tool.name in one.tool.detect.replaces or (one.carried and _fights(one, call))


def _fights(one: Wanted, call: Call) -> bool:
    return detect.would_fight(call, edits.calls_in(one.command.run)[0])


def rival(one: Wanted, post: Document, wanted: Sequence[Wanted]) -> str:
    """The tool that the user's own rules have in this one's place, or ""."""
    items = (item for items in post.values() for item in layers.listed(items) if "from" not in _core(item))
    present = [call for item in items if not _gives_way(item, wanted) for call in edits.calls_in(item)]
    names = [call.tool.name for call in present if _fights(one, call)]
    return names[0] if names and all(call.tool is not one.tool for call in present) else ""


class Changes(NamedTuple):
    added: list[Document]
    removed: list[Document]


def bring_in_step(post: Document, wanted: Sequence[Wanted], survey: Survey, all_tools: bool) -> Changes:
    """Change a PostToolUse table. What the user wrote stays, as does a rule from an unreadable file.

    Without `all_tools`, only the carried rules of the wanted tools are looked at.
    """
    unread = [[name] for name in survey.unread]
    frozen = [
        item for items in post.values() for item in layers.listed(items) if _core(item).get("from") in unread
    ]
    held = [call.command for item in frozen for call in edits.calls_in(item)]
    wanted = [
        one for one in wanted if one.command not in held and not (all_tools and rival(one, post, wanted))
    ]
    rules, removed = chained(wanted), []
    commands, cores = [one.command for one in wanted], [_core(rule) for rule in rules]
    for key, items in list(post.items()):
        for item in layers.listed(items):
            own = [call.command for call in edits.calls_in(item)]
            relevant = not any(one in held for one in own) and (
                all_tools or any(one in commands for one in own)
            )
            if relevant and (_core(item) not in cores if "from" in _core(item) else _gives_way(item, wanted)):
                removed.append(item)
                post[key] = [one for one in layers.listed(post[key]) if one is not item]
    kept = [_core(item) for items in post.values() for item in layers.listed(items)]
    fresh = [rule | dict(_own_keys(rule, removed)) for rule in rules if _core(rule) not in kept]
    return Changes(edits.add_rules(post, fresh), removed)


def _own_keys(rule: Document, removed: Sequence[Document]) -> Iterator[tuple[str, Any]]:
    """What the user added to the rule that this one replaces, such as a time-out."""
    commands = [call.command for call in edits.calls_in(rule)]
    for old in removed:
        if any(call.command in commands for call in edits.calls_in(old)):
            yield from (
                (schema.key_in(schema.RULE, key), value)
                for key, value in old.items()
                if key.lower() not in _CARRIED_KEYS
            )


def drift(post: Document, survey: Survey) -> Changes:
    """The carried rules that the table lacks, and the rules that it should no longer have."""
    added, removed = bring_in_step(copy.deepcopy(post), find(survey)[0], survey, all_tools=True)
    return Changes([rule for rule in added if "from" in rule], removed)
