"""Which presets a plain `init` picks, and how it carries a project's calls over. No real tool runs."""

import json

import pytest

from blade_hooks.setup import edits, wanted
from blade_hooks.setup.survey import Survey
from blade_hooks.tools import presets

TOOLS = presets.load().tools
HOOKS = [(name, hook) for name, tool in TOOLS.items() for one in tool.commands for hook in one.hooks]


def rules(space, files):
    """The rules that init would write, in their order."""
    for name, text in files.items():
        space.put(name, text)
    post = {}
    edits.add_rules(post, wanted.chained(wanted.find(Survey(space.root))[0]))
    return post.get("Write|Edit", [])


def runs(space, files):
    return [rule["run"].replace(" {file_path}", "") for rule in rules(space, files)]


def hooked(*hooks):
    listed = [hook if isinstance(hook, dict) else {"id": hook} for hook in hooks]
    config = {"repos": [{"repo": "https://example.org/hooks", "rev": "v1.0.0", "hooks": listed}]}
    return {".pre-commit-config.yaml": json.dumps(config)}


def test_a_file_in_a_tools_language_is_no_sign_of_the_tool(space):
    samples = {f"{name}/{tool.sample.name}": tool.sample.messy for name, tool in TOOLS.items()}
    assert runs(space, samples) == ["terraform fmt"]  # it comes with its language


@pytest.mark.parametrize(
    "files",
    [
        {
            "Makefile": "all:\n\tmeson setup out\n\tbuf generate\n\tdotnet build\n\tswift build\n\ttombi lint\n"
        },
        {"buf.yaml": "version: v2\n", "meson.build": "", "MODULE.bazel": "", "Package.swift": ""},
        {".markdownlint.json": "{}", ".editorconfig": "", "pyproject.toml": "[tool.bandit]\n"},
        {"requirements.txt": "flake8==7.0.0\npylint\npydocstyle\nyamllint\nmeson\ngdtoolkit\n"},
        {".github/workflows/ci.yml": "jobs:\n  a:\n    steps:\n      - run: echo typos in shellcheck\n"},
    ],
)
def test_another_use_of_a_name_is_no_sign_of_the_tool(space, files):
    assert runs(space, files) == []


@pytest.mark.parametrize(("name", "hook"), HOOKS)
def test_a_hook_id_names_its_tool_alone(space, name, hook):
    space.put(*next(iter(hooked(hook).items())))
    assert {one.tool.name for one in wanted.find(Survey(space.root))[0]} == {name}


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        ({".gersemirc": "", ".cmake-format.yaml": ""}, "gersemi --in-place"),
        ({"taplo.toml": "", "tombi.toml": ""}, "tombi format"),
        ({".sqlfluff": "", "pyproject.toml": "[tool.sqlfmt]\n"}, "sqlfmt"),
        ({".markdownlint-cli2.yaml": "", ".rumdl.toml": ""}, "rumdl check --fix"),
        (
            {".markdownlint.json": "{}", "package.json": {"devDependencies": {"markdownlint-cli2": "1"}}},
            "npx markdownlint-cli2 --fix",
        ),
    ],
)
def test_of_two_that_would_fight_one_is_chosen(space, files, chosen):
    assert runs(space, files) == [chosen]


def test_fixers_come_before_formatters_and_checks_after_them(space):
    found = runs(space, hooked("flake8", "black", "pyupgrade", "bandit"))
    assert found == ["pyupgrade", "black", "bandit", "flake8"]


@pytest.mark.parametrize(
    ("call", "carried"),
    [
        ("shellcheck -f gcc -e SC2086 src/*.sh", "shellcheck -e SC2086"),
        ("ormolu --mode check src", "ormolu -i"),
        ("buildifier -mode check -r src", "buildifier"),
        ("buf format -d --exit-code src", "buf format --write"),
        ("shfmt -l -d -i 2 src", "shfmt -w -i 2"),
        ("codespell -w -L ans src", "codespell -L ans"),
        ("bandit -r src -ll -f json -o report.json", "bandit -r -ll"),
        ("dotnet csharpier check src", "dotnet csharpier format"),
        ("markdownlint --disable MD013 MD033 -- src", "markdownlint --fix --disable=MD013 --disable=MD033"),
        ("luacheck --globals a b src", "luacheck --globals=a --globals=b"),
        ("mixed-line-ending --fix=lf src/a.sh", "mixed-line-ending --fix=lf"),
        ("terraform fmt -check -recursive src", "terraform fmt"),
        ("scalafmt --test --mode diff --non-interactive src", "scalafmt --non-interactive"),
        ("typstyle --check -q -l 100 --wrap-text src", "typstyle --inplace -l 100 --wrap-text"),
    ],
)
def test_a_call_keeps_its_style_and_loses_the_flags_for_another_job(space, call, carried):
    (rule,) = rules(space, {"src/a.sh": "", "Makefile": f"lint:\n\t{call}\n"})
    assert rule["run"] == f"{carried} {{file_path}}"
    assert all(pattern.startswith("/src") for pattern in rule["files"])
