"""The files that a tool may have read before its text. Its preset names some, and those name others."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from blade_hooks.server.kinds import mirror_of
from blade_hooks.system import copies, files, paths
from blade_hooks.tools.launch import Job

Stamps = dict[Path, object]
_LARGEST_CONFIG, _MOST = 64 * 1024, 500
# A config may name a file as a word, in quotes, or as the rest of a line.
_NAMES = [re.compile(one) for one in (r"[^\s\"'=,;\[\]]+", r"[\"']([^\"'\n]+)[\"']", r"[=:-](.+)")]
_SETTINGS = (".toml", ".yaml", ".yml", ".json", ".jsonc", ".cfg", ".ini")  # Such a file may name others.


def of(job: Job) -> Stamps:
    """Each with its stamp. For a tool on a copy, also the folders that the mirror has listed."""
    mirror = mirror_of(job)
    cwd, found = copies.original(mirror, job.cwd), Stamps()
    folders = dict.fromkeys([*paths.upward(job.path.parent), *paths.upward(cwd)])
    variables = {name: glob.escape(value) for name, value in job.env.items()}
    spelled = (re.sub(r"^~/", "$HOME/", one) for one in job.tool.reads_first or ())
    listed = [Template(one).safe_substitute(variables) for one in spelled]
    configs = [
        Path(folder, match)
        for pattern in (*job.tool.config_names, *listed)
        for folder in ([cwd] if os.path.isabs(pattern) else folders)
        for match in glob.glob(pattern, root_dir=folder)
    ]
    configs += _named("\n".join(f"={word}" for word in job.argv if str(job.path) not in word), [cwd], job)
    for config in configs:  # The list grows as we go.
        if config not in found:
            found[config] = files.stamp(config)
            text = files.peek(config, _LARGEST_CONFIG) if len(found) < _MOST else None
            for other in _named(os.fsdecode(text or b""), [config.parent, cwd], job):
                if other.suffix in (*_SETTINGS, config.suffix or None):
                    configs.append(other)
                else:
                    found[other] = files.stamp(other)
    near = paths.upward(job.path.parent, cwd) if mirror and paths.inside(job.path, cwd) else ()
    return found | {folder: frozenset(copies.names_in(folder)) for folder in near}


def _named(text: str, folders: list[Path], job: Job) -> Iterator[Path]:
    """In a mirror, a tool can read the edited file only as its copy, for which it waits."""
    own = job.path if mirror_of(job) else None
    names = {name.strip() for pattern in _NAMES for name in pattern.findall(text) if "\0" not in name}
    for name in (re.sub(r"^~(?=/)", lambda _: job.env.get("HOME", ""), one) for one in names):
        for path in {os.path.join(folder, name) for folder in folders}:
            if paths.exists(path) and os.path.isfile(path) and paths.real(path) != own:
                yield Path(path)
