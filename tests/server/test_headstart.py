"""Tools that start before the engine asks for them, and never give an outdated answer."""

import json
import re
import subprocess
import sys
import time

import pytest

from blade_hooks.system import paths
from tests.space import BIN, ESLINT_RULE, PRETTIER_RULE, wait_for

TRACED = {"BLADE_HOOKS_DEBUG": "server"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells when a file is opened")


@pytest.fixture
def counted(served):
    """A gofmt that notes each run, and adds what the file `suffix` holds."""
    served.put(".venv/bin/gofmt", '#!/bin/sh\ntr -d " "; cat suffix; echo >> "$HOME/runs"\n', True)
    served.put("suffix", "")
    served.put("a.go", "a\n")
    served.settings("gofmt -w {file_path}")
    served.pre("Edit", file_path=str(served.root / "a.go"))
    return served


def runs(space):
    return len((space.home / "runs").read_text()) if (space.home / "runs").exists() else 0


def launch_is_noticed(space):
    """As when an agent starts the launcher, without the event that would follow."""
    (space.home / paths.LAUNCHER).read_bytes()
    return runs(space)


def with_head_start(space, name, new):
    """What an edit leaves, and how many runs it takes. On a busy machine, the event may be first at times."""

    def attempt():
        space.pre("Edit", file_path=str(space.put(name, "a\n")))
        before, reply = runs(space), space.send(space.edited(name, "a", new), env=TRACED)
        return "head start" in reply.stderr and (space.read(name), runs(space) - before)

    return wait_for(attempt)


@on_linux
def test_a_tool_starts_with_the_launcher_and_runs_once(counted):
    payload = counted.edited("a.go", "a", "b c")
    wait_for(lambda: launch_is_noticed(counted))
    time.sleep(0.02)  # the system tells a launch's time only to 10 ms
    counted.put("suffix", ";\n")
    counted.send(payload)
    assert (counted.read("a.go"), runs(counted)) == ("bc\n;\n", 2)
    counted.put("suffix", "")
    assert with_head_start(counted, "a.go", "d e") == ("de\n", 1)


@on_linux
@pytest.mark.parametrize("command", ["disable", "trust --revoke", "nest"])
def test_nothing_starts_once_the_rule_may_not_run(counted, command):
    counted.pre("Edit", file_path=str(counted.put("sub/a.go", "a\n")))
    if command == "nest":
        counted.put("sub/.blade-hooks/settings.json", {"disableAllHooks": True})
    else:
        counted.cli(*command.split())
    counted.edit("sub/a.go", "a", "b c")
    assert (counted.read("sub/a.go"), runs(counted)) == ("b c\n", 0)


def test_a_formatter_runs_again_where_the_linter_beside_it_has_changed_the_text(served):
    served.with_node_tools(
        rules="{ 'padding-line-between-statements': [2, { blankLine: 'always', prev: '*', next: '*' }] }"
    )
    served.settings([{"run": run, "scope": "edited"} for run in (ESLINT_RULE, PRETTIER_RULE)])
    served.write("a.js", "f( 1 )\n")
    reply = served.write("b.js", "f( 1 )\nf( 2 )\n", env=TRACED)
    assert (served.read("a.js"), served.read("b.js")) == ("f(1);\n", "f(1);\n\nf(2);\n")
    assert "ran cold" not in reply.stderr and len(served.server()["workers"]) == 2


@on_linux
def test_an_event_reads_the_settings_itself_even_after_a_head_start(counted):
    """The event's process is older than the head start, and the switch is newer."""
    payload, pipe = counted.edited("a.go", "a", "b c"), subprocess.PIPE
    late = subprocess.Popen(counted.hook_command("claude"), cwd=counted.root, env=counted.env, stdin=pipe)
    wait_for(lambda: runs(counted))
    counted.put(".blade-hooks/settings.local.json", {"disableAllHooks": True})
    late.communicate(json.dumps(payload).encode())
    assert counted.read("a.go") == "b c\n"


def test_a_formatter_runs_beside_the_linter(either):
    wait = 'until test -e "$HOME/$1"; do sleep 0.01; done'
    script = f'#!/bin/sh\ntouch "$HOME/$1"\n(test $1 = check && set format || set check; {wait})\n'
    either.put(".venv/bin/ruff", f'{script}exec "{BIN / "ruff"}" "$@"\n', True)
    either.settings(
        [{"run": f"ruff {job} {{file_path}}", "scope": "edited"} for job in ("check --fix", "format")]
    )
    either.write("a.py", "a=1\n")
    assert (either.read("a.py"), either.outcomes()) == ("a = 1\n", ["ok", "changed"])


@on_linux
def test_a_tool_on_a_copy_has_a_head_start_too(served):
    served.put(
        ".venv/bin/yapf", '#!/bin/sh\nfor f; do :; done; sed -i "s/=/ = /" "$f"; echo >> "$HOME/runs"\n', True
    )
    served.settings("yapf --in-place {file_path}")
    assert with_head_start(served, "a.py", "a=1") == ("a = 1\n", 1)


def test_a_linter_runs_once_where_it_has_seen_the_earlier_text(space):
    space.put(".venv/bin/ruff", f'#!/bin/sh\necho >> "$HOME/runs"\nexec "{BIN / "ruff"}" "$@"\n', True)
    space.put("ruff.toml", "[lint]\nselect = ['F']\n")
    space.settings({"run": "ruff check --fix {file_path}", "scope": "edited"})
    space.write("a.py", "a = 1\n")
    assert "F821" in space.edit("a.py", "a = 1", "a = one").model
    assert "`one`" not in (told := space.edit("a.py", "a = one\n", "a = one\nb = two\n").model)
    assert "`two`" in told and runs(space) == 3


@on_linux
def test_a_save_just_before_an_edit_starts_nothing(counted):
    counted.edit("a.go", "a", "b c")
    counted.put("a.go", "saved\n")
    counted.pre("Edit", file_path=str(counted.root / "a.go"))
    counted.edit("a.go", "saved", "d e")
    assert (counted.read("a.go"), runs(counted)) == ("de\n", 2)


@pytest.mark.parametrize(
    ("written", "told", "more_runs"),
    [
        ("print(1, 2, missing,)", "a.py:5: F821", 0),
        ("print( len('é'),\n  missing)", "a.py:2: F821", 0),
        ("print( 'é', missing)", "a.py:2: F821", 1),
        ("print(missing\n)  # noqa: F821", "", 1),
        ("if a: pass", "", 1),
        ("print(1, missing,)  # noqa: F821", "a.py:4: F821", 2),
        (f"if a:\n b = '{'word ' * 16}'", "a.py:3: E501", 2),
    ],
)
def test_a_finding_is_followed_through_the_layout_or_else_looked_for_again(space, written, told, more_runs):
    space.put(".venv/bin/ruff", f'#!/bin/sh\necho >> "$HOME/runs"\nexec "{BIN / "ruff"}" "$@"\n', True)
    space.put("ruff.toml", "[lint]\nselect = ['F', 'E5', 'E7']\n")
    space.settings(
        [{"run": f"ruff {job} {{file_path}}", "scope": "edited"} for job in ("check --fix", "format")]
    )
    space.write("a.py", "a = 1\n")
    said = space.edit("a.py", "a = 1\n", f"a = 1\n{written}\n").model
    assert re.findall(r"a\.py:\d+: \w+", said) == [told] * bool(told) and runs(space) == 4 + more_runs
