"""Reading a pre-commit or prek config, and finding the environments that they have made for its hooks."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.system import files, paths
from blade_hooks.tools import toolconfig
from blade_hooks.tools.presets import Command, Tool, words

CONFIGS = (".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml")
LOCAL = ("local", "meta", "builtin")


class Hook(NamedTuple):
    id: str
    repo: str
    rev: str
    fields: Mapping[str, Any]

    def listed(self, key: str) -> list[str]:
        value = self.fields.get(key)
        return [str(one) for one in value] if isinstance(value, list) else []


def hooks(config: Path) -> Iterator[Hook]:
    """Those that run at a commit, a push or in CI. One that is only for `manual` is no part of the check."""
    repos, usual_stages = toolconfig.value(config, "repos"), toolconfig.value(config, "default_stages")
    for repo in repos if isinstance(repos, list) else ():
        listed = toolconfig.lookup(repo, "hooks")
        for fields in listed if isinstance(listed, list) else ():
            if isinstance(fields, dict) and fields.get("stages", usual_stages) != ["manual"]:
                yield Hook(str(fields.get("id")), str(repo.get("repo")), str(repo.get("rev", "")), fields)


def spaced(name: str) -> str:
    """Hook ids join a call's words with - or _."""
    return re.sub("[-_]", " ", name)


def spellings(tool: Tool, command: Command) -> list[str]:
    """The words that call a command: first its own, then those of others, such as `cargo fmt`."""
    own = re.split(" [-{.]", " ".join(words(command.run)))[0]
    return [own, *(one.removeprefix("call:") for one in tool.detect.dependencies if one.startswith("call:"))]


def runs(hook: Hook, tool: Tool, command: Command) -> bool:
    """Whether a hook has one of the command's ids. The tool's bare name stands for its first command."""
    ids = [*spellings(tool, command), *command.hooks]
    if command is tool.commands[0]:
        ids.append(tool.name)
    return spaced(hook.id) in map(spaced, ids)


def tag(hook: Hook, config: Path) -> str:
    """Its revision. Where that is a commit's hash, a comment beside it names the tag."""
    comment = re.escape(hook.rev).encode() + rb"""["']?[ \t]*#[ \t]*(?:frozen:[ \t]*)?(v?\d\S*)"""
    if not re.fullmatch("[0-9a-f]{7,40}", hook.rev):
        return hook.rev
    found = re.search(comment, files.peek(config) or b"")
    return found[1].decode(errors="replace") if found else ""


def stores(env: Mapping[str, str]) -> tuple[Path, Path]:
    """pre-commit's index of its environments, and prek's folder of them."""
    cache = Path(env.get("XDG_CACHE_HOME") or paths.home() / ".cache")
    pre_commit = Path(env.get("PRE_COMMIT_HOME") or cache / "pre-commit")
    return pre_commit / "db.db", Path(env.get("PREK_HOME") or cache / "prek") / "hooks"


def environments(repo: str, rev: str, extras: tuple[str, ...], env: Mapping[str, str]) -> Iterator[str]:
    """The folders that hold a hook's installed packages."""
    import sqlite3

    index, prek = stores(env)
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect(f"{index.as_uri()}?mode=ro", uri=True)) as db,
    ):
        for name, folder in db.execute("SELECT repo, path FROM repos WHERE ref = ?", [rev]):
            if name in (f"{repo}:{','.join(order)}".rstrip(":") for order in (extras, sorted(extras))):
                done = glob.glob(f"{glob.escape(folder)}/*env-*/.install_state_v*")
                yield from dict.fromkeys(map(os.path.dirname, done))
    for record in prek.glob("*/.prek-hook.json"):
        said = (files.peek(record) or b"").decode(errors="replace")
        if repo in said and re.search(rf'[@"]{re.escape(rev)}"', said) and all(one in said for one in extras):
            yield str(record.parent)
