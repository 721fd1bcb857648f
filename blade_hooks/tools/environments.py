"""Where package managers keep a project's tools, when that is not a folder inside the project."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from blade_hooks.system import files, paths, process, programs
from blade_hooks.tools import lookups, toolconfig
from blade_hooks.tools.presets import Tool

# A hook asks the managers where things are. None of them may download anything to answer.
_OFFLINE = {"COREPACK_ENABLE_NETWORK": "0", "GOPROXY": "off", "GOTOOLCHAIN": "local", "MISE_OFFLINE": "1"}


class Program(NamedTuple):
    argv: tuple[str, ...]  # what starts it. The last word stands for it in messages
    env: Mapping[str, str] = {}
    exact: bool = False  # its manager has installed the pinned version, so we need not ask for its version


class _Search(NamedTuple):
    tool: Tool
    marker: Path  # the file that shows that the project uses the manager
    folder: Path  # of the file that the tool is wanted for
    env: Mapping[str, str]
    retry: bool

    def ask(self, *argv: str) -> str:
        """The last line that a manager prints. It is asked once for each state of the marker."""

        def run() -> str:
            said = process.ask(argv, self.marker.parent, {**self.env, **_OFFLINE})
            return "" if said.status else os.fsdecode(said.stdout).strip().rpartition("\n")[2]

        context = (self.env.get(name) for name in ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX"))
        return lookups.remembered((argv, self.marker, files.stamp(self.marker), *context), run, self.retry)

    @property
    def text(self) -> str:
        return (files.peek(self.marker) or b"").decode("utf-8-sig", "replace")

    def within(self, *prefixes: str | Path) -> Iterator[Program]:
        return (Program((found,)) for one in prefixes if one and (found := in_prefix(one, self.tool.program)))


def in_prefix(prefix: str | Path, name: str) -> str | None:
    """A program in a virtual environment, or in a folder that a package was installed into."""
    return programs.first(name, (f"{prefix}/{one}" for one in (programs.SCRIPTS, "bin", "node_modules/.bin")))


def _poetry(search: _Search) -> Iterator[Program]:
    return search.within(search.ask("poetry", "env", "info", "--path"))


def _pipenv(search: _Search) -> Iterator[Program]:
    return search.within(search.ask("pipenv", "--venv"))


def _pdm(search: _Search) -> Iterator[Program]:
    return search.within(Path(search.text.strip()).parent.parent)


def _uv(search: _Search) -> Iterator[Program]:
    named = search.env.get("UV_PROJECT_ENVIRONMENT")
    return search.within(search.marker.parent / named if named else "")


def _hatch(search: _Search) -> Iterator[Program]:
    table = toolconfig.value(
        search.marker, "envs" if search.marker.name == "hatch.toml" else "tool.hatch.envs"
    )
    if isinstance(table, dict):
        listing = [name for name, one in table.items() if search.tool.package_name in str(one)]
        for name in dict.fromkeys([*listing, "default", "hatch-static-analysis"]):
            yield from search.within(search.ask("hatch", "env", "find", name))


def _conda(search: _Search) -> Iterator[Program]:
    """conda, mamba and micromamba all note their environments in one file."""
    known = os.fsdecode(files.peek(paths.home() / ".conda/environments.txt") or b"").splitlines()
    name = toolconfig.value(search.marker, "name")
    return search.within(
        *(one for one in known if Path(one).name == name or Path(one).parent == search.marker.parent)
    )


def _pixi(search: _Search) -> Iterator[Program]:
    return search.within(*sorted(search.marker.glob("envs/*")))


def _mise(search: _Search) -> Iterator[Program]:
    if found := programs.at(search.ask("mise", "which", search.tool.program)):
        yield Program((found,))


def _yarn(search: _Search) -> Iterator[Program]:
    """Under Plug'n'Play the script lies in an archive, which Node reads through the project's loader."""
    manifests = paths.above(["package.json"], search.folder, search.marker.parent)  # each has its own tools
    scripts = (search.ask("yarn", "--cwd", str(one.parent), "bin", search.tool.program) for one in manifests)
    if script := next(filter(None, scripts), ""):
        options = f'{search.env.get("NODE_OPTIONS", "")} --require "{search.marker.as_posix()}"'
        if (loader := search.marker.with_name(".pnp.loader.mjs")).is_file():
            options += f" --no-warnings --experimental-loader {loader.as_uri()}"
        yield Program(("node", script), {"NODE_OPTIONS": options.strip()}, exact=True)


def _bundler(search: _Search) -> Iterator[Program]:
    gem, gemfile = search.tool.package_name, str(search.marker.with_suffix(""))
    if f"\n    {gem} (" in search.text and search.ask("bundle", "info", "--path", gem):
        yield Program(("bundle", "exec", search.tool.program), {"BUNDLE_GEMFILE": gemfile}, exact=True)


def go_tool(tool: Tool, module: str) -> bool:
    """Whether the text of a go.mod lists the tool under its `tool` directive."""
    return bool(re.search(rf"(?m)^(?:tool)?[ \t]+{re.escape(tool.package_name)}[ \t\r]*$", module))


def _go(search: _Search) -> Iterator[Program]:
    if go_tool(search.tool, search.text):
        # The first time, Go builds the tool and names a temporary file. After that it names its cached one.
        for flags in ((), ("--",)):
            if found := programs.at(search.ask("go", "tool", "-n", *flags, search.tool.package_name)):
                yield Program((found,), exact=True)


_Manager = Callable[[_Search], Iterator[Program]]
_BY_REGISTRY: dict[str, dict[str, _Manager]] = {
    "pypi": {
        "poetry.lock": _poetry,
        "Pipfile": _pipenv,
        "pylock.toml": _pipenv,
        ".pdm-python": _pdm,
        "uv.lock": _uv,
        "hatch.toml": _hatch,
        "pyproject.toml": _hatch,
    },
    "npm": {".pnp.cjs": _yarn},
    "gem": {"Gemfile.lock": _bundler},
    "go": {"go.mod": _go},
}
_FOR_ALL: dict[str, _Manager] = {
    **dict.fromkeys(("environment.yml", "environment.yaml"), _conda),
    **dict.fromkeys(("mise.toml", ".mise.toml", ".tool-versions"), _mise),
    ".pixi": _pixi,
}


def copies(tool: Tool, folder: Path, top: Path, env: Mapping[str, str], retry: bool) -> Iterator[Program]:
    """The tool's copies in the environments around a folder. The managers may run the project's own code."""
    managers = _BY_REGISTRY.get(tool.registry, {}) | _FOR_ALL
    for marker in paths.above(managers, folder, top):
        yield from managers[marker.name](_Search(tool, marker, folder, env, retry))
