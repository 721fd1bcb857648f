"""Finding programs by name, as this system's shells do."""

import os
import sys
from collections.abc import Iterable, Mapping

_WINDOWS = sys.platform == "win32"
SCRIPTS = "Scripts" if _WINDOWS else "bin"  # the folder of a virtual environment that holds its programs
# Not PATHEXT, which also lists .js and .vbs: Windows would hand `prettier.js` to its own script host.
_ENDINGS = (".exe", ".com", ".cmd", ".bat", ".ps1")


def search_path(env: Mapping[str, str]) -> list[str]:
    """The folders of PATH. A relative one is left out, as it would lead into whatever project we are in."""
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    if _WINDOWS:
        return [one for one in (folder.strip('"') for folder in folders) if os.path.splitdrive(one)[1] != one]
    return [folder for folder in folders if folder.startswith("/")]


def extended_path(env: Mapping[str, str], folders: Iterable[str]) -> str:
    """The value of PATH with these folders at its end."""
    return os.pathsep.join([env.get("PATH", os.defpath), *folders])


def is_path(word: str) -> bool:
    """Whether a command's first word says where the program is, so that PATH is not searched."""
    return "/" in word or os.sep in word


def bare_name(word: str) -> str:
    """A program's name without its folder, and on Windows in lower case and without `.exe` or the like."""
    if not _WINDOWS:
        return word.rpartition("/")[2]
    stem, ending = os.path.splitext(name := os.path.basename(word).lower())
    return stem if ending in _ENDINGS else name


def at(path: str) -> str | None:
    """The program that this path stands for. On Windows, its ending may have been left out."""
    if not _WINDOWS:
        return path if os.access(path, os.X_OK) and not os.path.isdir(path) else None
    folder, name = os.path.split(path)
    if os.path.basename(folder) == "bin" and os.path.exists(f"{os.path.dirname(folder)}/pyvenv.cfg"):
        path = f"{os.path.dirname(folder)}/{SCRIPTS}/{name}"  # a team's settings may name .venv/bin/tool
    names = [path] if path.lower().endswith(_ENDINGS) else [path + ending for ending in _ENDINGS]
    return next(map(os.path.normpath, filter(os.path.isfile, names)), None)


def among(name: str, folders: Iterable[str]) -> Iterable[str]:
    """The programs of this name, in the order of their folders."""
    return filter(None, (at(f"{folder}/{name}") for folder in folders))


def first(name: str, folders: Iterable[str]) -> str | None:
    return next(iter(among(name, folders)), None)
