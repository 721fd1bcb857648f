"""With git, which on Windows usually checks files out with CRLF."""

import shutil

import pytest

from tests.space import MESSY, PYTHON_RULE, TIDY
from tests.windows.conftest import not_under_wine

pytestmark = [] if shutil.which("git") else not_under_wine("there is no git")
OLD = "a  =  1\r\n\r\n\r\ndef f():\r\n    return OLD\r\n"


@pytest.fixture
def repo(space):
    space.git("config", "core.autocrlf", "true")
    space.put("src/é.py", OLD)
    space.put(".gitignore", "out/\n")
    space.put("out/kept/a.py", TIDY)
    space.settings({"run": PYTHON_RULE, "scope": "edited"})
    space.git("add", "-f", ".")
    space.git("commit", "-qm", "x")
    return space


@pytest.mark.parametrize("tool", ["Bash", "PowerShell"])
def test_only_what_a_shell_command_wrote_is_laid_out(repo, tool):
    repo.pre(tool, command="./codemod")
    repo.put("src/é.py", OLD.replace("OLD", "{'k':1}"))
    repo.send(repo.payload("PostToolUse", tool, command="./codemod"))
    assert repo.read("src/é.py") == OLD.replace("OLD", '{"k": 1}'), repo.log()


def test_a_file_that_git_restores_is_left_alone(repo):
    (repo.root / "src/é.py").unlink()
    repo.pre("Bash", command="git checkout .")
    repo.git("checkout", ".")
    repo.send(repo.payload("PostToolUse", "Bash", command="git checkout ."))
    assert repo.read("src/é.py") == OLD


def test_a_path_as_git_bash_spells_it(repo):
    root = repo.root.as_posix()
    command = f"cd '/{root[0].lower()}{root[2:]}/src' && echo 'x=[1,2]' > new.py"
    repo.pre("Bash", command=command)
    repo.put("src/new.py", "x=[1,2]\n")
    repo.send(repo.payload("PostToolUse", "Bash", command=command))
    assert repo.read("src/new.py") == "x = [1, 2]\n"


def test_an_ignored_file_is_formatted_only_if_it_is_tracked(repo):
    for name, text in {"out/kept/a.py": TIDY, "out/kept/b.py": MESSY}.items():
        repo.put(name, MESSY)
        repo.cli("run", name)
        assert repo.read(name) == text


def test_a_worktree_has_the_approval_of_its_repository(repo):
    repo.git("worktree", "add", "-q", "--detach", tree := repo.base / "other tree")
    repo.write(tree / "b.py", MESSY, cwd=tree)
    assert repo.read(tree / "b.py") == TIDY, repo.log()
