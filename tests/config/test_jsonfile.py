import pytest

from blade_hooks.system import jsonedit, jsonfile

ORIGINALS = [
    '{\n  "a": 1\n}\n',
    '{\r\n\t"a": [1, 2], // why\r\n\t/* note */ "b": {"c": null},\r\n}\r\n',
    "// top\n{a: 'x', 'b': [\n  1, // one\n  2 // two\n]}",
    '\ufeff{"url": "http://x/*y*/", \ufeff"big": 1.50}',
]


@pytest.mark.parametrize("text", ORIGINALS)
def test_adding_and_removing_a_key_gives_the_same_bytes(tmp_path, text):
    (path := tmp_path / "a.json").write_bytes(text.encode())
    original = jsonfile.load(path)
    assert not jsonedit.save(path, original)
    jsonedit.save(path, original | {"hooks": {"Stop": [{"x": "é"}]}})
    assert jsonfile.load(path)["hooks"] == {"Stop": [{"x": "é"}]}
    assert ("\r\n" in text) == (path.read_bytes().count(b"\r\n") == path.read_bytes().count(b"\n") > 0)
    jsonedit.save(path, original)
    assert path.read_bytes() == text.encode()


def test_comments_outlive_the_items_beside_them(tmp_path):
    (path := tmp_path / "a.json").write_text(ORIGINALS[2])
    jsonedit.save(path, {"b": [2, 3]})
    assert jsonfile.load(path) == {"b": [2, 3]}
    assert all(comment in path.read_text() for comment in ("// top", "// one", "// two"))


def test_a_link_and_a_mode_survive(tmp_path):
    (real := tmp_path / "real.json").write_text("{}")
    real.chmod(0o600)
    (link := tmp_path / "link.json").symlink_to(real)
    jsonedit.save(link, {"a": 1})
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600 and jsonfile.load(real) == {"a": 1}
