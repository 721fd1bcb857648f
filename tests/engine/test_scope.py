"""Formatting that works with the agent: its lines only, and it knows what changed."""

import pytest

from tests.space import ESLINT_RULE, PRETTIER_RULE, PYTHON_RULE

OLD = "a = 'one'\nb = 'two'\nc = 'three'\nd = 'four'\n"


@pytest.fixture
def python(served):
    served.settings({"run": PYTHON_RULE, "scope": "edited"})
    return served


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (OLD, "b = 'two'", "b='2'", OLD.replace("b = 'two'", 'b = "2"')),
        (OLD, "'t", "'T", OLD.replace("'two'", '"Two"').replace("'three'", '"Three"')),
        (OLD, "b = 'two'\n", "", OLD.replace("b = 'two'\n", "")),
        (
            OLD.replace("\n", "\r\n"),
            "b = 'two'",
            "b=2",
            OLD.replace("b = 'two'", "b = 2").replace("\n", "\r\n"),
        ),
        ("x=1\nf(a,\n  b,\n  c)\ny=2\n", "  b,", "  B,", "x=1\nf(a, B, c)\ny=2\n"),
        ("x=1\ny=2\n", "x=1\n", "x=1\ndef f():  pass\n", "x=1\n\n\ndef f():\n    pass\n\n\ny=2\n"),
        ("def f():\n  a=1\n  b=2\n\n\nc=3\n", "a=1", "a=5", "def f():\n  a = 5\n  b=2\n\n\nc=3\n"),
        (
            "import os\nimport sys\n\nx=1\n",
            "sys\n",
            "sys\nimport abc\n",
            "import abc\nimport os\nimport sys\n\nx=1\n",
        ),
        (
            "from bb import b\nfrom c import d\n\nx=1\n",
            "import d\n",
            "import d\nfrom bb import e\n",
            "from bb import b, e\nfrom c import d\n\nx=1\n",
        ),
        (
            "from b import c\nimport sys\nx=1\n",
            "sys\n",
            "sys\nimport abc\n",
            "import abc\nfrom b import c\nimport sys\n\nx=1\n",
        ),
        ("import sys\nimport os\n\nx=1\n", "x=1", "x=2", "import sys\nimport os\n\nx = 2\n"),
        (
            "import os\n\n\ndef f():\n    pass\n\n\nx = 1\n",
            "def f():\n    pass\n",
            "",
            "import os\n\nx = 1\n",
        ),
    ],
    ids=[
        "line",
        "all",
        "deletion",
        "crlf",
        "statement",
        "blank",
        "level",
        "moved",
        "merged",
        "moved-alone",
        "unsorted",
        "clean",
    ],
)
def test_only_what_touches_the_agents_lines_is_kept(python, before, old, new, after):
    python.put("a.py", before)
    python.edit("a.py", old, new)
    assert python.read("a.py") == after


def test_one_line_in_a_long_unformatted_file(python):
    python.put("a.py", before := "".join(f"name_{n} = {{'a':{n}}}\n" for n in range(2000)))
    reply = python.edit("a.py", "name_1000 = {'a':1000}", "name_1000 = {'b':1}")
    assert python.read("a.py") == before.replace("{'a':1000}", '{"b": 1}')
    assert reply.model.endswith("@@ -1001,1 +1001,1 @@\n-name_1000 = {'b':1}\n+name_1000 = {\"b\": 1}")


def test_the_earlier_text_comes_from_the_edit_or_the_event_before_and_not_from_git(python):
    python.git("add", python.put("a.py", "committed = 1\n"))
    python.git("commit", "-qm", "x")
    python.put("a.py", OLD)
    python.edit("a.py", "b = 'two'", "b=2", original=False)
    text = OLD.replace("b = 'two'", "b = 2")
    assert python.read("a.py") == text
    write = {"file_path": str(python.root / "a.py"), "content": text + "e='five'\n"}
    python.pre("Write", **write)
    python.put("a.py", write["content"])
    python.send(python.payload("PostToolUse", "Write", **write))
    assert python.read("a.py") == text + 'e = "five"\n'


def test_a_multi_edit(python):
    edits = [{"old_string": "'one'", "new_string": "'1'"}, {"old_string": "'four'", "new_string": "'4'"}]
    path = python.put("a.py", OLD.replace("one", "1").replace("four", "4"))
    python.send(python.payload("PostToolUse", "MultiEdit", file_path=str(path), edits=edits))
    assert python.read("a.py") == OLD.replace("'one'", '"1"').replace("'four'", '"4"')


def test_a_patch_that_adds_changes_moves_and_deletes(python):
    for name in ("changed.py", "old.py", "gone.py"):
        python.put(name, OLD)
    patch = (
        "*** Begin Patch\n*** Add File: new file.py\n+x=1\n*** Update File: changed.py\n@@\n-b = 'two'\n+b=2\n"
        "*** Update File: old.py\n*** Move to: moved.py\n@@\n-b = 'two'\n+b=2\n*** Delete File: gone.py\n*** End Patch\n"
    )
    python.send(python.payload("PreToolUse", "apply_patch", command=patch), "codex")
    python.sh("rm", "old.py", "gone.py")
    python.put("new file.py", "x=1\n")
    for name in ("changed.py", "moved.py"):
        python.put(name, OLD.replace("b = 'two'", "b=2"))
    python.send(python.payload("PostToolUse", "apply_patch", command=patch), "codex")
    assert python.read("new file.py") == "x = 1\n"
    assert python.read("changed.py") == python.read("moved.py") == OLD.replace("b = 'two'", "b = 2")


def test_lines_written_beside_a_syntax_error_are_formatted_once_it_is_mended(python):
    python.put("a.py", OLD)
    python.edit("a.py", "b = 'two'", "b=2\n(")
    python.edit("a.py", "(\n", "")
    assert python.read("a.py") == OLD.replace("b = 'two'", "b = 2")


def test_it_works_for_any_command_and_leaves_nothing_behind(space):
    space.settings({"run": "perl -pi -e 's/ +/ /g' {file_path}", "scope": "edited"})
    space.put("src/a.txt", "a   b\nc   d\ne   f\n")
    space.edit("src/a.txt", "c   d", "c   D")
    assert space.read("src/a.txt") == "a   b\nc D\ne   f\n"
    assert [path.name for path in (space.root / "src").iterdir()] == ["a.txt"]


def test_prettier_does_not_mix_line_ends(space):
    space.with_node_tools()
    space.settings({"run": PRETTIER_RULE, "scope": "edited"})
    space.put("a.ts", "a(1)\r\nb(2)\r\nc(3)\r\n")
    space.edit("a.ts", "b(2)", "b( 4 )")
    assert space.read("a.ts") == "a(1)\r\nb(4);\r\nc(3)\r\n"


def test_a_long_diff_becomes_a_request_to_read_again(python):
    reply = python.write("a.py", "x=1\n" * 100)
    assert (
        "over 60 lines" in reply.model and "read the file again" in reply.model and "x = 1" not in reply.model
    )


def test_the_model_hears_the_findings_on_its_lines_as_they_are_now_numbered(served):
    served.with_node_tools()
    served.settings([ESLINT_RULE, PRETTIER_RULE])
    served.put("a.js", "older();\n\n\n\n// here\n")
    said = served.edit("a.js", "// here", "newer( )").model
    assert "a.js:3: no-undef: 'newer' is not defined. (eslint)" in said and "'older'" not in said
    assert served.outcomes() == ["findings", "changed"]


def test_an_import_survives_until_the_turn_ends(served):
    served.cli("init", "--preset", "ruff")
    assert served.write("a.py", "import os\nimport sys\n").stdout == ""
    served.edit("a.py", "import sys\n", "import sys\n\nprint(os.sep)\n")
    assert "import sys" in served.read("a.py")
    assert served.stop().user == "blade-hooks fixed a.py: removed `import sys`"
    assert served.read("a.py") == "import os\n\nprint(os.sep)\n"
    assert "-import sys" in served.send(served.payload("PostToolUse", "Read", file_path="a.py")).model


def test_the_projects_own_unfixable_rules_hold_in_mid_turn(space):
    space.put("ruff.toml", "[lint]\nselect = ['F']\nunfixable = ['F541']\n")
    space.cli("init", "--preset", "ruff")
    assert "F541" in space.write("a.py", 'x = f"a"\n').model and space.read("a.py") == 'x = f"a"\n'


def test_eslint_removes_unused_imports_only_at_the_turns_end(served):
    served.with_node_tools(rules=None)
    config = (
        "{ plugins: { 'unused-imports': p }, rules: { 'unused-imports/no-unused-imports': 2, 'no-var': 2 } }"
    )
    served.put(
        "eslint.config.mjs", f"import p from 'eslint-plugin-unused-imports';\nexport default [{config}];\n"
    )
    served.cli("init", "--preset", "eslint", "--preset", "prettier")
    kept = 'import b from "b"; // eslint-disable-line unused-imports/no-unused-imports\n'
    assert "unused" not in served.write("a.js", f'import a from "a";\n{kept}var c=1\nf(c)\n').model
    assert served.read("a.js") == f'import a from "a";\n{kept}var c = 1;\nf(c);\n'
    served.stop()
    assert served.read("a.js") == f"{kept}let c = 1;\nf(c);\n"


def test_stop_rules_run_once_per_file_and_each_agent_has_its_own_list(either):
    either.settings({"run": "basename {file_path} >> ran; exit 1", "when": "stop"})
    for name in ("a", "a", "b", "gone"):
        either.write(name, "x")
    either.edit("a", "x", "y")
    (either.root / "gone").unlink()
    either.session = "two"
    either.write("c", "x")
    assert not (either.root / "ran").exists()
    either.session = "one"
    assert "block" not in either.stop().stdout and either.stop().stdout == ""
    assert sorted(either.read("ran").split()) == ["a", "b"]


@pytest.mark.parametrize(
    "command",
    [
        "sed -i s/one/two/ src/a.py",
        "cd src && sed -i.bak -e s/one/two/ *.py",
        "(cd /; ls) > /dev/null; cat > src/a.py <<'EOF'\nold='x'\ntwo=1\nEOF",
        "printf \"old='x'\\ntwo=1\\n\" | tee src/a.py",
        "sed s/one/two/ src/a.py > tmp && mv tmp src/a.py",
        "python change.py src/a.py",
        'for f in src/a.py; do perl -pi -e s/one/two/ "$f"; done',
        "python - <<EOF\nfrom pathlib import Path\np = Path('src/a.py')\np.write_text(p.read_text().replace('one', 'two'))\nEOF",
        "bash -c 'cd src; sed -i s/one/two/ a.py'",
        "sed -i s/one/two/ src/a.py && git add src/a.py && false",
        "cp src/a.py b.py && rm src/a.py && mv b.py src/a.py && sed -i s/one/two/ src/a.py",
    ],
)
def test_a_file_written_through_the_shell_gets_the_write_rules(python, command):
    python.put("src/a.py", "old='x'\none=1\n")
    python.put("change.py", "import sys\nopen(sys.argv[1],'w').write(\"old='x'\\ntwo=1\\n\")\n")
    assert "+two = 1" in python.shell(command).model
    assert python.read("src/a.py") == "old='x'\ntwo = 1\n" and len(python.log()) == 1


@pytest.mark.parametrize(
    "command",
    [
        "git checkout a.py",
        "git restore a.py && python a.py",
        "git stash -q; python a.py",
        "git show HEAD:a.py > a.py",
        "mv a.py b.py && python b.py",
        "mkdir d && cp a.py d && cp a.py b.py",
        "cat a.py > b.py",
        "cat a.py; python a.py; touch a.py; sed -i s/none/x/ a.py",
    ],
)
def test_a_file_that_is_restored_moved_copied_or_unchanged_is_left_alone(python, command):
    python.git("add", python.put("a.py", "committed=1\n"))
    python.git("commit", "-qm", "x")
    python.put("a.py", "working=1\n")
    assert python.shell(command).stdout == "" and python.log() == []


def test_the_rest_of_a_rule_runs_once_and_on_the_real_file(space):
    rule = "if git ls-files --error-unmatch {file_path}; then black {file_path}; fi; echo x >> count"
    space.settings({"run": rule, "scope": "edited"})
    space.git("add", space.put("a.py", OLD))
    space.edit("a.py", "b = 'two'", "b=2")
    assert (space.read("a.py"), space.read("count")) == (OLD.replace("b = 'two'", "b = 2"), "x\n")


def test_resolving_a_conflict_formats_only_the_resolution(python):
    python.put("a.py", OLD + (conflict := "<<<<<<< HEAD\ne = 1\n=======\ne = 2\n>>>>>>> other\n"))
    python.edit("a.py", conflict, "e=3\n")
    assert python.read("a.py") == OLD + "e = 3\n"


def test_a_tool_in_place_finds_the_config_for_the_files_folder(space):
    space.with_node_tools()
    space.put(".prettierrc", {"overrides": [{"files": "src/*.js", "options": {"semi": False}}]})
    space.settings({"run": "npx prettier --write --cache=false {file_path}", "scope": "edited"})
    space.put("src/a.js", "a( 1 );\nb( 2 );\n")
    space.edit("src/a.js", "b( 2 )", "b( 3 )")
    assert space.read("src/a.js") == "a( 1 );\nb(3)\n" and len(list((space.root / "src").iterdir())) == 1


def test_lines_that_cannot_be_formatted_alone_are_logged(space):
    space.settings({"run": "perl -pi -e 's/$/;/' {file_path}", "scope": "edited"})
    space.put("a.txt", "a\nb\n")
    space.edit("a.txt", "b", "c")
    assert space.read("a.txt") == "a\nc\n" and "cannot be formatted apart" in space.log()[0]["reason"]


def test_what_the_user_adds_during_the_turn_is_not_the_agents(served):
    served.cli("init", "--preset", "ruff")
    served.put("a.py", "x = 1\n")
    served.edit("a.py", "x = 1\n", "import sys\n\nx = 2\n")
    served.put("a.py", "import os\n" + served.read("a.py") + "mine=[1,2]\n")
    served.stop()
    assert served.read("a.py") == "import os\n\nx = 2\nmine=[1,2]\n"


def test_what_the_user_adds_while_mending_a_syntax_error_is_not_the_agents(python):
    python.put("a.py", OLD)
    python.edit("a.py", "b = 'two'", "b=2\n(")
    python.put("a.py", python.read("a.py").replace("(\n", "") + "mine=[1,2]\n")
    python.edit("a.py", "a = 'one'", "a=1")
    assert python.read("a.py") == "a = 1\nb = 2\nc = 'three'\nd = 'four'\nmine=[1,2]\n"


@pytest.mark.parametrize(
    "command",
    [
        "echo x=1 > f.py; git checkout -qb y && git add f.py",
        "echo x=1 > f.py && git -C . status f.py; git stash list",
        "cd .git; cd -; echo x=1 > f.py",
        "pushd .git; popd; echo x=1 > f.py",
        f"true 'Authorization: Bearer {'a' * 300}'; curl --version {'b' * 300}; echo x=1 > f.py",
    ],
)
def test_other_commands_beside_a_shell_write_do_not_hide_it(python, command):
    python.shell(command)
    assert python.read("f.py") == "x = 1\n" and python.outcomes() == ["changed"]


def test_a_variable_stays_assignable_until_the_turn_ends(served):
    served.with_node_tools(rules="{ 'prefer-const': 2 }")
    served.cli("init", "--preset", "eslint")
    assert served.write("a.js", "let a = 0;\nlet b = 0;\n").stdout == ""
    served.edit("a.js", "b = 0;\n", "b = 0;\na++;\n")
    served.stop()
    assert served.read("a.js") == "let a = 0;\nconst b = 0;\na++;\n"
