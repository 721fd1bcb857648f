"""Speed never changes a result."""

import json
import os
import shutil
import signal
import sys
import time
from contextlib import closing

import pytest

from benchmarks.in_parts import in_parts
from blade_hooks.server.pool import Pool
from blade_hooks.tools import presets
from blade_hooks.tools.launch import Job, run_cold
from tests.space import (
    BIN,
    ESLINT_RULE,
    MESSY,
    NODE_MODULES,
    PRETTIER_RULE,
    PYTHON_RULE,
    ROOT,
    TIDY,
    alive,
    wait_for,
)

PYTHON = [
    MESSY,
    TIDY,
    "",
    "\n",
    "def f(:\n",
    "x = 'é漢'\r\n",
    "\ufeffx=1",
    "print 'a'\n",
    "import b,a\n" * 50,
    "import b,a\n# isort: skip_file\n" + "a = 1\n" * 5000,
    MESSY,
]
SCRIPTS = ["var a=1", "let a = 1;\n", "let = = 1\n", "f('é漢')\r\n", "\ufeffvar a", "undefined_name\n" * 50]


@pytest.mark.parametrize(
    ("name", "file", "texts"),
    [
        ("black", "a.py", PYTHON),
        ("isort", "a.py", PYTHON),
        ("prettier", "a.js", SCRIPTS),
        ("eslint", "a.js", SCRIPTS),
    ],
)
def test_warm_equals_cold_in_bytes_status_and_messages(space, monkeypatch, name, file, texts):
    monkeypatch.setenv("HOME", str(space.home))
    space.with_node_tools()
    tool, path = presets.load().tools[name], space.put(file, "")
    program = BIN / name if file == "a.py" else space.root / "node_modules/.bin" / name
    argv = (str(program), *(word.replace("{file_path}", str(path)) for word in tool.commands[0].stdin))
    with closing(Pool()) as pool:
        for text in texts:
            job = Job(tool, argv, space.root, space.env, path, text.encode(), time.monotonic() + 120)
            warm, cold = pool.run_warm(job), run_cold(job)
            assert warm == cold or (warm is None and b"Traceback" in cold.stderr), text


@pytest.mark.parametrize("tool", ["black", "prettier"])
def test_formatting_in_parts_equals_the_cold_tool(space, monkeypatch, tool):
    monkeypatch.setenv("HOME", str(space.home))
    counts = in_parts(space, tool, edits=60, largest=20_000)
    assert counts["differences"] == 0 and counts["in parts"] > 0


def test_a_new_language_feature_reformats_code_far_from_the_edit(served):
    """black adds a comma after *args only once the file shows that it is Python 3.6 or later."""
    served.settings("black {file_path}")
    filler = "".join(f"value_{n} = {n}\n" for n in range(600))
    served.write("a.py", f"def f({'a' * 45}, *{'b' * 45}):\n    pass\n{filler}")
    wait_for(lambda: list(served.runtime.glob("session-parts/*")))
    served.edit("a.py", "value_300 = 300", "value_300=0")
    assert served.server()["workers"][0]["in_parts"] == 1 and f"*{'b' * 45}\n" in served.read("a.py")
    served.edit("a.py", "value_500 = 500", "value_500 = f'{a}'")
    assert f"*{'b' * 45},\n" in served.read("a.py")


def formatted(space, name, text, **options):
    reply = space.write(name, text, env={"BLADE_HOOKS_DEBUG": "server"} | options)
    assert "ran cold" not in reply.stderr and "in-process" not in reply.stderr
    return space.read(name)


def test_the_very_next_edit_sees_a_change_to_prettiers_config(served):
    served.with_node_tools()
    served.settings(PRETTIER_RULE)
    steps = [
        (None, None, 'f("a");\n'),
        (".prettierrc", '{"semi": false}', 'f("a")\n'),
        (".prettierrc", '{"singleQuote": true}', "f('a');\n"),
        ("src/shared.mjs", "export default { semi: false };", "f('a');\n"),
        ("src/prettier.config.mjs", "export { default } from './shared.mjs';", 'f("a")\n'),
        ("src/shared.mjs", "export default { singleQuote: true, semi: false };", "f('a')\n"),
        (".editorconfig", "[*]\nend_of_line = crlf\n", "f('a')\r\n"),
    ]
    for name, text, wanted in steps:
        if name:
            served.put(name, text)
        assert formatted(served, "src/a.js", "f( 'a' )") == wanted, name
    served.put(".prettierignore", "src/\n")
    assert formatted(served, "src/a.js", "f( 'a' )") == "f( 'a' )"


def test_the_very_next_edit_sees_a_change_to_eslints_config(served):
    served.with_node_tools(rules=None)
    served.put("level.txt", "off")
    served.put("rules.cjs", "module.exports = { 'no-var': require('fs').readFileSync('level.txt', 'utf8') };")
    served.put("eslint.config.mjs", "import rules from './rules.cjs'; export default [{ rules }];")
    served.settings(ESLINT_RULE)
    assert formatted(served, "a.js", "var a = 1;\n") == "var a = 1;\n"
    served.put("level.txt", "error")
    assert formatted(served, "a.js", "var a = 1;\n") == "let a = 1;\n"
    served.put("rules.cjs", "module.exports = { 'no-var': process.env.LEVEL || 'off' };")
    assert formatted(served, "a.js", "var a = 1;\n") == "var a = 1;\n"
    assert formatted(served, "a.js", "var a = 1;\n", LEVEL="error") == "let a = 1;\n"
    served.put("eslint.config.mjs", "export default [{ rules: { semi: [2, 'never'] } }];")
    assert formatted(served, "a.js", "var a = 1;\n") == "var a = 1\n"


def test_a_broken_config_gives_the_cold_message_and_recovers(served):
    served.with_node_tools()
    served.settings(PRETTIER_RULE)
    served.put("prettier.config.mjs", "import 'not-installed';")
    assert "not-installed" in served.write("a.js", "a\n").user
    served.put("prettier.config.mjs", "export default {};")
    assert formatted(served, "a.js", "a\n") == "a;\n"


def test_an_upgraded_node_tool(served):
    package = served.root / "node_modules/prettier"
    shutil.copytree(NODE_MODULES / "prettier", package)
    (served.root / "node_modules/.bin").mkdir()
    (served.root / "node_modules/.bin/prettier").symlink_to("../prettier/bin/prettier.cjs")
    served.settings({"run": PRETTIER_RULE, "when": "edit"})
    assert formatted(served, "a.js", "a\n") == "a;\n"
    (package / "internal/legacy-cli.mjs").write_text(
        "export const run = () => process.stdout.write('upgraded');"
    )
    (package / "package.json").write_text((package / "package.json").read_text())
    assert formatted(served, "a.js", "a\n") == "upgraded"


def fake_black(space, folder, says):
    """A Python tool in an environment of its own."""
    environment = space.root / folder / ".venv"
    if not environment.exists():
        space.sh(sys.executable, "-m", "venv", "--without-pip", environment)
    (site,) = environment.glob("lib/*/site-packages")
    shutil.rmtree(site / "black", ignore_errors=True)
    space.put(site / "black/__init__.py", f"import os\nSAID = {says}\ndef main(): print(SAID)\n")
    script = f"#!/bin/sh\n'''exec' \"{environment}/bin/python\" \"$0\" \"$@\"\n' '''\n"
    if not (environment / "bin/black").exists():
        space.put(
            environment / "bin/black",
            script + "from black import main\nif __name__ == '__main__': main()\n",
            True,
        )


def test_versions_and_environments_do_not_mix_and_an_upgrade_shows_at_once(served):
    served.settings({"run": "black {file_path}", "when": "edit"})
    fake_black(served, "one", "1")
    fake_black(served, "two", "os.environ.get('STYLE', 2)")
    assert [formatted(served, f"{name}/a.py", "x") for name in ("one", "two", "one")] == ["1\n", "2\n", "1\n"]
    assert formatted(served, "two/a.py", "x", STYLE="other") == "other\n"
    fake_black(served, "one", "'upgraded'")
    assert formatted(served, "one/a.py", "x") == "upgraded\n"


def test_the_very_next_edit_sees_pyproject_ignore_files_and_settings(served):
    served.settings(PYTHON_RULE)
    long = "".join(f"value_{n} = ['a', 'b']\n" for n in range(400))
    assert '["a", "b"]' in formatted(served, "a.py", long)
    wait_for(lambda: list(served.runtime.glob("session-parts/*")))
    served.put("pyproject.toml", "[tool.black]\nline-length = 15\n")
    assert '["a", "b"]' not in formatted(served, "a.py", served.read("a.py"))
    served.put(".gitignore", "a.py\n")
    assert formatted(served, "a.py", MESSY) == MESSY
    served.settings("echo new > {file_path}")
    assert formatted(served, "a.py", MESSY) == "new\n"


def test_twenty_first_calls_start_one_server(served):
    served.settings([PYTHON_RULE, "echo $PPID >> parents"])
    payloads = [served.written(f"f{n}.py", MESSY) for n in range(20)]
    for child in [served.start(payload) for payload in payloads]:
        served.finish(child)
    assert {served.read(f"f{n}.py") for n in range(20)} == {TIDY}
    assert served.read("parents").split() == [str(served.server()["pid"])] * 20


def test_a_slow_rule_does_not_hold_up_other_files(served):
    served.settings(
        [{"run": "touch began; until [ -e go ]; do sleep 0.05; done", "files": "slow.py"}, PYTHON_RULE]
    )
    slow = served.start(served.written("slow.py", MESSY))
    wait_for((served.root / "began").exists)
    served.write("quick.py", MESSY)
    assert served.read("quick.py") == TIDY and slow.poll() is None
    served.put("go", "")
    served.finish(slow)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("victim", ["server", "python", "node"])
def test_the_edit_is_formatted_once_after_a_kill_or_a_wedge(served, victim, number):
    served.with_node_tools()
    served.settings(["echo x >> count", PYTHON_RULE, PRETTIER_RULE])
    name, messy, tidy = ("a.js", "a\n", "a;\n") if victim == "node" else ("a.py", MESSY, TIDY)
    served.write(name, messy)
    status = served.server()
    os.kill(pid := status["pid"] if victim == "server" else status["workers"][0]["pid"], number)
    served.write(name, messy)
    assert (served.read(name), served.read("count")) == (tidy, "x\nx\n")
    wait_for(lambda: not alive(pid))
    if victim == "server":
        wait_for(lambda: not alive(status["workers"][0]["pid"]))
    assert formatted(served, name, messy) == tidy


def test_a_server_killed_in_the_middle_of_a_command_fails_the_rule_and_repeats_nothing(served):
    served.put("check.sh", "#!/bin/sh\necho x >> ran; kill -9 $PPID; exit 1\n", True)
    served.settings(["./check.sh && touch deployed", PYTHON_RULE])
    (line,) = served.write("a.py", MESSY).user.splitlines()
    assert "the server died" in line and served.outcomes() == ["error", "failed", "changed"]
    assert (served.read("a.py"), served.read("ran")) == (TIDY, "x\n")
    assert not (served.root / "deployed").exists()


def test_a_guard_is_asked_again_when_the_server_dies_under_it(served):
    served.put("once", "")
    served.settings(
        pre={"Bash": {"run": "if rm once; then kill -9 $PPID; fi; echo no; exit 1", "block": True}}
    )
    assert served.pre("Bash", command="ls").denial.startswith("no")


@pytest.mark.parametrize(("limit", "shown"), [("ulimit -n 100;", "ulimit -n"), ("nice -n 7", "nice")])
def test_each_caller_keeps_its_own_limits_and_priority(served, limit, shown):
    served.settings(f"{shown} > {{file_path}}")
    for name, prefix in (("a", limit), ("b", "")):
        served.sh("sh", "-c", f"{prefix} blade-hooks hook", stdin=json.dumps(served.written(name, "1")))
        assert served.read(name) == served.sh("sh", "-c", f"{prefix} {shown}").stdout
    assert served.read("a") != served.read("b")


@pytest.mark.parametrize("kept", [0, 0.5, 0.9])
def test_a_damaged_launcher_is_mended_and_the_user_is_told(served, kept):
    served.settings(PYTHON_RULE)
    whole = (launcher := served.home / ".local/share/blade-hooks/hook").read_bytes()
    launcher.write_bytes(whole[: int(len(whole) * kept)])
    assert "launcher was damaged" in served.write("a.py", MESSY).user
    assert (served.read("a.py"), launcher.read_bytes()) == (TIDY, whole)


def test_a_socket_that_cannot_be_bound_or_is_stale(served):
    served.settings(PYTHON_RULE)
    served.write("a.py", MESSY)
    (name,) = served.runtime.glob("*.sock")
    served.cli("server", "stop")
    name.mkdir()
    assert "in-process" in served.write("a.py", MESSY, env={"BLADE_HOOKS_DEBUG": "1"}).stderr
    assert served.read("a.py") == TIDY
    name.rmdir()
    name.write_text("stale")
    assert formatted(served, "a.py", MESSY) == TIDY
    assert (name.stat().st_mode & 0o777, name.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_an_outdated_server_makes_way(served):
    install = served.base / "install"
    shutil.copytree(ROOT / "blade_hooks", install / "blade_hooks")
    shutil.copytree(ROOT / "presets", install / "presets")
    served.settings(["echo x >> count", PYTHON_RULE], trust=False)
    served.sh(sys.executable, "-m", "blade_hooks", "trust", env={"PYTHONPATH": str(install)})
    served.write("a.py", MESSY)
    old = served.server()
    source = install / "blade_hooks/__init__.py"
    source.write_text(source.read_text().replace(old["version"], "99.0"))
    assert formatted(served, "a.py", MESSY) == TIDY
    assert (served.server()["version"], served.read("count")) == ("99.0", "x\nx\n")
    wait_for(lambda: not alive(old["pid"]))


def test_the_agents_start_warms_the_tools_and_stop_ends_them(served):
    served.with_node_tools()
    served.settings([PYTHON_RULE, PRETTIER_RULE])
    assert served.send(served.payload("SessionStart")).stdout == ""
    wanted = [["black"], ["isort"], ["prettier"]]
    wait_for(lambda: sorted(worker["tools"] for worker in served.server()["workers"]) == wanted)
    status = served.server()
    assert "isort" in served.cli("server", "status") and served.log() == []
    served.cli("server", "stop")
    assert not any(alive(one["pid"]) for one in (status, *status["workers"]))
    assert "not running" in served.cli("server", "status")


def test_the_server_keeps_nothing_of_the_agents(served):
    served.settings("echo $STYLE > seen")
    script = "blade-hooks hook 7>&1 | cat"
    served.sh(
        "sh", "-c", script, stdin=json.dumps(served.written("a", "x")), env={"STYLE": "first"}, timeout=60
    )
    served.write("a", "x", env={"STYLE": "second"})
    assert served.read("seen") == "second\n"
    assert "STYLE=" not in served.sh("ps", "eww", "-p", served.server()["pid"]).stdout


def test_a_type_aware_linter_follows_edits_across_files_without_a_restart(served):
    served.with_node_tools(rules=None)
    served.put("tsconfig.json", {"compilerOptions": {"strict": True, "types": []}, "include": ["*.ts"]})
    parsing = "languageOptions: { parserOptions: { projectService: true } }"
    rules = "rules: { '@typescript-eslint/no-floating-promises': 2 }"
    served.put(
        "eslint.config.mjs",
        f"import ts from 'typescript-eslint'; export default [ts.configs.base, {{ files: ['*.ts'], {parsing}, {rules} }}];",
    )
    served.settings(ESLINT_RULE)
    served.put("a.ts", "export function f() {}\n")
    served.put("b.ts", "")

    def floats(number):
        served.put("b.ts", "")  # a finding that the earlier text has too is not told
        return (
            "no-floating-promises"
            in served.write("b.ts", f"import {{ f }} from './a';\nf(); // {number}\n").model
        )

    assert not floats(1)
    (worker,) = served.server()["workers"]
    served.write("a.ts", "export async function f() {}\n")
    assert floats(2) and served.server()["workers"][0]["pid"] == worker["pid"]
    served.write("a.ts", "export function f() {}\n")
    served.put("a.ts", "export async function f() { return 1; }\n")
    assert floats(3)
