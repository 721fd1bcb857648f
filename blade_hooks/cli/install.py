"""install: fetch the tools that are missing into a private cache. No hook ever downloads anything."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import click

from blade_hooks import hook
from blade_hooks.cli import terminal, workspace, written
from blade_hooks.cli.terminal import BAD, GOOD, NOTE, UNDER_ITEM, WARN
from blade_hooks.config.project import Project
from blade_hooks.errors import Problem
from blade_hooks.setup import needs
from blade_hooks.setup.needs import Need
from blade_hooks.system import files, paths, process, programs, text
from blade_hooks.tools import advice, environments, lookups, versions

_LONGEST_SECONDS = 15 * 60


def _missing(found: Project) -> list[Need]:
    lookups.forget()
    lacking = (need for need in needs.of(found, hook.new_effects(os.environ).tool_env()) if not need.ready)
    # One package may hold several of the programs.
    return list({(_spec(need), need.pin, _can_fetch(need) or need.fault): need for need in lacking}.values())


def _can_fetch(need: Need) -> bool:
    """Not an npm tool that the project's lock file lists: its plugins lie in the project's node_modules."""
    registry = need.call.tool.registry
    in_node_modules = registry == "npm" and need.pin and need.pin.fix
    return need.not_installed and registry in advice.INSTALLABLE and not in_node_modules


def install() -> int:
    found = workspace.load()
    # A project's files name the packages, and installing one runs its code.
    if found.unapproved or not (found.trusted or len(found.layers) == 1):
        raise Problem("nothing was installed, as this project is not approved. Review it: blade-hooks trust")
    missing = _missing(found)
    failed = sum(not _fetch(need) for need in missing)
    if len(missing) > failed:
        written.tidy(found, written.as_committed(found.root))
    if not missing:
        terminal.say("Nothing is missing.")
    return int(failed > 0)


def offer(found: Project) -> bool:
    """For init, which fetches only what the user agrees to. Gives whether a tool is still missing."""
    missing = _missing(found) if found.trusted else []
    for need in missing:
        terminal.item(WARN, "missing", need.fault)
    fetchable = [need for need in missing if _can_fetch(need)]
    names = ", ".join(_spec(need) for need in fetchable)
    if (
        fetchable
        and sys.stdin.isatty()
        and click.confirm(f"Fetch {names} into a private cache?", default=True)
    ):
        return sum(map(_fetch, fetchable)) < len(missing)
    if any(advice.install(need.call.tool, need.pin, need.folder) != advice.OURS for need in fetchable):
        terminal.say(UNDER_ITEM, f"Or fetch {names} into a private cache: {advice.OURS}")
    return bool(missing)


def _spec(need: Need) -> str:
    """The package and its version, as its registry spells them."""
    tool, version = need.call.tool, need.pin.versions[-1] if need.pin and need.pin.versions else ""
    name = tool.package_name
    if tool.registry == "pypi":
        if version.count(".") < 2 and version.replace(".", "").isdigit():  # "24" stands for every 24.x
            version += ".*"
        return f"{name}=={version}" if version[:1].isdigit() else f"{name}{version}"
    if not version:
        return f"{name}@latest"
    return f"{name}@v{version}" if tool.registry == "go" else f"{name}@{version}"


def _commands(need: Need, prefix: Path) -> Iterator[list[str]]:
    packages = [_spec(need), *(need.pin.extras if need.pin else ())]
    python = str(prefix / programs.SCRIPTS / "python")
    if need.call.tool.registry == "npm":
        yield ["npm", "install", "--prefix", str(prefix), "--no-audit", "--no-fund", "--", *packages]
    elif need.call.tool.registry == "go":
        yield ["go", "install", packages[0]]
    elif programs.first("uv", programs.search_path(os.environ)):
        yield ["uv", "venv", "--python", sys.executable, str(prefix)]
        yield ["uv", "pip", "install", "--python", python, "--", *packages]
    else:
        yield [sys.executable, "-m", "venv", str(prefix)]
        yield [python, "-m", "pip", "install", "--", *packages]


def _fetch(need: Need) -> bool:
    if not _can_fetch(need):
        terminal.item(BAD, "missing", need.fault)
        return False
    tool, prefix = need.call.tool, versions.private_folder(need.call.tool, need.pin)
    source = terminal.dim(f"  {need.pin.source}") if need.pin else ""
    terminal.say(terminal.Styled(f"… {'fetching':<10} ", NOTE), _spec(need), source)
    with files.lock(prefix, time.monotonic() + _LONGEST_SECONDS):
        if not paths.exists(prefix / versions.INSTALLED) or not environments.in_prefix(prefix, tool.program):
            shutil.rmtree(prefix, ignore_errors=True)
            prefix.parent.mkdir(parents=True, exist_ok=True)
        done = process.Result(0)
        for argv in () if paths.exists(prefix) else _commands(need, prefix):
            if (done := _with_progress(argv, prefix)).status:
                break
        program = environments.in_prefix(prefix, tool.program)
        if program and tool.version and not done.status:
            done = process.ask([program, *tool.version], prefix, os.environ)
        if done.status or not program:
            shutil.rmtree(prefix, ignore_errors=True)
            terminal.item(
                BAD, "failed", f"{_spec(need)} could not be installed. Install it yourself: {tool.install}"
            )
            terminal.block(text.tail(done.output, 800), UNDER_ITEM)
            return False
        files.write(prefix / versions.INSTALLED, b"")
    version = versions.of(tool, environments.Program((program,)), prefix, os.environ)
    terminal.item(GOOD, "installed", f"{tool.package_name} {version}: {paths.shown(prefix)}")
    return True


def _with_progress(argv: list[str], prefix: Path) -> process.Result:
    env, began = {**os.environ, "GOBIN": str(prefix / "bin")}, time.monotonic()
    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(process.run, argv, prefix.parent, env, began + _LONGEST_SECONDS)
        while wait([work], 0.2).not_done:
            if sys.stderr.isatty():
                said = f"{os.path.basename(argv[0])} has worked for {time.monotonic() - began:.0f} s"
                terminal.verbatim(f"\r{UNDER_ITEM}{said}", error=True, end="")
    terminal.clear_progress()
    return work.result()
