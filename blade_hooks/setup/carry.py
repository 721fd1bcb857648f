"""The rules that make the same calls as the project's own check."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from blade_hooks.config import coverage
from blade_hooks.model import PLACEHOLDERS
from blade_hooks.setup import globs
from blade_hooks.setup.survey import Survey
from blade_hooks.setup.usage import NO_FOLDER, UNKNOWN, Use, Why
from blade_hooks.shell import syntax
from blade_hooks.tools import filetypes, pins, precommit
from blade_hooks.tools.presets import Command, Tool

_FOR_STYLE = re.compile(r"(?i)fmt|format|lint|fix|pretti|style|check|tidy|pre-commit")
# How each registry's own runner names a version. The second is for a package not named as its program.
_PINNED = {
    "pypi": "uvx {package}@{version}",
    "npm": "npx {package}@{version}",
    "go": "go run {package}@v{version}",
}
_PINNED_APART = {
    "pypi": "uvx --from {package}@{version} {program}",
    "npm": "npx -p {package}@{version} {program}",
}
_ROOT = PurePosixPath()
CHECKER_TIMEOUT = 120_000


class Carried(NamedTuple):
    rules: list[dict[str, Any]]
    why: Why | None
    lost: list[str]  # a sentence for each thing that could not be carried over
    refused: bool  # one of the project's calls is faulty, and so gets no rule


def _counted(uses: Sequence[Use]) -> list[Use]:
    """The calls that are the project's check. A call that only formats a build's output is not."""
    uses = [one for one in uses if NO_FOLDER not in one.lost]
    if hooked := [one for one in uses if one.task.source.endswith(precommit.CONFIGS)]:
        return hooked
    counted = [one for one in uses if one.checks and not one.task.is_hook]
    named = (
        one
        for one in uses
        if one.task.is_hook or _FOR_STYLE.search(one.task.name) or one.tool.name in one.task.name
    )
    checks = counted[:]
    for use in (one for one in named if one not in checks):
        # Such a call may cover more files than the check, but must not undo its work with other flags.
        others = [one for one in checks if one.folder == use.folder and _manner(one) != _manner(use)]
        covered = {pattern for one in others for pattern in one.files}
        if not any(one.files == globs.whole(one.folder) for one in others) and not (
            use.files and {*use.files} <= covered
        ):
            counted.append(use._replace(exclude=(*use.exclude, *sorted(covered))))
    return counted


def _manner(use: Use) -> tuple[str, str]:
    """Two calls of a tool with the same flags and version format a file alike."""
    return " ".join(use.options).replace("=", " "), use.version


def _joined(uses: Sequence[Use]) -> Iterator[Use]:
    """One for all the calls that differ only in their files."""
    groups: dict[object, list[Use]] = {}
    for use in uses:
        groups.setdefault((use.folder, _manner(use), use.exclude, use.types), []).append(use)
    for group in groups.values():
        # A call whose files we could not read says less than one whose files we could.
        group = [one for one in group if not one.lost] or group
        everything = globs.whole(group[0].folder)
        covers_all = any(one.files == everything for one in group)
        files = everything if covers_all else [pattern for one in group for pattern in one.files]
        yield group[0]._replace(files=tuple(dict.fromkeys(files)))


def _version_elsewhere(use: Use, survey: Survey) -> str:
    """For a tool that has no pin: the version that another task names, as where CI installs the tool."""
    tool, source = use.tool, use.task.source
    if pins.find(tool, (), source, survey.root / use.folder, survey.root, survey.root):
        return ""
    for task in sorted(survey.tasks, key=lambda task: task.source != source):
        if version := pins.in_words(tool, [task.script]):
            return version
        if task.version and task.script.startswith(f"{tool.program} "):
            return task.version
    return ""


def _template(use: Use, survey: Survey) -> str:
    """The preset's template with the call's flags, and with a version that only a script or CI names."""
    flags = re.sub(rf"\{{({'|'.join(PLACEHOLDERS)})\}}", r"{{\1}}", shlex.join(use.options))
    run = use.command.run.replace("{file_path}", f"{flags} {{file_path}}".lstrip())
    tool, version = use.tool, use.version or _version_elsewhere(use, survey)
    if not version or tool.registry not in _PINNED:
        return run
    forms = _PINNED if syntax.program(tool.package_name) == tool.program else _PINNED_APART
    form = forms.get(tool.registry)
    start = form and form.format(package=tool.package_name, version=version, program=tool.program)
    return re.sub(rf"^(?:npx )?{re.escape(tool.program)}(?= )", start, run) if start else run


def _fault(use: Use) -> str:
    """Why the settings would refuse a rule for this call, or ""."""
    if malformed := [one for one in (*use.files, *use.exclude) if not coverage.is_sound(one)]:
        return f"the pattern {malformed[0]} is malformed"
    if unknown := [one for one in use.types if one not in filetypes.known()]:
        return f"{unknown[0]} is no file type"
    return ""


def rules(tool: Tool, command: Command, survey: Survey) -> Carried:
    """The rules for one command, if the project calls it."""
    every = [one for one in survey.uses if one.command is command]
    uses, made = list(_joined(_counted(every))), dict[object, dict[str, Any]]()
    lost = [
        f"{one.task.source}: {what} is only known when it runs {tool.name}"
        for one in uses or every
        for what in one.lost
    ]
    sound = [use for use in uses if not _fault(use)]
    lost += (
        f"{one.task.source}: {_fault(one)}, so {tool.name} gets no rule" for one in uses if one not in sound
    )
    for use in sound:
        # A package whose own call covers all of its files is left to that call.
        inner = [
            one for one in uses if use.folder in one.folder.parents and one.files == globs.whole(one.folder)
        ]
        exclude = [*use.exclude, *(pattern for one in inner for pattern in one.files)]
        rule: dict[str, Any] = {"run": _template(use, survey), "scope": "edited", "from": use.task.source}
        folders = [] if use.folder == _ROOT else [str(use.folder)]
        where = {"cwd": folders, "files": list(use.files), "exclude": exclude, "types": list(use.types)}
        rule |= {key: value for key, value in where.items() if value}
        # Packages that make the same call share a rule. A regular expression counts from one folder only.
        alone = use.folder == _ROOT or any(one.startswith(coverage.REGEX) for one in use.files)
        key = len(made) if alone else (rule["run"], tuple(exclude), use.types)
        if key in made:
            for name in ("cwd", "files"):
                made[key][name] += where[name]
        else:
            made[key] = rule
    why = sound[0].why if sound else None
    return Carried(list(made.values()), why, list(dict.fromkeys(lost)), refused=sound != uses)


def checker_rules(tool: Tool, survey: Survey) -> list[dict[str, Any]]:
    """A Stop rule for each folder in which the project runs a checker, or else for each of its configs."""
    command, made = tool.commands[0], dict[PurePosixPath, str]()
    own = command.run.split()
    checks_first = sorted(survey.uses, key=lambda one: not set(own[1:]) <= set(one.typed))
    for use in checks_first:
        # A git hook checks only the files that it is handed, and a call with --watch or the like never ends.
        whole = (
            not use.task.is_hook and UNKNOWN not in use.typed and not set(use.typed) & set(command.checking)
        )
        if use.command is command and use.direct and whole and NO_FOLDER not in use.lost:
            spelled = own[: own.index(tool.program)] + precommit.spellings(tool, command)[0].split()
            flags = [word for word in own[len(spelled) :] if word.startswith("-") and word not in use.typed]
            if set(use.typed) & set(command.options):  # the call has chosen a mode, so ours is not added
                flags = []
            made.setdefault(
                use.folder, shlex.join([*spelled, *use.typed, *flags]) if use.typed else command.run
            )
    if not made:
        found = [path.parent for name in tool.detect.files for path in survey.named.get(name, ())]
        outermost = [one for one in found if not set(one.parents) & set(found)]
        made = dict.fromkeys(outermost or [_ROOT], command.run)
    where = ({"cwd": str(folder)} if folder != _ROOT else {} for folder in made)
    return [
        {"run": run, **one, "block": True, "timeout": CHECKER_TIMEOUT}
        for run, one in zip(made.values(), where, strict=True)
    ]


def without_preset(survey: Survey) -> dict[str, list[str]]:
    """The ids of the pre-commit hooks that call no tool of ours, by their file."""
    used, found = {(one.task.source, one.task.name) for one in survey.uses}, dict[str, list[str]]()
    for task in survey.tasks:
        if task.source.endswith(precommit.CONFIGS) and (task.source, task.name) not in used:
            found.setdefault(task.source, []).append(task.name)
    return found
