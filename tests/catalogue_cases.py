"""What the catalogue test needs to know of each tool, beyond its preset."""

# These read any text, so a syntax error does not stop them.
LENIENT = {
    *(
        "autoflake",
        "autopep8",
        "clang-format",
        "django-upgrade",
        "docformatter",
        "end-of-file-fixer",
        "fish_indent",
    ),
    *(
        "fprettify",
        "htmlbeautifier",
        "isort",
        "latexindent",
        "markdownlint-cli",
        "markdownlint-cli2",
        "mdformat",
        "mixed-line-ending",
    ),
    *("phpcbf", "pyupgrade", "requirements-txt-fixer", "rumdl", "trailing-whitespace"),
}
# These stop at one, but do not say on which line.
NO_LINE = {"air", "meson", "pyproject-fmt", "sqlfmt"}

PHP_RULES = '<ruleset name="a"><rule ref="PSR12"/><exclude-pattern>*/gen/*</exclude-pattern></ruleset>'
SCALAFMT = "version = 3.9.9\nrunner.dialect = scala213\n"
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
    "autoflake": {"pyproject.toml": '[tool.autoflake]\nexclude = "gen"\n'},
    "codespell": {".codespellrc": "[codespell]\nskip = ./gen,*.svg\n"},
    "cpplint": {"CPPLINT.cfg": "exclude_files=gen\n"},
    "csharpier": {".csharpierignore": "gen/\n"},
    "flake8": {".flake8": "# Ours.\n[flake8]\nexclude =\n    .git,\n    gen\n"},
    "luacheck": {".luacheckrc": 'exclude_files = {"gen"}\n'},
    "markdownlint-cli": {".markdownlintignore": "gen/\n"},
    "markdownlint-cli2": {".markdownlint-cli2.jsonc": '{"globs": ["**/*.md"], "ignores": ["gen/**"]}'},
    "ocamlformat": {".ocamlformat-ignore": "gen/*\n"},
    "oxlint": {".oxlintrc.json": '{"ignorePatterns": ["gen"]}'},
    "phpcbf": {"phpcs.xml": PHP_RULES},
    "phpcs": {"phpcs.xml": PHP_RULES},
    "pylint": {".pylintrc": "[MAIN]\nignore=gen\n"},
    "rumdl": {".rumdl.toml": '[global]\nexclude = ["gen"]\n'},
    "scalafmt": {".scalafmt.conf": SCALAFMT + 'project { git = true, excludePaths = ["glob:**/gen/**"] }\n'},
    "sqlfmt": {"pyproject.toml": '[tool.sqlfmt]\nexclude = ["gen/**/*"]\n'},
    "tombi": {"tombi.toml": '[files]\nexclude = ["gen/**"]\n'},
    "typos": {"typos.toml": '[files]\nextend-exclude = ["gen"]\n'},
    "ufmt": {"pyproject.toml": '[tool.ufmt]\nexcludes = ["gen/"]\n'},
    "yamllint": {".yamllint": "extends: default\nignore: gen/\n"},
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
    "autoflake": (
        {"pyproject.toml": '[tool.autoflake]\nexclude = "sample.py"\n'},
        "import os\nimport sys\n\nprint(sys.argv)\n",
    ),
    "cmake-format": ({".cmake-format.json": '{"format": {"command_case": "upper"}}'}, "PROJECT(a)\n"),
    "csharpier": ({".csharpierrc": "indentSize: 2\n"}, "class Sample\n{\n  int a;\n}\n"),
    "docformatter": (
        {"pyproject.toml": "[tool.docformatter]\nin-place = true\npre-summary-space = true\n"},
        'def a():\n    """ Do it."""\n',
    ),
    "fprettify": ({".fprettify.rc": "indent = 1\n"}, "program a\n b = 1\nend program\n"),
    "markdownlint-cli": ({".markdownlint.json": '{"MD019": false}'}, "#  Title\n"),
    "markdownlint-cli2": ({".markdownlint.json": '{"MD019": false}'}, "#  Title\n"),
    "ocamlformat": ({".ocamlformat": "margin = 8\n"}, "let a =\n  1\n"),
    "rumdl": ({".rumdl.toml": '[global]\nenable = ["MD001"]\n'}, "#  Title\n"),
    "scalafmt": ({".scalafmt.conf": SCALAFMT + "maxColumn = 20\n"}, "object Sample {\n  val a = 1\n}\n"),
    "sqlfmt": ({"pyproject.toml": "[tool.sqlfmt]\nline_length = 10\n"}, "select\n    a, b\nfrom c\n"),
    "swift-format": ({".swift-format": '{"lineLength": 10}'}, "let a = [\n  1, 2,\n]\n"),
    "tombi": ({"tombi.toml": "[format.rules]\narray-bracket-space-width = 1\n"}, "a = [ 1, 2 ]\n"),
}

# For a tool that only reports, a package's own config that allows what the sample does.
ALLOWS = {
    "codespell": {"pyproject.toml": '[tool.codespell]\nignore-words-list = "seperate"\n'},
    "cpplint": {"CPPLINT.cfg": "filter=-runtime/int\n"},
    "flake8": {"setup.cfg": "[flake8]\nper-file-ignores = src/*.py:E711\n"},
    "hadolint": {".hadolint.yaml": "ignored: [DL3000]\n"},
    "hlint": {".hlint.yaml": "- ignore: {name: Use concatMap}\n"},
    "luacheck": {".luacheckrc": 'files["src"].globals = {"missing"}\n'},
    "phpcs": {"phpcs.xml": '<ruleset name="a"><rule ref="PSR1"/></ruleset>'},
    "pydocstyle": {"setup.cfg": "[pydocstyle]\nadd-ignore = D103\n"},
    "pylint": {"pyproject.toml": '[tool.pylint.main]\ndisable = ["undefined-variable"]\n'},
    "shellcheck": {".shellcheckrc": "disable=SC2086\n"},
    "typos": {"_typos.toml": '[default.extend-words]\nseperate = "seperate"\n'},
    "yamllint": {".yamllint": "rules:\n  key-duplicates: disable\n"},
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
    "markdownlint-cli": ({}, "\n![](a.png)\n", "MD045"),
    "markdownlint-cli2": ({}, "\n![](a.png)\n", "MD045"),
    "oxlint": ({}, "export const b = { ...(\na ||\n{}) };\neval(a);\n", "no-eval"),
    "rumdl": ({}, "\n[a]()\n", "MD042"),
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
    ".R .bzl .ex .hs .sh .tf": 's="TEXT"\n',
    ".build": "s='TEXT'\n",
    ".clj": '( str "TEXT" )\n',
    ".d": 'string s="TEXT";\n',
    ".erb": "<p>\nTEXT\n</p>\n",
    ".c": 'char  *s="TEXT";\n',
    ".css": 'b { content: "TEXT"; color: #ffffff; }\n',
    ".dart .gd": 'var s="TEXT";\n',
    ".gleam": 'const s="TEXT"\n',
    ".go": "var s=`TEXT`\n",
    ".cs .java": 'class Other{String s="TEXT";}\n',
    ".js .ts": "export const s=[`TEXT`,!!!globalThis.b]\n",
    ".kt": 'val s="""TEXT"""\n',
    ".lua": 'local s="TEXT"\n',
    ".md .tex": "\nTEXT\n",
    ".py .toml": 's="""TEXT"""\n',
    ".fish": 'echo  "TEXT"\n',
    ".f90": 's="TEXT"\n',
    ".jsonnet": '+{s:"TEXT"}\n',
    ".nix": '// {s="TEXT";}\n',
    ".ml .swift": 'let s="TEXT"\n',
    ".php": '$s="TEXT";\n',
    ".proto": 'option java_package="TEXT";\n',
    ".pl": 'my $s="TEXT";\n',
    ".rb": "puts( 'TEXT' )\n",
    ".rs": 'const S:&str="TEXT";\n',
    ".scala": 'object Other{val s="""TEXT"""}\n',
    ".sql": "WHERE a='TEXT'\n",
    ".txt": 'set( s "TEXT" )\n',
    ".typ": '#let s="TEXT"\n',
    ".yaml": "s:   TEXT\n",
    ".zig": 'const s="TEXT";\n',
}
