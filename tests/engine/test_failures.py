"""A failure never blocks, never damages, and is never silent."""

import json
import os
import signal
import time

import pytest

from blade_hooks import hook
from blade_hooks.engine import events, runner
from blade_hooks.system import process
from tests.space import BIN, MESSY, PYTHON_RULE, TIDY, Space, alive, wait_for


@pytest.mark.parametrize(
    ("template", "outcome"),
    [
        (": > {file_path}; exit 1", "failed"),
        ("tr a b < {file_path} > {file_path}", "failed"),
        ("rm {file_path}; exit 1", "failed"),
        ("echo half > {file_path}; kill -9 $$", "failed"),
        ("""sh -c 'echo half > "$1"; kill -SEGV $$' sh {file_path}; exit $?""", "failed"),
        ("echo half > {file_path}; sleep 30", "timeout"),
        ("echo half > {file_path}; yes", "failed"),
    ],
)
def test_the_agents_text_is_back(either, template, outcome):
    either.settings({"run": template, "timeout": 500 if outcome == "timeout" else 20000})
    assert either.write("a.txt", "the agent's text\n").user
    assert either.read("a.txt") == "the agent's text\n"
    assert either.outcomes() == [outcome]


def test_a_restore_undoes_one_item_and_keeps_what_it_replaced(space):
    space.settings([PYTHON_RULE, "echo mine > {file_path}; kill $$", "echo '# last' >> {file_path}"])
    space.write("a.py", MESSY)
    assert space.read("a.py") == TIDY + "# last\n"
    (kept,) = space.runtime.glob("*/rescued-*")
    assert kept.read_text() == "mine\n" and str(kept) in space.log()[1]["reason"]


def test_a_plain_failure_keeps_what_was_done_and_the_model_hears_it(space):
    space.settings("echo fixed > {file_path}; echo 'one problem remains' >&2; exit 3")
    reply = space.write("a.txt", "x\n")
    assert space.read("a.txt") == "fixed\n" and "one problem remains" in reply.model
    assert (space.log()[0]["exit"], space.log()[0]["output"]) == (3, "one problem remains")


@pytest.mark.parametrize("script", ["echo half; kill -9 $$", "exit 0", "echo garbage; exit 2"])
def test_a_known_tool_that_crashes_or_prints_nothing_changes_nothing(space, script):
    space.put(".venv/bin/black", f"#!/bin/sh\n{script}\n", True)
    space.settings("black {file_path}")
    space.write("a.py", MESSY)
    assert space.read("a.py") == MESSY


@pytest.mark.parametrize(
    "template",
    [
        "sleep 60 & echo $! > pid; wait",
        "sleep 60 & echo $! > pid",
        "trap '' TERM; sleep 60 & echo $! > pid; wait",
        "timeout 60 sh -c 'echo $$ > pid; exec sleep 60'; true",
        "exec >/dev/null 2>&1; sleep 60 & echo $! > pid; wait",
    ],
)
def test_a_timeout_ends_everything(either, template):
    either.settings(template, timeout=700)
    started = time.monotonic()
    assert "timed out after 700 ms" in either.write("a.txt", "x").user
    assert time.monotonic() - started < 30
    assert not alive(int(either.read("pid")))


def test_a_command_that_waits_on_stdin_gets_the_event_and_its_end(space):
    space.settings("cat > seen; cat >> seen")
    space.write("a.txt", 'one "two"\n')
    (line,) = space.read("seen").splitlines(keepends=True)
    seen = json.loads(line)
    assert line.endswith("\n") and seen["session_id"] == "one"
    assert seen["content"] == seen["tool_input"]["content"] == 'one "two"\n'


def test_a_hook_that_is_ended_takes_its_command_along_and_restores(space):
    space.settings("echo half > {file_path}; echo $PPID $$ > pids; sleep 60")
    child = space.start(space.written("a.txt", "whole\n"))
    ours, theirs = wait_for(lambda: (space.root / "pids").exists() and space.read("pids").split())
    os.kill(int(ours), signal.SIGTERM)
    space.finish(child)
    assert space.read("a.txt") == "whole\n" and not alive(theirs)


def test_a_formatter_that_runs_beside_a_linter_is_taken_along_too(space):
    space.put(".venv/bin/black", "#!/bin/sh\necho $PPID $$ > pids; sleep 60\n", True)
    space.settings(
        [{"run": run, "scope": "edited"} for run in ("ruff check --fix {file_path}", "black {file_path}")]
    )
    child = space.start(space.written("a.py", "a=1\n"))
    ours, theirs = wait_for(lambda: (space.root / "pids").exists() and space.read("pids").split())
    os.kill(int(ours), signal.SIGTERM)
    wait_for(lambda: not alive(theirs))
    space.finish(child)
    assert space.read("a.py") == "a=1\n"


def test_a_command_is_taken_along_even_if_it_was_only_just_starting(tmp_path, monkeypatch):
    start, started = process.start, []

    def interrupted(*args):
        started.append(start(*args))
        signal.raise_signal(signal.SIGINT)
        return started[0]

    monkeypatch.setattr(process, "start", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            process.ask(["sleep", "60"], tmp_path, os.environ)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert not alive(started[0].pid)


def test_a_racing_writer_wins(space):
    script = '#!/bin/sh\n[ -e raced ] || { touch raced; echo "newer" > a.py; }\nsed s/^/#/\n'
    space.put(".venv/bin/black", script, True)
    space.settings("black {file_path}")
    space.write("a.py", "older\n")
    assert space.read("a.py") == "#newer\n"


def test_work_on_one_file_is_serialised(either):
    either.settings("mkdir busy && sleep 0.1 && rmdir busy")
    payloads = [either.written("a.txt", "x") for _ in range(4)]
    for child in [either.start(payload) for payload in payloads]:
        either.finish(child)
    assert either.outcomes() == ["ok"] * 4


@pytest.mark.parametrize("template", ["no-such-program {file_path}", "true; no-such-program {file_path}"])
def test_a_missing_command_is_told_once(space, template):
    space.settings(template)
    assert "no-such-program not found" in space.write("a.txt", "x").user
    assert space.write("b.txt", "x").stdout == ""
    assert [entry["exit"] for entry in space.log()] == [127, 127]


@pytest.mark.parametrize(
    "payload",
    [
        "",
        "{",
        "[]",
        "null",
        "\udcff",
        "[" * 100_000,
        '{"hook_event_name": "PostToolUse", "tool_name": "Write"}',
    ],
    ids=range(7),
)
def test_a_broken_payload_is_logged(either, payload):
    either.settings(PYTHON_RULE)
    assert "blade-hooks: " in either.send(payload).stderr
    assert either.outcomes() == ["error"]


@pytest.mark.parametrize(
    ("template", "content", "reason"),
    [
        ("touch ran; echo {content}", "a\0b", "holds a NUL"),
        ("touch ran {content}", "a" * 140_000, "too large for a program's argument"),
        ("touch ran; echo {command}", "a", "this event has no {command}"),
    ],
    ids=["nul", "large", "lacking"],
)
def test_a_value_that_cannot_be_passed_stops_the_rule(space, template, content, reason):
    space.settings(template)
    space.write("a.txt", content)
    assert reason in space.log()[0]["reason"] and not (space.root / "ran").exists()


def test_an_unwritable_log_is_told_to_the_user_once(either):
    either.settings(PYTHON_RULE)
    either.log_file.mkdir()
    assert "cannot write the log" in either.write("a.py", MESSY).user
    assert not either.write("b.py", MESSY).user
    assert either.read("a.py") == either.read("b.py") == TIDY


def test_a_bug_of_ours_is_logged_without_its_message(space, monkeypatch):
    monkeypatch.setenv("HOME", str(space.home))
    monkeypatch.setattr(events, "handle", lambda *_: {}["a secret"])
    payload = json.dumps(space.written("a.py", "x")).encode()
    out, _ = hook.respond([], "/", payload, hook.new_effects(space.env))
    assert "internal error, KeyError" in json.loads(out)["systemMessage"]
    assert space.outcomes() == ["error"] and "secret" not in space.log_file.read_text()


def test_a_bug_of_ours_in_an_earlier_rule_does_not_lift_a_guard(space, monkeypatch):
    space.settings(pre={"Bash": ["true", {"run": "exit 1", "block": True}]})
    monkeypatch.setenv("HOME", str(space.home))
    monkeypatch.setattr(runner, "run", lambda *_: {}["a secret"])
    payload = json.dumps(space.payload("PreToolUse", "Bash", command="ls")).encode()
    out, _ = hook.respond([], "/", payload, hook.new_effects(space.env))
    assert json.loads(out)["hookSpecificOutput"]["permissionDecision"] == "deny" and "secret" not in out


def test_a_command_that_the_locale_cannot_spell_fails_without_a_traceback(space):
    space.settings("/bin/echo ✓")
    ascii_only = {"LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "LANG=C.UTF-8" in space.cli("run", space.put("a", "x"), env=ascii_only, status=1)


def test_a_file_that_was_read_half_written_is_read_again(space):
    finish = 'grep -q 1 a.py || echo "1]" >> a.py'  # as a slow writer would, while black has the first half
    space.put(".venv/bin/black", f'#!/bin/sh\n{finish}\nexec "{BIN}/black" "$@"\n', executable=True)
    space.settings("black {file_path}")
    assert "syntax error" not in space.write("a.py", "x=[").model
    assert (space.read("a.py"), space.outcomes()) == ("x = [1]\n", ["changed"])


def test_a_deleted_working_directory(either):
    either.settings(PYTHON_RULE)
    payload = either.written("a.py", MESSY, cwd=either.root / "gone")
    script = "mkdir gone && cd gone && rmdir ../gone && blade-hooks hook"
    done = either.sh("sh", "-c", script, stdin=json.dumps(payload))
    assert (done.returncode, either.read("a.py")) == (0, TIDY)


@pytest.mark.parametrize("home", ["/nowhere/at/all", "/dev/null"])
def test_without_a_home_nothing_is_approved_and_the_user_is_told(space, home):
    space.settings(PYTHON_RULE)
    space.session = os.urandom(8).hex()  # what such a HOME remembers outlives the test
    reply = space.write("a.py", MESSY, env={"HOME": home.replace("/nowhere", "/proc/nowhere")})
    assert "blade-hooks trust" in reply.user and space.read("a.py") == MESSY


def test_a_very_long_home(tmp_path):
    space = Space(tmp_path, server=True, home="/".join(["long home " * 20] * 5))
    try:
        space.settings(PYTHON_RULE)
        space.write("a.py", MESSY)
        assert space.read("a.py") == TIDY and space.server()["calls"] == 1
    finally:
        space.close()


def test_a_failed_tool_call_runs_no_rule(space):
    space.settings({"*": "touch ran"})
    space.send(space.written("a.txt", "x") | {"hook_event_name": "PostToolUseFailure"})
    assert not (space.root / "ran").exists()


def test_an_event_that_arrives_twice_runs_once(either):
    either.settings("echo x >> count; echo y >> {file_path}")
    payload = either.written("a.txt", "x\n")
    for child in [either.start(payload) for _ in range(2)]:
        either.finish(child)
    assert either.read("count") == "x\n"
    either.send(either.written("a.txt", "x\n"))
    assert either.read("count") == "x\nx\n"


def test_files_over_the_limit_are_refused_with_the_limit(space):
    space.settings(PYTHON_RULE)
    payload = space.written("a.py", "x=1\n")
    os.truncate(space.root / "a.py", 17 * 1024 * 1024)
    assert "over the limit of 16 MiB" in space.send(payload).user
    assert "over the limit of 64 MiB" in space.send(" " * (65 * 1024 * 1024)).stderr


def test_a_message_waits_until_the_agent_can_pass_it_on(space):
    space.settings(pre={"Bash": "no-such-program"})
    call = {
        "project_dir": str(space.root),
        "hook_execution_id": "x",
        "tool_name": "Bash",
        "tool_input": {"command": "ls"},
    }
    assert space.send(call | {"hook_event_name": "PreToolUse"}, "blade").stdout == ""
    assert (
        "no-such-program not found" in space.send(call | {"hook_event_name": "PostToolUse"}, "blade").stdout
    )
