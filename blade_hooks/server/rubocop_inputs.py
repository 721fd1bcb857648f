"""The files that decide which code RuboCop's server has loaded. It never loads any of that again."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from blade_hooks.system import files, paths
from blade_hooks.tools import toolconfig
from blade_hooks.tools.launch import Job

_OTHER_CONFIGS = (".config/.rubocop.yml", ".config/rubocop/config.yml")
_VARIABLES = ("RUBOCOP_OPTS", "RUBYOPT", "RUBYLIB", "RUBYGEMS_GEMDEPS", "CLICOLOR_FORCE")
_LOCAL_GEMS = re.compile(r"(?m)^PATH\r?\n  remote: (.+?)\r?\n((?: .*\n)*)")


class Doubt(Exception):
    """Says why the server might not give what a cold run does."""


def of(job: Job) -> list[Path]:
    """Raises Doubt."""
    if name := next(filter(job.env.get, _VARIABLES), None):
        raise Doubt(f"{name} is set")
    if os.path.isfile(job.cwd / ".rubocop"):
        raise Doubt(".rubocop adds arguments")
    folders = (job.path.parent, job.cwd, Path(job.env.get("HOME", "/")))
    others = [one for folder in folders for one in paths.above(job.tool.server.get("watch", ()), folder)]
    others += [job.cwd / f"{name}{end}" for name in _given(job, "BUNDLE_GEMFILE") for end in ("", ".lock")]
    configs = [one for folder in folders for one in paths.above((".rubocop.yml", *_OTHER_CONFIGS), folder)]
    configs += [Path(folder, "rubocop/config.yml") for folder in _given(job, "XDG_CONFIG_HOME")]
    words = (part for word in job.argv for part in word.replace("--config=", "-c\0").split("\0"))
    configs += [job.cwd / word for flag, word in pairwise(words) if flag in ("-c", "--config")]
    gems = {job.tool.package_name}
    for config in configs:  # the list grows as we go
        inherited, loaded = _named_in(config)
        configs += [one for one in inherited if one not in configs]
        gems.update(loaded)
    locks = {one for one in others if one.suffix in (".lock", ".locked")}
    if own := next((gem for gem in gems if _is_editable(gem, locks)), None):
        raise Doubt(f"{own} is the project's own code")
    return [*configs, *others]


def _given(job: Job, variable: str) -> list[str]:
    return [job.env[variable]] if job.env.get(variable) else []


def _named_in(config: Path) -> tuple[list[Path], list[str]]:
    """The configs that it inherits from, and the gems and Ruby files that it loads."""
    settings = toolconfig.parsed_as(config, ".yml")
    if isinstance(settings, str) or b"<%" in (files.peek(config) or b""):
        raise Doubt(f"{config.name} is not plain YAML")
    inherited = list(_names(settings.get("inherit_from")))
    if any(re.search(r"://|[*?[{~]", name) for name in inherited):
        raise Doubt(f"{config.name} inherits from an address or a pattern")
    loaded = [name for key in ("require", "plugins", "inherit_gem") for name in _names(settings.get(key))]
    loaded += [
        name
        for plugin in toolconfig.lookup(settings, "plugins") or ()
        for options in (plugin.values() if isinstance(plugin, dict) else ())
        for name in _names(toolconfig.lookup(options, "require_path"))
    ]
    return [paths.absolute(name, config.parent) for name in inherited], loaded


def _names(value: Any) -> Iterator[str]:
    """A setting may be a name, a table by name, or a list of either."""
    for one in value if isinstance(value, list) else [value]:
        yield from one if isinstance(one, dict) else filter(None, [str(one or "")])


def _is_editable(name: str, locks: set[Path]) -> bool:
    """Whether it is a path, or in a gem that Bundler takes from a folder. Such code may load any file."""
    for lock in locks:
        for folder, gems in _LOCAL_GEMS.findall(os.fsdecode(files.peek(lock) or b"")):
            stems = {name.removesuffix(".rb"), name.replace("-", "/")}
            if f"\n    {name} (" in gems or any(
                paths.exists(lock.parent / folder / f"lib/{s}.rb") for s in stems
            ):
                return True
    return name.startswith((".", "/", "~"))
