"""Finding the copy of a tool that the project itself would use."""

import os
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from blade_hooks.system import files, git, paths, process, programs
from blade_hooks.tools import environments, lookups, pins, precommit
from blade_hooks.tools.environments import Program, in_prefix
from blade_hooks.tools.pins import Pin
from blade_hooks.tools.presets import Tool

_BIN_FOLDERS = (f".venv/{programs.SCRIPTS}", f"venv/{programs.SCRIPTS}", "node_modules/.bin", "vendor/bin")
INSTALLED = "blade-hooks-installed"  # marks a private folder whose install has finished
_VERSION_FILES = ".tool-versions mise.toml .mise.toml .python-version .node-version .ruby-version"


class Place(NamedTuple):
    """The project that a tool works in."""

    root: Path
    trusted: bool  # its own formatters and their configs may run
    folder: Path | None = None  # where the rule says that the call is made
    source: str = ""  # the file that the call was carried over from

    @property
    def top(self) -> Path:
        """The repository that holds the project, or else the project itself."""
        return git.top(self.root) or self.root


def bin_folders(folder: Path, root: Path) -> Iterator[str]:
    """The project's own, nearest first. A package's tools may lie higher up in its repository."""
    for parent in paths.upward(folder, root):
        yield from (f"{parent}/{name}" for name in _BIN_FOLDERS)
    if not paths.exists(f"{root}/.git") and (top := git.top(root)):
        yield from bin_folders(root.parent, top)
    elif main := git.in_main_tree(root):  # a fresh worktree has installed nothing yet
        yield from bin_folders(main / folder.relative_to(root) if paths.inside(folder, root) else main, main)


@cache
def _ours() -> str:
    return sysconfig.get_path("scripts")


def own_copy(name: str, folder: Path, root: Path) -> str | None:
    return programs.first(name, bin_folders(folder, root))


def program(name: str, folder: Path, place: Place, env: Mapping[str, str]) -> str | None:
    """For a command that we do not know: the project's copy, then the one on PATH, then ours."""
    if programs.is_path(name):
        path = str((place.folder or place.root) / name)
        return programs.at(path) or (path if paths.exists(path) else None)
    return (place.trusted and own_copy(name, folder, place.root)) or next(
        _global(name, folder, place, env), None
    )


def _global(name: str, folder: Path, place: Place, env: Mapping[str, str]) -> Iterator[str]:
    """Those on PATH, then ours. An unapproved project's copies do not count."""
    foreign = not place.trusted and not paths.inside(paths.home(), place.root)
    search = [f for f in programs.search_path(env) if not (foreign and paths.inside(Path(f), place.root))]
    return _all(name, [*search, _ours()], folder, env)


def private_folder(tool: Tool, pin: Pin | None) -> Path:
    """Where `blade-hooks install` puts the tool."""
    wanted = (pin.versions, pin.extras) if pin else ()
    return paths.home() / f".cache/blade-hooks/tools/{tool.program}-{paths.digest(tool.package, wanted)[:12]}"


def in_project(
    tool: Tool, folder: Path, place: Place, env: Mapping[str, str], retry: bool = False
) -> Iterator[Program]:
    """The copies in the project's own environments, nearest first."""
    if place.trusted:
        yield from (
            Program((path,)) for path in programs.among(tool.program, bin_folders(folder, place.root))
        )
        yield from environments.copies(tool, folder, place.top, env, retry)
        if (main := git.in_main_tree(folder)) and (top := git.top(main)):
            yield from environments.copies(tool, main, top, env, retry)


def candidates(
    tool: Tool, pin: Pin | None, folder: Path, place: Place, env: Mapping[str, str], retry: bool = False
) -> Iterator[Program]:
    """Every copy that could serve, best first. With `retry`, the package managers are asked afresh."""
    if pin and (hook := pin.hook) and place.trusted:
        key = hook, pin.extras, [(one, files.stamp(one)) for one in precommit.stores(env)]
        prefixes = lookups.remembered(
            key, lambda: "\n".join(precommit.environments(*hook, pin.extras, env)), retry
        )
        for prefix in prefixes.splitlines():
            if found := in_prefix(prefix, tool.program):
                yield Program(
                    (found,),
                    {"NODE_PATH": f"{prefix}/lib/node_modules"} if tool.registry == "npm" else {},
                    exact=True,
                )
    if pin and (pin.hook or pin.extras):
        yield from _installed(tool, pin)
    # Another copy of a Python tool would lack the plugins that the pin adds, and could spoil a file.
    if not (pin and tool.registry == "pypi" and any(not pins.in_words(tool, [one]) for one in pin.extras)):
        yield from in_project(tool, folder, place, env, retry)
        yield from (Program((path,)) for path in _global(tool.program, folder, place, env))
    yield from _installed(tool, pin)


def _installed(tool: Tool, pin: Pin | None) -> Iterator[Program]:
    if paths.exists((prefix := private_folder(tool, pin)) / INSTALLED) and (
        found := in_prefix(prefix, tool.program)
    ):
        yield Program((found,), exact=True)


def version(tool: Tool, found: Program, folder: Path, env: Mapping[str, str]) -> str:
    """What the program says that it is. For one that cannot say, what its package does. Else ""."""

    def ask() -> str:
        if tool.version:
            said = process.ask([*found.argv, *tool.version], folder, {**env, **found.env})
            if said.status or (printed := pins.printed(said.output)):
                return "" if said.status else printed
        prefix, name = paths.real(found.argv[-1]).parent.parent, tool.package_name.replace("-", "_")
        records = [f"{lib}/site-packages/{name}-*.dist-info" for lib in ("lib/*", "Lib")]
        for record in (
            one for pattern in (*records, f"conda-meta/{tool.program}-[0-9]*") for one in prefix.glob(pattern)
        ):
            return pins.printed(record.name)
        built = (
            process.ask(["go", "version", "-m", found.argv[-1]], folder, {**env, **tool.env})
            if tool.registry == "go"
            else None
        )
        return pins.printed(built.output.partition("\tmod\t")[2].partition("\n")[0]) if built else ""

    key = found, [files.stamp(word) for word in found.argv]
    return lookups.remembered(key, ask) or lookups.remembered(key, ask, retry=True)


def on_path(name: str, folder: Path, env: Mapping[str, str]) -> str | None:
    return next(_all(name, programs.search_path(env), folder, env), None)


def _all(name: str, search: list[str], folder: Path, env: Mapping[str, str]) -> Iterator[str]:
    for candidate in programs.among(name, search):
        if not candidate.endswith(f"/shims/{name}"):
            yield candidate
            continue
        shims = Path(candidate).parent
        chosen_by = (*paths.above(_VERSION_FILES.split(), folder), shims, shims.parent / "version")
        stamps = tuple(map(files.stamp, chosen_by))
        if found := _behind_shim(candidate, folder, tuple(env.items()), stamps):
            yield programs.at(found) or candidate


@lru_cache(maxsize=128)
def _behind_shim(shim: str, folder: Path, env: tuple[tuple[str, str], ...], stamps: object) -> str | None:
    """The program that a version manager's shim stands for. A shim is slow, and outlives its program."""
    home = Path(shim).parent.parent
    manager = programs.first(home.name.lstrip("."), [*programs.search_path(dict(env)), f"{home}/bin"])
    if not manager:
        return shim
    result = process.ask([manager, "which", os.path.basename(shim)], folder, dict(env))
    return os.fsdecode(result.stdout).strip() if result.status == 0 else None
