"""Events that an agent's shell skips, and the guards that it must never skip."""

import json
import os
import re
import shutil
import time

import pytest

from blade_hooks.engine import tree
from blade_hooks.hosts import HOSTS
from blade_hooks.model import Phase
from blade_hooks.system import paths
from tests.space import MESSY, PYTHON_RULE, TIDY, Reply, Space

GUARD = {"run": "echo refused; exit 1", "block": True}


def send(space, payload, shell="/bin/sh", **env):
    command, variables = space.as_claude(payload)
    env = variables | {"BLADE_HOOKS_DEBUG": "hooks"} | env
    return Reply(space.sh(shell, "-c", command, stdin=json.dumps(payload), env=env))


def before_edit(space, path="a.py", **options):
    path = str(space.root / path)
    return send(space, space.payload("PreToolUse", "Edit", file_path=path, old_string="a"), **options)


def is_skipped(reply):
    """An event that reaches us leaves a trace."""
    return not reply.stderr


def begin(space):
    """Start the session, as if the last approval were a minute old."""
    os.utime(space.home / paths.APPROVALS, (time.time() - 60,) * 2)
    send(space, space.payload("SessionStart"))


def put_user_settings(space, **hooks):
    space.user_file.parent.mkdir(parents=True, exist_ok=True)
    space.user_file.write_text(json.dumps({"hooks": {"enabled": True, **hooks}}))


@pytest.fixture
def marked(space):
    space.settings(PYTHON_RULE, pre={"Bash": GUARD | {"run": "! grep -q forbidden"}})
    begin(space)
    assert is_skipped(before_edit(space))
    return space


@pytest.fixture
def elsewhere(space):
    """Another project of the same user."""
    other = Space(space.base / "other")
    other.env, other.home = space.env, space.home
    return other


def test_only_idle_events_are_skipped(marked):
    tools = ("Edit", "Write", "Read", "Grep", "Bash", "NotebookEdit", "MultiEdit", "mcp__files__Edit")
    given = {"file_path": str(marked.root / "b.txt"), "notebook_path": "b.ipynb", "command": "ls"}
    skipped = {
        event: [tool for tool in tools if is_skipped(send(marked, marked.payload(event, tool, **given)))]
        for event in ("PreToolUse", "PostToolUse")
    }
    assert skipped == {"PreToolUse": ["Edit", "Write", "Grep"], "PostToolUse": ["Read", "Grep"]}
    assert send(marked, marked.payload("PreToolUse", "Bash", command="forbidden")).denial
    send(marked, marked.written("a.py", MESSY))
    assert marked.read("a.py") == TIDY


def test_each_tool_matches_exactly_one_entry():
    tools = [*HOSTS["claude"].tools, "Glob", "Agent", "TodoWrite", "Editor", "mcp__a__Write", "Shell", ""]
    for event in ("PreToolUse", "PostToolUse"):
        others, listed = (entry["matcher"] for entry in HOSTS["claude"].entries(event))
        # Claude Code takes a matcher of only names and "|" as a list of whole names.
        for matches in (re.search, re.fullmatch):
            assert all(bool(matches(others, tool)) != (tool in listed.split("|")) for tool in tools)


@pytest.mark.parametrize("host", ["gemini", "qwen"])
def test_an_agent_whose_matcher_is_always_a_pattern(marked, host):
    (before,) = (name for name, phase in HOSTS[host].events.items() if phase is Phase.PRE)
    usual, short = HOSTS[host].entries(before)
    for tool in [*HOSTS[host].tools, "glob", "mcp_files_write_file", "write_file_2", ""]:
        assert bool(re.search(usual["matcher"], tool)) != bool(re.search(short["matcher"], tool))
    assert not re.search(short["matcher"], "mcp_files_write_file")
    # An older version sets no variable. The folder of marks must not pass for a mark then.
    os.utime(marked.home / paths.MARKS, ns=((marked.home / paths.APPROVALS).stat().st_mtime_ns,) * 2)
    payload = json.dumps(marked.payload(before, "write_file", file_path="a.py", content=""))
    env = {"BLADE_HOOKS_DEBUG": "hooks"}
    assert marked.sh("bash", "-c", short["hooks"][0]["command"], stdin=payload, env=env).stderr


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
@pytest.mark.parametrize("where", ["project", "another project", "new user file", "old user file"])
def test_a_guard_holds_from_the_moment_that_it_is_added(marked, elsewhere, where, shell):
    path, shell = "a.py", shutil.which(shell)
    if where == "old user file":
        put_user_settings(marked, PostToolUse={"Edit": "true".ljust(100)})
        begin(marked)
    assert is_skipped(before_edit(marked, shell=shell))
    if where == "project":
        marked.settings(pre=GUARD)
    elif where == "another project":
        elsewhere.settings(pre=GUARD)
        path = elsewhere.root / "a.py"
    else:
        put_user_settings(marked, PreToolUse={"Edit": GUARD})
        os.utime(marked.user_file, (0, 0))  # as after `cp -p`, or from a store of dotfiles
    assert before_edit(marked, path, shell=shell).denial == "refused"
    begin(marked)
    assert before_edit(marked, path, shell=shell).denial == "refused"


def test_an_approved_rule_that_comes_back_with_a_branch_is_not_missed(marked, elsewhere):
    deny = """echo '{"decision": "deny", "reason": "refused"}'"""
    elsewhere.settings(pre=deny)
    elsewhere.settings(PYTHON_RULE, trust=False)
    begin(marked)
    elsewhere.settings(pre=deny, trust=False)
    assert before_edit(marked, elsewhere.root / "a.py").denial == "refused"


@pytest.mark.parametrize("rule", [None, "true", GUARD], ids=["none", "plain", "guard"])
def test_an_approval_from_an_earlier_release_is_judged_by_its_settings(marked, elsewhere, rule):
    elsewhere.settings(PYTHON_RULE, pre=rule)
    stored = marked.home / paths.APPROVALS / f"{paths.digest(str(elsewhere.root))}.json"
    fields = json.loads(stored.read_text())
    assert [*fields] == ["version", "root", "rules", "guards", "tools", "on", "off"]  # which 0.3 can read
    stored.write_text(json.dumps(fields | {"rules": [one for one in fields["rules"] if " " not in one]}))
    begin(marked)
    assert is_skipped(before_edit(marked)) == (rule is None)


def test_nothing_is_skipped_where_guards_need_no_approval(marked, elsewhere):
    marked.user_file.parent.mkdir(parents=True, exist_ok=True)
    marked.user_file.write_text(json.dumps({"trustedRoots": [str(elsewhere.root)]}))
    begin(marked)
    elsewhere.settings(pre=GUARD, trust=False)
    assert before_edit(marked, elsewhere.root / "a.py").denial == "refused"


@pytest.mark.parametrize("folder", [".", "sub"])
def test_a_guard_that_is_not_approved_is_reported_after_the_first_edit(marked, folder):
    marked.settings(pre=GUARD, trust=False, file=f"{folder}/.blade-hooks/settings.json")
    assert "not approved" in send(marked, marked.written(f"{folder}/a.txt", "a")).user
    send(marked, marked.written("b.txt", "b"))
    assert not is_skipped(before_edit(marked))


def test_a_guard_holds_when_its_approval_comes_back_from_a_backup(marked, elsewhere):
    approvals = marked.home / paths.APPROVALS
    elsewhere.settings(pre=GUARD)
    os.utime(approvals, (1000, 1000))
    shutil.copytree(approvals, marked.base / "backup")
    elsewhere.cli("trust", "--revoke")
    begin(marked)
    assert is_skipped(before_edit(marked))
    shutil.copytree(marked.base / "backup", approvals, dirs_exist_ok=True)
    assert before_edit(marked, elsewhere.root / "a.py").denial == "refused"


def test_a_rule_after_a_read_runs(marked):
    marked.settings({"Read": "touch seen"})
    begin(marked)
    send(marked, marked.payload("PostToolUse", "Read", file_path=str(marked.root / "a.py")))
    assert (marked.root / "seen").exists()


def test_a_fresh_approval_gets_no_mark_as_its_time_cannot_show_the_next(space):
    space.settings(PYTHON_RULE)
    os.utime(space.home / paths.APPROVALS, (time.time() + 30,) * 2)
    send(space, space.payload("SessionStart"))
    assert not is_skipped(before_edit(space))


def test_another_session_and_an_agent_started_by_claude_code_skip_nothing(marked):
    assert not is_skipped(before_edit(marked, CLAUDE_CODE_SESSION_ID="two"))
    payload = marked.payload("PreToolUse", "Edit", file_path="a.py")
    command, variables = marked.as_claude(payload)
    env = variables | {"BLADE_HOOKS_DEBUG": "hooks"}
    assert marked.sh("sh", "-c", 'sh -c "$0"; :', command, stdin=json.dumps(payload), env=env).stderr


def test_in_a_large_repository_a_shell_calls_write_is_laid_out_though_an_edit_follows(space):
    for number in range(tree.SMALL + 1):
        space.put(f"many/{number}.txt", "")
    space.put("a.py", "a = 1\n")
    space.put("make.sh", "echo 'b=2' >> a.py\n")
    space.settings({"run": "black {file_path}", "scope": "edited"})
    space.git("add", "-A")
    space.git("commit", "-qm", "All")
    begin(space)
    send(space, space.payload("PreToolUse", "Bash", command="sh make.sh"))
    space.sh("sh", "make.sh")
    send(space, space.payload("PostToolUse", "Bash", command="sh make.sh"))
    assert not is_skipped(before_edit(space))
    send(space, space.edited("a.py", "a = 1", "a=3"))
    assert is_skipped(before_edit(space))
    send(space, space.payload("Stop"))
    assert space.read("a.py") == "a = 3\nb = 2\n"
