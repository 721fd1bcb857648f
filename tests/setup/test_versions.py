"""Pins and environments. The slow tests need the real package managers: scripts/environments."""

import os
import shutil
import zipfile

import pytest

from tests.space import ROOT, wait_for

OLD = "0.4.10"
HOOK = f"repos:\n- repo: https://example.org/ruff-pre-commit\n  rev: v{OLD}\n  hooks:\n  - id: ruff-format\n"
FROZEN = HOOK.replace(f"v{OLD}", f"{'a1' * 20}  # frozen: v{OLD}")


@pytest.fixture
def online(space):
    """The variables through which installers reach their registries."""
    space.env = dict(os.environ) | space.env
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "XDG_CACHE_HOME", "PRE_COMMIT_HOME"):
        space.env.pop(name, None)
    return space


@pytest.mark.parametrize(
    ("name", "text", "run", "fix"),
    [
        (".pre-commit-config.yaml", HOOK, "ruff", "blade-hooks install"),
        (".pre-commit-config.yaml", FROZEN, "ruff", "blade-hooks install"),
        ("uv.lock", f'[[package]]\nname = "ruff"\nversion = "{OLD}"\n', "uv run ruff", "uv sync"),
        ("poetry.lock", f'[[package]]\r\nname = "ruff"\r\nversion = "{OLD}"\r\n', "ruff", "poetry install"),
        ("requirements-dev.txt", f"\ufeffRuff=={OLD}\n", "ruff", "blade-hooks install"),
        ("ruff.toml", 'required-version = "<0.5"\n', "ruff", "blade-hooks install"),
        ("a.txt", "", f"uvx ruff@{OLD}", "blade-hooks install"),
        ("a.txt", "", f"uvx --from ruff=={OLD} ruff", "blade-hooks install"),
    ],
)
def test_another_version_never_rewrites_a_file(space, name, text, run, fix):
    space.put(name, text)
    space.settings(f"{run} format {{file_path}}")
    said = space.write("a.py", "x=1\n").user
    assert space.read("a.py") == "x=1\n" and said.endswith(f"Install it: {fix}") and "\n" not in said
    assert "pins ruff" in said and "pins ruff" in space.cli("doctor", status=1)


def test_the_pinned_version_runs(space):
    space.with_node_tools(rules="")
    shutil.copy(ROOT / "tests/tools/package-lock.json", space.root)
    space.settings("npx prettier@3 --write {file_path}")
    space.write("a.js", "a  =  1\n")
    assert space.read("a.js") == "a = 1;\n"
    space.settings("npx prettier@2.8.8 --write {file_path}")
    assert "the rule pins prettier 2.8.8, and only 3." in space.write("a.js", "a  =  1\n").user


@pytest.mark.parametrize("folder", ["bin", "Library/bin"])
def test_a_program_from_conda_has_the_version_of_the_package_that_owns_it(space, folder):
    script = '#!/bin/sh\ntest "$1" = --version && exec echo "(devel)"\nexec tr -s " "\n'
    program = space.put(f"../conda/{folder}/shfmt", script, True)
    space.env["PATH"] = f"{program.parent}:{space.env['PATH']}"
    records = {
        "shfmt-1.0.0-0": {"version": "1.0.0", "files": [f"{folder}/shfmt.txt"]},
        "shfmt-cut-2.0.0-0": f'{{"version": "2.0.0", "files": ["{folder}/shfmt"',
        "go-shfmt-3.13.1-0": {"version": "3.13.1", "files": [f"{folder}/shfmt"]},
    }
    for name, record in records.items():
        space.put(f"../conda/conda-meta/{name}.json", record)
    space.settings("go run mvdan.cc/sh/v3/cmd/shfmt@v3.13.1 -w {file_path}")
    assert space.write("a.sh", "echo  a\n").user == "" and space.read("a.sh") == "echo a\n"
    space.settings("go run mvdan.cc/sh/v3/cmd/shfmt@v3.12.0 -w {file_path}")
    assert "only 3.13.1 was found" in space.write("a.sh", "echo  b\n").user


def test_install_fetches_the_pin_and_a_new_pin_counts_at_once(online):
    online.put(".pre-commit-config.yaml", HOOK)
    assert "blade-hooks install" in online.cli("init", "--host", "claude")
    assert f"installed  ruff {OLD}" in online.cli("install")
    assert "Nothing is missing" in online.cli("install")
    online.write("a.py", "x=f'{1+1}'\n")
    assert online.read("a.py") == 'x = f"{1+1}"\n'  # later versions lay out the expression too
    online.write("a.ipynb", "{}")
    online.put(".pre-commit-config.yaml", HOOK.replace(OLD, "0.4.9"))
    assert "pins ruff 0.4.9" in online.write("b.py", "x=1\n").user


def test_install_needs_approval_and_reports_a_failure(online):
    online.settings("uvx ruff@0.0.999 format {file_path}", trust=False)
    assert "blade-hooks trust" in online.cli("install", status=1)
    online.cli("trust")
    assert "ruff==0.0.999 could not be installed" in online.cli("install", status=1)


@pytest.mark.parametrize(
    ("marker", "advice"),
    [
        ("poetry.lock", "poetry add --group dev darker"),
        ("Pipfile", "pipenv install --dev darker"),
        ("pdm.lock", "pdm add --dev darker"),
    ],
)
def test_advice_fits_the_package_manager(space, marker, advice):
    space.put(marker, "")
    space.settings("darker {file_path}")
    space.env["PATH"] = "/usr/bin:/bin"
    assert space.write("a.py", "x=1\n").user.endswith(advice)


PROJECT = (
    f'[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["ruff=={OLD}"]\n'
)
ENVIRONMENTS = {
    "poetry": ({"pyproject.toml": PROJECT}, "poetry install --no-root"),
    "pipenv": ({}, f"pipenv install --dev ruff=={OLD}"),
    "pdm": ({"pyproject.toml": PROJECT}, "pdm config venv.in_project false && pdm install --no-self"),
    "hatch": (
        {
            "pyproject.toml": f'{PROJECT}[tool.hatch.envs.lint]\ndetached = true\ndependencies = ["ruff=={OLD}"]\n'
        },
        "hatch env create lint",
    ),
    "uv": ({"pyproject.toml": PROJECT}, "uv sync"),
    "conda": (
        {"environment.yml": "name: mine\nchannels: [conda-forge]\ndependencies: [ruff]\n"},
        "micromamba create -qy -r ~/m -f environment.yml",
    ),
    "mise": ({"mise.toml": f'[tools]\n"pipx:ruff" = "{OLD}"\n'}, "mise trust && mise install"),
    "pre-commit": ({}, "pre-commit install-hooks"),
    "prek": ({}, "prek run --all-files"),
}


@pytest.mark.slow
@pytest.mark.parametrize("manager", ENVIRONMENTS)
def test_a_python_tool_is_found_in_its_environment_also_from_a_worktree(online, manager):
    files, install = ENVIRONMENTS[manager]
    if manager.startswith("pre"):
        online.put("../ruff-hooks/pyproject.toml", PROJECT)
        online.put(
            "../ruff-hooks/.pre-commit-hooks.yaml",
            "- {id: ruff-format, name: a, entry: ruff format, language: python, types: [python]}\n",
        )
        for command in ("init -q", "add -A", "commit -qm x", f"tag v{OLD}"):
            online.git(*command.split(), cwd=online.base / "ruff-hooks")
        files = {
            ".pre-commit-config.yaml": HOOK.replace(
                "https://example.org/ruff-pre-commit", str(online.base / "ruff-hooks")
            )
        }
    for name, text in (files | {"old.py": ""}).items():
        online.put(name, text)
    online.env |= {"UV_PROJECT_ENVIRONMENT": str(online.home / "env")} if manager == "uv" else {}
    online.git("add", "-A")
    done = online.sh("sh", "-c", install)
    assert done.returncode == 0, done.stdout + done.stderr
    online.settings("ruff format {file_path}")
    assert (
        "ruff 0." in (said := online.cli("doctor", status=None))
        and ": ~/" in said.partition("ruff 0.")[2].split("\n")[0]
    ), said
    online.git("add", "-A")
    online.git("commit", "-qm", "x")
    online.git("worktree", "add", "-q", "../tree")
    for name in ("a.py", "../tree/a.py"):
        online.write(name, "x=1\n")
        assert online.read(name) == "x = 1\n"
        assert str(online.home) in online.cli("explain", name)


@pytest.mark.slow
@pytest.mark.parametrize("install", ["yarn install", "pnpm install", "npx --yes pnpm@11 install"])
def test_a_node_tool_is_found_under_plug_and_play_and_in_a_workspace(online, install):
    online.put("package.json", {"name": "top", "workspaces": ["cli"]})
    online.put("pnpm-workspace.yaml", "packages: [cli]\n")
    packages = {"prettier": "3.3.3", "@prettier/plugin-xml": "3.4.1"}
    online.put(
        "cli/.prettierrc.cjs", 'module.exports = { plugins: [require.resolve("@prettier/plugin-xml")] };'
    )
    online.put(
        "cli/package.json",
        {
            "name": "cli",
            "devDependencies": packages,
            "scripts": {"lint": "prettier -c ."},
        },
    )
    done = online.sh("sh", "-c", install, env={"YARN_ENABLE_IMMUTABLE_INSTALLS": "false"})
    assert done.returncode == 0 and (online.root / ".pnp.cjs").exists() == ("yarn" in install), done.stdout
    online.cli("init", "--host", "claude")
    for name, messy, tidy in (
        ("cli/a.js", "a  =  1\n", "a = 1;\n"),
        ("cli/a.xml", '<a   b="1"/>\n', '<a b="1" />\n'),
    ):
        assert online.write(name, messy).user == "" and online.read(name) == tidy
    traced = {"BLADE_HOOKS_SERVER": "1", "BLADE_HOOKS_DEBUG": "server"}
    try:
        wait_for(lambda: "prettier ran warm" in online.write("cli/a.js", "a  =  2\n", env=traced).stderr)
    finally:
        online.cli("server", "stop", env=traced)


@pytest.mark.slow
def test_bundler(online):
    online.put("Gemfile", 'gem "rubocop"\n')
    assert online.sh("bundle", "install", "--local").returncode == 0
    online.cli("init", "--host", "claude")
    assert "bundle exec rubocop" in online.cli("explain", "a.rb")
    online.write("a.rb", "puts( 1 )\n")
    assert online.read("a.rb") == "puts(1)\n"


@pytest.mark.slow
def test_go_tool_and_go_install(online):
    """A local module proxy serves a stand-in under gofumpt's name, built from Go's own formatter."""
    source = 'package main\nimport ("go/format"; "io"; "os")\nfunc main() { if len(os.Args) > 1 { println("v0.7.0"); return }; a, _ := io.ReadAll(os.Stdin); b, _ := format.Source(a); os.Stdout.Write(b) }\n'
    folder = online.put("../proxy/mvdan.cc/gofumpt/@v/v0.7.0.mod", "module mvdan.cc/gofumpt\n").parent
    (folder / "v0.7.0.info").write_text('{"Version": "v0.7.0"}')
    (folder / "list").write_text("v0.7.0\n")
    with zipfile.ZipFile(folder / "v0.7.0.zip", "w") as archive:
        archive.writestr("mvdan.cc/gofumpt@v0.7.0/go.mod", "module mvdan.cc/gofumpt\n")
        archive.writestr("mvdan.cc/gofumpt@v0.7.0/main.go", source)
    online.env |= {"GOPROXY": (online.base / "proxy").as_uri(), "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    online.settings("go run mvdan.cc/gofumpt@v0.7.0 -w {file_path}")
    online.cli("install")
    online.write("a.go", "package  a\n")
    online.put("go.mod", "module a\n\ngo 1.24\n")
    assert online.sh("go", "get", "-tool", "mvdan.cc/gofumpt@v0.7.0").returncode == 0
    online.settings("gofumpt -w {file_path}")
    assert "go-build" in online.cli("explain", "b.go")
    online.write("b.go", "package  a\n")
    assert online.read("a.go") == online.read("b.go") == "package a\n"


@pytest.mark.slow
def test_our_own_pre_commit_hooks(online):
    online.settings("black {file_path}")
    online.put("a.py", "x=1\n")
    online.git("add", "-A")
    said = online.sh("pre-commit", "try-repo", ROOT, "blade-hooks-check", "--all-files").stdout
    assert "Failed" in said and "+x = 1" in said and online.read("a.py") == "x=1\n"
    online.sh("pre-commit", "try-repo", ROOT, "blade-hooks", "--all-files")
    assert online.read("a.py") == "x = 1\n"
