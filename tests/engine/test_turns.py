"""Stop rules, the checkers, and the other moments."""

import json

import pytest

from blade_hooks.tools import presets


def sent_back(reply):
    said = json.loads(reply.stdout or "{}")
    return said["reason"] if said.get("decision") == "block" else ""


def test_a_stop_rule_runs_once_a_turn_if_a_matching_file_changed(either):
    either.put("b.py", "x = 1\n")
    either.git("add", "-A")
    either.git("commit", "-qm", "x")
    either.settings(Stop=[{"run": "echo >> py", "files": ["*.py"]}, "echo >> any"])
    for work, runs in [
        (lambda: either.write("a.txt", "a"), 0),
        (lambda: [either.write("a.py", "a"), either.edit("a.py", "a", "b")], 1),
        (lambda: None, 1),
        (lambda: either.shell("git ls-files | xargs sed -i s/1/2/"), 2),
        (lambda: either.shell("rm b.py"), 3),
    ]:
        work()
        assert not sent_back(either.stop())
        assert (either.read("py").count("\n") if runs else int((either.root / "py").exists())) == runs
    assert either.read("any").count("\n") == 5


def test_only_block_sends_back_and_it_can_never_loop(space):
    space.settings(Stop="echo wrong; exit 1")
    assert not sent_back(reply := space.stop()) and "wrong" in reply.user
    space.settings(Stop={"run": "echo wrong in 0.$RANDOM s; exit 1", "block": True})
    assert [bool(sent_back(space.stop())) for _ in range(4)] == [True, False, True, False]
    space.settings(Stop={"run": "echo >> n; wc -l n; exit 1", "block": True})
    replies = [space.stop() for _ in range(3)]
    assert [bool(sent_back(one)) for one in replies] == [True, True, False]
    assert "1 n" in sent_back(replies[0]) and "ended all the same" in replies[2].user


@pytest.mark.parametrize("run", ["sleep 30", "no-such-check", "yes | head -c 3000000; exit 1", "kill -9 $$"])
def test_a_check_that_goes_wrong_ends_the_turn_with_one_line(space, run):
    space.settings(Stop={"run": run, "block": True, "timeout": 1500})
    reply = space.stop()
    assert not sent_back(reply) and reply.user.startswith("blade-hooks: `") and "\n" not in reply.user


CALLERS = {
    "mypy": (
        "lib.py",
        "def f(a: int) -> None: ...\n",
        "use.py",
        "from lib import f\n\nf(1)\n",
        ("int", "str"),
    ),
    "tsc": (
        "lib.ts",
        "export function f(a: number) {}\n",
        "use.ts",
        'import { f } from "./lib";\n\nf(1);\n',
        ("number", "string"),
    ),
    "go-vet": (
        "b/lib.go",
        "package b\n\nfunc F(a int) {}\n",
        "c/use.go",
        'package c\nimport "a/b"\nfunc G() { b.F(1) }\n',
        ("int", "string"),
    ),
    "cargo-check": (
        "b.rs",
        "pub fn f(_a: i32) {}\n",
        "c.rs",
        "pub fn g() {\n\n    crate::b::f(1)\n}\n",
        ("i32", "bool"),
    ),
}
CALLERS |= dict.fromkeys(("pyright", "ty"), CALLERS["mypy"])


@pytest.mark.parametrize(
    "name",
    [
        "mypy",
        "tsc",
        "go-vet",
        *(pytest.param(one, marks=pytest.mark.slow) for one in ("pyright", "ty", "cargo-check")),
    ],
)
def test_a_checker_sends_back_for_new_errors_only(space, name):
    sample, (lib, text, user, call, (old, new)) = presets.load().checkers[name].sample, CALLERS[name]
    space.with_node_tools(rules="")
    modules = "pub mod b;\npub mod c;\n" * (name == "cargo-check")
    for file, content in {
        **sample.beside,
        sample.name: sample.messy + modules,
        lib: text,
        user: call,
    }.items():
        space.put(file, content)
    space.put(".gitignore", "node_modules\ntarget\n")
    space.env["RUSTUP_HOME"] = str(presets.paths.home() / ".rustup")
    assert "sends the agent back" in space.cli("init", "--preset", name, "--host", "claude")
    space.write(sample.name, f"\n{sample.messy}{modules}")
    assert (reply := space.stop()).stdout == "", reply.stdout
    space.edit(lib, old, new)
    reason = sent_back(space.stop())
    assert "found 1 new error" in reason and f"{user}:3:" in reason and f"\n{sample.name}" not in reason
    space.edit(lib, new, old)
    assert space.stop().stdout == ""
    assert "All is well" in space.cli("doctor")


@pytest.fixture
def typed(space):
    for name, text in {
        "lib/src/lib/__init__.py": "def f(a: int) -> None: ...\n",
        "app/main.py": "from lib import f\n\nf(1)\n",
    }.items():
        space.put(name, text)
    space.put("lib/src/lib/py.typed", "")
    space.put(".gitignore", ".venv\n")
    space.sh("python", "-m", "venv", "--without-pip", ".venv")
    (next(space.root.glob(".venv/lib/*/site-packages")) / "lib.pth").write_text(str(space.root / "lib/src"))
    space.settings(
        Stop={
            "run": "mypy --python-executable ../.venv/bin/python .",
            "cwd": "app",
            "files": "*.py",
            "block": True,
        }
    )
    space.git("add", "-A")
    space.git("commit", "-qm", "x")
    return space


def test_an_error_that_comes_through_an_editable_install_is_new_and_stays_out_of_the_log(typed):
    typed.edit("lib/src/lib/__init__.py", "int", "str")
    assert "app/main.py:3:" in sent_back(typed.stop())
    assert typed.outcomes() == ["denied"] and "Argument" not in typed.log_file.read_text()


def test_an_error_of_the_users_is_not_the_agents(typed):
    typed.edit("app/main.py", "f(1)", "f(2)")
    typed.put("app/main.py", typed.read("app/main.py") + 'mine: int = "a"\n')
    typed.shell("git stash")
    typed.shell("git stash pop")
    assert typed.stop().stdout == "" and typed.outcomes() == ["ok"]


def test_a_break_that_names_no_line_and_a_removed_file_send_back(typed):
    typed.write("app/main.pyi", "")
    typed.write("app/a/main.py", "x = 1\n")
    assert "Duplicate module" in sent_back(typed.stop())
    typed.shell("rm -r app/a app/main.pyi")
    assert typed.stop().stdout == ""
    typed.put("app/new.py", "x = 1\n")
    typed.put("app/use.py", "import new\n")
    typed.shell("rm app/new.py")
    assert "app/use.py:1" in sent_back(typed.stop())


def test_init_mentions_a_checker_and_adds_it_with_the_projects_flags_only_when_asked(space):
    space.put("src/a.py", "")
    space.put("Makefile", "types:\n\tmypy --strict src\n")
    assert "init --preset mypy" in space.cli("init", "--host", "claude")
    assert "Stop" not in space.read(".blade-hooks/settings.json")
    for _ in range(2):
        space.cli("init", "--preset", "mypy", "--host", "claude")
    (rule,) = json.loads(space.read(".blade-hooks/settings.json"))["hooks"]["Stop"]
    assert rule["run"] == "mypy --strict src" and rule["block"]


def test_the_agent_can_be_sent_back_for_its_own_lint_findings(space):
    space.put("ruff.toml", 'lint.select = ["F"]\n')
    space.put("a.py", "print(old)\n")
    assert "--send-back" in space.cli("init", "--host", "claude")
    space.cli("init", "--host", "claude", "--send-back")
    space.write("a.py", "print(old)\n\n\ndef f():\n    y = 1\n    return 2\n")
    reason = sent_back(space.stop())
    assert "a.py:5: F841" in reason and "old" not in reason
    space.edit("a.py", "return 2", "return y")
    assert space.stop().stdout == ""
    space.edit("a.py", "return y", "return 3")
    assert [bool(sent_back(space.stop())) for _ in range(3)] == [True, False, False]


def test_what_a_start_or_prompt_rule_prints_reaches_the_model(space):
    refuse = {"run": "if grep -q secret; then echo No secrets.; exit 1; fi; echo Noted.", "block": True}
    space.settings(SessionStart="echo Hello.", UserPromptSubmit=refuse, SessionEnd="touch ended")
    assert space.send(space.payload("SessionStart")).model == "Hello."
    assert space.send(space.payload("UserPromptSubmit") | {"prompt": "go"}).model == "Noted."
    assert "No secrets." in sent_back(space.send(space.payload("UserPromptSubmit") | {"prompt": "a secret"}))
    space.send(space.payload("SessionEnd"))
    assert (space.root / "ended").exists()


def test_an_agents_own_event_gets_its_payload_and_its_answer_goes_back(space):
    space.settings(BeforeModel="jq -c '{seen: .llm_request}'", AfterModel="echo plain")
    payload = space.payload("BeforeModel") | {"llm_request": {"a": 'say "b"'}}
    assert json.loads(space.send(payload, host="gemini").stdout) == {"seen": {"a": 'say "b"'}}
    assert "plain" not in space.send(space.payload("AfterModel"), host="gemini").stdout
    assert "other than a JSON object" in space.log()[-1]["reason"]


@pytest.mark.parametrize(
    ("hooks", "cause"),
    [
        ({"Stop": "black {file_path}"}, '"when": "stop"'),
        ({"SessionEnd": {"run": "true", "block": True}}, "Move the rule"),
        ({"SessionStart": {"run": "true", "files": ["a"]}}, "this event has none"),
        ({"Stop": {"Write": "true"}}, 'unknown key "Write"'),
    ],
)
def test_a_faulty_rule_for_a_moment_is_named(space, hooks, cause):
    space.settings(trust=False, **hooks)
    assert cause in space.cli("trust", status=1)
