"""The project's own call: carrying it over, keeping in step with it, and joining a project."""

import json

import pytest

from blade_hooks.setup import edits, wanted
from blade_hooks.setup.survey import Survey
from tests.space import NODE_MODULES

SETTINGS = ".blade-hooks/settings.json"
PRETTIER = "npx prettier --write {file_path}"


def scripts(**named):
    return {"scripts": named}


def local_hook(entry, more=""):
    return f"repos:\n- repo: local\n  hooks:\n  - id: own\n    language: system\n    entry: {entry}\n{more}"


def init(space, *args, **options):
    return space.cli("init", "--host", "claude", *args, **options)


def rules(space):
    return json.loads(space.read(SETTINGS))["hooks"]["PostToolUse"].get("Write|Edit", [])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                ".pre-commit-config.yaml": "exclude: ^old/\nrepos:\n- repo: x/black\n  rev: 24.1.0\n  hooks:\n  - id: black\n    args: [--check, -l, '99', --line-ranges-free]\n    files: |\n      (?x)^(\n        src/  # code\n      )\n"
            },
            [
                {
                    "run": "black -l 99 --line-ranges-free {file_path}",
                    "files": ["re:^(src/)"],
                    "exclude": ["re:^old/"],
                    "types": ["python", "pyi"],
                }
            ],
        ),
        (
            {
                "prek.toml": '[[repos]]\nrepo = "x/ruff-pre-commit"\nrev = "v0.9.0"\nhooks = [{ id = "ruff", args = ["--select", "I", "--exit-non-zero-on-fix"], types_or = ["pyi"] }]\n'
            },
            [{"run": "ruff check --fix --select I {file_path}", "types": ["pyi"]}],
        ),
        (
            {
                ".pre-commit-config.yaml": local_hook(
                    "poetry run isort --profile google src", "    pass_filenames: false\n"
                )
            },
            [{"run": "isort --profile google {file_path}", "files": ["/src"]}],
        ),
        (
            {
                "lefthook.yml": "pre-commit:\n  commands:\n    a:\n      root: web/\n      glob: '*.{js,ts}'\n      exclude: [web/gen/**]\n      run: pnpm exec prettier --no-semi -w {staged_files}\n"
            },
            [
                {
                    "run": "npx prettier --write --no-semi {file_path}",
                    "cwd": ["web"],
                    "files": ["*.js", "*.ts"],
                    "exclude": ["/web/gen/**"],
                }
            ],
        ),
        (
            {"package.json": {"lint-staged": {"!(*.min).js": ["prettier --write"]}}},
            [{"run": PRETTIER, "files": ["*.js"], "exclude": ["*.min.js"]}],
        ),
        (
            {"web/lint-staged.config.mjs": "export default {\n  '*.ts?(x)': 'prettier -w', // all\n};\n"},
            [{"run": PRETTIER, "cwd": ["web"], "files": ["/web/**/*.tsx", "/web/**/*.ts"]}],
        ),
        (
            {
                "package.json": scripts(
                    ci="prettier -c --cache 'src/**/*.{ts,css}' '!src/gen'",
                    build="gen && prettier -w web/out.js",
                )
            },
            [{"run": PRETTIER, "files": ["/src/**/*.ts", "/src/**/*.css"], "exclude": ["/src/gen"]}],
        ),
        (
            {
                "web/package.json": scripts(lint="eslint . --max-warnings 0"),
                "src/package.json": scripts(lint="eslint ."),
            },
            [{"run": "npx eslint --fix {file_path}", "cwd": ["src", "web"], "files": ["/src/", "/web/"]}],
        ),
        (
            {"package.json": scripts(lint="eslint src --ext .ts,.vue --format compact")},
            [{"run": "npx eslint --fix {file_path}", "files": ["/src/**/*.ts", "/src/**/*.vue"]}],
        ),
        (
            {
                "Makefile": "PY ?= python\nDIRS = src \\\n  web\nlint:\n\t@$(PY) -m black -S --check --extend-exclude '/gen/' $(DIRS)\n"
            },
            [{"run": "black -S {file_path}", "files": ["/src", "/web"], "exclude": ["re:(?:^|/)gen/"]}],
        ),
        (
            {
                ".github/workflows/a.yml": "jobs:\n  a:\n    defaults: {run: {working-directory: web}}\n    steps:\n    - run: pip install ruff==0.5.1\n    - run: ruff format --check --preview .\n"
            },
            [{"run": "uvx ruff@0.5.1 format --preview {file_path}", "cwd": ["web"], "files": ["/web/"]}],
        ),
        (
            {
                ".github/workflows/a.yml": "jobs:\n  a:\n    steps:\n    - uses: psf/black@stable\n      with: {options: --check -l 70, src: ./src}\n"
            },
            [{"run": "black -l 70 {file_path}", "files": ["/src"]}],
        ),
        (
            {
                "go.mod": "",
                ".golangci.yml": "formatters:\n  enable: [gofumpt]\n",
                ".github/workflows/a.yml": "steps:\n- uses: golangci/golangci-lint-action@v8\n  with: {version: v2.1}\n",
            },
            [
                {
                    "run": "go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.1 fmt {file_path}",
                    "exclude": ["vendor/", "testdata/"],
                }
            ],
        ),
        (
            {"Cargo.toml": "", "justfile": "fmt:\n    cargo +nightly fmt --all -- --config max_width=70\n"},
            [{"run": "rustfmt --config max_width=70 {file_path}"}],
        ),
        (
            {
                "package.json": scripts(lint="prettier -c src"),
                "web/package.json": scripts(lint="prettier -c a"),
            },
            [{"run": PRETTIER, "files": ["/src"]}, {"run": PRETTIER, "cwd": ["web"], "files": ["/web/a"]}],
        ),
        (
            {"pyproject.toml": '[tool.hatch.envs.a.scripts]\nlint = "black --check {args:src}"\n'},
            [{"run": "black {file_path}", "files": ["/src"]}],
        ),
        (
            {
                "tox.ini": "[testenv]\ndeps =\n  black==22.1.0\n  isort\ncommands =\n  lint: black --check {toxinidir}/src\n"
            },
            [{"run": "uvx black@22.1.0 {file_path}", "files": ["/src"]}],
        ),
        (
            {
                "Makefile": 'B = black --extend-exclude "gen"\nS = src # code\nS += web\nlint:\n\t$(B) $(S) -l 100\n'
            },
            [{"run": "black -l 100 {file_path}", "files": ["/src", "/web"], "exclude": ["re:gen"]}],
        ),
        (
            {
                ".github/workflows/a.yml": "steps:\n- uses: psf/black@stable\n  with: {version: '24.1.0'}\n- uses: astral-sh/ruff-action@v3\n  with: {version: '>=0.4.0'}\n"
            },
            [{"run": "uvx black@24.1.0 {file_path}"}, {"run": "ruff check --fix {file_path}"}],
        ),
        (
            {
                "package.json": scripts(ci="prettier -c --no-semi src")
                | {"lint-staged": {"*.js": "prettier -w"}}
            },
            [
                {"run": "npx prettier --write --no-semi {file_path}", "files": ["/src"]},
                {"run": PRETTIER, "files": ["*.js"], "exclude": ["/src"]},
            ],
        ),
        (
            {
                "package.json": scripts(
                    a="npx prettier@2.8.8 -c web", b="concurrently 'npx prettier@3.3.0 -c src'"
                )
            },
            [
                {"run": "npx prettier@2.8.8 --write {file_path}", "files": ["/web"]},
                {"run": "npx prettier@3.3.0 --write {file_path}", "files": ["/src"]},
            ],
        ),
        (
            {
                "package.json": scripts(
                    prettier="prettier 'src/*.ts'", ci="npm run prettier -- --check --no-semi"
                )
            },
            [{"run": "npx prettier --write --no-semi {file_path}", "files": ["/src/*.ts"]}],
        ),
        (
            {"package.json": scripts(lint="eslint --ext .ts 'src/**/*.ts' web")},
            [{"run": "npx eslint --fix {file_path}", "files": ["/src/**/*.ts", "/web/**/*.ts"]}],
        ),
        (
            {
                ".pre-commit-config.yaml": "files: ^src/\n"
                + local_hook(
                    "ruff check --no-fix",
                    "    files: (?i)py$\n    types: [python, executable]\n    exclude_types: [pyi]\n",
                )
            },
            [
                {
                    "run": "ruff check --fix --unfixable=ALL {file_path}",
                    "files": ["re:^(?=.*(?:^src/))(?=.*(?i:py$))"],
                    "exclude": ["*.pyi"],
                    "types": ["python"],
                }
            ],
        ),
        (
            {"lefthook.yml": "pre-commit:\n  commands:\n    a: {run: black ., skip: true}\n"},
            [],
        ),
        (
            {"biome.json": {}, "package.json": scripts(ci="biome check .")},
            [{"run": "biome check --write {file_path}"}, {"run": "biome format --write {file_path}"}],
        ),
        (
            {"package.json": scripts(fix="oxlint --fix && oxfmt")},
            [{"run": "npx oxfmt {file_path}"}, {"run": "npx oxlint --fix {file_path}"}],
        ),
    ],
)
def test_the_call_is_carried_over(space, files, expected):
    for name, text in (files | {"src/a": "", "web/a": ""}).items():
        space.put(name, text)
    found, lost = wanted.find(Survey(space.root))
    made = [
        {key: value for key, value in rule.items() if key not in ("scope", "from")}
        for rule in wanted.chained(found)
    ]
    assert sorted(made, key=str) == sorted(expected, key=str) and not lost
    assert all(edits.calls_in(rule)[0].command for rule in made)


def test_a_project_that_uses_darker_does_not_get_plain_black(space):
    space.put("pyproject.toml", "[tool.black]\n[tool.isort]\n[tool.darker]\n")
    assert [one.tool.name for one in wanted.find(Survey(space.root))[0]] == ["darker"]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (".pre-commit-config.yaml", "repos: [", "Correct it"),
        (".pre-commit-config.yaml", "hooks: black\n", 'no list of "repos"'),
        (
            ".pre-commit-config.yaml",
            local_hook("black", "    files: '(unclosed'\n"),
            "is malformed, so black gets no rule",
        ),
        ("lint-staged.config.js", "export default (files) => `prettier -w ${files}`", "it is a program"),
        ("Makefile", "lint:\n\tblack --check -l $(WIDTH) .\n", "the value of -l is only known when it runs"),
    ],
)
def test_what_cannot_be_understood_is_named(space, name, text, said):
    space.put(name, text)
    assert any(name in line and said in line for line in init(space).splitlines())
    assert rules(space) == [] or name == "Makefile"


def test_files_flags_and_fixtures_follow_the_projects_check(either):
    either.put(
        ".pre-commit-config.yaml",
        local_hook("black -l 20 --skip-source-first-line", "    types: [python]\n    exclude: ^old/\n"),
    )
    assert "as in .pre-commit-config.yaml" in init(either)
    messy, tidy = "a=1\nf(1111111111,2222222222)\n", "a=1\nf(\n    1111111111,\n    2222222222,\n)\n"
    for name, text in {"a.py": tidy, "tests/fixtures/a.py": tidy, "old/a.py": messy, "a.pyi": messy}.items():
        either.write(name, messy)
        assert either.read(name) == text
    either.write("bin/tool", "#!/usr/bin/env python3\nx=1\n")
    assert either.read("bin/tool") == "#!/usr/bin/env python3\nx = 1\n"


def test_an_unlisted_flag_keeps_the_warmth_and_the_scope(served):
    served.settings({"run": "black --skip-source-first-line --workers 1 {file_path}", "scope": "edited"})
    served.put("a.py", "a=1\nb=2\n\nc=3\n")
    reply = served.send(served.edited("a.py", "c=3", "c=4"), env={"BLADE_HOOKS_DEBUG": "server"})
    assert served.read("a.py") == "a=1\nb=2\n\nc = 4\n" and "black ran warm" in reply.stderr


def test_an_unlisted_flag_that_prints_cannot_spoil_the_text(space):
    space.settings({"run": "isort --verbose {file_path}", "scope": "edited"})
    space.write("a.py", "import sys, os\n")
    assert space.read("a.py") == "import os\nimport sys\n"


def test_doctor_reports_drift_and_init_mends_it(space):
    space.settings([{"run": "black {file_path}", "scope": "edited"}, "echo mine"])
    space.put("Makefile", "lint:\n\tblack --check -l 80 .\n")
    assert "drift" in space.cli("doctor", status=1)
    init(space)
    assert "All is well" in space.cli("doctor")
    space.settings([rule | {"timeout": 9000} if "from" in rule else rule for rule in rules(space)])
    space.put("Makefile", "lint:\n\tblack --check -l 90 .\n")
    assert "Makefile runs `black -l 90 {file_path}`" in space.cli("doctor", status=1)
    init(space)
    assert rules(space) == [
        "echo mine",
        {"run": "black -l 90 {file_path}", "scope": "edited", "from": "Makefile", "timeout": 9000},
    ]
    assert "All is well" in space.cli("doctor")
    space.put("Makefile", "")
    assert "no longer the project's call" in space.cli("doctor", status=1)


def test_a_rule_from_a_file_that_cannot_be_read_stays(space):
    space.put("Makefile", "lint:\n\tblack --check .\n")
    space.put(".pre-commit-config.yaml", local_hook("black -l 100"))
    init(space)
    space.put(".pre-commit-config.yaml", "<<<<<<< HEAD\n" + local_hook("black -l 100"))
    init(space)
    assert [rule["run"] for rule in rules(space)] == ["black -l 100 {file_path}"]
    assert "not read" in (said := space.cli("doctor", status=1)) and "drift" not in said


def test_an_earlier_inits_rule_gives_way_to_a_rival_but_the_users_own_does_not(space):
    space.put("Makefile", "lint:\n\truff format --check .\n")
    for own, wanted_run in (("black {file_path}", "ruff format {file_path}"), ("black -S {file_path}",) * 2):
        space.settings([{"run": own, "scope": "edited"}])
        init(space)
        assert [rule["run"] for rule in rules(space)] == [wanted_run] and "All is well" in space.cli("doctor")


def test_a_hook_that_does_more_than_format_is_never_removed(space):
    theirs = {"type": "command", "command": "black -q . && pytest -q"}
    space.put(".claude/settings.json", {"hooks": {"PostToolUse": [{"hooks": [theirs]}]}})
    assert "take the call out of it yourself" in init(space, "--take-over")
    assert "pytest" in space.read(".claude/settings.json")


def test_init_names_the_tools_that_have_one_reason_on_one_line(space):
    hooks = "".join(f"- repo: x\n  hooks:\n  - id: {name}\n" for name in ("black", "isort"))
    space.put(".pre-commit-config.yaml", f"repos:\n{hooks}")
    assert "black, isort: .pre-commit-config.yaml has the hooks\n" in init(space, "--dry-run")
    space.put(".pre-commit-config.yaml", "")
    theirs = {"type": "command", "command": "black . && isort ."}
    space.put(".claude/settings.json", {"hooks": {"PostToolUse": [{"hooks": [theirs]}]}})
    said = init(space, "--take-over", "--dry-run")
    assert "black, isort: the hook that is taken over runs them\n" in said


def test_a_pattern_with_very_many_choices_does_not_stall_init(space):
    space.put("package.json", {"lint-staged": {"{a,b}" * 40 + ".py": "black"}})
    assert "black: package.json runs it" in init(space, "--dry-run")


def test_two_stray_words_do_not_make_a_file_generated(space):
    space.settings("black {file_path}")
    space.write("a.py", "# It does never change.\n" + "# ...\n" * 9 + "# generated code is quicker\nx=1\n")
    assert space.read("a.py").endswith("x = 1\n")


def test_a_package_has_its_own_folder_plugin_and_ignore_file(space):
    space.put("cli/node_modules/prettier-plugin-up/package.json", {"main": "i.js"})
    space.put(
        "cli/node_modules/prettier-plugin-up/i.js",
        "module.exports = {languages: [{name: 'up', extensions: ['.xml'], parsers: ['up']}], printers: {up: {print: (p) => p.node.text}},"
        "parsers: {up: {astFormat: 'up', parse: (text) => ({text: text.replace(/ +/g, ' ')}), locStart: () => 0, locEnd: () => 0}}}",
    )
    (space.root / "cli/node_modules/.bin").symlink_to(NODE_MODULES / ".bin")
    space.put(
        "cli/package.json", scripts(lint="prettier -c .") | {"prettier": {"plugins": ["prettier-plugin-up"]}}
    )
    space.put(".prettierignore", "a.js\n")
    space.put("cli/.prettierignore", "b.js\n")
    init(space)
    for name, text in {
        "cli/a.js": "a = 1;\n",
        "cli/b.js": "a  =  1\n",
        "cli/c.xml": "a = 1\n",
        "d.js": "a  =  1\n",
        "cli/e.py": "a  =  1\n",
    }.items():
        assert space.write(name, "a  =  1\n").user == ""
        assert space.read(name) == text


def test_a_worktree_in_an_ignored_folder_has_the_main_trees_settings_and_tools(space):
    space.with_node_tools(rules="")
    space.put(".gitignore", "node_modules\n.trees\n")
    space.git("add", ".gitignore")
    space.git("commit", "-qm", "x")
    init(space, "--preset", "prettier")
    space.git("worktree", "add", "-q", ".trees/a")
    space.write(".trees/a/a.js", "a  =  1\n", cwd=space.root / ".trees/a")
    assert space.read(".trees/a/a.js") == "a = 1;\n"


def test_hooks_exclude_spares_a_file_but_guards_see_it(space):
    space.settings("black {file_path}", {"Read": {"run": "false", "block": True}}, exclude=["gen/"])
    space.write("gen/a.py", "x=1\n")
    assert space.read("gen/a.py") == "x=1\n" and "hooks.exclude" in space.cli("explain", "gen/a.py")
    assert space.pre("Read", file_path=str(space.root / "gen/a.py")).denial


@pytest.mark.parametrize("check", ["prettier --check --use-tabs .", "biome check ."])
def test_all_that_init_writes_passes_the_projects_check(space, check):
    space.with_node_tools(rules="")
    space.put("package.json", '{\n\t"scripts": {\n\t\t"lint": "' + check + '"\n\t}\n}\n')
    space.put(".gitignore", "node_modules\n")
    space.put("biome.json", '{ "vcs": { "enabled": true, "clientKind": "git", "useIgnoreFile": true } }\n')
    init(space, "--host", "gemini,codex,opencode,copilot")
    done = space.sh("sh", "-c", f"node_modules/.bin/{check}")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "All is well" in space.cli("doctor")
    assert not any(
        line.startswith("✓ " + word) for line in init(space).splitlines() for word in ("settings", "agent")
    )


def test_another_formatter_hook_is_named_and_only_removed_when_asked(space):
    theirs = [
        {"type": "command", "command": one}
        for one in ("jq -r .tool_input.file_path | xargs black", "say done")
    ]
    space.put(".claude/settings.json", {"hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": theirs}]}})
    said = init(space, "--preset", "isort")
    assert "Claude Code also runs black" in said and "--take-over" in said
    assert "xargs black" in space.read(".claude/settings.json") and "double run" in space.cli(
        "doctor", status=1
    )
    init(space, "--take-over")
    assert "xargs" not in space.read(".claude/settings.json") and "say done" in space.read(
        ".claude/settings.json"
    )
    assert "black {file_path}" in space.read(SETTINGS) and "All is well" in space.cli("doctor")


def notebook(*sources):
    cell = {
        "cell_type": "code",
        "execution_count": 3,
        "metadata": {"é": 1.50},
        "outputs": [{"output_type": "stream", "name": "stdout", "text": ["x=1\n"]}],
    }
    cells = [
        {"cell_type": "markdown", "metadata": {}, "source": "x=1"},
        *(cell | {"source": one} for one in sources),
    ]
    top = {"metadata": {"language_info": {"name": "python"}}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps({"cells": cells, **top}, indent=1).replace("1.5", "1.50")


def test_a_notebook_gets_layout_findings_and_fixes_in_its_edited_cells_only(space):
    space.put("ruff.toml", 'lint.select = ["F"]\n')
    init(space)
    path = space.put("a.ipynb", notebook(["old=1"], ["%time 1\n", "y = 2"]))
    call = {"notebook_path": str(path), "new_source": "import os\n%time 1\ny={'a':nope}"}
    space.pre("NotebookEdit", **call)
    space.put("a.ipynb", notebook(["old=1"], call["new_source"]))
    said = space.send(space.payload("PostToolUse", "NotebookEdit", **call)).model
    assert space.read("a.ipynb") == notebook(["old=1"], 'import os\n\n%time 1\ny = {"a": nope}')
    assert "a.ipynb:cell 3:4: F821" in said and '+y = {"a": nope}' in said
    space.stop()
    assert space.read("a.ipynb") == notebook(["old=1"], '%time 1\ny = {"a": nope}')
    space.write("b.ipynb", notebook(["a=[1,\n", "2]"]))
    assert space.read("b.ipynb") == notebook(["a = [1, 2]"])


def test_python_in_markdown_is_laid_out_where_the_check_covers_it(space):
    space.put("ruff.toml", "")
    init(space)
    space.write("a.md", "x=1\n\n```python\nx=1\n```\n")
    assert space.read("a.md") == "x=1\n\n```python\nx = 1\n```\n"
