"""Of all the copies of a tool, finding one in the version that the project has pinned."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from blade_hooks.system import files, paths, process
from blade_hooks.tools import locate, lookups, pins, precommit
from blade_hooks.tools.environments import Program, in_prefix
from blade_hooks.tools.locate import Place
from blade_hooks.tools.pins import Pin
from blade_hooks.tools.presets import Tool

INSTALLED = "blade-hooks-installed"  # marks a private folder whose install has finished


def find(
    tool: Tool, pin: Pin | None, folder: Path, place: Place, env: Mapping[str, str]
) -> Program | list[str]:
    """The first copy that fits the pin, or else the versions of those that do not."""
    others = []
    for retry in (False, True):  # the second time, the package managers are asked afresh
        for found in _candidates(tool, pin, folder, place, env, retry):
            if not pin or found.exact or pin.allows(version := of(tool, found, folder, env)):
                return found
            others.append(version)
    return others


def _candidates(
    tool: Tool, pin: Pin | None, folder: Path, place: Place, env: Mapping[str, str], retry: bool
) -> Iterator[Program]:
    if pin and pin.hook and place.trusted:
        yield from _of_pre_commit(tool, pin.hook, pin.extras, env, retry)
    if pin and (pin.hook or pin.extras):
        yield from _fetched(tool, pin)
    # Another copy of a Python tool would lack the plugins that the pin adds, and could spoil a file.
    has_plugins = pin and any(not pins.in_words(tool, [one]) for one in pin.extras)
    if not (has_plugins and tool.registry == "pypi"):
        yield from locate.in_project(tool, folder, place, env, retry)
        yield from (Program((path,)) for path in locate.outside(tool.program, folder, place, env))
    yield from _fetched(tool, pin)


def _of_pre_commit(
    tool: Tool, hook: tuple[str, str], extras: tuple[str, ...], env: Mapping[str, str], retry: bool
) -> Iterator[Program]:
    key = hook, extras, [(one, files.stamp(one)) for one in precommit.stores(env)]
    prefixes = lookups.remembered(key, lambda: "\n".join(precommit.environments(*hook, extras, env)), retry)
    for prefix in prefixes.splitlines():
        if found := in_prefix(prefix, tool.program):
            plugins = {"NODE_PATH": f"{prefix}/lib/node_modules"} if tool.registry == "npm" else {}
            yield Program((found,), plugins, exact=True)


def private_folder(tool: Tool, pin: Pin | None) -> Path:
    """Where `blade-hooks install` puts the tool."""
    wanted = (pin.versions, pin.extras) if pin else ()
    name = f"{tool.package_name.rpartition('/')[2]}-{paths.digest(tool.package, wanted)[:12]}"
    return paths.home() / ".cache/blade-hooks/tools" / name


def _fetched(tool: Tool, pin: Pin | None) -> Iterator[Program]:
    prefix = private_folder(tool, pin)
    if paths.exists(prefix / INSTALLED) and (found := in_prefix(prefix, tool.program)):
        yield Program((found,), exact=True)


def of(tool: Tool, found: Program, folder: Path, env: Mapping[str, str]) -> str:
    """The program's version, or "" if that cannot be told."""

    def ask() -> str:
        if not tool.version:
            return _of_package(tool, found.argv[-1], env)
        said = process.ask([*found.argv, *tool.version], folder, {**env, **found.env})
        return "" if said.status else pins.printed(said.output) or _of_package(tool, found.argv[-1], env)

    key = found, [files.stamp(word) for word in found.argv]
    return lookups.remembered(key, ask) or lookups.remembered(key, ask, retry=True)


def _of_package(tool: Tool, program: str, env: Mapping[str, str]) -> str:
    """For a program that does not print its version: what pip, conda or Go has noted."""
    prefix, name = paths.real(program).parent.parent, tool.package_name.replace("-", "_")
    for lib in ("lib/*", "Lib"):
        if record := next(prefix.glob(f"{lib}/site-packages/{name}-*.dist-info"), None):
            return pins.printed(record.name)
    if (version := _by_conda(paths.real(program))) or tool.registry != "go":
        return version
    built = process.ask(["go", "version", "-m", program], prefix, {**env, **tool.env}).output
    return pins.printed(built.partition("\tmod\t")[2].partition("\n")[0])


def _by_conda(program: Path) -> str:
    """A package need not have its program's name, but its record lists the files that it owns."""
    for prefix in program.parents:
        owned = program.relative_to(prefix).as_posix()
        records = prefix.glob("conda-meta/*.json")
        # Together they run to many megabytes, so the likely ones come first and few are parsed.
        for record in sorted(records, key=lambda one: program.stem not in one.name):
            if json.dumps(owned).encode() in (text := files.peek(record) or b""):
                with contextlib.suppress(ValueError, LookupError, TypeError):
                    if owned in (noted := json.loads(text))["files"]:
                        return pins.printed(noted["version"])
    return ""
