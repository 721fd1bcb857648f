"""The agent calls us wherever it starts, on the real clients."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.agents import clients
from tests.agents.conftest import CLIENTS, only
from tests.agents.test_agents import MESSY, TIDY
from tests.space import ROOT
from tests.test_docs import blocks


def formats(desk):
    """Whether a write is formatted when the agent starts in the desk's folder."""
    path = (desk.folder or desk.project) / "app.py"
    desk.turn(desk.client.write(path, MESSY))
    text = path.read_text()
    path.unlink()
    return text == TIDY


def start_in(desk, top, folder):
    desk.project, desk.client.project, desk.folder = top, top, top / folder
    desk.folder.mkdir(parents=True, exist_ok=True)


def documented(heading):
    section = re.search(rf"(?ms)^## {heading}\n(.*?)(^## |\Z)", (ROOT / "docs/agents.md").read_text())[1]
    return blocks(section)[0][1]


@only(*CLIENTS, quick=["claude"])
def test_init_is_enough_in_a_subfolder_and_in_a_worktree(desk):
    ends, main = desk.home / "ends", desk.project
    desk.add_rules("Stop", None, f"echo end >> '{ends}'")
    desk.commit()
    assert "local" not in desk.git("ls-files")
    assert formats(desk) and ends.read_text() == "end\n"  # The agent may find us in two files here.
    desk.git("worktree", "add", "-qd", tree := main.with_name("my worktree"))
    for top in (main, tree):
        start_in(desk, top, "packages/web")
        assert formats(desk), top
        assert "does not call us" not in desk.blade_hooks("doctor", status=None)


@pytest.mark.slow
def test_init_is_enough_for_a_project_that_is_only_part_of_a_repository(bare_desk):
    desk = bare_desk
    start_in(desk, desk.project, "packages/web")
    clients.put(desk.folder / ".blade-hooks/settings.json", "{}")
    desk.blade_hooks("init", "--preset", "python", "--host", desk.client.name)
    assert formats(desk) and "All is well" in desk.blade_hooks("doctor")


@only("claude")
def test_a_teammates_trust_is_enough_and_doctor_knows_when_it_is_not(desk):
    desk.commit()
    desk.git("clone", "-q", ".", clone := desk.project.with_name("clone"))
    start_in(desk, clone, "packages/web")
    (desk.home / ".claude").mkdir(exist_ok=True)
    assert "Claude Code does not call us when it is started in packages/web" in desk.blade_hooks(
        "doctor", status=1
    )
    assert not formats(desk)
    desk.blade_hooks("trust")
    assert "All is well" in desk.blade_hooks("doctor") and formats(desk)
    assert desk.git("status", "--porcelain") == ""


@only("claude", quick=[])
def test_without_a_repository_claude_code_is_registered_for_the_user(bare_desk):
    shutil.rmtree(bare_desk.project / ".git")
    assert "~/.claude/settings.json" in bare_desk.blade_hooks(
        "init", "--preset", "python", "--host", "claude"
    )
    start_in(bare_desk, bare_desk.project, "src")
    assert formats(bare_desk)


@only("claude")
def test_the_plugin(bare_desk):
    desk, runs = bare_desk, bare_desk.home / "runs"
    commands = documented("The Claude Code plugin").replace("URL", str(ROOT))
    options = desk.options({"PATH": f"{clients.BIN}:{desk.env['PATH']}"})
    done = subprocess.run(
        [*clients.OFFLINE, "sh", "-ec", f"{commands}claude plugin validate '{ROOT}/plugin'"], **options
    )
    assert done.returncode == 0, done
    assert not formats(desk)
    assert "blade-hooks is not installed" in desk.output and '"blade-hooks:setup"' in desk.output

    desk.blade_hooks("init", "--preset", "python", "--host", "codex")
    desk.add_rules("SessionStart", None, f"echo start >> '{runs}'")
    start_in(desk, desk.project, "src")
    assert formats(desk) and not (desk.project / ".claude").exists()
    assert "✓ agent      Claude Code: ~/.claude/settings.json" in desk.blade_hooks("doctor")

    desk.folder = None
    desk.blade_hooks("init", "--preset", "python", "--host", "claude")
    desk.add_rules("PostToolUse", "*", f"echo write >> '{runs}'")
    assert formats(desk) and runs.read_text().split() == ["start", "start", "write"]


@only("claude", quick=[])
def test_the_recipe_for_a_fresh_machine(desk, tmp_path):
    desk.commit()
    desk.blade_hooks("server", "stop")
    desk.git("clone", "-q", ".", clone := desk.project.with_name("clone"))
    shutil.rmtree(desk.home)
    desk.home.mkdir()
    start_in(desk, clone, ".")
    assert not formats(desk)

    source, python = tmp_path / "source", tmp_path / "bin/python3"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "node_modules", "__pycache__"))
    desk.git("-C", source, "init", "-q")
    desk.commit("-C", source)
    clients.put(python, f'#!/bin/sh\nexec "{os.path.realpath(sys.executable)}" "$@"\n')
    python.chmod(0o755)
    pip = {name: value for name, value in os.environ.items() if re.match(r"(?i)PIP_|SSL_|\w+_PROXY$", name)}
    recipe = documented("Cloud sessions and CI").replace("URL", f"file://localhost{source}")
    done = subprocess.run(
        ["sh", "-ec", recipe], input="", **desk.options(pip | {"PATH": f"{python.parent}:/usr/bin:/bin"})
    )
    assert done.returncode == 0, done.stdout + done.stderr
    desk.program = desk.home / ".blade-hooks-env/bin/blade-hooks"
    assert formats(desk) and desk.git("status", "--porcelain") == ""
