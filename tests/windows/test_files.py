import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from blade_hooks.errors import Problem
from blade_hooks.system import copies, files, paths


def test_a_file_that_is_being_read_is_written_all_the_same(tmp_path):
    (path := tmp_path / "é漢").write_bytes(b"old\r\nand long\x1a")
    with open(path, "rb"):
        files.replace(path, b"old\r\nand long\x1a", b"new\n")
    assert path.read_bytes() == b"new\n" and os.listdir(tmp_path) == ["é漢"]


def test_a_file_that_is_being_written_is_left_alone(tmp_path):
    (path := tmp_path / "a").write_bytes(b"old")
    with open(path, "ab"), pytest.raises(Problem, match=r"another program holds it open\. Close it"):
        files.replace(path, b"old", b"ours")
    assert path.read_bytes() == b"old"


def test_nobody_can_write_between_our_check_and_our_write(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_bytes(b"old")
    (theirs := tmp_path / "b").write_bytes(b"theirs")
    overwrite = files._overwrite

    def race(*args):
        for racer in (lambda: path.write_bytes(b"theirs"), lambda: theirs.replace(path)):
            with pytest.raises(PermissionError):
                racer()
        overwrite(*args)

    monkeypatch.setattr(files, "_overwrite", race)
    files.replace(path, b"old", b"ours")
    assert path.read_bytes() == b"ours"


def test_a_newer_text_stands(tmp_path):
    (path := tmp_path / "a").write_bytes(b"newer")
    for name in (path, tmp_path / "gone"):
        with pytest.raises(files.Overtaken):
            files.replace(name, b"old", b"ours")
    assert path.read_bytes() == b"newer"


def test_a_lock_keeps_others_out_and_dies_with_its_holder(tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    hold = "from blade_hooks.system import files\nwith files.lock('a', 0): print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        with pytest.raises(Problem, match="still busy"), files.lock("a", 0):
            pass
        holder.kill()
    with files.lock("a", time.monotonic() + 20):
        pass


@pytest.mark.parametrize(
    "name",
    [
        ".env",
        "C:/p/.env",
        "c:\\P\\.ENV",
        "\\p\\.env",
        "/c/p/.env",
        "\\\\?\\C:\\p\\.env",
        ".env.",
        ".env ",
        ".env::$DATA",
    ],
)
def test_the_spellings_of_one_file(name):
    assert paths.absolute(name, "C:\\p") == Path("C:\\p\\.env")


@pytest.mark.parametrize("path", ["C:\\a b\\c.py", "\\\\server\\share\\c.py"])
def test_a_path_in_a_mirror_and_back(path):
    prefix = "D:\\run\\copy-1"
    copy = copies.within(prefix, path)
    assert copy.is_relative_to(prefix) and copies.original(prefix, copy) == Path(path)
    for slash in ("\\", "\\\\", "/"):
        printed = f'"{copy}":1'.replace("\\", slash).encode()
        assert copies.with_real_names(prefix, printed) == f'"{path}":1'.replace("\\", slash).encode()


def test_a_file_is_removed_once_its_reader_lets_go(tmp_path):
    (path := tmp_path / "a.py").write_text("a")
    with path.open() as reader:
        threading.Timer(0.2, reader.close).start()
        files.remove(path)
    files.remove(path)
    assert not path.exists()
