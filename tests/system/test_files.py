import os
import threading
from pathlib import Path

import pytest

from blade_hooks.system import copies, files
from tests.space import wait_for


def before_the_swap(monkeypatch, racer):
    swap, racers = files._native._exchange, [racer]
    monkeypatch.setattr(
        files._native, "_exchange", lambda *names: (racers and racers.pop()(), swap(*names))[1]
    )


def test_a_rename_between_our_check_and_our_swap_is_kept(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_bytes(b"old")
    (theirs := tmp_path / "b").write_bytes(b"theirs")
    before_the_swap(monkeypatch, lambda: theirs.replace(path))
    with pytest.raises(files.Overtaken):
        files.replace(path, b"old", b"ours")
    assert path.read_bytes() == b"theirs" and os.listdir(tmp_path) == ["a"]


def test_a_writer_that_opens_the_file_between_our_check_and_our_swap_gets_it_back(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_bytes(b"old")
    writer = threading.Thread(target=path.write_bytes, args=(b"theirs",))
    waiting = f":{path.stat().st_ino} "

    def race():
        writer.start()
        wait_for(
            lambda: any(
                "BREAKING" in line and waiting in line
                for line in Path("/proc/locks").read_text().splitlines()
            )
        )

    before_the_swap(monkeypatch, race)
    with pytest.raises(files.Overtaken):
        files.replace(path, b"old", b"ours")
    writer.join()
    assert path.read_bytes() == b"theirs" and os.listdir(tmp_path) == ["a"]


def test_a_writer_that_has_the_file_open_is_not_cut_off(tmp_path):
    (path := tmp_path / "a").write_bytes(b"old")
    with open(path, "ab") as writer:
        with pytest.raises(files.Overtaken):
            files.replace(path, b"old", b"ours")
        writer.write(b" and more")
    files.replace(path, b"old and more", b"ours")
    assert path.read_bytes() == b"ours"


def test_reading_a_pipe_does_not_wait(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert files.read(tmp_path / "pipe") is None


@pytest.mark.parametrize(
    ("top", "config", "is_moved"),
    [
        ("code/app", "exclude = ['~/code/app/gen']", True),
        ("code/app", "exclude:\n- TOP/gen", True),
        ("code/app", "exclude = ['TOP-old/gen', '@TOP/gen', '<rootDir>TOP']", False),
        ("app", "patterns: ['~/app/*']", False),
    ],
)
def test_only_a_path_into_the_project_is_turned_to_the_mirror(space, monkeypatch, top, config, is_moved):
    monkeypatch.setenv("HOME", str(space.home))
    top = space.home / top
    real = space.put(top / "config", config.replace("TOP", str(top)))
    with copies.mirrored({top / "a": b"a"}, top, ["config"]) as mirror:
        copied = copies.within(mirror, real).read_text()
    assert f"{mirror}{top}/gen" in copied if is_moved else copied == real.read_text()
