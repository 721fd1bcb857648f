"""Templates that need a shell."""

import os
import random
import re

import pytest

from blade_hooks.system import git_bash
from tests.shell.test_template import CONTEXTS, PIECES, run
from tests.space import MESSY, TIDY
from tests.windows.conftest import not_under_wine

FORKS = not_under_wine("MSYS2's bash hangs when it starts a process")


@pytest.mark.parametrize(
    ("template", "printed"),
    [
        pytest.param(*pair, marks=[FORKS] if re.search(r"\$\(|`|^(cat|sh|env)|printenv", pair[0]) else [])
        for pair in CONTEXTS
    ],
)
def test_every_value_arrives_exactly_and_nothing_runs(template, printed, tmp_path):
    rng = random.Random(template)
    pieces = [piece for piece in PIECES if piece != "\udcff"]
    # Git Bash drops carriage returns from what a command substitution gives.
    pieces = [piece for piece in pieces if piece != "\r" or not re.search(r"\$\(|`", template)]
    for value in ["", *pieces, "a\r\nb", "/a/b", "%PATH%", "".join(rng.choices(pieces, k=6))]:
        if "\r" in value and "\r" not in pieces:
            continue
        for _ in range(2):  # once in some thousand times, Wine fails to start bash at all
            result = run(template.replace("P", "{content}"), {"content": value}, tmp_path, os.environ)
            if result.stderr != b"the command: Internal error":
                break
        assert (result.status, result.stdout) == (0, printed.replace("V", value).encode()), (value, result)
    assert os.listdir(tmp_path) == []


def test_a_path_has_slashes_so_that_patterns_hold(tmp_path):
    template = "[[ {file_path} == */tests/* ]] && printf %s {file_path}"
    assert (
        run(template, {"file_path": "C:\\a b\\tests\\c.py"}, tmp_path, os.environ).stdout
        == b"C:/a b/tests/c.py"
    )


def test_a_text_that_looks_like_a_path_reaches_a_windows_program_as_it_is(tmp_path):
    template = ":; exec node -p 'process.argv[1]' -- {content}"
    assert run(template, {"content": "/a/b"}, tmp_path, os.environ).stdout.strip() == b"/a/b"


def test_known_tools_in_a_script(either):
    either.settings("set -eu; if [[ {file_path} == *.py ]]; then black {file_path} && isort {file_path}; fi")
    either.write("src/it's é.py", MESSY)
    assert either.read("src/it's é.py") == TIDY, either.log()


def test_a_guard_in_bash(space):
    space.settings(
        pre={"Bash": {"run": "if [[ {command} == *rm* ]]; then echo no rm; exit 1; fi", "block": True}}
    )
    assert "no rm" in space.pre("Bash", command="rm -r a").denial
    assert not space.pre("Bash", command="ls").denial


@pytest.mark.parametrize("template", ["echo {file_path} > seen", "./check.sh {file_path}"])
def test_without_git_bash_the_user_gets_one_line(space, template):
    space.put("check.sh", "#!/bin/sh\n")
    space.settings(template)
    folders = space.env["PATH"].split(";")
    env = {"PATH": ";".join(one for one in folders if not git_bash.find({"PATH": one}))}
    reply = space.write("a.py", MESSY, env=env | {"PROGRAMFILES": "C:\\none", "SYSTEMDRIVE": "C:\\none"})
    assert git_bash.MISSING in reply.user and "\n" not in reply.user
