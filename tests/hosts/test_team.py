"""What init, trust, doctor and uninstall do to the agents' files of a team."""

import json

import pytest

from blade_hooks.hosts import HOSTS
from tests.hosts.payloads import payload
from tests.hosts.test_registration import EARLIER
from tests.space import BIN, ROOT


@pytest.fixture
def team(space):
    space.env["PATH"] = f"{BIN}:/usr/bin:/bin"
    space.settings("true {file_path}", trust=False)
    return space


def events(path):
    return json.loads(path.read_text())["hooks"].keys()


@pytest.mark.parametrize("release", EARLIER)
def test_trust_upgrades_what_an_earlier_release_registered(team, release):
    names = [name for name in ("claude", "codex", "copilot", "opencode") if name in EARLIER[release]]
    written = {name: team.put(HOSTS[name].file, EARLIER[release][name]) for name in names}
    assert team.cli("doctor", status=1).count("an earlier release wrote") == len(names)
    assert ("Codex may ask again" in team.cli("trust")) == ("codex" in names)
    assert not any(HOSTS[name].outdated(path) for name, path in written.items())
    assert "All is well" in team.cli("doctor") and "agent" not in team.cli("trust")


def test_trust_writes_no_file_for_an_agent_that_the_user_lacks(team):
    team.put(HOSTS["gemini"].file, EARLIER["0.2.0"]["gemini"])
    team.cli("trust")
    assert not (team.home / ".gemini").exists()
    assert "init --user --host gemini" in team.cli("doctor", cwd=team.put("src/a", "").parent)
    (team.home / ".gemini").mkdir()
    assert "~/.gemini/settings.json, for when it starts in a subfolder" in team.cli("trust")


def test_the_user_hears_that_an_agent_cannot_be_sent_back(team):
    team.cli("init", "--host", "opencode")
    warning = "OpenCode cannot be sent back to work"
    team.settings(Stop="true", trust=False)
    assert warning not in team.cli("trust")
    team.settings(Stop={"run": "true", "block": True}, trust=False)
    assert warning in team.cli("trust") and warning in team.cli("doctor")


def test_an_extra_event_is_registered_when_a_rule_needs_it(team):
    team.cli("init", "--host", "gemini", "--host", "codex")
    gemini, codex = (team.root / HOSTS[name].file for name in ("gemini", "codex"))
    usual = {*events(gemini)}
    team.settings(UserPromptSubmit="true", BeforeModel="true", trust=False)
    assert "Gemini CLI does not send us BeforeAgent or BeforeModel" in team.cli("doctor", status=1)
    lack = "Codex has no BeforeModel event"
    assert lack in team.cli("trust") and lack in team.cli("doctor") and lack in team.cli("log")
    assert events(gemini) - usual == {"BeforeAgent", "BeforeModel"}
    assert "UserPromptSubmit" in events(codex) and "BeforeModel" not in events(codex)
    team.settings("true {file_path}")
    assert events(gemini) > usual  # A teammate's own rule may need them.
    team.cli("init", "--host", "gemini")
    assert events(gemini) == usual


@pytest.mark.parametrize("sent", [{"hook_event_name": "Teleport"}, {"hook_event_name": "PreToolUse"}, "?"])
def test_an_unknown_payload_blocks_nothing_and_is_shown_by_doctor(team, sent):
    team.cli("init", "--host", "claude")
    team.cli("trust")
    assert team.send(sent).stdout == ""
    assert f"a call from claude: {team.log()[-1]['reason']}" in team.cli("doctor")


def test_uninstall_leaves_what_the_team_has_committed_unless_asked(team):
    team.cli("init", "--host", "claude", "--host", "gemini", "--host", "opencode")
    team.git("add", "-A")
    team.git("commit", "-qm", "Set up")
    own = [team.root / ".claude/settings.local.json", team.home / ".gemini/settings.json"]
    assert all(path.exists() for path in own)
    assert "uninstall --project" in team.cli("uninstall")
    assert team.git("status", "--porcelain") == "" and not any(path.exists() for path in own)

    team.cli("init", "--user", "--host", "gemini")
    team.cli("uninstall", "--project")
    gone = team.git("ls-files", "--deleted").split()
    assert gone == [HOSTS[name].file for name in ("claude", "gemini", "opencode")] and own[1].exists()


def test_a_dry_run_writes_no_personal_file(team):
    assert "settings.local.json" in team.cli("init", "--host", "claude", "--dry-run")
    assert not (team.root / ".claude").exists() and ".claude" not in team.read(".git/info/exclude")


def test_the_claude_code_plugin_has_the_current_command():
    assert json.loads((ROOT / "plugin/hooks/hooks.json").read_text()) == HOSTS["claude"].plugin_hooks()


def test_only_our_own_plugin_gives_way_and_never_for_a_tool_call(root):
    HOSTS["claude"].register(root)

    def is_handled(stage, plugin):
        env = {"CLAUDE_PROJECT_DIR": str(root), "CLAUDE_PLUGIN_ROOT": str(plugin)}
        return bool(HOSTS["claude"].parse(payload("claude", stage), env, root))

    assert [is_handled(stage, ROOT / "plugin") for stage in ("stop", "pre")] == [False, True]
    assert is_handled("stop", root)
