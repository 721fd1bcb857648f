"""The less usual ways in which the real clients read and write."""

import json
import os
import re
import shutil
import sys

from blade_hooks.hosts import HOSTS
from blade_hooks.model import Phase
from blade_hooks.system import paths
from tests.agents import clients, mcp_server
from tests.agents.conftest import only
from tests.agents.test_agents import MESSY, REASON, TIDY
from tests.space import BIN

GUARD = {"run": f"echo '{REASON}'; exit 1", "block": True}


@only("claude", "gemini", "codex", "opencode", "copilot", quick=["claude"])
def test_an_mcp_tool_is_guarded_and_what_it_writes_is_formatted(desk):
    client = desk.client
    client.server = {"command": sys.executable, "args": [mcp_server.__file__]}
    clients.put(desk.project / "vault.txt", "canary=42\n")
    desk.add_rules(
        "PreToolUse", "Read|Write", GUARD | {"run": f"jq .tool_name; {GUARD['run']}", "files": ["vault.txt"]}
    )
    desk.commit()
    vault, app = (str(desk.project / name) for name in ("vault.txt", "app.py"))

    after_read, after_overwrite, after_write = desk.turn(
        (client.mcp.format("read_text"), {"path": vault}),
        (client.mcp.format("write_text"), {"path": vault, "content": ""}),
        (client.mcp.format("write_text"), {"path": app, "content": MESSY}),
    )

    assert REASON in after_read and "canary=42" not in after_read
    assert REASON in after_overwrite and desk.text("vault.txt") == "canary=42\n"
    assert desk.text("app.py") == TIDY and f"+{TIDY.strip()}" in after_write


@only("codex", quick=[])
def test_viewing_an_image_is_a_read(desk):
    clients.put(desk.project / "vault.png", "")
    desk.add_rules("PreToolUse", "Read", GUARD | {"files": ["vault.*"]})
    assert REASON in desk.turn(("view_image", {"path": "vault.png"}))[0]


@only("claude")
def test_a_notebook_edit_is_formatted_by_ruff(bare_desk):
    desk = bare_desk
    (desk.project / ".venv").symlink_to(BIN.parent)
    empty = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    cells = [
        empty | {"id": name, "source": [source]}
        for name, source in (("theirs", "y=[1,2]"), ("mine", "x = 0"))
    ]
    notebook = {
        "cells": cells,
        "metadata": {"language_info": {"name": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    clients.put(path := desk.project / "n.ipynb", json.dumps(notebook, indent=1))
    desk.blade_hooks("init", "--preset", "ruff", "--host", "claude")
    edit = {"notebook_path": str(path), "cell_id": "mine", "new_source": MESSY.strip()}
    desk.turn(desk.client.read("n.ipynb"), ("NotebookEdit", edit))
    assert ["".join(cell["source"]) for cell in json.loads(path.read_text())["cells"]] == [
        "y=[1,2]",
        TIDY.strip(),
    ]


@only("claude", quick=[])
def test_the_powershell_tool_is_a_shell(desk):
    assert shutil.which("pwsh", path=desk.env["PATH"]), "pwsh is missing. scripts/test fetches it."
    desk.env["CLAUDE_CODE_USE_POWERSHELL_TOOL"] = "1"
    desk.add_rules(
        "PreToolUse", "Bash", GUARD | {"run": f"grep -qv vault <<< {{command}} || {{ {GUARD['run']}; }}"}
    )
    desk.commit()
    commands = "Set-Content vault.txt x", "Set-Content app.py 'x=1'"
    denied, _ = desk.turn(*(("PowerShell", {"command": command}) for command in commands))
    assert REASON in denied and not (desk.project / "vault.txt").exists()
    assert desk.text("app.py") == "x = 1\n"


@only("claude", quick=[])
def test_claude_code_can_run_our_command_in_powershell(desk):
    """As it does on Windows without Git Bash."""
    (desk.project / ".claude/settings.local.json").unlink()
    path = desk.project / ".claude/settings.json"
    path.write_text(path.read_text().replace('"type": "command"', '"type": "command", "shell": "powershell"'))
    (after_write,) = desk.turn(desk.client.write("app.py", MESSY))
    assert desk.text("app.py") == TIDY and f"+{TIDY.strip()}" in after_write


@only("claude", "gemini", "qwen")
def test_idle_events_are_skipped_until_a_guard_is_approved(desk):
    client, launcher, host = desk.client, desk.home / paths.LAUNCHER, HOSTS[desk.client.name]
    large = "old=1\n" + "".join(f"a{number} = {number}\n" for number in range(1500))
    clients.put(desk.project / "app.py", "old=1\nx = 1\n")
    clients.put(desk.project / "large.py", large)
    desk.env[host.skips.own_mark.rpartition("$")[2]] = "of-the-agent-that-started-this-one"
    desk.add_rules("PreToolUse", "Bash", "true")
    settings = json.loads((path := desk.project / ".blade-hooks/settings.json").read_text())
    settings["hooks"]["PreToolUse"]["Edit"] = {"run": "echo refused-$((6*7)); exit 1", "block": True}
    clients.put(desk.home / "guarded.json", json.dumps(settings))
    launcher.rename(real := launcher.with_name("real"))
    clients.put(launcher, f'#!/bin/sh\ntee -a ~/events | {real} "$@"\n')
    launcher.chmod(0o755)
    os.utime(desk.home / paths.APPROVALS, (0, 0))

    *_, denied = desk.turn(
        client.read("app.py"),
        client.edit("app.py", "x = 1", "x = 1\n\n\ny=2"),
        client.read("large.py"),
        client.write("large.py", f"{large}z=3\n"),
        client.read("app.py"),
        client.shell(f"cp ~/guarded.json '{path}' && {desk.program} trust"),
        client.edit("app.py", "y = 2", "y = 3"),
    )

    assert desk.text("app.py") == "old=1\nx = 1\n\n\ny = 2\n" and "refused-42" in denied
    assert desk.text("large.py") == f"{large}z = 3\n"
    found = re.findall(
        r'"hook_event_name":"(\w*Tool\w*)".*?"tool_name":"(\w+)"', (desk.home / "events").read_text()
    )
    events = [(host.events[name], host.tools[tool]) for name, tool in found]
    read = (Phase.PRE, "Read")
    assert events == [read, (Phase.POST, "Edit"), read, (Phase.POST, "Write"), read, (Phase.PRE, "Bash")]


@only("copilot")
def test_copilot_gives_every_call_to_the_hooks_of_claude_code(bare_desk):
    desk, client = bare_desk, bare_desk.client
    desk.blade_hooks("init", "--preset", "python", "--host", "claude")
    desk.add_rules("PreToolUse", "*", {"run": "echo refused-$$; ! grep -q vault", "block": True})
    clients.put(desk.project / "vault.txt", "a\n")
    calls = client.write("vault.py", "a"), client.edit("vault.txt", "a", "b"), client.read("vault.txt")
    *heard, _ = desk.turn(*calls, client.shell("touch vault"), client.write("app.py", "x=1\n"))
    assert all("refused" in one for one in heard), heard
    assert desk.text("app.py") == "x = 1\n"
