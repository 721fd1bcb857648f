"""A copy of a file, for a command that only works in place and must not write the user's own file.

The copy lies in a mirror: a temporary folder below which it has the same absolute path as the real file.
"""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from blade_hooks.system import files, limits, paths

_CONFIG_NAME = re.compile(
    rb"""(?<=["'])[^"'\0\n*]+\.(?:toml|jsonc?|ya?ml)(?=["'])|(?<!\S)[\w.~/-]+\.ya?ml(?!\S)"""
)
_MOST_CONFIGS = 1000
_spent: list[str] = []
most_spent = 0  # mirrors that may wait for `remove_spent`. A server calls that once it has replied.


def name_within(mirror: str, path: Path | str) -> str:
    """The place of an absolute path in a mirror. With "" for the mirror, the path itself."""
    if sys.platform == "win32" and mirror:
        drive, rest = os.path.splitdrive(path)
        return str(Path(f"{mirror}/{drive[0] if drive.endswith(':') else f'UNC{drive}'}{rest}"))
    return f"{mirror}{path}"


def within(mirror: str, path: Path | str) -> Path:
    return Path(name_within(mirror, path))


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
    """Gives a mirror that is yet to be filled. It is removed afterwards."""
    mirror = f"{paths.real(paths.runtime_dir())}{os.sep}copy-{os.urandom(6).hex()}"
    try:
        yield mirror
    finally:
        _spent.append(mirror)
        if len(_spent) > most_spent:
            remove_spent()


def remove_spent() -> None:
    with contextlib.suppress(IndexError):
        while True:
            shutil.rmtree(_spent.pop(), ignore_errors=True)


@contextlib.contextmanager
def mirrored(texts: Mapping[Path, bytes], top: Path, configs: Collection[str]) -> Iterator[str]:
    """Gives a mirror that holds these texts, and in which a tool's patterns and configs apply as usual.

    Each folder on the way has links to what the real one holds; above the one around `top`, only to hidden
    files and packages. Configs are copied, as a tool may follow a link and count paths from where it leads.
    """
    with new_mirror() as mirror:
        listed = {folder: names_in(folder) for folder in _folders_above(texts)}
        own = {folder / name for folder, names in listed.items() for name in names.intersection(configs)}
        copied = {
            path: moved
            for path, text in with_those_named(own).items()
            if text is not None and ((moved := turned(text, top, mirror)) != text or path in own)
        } | dict(texts)
        for path, text in copied.items():
            mode = 0o700 if os.access(path, os.X_OK) else 0o600
            files.write_private(name_within(mirror, path), text, mode)
        for folder in _folders_above(copied):
            near, copy = paths.inside(folder, top.parent), within(mirror, folder)
            for name in (listed.get(folder) or names_in(folder)) - names_in(copy):
                if sys.platform != "linux" and paths.exists(f"{copy}/{name}"):
                    continue  # the same name in another letter case
                if near or name.startswith((".", "node_modules")):
                    files.link(os.path.join(folder, name), os.path.join(copy, name))
        yield mirror


def with_those_named(configs: Iterable[Path]) -> dict[Path, bytes | None]:
    """The texts of these configs, and of any that they may extend. None stands for one that is not there."""
    found, pending = dict[Path, bytes | None](), list(configs)
    while pending and len(found) < _MOST_CONFIGS:
        if (config := pending.pop(0)) not in found:
            found[config] = text = files.peek(config, limits.SETTINGS)
            names = (os.path.expanduser(os.fsdecode(name)) for name in _CONFIG_NAME.findall(text or b""))
            pending += (paths.absolute(name, config.parent) for name in names)
    return found


def turned(config: bytes, top: Path, mirror: str) -> bytes:
    """A config or a flag, with its absolute paths into the project leading into the mirror instead."""
    inner = os.fsencode(paths.slashed(within(mirror, top)))
    for name in {paths.slashed(top), paths.shown(top)}:
        # "/app" and "~/app" may well be an import's alias, and "/src/app" a pattern that counts from `top`.
        is_plain = "/" in (below := name.partition("/")[2]) and os.fsencode(name) in config
        if is_plain and not paths.exists(top / below):
            whole = rb"""(?<![^\s"'=:,[^!])%s(?![\w.-])""" % re.escape(os.fsencode(name))
            config = re.sub(whole, lambda _: inner, config)
    return config


def _folders_above(some: Iterable[Path]) -> set[Path]:
    return {folder for parent in set(map(paths.parent, some)) for folder in paths.upward(parent)}


def names_in(folder: Path) -> set[str]:
    with contextlib.suppress(OSError):
        return set(os.listdir(folder))
    return set()
