"""A copy of a whole repository, with some files as they were earlier."""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from blade_hooks.system import copies, files, git, limits, paths

# The copy and the real tree must not share a cache, or a tool would report one's errors for the other.
_CACHE = re.compile(r"target|.*cache.*|\.tmp|.*\.tsbuildinfo")


@contextlib.contextmanager
def with_texts(
    top: Path, texts: Mapping[Path, bytes], env: Mapping[str, str], deadline: float
) -> Iterator[str]:
    """Gives a mirror, or "" if it could not be made in time.

    An empty text means that there was no such file, unless git has that file empty too.
    """
    with copies.new_mirror() as mirror:
        made = False
        with contextlib.suppress(OSError):
            made = _fill(mirror, top, texts, env, deadline)
        yield mirror if made else ""


def _fill(
    mirror: str, top: Path, texts: Mapping[Path, bytes], env: Mapping[str, str], deadline: float
) -> bool:
    """Sources are copied, as tools follow a link back into the real tree. Installed packages are linked."""
    sources = {top / name for name in git.listing(top, env)} | {
        one for one in texts if paths.inside(one, top)
    }
    folders = {folder for path in sources for folder in paths.upward(path.parent, top)} | {top}
    for folder in folders:
        copies.within(mirror, folder).mkdir(paths.PRIVATE, parents=True, exist_ok=True)
    committed = git.texts(top, "HEAD", [one for one in sources if texts.get(one) == b""], env)
    for path in sources:
        if texts.get(path) or committed.get(path) == b"":
            copies.within(mirror, path).write_bytes(texts[path])
        elif path not in texts and os.path.lexists(path) and (path.is_symlink() or path.is_file()):
            shutil.copy(path, copies.within(mirror, path), follow_symlinks=False)
        if time.monotonic() > deadline:
            return False
    for folder in filter(os.path.isdir, folders):
        for path in folder.iterdir():
            if path not in texts and not os.path.lexists(copy := copies.within(mirror, path)):
                _link(path, copy)
    return True


def _link(path: Path, copy: Path) -> None:
    is_package = "node_modules" in path.parent.parts and not path.name.startswith(".")
    if _CACHE.fullmatch(path.name) and not is_package:
        if path.is_dir():  # the copy has a cache of its own, which lasts, so that it builds dependencies once
            own = paths.runtime_dir() / "session-caches" / paths.digest(path)
            own.mkdir(paths.PRIVATE, parents=True, exist_ok=True)
            files.link(own, copy)
    elif path.is_symlink() and "node_modules" in path.parts:
        inner = paths.real(path)  # A link to one of the workspace's own packages must lead into the copy.
        files.link(inner if "node_modules" in inner.parts else copy.parent / os.readlink(path), copy)
    elif path.is_dir() and (path.name == "node_modules" or (is_package and path.name.startswith("@"))):
        copy.mkdir()
        for child in path.iterdir():
            _link(child, copy / child.name)
    elif not is_package and _is_small_output(path):  # a checker that builds would write through a link
        shutil.copytree(path, copy, symlinks=True, ignore=shutil.ignore_patterns("*.tsbuildinfo"))
    elif not is_package and path.is_file() and not path.is_symlink() and path.stat().st_size < limits.MIB:
        shutil.copy(path, copy)
    else:
        files.link(path, copy)


def _is_small_output(path: Path) -> bool:
    """Whether an ignored folder may be what a build has made, and is cheap to copy."""
    if path.name.startswith(".") or path.is_symlink() or not path.is_dir() or (path / "pyvenv.cfg").exists():
        return False
    sizes = [one.lstat().st_size for one in islice(path.rglob("*"), 20_000)]
    return len(sizes) < 20_000 and sum(sizes) < 256 * limits.MIB
