import json
import os
import pty
import re
import subprocess

import pytest

from blade_hooks import __version__
from blade_hooks.system import limits
from tests.space import BIN, MESSY, PYTHON_RULE, TIDY, wait_for


def on_terminal(space, *args, typed=b"", env=None):
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    child = subprocess.Popen(
        [BIN / "blade-hooks", *args], cwd=space.root, env=space.env | (env or {}), **streams
    )
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 4096):
            shown += chunk
    except OSError:  # how Linux ends a terminal
        pass
    os.close(ours)
    child.wait()
    return shown.decode()


def test_version(space):
    assert space.cli("--version") == f"blade-hooks {__version__}\n"


def test_colour_only_on_a_terminal_and_never_with_no_color(space):
    assert "\x1b[" in on_terminal(space, "presets")
    assert "\x1b" not in on_terminal(space, "presets", env={"NO_COLOR": "1"}) + space.cli("presets")


def test_trust_asks_on_a_terminal(space):
    space.settings("touch ran", trust=False)
    for answer in (b"n\n", b"y\n"):
        assert "Approve?" in on_terminal(space, "trust", typed=answer)
        space.write("a", "x")
        assert (space.root / "ran").exists() is (answer == b"y\n")


def test_run_takes_files_and_folders_and_shows_progress(served):
    served.settings(
        [
            {"run": PYTHON_RULE, "scope": "edited"},
            {"run": "echo '# end' >> {file_path}", "when": "stop", "files": "*.py"},
        ]
    )
    served.put(".gitignore", "ignored/\n")
    for name in ("a.py", "src/b.py", "src/deep/c.py", "src/ignored/d.py", "src/e.txt"):
        served.put(name, MESSY)
    shown = on_terminal(served, "run", "a.py", "src")
    assert "4/4" in shown and "3 changed" in shown
    assert {served.read(name) for name in ("a.py", "src/b.py", "src/deep/c.py")} == {TIDY + "# end\n"}
    assert served.read("src/ignored/d.py") == served.read("src/e.txt") == MESSY
    assert "not a file type for black or isort" in served.cli("run", "src/e.txt")


def test_run_uses_a_running_server_but_starts_none(served):
    served.settings(PYTHON_RULE)
    served.cli("run", served.put("a.py", MESSY))
    assert "not running" in served.cli("server", "status")
    served.write("b.txt", "x")
    served.cli("run", served.put("a.py", MESSY))
    assert served.read("a.py") == TIDY and served.server()["workers"][0]["jobs"] >= 2


def test_run_fails_when_a_rule_does_or_cannot_run(space):
    space.settings(PYTHON_RULE, trust=False)
    space.put("a.py", "def (")
    assert "blade-hooks trust" in space.cli("run", "a.py", status=1)
    space.cli("trust")
    assert "a.py:1: syntax error" in space.cli("run", "a.py", status=1)
    assert "does not exist" in space.cli("run", "b.py", status=2)


@pytest.mark.parametrize(
    ("args", "env", "topics"),
    [
        (["--debug", "hooks", "hook"], {}, {"hooks"}),
        (["hook", "--debug=hooks,config"], {}, {"hooks", "config"}),
        (["hook", "--debug", "!server"], {}, {"hooks", "config"}),
        (["--debug", "hook"], {}, {"hooks", "config", "server"}),
        (["hook"], {"BLADE_HOOKS_DEBUG": "1"}, {"hooks", "config", "server"}),
        (["hook", "--no-such-flag"], {"BLADE_HOOKS_DEBUG": "0"}, set()),
        (["--debug", "hooks", "run", "a.py"], {}, {"hooks"}),
        (["run", "--debug", "a.py"], {}, {"hooks", "config"}),
    ],
)
def test_the_trace_goes_to_stderr_and_the_log(space, args, env, topics):
    space.settings(PYTHON_RULE)
    done = space.sh(BIN / "blade-hooks", *args, env=env, stdin=json.dumps(space.written("a.py", MESSY)))
    assert {line[1:].partition("]")[0] for line in done.stderr.splitlines()} == topics
    assert {json.loads(line).get("topic") for line in space.log_file.read_text().splitlines()} == topics | {
        None
    }
    assert "[hooks]" not in done.stdout and space.read("a.py") == TIDY


@pytest.mark.parametrize(
    ("args", "wanted", "unwanted"),
    [
        (["--debug", "hooks"], "[hooks] ran", "[config]"),
        (["log", "--follow", "--file", "*.py"], "changed", "b.txt"),
    ],
)
def test_the_live_views(either, args, wanted, unwanted):
    either.settings([PYTHON_RULE, "true"])
    with open(either.base / "shown", "w") as out:
        viewer = subprocess.Popen(
            [BIN / "blade-hooks", *args], cwd=either.root, env=either.env, stdout=out, stderr=out
        )
    try:
        wait_for(
            lambda: (
                either.write("b.txt", "x")
                and either.write("a.py", MESSY)
                and wanted in either.read("../shown")
            )
        )
    finally:
        viewer.terminate()
        viewer.wait()
    assert unwanted not in either.read("../shown")


def test_log_filters_and_stats(space):
    space.settings([PYTHON_RULE, {"run": "echo broke; false", "files": "b.py"}])
    for name in ("a.py", "b.py"):
        space.write(name, MESSY)

    def count(*args):
        return len(space.cli("log", "--json", *args).splitlines())

    assert [count(), count("--failed"), count("--tool", "black"), count("--file", "a.py")] == [3, 1, 2, 1]
    assert [count("--outcome", "changed"), count("--tool", "read"), count("-n", "1")] == [2, 0, 1]
    assert "    broke\n" in space.cli("log", "--failed")
    rows = json.loads(space.cli("log", "--stats", "--json"))
    assert [(row["runs"], row["failures"]) for row in rows] == [(2, 0), (1, 1)]
    assert rows[0]["p95_ms"] == max(
        entry["duration_ms"] for entry in space.log() if entry["rule"] == PYTHON_RULE
    )
    assert "█" in space.cli("log", "--stats")


def test_a_log_in_format_1_opens_past_a_torn_line_and_is_capped(space):
    """What users stored must open in every later release. Do not edit the entry."""
    entry = (
        '{"v": 1, "time": "2027-01-01T12:00:00.000+00:00", "host": "claude", "event": "PostToolUse", "tool": "Write", '
        '"project": "/p", "file": "/p/old.py", "outcome": "failed", "rule": "x", "layer": "project", "exit": 1, '
        '"duration_ms": 2.5, "reason": "exited with 1", "output": "why"}\n'
    )
    space.settings("true")
    space.put(space.log_file, entry * (limits.LOG // len(entry) + 1) + '{"v": 1, "ti')
    space.write("a.txt", "x")
    space.write("b.txt", "x")
    assert len(space.log()) == 1
    assert all(name in space.cli("log") for name in ("old.py", "a.txt", "b.txt"))
    assert "why" in space.cli("log", "--failed")


def test_explain_names_the_rule_the_layer_and_the_program_or_the_reason(space):
    assert "blade-hooks init" in space.cli("explain", "a.py")
    space.settings([PYTHON_RULE, {"run": "touch ran", "files": "*.md"}], trust=False)
    assert "not approved" in space.cli("explain", "a.py")
    space.cli("trust")
    said = space.cli("explain", "a.py")
    assert all(
        part in said for part in ("project layer", f"{BIN}/black", '"files" do not match', "No agent calls")
    )
    space.put("pyproject.toml", "[tool.black]\nexclude = 'a.py'")
    assert "black's exclude in pyproject.toml lists it" in space.cli("explain", "a.py")
    assert "not a file type" in space.cli("explain", "a.md") and not (space.root / "ran").exists()


def test_doctor_names_each_problem_with_its_fix(space):
    assert "blade-hooks init" in space.cli("doctor", status=1)
    space.cli("init", "--preset", "python", "--host", "claude")
    assert "black 2" in space.cli("doctor")
    space.settings(["no-such-tool {file_path}", "test -e mended"], trust=False)
    assert "blade-hooks trust" in space.cli("doctor", status=1)
    space.cli("trust")
    assert "no-such-tool not found" in space.cli("doctor", status=1)
    space.settings("test -e mended")
    space.write("a", "x")
    assert "blade-hooks log --failed" in space.cli("doctor", status=1)
    space.write("mended", "x")
    assert "All is well" in space.cli("doctor")
    for name in ("settings.json", "settings.local.json"):
        space.put(f".claude/{name}", "{}")
    assert "blade-hooks init --host claude" in space.cli("doctor", status=1)


def test_a_users_own_preset(space):
    preset = """summary = "Shouts"\nfiles = ["*.txt"]\ninstall = "apt install coreutils"
[[commands]]\nrun = "tr {file_path}"\nstdin = ["a-z", "A-Z"]\n[sample]\nname = "a.txt"\nmessy = "a"\ntidy = "A"\n"""
    space.put(space.user_file.parent / "presets/shout.toml", preset)
    space.put(space.user_file.parent / "presets/broken.toml", "summry = 1")
    assert "was formatted" in space.cli("init", "--preset", "shout")
    done = space.sh(BIN / "blade-hooks", "presets", "--json")
    listed = {tool["name"]: tool for tool in json.loads(done.stdout)}
    assert (
        len(listed) > 40
        and not listed["shout"]["tested"]
        and listed["black"]["presets"] == ["black", "python"]
    )
    assert 'broken.toml: unknown key "summry"' in done.stderr


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        (
            "bash",
            'eval "$(blade-hooks completion)"; COMP_WORDS=(blade-hooks init --preset pyt); COMP_CWORD=3; '
            '_blade_hooks_completion blade-hooks; echo "${COMPREPLY[@]}"',
        ),
        (
            "zsh",
            'autoload -U compinit; compinit -uD; eval "$(blade-hooks completion)"; compadd() { echo $completions; }; '
            "words=(blade-hooks init --preset pyt); CURRENT=4; $_comps[blade-hooks]",
        ),
        ("fish", "blade-hooks completion | source; complete -C 'blade-hooks init --preset pyt'"),
    ],
)
def test_completion_in_the_real_shell(space, shell, script):
    done = space.sh(shell, "-c", script)
    assert "python" in done.stdout, done


def test_explain_knows_the_tools_own_excludes(space):
    space.with_node_tools()
    space.put("eslint.config.mjs", "export default [{ ignores: ['**/old/**'] }, {}];")
    space.put("ruff.toml", "extend-exclude = ['examples/']")
    space.settings(["npx eslint --fix {file_path}", "ruff format {file_path}"])
    assert "its own config leaves this file out" in space.cli("explain", "old/a.js")
    assert "runs " in space.cli("explain", "a.js")
    assert "ruff's extend-exclude in ruff.toml lists it" in space.cli("explain", "examples/a.py")


def test_explain_shows_the_fixes_that_wait_for_the_turns_end(space):
    space.cli("init", "--preset", "ruff", "--host", "claude")
    runs = re.findall(r"runs .*/ruff'? (check --\w+|format)", space.cli("explain", "a.py"))
    assert runs == ["check --no", "check --fix", "format"]


def test_doctor_names_the_file_that_switches_an_agents_hooks_off(space):
    space.cli("init", "--preset", "python", "--host", "claude")
    space.put(space.home / ".claude/settings.json", {"disableAllHooks": True})
    assert "switched off in ~/.claude/settings.json" in space.cli("doctor", status=1)


def test_doctor_is_content_once_the_missing_tool_is_installed(space):
    space.put("pnpm-lock.yaml", "")
    assert "pnpm add --save-dev prettier" in space.cli("init", "--preset", "prettier", "--host", "claude")
    assert "1 problem." in space.cli("doctor", status=1)
    space.with_node_tools(rules=None)
    assert "All is well" in space.cli("doctor")
