"""The real clients, each on the scripted model and set up by `blade-hooks init`."""

import shutil

import pytest

from tests.agents import clients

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


@pytest.mark.parametrize("desk", [clients.Codex], indirect=True, ids=["codex"])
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


@pytest.mark.slow
@pytest.mark.parametrize("desk", [clients.Copilot], indirect=True, ids=["copilot"])
def test_an_event_that_also_comes_through_claude_hooks_runs_once(desk):
    runs = desk.home / "runs"
    desk.blade_hooks("init", "--preset", "python", "--host", "claude")
    desk.add_rules("PostToolUse", "*", f"basename {{file_path}} >> '{runs}'")
    (after_write,) = desk.turn(desk.client.write("app.py", MESSY))
    assert (runs.read_text(), after_write.count(f"+{TIDY.strip()}")) == ("app.py\n", 1)
