"""The short, seeded form of benchmarks/faults.py."""

import json
import os

import pytest

from benchmarks import faults
from tests.space import MESSY, PYTHON_RULE, TIDY


def test_races(served):
    counts = faults.races(served, events=300)
    assert counts["racing writes"] and counts["logged changed"]
    bad = ["wrong files", "torn log lines", "log lines missing", "logged error"]
    assert not any(
        counts[name] for name in [*bad, *(name for name in counts if name.endswith("left over"))]
    ), counts


def test_kills(served):
    counts = faults.kills(served, 20)
    assert counts["ended formatted"] and not counts["damaged"], counts
    assert not counts["processes left over"] and not counts["files left over"], counts


def test_a_server_killed_during_a_command_on_a_copy_leaves_the_agents_text_and_no_copy(served):
    script = 'sed -i s/a/A/ "$1"; if rm "$HOME/kill"; then kill -9 $PPID; fi'
    served.put("format.sh", script)
    served.settings({"run": "sh format.sh {file_path}", "scope": "edited"})
    served.put(served.home / "kill", "")
    served.put("x.txt", "a1\n\nb\n")
    served.edit("x.txt", "b", "a2")
    assert served.read("x.txt") == "a1\n\na2\n" and served.outcomes() == ["error", "failed"]
    assert not (served.home / "kill").exists() and not list(served.root.glob("*blade-hooks-*"))


def test_garbage(space, monkeypatch):
    monkeypatch.setenv("HOME", str(space.home))
    counts = faults.garbage(space, 4000)
    assert all(counts[f"{kind} taken"] for kind in ("payload", "template", "patches", "settings"))
    assert counts["template refused"] and counts["settings refused"]


def with_mounts(space, script):
    """In a mount namespace of its own, as its root."""
    done = space.sh("unshare", "--mount", *["--map-root-user"] * bool(os.getuid()), "sh", "-ec", script)
    assert done.returncode == 0, done
    return done.stdout


@pytest.mark.parametrize("links", [1, 2])
def test_a_full_disk_leaves_the_agents_text_and_says_so(either, links):
    either.settings(PYTHON_RULE)
    either.put("payload", either.written("full/a.py", text := "x=[1,2,3]\n" * 400))
    script = f"""mv full/a.py .; mount -t tmpfs -o size=16k none full; cp a.py full; {"ln full/a.py full/b;" * (links - 1)}
        cat /dev/zero > full/filler 2>/dev/null || true; blade-hooks hook < payload; cp full/a.py after; ls -A full > listing"""
    assert "No space left on device" in with_mounts(either, script)
    assert either.read("after") == text and ".blade-hooks" not in either.read("listing")


def test_a_full_runtime_folder_still_formats_and_says_what_is_lost(either):
    either.cli("init", "--preset", "ruff", "--host", "claude")
    either.put("payload", either.written("a.py", "x=1\n"))
    script = f"""mount -t tmpfs -o size=8k,mode=700 none {either.runtime}
        cat /dev/zero > {either.runtime}/filler 2>/dev/null || true; blade-hooks hook < payload; blade-hooks server stop >&2"""
    (line,) = json.loads(with_mounts(either, script))["systemMessage"].splitlines()
    assert "No space left on device" in line and either.read("a.py") == "x = 1\n"


def test_a_read_only_home_still_formats_and_says_that_it_cannot_log(either):
    either.settings(PYTHON_RULE)
    either.put("payload", either.written("a.py", MESSY))
    script = 'mount --bind "$HOME" "$HOME"; mount -o remount,ro,bind "$HOME"; blade-hooks hook < payload'
    assert "cannot write the log" in with_mounts(either, script) and either.read("a.py") == TIDY


def test_another_mount_namespace_gets_a_server_of_its_own(served):
    served.settings("cat seen/which > {file_path}")
    served.put("seen/which", "outside")
    served.write("a", "x")
    served.put("payload", served.written("b", "x"))
    with_mounts(served, "mount -t tmpfs none seen; printf inside > seen/which; blade-hooks hook < payload")
    assert (served.read("a"), served.read("b")) == ("outside", "inside")


def test_oversized_input_is_refused_under_a_cap_on_memory(space):
    space.settings("yes")
    space.put("payload", space.written("a.txt", "x"))
    capped = "ulimit -v 600000; "
    endless = space.sh("bash", "-c", capped + "blade-hooks hook < /dev/zero")
    assert endless.returncode == 0 and "over the limit of 64 MiB" in endless.stderr
    assert "printed more than 64 MiB" in space.sh("bash", "-c", capped + "blade-hooks hook < payload").stdout
