"""Every example in the docs is run."""

import json
import os
import re
import shutil
import subprocess

import pytest

from blade_hooks.errors import Problem
from blade_hooks.shell.template import compile_template
from tests.shell.test_template import run
from tests.space import BIN, MESSY, ROOT, TIDY

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(text):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text)


def follow(space, text):
    """Do what the text shows, from top to bottom."""
    for kind, body in blocks(text):
        if kind == "json":
            space.put(".blade-hooks/settings.json", body)
            space.cli("trust")
        elif kind == "bash":
            space.put("hooks/roles.sh", body)
        elif kind == "toml":
            space.put(space.user_file.parent / "presets/example.toml", body)
            assert '"example"' in space.cli("presets", "--json")
        elif kind == "console":
            for command, wanted in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", body):
                done = space.sh("bash", "-c", command)
                pattern = "(?s:.*)".join(re.escape(part) for part in re.split(r" ?\.\.\. ?|\n", wanted))
                assert done.returncode == 0 and re.search(pattern, done.stdout), (command, done)
        else:
            assert kind in ("sh", "shell"), f"no test runs a {kind} block"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_work_and_the_links_lead_somewhere(served, page):
    follow(served, text := page.read_text())
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (name or page.name)).read_text())
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings
        ]


# For each script that the docs show: the arguments of its short form, and what it then prints.
SHORT_FORMS = {
    "scripts/benchmark speed presets --runs 9": ("--only gofmt", "| gofmt"),
    "scripts/benchmark speed native black prettier --every-event --runs 8": ("--runs 3", "| gofmt"),
    "scripts/test": ("--collect-only -q", "test_the_main_job"),
    "scripts/test tests/agents": ("--collect-only -q", "[codex]"),
    "scripts/benchmark faults": ("--share 0.004", "'wrong files': 0"),
    "scripts/benchmark commands --runs 3": ("--runs 1", "| Files in the tree"),
    "scripts/benchmark in_parts prettier": ("--edits 4", "'differences': 0"),
    "scripts/benchmark exactness": ("--edits 40 --only gofmt", "\n0 failed turns"),
    "scripts/benchmark writes": ("--runs 1 --files 1000 --codemod 20", "| ruff | 20 of 20"),
    "scripts/benchmark": ("speed black native idle --runs 3", "| gofmt"),
    "scripts/test --all-agents": ("--collect-only -q", "[qwen]"),
    "scripts/windows": ("-k spellings", " passed"),
    "scripts/environments": ("-k uv", " passed"),
    "scripts/catalogue": ("-k test_sample", " passed"),
    "scripts/catalogue -k rustfmt": ("", " passed"),
}
SLOW = re.compile("every-event|windows|catalogue|environments|all-agents|commands|writes|benchmark$")


def test_every_script_in_the_docs_has_a_short_form():
    shown = {
        one.strip()
        for page in PAGES
        for one in re.findall(r"(?m)(?:^|`|: )(scripts/[^`#\n]+)", page.read_text())
    }
    lines = [
        line
        for page in PAGES
        for kind, body in blocks(page.read_text())
        if kind == "sh"
        for line in body.splitlines()
    ]
    assert shown == {*SHORT_FORMS, "scripts/benchmark replay PATH"}
    assert all(line.startswith("scripts/") for line in lines[1:])


def test_the_replay_counts_a_pass_and_a_miss(space):
    space.put("go.mod", "module example.org/a\n")
    for name in ("a.go", "b.ts"):  # no rule is about the second
        space.put(name, "package a\n\nvar b = 1\n" if name == "a.go" else "b = 1\n")
    space.git("add", "-A")
    space.git("commit", "-qm", "start")
    checks = ["--check", "! gofmt -l . | grep .", "--check", "! grep -H b=1 b.ts"]
    done = subprocess.run(
        [ROOT / "scripts/benchmark", "replay", space.root, *checks], capture_output=True, text=True
    )
    assert done.stdout.endswith(" | 1 | 1 | 0 | 1 | 0 | 0 | 0 |\n"), done


@pytest.mark.parametrize(
    "command", [pytest.param(one, marks=[pytest.mark.slow] * bool(SLOW.search(one))) for one in SHORT_FORMS]
)
def test_a_script_in_its_short_form(command):
    arguments, wanted = SHORT_FORMS[command]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        f"{command} {arguments}", shell=True, cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0 and wanted in done.stdout, done


def test_the_readmes_picture_is_drawn_from_a_real_run(tmp_path):
    subprocess.run([BIN / "python", "-m", "scripts.picture", tmp_path / "run.svg"], cwd=ROOT, check=True)
    assert "was formatted in" in (tmp_path / "run.svg").read_text()


def test_the_readmes_command_installs_it_and_does_the_main_job(served):
    ignored = shutil.ignore_patterns(".*", "node_modules", "__pycache__")
    shutil.copytree(ROOT, served.base / "clone", ignore=ignored)
    command = blocks((ROOT / "README.md").read_text())[0][1]
    python = served.put("../bin/python3", f'#!/bin/sh\nexec "{(BIN / "python").resolve()}" "$@"\n', True)
    env = {**os.environ, **served.env, "PATH": f"{python.parent}:/usr/bin:/bin", "TMPDIR": str(served.base)}
    done = served.sh("sh", "-c", command, cwd=served.base / "clone", env=env)
    assert done.returncode == 0 and '+ x = {"a": 1}' in done.stdout, done


def test_the_readmes_rules(space):
    follow(space, (ROOT / "README.md").read_text())
    space.write("a.py", MESSY)
    assert space.read("a.py") == TIDY and space.pre("Read", file_path=".env").denial == "Secrets stay closed."


def test_the_table_of_code_positions(tmp_path):
    rows = re.findall(r"(?m)^\| `(.*\{.*)` \| `(.*)` \|$", (ROOT / "docs/templates.md").read_text())
    (tmp_path / "file").write_text("1\n")
    assert len(rows) > 5
    for refused, safe in ((one.replace("\\|", "|") for one in row) for row in rows):
        with pytest.raises(Problem, match="would run as code"):
            compile_template(refused, frozenset())
        assert run(safe, {"content": "1", "file_path": "file"}, tmp_path).status == 0, safe


def recipe(space, heading):
    follow(space, re.search(rf"(?ms)^## {heading}\n(.*?)(^## |\Z)", (ROOT / "docs/guards.md").read_text())[1])


def test_recipe_protect_paths(space):
    recipe(space, "Protect paths")
    names = [".env", "app/.env.local", "secrets/key", ".env.example", "app.py"]
    assert [bool(space.pre("Read", file_path=name).denial) for name in names] == [
        True,
        True,
        True,
        False,
        False,
    ]
    commands = ["cat .env", "echo x > .env && ls", "cat .env.example", "ls"]
    assert [bool(space.pre("Bash", command=one).denial) for one in commands] == [True, True, False, False]


def test_recipe_refuse_a_command(space):
    recipe(space, "Refuse a shell command")
    commands = ["git push origin main --force", "ls\ngit push -f", "git push --force-with-lease", "git push"]
    assert [space.pre("Bash", command=one).denial for one in commands] == ["Do not force-push."] * 2 + [
        ""
    ] * 2


def test_recipe_audit_log(space):
    recipe(space, "Keep an audit log")
    space.pre("Bash", command='echo "a\nb"')
    space.pre("WebFetch", url="x")
    entries = [json.loads(line) for line in space.read(space.home / "agent-audit.jsonl").splitlines()]
    assert [(entry["tool_name"], entry["command"]) for entry in entries] == [
        ("Bash", 'echo "a\nb"'),
        ("WebFetch", None),
    ]


def test_recipe_roles(space):
    recipe(space, "Permissions by role")
    for role, wanted in {"": [True, True], "writer": [False, True], "maintainer": [False, False]}.items():
        space.put(space.home / ".agent-role", role)
        denials = [space.pre("Write", file_path=name, content="").denial for name in ("a.md", "a.py")]
        assert denials == [f"A {role or 'guest'} may not do this." * denied for denied in wanted]
