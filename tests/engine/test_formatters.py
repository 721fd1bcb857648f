"""Known tools, for real, on the files that agents write."""

import os

import pytest

from tests.space import ESLINT_RULE, MESSY, PRETTIER_RULE, PYTHON_RULE, TIDY

IF_TS = "if [[ {file_path} == *.ts ]]; then npx prettier --write {file_path}; fi"
LONG_IMPORT = f"from package import {', '.join(f'some_long_name_{n}' for n in range(8, 0, -1))}\n"


@pytest.mark.parametrize(
    ("template", "name", "messy", "tidy"),
    [
        (PRETTIER_RULE, "a.ts", "let a:number=1\n", "let a: number = 1;\n"),
        (ESLINT_RULE, "a.mjs", "var a = 1\nexport {a}\n", "let a = 1\nexport {a}\n"),
        (
            f"{PRETTIER_RULE} && {ESLINT_RULE}",
            "a.mjs",
            "var a=1\nexport {a}\n",
            "let a = 1;\nexport { a };\n",
        ),
        (PYTHON_RULE, "a.py", MESSY, TIDY),
        ("gofmt -w {file_path}", "a.go", "package a\nvar  x=1\n", "package a\n\nvar x = 1\n"),
        (IF_TS, "a.ts", "let a=1\n", "let a = 1;\n"),
    ],
)
def test_the_usual_templates_work_and_are_safe_on_any_file(either, template, name, messy, tidy):
    either.with_node_tools()
    either.settings(template)
    assert (
        f"blade-hooks {'fixed' if 'let' in tidy and 'var' in messy else 'reformatted'}"
        in either.write(name, messy).model
    )
    assert either.read(name) == tidy
    foreign = {
        "requirements.txt": b"a-b==1.0\n",
        "Makefile": b"a:\n\tb\n",
        f"binary{name}": b"x=1\0\n",
        "x.png": b"\x89",
    }
    foreign |= (
        {"package.json": b'{"a":null}'} if template != PRETTIER_RULE and "&& npx" not in template else {}
    )
    for other, text in foreign.items():
        assert either.write(other, text).stdout == ""
        assert (either.root / other).read_bytes() == text
    assert set(either.outcomes()) <= {"changed", "skipped", "ok"}


def test_odd_names_are_formatted_and_only_they(either):
    either.with_node_tools()
    either.settings([PYTHON_RULE, f"{PRETTIER_RULE} && {ESLINT_RULE}"])
    bystanders = [either.put(f"my app/(auth)/{name}", "let a=1\n") for name in ("i.tsx", "d.tsx", "a.js")]
    for name in ("my app/(auth)/[id].tsx", "$slug.tsx", "my app/(auth)/*.js", "!a.tsx", "{a,b}.tsx"):
        either.write(name, "export let a=1\n")
        assert either.read(name) == "export let a = 1;\n", name
    for name in (
        "it's.py",
        "-x.py",
        "résumé.py",
        "a\nb.py",
        "a\nb/c.py",
        "$(touch x).py",
        "LOUD.PY",
        "{cwd}.py",
    ):
        either.write(name, MESSY)
        assert either.read(name) == TIDY, name
    assert {path.read_text() for path in bystanders} == {"let a=1\n"}
    assert not (either.root / "x").exists()


@pytest.mark.parametrize(
    "template",
    [
        "python -m black -q {file_path}",
        "uv run black -l 100 <file_path>",
        "timeout 20 black {file_path}",
        "black --verbose {file_path}",
        'f={file_path}; cd "$(dirname "$f")" && black "$(basename "$f")" 2>/dev/null || true',
        "true && exec black {file_path}",
    ],
)
def test_what_we_know_of_a_tool_holds_wherever_it_appears(space, template):
    space.settings(template)
    space.write("src/a.py", "x=1\n")
    space.write("src/a.json", '{"a":1}')
    assert (space.read("src/a.py"), space.read("src/a.json")) == ("x = 1\n", '{"a":1}')


def test_another_file_in_the_call_does_not_end_up_in_ours(space):
    space.with_node_tools()
    space.put("other.js", "other(  )\n")
    space.settings("npx prettier --write {file_path} other.js")
    space.write("a.js", "mine(  )\n")
    assert (space.read("a.js"), space.read("other.js")) == ("mine();\n", "other();\n")


@pytest.mark.parametrize(
    "config",
    [
        "[tool.black]\nextend-exclude = 'migrations/'\n",
        "[tool.black]\nexclude = '''\n/(\n  migrations  # generated\n | build\n)/\n'''\n",
        "\ufeff[tool.black]\r\nforce_exclude = '^/app/migrations/$'\r\n",
    ],
)
def test_the_projects_excludes_hold(space, config):
    space.put("pyproject.toml", config)
    space.settings(PYTHON_RULE)
    assert space.write("app/migrations/one.py", MESSY).stdout == ""
    assert space.read("app/migrations/one.py") == MESSY
    assert "pyproject.toml lists it" in space.log()[-1]["reason"]


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("pyproject.toml", "[tool.isort]\nskip = ['app/old']\n"),
        ("pyproject.toml", "[tool.isort]\nextend_skip_glob = ['app/old/*']\n"),
        ("setup.cfg", "[isort]\nskip = build,old\n"),
    ],
)
def test_isorts_excludes_hold_for_isort_alone(space, name, config):
    space.put(name, config)
    space.settings(PYTHON_RULE)
    space.write("app/old/a.py", MESSY)
    assert space.read("app/old/a.py") == 'import sys\nimport os\n\nx = {"a": 1}\n'


def test_a_skip_comment_keeps_the_whole_file(either):
    either.settings("isort {file_path}")
    either.write("a.py", text := "import sys\nimport os\n# isort: skip_file\nx = 1\n")
    assert either.read("a.py") == text


@pytest.mark.parametrize(
    "config", ["", "[tool.black]\nline-length = 60\n", "[tool.isort]\nknown_first_party = ['a']\n"]
)
def test_black_is_content_after_isort(space, config):
    space.put("pyproject.toml", config)
    space.settings(PYTHON_RULE)
    space.write("a.py", f"{LONG_IMPORT}from b import {'x' * 30}, {'c' * 30}\nimport os\nclass A: pass\n")
    assert space.read("a.py").startswith("import os\n")
    assert space.sh("black", "--check", "a.py").returncode == 0


def test_an_isort_style_in_editorconfig_is_respected(space):
    space.settings(PYTHON_RULE)
    space.put(".editorconfig", "root = true\n\n[*.py]\nprofile = google\n")
    space.write("a.py", "from os import sep, path\n")
    assert space.read("a.py") == "from os import path\nfrom os import sep\n"


def test_a_chosen_isort_style_is_respected(space):
    space.put("pyproject.toml", "[tool.isort]\nprofile = 'google'\n")
    space.settings(PYTHON_RULE)
    space.write("a.py", "from a import c, b\n")
    assert space.read("a.py") == "from a import b\nfrom a import c\n"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n{text}y = 1  # é\n".encode("latin-1"),
    ],
    ids=["crlf", "bom", "latin-1"],
)
def test_source_files_keep_the_way_they_were_saved(either, save):
    either.settings(PYTHON_RULE)
    either.write("a.py", save(MESSY))
    assert (either.root / "a.py").read_bytes() == save(TIDY)


def test_a_tool_that_would_garble_the_encoding_changes_nothing(either):
    either.with_node_tools()
    either.settings(PRETTIER_RULE)
    assert "not UTF-8" in either.write("a.js", text := "let a='é'\n".encode("latin-1")).user
    assert (either.root / "a.js").read_bytes() == text


def test_the_same_config_applies_from_a_subfolder_a_package_and_a_worktree(either):
    either.with_node_tools(rules=None)
    either.put(".prettierrc", '{"semi": false}')
    either.put(".prettierignore", "generated/\n")
    either.put(".gitignore", "node_modules\n")
    either.put("packages/web/eslint.config.mjs", "export default [{ rules: { 'no-var': 'error' } }];")
    either.settings({"run": f"{PRETTIER_RULE} && {ESLINT_RULE}", "files": ["packages/"]})
    either.git("add", "-A")
    either.git("commit", "-qm", "start")
    either.git("worktree", "add", "-q", either.base / "other")
    for tree in (either.root, either.base / "other"):
        package = tree / "packages/web"
        either.write(package / "a.js", "var a=1;\n", cwd=package)
        either.write(package / "generated/b.js", "let b=1;\n", cwd=package)
        assert (either.read(package / "a.js"), either.read(package / "generated/b.js")) == (
            "let a = 1\n",
            "let b=1;\n",
        )


def test_links_and_modes_survive_and_nothing_outside_is_touched(space):
    space.settings(PYTHON_RULE)
    space.put("real.py", "", executable=True)
    (space.root / "link.py").symlink_to("real.py")
    space.write("link.py", MESSY)
    assert (space.root / "link.py").is_symlink() and space.read("real.py") == TIDY
    assert os.stat(space.root / "real.py").st_mode & 0o777 == 0o755
    os.link(space.root / "real.py", space.root / "hard.py")
    space.write("hard.py", MESSY + "y    =    2\n")
    assert space.read("real.py") == TIDY + "y = 2\n"
    (space.root / "out.py").symlink_to(space.put("../outside.py", ""))
    for name in ("out.py", space.base / "outside.py"):
        space.write(name, MESSY)
        assert space.read("../outside.py") == MESSY
        assert space.log()[-1]["reason"] == "the file is outside the project"


def test_a_clean_file_is_not_rewritten_and_costs_no_tokens(space):
    space.settings(PYTHON_RULE)
    payload = space.written("a.py", TIDY)
    before = os.stat(space.root / "a.py")
    assert space.send(payload).stdout == ""
    after = os.stat(space.root / "a.py")
    assert (before.st_ino, before.st_mtime_ns) == (after.st_ino, after.st_mtime_ns)


def test_conflicted_and_git_ignored_files_are_skipped_with_the_reason(space):
    space.with_node_tools()
    space.put(".gitignore", "out/\n")
    space.put("out/kept.md", "")
    space.git("add", "-f", "out/kept.md")
    space.settings(PRETTIER_RULE)
    for name, text in {
        "a.md": "<<<<<<< HEAD\n*  a\n=======\n*  b\n>>>>>>> x\n",
        "out/a.md": "*  a\n",
    }.items():
        assert space.write(name, text).stdout == "" and space.read(name) == text
    assert [entry["reason"] for entry in space.log()] == [
        "the file has merge conflict markers",
        "the file is git-ignored",
    ]
    space.settings(PYTHON_RULE)
    space.git("add", "-f", space.put("out/kept.py", ""))
    space.write("out/kept.py", MESSY)
    assert space.read("out/kept.py") == TIDY


def test_a_missing_tool_is_named_once_with_its_install_command(either):
    either.settings(PRETTIER_RULE)
    either.env["PATH"] = ":".join(
        p for p in either.env["PATH"].split(":") if not os.path.exists(f"{p}/prettier")
    )
    first, second = either.write("a.js", "a=1\n"), either.write("b.js", "a=1\n")
    assert (
        first.user == "blade-hooks: prettier not found for a.js. Install it: npm install --save-dev prettier"
    )
    assert (first.model, second.stdout, either.read("a.js")) == ("", "", "a=1\n")
    assert either.outcomes() == ["failed", "failed"]


def test_eslint_without_a_config_is_one_message(space):
    space.with_node_tools(rules=None)
    space.settings(ESLINT_RULE)
    assert "eslint has no config" in space.write("a.js", "var a\n").user
    assert space.write("b.js", "var a\n").stdout == ""


def test_the_copy_nearest_the_file_is_used_and_gets_no_keys(space):
    for folder in (".", "package"):
        space.put(
            f"{folder}/.venv/bin/black",
            f'#!/bin/sh\necho "# {folder} $ANTHROPIC_API_KEY$MY_TOKEN$KEPT"\n',
            True,
        )
    space.settings({"run": "uv run black {file_path}", "when": "edit"})
    env = {"ANTHROPIC_API_KEY": "secret", "MY_TOKEN": "secret", "KEPT": "kept"}
    space.write("a.py", "x\n", env=env)
    space.write("package/src/a.py", "x\n", env=env)
    assert (space.read("a.py"), space.read("package/src/a.py")) == ("# . kept\n", "# package kept\n")


def test_the_embedded_tools_serve_when_path_has_none(either):
    either.settings(PYTHON_RULE)
    shim = either.put(either.home / ".pyenv/shims/black", "#!/bin/sh\nexit 127\n", True)
    either.put(either.home / ".pyenv/bin/pyenv", "#!/bin/sh\nexit 1\n", True)
    either.write("a.py", MESSY, env={"PATH": f"{shim.parent}:/nowhere"})
    assert either.read("a.py") == TIDY


@pytest.mark.parametrize(
    ("template", "name", "broken"),
    [
        (PYTHON_RULE, "a.py", "x=1\ny=2\ndef f(:\n    pass\n"),
        ("ruff check --fix {file_path}", "a.py", "x=1\ny=2\ndef f(:\n    pass\n"),
        ("ruff format {file_path}", "a.py", "x=1\ny=2\ndef f(:\n    pass\n"),
        (PRETTIER_RULE, "a.ts", "a=1\nb=2\nlet = = 3\n"),
        (ESLINT_RULE, "a.js", "var a=1\nvar b=2\nlet = = 3\n"),
        ("gofmt -w {file_path}", "a.go", "package a\n\nfunc )\n"),
    ],
)
def test_a_syntax_error_leaves_the_file_and_the_model_hears_the_line(either, template, name, broken):
    either.with_node_tools()
    either.settings(template)
    reply = either.write(name, broken)
    assert reply.model.startswith(f"{name}:3: syntax error: ") and not reply.user
    assert either.read(name) == broken
    assert either.log()[0]["reason"].endswith("syntax error at line 3")


def test_eslints_suppressions_hold(space):
    space.with_node_tools(rules="{ 'no-undef': 'error' }")
    space.put("eslint-suppressions.json", {"a.js": {"no-undef": {"count": 1}}})
    space.settings(ESLINT_RULE)
    assert space.write("a.js", "missing();\n").stdout == ""


@pytest.mark.parametrize(
    "template",
    [
        "gofmt {file_path} > tmp && mv tmp {file_path}",
        "gofmt < {file_path} > tmp && mv tmp {file_path}",
        'text=$(gofmt {file_path}) && echo "$text" > {file_path}',
    ],
)
def test_a_tool_used_as_a_filter_keeps_its_own_input_and_output(either, template):
    either.settings({"run": template, "exclude": "*.txt" if "<" in template else "none"})
    either.write("a.go", "package a\n" + "\nvar  x=1\n" * 9000)
    assert either.read("a.go") == "package a\n" + "\nvar x = 1\n" * 9000
    assert either.write("a.txt", "text\n").stdout == "" and either.read("a.txt") == "text\n"


def test_a_tool_in_a_guard_reads_its_pipe(space):
    space.with_node_tools()
    space.settings(
        pre={
            "Write": {"run": "printf %s {content} | npx prettier --stdin-filepath {file_path}", "block": True}
        }
    )
    writes = [("new.json", "{broken"), ("new.json", "{}"), ("new.py", "{broken")]
    assert [bool(space.pre("Write", file_path=name, content=text).denial) for name, text in writes] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("config", "result"),
    [
        ("[tool.black]\ndiff = true", "import os\nimport sys\n\nx = {'a':1}\n"),
        ("[tool.isort]\nverbose = true", TIDY),
    ],
)
def test_what_a_config_makes_a_python_tool_print_stays_out_of_the_file(space, config, result):
    space.put("pyproject.toml", config)
    space.settings(PYTHON_RULE)
    space.write("a.py", MESSY)
    assert space.read("a.py") == result


def test_what_a_javascript_config_logs_stays_out_of_the_file(either):
    either.with_node_tools()
    either.put("prettier.config.mjs", "console.log('hello'); export default {};")
    either.put("eslint.config.mjs", "console.log('hello'); export default [{ rules: { 'no-var': 2 } }];")
    either.settings(f"{PRETTIER_RULE} && {ESLINT_RULE}")
    either.write("a.js", "var a=1\n")
    assert either.read("a.js") == "let a = 1;\n"


def test_a_chain_leaves_a_broken_file_whichever_tool_notices(space):
    space.settings("isort {file_path} && black {file_path}")
    space.write("a.py", MESSY + "def (\n")
    assert space.read("a.py") == MESSY + "def (\n"


def test_an_absolute_pattern_in_a_known_tools_flag_matches_the_copy_too(space):
    script = 'for word; do file=$word; done\ncase $file in "${1#--exclude=}"/*) ;; *) echo "a = 1" > "$file";; esac'
    space.put(".venv/bin/autopep8", f"#!/bin/sh\n{script}\n", True)
    space.settings("autopep8 --exclude={cwd}/made --in-place {file_path}")
    for name in ("made/a.py", "a.py"):
        space.write(name, "a=1\n")
    assert (space.read("made/a.py"), space.read("a.py")) == ("a=1\n", "a = 1\n")


@pytest.mark.parametrize("where", ["ruff.toml", "tools/base.toml"])
def test_an_absolute_pattern_in_a_config_matches_the_copy_too(space, where):
    space.put("ruff.toml", "extend = 'tools/base.toml'\n")
    space.put(where, f"[format]\nexclude = ['{space.root.as_posix()}/made/*']\n")
    space.put("tidy", '#!/bin/sh\nruff format --force-exclude --no-cache "$1"\n', True)
    space.settings({"run": "./tidy {file_path}", "scope": "edited"})
    for name in ("made/a.py", "a.py"):
        space.write(name, "a=1\n")
    assert (space.read("made/a.py"), space.read("a.py")) == ("a=1\n", "a = 1\n")
