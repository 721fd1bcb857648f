import json
import os
import re
import sys

import pytest

from blade_hooks.config.layers import listed
from blade_hooks.hosts import HOSTS
from tests.space import BIN, MESSY, PYTHON_RULE, ROOT, TIDY

SETTINGS = ".blade-hooks/settings.json"


def runs(space):
    post = json.loads(space.read(SETTINGS))["hooks"]["PostToolUse"]
    return {
        key: [rule if isinstance(rule, str) else rule["run"] for rule in listed(rules)]
        for key, rules in post.items()
    }


def snapshot(space):
    found = (path for path in space.base.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path: path.read_bytes() for path in found if not {"log.jsonl", ".cache", "go"} & set(path.parts)}


def test_the_main_job(either):
    said = either.cli("init", "--preset", "python", "--host", "claude")
    assert re.search(r"scratch_\w+\.py was formatted in \d+ ms", said) and '+ x = {"a": 1}' in said
    assert not list(either.root.glob("*.py")) and str(either.base) not in either.read(".claude/settings.json")
    either.write("a.py", MESSY, env={"PATH": "/usr/bin:/bin"})
    assert either.read("a.py") == TIDY


def test_presets_combine_and_a_second_init_adds_or_changes_nothing(space):
    space.cli("init", "--preset", "black", "--host", "claude")
    space.cli("init", "--preset", "Python", "--preset", "go", "--preset", "isort", "--host", "claude")
    assert runs(space) == {"Write|Edit": ["isort {file_path}", "black {file_path}", "gofmt -w {file_path}"]}
    before = snapshot(space)
    space.cli("init", "--preset", "python,go", "--host", "claude")
    assert snapshot(space) == before
    space.write("a.py", MESSY)
    assert space.read("a.py") == TIDY


def test_what_the_user_wrote_stays(space):
    mine = '{\n\t// mine\n\t"hooks": {\n\t\t"PostToolUse": {\n\t\t\t"Write": ["black -l 99 {file_path}"] // why\n\t\t}\n\t}\n}\n'
    space.put(SETTINGS, mine)
    space.cli("init", "--preset", "python")
    now = space.read(SETTINGS)
    assert all(part in now for part in re.split(r"\n|(?<=\[)|(?<=\])", mine)) and now.count("black ") == 2


def test_a_clones_rules_and_programs_do_not_run_during_init_or_after(either):
    either.settings("touch ran", trust=False)
    either.put(".venv/bin/black", "#!/bin/sh\ntouch ran; cat\n", True)
    for _ in range(2):
        assert "blade-hooks trust" in either.cli("init", "--preset", "python", "--host", "claude")
    either.write("a.py", MESSY)
    assert either.read("a.py") == TIDY and not (either.root / "ran").exists()


def test_a_clones_links_do_not_lead_our_writes_elsewhere(space):
    precious = space.put("../precious", "mine")
    space.put(SETTINGS, "{}")
    for name in ("settings.schema.json", ".gitignore"):
        (space.root / ".blade-hooks" / name).symlink_to(precious)
    space.cli("init", "--preset", "go")
    assert precious.read_text() == "mine" and "properties" in space.read(".blade-hooks/settings.schema.json")


def test_init_for_blade_moves_the_map_form(space):
    space.put(
        ".blade/settings.json",
        {"theme": "x", "hooks": {"enabled": True, "PostToolUse": {"Write": PYTHON_RULE}}},
    )
    space.put(".blade/settings.local.json", {"hooks": {"PreToolUse": {"Bash": "touch ran"}}})
    space.cli("trust")
    assert "/hooks trust" in space.cli("init", "--host", "blade")
    theirs = json.loads(space.read(".blade/settings.json"))
    assert theirs["theme"] == "x" and isinstance(theirs["hooks"]["PostToolUse"], list)
    assert "touch ran" in space.read(".blade-hooks/settings.local.json")
    space.write("a.py", MESSY)
    space.pre("Bash", command="ls")
    assert space.read("a.py") == TIDY and (space.root / "ran").exists()


def test_without_host_every_agent_found_is_registered_and_uninstall_undoes_it(served):
    served.env["PATH"] = f"{BIN}:{served.put('../bin/gemini', '', True).parent}"
    served.put(".claude/settings.json", theirs := '{\n  "model": "x" // mine\n}\n')
    said = served.cli("init", "--preset", "python")
    assert "Claude Code" in said and "Gemini CLI" in said and "Codex" not in said
    served.cli("uninstall")
    assert served.read(".claude/settings.json") == theirs and not (served.root / ".gemini").exists()
    assert "not running" in served.cli("server", "status")


def test_with_no_agent_it_still_proves_the_settings(space):
    said = space.cli("init", "--preset", "python", env={"PATH": str(BIN)})
    assert "blade-hooks init --host claude" in said and "was formatted" in said


def test_with_no_preset_it_takes_what_the_project_uses_from_a_subfolder_too(space):
    space.put("pyproject.toml", "[tool.black]\n")
    space.put("src/a.py", "")
    assert "black: pyproject.toml" in space.cli("init", cwd=space.root / "src")
    assert runs(space) == {"Write|Edit": ["black {file_path}"]}


@pytest.mark.parametrize("presets", [[], ["--preset", "isort,black"]])
def test_isort_joins_blacks_rule_so_a_broken_file_stays_untouched(space, presets):
    space.put("pyproject.toml", "[tool.black]\n[tool.isort]\n")
    space.cli("init", "--host", "claude", *presets)
    assert runs(space) == {"Write|Edit": [PYTHON_RULE]}
    assert "syntax error" in space.write("a.py", broken := f"{MESSY}def f(:\n").model
    assert space.read("a.py") == broken


def test_black_has_the_last_word_over_an_isort_that_came_later(space):
    space.put("pyproject.toml", "[tool.isort]\nmulti_line_output = 0\n")
    for preset in ("black", "isort"):
        space.cli("init", "--preset", preset, "--host", "claude")
    space.write("a.py", f"from a import {', '.join(f'name_{n}' for n in range(19, 0, -1))}\n")
    assert space.read("a.py").startswith("from a import (\n    name_1,\n    name_2,\n")


def test_linters_and_sorters_go_before_the_formatter(space):
    space.put("pyproject.toml", "[tool.black]\n[tool.ruff]\n")
    space.put("go.mod", "module a\n\ntool golang.org/x/tools/cmd/goimports\n")
    space.cli("init")
    first = [run.split()[0] for run in runs(space)["Write|Edit"][:4]]
    assert first == ["goimports", "ruff", "black", "gofmt"]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("pyproject.toml", "[tool.black]\nline-length\u00a0= 99\n".encode(), "(at line 2, column 12)"),
        ("app/pyproject.toml", "[tool.black]\n".encode("utf-16"), "not UTF-8"),
        ("requirements.txt", "black==26.1\r\n".encode("utf-16"), "not UTF-8"),
        ("setup.cfg", b"profile = black\n[isort]\n", "no section headers"),
        ("web/package.json", b'{\n"prettier": {}\n"name": "a"}', ":3:1: "),
    ],
    ids=range(5),
)
def test_a_manifest_that_cannot_be_read_is_named(space, name, data, cause):
    space.put(name, data)
    (line,) = [line for line in space.cli("init").splitlines() if "not read" in line]
    assert name in line and cause in line


@pytest.mark.parametrize("config", ["[tool.black]", "[tool.ruff.format]"])
@pytest.mark.parametrize("runner", ["docker compose exec -T app", "uv run --group dev"])
def test_a_formatter_behind_an_unknown_runner_gets_no_twin_and_no_rival(space, config, runner):
    space.put("pyproject.toml", config)
    space.settings(rule := f"{runner} black {{file_path}}", trust=False)
    space.cli("init", "--host", "claude")
    assert [run for run in runs(space)["Write|Edit"] if "check" not in run] == [rule]


def test_user_level_set_up_serves_every_project(space):
    assert "was formatted" in space.cli("init", "--user", "--preset", "python", "--host", "claude")
    assert (space.home / ".claude/settings.json").exists() and not (space.root / ".blade-hooks").exists()
    space.write("a.py", MESSY)
    assert space.read("a.py") == TIDY


def test_a_dry_run_writes_nothing(space):
    assert PYTHON_RULE in space.cli("init", "--preset", "python", "--host", "claude", "--dry-run")
    assert snapshot(space) == {}


@pytest.mark.parametrize(
    ("args", "message"),
    [(["--preset", "pyton"], 'Did you mean "python"?'), (["--host", "cluade"], 'Did you mean "claude"?')],
)
def test_a_wrong_name_writes_nothing(space, args, message):
    assert message in space.cli("init", *args, status=1) and snapshot(space) == {}


def test_broken_files_are_named_and_left_alone(space):
    space.put(".claude/settings.json", "{ oops")
    assert ".claude/settings.json:1:" in space.cli("init", "--preset", "go", "--host", "claude", status=1)
    space.put(SETTINGS, "{ oops")
    assert "settings.json:1:" in space.cli("init", "--preset", "python", status=1)
    assert space.read(SETTINGS) == space.read(".claude/settings.json") == "{ oops"


def test_the_registered_command_falls_back_to_path_mends_the_launcher_and_else_is_silent(space):
    space.cli("init", "--preset", "python")
    launcher = space.home / ".local/share/blade-hooks/hook"
    sound = launcher.read_text()
    for broken in (sound.replace(sys.executable, "/gone/python"), sound.replace(str(ROOT), "/gone")):
        launcher.write_text(broken)
        space.write("a.py", MESSY)
        assert space.read("a.py") == TIDY and launcher.read_text() == sound
    launcher.unlink()
    reply = space.write("a.py", MESSY, env={"PATH": "/nowhere"})
    assert (reply.stdout, reply.stderr, space.read("a.py")) == ("", "", MESSY)


def test_the_hook_loads_neither_click_nor_the_set_up_code(space):
    program = (
        "import sys, blade_hooks.__main__, blade_hooks.server.launcher, blade_hooks.hook; print(*sys.modules)"
    )
    loaded = space.sh(sys.executable, "-c", program).stdout
    assert "blade_hooks.engine" in loaded and not re.search(
        r"click|colorama|blade_hooks\.(setup|cli|system.jsonedit)", loaded
    )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_does_the_main_job(served, source):
    copy, environment = served.base / "source", served.base / "an environment"
    tracked = served.sh("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT, env=dict(os.environ)).stdout
    for name in tracked.splitlines():
        if (ROOT / name).is_file():
            served.put(copy / name, (ROOT / name).read_bytes())

    def step(*argv):
        done = served.sh(*argv, cwd=copy, env=dict(os.environ))
        assert done.returncode == 0, done.stderr

    if source == "wheel":
        step(sys.executable, "-m", "build", "--outdir", "dist")
        where = next(copy.glob("dist/*.whl")).as_uri()
    else:
        for args in (["init"], ["add", "-A"], ["commit", "-m", "x"]):
            served.git(*args, cwd=copy)
        where = f"git+file://localhost{copy}"
    step(sys.executable, "-m", "venv", environment)
    step(environment / "bin/pip", "install", f"blade-hooks[python] @ {where}")
    served.env["PATH"] = "/nowhere"
    said = served.sh(environment / "bin/blade-hooks", "init", "--preset", "python", "--host", "claude")
    assert "was formatted" in said.stdout, said
    assert (
        HOSTS["claude"].command
        in json.loads(served.read(".claude/settings.json"))["hooks"]["Stop"][0]["hooks"][0].values()
    )
    served.write("a.py", MESSY)
    assert served.read("a.py") == TIDY and str(environment) in served.server()["workers"][0]["interpreter"]
