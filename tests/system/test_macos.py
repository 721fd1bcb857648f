"""What macOS needs. Most of it can be tried anywhere; the tests marked `macos` need the system itself."""

import json
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from blade_hooks.server import client
from blade_hooks.system import files, paths, process
from tests.space import MESSY, PYTHON_RULE, TIDY, wait_for

macos = pytest.mark.skipif(sys.platform != "darwin", reason="needs macOS")


@pytest.mark.parametrize("pattern_form", ["NFC", "NFD"])
def test_a_guard_holds_for_every_name_that_the_disk_takes_for_the_same(served, pattern_form):
    patterns = [".env", "secrets/**", unicodedata.normalize(pattern_form, "clé-?.pem")]
    served.settings(pre={"Read": {"run": "false", "files": patterns, "block": True}})
    same = [".ENV", ".e\u200cnv", "Secrets/a", "\u017fecrets/a", "cl\xe9-\xe9.pem", "CLE\u0301-e\u0301.pem"]
    for name in (*same, "cle-a.pem", ".envy"):
        assert bool(served.pre("Read", file_path=str(served.root / name)).denial) == (name in same), name


def test_a_name_is_spelled_as_the_disk_has_it_as_far_as_it_exists(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "_name_of_open", str.upper)
    for name in ("file", "linked"):
        (tmp_path / name).touch()
    os.link(tmp_path / "linked", tmp_path / "other")
    os.mkfifo(tmp_path / "pipe")
    for name, spelled in {"file": "FILE", "new/file": "new/file", "linked": "linked", "pipe": "pipe"}.items():
        assert paths._as_on_disk(f"{tmp_path}/{name}") == f"{str(tmp_path).upper()}/{spelled}"


def test_a_sessions_groups_are_found_without_proc(tmp_path):
    script = "import os, time\nif not os.fork(): os.setpgid(0, 0); os.mkdir(str(os.getpid()))\ntime.sleep(60)"
    with open(os.devnull, "r+b") as nowhere:
        child = process.start([sys.executable, "-c", script], tmp_path, {}, [nowhere.fileno()] * 3)
    (second,) = wait_for(lambda: os.listdir(tmp_path))
    found = process._native._groups_from_ps(child.pid)
    process.end(child.pid)
    assert found == {child.pid, int(second)}
    assert process._native._groups_from_ps(child.pid) == set()  # though its leader is still a zombie
    child.wait()


def test_where_only_tmpdir_can_be_written_our_files_go_there(tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (blocked := paths._runtime_name(paths.home())).touch()
    try:
        assert paths.runtime_dir().parent == tmp_path and paths.runtime_dir().stat().st_mode == 0o40700
    finally:
        blocked.unlink()


@pytest.mark.parametrize("may_write_home", [True, False])
def test_a_sandboxed_caller_uses_no_server(monkeypatch, may_write_home):
    monkeypatch.delenv("BLADE_HOOKS_SERVER", raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr("posix.access", lambda *_: may_write_home)
        wanted = client.wanted()
    assert wanted == may_write_home


@macos
def test_in_a_real_sandbox(served):
    served.settings(PYTHON_RULE)
    served.write("b.py", MESSY)
    (temporary := served.base / "tmp").mkdir()
    allowed = f'(subpath "{served.root}") (subpath "{temporary}") (literal "/dev/null")'
    profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {allowed})"
    payload, env = json.dumps(served.written("a.py", MESSY)), {"TMPDIR": str(temporary)}
    served.sh("sandbox-exec", "-p", profile, *served.hook_command("claude"), stdin=payload, env=env)
    assert (served.read("a.py"), served.server()["calls"]) == (TIDY, 1)


@macos
def test_the_swap_keeps_extended_attributes(tmp_path):
    (path := tmp_path / "a").write_bytes(b"old")
    subprocess.run(["xattr", "-w", "note", "kept", path], check=True)
    files.replace(path, b"old", b"new")
    assert subprocess.check_output(["xattr", "-p", "note", path]).strip() == b"kept"


@macos
def test_a_file_has_one_real_name(tmp_path):
    (tmp_path / "Caf\xe9").mkdir()
    (path := tmp_path / "Caf\xe9/A.py").touch()
    assert paths.real(Path(f"{tmp_path}/cafe\u0301/a.PY")) == paths.real(path)
