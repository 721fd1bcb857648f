"""Loading the presets."""

import shutil

import pytest

from blade_hooks.tools import lookups, presets
from tests.space import BIN

CHECKER = (
    'summary = "s"\nfiles = ["*.txt"]\ninstall = "i"\nsample = { name = "a.txt", messy = "", tidy = "" }\n'
)


def checker(*runs):
    return CHECKER + "".join(f'[[commands]]\nkind = "check"\nrun = "{run}"\n' for run in runs)


def test_the_kept_presets_are_never_stale_and_may_be_damaged(tmp_path, monkeypatch):
    def load():
        return presets._load.__wrapped__(())

    monkeypatch.setattr(lookups, "_folder", lambda: str(tmp_path / "kept"))
    monkeypatch.setattr(presets, "BUILT_IN", shutil.copytree(presets.BUILT_IN, tmp_path / "presets"))
    first, (kept,) = load().presets, (tmp_path / "kept").iterdir()
    assert load().presets == first
    for damage in (b"", b"{\0", b"1\0"):
        kept.write_bytes(damage)
        assert load().presets == first
    black = presets.BUILT_IN / "black.toml"
    black.write_text(black.read_text().replace(first["black"].summary, "Changed"))
    assert load().tools["black"].summary == "Changed"
    (presets.BUILT_IN / "gofmt.toml").write_text("[")
    assert "black" in load().tools and "gofmt.toml" in load().problems[0]


@pytest.mark.parametrize("runs", [("audit a", "audit b"), ("",), ("audit 'a",)])
def test_a_users_own_checker_does_not_stop_other_rules(space, runs):
    space.put(space.user_file.parent / "presets/audit.toml", checker(*runs))
    space.settings(Stop="touch ran")
    space.stop()
    assert (space.root / "ran").exists()


def test_a_chain_that_names_a_checker_is_refused(space):
    space.put(space.user_file.parent / "presets/both.toml", 'summary = "s"\ntools = ["black", "mypy"]\n')
    done = space.sh(BIN / "blade-hooks", "presets")
    assert done.returncode == 0 and 'both.toml names "mypy"' in done.stderr
