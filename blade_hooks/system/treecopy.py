"""A copy of a whole repository, with some files as they were earlier."""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from blade_hooks.system import copies, files, git, paths

# What a tool has worked out about the real files must not pass for what holds of the copy, nor the reverse.
_CACHE = re.compile(r"target|.*cache.*|\.tmp|.*\.tsbuildinfo")


@contextlib.contextmanager
def with_texts(
    top: Path, texts: Mapping[Path, bytes], env: Mapping[str, str], deadline: float
) -> Iterator[str]:
    """Gives the prefix of a mirror, or "" if it could not be made in time. An empty text means no file."""
    prefix = f"{paths.real(paths.runtime_dir())}{os.sep}copy-{os.urandom(6).hex()}"
    try:
        made = False
        with contextlib.suppress(OSError):
            made = _fill(prefix, top, texts, env, deadline)
        yield prefix * made
    finally:
        shutil.rmtree(prefix, ignore_errors=True)


def _fill(
    prefix: str, top: Path, texts: Mapping[Path, bytes], env: Mapping[str, str], deadline: float
) -> bool:
    """Sources are copied, as tools follow a link back into the real tree. What git ignores is linked."""
    sources = {top / name for name in git.listing(top, env)} | {
        one for one in texts if paths.inside(one, top)
    }
    folders = {folder for path in sources for folder in paths.upward(path.parent, top)} | {top}
    for folder in folders:
        copies.within(prefix, folder).mkdir(paths.PRIVATE, parents=True, exist_ok=True)
    for path in sources:
        if texts.get(path):
            copies.within(prefix, path).write_bytes(texts[path])
        elif path not in texts and os.path.lexists(path) and (path.is_symlink() or path.is_file()):
            shutil.copy(path, copies.within(prefix, path), follow_symlinks=False)
        if time.monotonic() > deadline:
            return False
    for folder in filter(os.path.isdir, folders):
        for path in folder.iterdir():
            if path not in texts and not os.path.lexists(twin := copies.within(prefix, path)):
                _link(path, twin)
    return True


def _link(path: Path, twin: Path) -> None:
    is_package = "node_modules" in path.parent.parts and not path.name.startswith(".")
    if _CACHE.fullmatch(path.name) and not is_package:
        if path.is_dir():  # the copy has a cache of its own, which lasts, so that it builds dependencies once
            own = paths.runtime_dir() / "session-caches" / paths.digest(path)
            own.mkdir(paths.PRIVATE, parents=True, exist_ok=True)
            files.link(own, twin)
    elif (
        path.is_symlink() and "node_modules" in path.parts
    ):  # a workspace's own packages are to be the copy's
        inner = paths.real(path)
        own = twin.parent / os.readlink(path) if "node_modules" not in inner.parts else inner
        files.link(own, twin)
    elif path.is_dir() and (
        path.name == "node_modules" or (path.name[0] == "@" and path.parent.name == "node_modules")
    ):
        twin.mkdir()
        for child in path.iterdir():
            _link(child, twin / child.name)
    else:
        files.link(path, twin)
