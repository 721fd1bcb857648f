"""The real clients, each on the scripted model and set up by `blade-hooks init`."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.agents import clients
from tests.agents.conftest import only
from tests.space import BIN, ROOT
from tests.test_docs import blocks

MESSY, TIDY = "x = {'a':1}\n", 'x = {"a": 1}\n'
REASON = "Ask before you touch the vault"


def test_a_turn_is_formatted_and_guarded(desk):
    client, ends = desk.client, desk.home / "turn-ends"
    guard = {"run": f"echo '{REASON}' >&2; exit 1", "files": ["vault.py"], "block": True}
    desk.add_rules("PreToolUse", "*", {"run": "exit 2", "files": ["app.py"]}, guard)
    at_end = {"run": f"basename {{file_path}} >> '{ends}'; exit 1", "files": ["app.py"], "when": "stop"}
    desk.add_rules("PostToolUse", "*", at_end, {"run": "exit 2", "files": ["app.py"]})

    after_write, *_, after_denial, after_shell = desk.turn(
        client.write("app.py", MESSY),
        *([client.read("app.py")] if client.rereads else []),
        client.edit("app.py", TIDY.strip(), 'x = {"a":2}'),
        client.write("vault.py", "key=1\n"),
        # Under load, Qwen Code loses the output of a command that ends at once, with or without hooks.
        client.shell("echo 'y=[1,2]' > made.py; echo own-$((6*7)); sleep 0.5"),
    )

    assert f"+{TIDY.strip()}" in after_write
    assert desk.text("app.py") == 'x = {"a": 2}\n'
    assert REASON in after_denial
    assert not (desk.project / "vault.py").exists()
    assert desk.text("made.py") == "y = [1, 2]\n"
    assert "+y = [1, 2]" in after_shell
    assert "own-42" in after_shell
    assert ends.read_text() == "app.py\n"


def test_guards_hold_for_the_other_tools_that_read_or_run(desk):
    client, guard = desk.client, {"run": f"echo '{REASON}'; exit 1", "block": True}
    clients.put(desk.project / "vault.txt", "canary=42\n")
    desk.add_rules("PreToolUse", "Read", guard | {"files": ["vault.txt"]})
    desk.add_rules("PreToolUse", "Bash", guard | {"run": f"echo {{command}}; {guard['run']}"})
    # Codex searches through its shell, and these builds of Gemini CLI and Qwen Code only in folders.
    searches = client.name not in ("codex", "gemini", "qwen")
    calls = [client.search("vault.txt") if searches else client.shell("cat vault.txt")]
    if monitor := {"claude": "Monitor", "qwen": "monitor"}.get(client.name):
        calls.append((monitor, {"command": "touch ran", "description": "Watch"}))
    heard = desk.turn(*calls)
    assert all(REASON in one and "canary=42" not in one for one in heard), heard
    assert not (desk.project / "ran").exists()


def test_the_agent_works_on_without_blade_hooks(desk):
    desk.blade_hooks("server", "stop")
    shutil.rmtree(desk.home / ".local/share/blade-hooks")
    assert not shutil.which("blade-hooks", path=desk.env["PATH"])
    desk.turn(desk.client.write("app.py", MESSY))
    assert desk.text("app.py") == MESSY


def test_an_empty_launcher_is_reported_and_the_agent_works_on(desk):
    (desk.home / ".local/share/blade-hooks/hook").write_text("")
    requests = desk.run([desk.client.write("app.py", MESSY)])
    assert (desk.text("app.py"), len(requests)) == (MESSY, 2)
    line = "blade-hooks: the launcher is an empty file"
    shown = {"claude": f"says: {line}", "gemini": f"Hook system message: {line}", "qwen": line}
    if desk.client.name in shown:
        assert shown[desk.client.name] in desk.output
    elif desk.client.name in ("kimi", "copilot", "cline"):  # The others show it only in their terminal UI.
        assert f"Tell the user: {line}" in json.dumps(requests)


@only("claude")
def test_the_readmes_command_installs_what_formats_an_agents_edit(bare_desk, tmp_path):
    desk, clone, python = bare_desk, tmp_path / "clone", tmp_path / "bin/python3"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "node_modules", "__pycache__"))
    clients.put(python, f'#!/bin/sh\nexec "{(BIN / "python").resolve()}" "$@"\n')
    python.chmod(0o755)
    (desk.home / ".claude").mkdir()  # This is how `init` finds that the user has Claude Code.
    command = blocks((ROOT / "README.md").read_text())[0][1].strip()
    pip = {name: value for name, value in os.environ.items() if re.match(r"(?i)PIP_|SSL_|\w+_PROXY$", name)}
    variables = pip | {"PATH": f"{python.parent}:/usr/bin:/bin", "TMPDIR": str(tmp_path)}
    done = subprocess.run(["sh", "-c", f"{command} && pwd"], **desk.options(variables) | {"cwd": clone})
    assert done.returncode == 0, done.stdout + done.stderr
    desk.project = desk.client.project = Path(done.stdout.splitlines()[-1])
    desk.program = clone / ".venv/bin/blade-hooks"

    (after_write,) = desk.turn(desk.client.write("app.py", MESSY))

    assert (desk.text("app.py"), f"+{TIDY.strip()}" in after_write) == (TIDY, True)
    assert str(desk.program.parent) in (desk.home / ".local/share/blade-hooks/hook").read_text()


@only("codex")
def test_every_file_that_survives_a_patch_is_formatted(desk):
    for name in ("changed.py", "old.py", "gone.py"):
        clients.put(desk.project / name, "n = 0\n")
    (desk.project / "sub").mkdir()
    _, through_shell = desk.client.write("piped.py", "n=4\n")
    desk.turn(
        desk.client.patch(
            *("*** Add File: new file.py", "+n=1"),
            *("*** Update File: changed.py", "@@", "-n = 0", "+n=2"),
            *("*** Update File: old.py", "*** Move to: sub/moved.py", "@@", "-n = 0", "+n=3"),
            "*** Delete File: gone.py",
        ),
        desk.client.shell(f"cd sub && apply_patch <<'EOF'\n{through_shell}EOF\n"),
    )
    assert {path.name: path.read_text() for path in desk.project.rglob("*.py")} == {
        "new file.py": "n = 1\n",
        "changed.py": "n = 2\n",
        "moved.py": "n = 3\n",
        "piped.py": "n = 4\n",
    }


@only("cline")
def test_a_rule_that_outlasts_clines_patience_is_heard_later(desk):
    desk.add_rules("PostToolUse", "Write", "sleep 4; echo '# late' >> {file_path}")
    client = desk.client
    requests = desk.run(
        [
            client.write("app.py", TIDY),
            "until grep -q late app.py; do sleep 0.1; done; sleep 1",
            client.shell("true"),
        ]
    )
    assert ["+# late" in json.dumps(request) for request in requests] == [False, False, True]
    assert "timed out" not in desk.output


@only("droid")
def test_what_a_failed_command_wrote_is_formatted_by_the_turns_end(desk):
    """Droid sends no event after a call that failed."""
    desk.turn(desk.client.shell("echo 'y=[1,2]' > made.py; exit 3"))
    assert desk.text("made.py") == "y = [1, 2]\n"


@only("copilot")
def test_an_event_that_also_comes_through_claude_hooks_runs_once(desk):
    runs = desk.home / "runs"
    desk.blade_hooks("init", "--preset", "python", "--host", "claude")
    desk.add_rules("PostToolUse", "*", f"basename {{file_path}} >> '{runs}'")
    (after_write,) = desk.turn(desk.client.write("app.py", MESSY))
    assert (runs.read_text(), after_write.count(f"+{TIDY.strip()}")) == ("app.py\n", 1)
