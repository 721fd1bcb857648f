"""The projects that the edits are made in, and what their tools do when run by hand."""

import shutil
from contextlib import closing, contextmanager
from typing import NamedTuple

from tests.space import Space


class Project(NamedTuple):
    suffix: str
    share: int  # Of the edits, in percent.
    presets: str
    files: dict
    layout: str
    fix: str = ""


BLACK = "black -q {0} && isort -q --profile black {0} && black -q {0}"
RUFF = ("ruff format --no-cache {0}", "ruff check --no-cache --fix-only {0}")
PYPROJECT = '[project]\nname = "sample"\nversion = "1"\nrequires-python = ">=3.11"\n'
WIDE = '[tool.ruff.lint]\nselect = ["F", "UP", "SIM", "B", "C4", "RUF", "I", "TC"]\n'
PRETTIER = "node_modules/.bin/prettier --log-level=warn --write {0}"
PRETTIERRC = {".prettierrc": "{}\n"}
ESLINT_CONFIG = """\
import unused from "eslint-plugin-unused-imports";
import typescript from "typescript-eslint";

export default [
  typescript.configs.base,
  {
    files: ["**/*.ts"],
    plugins: { "unused-imports": unused },
    rules: {
      "@typescript-eslint/consistent-type-imports": "error",
      "prefer-const": "error",
      "unused-imports/no-unused-imports": "error",
    },
  },
];
"""
PROJECTS = {
    "black": Project(".py", 12, "black isort", {"pyproject.toml": PYPROJECT + "[tool.black]\n"}, BLACK),
    "ruff": Project(".py", 12, "ruff", {"pyproject.toml": PYPROJECT + "[tool.ruff]\n"}, *RUFF),
    "ruff-wide": Project(".py", 14, "ruff", {"pyproject.toml": PYPROJECT + WIDE}, *RUFF),
    "prettier": Project(".ts", 12, "prettier", PRETTIERRC, PRETTIER),
    "biome": Project(".ts", 8, "biome", {"biome.json": "{}\n"}, "node_modules/.bin/biome format --write {0}"),
    "eslint": Project(
        ".ts",
        10,
        "prettier eslint",
        PRETTIERRC | {"eslint.config.mjs": ESLINT_CONFIG},
        PRETTIER,
        "{{ node_modules/.bin/eslint --fix {0} || test $? = 1; }}",
    ),
    "gofmt": Project(".go", 11, "gofmt", {"go.mod": "module sample\n"}, "gofmt -w {0}"),
    "yaml": Project(".yaml", 7, "prettier", PRETTIERRC, PRETTIER),
    "json": Project(".json", 7, "prettier", PRETTIERRC, PRETTIER),
    "markdown": Project(".md", 7, "prettier", PRETTIERRC, PRETTIER),
}


@contextmanager
def set_up(base, project, program):
    """A Space with the settings that `program init` writes."""
    with closing(Space(base, server=True)) as space:
        # The registered command looks on PATH if its launcher fails.
        link = space.base / "bin/blade-hooks"
        link.parent.mkdir()
        link.symlink_to(program)
        space.env["PATH"] = f"{link.parent}:{space.env['PATH']}"
        if "node_modules" in project.layout:
            space.with_node_tools(rules=None)
        for name, text in project.files.items():
            space.put(name, text)
        try:
            presets = [f"--preset={name}" for name in project.presets.split()]
            done = space.sh(program, "init", "--host=claude", *presets)
            assert done.returncode == 0, done.stdout + done.stderr
            yield space
        finally:
            space.sh(program, "server", "stop")


def cold(space, suffix, texts, *commands, folder="cold"):
    """What the commands, run in order on a folder, make of each text."""
    files = {text: f"{folder}/f{number}{suffix}" for number, text in enumerate(dict.fromkeys(texts))}
    for text, name in files.items():
        space.put(name, text)
    for command in filter(None, commands if files else ()):
        done = space.sh("sh", "-c", command.format(folder), timeout=3600)
        # A tool may refuse a file that the oracle reads. It then names the file, and leaves it as it is.
        assert done.returncode == 0 or f"{folder}/f" in done.stdout + done.stderr, done.stdout + done.stderr
    made = {text: space.read(name) for text, name in files.items()}
    shutil.rmtree(space.root / folder, ignore_errors=True)
    return made


def cleaned(space, project, texts):
    """Each text as the project's tools leave it: fixed, then laid out."""
    return cold(space, project.suffix, texts, project.fix, project.layout)
