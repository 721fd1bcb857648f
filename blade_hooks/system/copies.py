"""A copy of a file, for a command that only works in place. The user's own file is not its to write."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from blade_hooks.system import files, paths


@contextlib.contextmanager
def mirrored(path: Path, text: bytes, top: Path, configs: Collection[str]) -> Iterator[str]:
    """Gives a prefix, under which the file's whole path leads to a copy, so that patterns and configs apply.

    Each folder on the way has links to what the real one holds; above the one around `top`, only to hidden
    files and packages. Configs are copied, as a tool may follow a link and count paths from where it leads.
    """
    prefix = f"{paths.real(paths.runtime_dir())}/copy-{os.urandom(6).hex()}"
    try:
        files.write(Path(f"{prefix}{path}"), text, 0o600 | 0o100 * os.access(path, os.X_OK))
        for child in (path, *path.parents[:-1]):
            folder, near = child.parent, paths.inside(child.parent, top.parent)
            for name in set(os.listdir(folder) if os.access(folder, os.R_OK) else ()) - {child.name}:
                if name in configs and (config := files.peek(folder / name)) is not None:
                    files.write_private(f"{prefix}{folder}/{name}", config)
                elif near or name.startswith((".", "node_modules")):
                    os.symlink(folder / name, f"{prefix}{folder}/{name}")
        yield prefix
    finally:
        shutil.rmtree(prefix, ignore_errors=True)
