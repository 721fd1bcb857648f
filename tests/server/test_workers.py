"""Any Python or Node tool is kept warm, and gives what it would give cold."""

import json
import shutil
import sys
import time
from contextlib import closing

import pytest

from blade_hooks.server.pool import Pool
from blade_hooks.system import copies
from blade_hooks.tools import presets
from blade_hooks.tools.launch import Job, run_cold
from tests.space import BIN, ESLINT_RULE, PRETTIER_RULE

TOOL = presets.load().tools["gofmt"]._replace(name="tool", commands=(presets.Command("tool {file_path}"),))
SCRIPT = "import sys\nfrom tool import main\nif __name__ == '__main__':\n    sys.exit(main())\n"


class Bench:
    """A pool, and what it has said of its last job."""

    def __init__(self, space, pool):
        self.space, self.pool, self.said = space, pool, ""

    def job(self, program, *args, text="", cwd="", name="a.txt", tool=TOOL):
        root, argv = self.space.root, tuple(map(str, (program, *args)))
        return Job(tool, argv, root / cwd, self.space.env, root / name, text.encode(), time.monotonic() + 120)

    def run(self, job):
        lines = []
        result = self.pool.run(job, lines.append)
        self.said = "\n".join(lines)
        return result

    def same(self, *args, **options):
        result = self.run(job := self.job(*args, **options))
        assert result == run_cold(job)
        return result.stdout.decode()

    def python_tool(self, source, folder="env", **modules):
        environment = self.space.root / folder
        self.space.sh(sys.executable, "-m", "venv", "--without-pip", environment)
        (site,) = environment.glob("lib/*/site-packages")
        for name, text in {"tool": f"import os, sys\n{source}\n", **modules}.items():
            self.space.put(site / f"{name}.py", text)
        first = f"#!/bin/sh\n'''exec' \"{environment}/bin/python\" \"$0\" \"$@\"\n' '''\n"
        return self.space.put(environment / "bin/tool", first + SCRIPT, True)

    def node_tool(self, source, name="cli.mjs"):
        self.space.put("node_modules/tool/package.json", {"name": "tool"})
        self.space.put(f"node_modules/tool/{name}", f"#!/usr/bin/env node\n{source}\n", True)
        (link := self.space.root / "node_modules/.bin/tool").parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(f"../tool/{name}")
        return link


@pytest.fixture
def bench(space, monkeypatch):
    monkeypatch.setenv("HOME", str(space.home))
    space.put("other/config", "second")
    space.put("config", "first")
    with closing(Pool()) as pool:
        yield Bench(space, pool)


PYTHON_TOOLS = {
    "keeps state": "seen = []\ndef main(): seen.append(sys.stdin.read()); print(seen); return 3",
    "keeps its streams": "def main(a=sys.stdin, b=sys.stderr): b.write(a.read()); return 'failed'",
    "starts a program": "import subprocess\ndef main(): subprocess.run(['cat'])",
    "becomes a program": "def main(): os.execvp('sh', ['sh', '-c', 'cat; exit 4'])",
    "prints as it ends": "import atexit\ndef main(): atexit.register(print, sys.argv[1:])",
    "never flushes": "kept = []\ndef main(): kept.append(open(os.dup(1), 'w')); kept[0].write('a')",
    "imports late": "def main():\n import decimal\n print(decimal.Decimal(1))",
    "loads a plugin": "import importlib\nrules = []\n"
    "def main(): 'one' in sys.argv and importlib.import_module('plugin'); print(rules)",
}


@pytest.mark.parametrize("habit", PYTHON_TOOLS)
def test_a_python_tool_runs_warm(bench, habit):
    program = bench.python_tool(PYTHON_TOOLS[habit], plugin="import tool\ntool.rules.append(1)\n")
    for word, cwd in (("one", ""), ("two", "other"), ("three", "")):
        bench.same(program, word, text=f"é {word}\r\n", cwd=cwd)
    assert bench.said == "tool ran warm"


@pytest.mark.parametrize(
    "early",
    [
        "open('config').read()",
        "os.path.exists('other')",
        "os.listdir()",
        "os.getcwd()",
        "sys.argv[1:]",
        "print(1)",
        "input()",
    ],
)
def test_a_python_tool_whose_import_depends_on_the_run_stays_cold(bench, early):
    program = bench.python_tool(f"found = {early}\ndef main(): print(found)")
    for word, cwd in (("one", ""), ("two", "other")):
        bench.same(program, word, text=f"{word}\n", cwd=cwd)
        assert "ran cold: as it is imported" in bench.said


def test_a_file_that_a_python_tool_reads_as_it_is_imported_is_watched(bench):
    program = bench.python_tool("found = open(os.path.expanduser('~/rc')).read()\ndef main(): print(found)")
    for text in ("one", "other"):
        bench.space.put(bench.space.home / "rc", text)
        assert bench.same(program) == f"{text}\n"
    assert "rc has changed" in bench.said


def test_a_copy_that_a_worker_left_half_written_is_restored_for_the_cold_run(bench):
    program = bench.python_tool(
        "def main():\n text = open(sys.argv[1]).read()\n out = open(sys.argv[1], 'w')\n"
        " if not os.path.exists('once'): open('once', 'w'); os.kill(os.getpid(), 9)\n out.write(text.upper())"
    )
    path = bench.space.put("a.txt", "text")
    with copies.mirrored({path: b"text"}, bench.space.root, ()) as prefix:
        bench.run(bench.job(program, copy := copies.within(prefix, path)))
        assert (copy.read_text(), "ran cold" in bench.said) == ("TEXT", True)


@pytest.mark.parametrize("lead", ["", ":", "--file="])
def test_one_worker_serves_every_copy_however_it_is_named(bench, lead):
    program, path = bench.node_tool("console.log(process.argv.length)"), bench.space.put("a.txt", "")
    for _ in range(2):
        with copies.mirrored({path: b"text"}, bench.space.root, ()) as mirror:
            job = bench.job(program, f"{lead}{copies.within(mirror, path)}")
            assert bench.run(job._replace(cwd=copies.within(mirror, job.cwd))).stdout == b"3\n"
    assert (bench.said, len(bench.pool.workers)) == ("tool ran warm", 1)


NODE_TOOLS = {
    "its arguments": "console.log(process.argv.slice(2)); process.exitCode = 3",
    "a flag": "console.log(process.argv.includes('--two'))",
    "its folder": "console.log(process.cwd())",
    "a file": "console.log(fs.readFileSync('config', 'utf8'))",
    "its input": "process.stderr.write(fs.readFileSync(0)); process.exit(2)",
    "a stream": "process.stdin.pipe(process.stdout)",
    "another program": "execFileSync('cat', ['-', 'config'], { stdio: 'inherit' })",
    "nothing": "console.log(process.execArgv)",
}


@pytest.mark.parametrize("first", NODE_TOOLS)
def test_a_node_tool_that_was_started_ahead_gets_its_job(bench, first):
    imports = "import fs from 'node:fs'; import { execFileSync } from 'node:child_process';"
    program = bench.node_tool(imports + NODE_TOOLS[first])
    for word, cwd in (("--one", ""), ("--two", ""), ("--two", "other"), ("--two", "")):
        bench.same(program, word, text=f"é {word}\r\n", cwd=cwd)
    assert bench.said == "tool ran warm"


def test_a_node_tool_is_loaded_before_its_job_and_again_after_an_upgrade(bench):
    source = "const began = Date.now(); console.log(require('./said.cjs'), began < +process.argv[2])"
    program = bench.node_tool(source, "cli.cjs")
    bench.space.put("node_modules/tool/said.cjs", "module.exports = 'old'")

    def said():
        time.sleep(0.2)
        return bench.run(bench.job(program, time.time() * 1000)).stdout

    assert any(said() == b"old true\n" for _ in range(20))
    bench.space.put("node_modules/tool/said.cjs", "module.exports = 'new'")
    bench.space.put("node_modules/tool/package.json", {"name": "tool", "version": "2"})
    assert said().startswith(b"new")


def test_projects_in_turn_stay_warm_as_far_as_the_memory_goes(bench):
    programs = [bench.python_tool("def main(): print(1)", f"env{number}") for number in range(12)]

    def warm_runs():
        return sum(bench.run(bench.job(one)).stdout == b"1\n" and "warm" in bench.said for one in programs)

    assert [warm_runs(), warm_runs()] == [0, 12]
    budget = sum(worker.kib for worker in bench.pool.workers) // 2
    with closing(Pool(budget)) as bench.pool:
        assert warm_runs() == 0 and 4 <= warm_runs() == len(bench.pool.workers) <= 6
        assert sum(worker.kib for worker in bench.pool.workers) <= budget


def type_aware(space, option):
    space.with_node_tools(rules=None)
    options = {
        "strict": True,
        "types": [],
        "lib": ["es2020"],
        "resolveJsonModule": True,
        "module": "preserve",
    }
    space.put("tsconfig.json", {"compilerOptions": options | {"outDir": "dist"}, "exclude": ["dist"]})
    rules = "{ '@typescript-eslint/no-floating-promises': 2, '@typescript-eslint/no-unsafe-call': 2 }"
    ours = f"{{ files: ['**/*.ts'], languageOptions: {{ parserOptions: {{ {option}: true }} }}, rules: {rules} }}"
    ignored = "{ ignores: ['src/ignored.ts'] }"
    space.put(
        "eslint.config.mjs",
        f"import ts from 'typescript-eslint'; export default [ts.configs.base, {ours}, {ignored}];",
    )


@pytest.mark.parametrize("option", ["project", "projectService"])
def test_type_aware_eslint_follows_the_disk_in_one_worker(bench, option):
    space, eslint = bench.space, presets.load().tools["eslint"]
    type_aware(space, option)
    space.env["CI"] = "true"
    plain, waits = "export function f() {}\n", "export async function f() {}\n"

    def lint(name, text):
        args = ("--format", "json", "--stdin", "--stdin-filename", space.root / name)
        job = bench.job(space.root / "node_modules/.bin/eslint", *args, text=text, name=name, tool=eslint)
        found = json.loads(bench.run(job).stdout)[0]["messages"]
        return "".join((one["ruleId"] or one["message"]).rpartition("-")[2] for one in found)

    def finds(source="import { f } from './a';", rebuilt=False):
        found = lint("src/b.ts", f"{source}\nf();\n")
        assert bench.said.startswith("eslint ran warm") and ("types read again" in bench.said) <= rebuilt
        return found

    for name in ("a", "b", "ignored"):
        space.put(f"src/{name}.ts", plain)
    lint("src/b.ts", plain)
    for name in (
        "notes.md",
        "src/notes.md",
        "docs/new/notes.md",
        "dist/a.js",
        "dist/a.js",
        "dist/lib/a.d.ts",
    ):
        space.put(name, "")
        assert finds() == ""
    space.put("src/a.ts", waits)
    assert finds() == "promises"
    lint("src/a.ts", plain)  # a text that never reaches the disk, as the file's earlier text does not
    assert finds() == "promises"
    space.put("src/ignored.ts", waits)
    lint("src/ignored.ts", waits)
    assert finds("import { f } from './ignored';") == "promises"
    (space.root / "src/a.ts").unlink()
    assert finds(rebuilt=True) == "call"
    space.put("src/a/index.ts", waits)
    assert finds(rebuilt=True) == "promises"
    space.put("src/a.ts", plain)
    assert finds(rebuilt=True) == ""
    space.put("docs/new/global.d.ts", "declare function f(): Promise<void>;")
    assert finds("export {};", rebuilt=True) == "promises"
    shutil.rmtree(space.root / "docs")
    assert finds("export {};", rebuilt=True) == "call"
    space.put("types/global.d.ts", "declare function f(): void;")
    assert finds("export {};", rebuilt=True) == ""
    space.put("src/data.json", '"a"')
    assert finds("import a from './data.json'; const f = () => a.trim();", rebuilt=True) == ""
    space.put("tsconfig.json", {"compilerOptions": {"types": []}, "include": ["src"]})
    assert finds("export {};", rebuilt=True) == "call"


def test_a_new_module_joins_the_types_that_are_loaded_unless_it_may_change_them(bench):
    type_aware(space := bench.space, "projectService")
    program, eslint = space.root / "node_modules/.bin/eslint", presets.load().tools["eslint"]
    plain, waits = "export function f() {}\n", "export async function f() {}\n"

    def finds(name, text):
        args = ("--format", "json", "--stdin", "--stdin-filename", space.put(name, text))
        found = json.loads(bench.same(program, *args, text=text, name=name, tool=eslint))[0]["messages"]
        return "".join(one["ruleId"].rpartition("-")[2] for one in found), "types read again" in bench.said

    def calls(module):
        return f"import {{ f }} from './{module}';\nf();\n"

    space.put("src/shadowed/index.ts", plain)
    space.put("dist/h.ts", "export {};\ndeclare global { function h(): Promise<void> }\n")
    space.put("src/c.ts", calls("shadowed").replace("f();", "export { f };"))
    assert finds("src/a.ts", calls("wanted")) == ("call", False)
    space.put("src/other.ts", waits)
    assert finds("src/new.ts", calls("other")) == ("promises", False)
    assert finds("src/wanted.ts", waits) == ("", True)
    assert finds("src/a.ts", calls("wanted")) == ("promises", False)
    space.put("src/shadowed.ts", waits)
    assert finds("src/b.ts", calls("c")) == ("promises", True)
    space.put("src/globals.ts", "export {};\ndeclare global { function g(): Promise<void> }\n")
    assert finds("src/d.ts", "export {};\ng();\n") == ("promises", True)
    assert finds("src/d.ts", "export {};\nh();\n") == ("call", False)
    space.put("src/brings.ts", "import '../dist/h';\n")
    assert finds("src/d.ts", "export {};\nh();\n") == ("promises", False)


@pytest.mark.parametrize("on_a_copy", [False, True])
def test_a_file_that_no_tsconfig_lists_has_no_syntax_error(space, on_a_copy):
    type_aware(space, "project")
    space.put("src/a.ts", "")
    space.put("tsconfig.json", {"include": ["src"]})
    if on_a_copy:
        space.put("eslint-suppressions.json", {})
    space.settings(f"{ESLINT_RULE}; {PRETTIER_RULE}")
    reply = space.write("scripts/b.ts", "export const b  =  1\n")
    assert "parserOptions.project" in reply.model and "syntax error" not in reply.model
    assert space.read("scripts/b.ts") == "export const b = 1;\n"


def test_eslint_heeds_its_suppressions_warm_and_writes_only_the_copy(served):
    served.with_node_tools(rules="{ 'no-undef': 2, 'no-extra-boolean-cast': 2 }")
    served.put("eslint-suppressions.json", {"a.js": {"no-undef": {"count": 1}}})
    served.settings({"run": ESLINT_RULE, "when": "edit", "scope": "file"})
    for name, told in (("a.js", False), ("b.js", True), ("a.js", False)):
        reply = served.write(name, "export default !!!b;\n", env={"BLADE_HOOKS_DEBUG": "server"})
        assert (served.read(name), "no-undef" in reply.model) == ("export default !b;\n", told)
        assert "ran cold" not in reply.stderr and "new worker" not in reply.stderr
    assert served.server()["workers"][0]["jobs"] >= 3


def test_new_files_and_folders_cost_no_new_worker(served):
    served.with_node_tools()
    served.settings([PRETTIER_RULE, ESLINT_RULE])
    for name in ("a.js", "a.md", "src/b.js", "src/b.md", "src/c.js", "new/deep/d.js", "a.js"):
        served.pre("Write", file_path=str(served.root / name), content="")
        reply = served.write(name, "1+2\n", env={"BLADE_HOOKS_DEBUG": "server"})
        assert "prettier ran" in reply.stderr and "new worker" not in reply.stderr, name


@pytest.mark.parametrize("name", ["black", "isort"])
def test_a_tool_that_is_not_forked_keeps_nothing_of_one_project_for_the_next(bench, name):
    configs = [
        "",
        "[tool.black]\nline-length = 20\n[tool.isort]\nprofile = 'google'\nknown_first_party = ['os']",
        "[tool.black]\nskip-string-normalization = true\n[tool.isort]\nprofile = 'black'\nnot_skip = 'a'",
        "[tool.black]\nforce-exclude = 'a.py'\n[tool.isort]\nknown_odd = ['sys']\nextra_standard_library = ['mine']",
    ]
    tool, text = (
        presets.load().tools[name],
        "import sys, mine, os\nfrom a import c, b\nx = ['a', 'bb', 'ccc', 1]\n",
    )
    seen = set()
    for number, config in enumerate([*configs, *configs[::-1]]):
        bench.space.put(f"{(folder := f'p{number % 2}')}/pyproject.toml", config)
        bench.space.put(f"{folder}/a.py", text)
        if number == 4:
            bench.space.put("p1/mine.py", "")
        args = (
            word.replace("{file_path}", str(bench.space.root / folder / "a.py"))
            for word in tool.commands[0].stdin
        )
        seen.add(bench.same(BIN / name, *args, text=text, cwd=folder, name=f"{folder}/a.py", tool=tool))
    assert len(seen) >= 4 and bench.said == f"{name} ran warm"


@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize("option", ["project", "projectService"])
def test_a_remembered_answer_does_not_outlive_what_it_rests_on(bench, option, is_new):
    type_aware(space := bench.space, option)
    texts = {"a.ts": "export function f() {}\n", "b.ts": "import { f } from './a';\nf();\n"}
    if not is_new:  # then TypeScript gets a.ts from stdin, and never reads it from the disk
        space.put("b.ts", texts["b.ts"])

    def floats(name):
        args = ("--format", "json", "--stdin", "--stdin-filename", space.put(name, texts[name]))
        program, tool = space.root / "node_modules/.bin/eslint", presets.load().tools["eslint"]
        return bench.run(bench.job(program, *args, text=texts[name], name=name, tool=tool)).status

    assert [floats("a.ts"), floats("b.ts"), floats("b.ts")] == [0, 0, 0]
    texts["a.ts"] = "export async function f() {}\n"
    assert [floats("a.ts"), floats("b.ts"), floats("b.ts")] == [0, 1, 1]
    space.put("a.ts", "export function f() {}\n")
    assert floats("b.ts") == 0 and bench.said == "eslint ran warm"


def test_no_answer_is_remembered_where_a_plugin_asks_another_program(bench):
    bench.space.with_node_tools(rules=None)
    bench.space.put(
        "eslint.config.mjs",
        """import { execSync } from 'node:child_process';
        const create = (it) => ({ Program: (node) => it.report({ node, message: `${execSync('cat config')}` }) });
        export default [{ plugins: { own: { rules: { ask: { create } } } }, rules: { 'own/ask': 2 } }];""",
    )
    program, tool = bench.space.root / "node_modules/.bin/eslint", presets.load().tools["eslint"]
    for word in ("one", "two"):
        bench.space.put("config", word)
        assert f'"message":"{word}"' in bench.same(
            program, "--format", "json", "--stdin", text="a", tool=tool
        )
    assert bench.said == "eslint ran warm"


FUNCTIONS = "".join(
    f"async function f{n}(a) {{\n"
    + f"  await  a.call({n}, `some words`, 'and some more words');\n" * 4
    + "}\n"
    for n in range(12)
)
SHOUT = """import { parsers as own } from "prettier/plugins/babel";
const preprocess = (text) => (text.includes("loud") ? text.replaceAll("words", "WORDS") : text);
export const parsers = { babel: { ...own.babel, preprocess } };
"""


@pytest.mark.parametrize(
    ("config", "old", "new", "is_short"),
    [
        ({}, "call(3,", "call( 33,", True),
        ({}, "call(3,", "call(3,,", False),
        ({}, "async function f3", "function f3", None),
        ({}, "async function f3", "// prettier-ignore\nasync function f3", False),
        ({}, FUNCTIONS, f"/*\n{FUNCTIONS}*/\n", False),
        ({}, FUNCTIONS, f"a = `\n{FUNCTIONS}`\n", False),
        ({}, FUNCTIONS, f"if (a) {{\n{FUNCTIONS}}}\n", False),
        ({}, FUNCTIONS, f"a = html`<script>\n{FUNCTIONS}</script>`\n", False),
        ({"endOfLine": "crlf"}, "call(3,", "call( 33,", False),
        ({"plugins": ["./shout.mjs"]}, "f3(a)", "loud(a)", False),
    ],
    ids=range(10),
)
def test_prettier_skips_known_functions_only_where_that_changes_nothing(bench, config, old, new, is_short):
    bench.space.with_node_tools()
    bench.space.put(".prettierrc", config)
    bench.space.put("shout.mjs", SHOUT)
    words = [bench.space.root / "node_modules/.bin/prettier", "--stdin-filepath", bench.space.root / "a.js"]
    options = {"name": "a.js", "tool": presets.load().tools["prettier"]}
    bench.run(bench.job(*words, text=FUNCTIONS, **options))
    time.sleep(1)  # The worker learns when it is idle.
    bench.same(*words, text=FUNCTIONS.replace(old, new), **options)
    assert is_short in (None, bench.pool.status()["workers"][0]["in_parts"] == 1)
