"""The registered command, in each real shell that its agent may give it to."""

import json
import os
import shutil
import subprocess

import pytest

from blade_hooks.hosts import HOSTS
from blade_hooks.hosts.command import CMD, POWERSHELL
from blade_hooks.system import paths
from tests.space import ROOT

PAYLOAD = '{"text": "é & 100% $HOME"}'
POSIX = ("sh", "bash", "zsh", "fish")
# Commands differ only in the agent's name, its notice and its shells, so these show every form.
WITH_POWERSHELL = {
    "claude": HOSTS["claude"].command,
    "codex": HOSTS["codex"].command,
    "copilot": HOSTS["copilot"].entry("preToolUse")["powershell"],
}


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def answering(who, status=0):
    return f'read -r payload; echo "{who} $* $payload"; exit {status}'


@pytest.fixture
def run(home):
    """Runs a line, requires that it exits 0, and gives what it printed."""
    (home / "bin").mkdir()
    (home / "bin/cat").symlink_to(shutil.which("cat"))

    def in_shell(shell, line, stdin=f"{PAYLOAD}\n", **env):
        program = shutil.which(shell)
        assert program, f"{shell} is missing. scripts/test fetches it."
        flags = ["-NoProfile", "-NonInteractive", "-Command"] if shell == "pwsh" else ["-c"]
        env |= {"HOME": str(home), "PATH": str(home / "bin"), "LANG": "C.UTF-8"}
        if shell == "pwsh":  # conda-forge's is a script that needs the usual programs.
            env |= {"PATH": f"{home}/bin:/usr/bin:/bin", "POWERSHELL_TELEMETRY_OPTOUT": "1"}
        done = subprocess.run([program, *flags, line], env=env, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done
        return done.stdout, done.stderr

    return in_shell


def test_each_agent_has_the_shells_that_it_uses_on_windows():
    using = {
        shell: {name for name, host in HOSTS.items() if shell in host.shells} for shell in (POWERSHELL, CMD)
    }
    assert using[POWERSHELL] == {"claude", "gemini", "codex", "qwen", "cursor", "zcode", "droid"}
    assert HOSTS.keys() - using[CMD] == {"claude", "gemini", "cursor", "copilot"}


def test_the_command_does_not_change_unnoticed():
    """Every change makes the users of Codex and Blade trust the hooks again."""
    assert paths.digest(HOSTS["codex"].command, HOSTS["blade"].command) == "ffbff59e7cc36bfdd764e84bc4974925"


@pytest.mark.parametrize(
    ("shell", "name", "line"),
    [
        *(
            pytest.param(shell, name, host.command, id=f"{shell}-{name}")
            for shell in POSIX
            for name, host in HOSTS.items()
        ),
        *(pytest.param("pwsh", name, line, id=f"pwsh-{name}") for name, line in WITH_POWERSHELL.items()),
    ],
)
def test_it_tries_the_launcher_then_path_and_always_exits_0(run, home, shell, name, line):
    assert run(shell, line) == ("", "")
    script(home / paths.LAUNCHER, "exit 1")  # This is what an uninstalled package leaves behind.
    script(home / "bin/blade-hooks", answering("path", 2))
    assert run(shell, line) == (f"path hook --host {name} {PAYLOAD}\n", "")
    script(home / paths.LAUNCHER, answering("launcher"))
    assert run(shell, line) == (f"launcher --host {name} {PAYLOAD}\n", "")


@pytest.mark.parametrize(
    "form",
    [
        "LINE; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }",  # Gemini CLI
        f"'{PAYLOAD}' | & {{ $input | LINE }}",  # Cursor
    ],
    ids=["followed", "piped"],
)
def test_powershell_on_windows_runs_the_batch_launcher_however_the_agent_wraps_the_line(run, home, form):
    profile, line = home / "R&D [x]'s $user", form.replace("LINE", HOSTS["claude"].command)
    stdin = "" if "$input" in form else f"{PAYLOAD}\n"
    assert run("pwsh", line, stdin, USERPROFILE=str(profile)) == ("", "")
    script(profile / paths.LAUNCHER, answering("wrong"))
    script(profile / f"{paths.LAUNCHER}.cmd", answering("batch"))
    assert run("pwsh", line, stdin, USERPROFILE=str(profile)) == (f"batch --host claude {PAYLOAD}\n", "")


@pytest.mark.parametrize("shell", POSIX)
@pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
def test_an_empty_launcher_gives_way_to_path_or_else_gets_one_line(run, home, shell, host):
    script(home / paths.LAUNCHER, "")
    (home / paths.LAUNCHER).write_text("")
    out, err = run(shell, host.command)
    (line,) = (out + err).splitlines()
    assert "Write it again: blade-hooks trust" in line
    assert out == "" if host.name == "cursor" else json.loads(out)
    script(home / "bin/blade-hooks", answering("path"))
    assert run(shell, host.command)[0].startswith(f"path hook --host {host.name} ")


def test_blade_command_takes_its_input_even_where_we_are_absent(home):
    (home / "cat").symlink_to(shutil.which("cat"))
    env = {"HOME": str(home), "PATH": str(home)}
    with subprocess.Popen(["/bin/sh", "-c", HOSTS["blade"].command], env=env, stdin=subprocess.PIPE) as hook:
        hook.stdin.write(b" " * 1_000_000)  # more than a pipe holds, so this fails if nothing reads
    assert hook.returncode == 0


# A Windows Python starts cmd, as Wine would quote a line that came from outside in a way of its own.
IN_WINDOWS = r"""
import json, os, subprocess, sys
job, results = json.load(sys.stdin), []
profile = os.path.abspath("R&D (x) user")
launcher, on_path = profile + r"\.local\share\blade-hooks\hook.cmd", os.path.abspath(r"bin\blade-hooks.cmd")
env = dict(os.environ, USERPROFILE=profile, PATH=os.path.dirname(on_path) + ";" + os.environ["PATH"])
answering = "@echo off\nset /p P=\necho {} %1 %2 %3 %P%\nexit /b {}\n".format
for path, text in [(None, ""), (launcher, "@exit /b 1\n"), (on_path, answering("path", 2)), (launcher, answering("launcher", 0))]:
    if path:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w") as file:
            file.write(text)
    for line in job:
        # Node passes the line as it is for `shell: true`, and otherwise escapes its quotes, as Qwen Code has it do.
        for argv in (f'cmd.exe /d /s /c "{line}"', ["cmd.exe", "/d", "/s", "/c", line]):
            done = subprocess.run(argv, env=env, input="payload\n", capture_output=True, text=True)
            results.append([done.returncode, " ".join(done.stdout.split()), done.stderr])
json.dump(results, sys.stdout)
"""


@pytest.mark.slow
def test_it_does_the_same_in_cmd(tmp_path):
    names = [name for name, host in HOSTS.items() if CMD in host.shells]
    env = os.environ | {"WINEPREFIX": str(tmp_path / "wine"), "WINEDEBUG": "-all"}
    (tmp_path / "driver.py").write_text(IN_WINDOWS)
    argv = ["wine", ROOT / ".tools/windows/python/python.exe", "driver.py"]
    lines = json.dumps([HOSTS[name].command for name in names])
    done = subprocess.run(argv, cwd=tmp_path, env=env, input=lines, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    said = ("", "", "path hook --host {} payload", "launcher --host {} payload")
    assert json.loads(done.stdout) == [
        [0, one.format(name), ""] for one in said for name in names for _ in "12"
    ]
