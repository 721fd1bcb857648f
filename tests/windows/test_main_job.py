"""The commands and the hook, with the real formatters."""

import json
import os
import socket
import subprocess

import pytest

from blade_hooks.hosts import HOSTS
from tests.space import BIN, ESLINT_RULE, MESSY, PRETTIER_RULE, PYTHON_RULE, TIDY, Space, alive, wait_for
from tests.windows.conftest import not_under_wine

RUFF_RULE = "ruff check --select I --fix {file_path} && ruff format {file_path}"
NEW_WINE = not_under_wine("before version 10, ruff does not start", before=10)


def test_from_init_to_log(tmp_path):
    space = Space(tmp_path, server=True, home="Zoë O'Hara & co")
    try:
        space.put("pyproject.toml", "[tool.black]\n[tool.isort]\n")
        space.put("old.py", MESSY)
        assert "was formatted" in space.cli("init", "--host", "claude")
        space.write("src/new é.py", MESSY)
        assert space.read("src/new é.py") == TIDY
        space.cli("run", "old.py")
        assert space.read("old.py") == TIDY
        assert "src/new é.py" in space.cli("log")
        assert "black" in space.cli("explain", "old.py")
        assert "launcher" not in space.cli("doctor")
        space.cli("uninstall")
    finally:
        space.close()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("rule", [PYTHON_RULE, pytest.param(RUFF_RULE, marks=NEW_WINE)])
def test_line_ends_and_letters_stay(either, rule, ending):
    either.settings(rule)
    either.write("a.py", f"{MESSY}# é漢🙂\n".replace("\n", ending))
    either.stop()
    assert either.read("a.py") == f"{TIDY}# é漢🙂\n".replace("\n", ending), either.log()


def test_only_the_edited_lines_change(either):
    either.settings({"run": PYTHON_RULE, "scope": "edited"})
    either.put("a.py", "a = {'a':1}\r\nb = 2\r\n")
    either.edit("a.py", "b = 2", "b = {'b':2}")
    assert either.read("a.py") == "a = {'a':1}\r\nb = {\"b\": 2}\r\n"


def test_a_path_in_another_letter_case_is_in_the_project(space):
    space.settings(PYTHON_RULE)
    payload = space.written("src/a.py", MESSY)
    payload["cwd"], payload["tool_input"]["file_path"] = (
        payload["cwd"].lower(),
        str(space.root / "SRC/a.py").lower(),
    )
    space.send(payload)
    assert space.read("src/a.py") == TIDY, space.log()


def test_a_tools_excludes_hold(space):
    space.put(
        "pyproject.toml", '[tool.black]\nextend-exclude = "^/src/made/"\n[tool.isort]\nskip = ["src/made"]\n'
    )
    space.put(".gitignore", "/out/deep/\n")
    space.settings(PYTHON_RULE)
    for name, text in {"src/made/a.py": MESSY, "out/deep/a.py": MESSY, "src/a.py": TIDY}.items():
        space.write(name, MESSY)
        assert space.read(name) == text, name


@pytest.mark.parametrize("program", ["black", ".venv/bin/black", ".venv/Scripts/black.exe"])
def test_the_projects_own_environment_comes_first(space, program):
    space.put(".venv/Scripts/black.exe", (BIN / "black.exe").read_bytes())
    space.put(".venv/pyvenv.cfg", "")
    space.settings(f"{program} {{file_path}}")
    trace = space.write("a.py", MESSY, env={"BLADE_HOOKS_DEBUG": "1"}).stderr
    assert f"black is {space.root / '.venv/Scripts/black.exe'}" in trace


def test_prettier_and_eslint_on_a_name_that_cmd_would_run(either):
    either.with_node_tools()
    either.settings([PRETTIER_RULE, ESLINT_RULE])
    reply = either.write(name := "src/a&echo %OS% (1).js", "var a=1;nowhere(a)\n")
    assert "no-undef" in reply.model, either.log()
    either.stop()
    assert either.read(name) == "let a = 1;\nnowhere(a);\n"


def test_an_unknown_command_works_on_a_copy(space):
    script = "import pathlib, sys\np = pathlib.Path(sys.argv[1])\np.write_bytes(p.read_bytes().replace(b'  ', b' '))\n"
    space.put("tidy.py", script + "print(p)\nsys.exit(1)\n")
    space.settings({"run": "./tidy.py {file_path}", "scope": "edited"})
    space.put("src/a.txt", "a  b\n\n\nc\n")
    space.edit("src/a.txt", "c", "c  d")
    assert space.read("src/a.txt") == "a  b\n\n\nc d\n", space.log()


@pytest.mark.parametrize("name", [".env", ".ENV", ".env.", ".env::$DATA", "sub\\..\\.Env", "SECRETS\\key"])
def test_a_guard_holds_for_every_spelling(space, name):
    space.put("no.bat", "@echo not this one\r\n@exit /b 1\r\n")
    space.settings(
        pre={"Read": {"run": "./no.bat {file_path}", "files": [".env", "/secrets/**"], "block": True}}
    )
    assert "not this one" in space.pre("Read", file_path=f"{space.root}\\{name}").denial
    assert not space.pre("Read", file_path=str(space.root / "a.py")).denial


def test_a_python_script_reads_the_payload(space):
    space.put("guard.py", "import json, sys\nsys.exit(json.load(sys.stdin)['tool_input']['command'])\n")
    space.settings(pre={"Bash": {"run": "./guard.py", "block": True}})
    assert space.pre("Bash", command="é漢 & dir").denial == "é漢 & dir"


def test_a_value_that_cmd_would_act_on_is_refused_with_the_way_out(space):
    space.put("check.bat", "@echo %1\r\n")
    space.settings("./check.bat {file_path}")
    assert "cmd would act on the '&'" in space.write("a&b.txt", "a").user


def test_the_launcher_for_git_bash(served):
    served.settings(PYTHON_RULE)
    payload = json.dumps(served.written("a.py", MESSY))
    launcher = (served.home / ".local/share/blade-hooks/hook").as_posix()
    done = served.sh("sh", launcher, "--host", "claude", stdin=payload)
    assert (done.returncode, served.read("a.py")) == (0, TIDY), done


def test_one_server_serves_callers_that_come_at_once_and_a_dead_one_is_replaced(served):
    served.settings(PYTHON_RULE)
    for child in [served.start(served.written(f"{number}.py", MESSY)) for number in range(3)]:
        served.finish(child)
    assert [served.read(f"{number}.py") for number in range(3)] == [TIDY] * 3
    first = served.server()
    assert first["calls"] == 3
    os.kill(first["pid"], 9)
    wait_for(lambda: not any(alive(one["pid"]) for one in (first, *first["workers"])))
    served.write("a.py", MESSY)
    assert served.read("a.py") == TIDY and (second := served.server()["pid"]) != first["pid"]
    served.cli("server", "stop")
    assert not alive(second) and not list(served.runtime.glob("*.sock"))


def test_the_server_answers_nobody_who_lacks_the_secret(served):
    served.settings(PYTHON_RULE)
    served.write("a.py", MESSY)
    (record,) = served.runtime.glob("*.sock")
    with socket.create_connection(("127.0.0.1", int(record.read_text().split()[1])), 20) as channel:
        channel.sendall(b"0" * 32)
        assert channel.recv(100) == b""


def test_a_listener_that_lacks_the_secret_gets_no_payload(served):
    served.settings(PYTHON_RULE)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        served.write("a.py", MESSY)
        (record,) = served.runtime.glob("*.sock")
        pid, _, *secrets = (original := record.read_text()).split()
        record.write_text(" ".join([pid, str(listener.getsockname()[1]), *secrets]))
        child = served.start(served.written("b.py", MESSY))
        with listener.accept()[0] as channel:
            channel.sendall(b"0" * 32)
            assert channel.makefile("rb").read() == secrets[0].encode()
    served.finish(child)
    assert served.read("b.py") == TIDY
    os.kill(int(original.split()[0]), 9)


def test_the_registered_command_under_cmd(served):
    served.settings(PYTHON_RULE)
    line, payload = HOSTS["qwen"].command, served.written("a.py", MESSY) | {"tool_name": "write_file"}
    done = subprocess.run(
        f'cmd /d /s /c "{line}"',
        cwd=served.root,
        env=served.env,
        input=json.dumps(payload).encode(),
        capture_output=True,
    )
    assert (done.returncode, served.read("a.py")) == (0, TIDY), done
