"""Which tools a project uses, and where: weighing the signs of each against its rivals'."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from blade_hooks.setup import globs
from blade_hooks.setup.survey import Survey
from blade_hooks.setup.usage import Why
from blade_hooks.tools import precommit, presets, toolconfig
from blade_hooks.tools.calls import Call
from blade_hooks.tools.presets import Command, Tool

_ROOT = PurePosixPath()


class Choice(NamedTuple):
    tool: Tool
    why: Why
    files: tuple[str, ...] = ()  # gitignore-style, from the root; none means everywhere
    exclude: tuple[str, ...] = ()
    commands: tuple[Command, ...] = ()  # those of the tool's commands that the project uses


class _Weight(IntEnum):
    MARKER = 0  # a project in the tool's language
    SHARED = 1  # the tool is there, but perhaps only for another of its commands
    DEPENDENCY = 2
    CONFIG = 3


class _Sign(NamedTuple):
    folder: PurePosixPath
    weight: _Weight
    why: Why


class _Claim(NamedTuple):
    """The signs that the project uses one command of one tool."""

    tool: Tool
    command: Command
    signs: Mapping[PurePosixPath, list[_Sign]]
    called: bool  # the project's own hooks, scripts or CI run it


def choices(survey: Survey) -> list[Choice]:
    tools = presets.load().tools.values()
    claims = [claim for tool in tools for claim in _claims(tool, survey)]
    replaced = {name for claim in claims for name in claim.tool.detect.replaces}
    claims = [claim for claim in claims if claim.called or claim.tool.name not in replaced]
    found: dict[object, Choice] = {}
    for claim in claims:
        if choice := _choose(claim, [other for other in claims if would_fight(claim, other)]):
            key = claim.tool.name, choice.files, choice.exclude
            earlier = found[key].commands if key in found else ()
            found[key] = choice._replace(commands=(*earlier, claim.command))
    return list(found.values())


def checkers(survey: Survey) -> Iterator[Choice]:
    """The type checkers and their like that the project uses."""
    for tool in presets.load().checkers.values():
        caller, _ = _calls(tool, tool.commands[0], survey)
        if why := caller or next((sign.why for sign in _signs(tool, survey)), None):
            yield Choice(tool, why)


def _present(source: str, weight: _Weight, survey: Survey) -> Iterator[_Sign]:
    name, _, key = source.partition("#")
    for path in survey.named.get(name, ()):
        if not key:
            yield _Sign(_ROOT if "*" in name else path.parent, weight, Why(f"{path} exists"))
        elif toolconfig.section(survey.root / path, key) is not None:
            shown = f'"{key}"' if ".json" in name else f"[{key}]"
            yield _Sign(path.parent, _Weight.CONFIG, Why(f"{path} has {shown}"))


def _signs(tool: Tool, survey: Survey) -> list[_Sign]:
    # A config file that is not named for the tool, such as .editorconfig, may be there for another.
    own = [s for s in tool.configs if "#" in s or tool.name in s or s in tool.detect.files]
    signs = [sign for source in own for sign in _present(source, _Weight.CONFIG, survey)]
    if not tool.needs_config:
        for name in tool.detect.dependencies:
            for path in survey.dependencies.get(name, ()):
                folder = path.parent.parent if path.parent.name == "requirements" else path.parent
                why = Why(f"{path} lists {name.removeprefix('gem:')}")
                signs.append(_Sign(folder, _Weight.DEPENDENCY, why))
    for source in tool.detect.files:
        signs += _present(source, _Weight.MARKER, survey)
    return signs


def _switched_off(tool: Tool, survey: Survey) -> Iterator[PurePosixPath]:
    for name, _, key in (source[1:].partition("#") for source in tool.detect.files if source[0] == "!"):
        for path in survey.named.get(name, ()):
            if toolconfig.value(survey.root / path, key) is False:
                yield path.parent


def _claims(tool: Tool, survey: Survey) -> Iterator[_Claim]:
    general = _signs(tool, survey)
    if tool.needs_config and not general:
        return
    off = set(_switched_off(tool, survey))
    calls = [_calls(tool, command, survey) for command in tool.commands]
    for command, (caller, hooked) in zip(tool.commands, calls, strict=True):
        signs = general
        if len(tool.commands) > 1:
            signs = _own_tables(tool, command, survey)
            # A project that calls one command, and neither calls nor configures another, does not use that.
            if signs or caller or not any(other for other, _ in calls):
                signs += [sign._replace(weight=_Weight.SHARED) for sign in general]
        if caller and not tool.needs_config:
            # CI and scripts at the root often work inside one package, so other signs say where.
            signs = signs + hooked or [_Sign(_ROOT, _Weight.CONFIG, caller)]
        by_folder = defaultdict(list)
        for sign in signs:
            if off.isdisjoint((sign.folder, *sign.folder.parents)):
                by_folder[sign.folder].append(sign)
        if by_folder:
            yield _Claim(tool, command, dict(by_folder), bool(caller))


def _own_tables(tool: Tool, command: Command, survey: Survey) -> list[_Sign]:
    """The tables in the tool's config that are named for this command's job."""
    jobs = tool.jobs(command)
    tables = [f"{source}{'.' if '#' in source else '#'}{job}" for source in tool.configs for job in jobs]
    return [sign for table in tables for sign in _present(table, _Weight.CONFIG, survey)]


def _calls(tool: Tool, command: Command, survey: Survey) -> tuple[Why | None, list[_Sign]]:
    """Why we think that the project runs the command, and its pre-commit hooks."""
    uses = [use for use in survey.uses if use.command is command]
    hooked = []
    for use in (one for one in uses if one.task.hook):
        folder = re.match(r"re:\^?(\w[\w-]*(?:/[\w-]+)*)/", "".join(use.task.files))
        if folder or not use.task.files:
            hooked.append(_Sign(use.folder / (folder[1] if folder else ""), _Weight.CONFIG, use.why))
    called = (Why(f"{use.task.source} runs {precommit.spellings(tool, command)[0]}") for use in uses)
    return hooked[0].why if hooked else next(called, None), hooked


def would_fight(one: Call | _Claim, other: Call | _Claim) -> bool:
    shared_job = one.tool.jobs(one.command) & other.tool.jobs(other.command)
    return one.tool is not other.tool and bool(shared_job) and one.tool.overlaps(other.tool)


def _standing(claim: _Claim, folder: PurePosixPath) -> tuple[Any, ...]:
    """How strong the claim is in a folder: by its weightiest sign, then by how near that is."""
    signs = _signs_for(claim, folder)
    if not signs:
        return ()
    weight, depth = max((_Weight.CONFIG if claim.called else s.weight, len(s.folder.parts)) for s in signs)
    weights = {sign.weight for sign in signs}
    return weight, depth, claim.called, max(weights), claim.tool.detect.rank, len(weights), claim.tool.name


def _signs_for(claim: _Claim, folder: PurePosixPath) -> list[_Sign]:
    return [sign for place in (folder, *folder.parents) for sign in claim.signs.get(place, ())]


def _lost(claim: _Claim, rivals: list[_Claim], folder: PurePosixPath) -> set[str]:
    """The claim's file types that it does not get in a folder."""
    types, standing = set(claim.tool.files), _standing(claim, folder)
    if not standing:
        return types
    stronger = [rival for rival in rivals if _standing(rival, folder) > standing]
    if stronger and standing[0] == _Weight.MARKER:
        return types
    return types & {pattern for rival in stronger for pattern in rival.tool.files}


def _choose(claim: _Claim, rivals: list[_Claim]) -> Choice | None:
    """Where the claim holds: the folders in which it wins, less what rivals take inside them."""
    types = set(claim.tool.files)
    lost: dict[PurePosixPath, set[str]] = {}
    tops, exclude = [], []
    for folder in sorted({folder for one in (claim, *rivals) for folder in one.signs}):
        now = _lost(claim, rivals, folder)
        before = next((lost[parent] for parent in folder.parents if parent in lost), None)
        if before is None:
            if now == types:
                continue
            tops.append(folder)
            before = set()
        lost[folder] = now
        for mark, changed in (("", now - before), ("!", before - now)):
            anywhere = "" if folder == _ROOT else f"{globs.escaped(folder)}**/"
            listed = ["*"] if changed == types else [one for one in claim.tool.files if one in changed]
            exclude += [f"{mark}{anywhere}{one}" for one in listed]
    if not tops:
        return None
    why = max(_signs_for(claim, tops[0]), key=lambda sign: sign.weight).why
    if len(tops) > 1 and not why.hook:
        why = Why(f"{why} (one of {len(tops)} folders)")
    folders = () if tops == [_ROOT] else tuple(map(globs.escaped, tops))
    return Choice(claim.tool, why, folders, tuple(exclude))
