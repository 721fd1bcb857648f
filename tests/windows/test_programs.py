"""Starting and ending programs."""

import json
import os
import shutil
import sys
import time

import pytest

from blade_hooks.errors import Problem
from blade_hooks.system import process
from tests.shell.test_template import PIECES
from tests.space import alive, wait_for
from tests.windows.conftest import not_under_wine

VALUES = [
    *(
        "",
        "a b",
        "a\\",
        "a b\\",
        'a\\"b',
        '"a',
        "%PATH%",
        "!PATH!",
        "^",
        "a&echo x>x",
        "(a)",
        "@a",
        "/a/b",
        "{a,b}",
    ),
    *(piece for piece in PIECES if piece != "\udcff"),
]
IN_PYTHON = "import json, sys; print(json.dumps(sys.argv[1:]))"
IN_NODE = "#!/usr/bin/env node\nconsole.log(JSON.stringify(process.argv.slice(2)))"


def run(cwd, *argv, seconds=60, stdin=b"", **env):
    return process.run(list(map(str, argv)), cwd, {**os.environ, **env}, time.monotonic() + seconds, stdin)


def arrived(cwd, *argv, **env):
    result = run(cwd, *argv, **env)
    assert result.status == 0 and not (cwd / "x").exists(), result
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("name", "text"),
    [("show.py", IN_PYTHON), ("show.cjs", IN_NODE), ("show", f"#!/usr/bin/env python3\n{IN_PYTHON}")],
)
def test_a_script_gets_every_value_exactly(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert arrived(tmp_path, f"./{name}", *VALUES) == VALUES


def test_a_program_of_git_bash_gets_every_value_exactly(tmp_path):
    (tmp_path / "show.sh").write_bytes(b"#!/bin/sh\nprintf '%s\\0' \"$@\"\n")
    values = [*VALUES, "C:\\a\\\\b", "C:\\it's"]
    assert run(tmp_path, "./show.sh", *values).stdout.decode().split("\0")[:-1] == values


@not_under_wine("PowerShell starts and ends without running anything")
def test_a_powershell_script_gets_every_value_exactly(tmp_path):
    show = "$args | % { [Convert]::ToHexString([Text.Encoding]::UTF8.GetBytes($_)) }; exit 3"
    (tmp_path / "show.ps1").write_text(show)
    values = [value for value in VALUES if not value.startswith("-")] + ["$(ni x)", "a; ni x"]
    result = run(tmp_path, "./show.ps1", *values)
    assert [bytes.fromhex(line).decode() for line in result.stdout.decode().splitlines()] == values
    assert result.status == 3


def shim_by_npm(folder):
    maker = os.path.dirname(shutil.which("node")) + "/node_modules/npm/node_modules/cmd-shim"
    program = "require(process.argv[1])(...process.argv.slice(2))"
    assert run(folder, "node", "-e", program, maker, "../show/cli.js", "show").status == 0


def shim_by_pnpm(folder):
    call = '"%~dp0\\..\\show\\cli.js" %*'
    (folder / "show.CMD").write_text(
        '@SETLOCAL\n@IF NOT DEFINED NODE_PATH (\n  @SET "NODE_PATH=C:\\own"\n) ELSE (\n'
        '  @SET "NODE_PATH=C:\\own;%NODE_PATH%"\n)\n@IF EXIST "%~dp0\\node.exe" (\n'
        f'  "%~dp0\\node.exe"  {call}\n) ELSE (\n  @SET PATHEXT=%PATHEXT:;.JS;=;%\n  node  {call}\n)\n'
    )


@pytest.mark.parametrize("write_shim", [shim_by_npm, shim_by_pnpm])
def test_the_program_behind_a_package_managers_batch_file_gets_every_value_exactly(tmp_path, write_shim):
    for folder in (".bin", "show"):
        (tmp_path / folder).mkdir()
    (tmp_path / "show/cli.js").write_text(IN_NODE)
    write_shim(tmp_path / ".bin")
    assert arrived(tmp_path, "show", *VALUES, PATH=f"{tmp_path / '.bin'};{os.environ['PATH']}") == VALUES


def test_a_batch_file_that_does_more_than_a_shim_is_run_whole(tmp_path):
    (tmp_path / "cli.js").write_text(IN_NODE)
    (tmp_path / "own.cmd").write_text('@echo first\n@node "%~dp0\\cli.js" %*\n')
    assert run(tmp_path, "./own.cmd", "a").stdout.split() == [b"first", b'["a"]']


def test_a_batch_file_gets_plain_values(tmp_path):
    (folder := tmp_path / "my scripts (new)").mkdir()
    (folder / "show.bat").write_text(f'@"{sys.executable}" -c "{IN_PYTHON}" %*\n')
    values = ["C:\\my project\\(shop)\\a.py", "a,b;c=d", "it's", ""]
    assert arrived(tmp_path, folder / "show", *values) == values


@pytest.mark.parametrize("program", ["./show.bat", "npx"])
@pytest.mark.parametrize("value", ["a&echo x>x", 'a"b', "%PATH%", "!a!", "a^b", "a|b", "a\necho x>x"])
def test_what_cmd_would_act_on_is_refused(tmp_path, program, value):
    (tmp_path / "show.bat").write_text("@echo %*>x\n")
    with pytest.raises(Problem, match="cmd would act on"):
        run(tmp_path, program, value)
    assert not (tmp_path / "x").exists()


def test_a_program_in_the_current_folder_does_not_stand_in_for_one_on_path(tmp_path, monkeypatch):
    (tmp_path / "helper.bat").write_text("@echo x>x\n")
    monkeypatch.chdir(tmp_path)
    result = run(tmp_path, "helper", PATH=".;;" + os.environ["PATH"])
    assert (result.status, result.stderr) == (127, b"helper: command not found")


def test_much_input_and_output_in_any_bytes(tmp_path):
    data = bytes(range(256)) * 8000
    echo = "import sys; data = sys.stdin.buffer.read(); sys.stderr.buffer.write(data); sys.stdout.buffer.write(data)"
    assert run(tmp_path, sys.executable, "-c", echo, stdin=data) == process.Result(0, data, data)


def test_a_time_out_ends_a_grandchild_whose_parent_has_gone(tmp_path):
    sleeper = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    parent = (
        f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {sleeper!r}], stdout=sys.stdout)"
    )
    result = run(tmp_path, sys._base_executable, "-c", parent, seconds=6)
    assert result.cut_off == process.TIMED_OUT
    wait_for(lambda: not alive(int(result.stdout)))


def test_a_crash_counts_as_killed(tmp_path):
    assert run(tmp_path, sys.executable, "-c", "import os; os._exit(0xC0000005 - 2**32)").killed
