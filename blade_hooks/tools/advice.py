"""What the user is told when a tool cannot run, and how the project's own package manager installs it."""

from pathlib import Path

from blade_hooks.system import paths
from blade_hooks.tools.pins import Pin
from blade_hooks.tools.presets import Tool

OURS = "blade-hooks install"
THE_PROJECT = "this project"  # stands for a file's name in a message that is about no one file
INSTALLABLE = ("pypi", "npm", "go")
_LANGUAGES = {"pypi": ("*.py", "pyproject.toml"), "npm": ("*.js", "package.json")}
_ADDS = {
    "pypi": {
        "uv.lock": "uv add --dev",
        "poetry.lock": "poetry add --group dev",
        "pdm.lock": "pdm add --dev",
        "Pipfile": "pipenv install --dev",
        "pixi.toml": "pixi add",
        "environment.yml": "conda install",
        "requirements.txt": "pip install",
    },
    "npm": {
        "package-lock.json": "npm install --save-dev",
        "pnpm-lock.yaml": "pnpm add --save-dev",
        "yarn.lock": "yarn add --dev",
        "bun.lock": "bun add --dev",
    },
    "gem": {"Gemfile": "bundle add --group development"},
}


def unapproved(tool: Tool, name: str) -> str:
    return f"{tool.name} would run this project's own code for {name}. Allow that with: blade-hooks trust"


def not_found(typed: str, tool: Tool, pin: Pin | None, folder: Path, name: str) -> str:
    return f"{typed} not found for {name}. Install it: {install(tool, pin, folder)}"


def pin_not_met(tool: Tool, pin: Pin, found: list[str], folder: Path, name: str) -> str:
    """`found` holds the versions that are installed."""
    package = tool.package_name if tool.registry == "pypi" else tool.program
    wanted = f"{package} {' or '.join(pin.versions)}{' with its plugins' if pin.extras else ''}"
    only = f"and only {found[0] or 'an unknown version'} was found" if found else "which was not found"
    fault = f"{pin.source} pins {wanted}, {only}. Install it: {install(tool, pin, folder)}"
    if tool.whole_project:
        return f"{tool.name} did not run: {fault}"
    return fault if name == THE_PROJECT else f"{name} was left as it is: {fault}"


def install(tool: Tool, pin: Pin | None, folder: Path) -> str:
    if pin and pin.fix:
        return pin.fix
    if pin:
        theirs = "pre-commit install-hooks" if pin.hook else f"{tool.install} (in that version)"
        return OURS if tool.registry in INSTALLABLE else theirs
    adds = _ADDS.get(tool.registry, {})
    manifest = next(paths.above(adds, folder), None)
    if manifest:
        return f"{adds[manifest.name]} {tool.package_name}"
    # A tool for any language may come from a registry that the project has no use for.
    own_type, own_manifest = _LANGUAGES.get(tool.registry, ("", ""))
    foreign = own_type and own_type not in tool.files and not any(paths.above([own_manifest], folder))
    return OURS if foreign else tool.install
