"""A tool that was started ahead gives what a new process would."""

import os
import signal
import sys
import time

import pytest

from blade_hooks.server.spares import AHEAD
from tests.catalogue_cases import ALLOWS, STYLES
from tests.space import alive, wait_for
from tests.test_catalogue import TOOLS, put, set_up, variants

TRACED = {"BLADE_HOOKS_DEBUG": "server"}
PRESET = """
summary = "Slow to start"
files = ["*.txt"]
install = "write it"
configs = ["tidy.cfg"]
reads_first = ["$HOME/own", "~/other", "parts/*.part"]
sample = { name = "a.txt", messy = "a", tidy = "a" }
[[commands]]
run = "tidy {file_path}"
"""
# It ends each line with what its configs say, and reads those first.
SCRIPT = """#!/bin/sh
end=$(cat "$HOME/own" ~/other parts/*.part "$(sed -n 's/^more = //p' tidy.cfg)" 2>/dev/null)
echo $$ >> "$HOME/ready"
text=$(cat "$@") || exit 3
case $text in *slow*) sleep 60;; *broken*) echo "$1:1:1: Broken" >&2; exit 1;; esac
test $# = 0 || exec > "$1"
echo "$text" | sed "s/[ ;!?]*$/$end/"
"""
ROUTES = [
    "stdin",
    pytest.param("copy", marks=pytest.mark.skipif(sys.platform != "linux", reason="no leases")),
]


def pids(space):
    return (space.home / "ready").read_text().split() if (space.home / "ready").exists() else []


@pytest.fixture(params=ROUTES)
def waiting(request, served):
    served.put(
        served.home / ".config/blade-hooks/presets/tidy.toml",
        PRESET + "stdin = []" * (request.param == "stdin"),
    )
    served.put(".venv/bin/tidy", SCRIPT, True)
    put(served, {"tidy.cfg": "more = my ending\n", "my ending": ";", "parts/empty.part": "", "a.txt": "a;\n"})
    served.settings({"run": "tidy {file_path}", "scope": "file", "timeout": 2000})
    served.pre("Read", file_path=str(served.root / "a.txt"))
    wait_for(lambda: len(pids(served)) == AHEAD)
    return served


def test_it_waits_for_a_text_of_any_size_and_others_take_its_place(waiting):
    assert "tidy: 2 started ahead" in waiting.cli("server", "status")
    for count, lines in enumerate((1, 50_000, 2), 1):
        reply = waiting.write("a.txt", "b c \n" * lines, env=TRACED)
        assert waiting.read("a.txt") == "b c;\n" * lines and "it was started ahead" in reply.stderr
        wait_for(lambda count=count: len(pids(waiting)) == AHEAD + count)


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({"tidy.cfg": "more = other\n", "other": "!"}, "b!\n"),
        ({"my ending": "!"}, "b!\n"),
        ({"../home/own": "?"}, "b?;\n"),
        ({"../home/other": "?"}, "b?;\n"),
        ({"parts/new.part": "?"}, "b?;\n"),
        ({".venv/bin/tidy": SCRIPT.replace("/$end/", "/!/")}, "b!\n"),
    ],
)
def test_the_very_next_edit_sees_a_change_to_what_it_has_read(waiting, change, wanted):
    early = pids(waiting)
    put(waiting, change)
    reply = waiting.write("a.txt", "b\n", env=TRACED)
    assert waiting.read("a.txt") == wanted and "started ahead in vain" in reply.stderr
    assert not any(map(alive, early))


def test_a_config_may_name_the_edited_file(waiting):
    put(waiting, {"tidy.cfg": "more = a.txt\n", "a.txt": ";"})
    waiting.pre("Read", file_path=str(waiting.root / "a.txt"))
    wait_for(lambda: len(pids(waiting)) == 2 * AHEAD or list(waiting.runtime.glob("copy-*")))
    waiting.write("a.txt", "!")
    assert waiting.read("a.txt") == "!\n"


def test_its_failures_are_those_of_a_cold_run(waiting):
    reply = waiting.write("a.txt", "broken\n", env=TRACED)
    assert "a.txt:1: syntax error: Broken" in reply.model and "it was started ahead" in reply.stderr
    assert "timed out" in waiting.write("a.txt", "slow\n").user and waiting.read("a.txt") == "slow\n"
    assert not any(map(alive, pids(waiting)[:AHEAD]))


def test_a_wrappers_time_limit_does_not_run_from_the_read(waiting):
    waiting.settings({"run": "timeout 5 tidy {file_path}", "scope": "file"})
    waiting.pre("Read", file_path=str(waiting.root / "a.txt"))
    for _ in range(3):
        time.sleep(0.2)
        reply = waiting.write("a.txt", "b\n", env=TRACED)
        assert waiting.read("a.txt") == "b;\n" and "started ahead" not in reply.stderr


def test_one_that_has_ended_is_not_used(waiting):
    for pid in pids(waiting):
        os.kill(int(pid), signal.SIGKILL)
        wait_for(lambda pid=pid: not alive(pid))
    waiting.write("a.txt", "b\n")
    assert waiting.read("a.txt") == "b;\n"


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_none_outlives_the_server_or_touches_the_file(waiting, how):
    waiting.put("a.txt", "saved\n")
    if how == "stop":
        waiting.cli("server", "stop")
        assert not list(waiting.runtime.glob("copy-*"))
    else:
        os.kill(waiting.server()["pid"], signal.SIGKILL)
    wait_for(lambda: not any(map(alive, pids(waiting))))
    assert waiting.read("a.txt") == "saved\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only there")
@pytest.mark.parametrize(
    ("first", "is_used"), [(":", True), ("sleep 1", True), ('test -f "$1" || { sleep 1; exit; }', False)]
)
def test_a_check_that_cannot_wait_for_a_file_gets_its_whole_text_through_a_pipe(served, first, is_used):
    check = 'kind = "check"\nfindings_status = [1]\n'
    served.put(served.home / ".config/blade-hooks/presets/tidy.toml", f"takes_pipe = true{PRESET}{check}")
    script = f'#!/bin/sh\n{first}\necho "$1:$(wc -l < "$1"):1: Too long"; exit 1\n'
    served.put(".venv/bin/tidy", script, True)
    served.settings("tidy {file_path}")
    for lines in (1, 50_000):
        served.pre("Read", file_path=str(served.put("a.txt", "")))
        wait_for(lambda: served.server()["waiting"])
        reply = served.write("a.txt", "b c\n" * lines, env=TRACED)
        assert f"a.txt:{lines}: Too long" in reply.model
        assert ("it was started ahead" in reply.stderr) == is_used


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, tool in TOOLS.items() if tool.reads_first is not None])
def test_a_real_tool_equals_cold(served, name):
    sample = set_up(served, name)
    if TOOLS[name].runs_project_code:
        served.cli("server", "stop")  # init has run it
        served.pre("Read", file_path=str(served.put(sample.name, sample.tidy)))
        time.sleep(1)
        assert not served.server()["waiting"]
        served.write(sample.name, sample.messy)

    def outcome(text, env):
        served.put(sample.name, "")
        served.session += "+"  # or a failure is told only once
        reply = served.write(sample.name, text, env=env)
        return (served.read(sample.name), reply.model, reply.user), reply.stderr

    def started_ahead():
        served.pre("Read", file_path=str(served.put(sample.name, sample.tidy)))
        wait_for(lambda: served.server()["waiting"].count(name) >= AHEAD)
        time.sleep(1.5)  # so that it has read its configs

    odd = variants(sample) if TOOLS[name].commands[0].kind != "check" else {}
    texts = [
        sample.messy,
        f"{sample.messy}] }} ) = (\n",
        *(odd[key] for key in odd if key in ("bom-crlf", "astral")),
    ]
    for text in texts:
        started_ahead()
        warm, trace = outcome(text, TRACED)
        assert "it was started ahead" in trace and warm == outcome(text, {"BLADE_HOOKS_SERVER": "0"})[0]
    if config := STYLES[name][0] if name in STYLES else ALLOWS.get(name):
        started_ahead()
        put(served, config)
        warm, trace = outcome(sample.messy, TRACED)
        assert "in vain" in trace and warm == outcome(sample.messy, {"BLADE_HOOKS_SERVER": "0"})[0]
