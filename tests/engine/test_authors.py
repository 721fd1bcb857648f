"""Nobody else's work is touched: not the user's, a subagent's or git's."""

import pytest

from tests.space import BIN

WITH_IMPORT = "import os\n\nx = 2\n"


@pytest.fixture
def ruff(served):
    served.cli("init", "--preset", "ruff", "--host", "claude")
    served.put("a.py", "x = 1\n")
    served.git("add", "a.py")
    served.git("commit", "-qm", "start")
    served.env |= {f"GIT_{who}_{key}": "test" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    return served


@pytest.mark.parametrize("by_the_agent", [True, False])
def test_a_file_that_git_brought_is_untouched(ruff, by_the_agent):
    ruff.git("checkout", "-qb", "other")
    ruff.git("add", ruff.put("b.py", theirs := "import os\ny=1\n"))
    ruff.git("commit", "-qm", "theirs")
    ruff.git("checkout", "-q", "-")
    ruff.write("b.py", "import os\n\nprint(os)\n")
    command = "git add b.py && git commit -qm mine && git checkout -q other"
    ruff.shell(command) if by_the_agent else ruff.sh("sh", "-c", command)
    ruff.stop()
    assert ruff.read("b.py") == theirs


@pytest.mark.parametrize(
    "command", ["git add a.py && git commit -m x", "git -C . commit -am x", "git add -A; git commit -m x"]
)
def test_staging_or_committing_counts_as_finishing(ruff, command):
    ruff.edit("a.py", "x = 1\n", WITH_IMPORT)
    assert "-import os" in ruff.shell(command).model
    assert ruff.git("show", "HEAD:a.py") == ruff.read("a.py") == "x = 2\n"


@pytest.mark.parametrize(
    "command", ["touch b; git add b && git commit -m 'an x'", "git add -N .", "git add --dry-run ."]
)
def test_a_file_that_is_not_staged_is_not_finished(ruff, command):
    ruff.edit("a.py", "x = 1\n", WITH_IMPORT)
    ruff.shell(command)
    assert ruff.read("a.py") == WITH_IMPORT


def test_a_subagents_import_waits_for_that_subagents_end(ruff):
    ruff.edit("a.py", "x = 1\n", "import sys\n\nx = 2\n")
    ruff.send(ruff.edited("a.py", "import sys\n", "import os\nimport re\nimport sys\n") | {"agent_id": "sub"})
    ruff.send(
        ruff.payload("Stop") | {"background_tasks": [{"id": "sub", "type": "subagent", "status": "running"}]}
    )
    assert ruff.read("a.py") == "import os\nimport re\n\nx = 2\n"
    ruff.send(ruff.edited("a.py", "x = 2", "x = os") | {"agent_id": "sub"})
    ruff.send(ruff.payload("SubagentStop") | {"agent_id": "sub"})
    assert ruff.read("a.py") == "import os\n\nx = os\n"


@pytest.mark.parametrize("own_fixes", [False, True])
def test_what_the_user_saves_during_a_shell_call_gets_layout_at_most(ruff, own_fixes):
    if own_fixes:
        ruff.settings(["ruff check --fix {file_path}", "ruff format {file_path}"])
    else:
        ruff.edit("a.py", "x = 1", "x = 3")
    ruff.pre("Bash", command="pytest a.py")
    ruff.put("a.py", "import  os\n\n" + ruff.read("a.py"))
    ruff.send(ruff.payload("PostToolUse", "Bash", command="pytest a.py"))
    ruff.stop()
    assert ruff.read("a.py").startswith("import os\n")


@pytest.mark.parametrize(
    "command", ["cat > a.py <<'EOF'\nimport os\nx = 2\nEOF", "printf 'import os\\nx = 2\\n' > a.py"]
)
def test_lines_that_a_shell_command_spells_out_are_the_agents(ruff, command):
    ruff.shell(command)
    assert ruff.read("a.py") == WITH_IMPORT
    ruff.stop()
    assert ruff.read("a.py") == "x = 2\n"


@pytest.mark.parametrize("original", [True, False], ids=["after-the-write", "while-permission-is-asked"])
def test_what_the_user_saves_around_a_file_tools_call_is_not_the_agents(ruff, original):
    ruff.pre("Edit", file_path=str(ruff.root / "a.py"), old_string="x = 1", new_string="x = f'a'")
    payload = ruff.edited("a.py", "x = 1", "x = f'a'", original)
    ruff.put("a.py", "import os\n\n" + ruff.read("a.py"))
    ruff.send(payload)
    ruff.stop()
    assert ruff.read("a.py") == 'import os\n\nx = "a"\n'


SAVES = "grep -q mine a.py || echo mine=1 >> a.py"


@pytest.mark.parametrize(
    "rule",
    [
        {"run": "sh slow.sh {file_path}", "scope": "edited"},
        {"run": "sh slow.sh {file_path}; kill -9 $$", "scope": "edited"},
        {"run": "black --verbose {file_path}", "scope": "edited"},
        "poetry run black {file_path}",
    ],
)
def test_a_command_that_works_in_place_cannot_overwrite_a_save(either, rule):
    saves = f"(cd '{either.root}'; {SAVES})"
    either.put("slow.sh", f'text=$(sed "s/x=/x = /" "$1"); {saves}; echo "$text" > "$1"')
    either.put(
        ".venv/bin/black", f'#!/bin/sh\nfor last; do :; done; exec sh "{either.root}/slow.sh" "$last"', True
    )
    either.put("../bin/poetry", '#!/bin/sh\nshift; exec .venv/bin/"$@"', True)
    either.env["PATH"] += f":{either.base}/bin"
    either.settings(rule)
    either.write("a.py", "x=1\n")
    assert either.read("a.py") in ("x=1\nmine=1\n", "x = 1\nmine=1\n")


def test_a_file_that_the_committing_command_still_writes_is_not_finished(ruff):
    ruff.edit("a.py", "x = 1\n", WITH_IMPORT)
    ruff.shell("echo 'print(os.sep)' >> a.py && git commit -qam use")
    assert ruff.git("show", "HEAD:a.py") == WITH_IMPORT + "print(os.sep)\n"


def test_an_import_added_after_a_last_line_with_no_newline_is_not_the_agents(ruff):
    ruff.put("a.py", "import sys\n\nprint(sys.argv, 1)")
    ruff.edit("a.py", "1", "2")
    ruff.put("a.py", ruff.read("a.py") + "import os\n")
    ruff.stop()
    assert "import os" in ruff.read("a.py")


@pytest.mark.parametrize(
    "command", ["git restore --source=other b.py", "git show other:b.py > b.py", "cp c.txt b.py"]
)
def test_a_text_that_a_command_restores_or_copies_is_not_the_agents(ruff, command):
    ruff.git("checkout", "-qb", "other")
    ruff.git("add", ruff.put("b.py", theirs := "import os\n\na = 1\nb = 2\n"))
    ruff.git("commit", "-qm", "theirs")
    ruff.git("checkout", "-q", "-")
    ruff.put("c.txt", theirs)
    ruff.write("b.py", theirs + "print(os)\n")
    ruff.shell(command)
    ruff.stop()
    assert ruff.read("b.py") == theirs


def test_a_finding_that_will_get_no_fix_is_told_at_once(ruff):
    ruff.put("a.py", "from sys import argv\n\nprint(argv)\n")
    assert "F401" in ruff.shell("sed -i '1s/argv/argv, path/' a.py").model


def test_the_agents_lines_stay_its_own_when_something_only_lays_them_out(ruff):
    ruff.edit("a.py", "x = 1", 'x = f"a"')
    ruff.put("a.py", "x=f'a'\n")
    ruff.stop()
    assert ruff.read("a.py") == 'x = "a"\n'


def test_fixes_that_a_syntax_error_kept_back_are_made_in_a_later_turn(ruff):
    ruff.edit("a.py", "x = 1\n", WITH_IMPORT + "(\n")
    ruff.stop()
    ruff.edit("a.py", "(\n", "")
    ruff.stop()
    assert ruff.read("a.py") == "x = 2\n"


def test_a_file_that_a_patch_only_renames_is_untouched(ruff):
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n import os\n*** End Patch\n"
    ruff.put("b.py", text := "import os\nx=1\n")
    for event in ("PostToolUse", "Stop"):
        ruff.send(ruff.payload(event, "apply_patch", command=patch), "codex")
    assert ruff.read("b.py") == text and ruff.log()[-1]["file"].endswith("b.py")


def test_a_line_that_may_be_an_older_one_gets_no_fix(ruff):
    ruff.put("a.py", "import re\n\n\ndef f():\n    import os\n")
    ruff.edit("a.py", "import re", "import os", original=False)
    ruff.stop()
    assert ruff.read("a.py").count("import os") == 2


def test_fixes_are_made_though_the_server_dies_while_it_makes_them(ruff):
    dies = 'case "$*" in *" --fix "*) if rm once; then kill -9 $PPID; fi;; esac'
    ruff.put(".venv/bin/ruff", f'#!/bin/sh\n{dies}\nexec "{BIN}/ruff" "$@"\n', True)
    ruff.put("once", "")
    ruff.edit("a.py", "x = 1\n", WITH_IMPORT)
    assert "the server died" in ruff.stop().user and ruff.read("a.py") == "x = 2\n"


def test_a_command_on_a_copy_starts_in_the_real_project_and_its_payload_names_the_copy(space):
    script = 'pwd > seen; jq -r .tool_response.filePath >> seen; echo "$1" >> seen; echo more >> a.txt'
    space.put("format.sh", script)
    space.settings({"run": "sh format.sh {file_path}", "scope": "edited"})
    payload = space.written("a.txt", "x\n")
    payload["tool_response"]["filePath"] = str(space.root / "a.txt")
    assert "a.txt has changed" in space.send(payload).model
    folder, in_payload, given = space.read("seen").splitlines()
    assert folder == str(space.root) and in_payload == given != str(space.root / "a.txt")


def test_a_copy_into_a_new_folder_keeps_its_older_lines(ruff):
    ruff.put("b.py", "old=1\n")
    ruff.shell("mkdir d && cp b.py d/ && echo k=1 >> d/b.py")
    assert ruff.read("d/b.py") == "old=1\nk = 1\n"


def test_a_file_that_was_saved_meanwhile_is_named_on_one_line(space):
    saves = f"for real in '{space.root}'/a*.txt; do echo mine >> \"$real\"; done"
    space.put("slow.sh", f'{saves}; echo "x = 1" > "$1"')
    space.settings({"run": "sh slow.sh {file_path}", "scope": "edited"})
    assert "blade-hooks: a\\nb.txt has changed, so read it again." in space.write("a\nb.txt", "x=1\n").model
