"""A copy of a file, for a command that only works in place and must not write the user's own file.

The copy lies in a mirror: a temporary folder below which it has the same absolute path as the real file.
"""

import contextlib
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from blade_hooks.system import files, paths


def within(mirror: str, path: Path | str) -> Path:
    """The place of an absolute path in a mirror. With "" for the mirror, the path itself."""
    if sys.platform == "win32" and mirror:
        drive, rest = os.path.splitdrive(path)
        return Path(f"{mirror}/{drive[0] if drive.endswith(':') else f'UNC{drive}'}{rest}")
    return Path(f"{mirror}{path}")


def original(mirror: str, path: Path | str) -> Path:
    """The reverse of `within`. A path that is not in the mirror stays as it is."""
    if not mirror or not paths.inside(Path(path), Path(mirror)):
        return Path(path)
    parts = Path(path).relative_to(mirror).parts
    if sys.platform == "win32" and parts:
        return Path("//" + "/".join(parts[1:])) if parts[0] == "UNC" else Path(f"{parts[0]}:/", *parts[1:])
    return Path("/", *parts)


def with_real_names(mirror: str, printed: bytes) -> bytes:
    """A program's output, with each path in the mirror turned back."""
    if sys.platform != "win32" or not mirror:
        return printed.replace(os.fsencode(mirror), b"")
    slash = rb"(?:\\\\|[\\/])"  # JSON doubles a backslash
    start = slash.join(map(re.escape, os.fsencode(paths.slashed(mirror)).split(b"/")))
    found = re.compile(b"%s(%s)(?:UNC|([A-Z]))(?=%s)" % (start, slash, slash), re.I)
    return found.sub(lambda one: one[2] + b":" if one[2] else one[1], printed)


@contextlib.contextmanager
def new_mirror() -> Iterator[str]:
    """Gives a mirror that is yet to be filled, and removes all of it afterwards."""
    mirror = f"{paths.real(paths.runtime_dir())}{os.sep}copy-{os.urandom(6).hex()}"
    try:
        yield mirror
    finally:
        shutil.rmtree(mirror, ignore_errors=True)


@contextlib.contextmanager
def mirrored(texts: Mapping[Path, bytes], top: Path, configs: Collection[str]) -> Iterator[str]:
    """Gives a mirror that holds these texts, and in which a tool's patterns and configs apply as usual.

    Each folder on the way has links to what the real one holds; above the one around `top`, only to hidden
    files and packages. Configs are copied, as a tool may follow a link and count paths from where it leads.
    """
    with new_mirror() as mirror:
        taken = defaultdict[Path, set[str]](set)  # by folder, the names that lead to a copy
        for path, text in texts.items():
            mode = 0o700 if os.access(path, os.X_OK) else 0o600
            files.write_private(str(within(mirror, path)), text, mode)
            for child, folder in pairwise((path, *paths.upward(path.parent))):
                taken[folder].add(child.name)
        for folder, names in taken.items():
            near, copy = paths.inside(folder, top.parent), within(mirror, folder)
            for name in _names_in(folder) - names:
                if sys.platform != "linux" and paths.exists(f"{copy}/{name}"):
                    continue  # the same name in another letter case
                if name in configs and (config := files.peek(folder / name)) is not None:
                    files.write_private(f"{copy}/{name}", config)
                elif near or name.startswith((".", "node_modules")):
                    files.link(os.path.join(folder, name), os.path.join(copy, name))
        yield mirror


def _names_in(folder: Path) -> set[str]:
    with contextlib.suppress(OSError):
        return set(os.listdir(folder))
    return set()
