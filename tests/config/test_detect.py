import json
import os
import subprocess

import pytest

from blade_hooks.setup import edits
from blade_hooks.setup.detect import choices
from blade_hooks.setup.survey import Survey
from blade_hooks.system import patterns
from blade_hooks.tools import ignore

BLACK = "[tool.black]\nline-length = 100\n"
RUFF = "[tool.ruff]\nline-length = 100\n"


def detect(root):
    survey = Survey(root)
    return choices(survey), list(survey.unread.values())


def package(*names, **more):
    return json.dumps({"devDependencies": dict.fromkeys(names, "*"), **more})


def hooks(*entries):
    return "repos:\n- repo: somewhere\n  hooks:\n" + "".join(f"  - id: {entry}\n" for entry in entries)


@pytest.fixture(params=["git", "plain"])
def project(request, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    root = tmp_path / "project"
    root.mkdir()
    if request.param == "git":
        subprocess.run(["git", "init", "--quiet", root], check=True)

    def make(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return root

    return make


def label(choice):
    """The tool's name, with its subcommands if it has several."""
    if len(choice.tool.commands) == 1:
        return choice.tool.name
    return " ".join([choice.tool.name, *(command.run.split()[1] for command in choice.commands)])


def in_running_order(choices):
    """As init places them, where each has a rule of its own."""
    rules = [
        {"run": " && ".join(one.run for one in c.commands), "files": [*c.files], "exclude": [*c.exclude]}
        for c in choices
    ]
    edits.add_rules(post := {}, rules)
    return [choices[rules.index(rule)] for rule in post.get("Write|Edit", [])]


def tools_for(root, name):
    path = root / name
    return [
        label(choice)
        for choice in in_running_order(detect(root)[0])
        if ignore.takes(choice.tool, path, root)
        and patterns.matches(choice.files or ["*"], path, root)
        and not patterns.matches(choice.exclude, path, root)
    ]


@pytest.mark.parametrize(
    ("files", "name", "why"),
    [
        ({"pyproject.toml": BLACK}, "black", "pyproject.toml has [tool.black]"),
        ({"pyproject.toml": RUFF}, "ruff check format", "pyproject.toml has [tool.ruff]"),
        ({"setup.cfg": "[isort]\nprofile = black\n"}, "isort", "setup.cfg has [isort]"),
        ({"package.json": '{"prettier": "@a/config"}'}, "prettier", 'package.json has "prettier"'),
        ({"package.json": package("@biomejs/biome")}, "biome", "package.json lists @biomejs/biome"),
        ({"requirements-dev.txt": "a\nBlack[d]>=24\n"}, "black", "requirements-dev.txt lists black"),
        ({"requirements/lint.txt": "yapf\n"}, "yapf", "requirements/lint.txt lists yapf"),
        ({"Pipfile": '[dev-packages]\nblack = "*"\n'}, "black", "Pipfile lists black"),
        ({"Gemfile": "gem 'standard', require: false\n"}, "standardrb", "Gemfile lists standard"),
        (
            {"composer.json": '{"require-dev": {"squizlabs/php_codesniffer": "1"}}'},
            "phpcbf",
            "composer.json lists squizlabs/php-codesniffer",
        ),
        ({".clang-format": ""}, "clang-format", ".clang-format exists"),
        ({"go.mod": "module a\n"}, "gofmt", "go.mod exists"),
        ({"infra/main.tf": ""}, "terraform", "infra/main.tf exists"),
        ({".pre-commit-config.yaml": hooks("shfmt")}, "shfmt", ".pre-commit-config.yaml has the hook shfmt"),
        ({"Makefile": "fmt:\n\tshfmt -w .\n"}, "shfmt", "Makefile runs shfmt"),
        (
            {".github/workflows/a.yml": "steps:\n- run: taplo fmt\n"},
            "taplo",
            ".github/workflows/a.yml runs taplo fmt",
        ),
    ],
)
def test_evidence(project, files, name, why):
    assert [(label(c), str(c.why), c.files, c.exclude) for c in detect(project(files))[0]] == [
        (name, why, (), ())
    ]


@pytest.mark.parametrize(
    "text",
    [
        '[project.optional-dependencies]\ndev = ["black~=24.1"]',
        '[dependency-groups]\ndev = [{include-group = "lint"}]\nlint = ["black; python_version > \'3\'"]',
        '[tool.poetry.group.dev.dependencies]\nblack = "*"',
        '[tool.poetry.dev-dependencies]\nblack = "*"',
        '[tool.uv]\ndev-dependencies = ["black"]',
        '[tool.hatch.envs.lint]\ndependencies = ["black"]',
    ],
)
def test_python_dependency_tables(project, text):
    assert tools_for(project({"pyproject.toml": text}), "a.py") == ["black"]


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"a.c": "", "a.py": "", "a.js": "", "a.sh": "", ".editorconfig": "", "pyproject.toml": "[project]"},
        {"package.yaml": "name: a-haskell-package\n"},
        {".air.toml": "[build]\ncmd = 'go build'\n"},
        {"package.json": package("eslint", "eslint-config-prettier", "standard")},
        {"requirements.txt": "blacken-docs\n# black\nisort==5\n    # via pylint\n"},
        {".pre-commit-config.yaml": hooks("blacken-docs", "terraform_docs") + "  # - id: black\n"},
        {"Makefile": "# black .\nblack = 30\nblack:\n"},
        {"Makefile": "a:\n\tbundle update rubocop rake\n\techo a prettier page\n"},
        {"biome.json": '{"formatter": {"enabled": false}}', "package.json": package("@biomejs/biome")},
        {"tests/fixtures/a/.prettierrc": "", "examples/a/go.mod": "", "vendor/a/.clang-format": ""},
        {"node_modules/a/.prettierrc": "", ".venv/lib/pyproject.toml": BLACK},
    ],
)
def test_no_evidence(project, files):
    assert detect(project(files))[0] == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": BLACK + "[tool.isort]\n"}, {"a.py": ["isort", "black"]}),
        ({"pyproject.toml": RUFF + "[tool.isort]\n"}, {"a.py": ["isort", "ruff check format"]}),
        ({"pyproject.toml": RUFF + BLACK}, {"a.py": ["ruff check", "black"]}),
        ({"ruff.toml": "", "requirements.txt": "black"}, {"a.py": ["ruff check", "black"]}),
        ({"ruff.toml": "[format]", "requirements.txt": "black"}, {"a.py": ["ruff check format"]}),
        ({"ruff.toml": "", ".pre-commit-config.yaml": hooks("ruff")}, {"a.py": ["ruff check"]}),
        ({"ruff.toml": "", "Makefile": "a:\n\truff format .\n"}, {"a.py": ["ruff format"]}),
        (
            {"pyproject.toml": RUFF + BLACK, ".pre-commit-config.yaml": hooks("ruff-check", "ruff-format")},
            {"a.py": ["ruff check format"]},
        ),
        ({"Makefile": "a:\n\tisort --profile black .\n"}, {"a.py": ["isort"]}),
        ({"eslint.config.js": "", ".prettierrc": ""}, {"a.ts": ["eslint", "prettier"]}),
        ({"biome.json": "{}", ".prettierrc": ""}, {"a.ts": ["biome"], "a.md": ["prettier"]}),
        ({"biome.json": '{"formatter": {"enabled": false}}', ".prettierrc": ""}, {"a.ts": ["prettier"]}),
        (
            {"biome.json": "{}", "package.json": package("prettier", scripts={"format": "prettier -w ."})},
            {"a.ts": ["prettier"]},
        ),
        ({"deno.json": "{}"}, {"a.ts": ["deno"]}),
        ({"deno.json": "{}", "package.json": package("prettier")}, {"a.ts": ["prettier"]}),
        ({"go.mod": "module a\ntool mvdan.cc/gofumpt\n"}, {"a.go": ["gofumpt"]}),
        ({"go.mod": "require (\n\tmvdan.cc/gofumpt v0.4.0 // indirect\n)\n"}, {"a.go": ["gofmt"]}),
        (
            {
                "go.mod": "",
                ".golangci.yml": "formatters:\n  enable:\n    - goimports\n  disable:\n    - gofumpt\n",
            },
            {"a.go": ["golangci-lint"]},
        ),
        ({"main.tf": "", ".opentofu-version": ""}, {"a.tf": ["tofu"]}),
        ({".standard.yml": "", "Gemfile": 'gem "rubocop"\n'}, {"a.rb": ["standardrb"]}),
        # Monorepos
        (
            {"api/pyproject.toml": BLACK, "web/package.json": package("prettier")},
            {
                "api/a/b.py": ["black"],
                "web/a.ts": ["prettier"],
                "a.py": [],
                "api/a.json": [],
                "x/api/a.py": [],
            },
        ),
        (
            {"web/.prettierrc": "", ".github/workflows/ci.yml": "steps:\n- run: npx prettier --check .\n"},
            {"web/a.ts": ["prettier"], "README.md": []},
        ),
        (
            {".pre-commit-config.yaml": hooks("black\n    files: ^api/")},
            {"api/a.py": ["black"], "a.py": []},
        ),
        (
            {".prettierrc": "", "new/biome.json": "{}", "new/old/.prettierrc": ""},
            {
                "a.ts": ["prettier"],
                "new/a/b.ts": ["biome"],
                "new/a.md": ["prettier"],
                "new/old/a.ts": ["prettier"],
            },
        ),
        (
            {
                "pyproject.toml": RUFF,
                "[old] api/pyproject.toml": BLACK,
                "[old] api/new/ruff.toml": "[format]",
            },
            {
                "a.py": ["ruff check", "ruff format"],
                "[old] api/a/b.py": ["ruff check", "black"],
                "[old] api/new/a/b.py": ["ruff check", "ruff format"],
            },
        ),
        (
            {
                "a/pyproject.toml": RUFF,
                "b/pyproject.toml": RUFF + BLACK,
                "Makefile": "a:\n\truff check a b\n\truff format a\n\tblack b\n",
            },
            {"a/a.py": ["ruff check", "ruff format"], "b/a.py": ["ruff check", "black"]},
        ),
        ({"biome.json": "{}", "a/package.json": package("prettier")}, {"a/a.ts": ["biome"]}),
    ],
)
def test_who_gets_a_file(project, files, expected):
    root = project(files)
    assert {name: tools_for(root, name) for name in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"{[\xff\x00",
        b"[1]",
        b"[" * 100_000,
        b'{"devDependencies": 3, "require": [1, null, ""], "scripts": {"a": [null, 1]}}',
        b'project = 1\ndependency-groups = ["a"]\n[tool.poetry]\ngroup = {a = 1}\n',
    ],
    ids=range(6),
)
def test_broken_manifests(project, text):
    names = ["package.json", "pyproject.toml", "composer.json", "setup.cfg", "requirements.txt", "Gemfile"]
    root = project(dict.fromkeys([*names, ".pre-commit-config.yaml", "Makefile"], text) | {"go.mod": ""})
    (root / "Pipfile").symlink_to("Pipfile")
    (root / "tox.ini").symlink_to("nowhere")
    os.mkfifo(root / "justfile")
    assert [choice.tool.name for choice in detect(root)[0]] == ["gofmt"]


@pytest.mark.parametrize("project", ["git"], indirect=True)
def test_git_hides_ignored_files_and_runs_nothing(project):
    root = project({".gitignore": "out/\n", "out/.prettierrc": "", "monitor": "#!/bin/sh\ntouch ran\n"})
    (root / "monitor").chmod(0o755)
    subprocess.run(["git", "add", "."], cwd=root, check=True)
    subprocess.run(["git", "config", "core.fsmonitor", "./monitor"], cwd=root, check=True)
    assert detect(root)[0] == []
    assert not (root / "ran").exists()
