"""A copy of a file, for a command that only works in place. The user's own file is not its to write."""

import contextlib
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from blade_hooks.system import files, paths


def within(prefix: str, path: Path | str) -> Path:
    """The place of an absolute path in the mirror with this prefix. With "" for a prefix, the path itself."""
    if sys.platform == "win32" and prefix:
        drive, rest = os.path.splitdrive(path)
        return Path(f"{prefix}/{drive[0] if drive.endswith(':') else f'UNC{drive}'}{rest}")
    return Path(f"{prefix}{path}")


def original(prefix: str, path: Path | str) -> Path:
    """The reverse of `within`. A path that is not in the mirror stays as it is."""
    if not prefix or not paths.inside(Path(path), Path(prefix)):
        return Path(path)
    parts = Path(path).relative_to(prefix).parts
    if sys.platform == "win32" and parts:
        return Path("//" + "/".join(parts[1:])) if parts[0] == "UNC" else Path(f"{parts[0]}:/", *parts[1:])
    return Path("/", *parts)


@contextlib.contextmanager
def mirrored(path: Path, text: bytes, top: Path, configs: Collection[str]) -> Iterator[str]:
    """Gives a prefix, under which the file's whole path leads to a copy, so that patterns and configs apply.

    Each folder on the way has links to what the real one holds; above the one around `top`, only to hidden
    files and packages. Configs are copied, as a tool may follow a link and count paths from where it leads.
    """
    prefix = f"{paths.real(paths.runtime_dir())}{os.sep}copy-{os.urandom(6).hex()}"
    try:
        files.write(within(prefix, path), text, 0o600 | 0o100 * os.access(path, os.X_OK))
        for child in (path, *path.parents[:-1]):
            folder, near = child.parent, paths.inside(child.parent, top.parent)
            twin = within(prefix, folder)
            for name in set(os.listdir(folder) if os.access(folder, os.R_OK) else ()) - {child.name}:
                if name in configs and (config := files.peek(folder / name)) is not None:
                    files.write_private(f"{twin}/{name}", config)
                elif near or name.startswith((".", "node_modules")):
                    os.symlink(folder / name, f"{twin}/{name}")
        yield prefix
    finally:
        shutil.rmtree(prefix, ignore_errors=True)
