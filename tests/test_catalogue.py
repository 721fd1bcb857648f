"""Each preset against its real tool, through the real command line. scripts/catalogue runs the slow ones.

`python -m tests.test_catalogue` rewrites the table in docs/presets.md.
"""

import json
import os
import re
import select
import shlex
import shutil
import socket
import tomllib
from pathlib import Path

import pytest

from blade_hooks.tools import calls, ignore, presets
from tests.space import NODE_MODULES, ROOT

DOCS = ROOT / "docs/presets.md"
INSTALLATION = ("RUSTUP_HOME", "CONDA_PREFIX", "JAVA_HOME")  # where some tools find their own files
OFFLINE = {
    "CHECKPOINT_DISABLE": "1",
    "DASH__SUPPRESS_ANALYTICS": "true",
    "DENO_NO_UPDATE_CHECK": "1",
    "GOPROXY": "off",
    "RUSTUP_AUTO_INSTALL": "0",
}
TOOLS = {
    name: tool for name, tool in presets.load().tools.items() if (presets.BUILT_IN / f"{name}.toml").exists()
}
TESTED = [name for name, tool in TOOLS.items() if tool.tested]
QUICK = {"black", "isort", "ruff", "prettier", "eslint", "gofmt"}
# These read any text, so a syntax error does not stop them.
LENIENT = {"autopep8", "clang-format", "isort", "latexindent", "mdformat"}
# These stop at one, but do not say on which line.
NO_LINE = {"air"}

# The config with which a project keeps the tool out of gen/.
EXCLUDES = {
    "air": {"air.toml": '[format]\nexclude = ["gen/"]\n'},
    "autopep8": {"pyproject.toml": '[tool.autopep8]\nexclude = "gen"\n'},
    "biome": {"biome.json": '{"files": {"includes": ["**", "!gen"]}}'},
    "black": {"pyproject.toml": '[tool.black]\nextend-exclude = "gen/"\n'},
    "clang-format": {".clang-format-ignore": "gen/*\n"},
    "deno": {"deno.json": '{"fmt": {"exclude": ["gen"]}}'},
    "dprint": {
        "dprint.json": '{"excludes": ["gen"], "plugins": ["./node_modules/@dprint/json/plugin.wasm"]}'
    },
    "eslint": {
        "eslint.config.mjs": "export default [{ignores: ['gen/']}, {rules: {'no-extra-boolean-cast': 2}}];"
    },
    "golangci-lint": {".golangci.yml": 'version: "2"\nformatters:\n  exclusions:\n    paths: [^gen/]\n'},
    "isort": {"pyproject.toml": '[tool.isort]\nskip = ["gen"]\n'},
    "ktlint": {".editorconfig": "[gen/**]\nktlint = disabled\n"},
    "oxfmt": {".oxfmtrc.json": '{"ignorePatterns": ["gen"]}'},
    "prettier": {".prettierignore": "gen\n"},
    "rubocop": {".rubocop.yml": "AllCops:\n  Exclude: ['gen/*']\n"},
    "ruff": {"ruff.toml": 'exclude = ["gen"]\n'},
    "rustfmt": {"rustfmt.toml": 'ignore = ["gen"]\n'},
    "shfmt": {".editorconfig": "[gen/**]\nignore = true\n"},
    "sqlfluff": {".sqlfluffignore": "gen/\n"},
    "stylelint": {".stylelintrc.json": '{"ignoreFiles": ["gen/**"], "rules": {"color-hex-length": "short"}}'},
    "stylua": {".styluaignore": "gen/\n"},
    "taplo": {"taplo.toml": 'exclude = ["gen/**"]\n'},
    "uv": {"pyproject.toml": '[tool.ruff]\nexclude = ["gen/*.py"]\n'},
    "yamlfmt": {".yamlfmt": "exclude: [gen]\n"},
    "yapf": {".yapfignore": "gen/*\n"},
}

# A package's own config, and what the sample then comes out as.
STYLES = {
    "air": ({"air.toml": "[format]\nline-width = 10\n"}, "a <- c(\n  1,\n  2\n)\n"),
    "autopep8": ({"pyproject.toml": '[tool.autopep8]\nignore = "E231"\n'}, "x = {'a':1}\n"),
    "biome": (
        {"biome.json": '{"javascript": {"formatter": {"semicolons": "asNeeded"}}}'},
        "export const a = { b: 1 }\n",
    ),
    "clang-format": ({".clang-format": "SpaceBeforeParens: Always\n"}, "int main () { return 0; }\n"),
    "dart": ({"analysis_options.yaml": "formatter:\n  page_width: 10\n"}, "var a = [\n  1,\n  2,\n];\n"),
    "deno": ({"deno.json": '{"fmt": {"semiColons": false}}'}, "export const a = { b: 1 }\n"),
    "gersemi": ({".gersemirc": "disable_formatting: true\n"}, "project( a )\n"),
    "golangci-lint": (
        {".golangci.yml": 'version: "2"\nformatters:\n  exclusions:\n    paths: [^src/]\n'},
        "package main\nfunc main( ) {\n}\n",
    ),
    "ktlint": ({".editorconfig": "[*.kt]\nindent_size = 2\n"}, 'fun main() {\n  println("100%%")\n}\n'),
    "latexindent": ({"localSettings.yaml": 'defaultIndent: " "\n'}, "\\begin{center}\n a\n\\end{center}\n"),
    "mdformat": ({".mdformat.toml": 'end_of_line = "crlf"\n'}, "# Title\r\n\r\n- a\r\n"),
    "mix": ({"mix.exs": "", ".formatter.exs": "[line_length: 6]\n"}, "a = [\n  1,\n  2\n]\n"),
    "oxfmt": ({".oxfmtrc.json": '{"semi": false}'}, "export const a = { b: 1 }\n"),
    "perltidy": ({".perltidyrc": "-sts\n"}, "my $a = 1 ;\n"),
    "rubocop": (
        {".rubocop.yml": "Layout/SpaceInsideParens:\n  EnforcedStyle: space\n"},
        "# frozen_string_literal: true\n\nputs( 1 + 2 )\n",
    ),
    "rustfmt": ({"rustfmt.toml": "hard_tabs = true\n"}, "fn main() {\n\tlet a = 1;\n}\n"),
    "shfmt": (
        {".editorconfig": "[*.sh]\nindent_style = space\nindent_size = 1\n"},
        "if true; then\n echo a\nfi\n",
    ),
    "sqlfluff": (
        {".sqlfluff": "[sqlfluff:rules:capitalisation.keywords]\ncapitalisation_policy = lower\n"},
        "select a from b\n",
    ),
    "stylelint": (
        {".stylelintrc.json": '{"rules": {"color-hex-length": "long"}}'},
        "a { color: #ffffff; }\n",
    ),
    "stylua": ({"stylua.toml": 'line_endings = "Windows"\n'}, "local a = { 1, 2 }\r\n"),
    "taplo": ({"taplo.toml": "[formatting]\ncompact_arrays = false\n"}, "a = [ 1, 2 ]\n"),
    "uv": ({"ruff.toml": 'format.quote-style = "single"\n'}, "x = {'a': 1}\n"),
    "yamlfmt": ({".yamlfmt": "formatter:\n  indentless_arrays: true\n"}, "a:\n- b: 1\n"),
    "yapf": ({".style.yapf": "[style]\nspaces_around_dict_delimiters = true\n"}, "x = { 'a': 1 }\n"),
}

# A config, a line with a fault that the linter cannot mend, and that fault's code.
FINDINGS = {
    "ktlint": ({}, "\nfun Bad_name() = 1\n", "standard:function-naming"),
    "rubocop": ({}, "$global = 1\n", "Style/GlobalVars"),
    "stylelint": (
        {".stylelintrc.json": '{"rules": {"color-hex-length": "short", "block-no-empty": true}}'},
        "b {}\n",
        "block-no-empty",
    ),
}

GO_IMPORT = 'package main\n\nimport "os"\n\nvar a  = 1\n'
# A config, a text, a piece of it that a fix removes, and a piece of it after layout alone.
FIXES = {
    "autopep8": (
        {"pyproject.toml": "[tool.autopep8]\naggressive = 1\n"},
        "a = b == None\n\n\nc=1\n",
        "== None",
        "c = 1",
    ),
    "clang-format": (
        {".clang-format": "SortIncludes: true\n"},
        "#include <a.h>\n#include <b.h>\n#include <b.h>\n\nint  a;\n",
        "<b.h>\n#include <b.h>",
        "int a;",
    ),
    "gofumpt": ({}, "package main\n\nvar a  = 1\n\nfunc f() {\n\tvar b = 1\n}\n", "var b", "var a = 1"),
    "goimports": ({}, GO_IMPORT, '"os"', "var a = 1"),
    "golangci-lint": (
        {".golangci.yml": 'version: "2"\nformatters:\n  enable: [goimports]\n'},
        GO_IMPORT,
        '"os"',
        "var a = 1",
    ),
    "google-java-format": (
        {},
        "import java.util.List;\n\nclass  Sample {}\n",
        "java.util.List",
        "class Sample",
    ),
    "ktlint": (
        {".editorconfig": "[*.kt]\nktlint_standard_no-unused-imports = enabled\n"},
        "import a.b.Unused\n\nval a  = 1\n",
        "Unused",
        "val a = 1",
    ),
    "mix": ({".formatter.exs": "[migrate: true]\n"}, "unless a, do: b\n\nc=1\n", "unless", "c = 1"),
    "rubocop": ({}, "# frozen_string_literal: true\n\ndef greet(name)\n  1+2\nend\n", "(name)", "1 + 2"),
    "rustfmt": (
        {"rustfmt.toml": "use_field_init_shorthand = true\n"},
        "const A: B = B { c: c };\n\nfn  d() {}\n",
        "c: c",
        "fn d()",
    ),
    "sqlfluff": ({}, "SELECT\n    a,\n    b+1 AS c\nFROM d\nWHERE a = NULL\n", "= NULL", "b + 1"),
}

# What a tool may mishandle when the text comes on stdin.
CHARACTERS = {
    "symbols": "✔ ⚠ é 日本 %s %%",
    "zero-width": "a\u200bb\u200dc\u2060d\ufeffe\u00a0f",
    "astral": "😀 𠮷 👩\u200d💻 ⚠\ufe0f",
    "separators": "a\u2028b\x85c\x0cd",
    "controls": "a\x1b[1mb\x07c",
    "trailing-spaces": "a  \n\n\n\n\tb",
}
# By the sample's suffix, a line to add to it. TEXT is in a string, where the language has them.
CARRIERS = {
    ".R .ex .hs .sh .tf": 's="TEXT"\n',
    ".c": 'char  *s="TEXT";\n',
    ".css": 'b { content: "TEXT"; color: #ffffff; }\n',
    ".dart": 'var s="TEXT";\n',
    ".gleam": 'const s="TEXT"\n',
    ".go": "var s=`TEXT`\n",
    ".java": 'class Other{String s="TEXT";}\n',
    ".js .ts": "export const s=[`TEXT`,!!!globalThis.b]\n",
    ".kt": 'val s="""TEXT"""\n',
    ".lua": 'local s="TEXT"\n',
    ".md .tex": "\nTEXT\n",
    ".py .toml": 's="""TEXT"""\n',
    ".pl": 'my $s="TEXT";\n',
    ".rb": "puts( 'TEXT' )\n",
    ".rs": 'const S:&str="TEXT";\n',
    ".sql": "WHERE a='TEXT'\n",
    ".txt": 'set( s "TEXT" )\n',
    ".yaml": "s:   TEXT\n",
    ".zig": 'const s="TEXT";\n',
}


def cases(names):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in names]


def put(space, files, folder="."):
    for name, text in files.items():
        space.put(f"{folder}/{name}", text)


def set_up(space, name):
    """Run `init --preset` with the real tool at hand, and give the tool's sample."""
    tool = TOOLS[name]
    space.env["PATH"] = space.env["PATH"].replace(":", f":{NODE_MODULES}/.bin:", 1)
    space.env["RUSTUP_HOME"] = os.path.expanduser("~/.rustup")
    space.env |= {key: os.environ[key] for key in INSTALLATION if key in os.environ} | OFFLINE
    program = shutil.which(tool.program, path=space.env["PATH"])
    assert program, f"{tool.program} is not on PATH. scripts/catalogue installs it."
    if name == "dprint":  # the sample's plugin is installed beside it
        (space.root / "node_modules").symlink_to(Path(program).parent.parent)
    put(space, tool.sample.beside)
    space.cli("init", "--preset", name)
    return tool.sample


def listing(space):
    return {path for path in space.root.rglob("*") if ".git" not in path.parts}


@pytest.mark.parametrize("name", cases(TESTED))
def test_sample(space, name):
    sample = set_up(space, name)
    files = [f"src/{sample.name}", f"it's [id]/{sample.name}", "notes.txt"]
    put(space, dict.fromkeys(files, sample.messy))
    before = listing(space)
    space.cli("run", *files)
    assert [space.read(file) for file in files] == [sample.tidy, sample.tidy, sample.messy]
    assert listing(space) == before

    broken = f"{sample.messy}] }} ) = (\n"
    reply = space.write(files[0], broken)
    if name in LENIENT:
        assert re.sub(r"[\s\\]", "", space.read(files[0])).endswith("]})=(")
    else:
        assert space.read(files[0]) == broken
        assert reply.user if name in NO_LINE else re.search(rf"{sample.name}:\d+", reply.model)


def variants(sample):
    suffix = Path(sample.name).suffix
    if suffix == ".json":
        text = '{"a":1,\n"s":"TEXT"}\n'
    else:
        text = sample.messy + next(line for key, line in CARRIERS.items() if suffix in key.split())
    plain = text.replace("TEXT", "é")
    return {name: text.replace("TEXT", characters) for name, characters in CHARACTERS.items()} | {
        "tabs": text.replace("TEXT", "a\tb").replace(" ", "\t"),
        "crlf": plain.replace("\n", "\r\n"),
        "mixed-ends": plain.replace("\n", "\r\n", 1),
        "no-last-newline": plain.rstrip("\n"),
        "bom": f"\ufeff{plain}",
        "bom-crlf": f"\ufeff{plain}".replace("\n", "\r\n"),
    }


def routes():
    for name in TESTED:
        for route in ("space", "served") if TOOLS[name].worker else ("space",):
            yield pytest.param(name, route, marks=() if name in QUICK else pytest.mark.slow)


@pytest.mark.parametrize(("name", "route"), list(routes()))
def test_the_bytes_are_those_of_the_typed_command(request, name, route):
    space, tool = request.getfixturevalue(route), TOOLS[name]
    sample = set_up(space, name)
    given = {f"{variant}/{sample.name}": text for variant, text in variants(sample).items()}
    put(space, given)
    for file in given:
        for command in tool.commands:
            space.sh(
                *(word.replace("{file_path}", file) for word in presets.words(command.run)), env=tool.env
            )
    typed = {file: space.read(file) for file in given}
    # Some tools refuse a BOM or a raw tab, but one that changes nothing at all was not set up to work.
    assert typed[f"symbols/{sample.name}"] != given[f"symbols/{sample.name}"]

    put(space, given)
    if route == "served":
        space.write(sample.name, sample.messy)
        assert [name] in [worker["tools"] for worker in space.server()["workers"]]
    space.cli("run", *given, status=None)
    assert {file: space.read(file) for file in given} == typed


@pytest.mark.parametrize("name", cases(EXCLUDES))
def test_the_projects_excludes_hold(space, name):
    sample = set_up(space, name)
    files = [f"gen/{sample.name}", f"src/{sample.name}"]
    put(space, EXCLUDES[name] | dict.fromkeys(files, sample.messy))
    space.cli("run", *files)
    assert [space.read(file) for file in files] == [sample.messy, sample.tidy]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("yapf", {"pyproject.toml": '[tool.yapfignore]\nignore_patterns = ["sample.*"]\n'}),
        ("rustfmt", {"rustfmt.toml": 'ignore = ["/"]\n'}),
    ],
)
def test_the_other_ways_to_exclude_hold(space, name, config):
    sample = set_up(space, name)
    put(space, config)
    space.write(sample.name, sample.messy)
    assert (space.read(sample.name), space.outcomes()[-1]) == (sample.messy, "skipped")


@pytest.mark.slow
def test_dprint_downloads_no_plugin(space):
    sample = set_up(space, "dprint")
    with socket.create_server(("127.0.0.1", 0)) as server:
        space.put("dprint.json", {"plugins": [f"http://127.0.0.1:{server.getsockname()[1]}/json.wasm"]})
        assert "dprint" in space.write(sample.name, sample.messy).user
        assert not select.select([server], [], [], 0)[0]


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["lib", "deps/d/lib"])
def test_a_mix_plugin_spoils_neither_the_text_nor_the_build(space, folder):
    sample = set_up(space, "mix")
    project = (
        'defmodule {} do\nuse Mix.Project\ndef project, do: [app: :{}, version: "1.0.0", deps: {}]\nend\n'
    )
    files = {
        "mix.exs": project.format("A", "a", '[{:d, path: "deps/d"}]'),
        ".formatter.exs": "[plugins: [Plugin]]\n",
        "deps/d/mix.exs": project.format("D", "d", "[]"),
        "deps/d/priv/asset": "",
        f"{folder}/plugin.ex": "defmodule Plugin do\ndef features(_), do: []\nend\n",
    }
    put(space, files)
    assert space.sh("mix", "deps.compile").returncode == 0
    put(space, {"deps/d/lib/noisy.ex": 'IO.puts("building")\n', sample.name: sample.messy})
    space.cli("run", sample.name)
    assert space.read(sample.name) == sample.tidy
    assert (space.root / "_build/dev/lib/d/priv/asset").exists()


@pytest.mark.parametrize(("name", "at_once"), [("pint", ""), ("standardrb", "--only Layout")])
def test_an_untested_fixer_gets_its_whole_command_only_at_the_end(space, name, at_once):
    sample, record = TOOLS[name].sample, space.base / "calls"
    space.put(f"../bin/{name}", f'#!/bin/sh\necho "$*" >>"{record}"\ncat\n', True)
    space.env["PATH"] = f"{space.base}/bin:{space.env['PATH']}"
    space.cli("init", "--preset", name, status=None)  # the stand-in fails the trial run
    record.write_text("")
    space.write(sample.name, sample.messy)
    early = record.read_text().splitlines()
    # After its layout run comes one that only checks, without --fix.
    assert [(at_once in call, "--fix" in call) for call in early] == [(True, True), (False, False)] * bool(
        at_once
    )
    space.stop()
    assert "--only" not in record.read_text().splitlines()[len(early)]


@pytest.mark.parametrize("name", cases(STYLES))
def test_a_packages_own_config_applies(space, name):
    sample, (config, styled) = set_up(space, name), STYLES[name]
    put(space, config | {f"src/{sample.name}": sample.messy}, "package")
    space.cli("run", f"package/src/{sample.name}")
    assert space.read(f"package/src/{sample.name}") == styled


@pytest.mark.parametrize("name", cases(FINDINGS))
def test_fixes_are_kept_and_the_model_hears_the_rest(space, name):
    sample, (config, line, code) = set_up(space, name), FINDINGS[name]
    put(space, config)
    told = space.write(sample.name, sample.messy + line).model
    at_end = space.stop().user
    assert space.read(sample.name).startswith(sample.tidy)
    assert code in told
    assert "Corrected" not in told + at_end


@pytest.mark.parametrize("name", cases(FIXES))
def test_layout_comes_at_once_and_a_fix_when_the_turn_ends(space, name):
    file, (config, text, fixed, laid_out) = set_up(space, name).name, FIXES[name]
    put(space, config)
    space.write(file, text)
    assert fixed in space.read(file) and laid_out in space.read(file)
    space.stop()
    assert fixed not in space.read(file)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["goimports", "golangci-lint"])
def test_a_go_import_survives_until_the_edit_that_uses_it(space, name):
    set_up(space, name)
    put(space, FIXES[name][0] | {"go.mod": "module a\n", "a.go": "package main\n\nvar a = 1\n"})
    # goimports could not find this package again, once it had removed the import.
    space.edit("a.go", "var a", 'import "example.com/b"\n\nvar a')
    space.edit("a.go", "= 1", "=  b.C")
    space.stop()
    assert space.read("a.go") == 'package main\n\nimport "example.com/b"\n\nvar a = b.C\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    "manifests",
    [
        {"app/Cargo.toml": '[package]\nedition = "2021"\n'},
        {
            "Cargo.toml": '[workspace.package]\nedition = "2021"\n',
            "app/Cargo.toml": "[package]\nedition.workspace = true\n",
        },
        {"app/rustfmt.toml": 'edition = "2021"\n'},
    ],
)
def test_rustfmt_knows_the_edition_and_leaves_other_modules_alone(space, manifests):
    set_up(space, "rustfmt")
    put(space, manifests)
    space.put("app/src/lib.rs", "mod missing;\nmod other;\nasync fn a( ){}\n")
    space.put("app/src/other.rs", "fn b( ){}\n")
    space.cli("run", "app/src/lib.rs")
    assert space.read("app/src/lib.rs") == "mod missing;\nmod other;\nasync fn a() {}\n"
    assert space.read("app/src/other.rs") == "fn b( ){}\n"


@pytest.mark.parametrize(("call", "chosen"), [("fmt", "golangci-lint fmt"), ("run", "gofmt -w")])
def test_golangci_lint_is_chosen_only_where_the_project_formats_with_it(space, call, chosen):
    files = {"go.mod": "module a\n", "a.go": "package a\n", ".golangci.yml": 'version: "2"\n'}
    put(space, files | {"Makefile": f"check:\n\tgolangci-lint {call}\n"})
    space.cli("init", status=None)  # the tool need not be installed
    rules = json.loads(space.read(".blade-hooks/settings.json"))["hooks"]["PostToolUse"]["Write|Edit"]
    assert [rule["run"] for rule in rules] == [f"{chosen} {{file_path}}"]


@pytest.mark.parametrize("name", TOOLS)
def test_the_data_file_is_sound(name):
    tool = TOOLS[name]
    assert ignore.takes(tool, ROOT / tool.sample.name, ROOT)
    assert tool.sample.messy != tool.sample.tidy
    assert tool.run_from in ("root", "config", "file")
    written = tomllib.loads((presets.BUILT_IN / f"{name}.toml").read_text())["commands"]
    assert all(command.get("kind") in ("layout", "fix") for command in written)
    for command in tool.commands:
        assert command.kind == "fix" or command.layout is command.check is None
        argv = tuple(word.replace("{file_path}", str(DOCS)) for word in shlex.split(command.run))
        assert calls.recognise(argv, presets.Catalogue(TOOLS), DOCS, ROOT).command == command
        for expression in (command.finding, command.syntax_error):
            assert {"line", "message"} <= re.compile(expression).groupindex.keys()


def test_every_data_file_loads():
    assert {path.stem for path in presets.BUILT_IN.glob("*.toml")} <= presets.load().presets.keys()
    assert len(TOOLS) >= 40


def kind(command):
    if command.kind == "layout":
        return "layout"
    return "fix; layout at once" if command.layout else "fix; findings at once" if command.check else "fix"


def table():
    rows = ["| Preset | Files | Template | Kind | Works | Real tool |", "|---|---|---|---|---|---|"]
    for name, tool in TOOLS.items():
        cells = (
            name,
            f"`{' '.join(pattern.removeprefix('*') for pattern in tool.files)}`",
            "<br>".join(f"`{command.run}`" for command in tool.commands),
            "<br>".join(map(kind, tool.commands)),
            "on a copy" if tool.commands[0].stdin is None else "on stdin",
            "tested" if tool.tested else "**untested**",
        )
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows) + "\n"


def documented():
    return re.sub(r"\| Preset \|.*\n(?:\|.*\n)*", lambda _: table(), DOCS.read_text())


def test_the_docs_list_the_catalogue():
    assert f"\n{table()}\n" in DOCS.read_text(), "Rewrite the table: python -m tests.test_catalogue"


if __name__ == "__main__":
    DOCS.write_text(documented())
