"""Layout never changes what the code means, and a fix is made whole, once its author has finished."""

import json

import pytest

from tests.space import PRETTIER_RULE


def init(space, *presets, **files):
    if {"prettier", "eslint"} & set(presets):
        space.with_node_tools(rules=None)
    for name, text in files.items():
        space.put(name, text)
    space.cli("init", "--host", "claude", "--preset", ",".join(presets))
    return space


def ruff(space, *codes):
    return init(space, "ruff", **{"ruff.toml": f"target-version = 'py311'\nlint.select = {list(codes)}\n"})


@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["lf", "bom-crlf"]
)
def test_a_new_findings_fix_is_whole_and_an_old_finding_stays(served, save):
    old = 'from datetime import timezone\n\na = timezone.utc\nb = "😀", 1\n'
    fixed = old.replace(", 1", ", UTC").replace("timezone\n", "timezone, UTC\n")
    ruff(served, "UP", "F").put("a.py", save(old))
    assert "UP017" in served.edit("a.py", ", 1", ", timezone.utc").model
    assert served.read("a.py") == save(old.replace(", 1", ", timezone.utc"))
    served.stop()
    assert served.read("a.py") == save(fixed).lstrip(
        "\ufeff"
    )  # ruff format drops a BOM from a line that it gets


def test_a_file_with_nothing_pending_gets_every_fix_and_then_its_layout(served):
    ruff(served, "UP", "F").put("a.py", "from datetime import timezone\n\nprint(timezone)\n")
    served.edit("a.py", "(timezone)", "(timezone.utc)")
    served.stop()
    assert served.read("a.py") == "from datetime import UTC\n\nprint(UTC)\n"
    assert "fixed a.py" in served.send(served.payload("PostToolUse", "Read", file_path="a.py")).model


def test_a_fix_that_also_serves_an_old_finding_is_not_made(served):
    ruff(served, "F").put("a.py", "from os import path, sep\n\nprint(path)\n")
    served.edit("a.py", "path, sep", "name, path, sep")
    assert "F401" in served.stop().user and served.read("a.py").startswith("from os import name, path, sep")


def test_two_fixes_that_would_empty_a_block_are_made_one_after_the_other(served):
    ruff(served, "F").put("a.py", "import re\n")
    served.edit("a.py", "re\n", "re\n\n\ndef f():\n    import os\n\n    import sys\n")
    served.stop()
    assert served.read("a.py") == "import re\n\n\ndef f():\n\n    pass\n"


@pytest.mark.parametrize("step", ["\t", "  ", " " * 8])
@pytest.mark.parametrize("preset", ["ruff", "python"])
def test_python_keeps_the_files_own_indentation(served, preset, step):
    text = "def h(a):\n>if a:\n>>return 5\n>return 7\n".replace(">", step)
    init(served, preset).put("a.py", text)
    served.edit("a.py", "5", "5+5")
    served.edit("a.py", "return 7", f"if a>1: return [a,]\n{step}return 7")
    wanted = "def h(a):\n>if a:\n>>return 5 + 5\n>if a } 1:\n>>return [\n>>>a,\n>>]\n>return 7\n"
    assert served.read("a.py") == wanted.replace(">", step).replace("}", ">")


def test_python_that_is_newer_than_ours_keeps_its_margins_too(served):
    init(served, "ruff").put(
        "a.py", text := "type A = t'{1}'\n\n\ndef h(a):\n\tif a:\n\t\treturn 5\n\treturn 7\n"
    )
    served.edit("a.py", "5", "5+5")
    assert served.read("a.py") == text.replace("5", "5 + 5")


@pytest.mark.parametrize(
    ("name", "text", "new", "tidy"),
    [
        (
            "a.json",
            '{\n    "a": 1,\n    "b": {\n        "c": X,\n        "d": 3\n    }\n}\n',
            "[1,2]",
            "[1, 2]",
        ),
        ("a.js", "function f() {\n    a();\n    b(X);\n    c();\n}\n", "1+2", "1 + 2"),
        ("a.js", "function f() {\n\ta();\n\tX\n}\n", "if(a){b()}", "if (a) {\n\t\tb();\n\t}"),
        ("a.js", "function f() {\n    a();\n    X\n}\n", "b( `\n  c\n`)", "b(`\n  c\n`);"),
        ("a.ts", "type A = {\n\ta: 1;\n\t/**\n" + "\tDoc\n" * 20 + "\t*/\n\tb:X;\n};\n", "Y", " Y"),
        (
            "a.ts",
            "interface A {X\n\ta: 1;\n\tb:  2;\n}\ntype B = {\n\tc: 3;\n};\n",
            " // note",
            "\n\t// note",
        ),
        ("a.css", "a {\n    top: 0;\n    left:X;\n    color: red;\n}\n", "1px", " 1px"),
        ("a.yaml", "a:\n    - b: 1\n      c: X\n    - d\n", "[1,2]", "[1, 2]"),
        ("a.md", "# A\n\n* one\n* two X\n\ntext\n\n* three\n* four\n\n*  five\n", "*b*", "_b_"),
    ],
)
def test_the_agents_lines_stay_level_with_their_siblings(served, name, text, new, tidy):
    init(served, "prettier").put(name, text)
    served.edit(name, "X", new)
    assert served.read(name) == text.replace("X", tidy)


def test_an_order_of_imports_that_changes_a_name_is_a_fix(served):
    init(served, "python").write("a.py", "from d import *\nfrom c import f\nx=1\n")
    assert served.read("a.py") == "from d import *\nfrom c import f\n\nx = 1\n"


DROPS_IMPORTS = r"""import { parsers } from "prettier/plugins/babel";
const used = (text, line) => !line.startsWith("import") || text.split(line.split(" ")[1]).length > 2;
const preprocess = (text) => text.split("\n").filter((line) => used(text, line)).join("\n");
export default { plugins: [{ parsers: { babel: { ...parsers.babel, preprocess } } }] };
"""


@pytest.mark.parametrize("rule", [None, PRETTIER_RULE], ids=["preset", "own-rule"])
def test_a_plugin_that_drops_imports_waits_for_the_end(served, rule):
    init(served, "prettier", **{"prettier.config.mjs": DROPS_IMPORTS})
    if rule:
        served.settings(rule)
    served.write("a.js", "import first from 'a'\nimport second from 'b'\nlet c=1\n")
    assert served.read("a.js").count("import") == 2 and "let c = 1;" in served.read("a.js")
    served.edit("a.js", "c = 1", "c = first")
    served.stop()
    assert served.read("a.js") == 'import first from "a";\nlet c = first;\n'


def test_an_unknown_command_that_drops_words_waits_too_and_never_touches_older_lines(space):
    space.settings({"run": "sed -i -e /unused/d -e 's/  */ /g' {file_path}", "scope": "edited"})
    space.write("new.txt", "a   b\nunused\n")
    space.put("old.txt", "unused one\nc\n")
    space.edit("old.txt", "c\n", "c\nunused two\n")
    assert space.read("new.txt") == "a b\nunused\n"
    space.stop()
    assert (space.read("new.txt"), space.read("old.txt")) == ("a b\n", "unused one\nc\nunused two\n")
    assert "its fixes were not made" in space.send(space.payload("PostToolUse", "Read", file_path="a")).model


def test_a_class_that_is_first_used_as_a_type_can_still_be_called(served):
    rules = "{ files: ['*.ts'], rules: { '@typescript-eslint/consistent-type-imports': 2, 'no-var': 2 } }"
    config = f"import ts from 'typescript-eslint'; export default [ts.configs.base, {rules}];"
    init(served, "eslint", **{"eslint.config.mjs": config}).put("a.ts", "var old = '😀';\n")
    served.edit("a.ts", "';\n", "';\nimport { A } from './b';\nvar a: A;\n")
    served.edit("a.ts", "a: A;", "a: A = new A();")
    served.stop()
    assert served.read("a.ts") == "var old = '😀';\nimport { A } from './b';\nlet a: A = new A();\n"


def test_the_pairs_of_rules_that_an_earlier_init_wrote_fix_only_at_the_end(served):
    rules = [{"run": f"ruff {verb} {{file_path}}", "scope": "edited"} for verb in ("check --fix", "format")]
    served.settings([*rules, *(rule | {"when": "stop"} for rule in rules)])
    served.write("a.py", "import os\nx=f'a'\n")
    assert served.read("a.py") == 'import os\n\nx = f"a"\n'
    served.stop()
    assert served.read("a.py") == 'x = "a"\n' and len(served.log()) == 4


@pytest.mark.parametrize("fields", [{}, {"scope": "edited", "when": "edit"}])
def test_a_users_rule_may_ask_for_fixes_after_each_edit(space, fields):
    space.settings({"run": "ruff check --fix {file_path}", **fields})
    space.write("a.py", "import os\nx = 1\n")
    assert space.read("a.py") == "x = 1\n"


UGLY = {
    ".go": 'package a\nimport "os"\nvar  x=1\n',
    ".js": "let  a=1\n",
    ".yaml": "a:   1\n",
    ".json": '{"a":1}',
}


def test_what_is_not_the_projects_to_lay_out_survives(served):
    init(
        served, "prettier", "go", **{"chart/Chart.yaml": "", ".gitattributes": "made/* linguist-generated\n"}
    )
    names = "testdata/bad.go vendor/a/b.go pnpm-lock.yaml package-lock.json lib.min.js __snapshots__/a.json"
    names += " test/fixtures/a.js made/a.js chart/templates/a.yaml {{cookiecutter.name}}/a.js"
    texts = {name: UGLY["." + name.rpartition(".")[2]] for name in names.split()} | {
        "x.pb.go": "// Code generated by protoc-gen-go. DO NOT EDIT.\n" + UGLY[".go"],
        "licensed.go": "// A licence.\n" * 300 + "\n// Code generated by x. DO NOT EDIT.\n" + UGLY[".go"],
        "api.js": "/**\n * This file was auto-generated by x.\n * Do not make direct changes to it.\n */\na=1\n",
        "option.html": "<option {% if a == b %}selected{% endif %}>x</option>\n",
        "script.html": "<script>{{ snippet|safe }}</script>\n",
        "layouts/go.html": '<p>{{ printf "' + "some words " * 9 + '" .Year }}</p>\n',
        "lines.yaml": "a: {{\n  b }}\n",
        "comment.html": "<p>{# " + "a long comment " * 9 + "#}</p>\n",
        "templates/c.js": "{{ prelude }}\n",
        "bundle.js": "a(1,2);" * 500,
        "deploy.yaml": "port: {{ .Values.port }}\n",
        "loop.yaml": "a:\n{% for b in c %}\n  - {{ b }}\n{% endfor %}\n",
        "page.html": "<p>" + "{% if user.is_active %}some words{% endif %} " * 9 + "</p>\n",
    }
    for name, text in texts.items():
        assert served.write(name, text).model == "", name
    served.stop()
    assert {name: served.read(name) for name in texts} == texts


def test_what_only_resembles_those_is_formatted(served):
    init(served, "prettier")
    texts = {
        "ci.yaml": ("a:   ${{ b }}\nc: '{{ d }}'\n", 'a: ${{ b }}\nc: "{{ d }}"\n'),
        "snapshots/scroll-lock.js": ("// The id is generated.\na=1\n", "// The id is generated.\na = 1;\n"),
        "ids.js": (
            "// Ids are generated by it, so do not modify them.\na=1\n",
            "// Ids are generated by it, so do not modify them.\na = 1;\n",
        ),
        "a.md": ("```jsx\n<a style={{a:1}} />\n```\n", "```jsx\n<a style={{ a: 1 }} />\n```\n"),
        "a.html": ("<p  >{{a}}</p>\n", "<p>{{a}}</p>\n"),
    }
    for name, (messy, tidy) in texts.items():
        served.write(name, messy)
        assert served.read(name) == tidy
    assert 'name it in the rule\'s "files"' in served.write("fixtures/a.js", "a=1\n").user
    served.put("fixtures/a.js", "")
    served.settings({"run": PRETTIER_RULE, "scope": "edited", "files": ["*.js", "fixtures/"]})
    served.write("fixtures/a.js", "a=1\n")
    assert served.read("fixtures/a.js") == "a = 1;\n"


@pytest.mark.parametrize(
    "template",
    [
        'npx prettier --write "${file_path}"',
        'npx prettier --write "$CLAUDE_FILE_PATH"',
        "npx prettier --write ./$CLAUDE_FILE_PATHS",
        'f=$FILE; npx prettier --write "$f"',
        'npx prettier --write "$1"',
        'npx prettier --write "$(jq -r ".nothing // empty")"',
        'touch "./${filePath}ran"',
        "npx prettier --write . ${FILE:-}",
        "npx prettier --write . $EDITED",
        'npx prettier --write "$PWD/$REL"',
    ],
)
def test_a_variable_that_nobody_sets_is_refused_with_the_right_spelling(space, template):
    space.with_node_tools(rules=None)
    space.settings(template)
    space.put("other.js", "a=1\n")
    assert "Name the file as {file_path}" in space.write("a.js", "b=1\n").user
    assert space.read("other.js") == "a=1\n" and not (space.root / "ran").exists()


@pytest.mark.parametrize(
    "template",
    [
        'file={file_path}; touch "$file.ran"',
        'for f in {file_path}; do touch "$f.ran"; done',
        'go() { touch "$1.ran"; }; go {file_path}',
        'touch "${OUT_FILE:-a}.ran" $AWS_PROFILE',
        'if [ -n "$LOG_FILE" ]; then date >> "$LOG_FILE"; fi; touch a.ran',
        'touch "$SET_FILE.ran"',
        'echo OUT_FILE"=a" > env; . ./env; touch "$OUT_FILE.ran"',
    ],
)
def test_other_variables_are_the_users_affair(space, template):
    space.settings(template)
    space.write("a", "x", env={"SET_FILE": "a"})
    assert (space.root / "a.ran").exists()


def test_a_file_that_is_too_slow_for_its_tool_is_waited_for_once(either):
    either.put(".venv/bin/black", "#!/bin/sh\necho x >> started; exec sleep 60\n", True)
    either.settings({"run": "black {file_path}", "scope": "edited"}, timeout=1000)
    assert "timed out" in either.write("a.py", "x=1\n").user
    either.edit("a.py", "1", "2")
    either.stop()
    assert either.outcomes() == ["timeout", "skipped"] and either.read("started") == "x\n"


@pytest.mark.parametrize(
    "refusal", ["Error: No such option: $1", "error: invalid value 'short' for '--output'"]
)
def test_an_old_version_that_lacks_our_flag_gets_the_typed_command_on_a_copy(space, refusal):
    script = f'[ $# = 1 ] || {{ echo "{refusal}" >&2; exit 2; }}; sed -i "s/=/ = /" "$1"'
    space.put(
        ".venv/bin/black", f'#!/bin/sh\n{script}; echo "$1" > "$HOME/given"; cat pyproject.toml\n', True
    )
    init(space, "black", **{"pyproject.toml": ""}).write("src/a.py", "x=1\n")
    given = space.read(space.home / "given").strip()
    assert space.read("src/a.py") == "x = 1\n" and given.endswith("project/src/a.py")
    assert given != str(space.root / "src/a.py") and not list(space.runtime.glob("copy-*"))


def test_a_damaged_line_in_the_log_is_skipped(space):
    init(space, "python")
    good = space.log()[-1]
    damaged = [
        good | {key: value} for key in good for value in (None, [], "x" if key == "duration_ms" else 1)
    ]
    space.log_file.write_text("".join(json.dumps(one) + "\n" for one in [*damaged, {}, good]))
    for command in ("log", "log --stats", "log --failed", "doctor"):
        space.cli(*command.split())
    assert space.cli("log").count("changed") == 3  # the good one, and those with the number 1 for v or exit


@pytest.mark.parametrize("name", ["$", "_"])
def test_a_name_without_letters_is_a_word_too(space, name):
    space.settings(
        {"run": f"sed -i -e 's/[{name}], //' -e 's/=/ = /;s/  */ /g' {{file_path}}", "scope": "edited"}
    )
    space.write("a.js", f"import {{ {name}, b }} from 'b';\nc=1\n")
    assert space.read("a.js") == f"import {{ {name}, b }} from 'b';\nc = 1\n"


@pytest.mark.parametrize(("preset", "step"), [("python", "  "), ("ruff", "\t")])
def test_a_docstring_keeps_its_inner_indentation(served, preset, step):
    init(served, preset).put("a.py", "def f():\n>return 1\n\n\nX\n".replace(">", step))
    function = 'def g():\n>"""Gives:\n\n>[\n>    1\n>]\n>"""\n>return 1+1'.replace(">", step)
    served.edit("a.py", "X", function)
    assert served.read("a.py").endswith(function.replace("1+1", "1 + 1") + "\n")


def test_a_command_on_a_copy_finds_the_config_for_that_file_and_may_keep_a_log(space):
    space.put("ruff.toml", "[lint.per-file-ignores]\n'pkg/api.py' = ['F401']\n")
    space.put("fix.sh", 'ruff check --fix "$1" >> fix.log; git add -A')
    for rule in ("ruff check --fix --exit-zero {file_path}", "sh fix.sh {file_path}"):
        space.settings({"run": rule, "scope": "edited"})
        space.put("pkg/api.py", "")
        space.write("pkg/api.py", "import os\n\nx = f'a'\n")
        space.stop()
        assert space.read("pkg/api.py") == "import os\n\nx = 'a'\n"
    assert space.read("fix.log") and "120000" not in space.git("ls-files", "--stage")


def test_a_guard_or_a_check_still_sees_a_vendored_file(space):
    space.settings("ruff check {file_path}", {"Edit": {"run": "black --check -q {file_path}", "block": True}})
    assert "F821" in space.write("vendor/a.py", "x=y\n").model
    assert space.pre("Edit", file_path="vendor/a.py", old_string="y", new_string="z").denial


def test_only_the_edited_line_of_a_file_that_is_not_utf8_is_laid_out(served):
    init(served, "python").put("a.py", old := b"# coding: latin-1\na='\xe9'\nb=1\n")
    served.write("a.py", old.replace(b"b=1", b"b=2"))
    assert (served.root / "a.py").read_bytes() == old.replace(b"b=1", b"b = 2")


@pytest.mark.parametrize(
    ("encoding", "word"), [("latin-1", "café"), ("gbk", "丂中文"), ("shift_jis", "表示")]
)
def test_the_same_where_the_agent_has_decoded_the_earlier_text(served, encoding, word):
    old = f'# coding: {encoding}\na="{word}"\na="{word[1:]}"\nb=1\n'
    path = init(served, "python").put("a.py", old.replace("b=1", "b=2").encode(encoding))
    given = {"file_path": str(path), "old_string": "b=1", "new_string": "b=2"}
    served.send(served.payload("PostToolUse", "Edit", response={"originalFile": old}, **given))
    assert path.read_bytes() == old.replace("b=1", "b = 2").encode(encoding)


@pytest.mark.parametrize(
    ("preset", "name", "text", "code"),
    [("ruff", "a.py", "import os\n", "F401"), ("eslint", "a.js", ";\n", "no-extra-semi")],
)
def test_a_fix_that_would_empty_the_file_leaves_its_finding(served, preset, name, text, code):
    init(served, preset, **{"eslint.config.mjs": "export default [{ rules: { 'no-extra-semi': 2 } }];\n"})
    served.write(name, text)
    assert code in served.stop().user and served.read(name) == text
    assert code in served.cli("run", "--check", name, status=1)


def test_eslint_on_a_copy_keeps_its_fixes_beside_a_finding(served):
    config = "export default [{ rules: { 'prefer-const': 2, 'no-undef': 2 } }];"
    init(served, "eslint", **{"eslint.config.mjs": config, "eslint-suppressions.json": "{}"})
    served.write("a.js", "let a = nope;\nexport { a };\n")
    assert "a.js:1: no-undef" in served.stop().user and served.read("a.js").startswith("const a")
