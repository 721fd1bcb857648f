import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from blade_hooks.errors import Problem
from blade_hooks.hosts import HOSTS
from blade_hooks.system import paths
from tests.space import NODE_MODULES

PLUGINS = ("opencode", "kilo", "pi", "cline")
every_host = pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
json_hosts = pytest.mark.parametrize("name", sorted(HOSTS.keys() - {"kimi", "droid", *PLUGINS}))
EARLIER = {
    one: json.loads(Path(__file__).with_name(f"registered-{one}.json").read_text())
    for one in ("0.1.1", "0.2.0", "0.3.0")
}
CLAUDE, BLADE, KIMI = HOSTS["claude"], HOSTS["blade"], HOSTS["kimi"]
THEIRS = {"matcher": "Write", "hooks": [{"type": "command", "command": "their-hook"}]}


def put(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value, indent=2))
    return path


def hooks(path):
    return json.loads(path.read_text())["hooks"]


def unregister(host, root):
    found = (root and host.project_files(root)) or [host.settings_file(None)]
    return True in [host.remove_from(path, root or paths.home()) for path in found]


def script(path, body):
    put(path, f"#!/bin/sh\n{body}\n").chmod(0o755)


@every_host
@pytest.mark.parametrize("for_user", [False, True])
def test_registering_repeats_without_change_and_leaves_no_trace(host, for_user, root, home):
    level = None if for_user else root
    assert host.register(level, dry_run=True)
    assert not host.settings_file(level).exists()
    assert (host.serves(root), host.register(level), host.serves(root)) == (
        None,
        True,
        host.settings_file(level),
    )
    written = host.settings_file(level).read_text()
    assert str(home) not in written
    assert not host.register(level)
    assert host.settings_file(level).read_text() == written
    assert (unregister(host, level), unregister(host, level)) == (True, False)
    assert [*root.iterdir(), *home.iterdir()] == []


@pytest.mark.parametrize(
    ("name", "in_project", "in_home"),
    [
        ("claude", ".claude/settings.json", ".claude/settings.json"),
        ("codex", ".codex/hooks.json", ".codex/hooks.json"),
        ("copilot", ".github/hooks/blade-hooks.json", ".copilot/hooks/blade-hooks.json"),
        ("opencode", ".opencode/plugins/blade-hooks.js", ".config/opencode/plugins/blade-hooks.js"),
        ("zcode", ".zcode/config.json", ".zcode/cli/config.json"),
    ],
)
def test_where_hooks_live(name, in_project, in_home, root, home):
    assert [HOSTS[name].settings_file(level) for level in (root, None)] == [root / in_project, home / in_home]


@pytest.mark.parametrize(
    ("name", "variable", "file"),
    [("codex", "CODEX_HOME", "hooks.json"), ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json")],
)
def test_an_agent_home_can_be_moved(name, variable, file, root, monkeypatch):
    monkeypatch.setenv(variable, str(root))
    assert HOSTS[name].settings_file(None) == root / file


@json_hosts
def test_everything_else_in_the_file_is_kept(name, root):
    host = HOSTS[name]
    table = {event: [THEIRS] for event in (*host.events, *host.ends)}
    inner = {"enabled": True, "events": table} if name == "zcode" else {"enabled": True, **table}
    text = "// mine\n" + json.dumps({"version": 1, "theme": "dark", "hooks": inner}, indent=4) + "\n"
    path = put(host.settings_file(root), text)
    assert host.register(root)
    assert path.read_text().count("their-hook") == len(table)
    assert path.read_text().count("test -x ") == sum(len(host.entries(event)) for event in table)
    assert unregister(host, root)
    assert path.read_text() == text


@json_hosts
@pytest.mark.parametrize("text", ['{"hooks": []}', '{"hooks": {', "[]"])
def test_a_file_that_we_cannot_extend_is_named_and_left_alone(name, text, root):
    path = put(HOSTS[name].settings_file(root), text)
    with pytest.raises(Problem, match=path.name):
        HOSTS[name].register(root)
    assert (path.read_text(), HOSTS[name].serves(root)) == (text, None)


def test_an_event_that_is_not_a_list_is_refused(root):
    put(CLAUDE.settings_file(root), {"hooks": {"Stop": "true"}})
    with pytest.raises(Problem, match='"Stop" is not a list'):
        CLAUDE.register(root)


def test_a_stale_entry_is_replaced_and_its_neighbour_stays(root):
    stale = {"type": "command", "command": CLAUDE.command, "timeout": 5}
    path = put(
        CLAUDE.settings_file(root), {"hooks": {"Stop": [THEIRS | {"hooks": [stale, *THEIRS["hooks"]]}]}}
    )
    assert CLAUDE.register(root)
    assert hooks(path)["Stop"] == [THEIRS, {"hooks": [stale | {"timeout": 600}]}]


def test_a_current_entry_keeps_its_place(root):
    HOSTS["codex"].register(root)
    path = HOSTS["codex"].settings_file(root)
    put(path, {"hooks": {event: [*entries, THEIRS] for event, entries in hooks(path).items()}})
    assert not HOSTS["codex"].register(root)


def test_a_comment_or_a_link_keeps_an_emptied_file(root, home):
    commented, link = put(CLAUDE.settings_file(root), "// mine\n"), CLAUDE.settings_file(None)
    link.parent.mkdir()
    link.symlink_to(put(home / "dotfiles/claude.json", "{}"))
    for level in (root, None):
        assert CLAUDE.register(level)
        assert unregister(CLAUDE, level)
    assert ("// mine" in commented.read_text(), link.is_symlink(), link.read_text()) == (True, True, "{}")


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("gemini", '"timeout": 600000'),
        ("easycode", '"timeout": 600000'),
        ("copilot", '"timeoutSec": 600'),
        *((name, "timeout: 600000 ") for name in PLUGINS),
        ("kimi", "timeout = 600\n"),
        *((name, '"timeout": 600\n') for name in ("claude", "blade", "codex", "qwen", "cursor", "zcode")),
    ],
)
def test_the_time_out_is_in_the_agents_unit(name, entry, root):
    HOSTS[name].register(root)
    assert entry in HOSTS[name].settings_file(root).read_text()


@pytest.mark.parametrize(
    ("name", "file", "switch"),
    [
        ("claude", "settings.local.json", {"disableAllHooks": True}),
        ("qwen", "settings.json", {"disableAllHooks": True}),
        ("blade", "settings.local.json", {"disableAllHooks": True}),
        ("gemini", "settings.json", {"hooksConfig": {"enabled": False}}),
        ("droid", "settings.json", {"hooksDisabled": True}),
        *(
            ("gemini", "settings.json", {"hooksConfig": {"disabled": [entry["hooks"][0]["command"]]}})
            for entry in HOSTS["gemini"].entries("BeforeTool")
        ),
    ],
)
def test_hooks_that_the_agent_has_switched_off_do_not_count(name, file, switch, root):
    put(HOSTS[name].settings_file(root).with_name(file), switch)
    assert HOSTS[name].register(root)
    assert not HOSTS[name].serves(root)


@pytest.mark.parametrize(
    ("name", "file", "off", "on"),
    [
        ("claude", ".claude/settings.json", {"disableAllHooks": True}, {"disableAllHooks": False}),
        ("qwen", ".qwen/settings.json", {"disableAllHooks": True}, {"disableAllHooks": False}),
        ("gemini", ".gemini/settings.json", *({"hooksConfig": {"enabled": on}} for on in (False, True))),
        ("codex", ".codex/config.toml", *(f"[features]\nhooks = {on}\n" for on in ("false", "true"))),
    ],
)
def test_the_users_own_switch_counts_unless_the_project_overrides_it(name, file, off, on, root, home):
    put(home / file, off)
    HOSTS[name].register(root)
    assert (HOSTS[name].serves(root), HOSTS[name].switched_off(root)) == (None, home / file)
    put(root / file, on)
    HOSTS[name].register(root)
    assert HOSTS[name].serves(root)


def test_the_projects_switch_holds_in_a_subfolder_for_an_agent_that_looks_up(root, home):
    (root / ".git").mkdir()
    HOSTS["codex"].register(root)
    put(home / ".codex/config.toml", "[features]\nhooks = true\n")
    assert HOSTS["codex"].serves(root / "src")
    switch = put(root / ".codex/config.toml", "[features]\nhooks = false\n")
    assert (HOSTS["codex"].serves(root / "src"), HOSTS["codex"].switched_off(root / "src")) == (None, switch)


def test_copilots_switch_holds_for_its_own_file_alone(root):
    host = HOSTS["copilot"]
    for level in (root, None):
        host.register(level)
    for level, serving in ((root, host.settings_file(None)), (None, None)):
        put(path := host.settings_file(level), json.loads(path.read_text()) | {"disableAllHooks": True})
        assert host.serves(root) == serving


def test_an_agent_is_found_by_its_program_or_its_folder(root, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home / "bin"))
    script(home / "bin/codex", "")
    for folder in (root / ".gemini", root / ".github", home / ".config/opencode"):
        folder.mkdir(parents=True)
    assert [name for name, host in HOSTS.items() if host.found(root)] == ["gemini", "codex", "opencode"]


def put_previous(name, folder, release="0.1.1"):
    """The file that an earlier release wrote for this agent."""
    return put(HOSTS[name].settings_file(folder), EARLIER[release][name])


@pytest.mark.parametrize(("release", "name"), [(one, name) for one in EARLIER for name in EARLIER[one]])
@pytest.mark.parametrize("for_user", [False, True])
def test_an_earlier_releases_registration_serves_until_it_is_upgraded(release, name, for_user, root):
    host, level = HOSTS[name], None if for_user else root
    assert not host.outdated(host.settings_file(level))
    host.register(level)
    fresh = host.settings_file(level).read_text().split()
    path = put_previous(name, level, release)
    assert (host.serves(root), host.outdated(path)) == (path, True)
    assert host.register(level)
    assert (host.serves(root), host.outdated(path), path.read_text().split()) == (path, False, fresh)
    put_previous(name, level, release)
    assert (unregister(host, level), path.exists()) == (True, False)


def test_an_upgrade_moves_no_hook_of_the_users(root):
    path = put_previous("codex", root)
    put(path, {"hooks": {event: [THEIRS, *ours, THEIRS] for event, ours in hooks(path).items()}})
    HOSTS["codex"].register(root)
    assert hooks(path)["Stop"] == [THEIRS, HOSTS["codex"].entry("Stop"), THEIRS]


def test_geminis_switch_for_one_hook_holds_for_the_previous_command(root, home):
    (entry,) = hooks(put_previous("gemini", root))["AfterTool"]
    switch = put(
        home / ".gemini/settings.json", {"hooksConfig": {"disabled": [entry["hooks"][0]["command"]]}}
    )
    assert HOSTS["gemini"].switched_off(root) == switch
    HOSTS["gemini"].register(root)
    assert HOSTS["gemini"].serves(root)


@pytest.mark.parametrize(
    ("name", "added"),
    [
        *((name, {"SubagentStop"}) for name in ("claude", "qwen")),
        ("codex", {"SubagentStop", "SessionEnd"}),
        ("cursor", {"subagentStop"}),
    ],
)
def test_the_events_that_end_a_subagent_are_registered(name, added, root):
    before = hooks(path := put_previous(name, root))
    HOSTS[name].register(root)
    assert hooks(path).keys() - before.keys() == added


def test_blade_needs_its_switch_and_lists(root):
    BLADE.register(root)
    written = hooks(root / ".blade/settings.json")
    assert (written.pop("enabled"), {type(value) for value in written.values()}) == (True, {list})


@pytest.mark.parametrize(
    ("theirs", "message"),
    [({"PostToolUse": {"Write": "black {file_path}"}}, "crashes on"), ({"enabled": False}, "switched off")],
)
def test_blade_settings_that_need_the_user(theirs, message, root):
    put(root / ".blade/settings.json", {"hooks": theirs})
    with pytest.raises(Problem, match=message):
        BLADE.register(root)


@pytest.mark.parametrize("layer", ["local", "user"])
def test_blade_registration_joins_the_layer_whose_hooks_are_in_force(layer, root, home):
    theirs = {"enabled": True, "PreToolUse": [THEIRS], "PostToolUse": []}
    path = root / ".blade/settings.local.json" if layer == "local" else home / ".blade/settings.json"
    put(path, {"hooks": theirs})
    assert BLADE.register(root)
    assert (BLADE.settings_file(root), hooks(path)["PreToolUse"]) == (
        path,
        [THEIRS, BLADE.entry("PreToolUse")],
    )
    assert not (root / ".blade/settings.json").exists()
    assert unregister(BLADE, root if layer == "local" else None)
    assert hooks(path) == theirs


def test_blade_registration_hidden_by_a_stronger_layer_does_not_count(root):
    BLADE.register(None)
    BLADE.register(root)
    put(root / ".blade/settings.local.json", {"hooks": {"enabled": True}})
    assert not BLADE.serves(root)
    assert unregister(BLADE, root)
    assert not (root / ".blade/settings.json").exists()


@pytest.mark.parametrize(
    "text",
    [
        '# mine\nmodel = "k2"\n\n[providers.a]\nkey = "b"\n',
        '[[hooks]]\nevent = "Stop"  # mine\ncommand = "their-hook"\n\n[providers.a]\nkey = "b"\n',
        'hooks = [{ event = "Stop", command = "their-hook" }]\n',
    ],
)
def test_kimi_has_only_user_level_toml(text, root, home):
    path = put(home / ".kimi-code/config.toml", text)
    assert KIMI.register(root)
    ours = [
        hook["event"] for hook in tomllib.loads(path.read_text())["hooks"] if hook["command"] == KIMI.command
    ]
    assert ours == ["SessionStart", "PreToolUse", "PostToolUse", "Stop", "PostToolUseFailure", "SessionEnd"]
    assert unregister(KIMI, None)
    assert path.read_text() == text


@pytest.mark.parametrize("text", ["model = ", "[hooks]\na = 1\n"])
def test_kimi_settings_that_we_cannot_extend(text, home):
    path = put(home / ".kimi-code/config.toml", text)
    with pytest.raises(Problem, match=r"config\.toml"):
        KIMI.register(None)
    assert path.read_text() == text


def test_a_plugin_of_the_same_name_is_not_ours(root):
    path = put(HOSTS["opencode"].settings_file(root), "export const Mine = 1;\n")
    with pytest.raises(Problem, match="did not write"):
        HOSTS["opencode"].register(root)
    assert (unregister(HOSTS["opencode"], root), path.exists()) == (False, True)


@every_host
def test_extra_events_are_registered_only_when_asked_for_and_then_stay(host, root):
    path, usual = host.settings_file(root), {*host.events, *host.ends}
    host.register(root)
    assert host.written(path).keys() == usual
    assert host.update(path, host.extras) and not host.register(root) and not host.outdated(path)
    assert host.written(path).keys() == usual | host.extras.keys()
    assert host.update(path, ()) and host.written(path).keys() == usual


@pytest.mark.parametrize("file", ["hooks.json", "hooks/hooks.json", "settings.json"])
def test_droid_registration_joins_the_file_in_use_so_as_to_hide_no_hook(file, root):
    table = {"Stop": [THEIRS]}
    path = put(root / ".factory" / file, theirs := {"hooks": table} if file == "settings.json" else table)
    assert HOSTS["droid"].register(root) and HOSTS["droid"].serves(root) == path
    assert [*(root / ".factory").rglob("*.json")] == [path] and "their-hook" in path.read_text()
    assert unregister(HOSTS["droid"], root) and json.loads(path.read_text()) == theirs


def test_droid_hooks_in_two_files_need_the_user(root):
    put(root / ".factory/hooks.json", {"PreToolUse": [THEIRS]})
    put(root / ".factory/settings.json", {"hooks": {"Stop": [THEIRS]}})
    with pytest.raises(Problem, match="would hide the Stop hooks"):
        HOSTS["droid"].register(root)


def plugins_in(root):
    for name in PLUGINS:
        HOSTS[name].update(HOSTS[name].settings_file(root), HOSTS[name].extras)
    return [HOSTS[name].settings_file(root) for name in PLUGINS]


@pytest.mark.parametrize(
    "formatter",
    [
        "prettier --write --no-semi --single-quote --use-tabs --print-width 40 --arrow-parens avoid",
        "biome check --write",
    ],
)
def test_a_plugin_is_still_current_after_the_projects_formatter(formatter, root):
    written = plugins_in(root)
    before, (program, *flags) = [path.read_text() for path in written], formatter.split()
    subprocess.run([NODE_MODULES / ".bin" / program, *flags, *written], cwd=root, check=True)
    for name, path, text in zip(PLUGINS, written, before, strict=True):
        assert path.read_text() != text and not HOSTS[name].outdated(path)
        path.write_text(path.read_text()[:-200])
        assert HOSTS[name].outdated(path)


@pytest.mark.parametrize("rules", [{}, {"no-undef": 2, "no-ternary": 2, "no-empty-function": 2}])
def test_eslint_has_nothing_to_say_of_a_plugin(rules, root):
    put(root / "eslint.config.mjs", f"export default [{json.dumps({'rules': rules})}];")
    subprocess.run(
        [NODE_MODULES / ".bin/eslint", "--max-warnings=0", *plugins_in(root)], cwd=root, check=True
    )


def test_a_personal_rule_leaves_the_teams_files_alone(space):
    space.cli("init", "--preset", "python", "--host", "claude,codex,gemini")
    space.git("add", "-A")
    space.git("commit", "-qm", "x")
    space.settings(file=".blade-hooks/settings.local.json", UserPromptSubmit="echo hi")
    assert space.git("status", "--porcelain") == ""
    assert "UserPromptSubmit" in space.read(".claude/settings.local.json")
    assert "init --user --host codex" in space.cli("doctor", status=1)
