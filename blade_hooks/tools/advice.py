"""How to install a missing tool, in the words of the project's own package manager."""

from pathlib import Path

from blade_hooks.system import paths
from blade_hooks.tools.pins import Pin
from blade_hooks.tools.presets import Tool

OURS = "blade-hooks install"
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
