"""One call of a tool on many files gives what a call on each would."""

import os
import shlex

import pytest

from blade_hooks.engine import together
from tests.space import BIN, Space

RULES = [{"run": f"ruff {words} {{file_path}}", "scope": "edited"} for words in ("check --fix", "format")]
OLD = "import sys\nold=1\n"  # with a fix and a layout that are not the agent's to make
WRITTEN = {
    **{f"src/plain{number}.py": f"import os\na={number}\n" for number in range(2 * together.FEW)},
    "src/finding.py": "import os\nb=undefined\n",
    "src/broken.py": "import os\ndef f(:\n",
    "src/emptied.py": "import os\n",
    "src/dirty.py": f"{OLD}import os\nnew=2\n",
    "src/crlf.py": "\ufeffimport os\r\nc='é'\r\n",
    "src/odd 'é'\n.py": "import os\nd=undefined\n",
    "src/excluded.py": "import os\ne=1\n",
    "src/__init__.py": "import os\nf=1\n",
    "own/single.py": 'import os\ng="a"\n',
}


def set_up(space):
    spy = f'#!/bin/sh\necho "$1" >> "$HOME/calls"\nexec {shlex.quote(str(BIN / "ruff"))} "$@"\n'
    space.put(".venv/bin/ruff", spy, True)
    space.put(
        "ruff.toml",
        'exclude = ["excluded.py"]\n[lint]\nselect = ["F"]\n[lint.per-file-ignores]\n"src/__*" = ["F"]\n',
    )
    space.put("own/ruff.toml", '[format]\nquote-style = "single"\n')
    space.put("src/dirty.py", OLD)
    space.settings(RULES)
    space.git("add", "-A")
    space.git("commit", "-qm", "All")


def calls(space):
    return len((space.home / "calls").read_text().split())


def by_file_tool(space, names):
    for name in names:
        space.write(name, WRITTEN[name])
    (space.home / "calls").write_text("")
    return space.stop().user


def by_script(space, names):
    for number, name in enumerate(names):
        (space.home / str(number)).write_bytes(WRITTEN[name].encode())
    lines = (f"cat ~/{number} > {shlex.quote(name)}" for number, name in enumerate(names))
    (space.home / "codemod.sh").write_text("\n".join(lines))
    (space.home / "calls").write_text("")
    return space.shell("sh ~/codemod.sh").model


def by_command(space, names):
    (space.home / "calls").write_text("")
    lines = (f"printf %s {shlex.quote(WRITTEN[name])} > {shlex.quote(name)}" for name in names)
    return space.shell("\n".join(lines)).model


def by_hand(space, names):
    (space.home / "calls").write_text("")
    return space.cli("run", *(space.put(name, WRITTEN[name]) for name in names), status=None)


@pytest.mark.parametrize("write", [by_file_tool, by_script, by_command, by_hand])
def test_many_files_end_as_each_would_alone(space, write):
    alone, each = Space(space.base / "alone"), 0
    try:
        set_up(alone)
        for name in WRITTEN:
            write(alone, [name])
            each += calls(alone)
        set_up(space)
        said = write(space, WRITTEN)
        assert {name: space.read(name) for name in WRITTEN} == {name: alone.read(name) for name in WRITTEN}
    finally:
        alone.close()
    assert space.read("src/dirty.py").startswith(OLD) == (write is not by_hand)
    assert "g = 'a'" in space.read("own/single.py")
    assert "finding.py" in said and calls(space) < each - together.FEW
    assert not [*space.root.glob("**/.ruff_cache"), *space.runtime.glob("copy-*")]


def test_findings_that_remain_cost_no_call_of_their_own(space):
    set_up(space)
    for number in range(12):  # Each name is the end of the next.
        space.write(f"src/{'a' * number}.py", f"import os\nb=[{'1,' * 50}]\nc = missing{number}\n")
    (space.home / "calls").write_text("")
    told = space.stop().user
    assert (space.home / "calls").read_text().split() == ["check", "format", "check"]
    assert "(.py, a.py, aa.py, aaa.py, aaaa.py, …)" in told
    assert [
        n for n in range(12) if f"src/{'a' * n}.py:53: F821: Undefined name `missing{n}`" not in told
    ] == []


def test_each_file_gets_its_own_call_where_no_copies_can_be_made(space):
    space.settings(RULES)
    room = (
        os.pathconf(space.root, "PC_PATH_MAX") - 45 - len(str(space.root))
    )  # too little for a mirror's prefix
    folder = (("d" * 99 + "/") * 50)[: room - 1] + "d"
    names = [f"{folder}/{number}.py" for number in range(2 * together.FEW)]
    for name in names:
        space.write(name, "import os\n\na = 1\n")
    space.stop()
    assert {space.read(name) for name in names} == {"a = 1\n"}


def test_a_tool_that_stops_at_the_first_fault_still_gets_every_file(space):
    script = 'test "$1" = -w || exec tr -d " "\nsed -i.old "s/ //" "$2"; echo "it went wrong" >&2; exit 2'
    space.put(".venv/bin/gofmt", f"#!/bin/sh\n{script}\n", True)
    space.put("make.sh", "for n in 1 2 3 4 5 6 7 8; do echo a $n > $n.go; done")
    space.settings("gofmt -w {file_path}")
    space.shell("sh make.sh")
    assert [space.read(f"{n}.go") for n in range(1, 9)] == [f"a{n}\n" for n in range(1, 9)]


def stand_in(space, program, script):
    space.put(f".venv/bin/{program}", f'#!/bin/sh\necho "$1" >> "$HOME/calls"\n{script}\n', True)


def test_one_broken_file_does_not_cost_each_tidy_one_a_call(space):
    fault = 'case "$*" in *bad.go*) echo "bad.go:1:1: no" >&2; exit 2;; esac'
    stand_in(space, "gofmt", f'test "$1" = -w || exec cat\n{fault}')
    space.put("make.sh", "for n in bad 1 2 3 4 5 6 7 8; do echo a $n > $n.go; done")
    space.settings("gofmt -w {file_path}")
    space.shell("sh make.sh")
    assert (space.home / "calls").read_text().splitlines() == ["-w", "-w", ""]


def test_the_calls_that_keep_older_lines_as_they_were_are_made_together_too(space):
    stand_in(space, "gofmt", 'test "$1" = -w || exec tr -s " "\nshift; sed -i.old "s/  */ /g" "$@"')
    space.settings({"run": "gofmt -w {file_path}", "scope": "edited"})
    for n in range(8):
        space.put(f"{n}.go", "var  old\n\nvar a\n")
    space.put("make.sh", "for file in *.go; do echo 'var  new' >> $file; done")
    space.git("add", "-A")
    space.git("commit", "-qm", "All")
    space.shell("sh make.sh")
    assert {space.read(f"{n}.go") for n in range(8)} == {"var  old\n\nvar a\nvar new\n"}
    assert (space.home / "calls").read_text().splitlines() == ["-w"] * 3


def test_after_a_script_one_call_gives_a_linters_layout_without_its_fixes(space):
    script = """
edit='s/  / /; /unused/d'
case "$*" in *--skip-removing-unused-imports*) edit='s/  / /';; esac
case "$*" in *--assume-filename*) exec sed "$edit";; esac
for word; do case $word in *.java) sed -i.old "$edit" "$word";; esac; done"""
    stand_in(space, "google-java-format", script)
    space.put("make.sh", "for n in 1 2 3 4 5 6 7 8; do printf 'unused;\\na  b;\\n' > $n.java; done")
    space.settings({"run": "google-java-format --replace {file_path}", "scope": "edited"})
    space.shell("sh make.sh")
    assert {space.read(f"{n}.java") for n in range(1, 9)} == {"unused;\na b;\n"} and calls(space) == 1


@pytest.mark.parametrize(("flag", "status"), [("", 3), ("--limit=1", 1)])
def test_no_finding_is_lost_when_a_linter_crashes_or_caps_its_findings(space, flag, status):
    script = f"""
for word; do case $word in *.kt) sed -i.old "s/  / /" "$word"; count=x$count;; esac; done
echo "$word:1:1: Bad name (standard:naming)"
test $count = x && exit 1 || exit {status}"""
    stand_in(space, "ktlint", script)
    space.put("make.sh", "for n in 1 2 3 4 5 6; do echo 'a  b' > $n.kt; done")
    space.settings(f"ktlint --format {flag} {{file_path}}")
    told = space.shell("sh make.sh").model
    assert [n for n in range(1, 7) if f"{n}.kt:1: " in told] == [*range(1, 7)], told


@pytest.mark.parametrize("where", ["ruff.toml", "extended.toml", "../home/.config/ruff/ruff.toml"])
def test_a_config_with_an_absolute_pattern_still_holds(space, where):
    space.put(where, f"[lint]\nselect = ['F']\n[lint.per-file-ignores]\n'{space.root}/src/*' = ['F401']\n")
    if where == "extended.toml":
        space.put("ruff.toml", "extend = 'extended.toml'\n")
    space.settings(RULES)
    names = [f"src/{number}.py" for number in range(2 * together.FEW)]
    for name in names:
        space.write(name, "import os\n\nx = f'a'\n")
    space.stop()
    assert {space.read(name) for name in names} == {'import os\n\nx = "a"\n'}


@pytest.mark.parametrize(("config", "flag"), [("fix-only = true\n", ""), ("", "--fix-only")])
def test_findings_are_told_where_the_command_itself_would_keep_them_back(space, config, flag):
    space.put("ruff.toml", f"{config}[lint]\nselect = ['F']\n")
    space.put("make.sh", "for n in 1 2 3 4 5 6 7 8; do echo 'a = missing' > $n.py; done")
    space.settings({"run": f"ruff check --fix {flag} {{file_path}}", "scope": "edited"})
    assert space.shell("sh make.sh").model.count("F821") == 8
    # The project's own check passes them, however many there are.
    assert "F821" not in space.cli("run", "--check", ".") + space.cli("run", "--check", "1.py")
