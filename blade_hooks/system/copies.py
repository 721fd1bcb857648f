"""Copies of a file, for commands that only work in place. The user's own file is never theirs to write."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from blade_hooks.system import files, paths


@contextlib.contextmanager
def beside(path: Path, text: bytes) -> Iterator[tuple[Path, str]]:
    """A copy in the file's own folder, and what was added to its path. The project's scripts can reach it."""
    # A name without a suffix, such as Makefile, must be kept whole, so that goes in a folder.
    added = files.spare_name(path) + ("." if path.suffix else "/")
    copy = path.parent / f"{added}{path.name[-100:]}"
    try:
        files.write(copy, text, 0o600)
        yield copy, added
    finally:
        files.remove(copy)
        shutil.rmtree(path.parent / added, ignore_errors=True)


@contextlib.contextmanager
def mirrored(path: Path, text: bytes, top: Path, configs: Collection[str]) -> Iterator[str]:
    """Gives a prefix, under which the file's whole path leads to a copy, so that patterns and configs apply.

    Each folder on the way has links to what the real one holds; above `top`, only to its hidden files and
    packages. Configs are copied, because a tool may follow a link and then count paths from where it leads.
    """
    prefix = f"{paths.runtime_dir()}/copy-{os.urandom(6).hex()}"
    try:
        files.write(Path(f"{prefix}{path}"), text, 0o600)
        for child in (path, *path.parents[:-1]):
            folder, in_project = child.parent, paths.inside(child.parent, top)
            for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
                if name in configs and (config := files.peek(folder / name)) is not None:
                    if name != child.name:
                        files.write_private(f"{prefix}{folder}/{name}", config)
                elif name != child.name and (in_project or name.startswith((".", "node_modules"))):
                    os.symlink(folder / name, f"{prefix}{folder}/{name}")
        yield prefix
    finally:
        shutil.rmtree(prefix, ignore_errors=True)
