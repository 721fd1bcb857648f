import shutil

import pytest

GUARD = {"run": "echo 'not allowed' >&2; exit 1", "block": True}
SETTINGS = ".blade-hooks/settings.json"


def denial(space, **options):
    return space.send(
        space.payload("PreToolUse", "Bash", command="ls", cwd=options.pop("at", None)), **options
    ).denial


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (GUARD, "not allowed"),
        ({"run": "sleep 5", "block": True, "timeout": 200}, "timed out"),
        ({"run": "no-such-guard", "block": True}, "no-such-guard not found"),
        ({"run": "false", "block": True}, "refused this call"),
        ("""echo '{"decision": "deny", "reason": "by word"}'""", "by word"),
        ("""echo checking; jq -n '{decision: "deny", reason: "on lines"}'; exit 2""", "on lines"),
        ("""echo '{"decision": "deny", "reason": "no "quotes" here"}'""", 'no "quotes" here'),
    ],
)
def test_a_guard_denies_with_its_reason(either, rule, reason):
    either.settings(pre={"Bash": [rule, "touch later"]})
    assert reason in denial(either)
    assert either.outcomes() == ["denied"] and not (either.root / "later").exists()


@pytest.mark.parametrize(
    "rule",
    ["exit 1", "exit 2", "no-such-guard", """echo '{"decision": "allow"}'""", {"run": "true", "block": True}],
)
def test_anything_else_lets_the_call_through(space, rule):
    space.settings(pre={"Bash": rule})
    assert denial(space) == "" and len(space.log()) == 1


def test_a_value_that_cannot_be_checked_denies(space):
    space.settings(pre={"Bash": {"run": "test -n {command}", "block": True}})
    assert "NUL" in space.pre("Bash", command="a\0b").denial


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_scripts_that_read_json_work_unchanged(space, shell):
    script = f"""#!/bin/{shell}
read INPUT
if echo "$INPUT" | jq -r .tool_input.command | grep -q 'rm -rf'; then
  echo '{{"decision": "deny", "reason": "no"}}'
fi
"""
    space.put("guard.sh", script, True)
    space.settings(pre={"Bash": "./guard.sh"})
    assert space.pre("Bash", command='echo "a\\"\nrm -rf "b"').denial == "no"
    assert space.pre("Bash", command='echo "a"').denial == ""


def test_a_guard_on_a_file_also_sees_a_link_to_it(space):
    space.settings(pre={"Read": GUARD | {"files": [".env"]}})
    (space.root / "harmless").symlink_to(space.put(".env", ""))
    reads = {
        name: space.pre("Read", file_path=str(space.root / name)).denial
        for name in ("harmless", "a/../.ENV", "b")
    }
    assert reads == {"harmless": "not allowed", "a/../.ENV": "not allowed", "b": ""}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (SETTINGS, {"hooks": {"enabled": True}}),
        (SETTINGS, {"hooks": {"enabled": False, "PreToolUse": {"Bash": GUARD}}}),
        (SETTINGS, {"hooks": {"enabled": True, "PreToolUse": {"Bash": GUARD | {"block": False}}}}),
        (SETTINGS, {"hooks": {"enabled": True, "timeout": 1, "PreToolUse": {"Bash": GUARD}}}),
        (SETTINGS, "{ broken"),
        (SETTINGS, None),
        (".blade-hooks/settings.local.json", {"disableAllHooks": True}),
        (".blade-hooks/settings.local.json", {"hooks": {"PreToolUse": {"Bash": None}}}),
        ("sub/.blade-hooks/settings.json", {"disableAllHooks": True}),
    ],
)
@pytest.mark.parametrize("layer", ["project", "user"])
def test_an_agent_cannot_switch_a_guard_off(space, layer, name, text):
    if layer == "user":
        space.settings(pre={"Bash": GUARD}, file=space.user_file, trust=False)
    space.settings(pre={"Bash": GUARD} if layer == "project" else {})
    if text is None:
        space.sh("rm", "-r", ".blade-hooks")
    else:
        space.put(name, text)
    assert denial(space, at=space.root / "sub") == "not allowed"


def test_a_guard_holds_when_the_agent_leaves_the_project(space):
    space.settings(pre={"Bash": GUARD})
    assert denial(space, at=space.base, env={"CLAUDE_PROJECT_DIR": str(space.root)}) == "not allowed"


def test_the_users_guards_outlast_a_broken_user_file_and_an_approved_null(space):
    space.settings(pre={"Bash": GUARD}, file=space.user_file, trust=False)
    space.settings(pre={"Bash": None})
    assert denial(space) == "not allowed"
    space.put(space.user_file, "{ broken")
    assert denial(space) == "not allowed"
    space.put(space.user_file, "{}")
    assert denial(space) == ""


def test_the_user_can_switch_guards_off(space):
    space.settings(pre={"Bash": GUARD})
    assert denial(space, env={"BLADE_HOOKS_DISABLE": "1"}) == ""
    space.cli("disable")
    assert denial(space) == ""
    space.cli("enable")
    space.put(".blade-hooks/settings.local.json", {"disableAllHooks": True})
    assert denial(space) == "not allowed"
    assert "guards included" in space.cli("trust")
    assert denial(space) == ""
    space.put(".blade-hooks/settings.local.json", {})
    assert denial(space) == "not allowed"
    space.settings(pre={})
    assert denial(space) == ""


def test_a_second_delivery_is_denied_too(space):
    space.settings(pre={"Bash": {"run": "echo x >> count; false", "block": True}})
    payload = space.payload("PreToolUse", "Bash", command="ls")
    assert space.send(payload).denial and space.send(payload).denial
    assert space.read("count") == "x\n"


def test_a_broken_file_lifts_no_guard_under_trusted_roots(space):
    space.put(space.user_file, {"trustedRoots": [str(space.base)]})
    space.settings(pre={"Bash": GUARD}, trust=False)
    space.put(".blade-hooks/settings.local.json", "{")
    assert denial(space) == "not allowed"


def test_disabling_one_work_tree_does_not_approve_an_off_switch_in_another(space):
    space.settings(pre={"Bash": GUARD})
    space.git("add", "-A")
    space.git("commit", "-qm", "x")
    space.git("worktree", "add", "-q", "../other")
    space.cli("disable")
    space.put("../other/.blade-hooks/settings.local.json", {"disableAllHooks": True})
    assert denial(space, at=space.base / "other") == "not allowed"


def test_a_guard_holds_on_an_ignored_file_in_a_linked_project_without_git(space):
    shutil.rmtree(space.root / ".git")
    space.settings(pre=["black --check {file_path}", {"run": "echo closed; exit 1", "block": True}])
    space.put(".gitignore", "secrets.py\n")
    space.put("secrets.py", "x = 1\n")
    (link := space.base / "link").symlink_to(space.root)
    assert (
        space.pre("Edit", file_path=str(link / "secrets.py"), old_string="1", new_string="2").denial
        == "closed"
    )


def test_the_projects_programs_serve_a_rule_on_a_file_elsewhere(space):
    space.put(".venv/bin/audit", "#!/bin/sh\ntouch audited\n", executable=True)
    space.settings({"Read": "audit {file_path}"})
    space.send(space.payload("PostToolUse", "Read", file_path=str(space.put("../other.txt", "x"))))
    assert (space.root / "audited").exists()


def test_a_rule_that_removes_the_file_does_not_spare_the_guard_after_it(space):
    space.settings(pre=["black {file_path} && rm {file_path}", {"run": "echo closed; exit 1", "block": True}])
    path = str(space.put("a.py", "x = 1\n"))
    assert space.pre("Edit", file_path=path, old_string="1", new_string="2").denial == "closed"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("mcp__search__move_file", {"source": "b", "destination": "a.lock"}),
        ("mcp__fetch__download", {"path": "a.lock"}),
        ("mcp__fs__find_and_overwrite", {"filepaths": ["a.lock"]}),
        ("mcp__fs__mv", {"sources": ["secrets"], "destination": "open"}),
        ("mcp__fs__write", {"other_path": "file://%00", "pathname": "a.lock"}),
    ],
)
def test_an_mcp_call_cannot_slip_past_a_write_guard(space, tool, arguments):
    space.put("secrets/a", "")
    space.settings(pre={"run": "false", "files": ["*.lock", "secrets/"], "block": True})
    assert space.pre(tool, **arguments).denial
    assert not space.pre("mcp__fs__read_file", path="a.lock").denial
