"""Approvals: what the user has agreed to run in a project. They live outside it."""

import contextlib
import json
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.config.layers import Rule
from blade_hooks.errors import Problem
from blade_hooks.system import files, git, paths

VERSION = 1
# `sees_all` is stored among the rules, where an older release passes over it. A new key would read as damage
# there, and a project's pre-commit hook may well pin such a release.
_SEES_ALL = {"one sees all": True, "none sees all": False}


class Approval(NamedTuple):
    root: str
    rules: tuple[str, ...] = ()  # Rule.identity
    guards: tuple[dict[str, Any], ...] = ()  # whole, as they outlive the settings they came from
    tools: bool = False  # the project's own formatters and their configs may run
    on: bool = False  # the project's own layers switched hooks on
    off: bool = False  # the user agreed to the off switch, so it stops guards too
    sees_all: bool | None = None  # one of the rules has Rule.sees_all; None if a release before 0.4 wrote it


def _file(root: Path | str) -> str:
    return _file_under(paths.home(), root)


@lru_cache(maxsize=256)
def _file_under(home: Path, root: Path | str) -> str:
    """Asked for every folder above every file, so worth remembering."""
    return f"{home}/{paths.APPROVALS}/{paths.digest(str(root))}.json"


def covers(folder: Path) -> bool:
    """Whether the folder is approved, or is a worktree of an approved one."""
    if paths.exists(_file(folder)):
        return True
    main = git.main_tree_of(folder)
    return main is not None and paths.exists(_file(main))


@lru_cache(maxsize=64)
def _parse(data: bytes, path: str) -> Approval:
    try:
        fields = json.loads(data)
        if fields.pop("version") > VERSION:
            raise Problem(f"{path} was written by a newer blade-hooks. Upgrade this one.")
        rules = tuple(one for one in fields["rules"] if one not in _SEES_ALL)
        sees_all = next(
            (_SEES_ALL[one] for one in fields["rules"] if one in _SEES_ALL), None if rules else False
        )
        return Approval(**fields | {"rules": rules, "guards": tuple(fields["guards"]), "sees_all": sees_all})
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Problem(f"the approval {path} is damaged. Approve again: blade-hooks trust") from None


def _read(root: Path | str) -> Approval | None:
    data = files.read(path := _file(root))
    return None if data is None else _parse(data, path)


def load(root: Path) -> Approval | None:
    """The project's approval, or for a git worktree without one, that of the main work tree."""
    if own := _read(root):
        return own
    main = git.in_main_tree(root)
    inherited = _read(main) if main else None
    return inherited and inherited._replace(off=False)  # `disable` is for one work tree


def project_files() -> list[str]:
    folder, users = os.path.split(_file("user"))
    return [
        f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name.endswith(".json") and name != users
    ]


def of_projects() -> list[Approval]:
    """Raises Problem if one is damaged."""
    return [_parse(data, name) for name in project_files() if (data := files.read(name)) is not None]


def own(root: Path) -> Approval:
    """The approval to build on when we change it: the one in force, or an empty one."""
    return (load(root) or Approval("", sees_all=False))._replace(root=str(root))


def save(approval: Approval) -> None:
    fields = approval._asdict()
    sees_all = fields.pop("sees_all")
    if approval.rules:
        fields["rules"] += tuple(entry for entry, meaning in _SEES_ALL.items() if meaning is sees_all)
    text = json.dumps({"version": VERSION, **fields}, indent=1)
    files.write(Path(_file(approval.root)), text.encode(), 0o600)


def revoke(root: Path) -> bool:
    """Remove the approval in force, even a damaged or an inherited one."""
    found = [folder for folder in (root, git.in_main_tree(root)) if folder and paths.exists(_file(folder))]
    for folder in found:
        files.remove(Path(_file(folder)))
    return bool(found)


def stored(guards: Iterable[Rule]) -> tuple[dict[str, Any], ...]:
    return tuple({"tool": g.tool, "layer": g.layer, "timeout": g.timeout, "rule": g.fields} for g in guards)


def of_user() -> Approval:
    """The record that holds the user layer's guards. A damaged one is simply written again."""
    with contextlib.suppress(Problem):
        return _read("user") or Approval("user")
    return Approval("user")


def update(approvals: Iterable[Approval]) -> None:
    for approval in approvals:
        with contextlib.suppress(Problem):  # with a read-only HOME, the rules still run
            save(approval)
