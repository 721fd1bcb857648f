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
from collections import defaultdict
from pathlib import Path

import pytest
from identify import interpreters

from blade_hooks.config import project
from blade_hooks.engine import edits, plan, warmup
from blade_hooks.engine.effects import Effects
from blade_hooks.model import WRITE
from blade_hooks.results import Case
from blade_hooks.tools import calls, ignore, lookups, many, pins, presets, routes, versions
from blade_hooks.tools.environments import Program
from blade_hooks.tools.launch import Form, run_cold
from tests.catalogue_cases import (
    ALLOWS,
    CARRIERS,
    CHARACTERS,
    EXCLUDES,
    FINDINGS,
    FIXES,
    LENIENT,
    NO_LINE,
    STYLES,
)
from tests.space import BIN, NODE_MODULES, ROOT

DOCS = ROOT / "docs/presets.md"
INSTALLATION = (
    "RUSTUP_HOME",
    "CONDA_PREFIX",
    "JAVA_HOME",
    "DOTNET_ROOT",
)  # where some tools find their own files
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
CHECKS = [name for name, tool in TOOLS.items() if tool.commands[0].kind == "check"]
WRITERS = [name for name in TOOLS if name not in CHECKS]
QUICK = {"black", "isort", "ruff", "prettier", "eslint", "gofmt"}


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
    if not program and not tool.tested:
        pytest.skip(f"{tool.program} is not on PATH, and scripts/catalogue cannot install it.")
    assert program, f"{tool.program} is not on PATH. scripts/catalogue installs it."
    if name == "dprint":  # the sample's plugin is installed beside it
        (space.root / "node_modules").symlink_to(Path(program).parent.parent)
    put(space, tool.sample.beside)
    space.cli("init", "--preset", name)
    return tool.sample


def knows_syntax(tool):
    return tool.commands[0].syntax_error != presets.Command("").syntax_error


def listing(space):
    return {path for path in space.root.rglob("*") if ".git" not in path.parts}


def beside(file):
    """Another file of the same type, if that type is known by its suffix."""
    return str(Path(file).with_stem(f"other_{Path(file).stem}"))


@pytest.mark.parametrize("name", cases(WRITERS))
def test_sample(space, name):
    sample = set_up(space, name)
    files = [f"src/{sample.name}", f"it's [id]/{sample.name}"]
    foreign = [] if TOOLS[name].files == ("*",) else ["notes.txt"]
    others = [*foreign, beside(files[0])]
    put(space, dict.fromkeys([*files, *others], sample.messy))
    before = listing(space)
    space.cli("run", *files, *foreign)
    assert [space.read(file) for file in files] == [sample.tidy] * 2
    assert {space.read(file) for file in others} == {sample.messy}
    assert listing(space) == before

    broken = f"{sample.messy}] }} ) = (\n"
    reply = space.write(files[0], broken)
    if name in LENIENT:
        assert re.sub(r"[\s\\]", "", space.read(files[0])).endswith("]})=(")
    else:
        assert space.read(files[0]) == broken
        assert (
            reply.user or space.stop().user
            if name in NO_LINE
            else re.search(rf"{sample.name}:\d+", reply.model)
        )


@pytest.mark.parametrize("route", ["space", "served"])
@pytest.mark.parametrize("name", cases(CHECKS))
def test_a_check_reports_the_line_and_changes_nothing(request, name, route):
    space = request.getfixturevalue(route)
    sample = set_up(space, name)
    pairs = zip(sample.messy.splitlines(), sample.tidy.splitlines(), strict=True)
    (line,) = (number for number, (messy, tidy) in enumerate(pairs, 1) if messy != tidy)
    for file in (sample.name, f"it's [id]/{sample.name}"):
        put(space, {file: sample.tidy, beside(file): sample.messy})
        before = listing(space)
        space.cli("run", file)
        assert space.outcomes()[-1] == "ok"
        reply = space.write(file, sample.messy)
        assert set(re.findall(rf"(?m)^{re.escape(file)}:(\d+): .+ \({name}\)$", reply.model)) == {str(line)}
        assert (reply.user, space.read(file), listing(space)) == ("", sample.messy, before)


@pytest.mark.parametrize("name", cases(name for name in CHECKS if knows_syntax(TOOLS[name])))
def test_a_check_tells_a_syntax_error_from_a_finding(space, name):
    sample = set_up(space, name)
    told = space.write(sample.name, f'{sample.tidy}= "(\n').model
    assert re.search(rf"{re.escape(sample.name)}:\d+: syntax error: \S", told)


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


def ways():
    for name in WRITERS:
        may_be_warm = TOOLS[name].registry in ("pypi", "npm")
        for route in ("space", "served") if may_be_warm else ("space",):
            yield pytest.param(name, route, marks=() if name in QUICK else pytest.mark.slow)


@pytest.mark.parametrize(("name", "route"), list(ways()))
def test_the_bytes_are_those_of_the_typed_command(request, name, route):
    space, tool = request.getfixturevalue(route), TOOLS[name]
    sample = set_up(space, name)
    given = {f"{variant}/{sample.name}": text for variant, text in variants(sample).items()}
    space.git("commit", "--quiet", "--allow-empty", "--message", "Start")  # darker compares with a commit
    put(space, given)
    for file in given:
        for command in tool.commands:
            space.sh(
                *(word.replace("{file_path}", file) for word in presets.words(command.run)), env=tool.env
            )
    typed = {file: space.read(file) for file in given}
    # Some tools refuse a BOM or a raw tab, but one that changes nothing at all was not set up to work.
    plain = f"{'no-last-newline' if name == 'end-of-file-fixer' else 'symbols'}/{sample.name}"
    assert typed[plain] != given[plain]

    put(space, given)
    if route == "served":
        space.write(sample.name, sample.messy)
        space.stop()  # a tool that only fixes does not run before this
        with open(shutil.which(tool.program, path=space.env["PATH"]), "rb") as program:
            is_script = re.match(rb"#!.*(python|node)", program.readline(200))
        assert not is_script or [name] in [worker["tools"] for worker in space.server()["workers"]]
    space.sh(BIN / "blade-hooks", "run", *given)  # not `cli`, which would object to a tool's own traceback
    assert {file: space.read(file) for file in given} == typed


def assorted(space, name):
    """Files for one call. Each has a name of its own, as the tool's output is searched for names."""
    sample = set_up(space, name)
    odd = variants(sample)
    texts = {
        "Broken": f"{sample.messy}] }} ) = (\n",
        "Messy": sample.messy,
        "Tidy": sample.tidy,
        "src/deep/Below": sample.messy,
        "it's [id]/Odd": sample.messy,
        ".Hidden": sample.messy,
        "Crlf": odd["crlf"],
        "Bom": odd["bom"],
        "Astral": odd["astral"],
    }
    if name in STYLES:
        put(space, STYLES[name][0], "package")
        texts["package/src/Styled"] = sample.messy
    if name in FIXES:
        put(space, FIXES[name][0], "fixes")
        texts["fixes/Fixed"] = FIXES[name][1]
    if name in EXCLUDES:
        put(space, EXCLUDES[name])
        texts["gen/Excluded"] = sample.messy
    if name in FINDINGS or name == "ruff":
        texts["Finding"] = sample.messy + (FINDINGS[name][1] if name in FINDINGS else "undefined()\n")
    return {space.put(stem + Path(sample.name).suffix, text): text.encode() for stem, text in texts.items()}


@pytest.mark.parametrize(
    "name", cases(n for n in TOOLS if any(c.many is not None for c in TOOLS[n].commands))
)
def test_one_call_on_many_files_gives_what_a_call_on_each_does(space, name, monkeypatch):
    monkeypatch.setenv("HOME", str(space.home))
    texts, effects = assorted(space, name), Effects.of(space.env, ())
    owner, groups, before = project.load(space.root, space.env), defaultdict(dict), listing(space)
    for path, text in texts.items():
        steps = plan.due_after(owner, path, WRITE)
        for _, launch, _ in warmup.launches(steps, edits.whole(path, text), effects):
            for form in {many.form_for(launch.command, due) for due in Form}:
                groups[launch.command.run, form, launch.cwd, launch.added][path] = launch

    answered = defaultdict(set)
    for (run, form, *_), launches in groups.items():
        given, first = {path: texts[path] for path in launches}, next(iter(launches.values()))
        for path, shared in many.run(first, effects.deadline, form, given).items():
            own = routes.run(launches[path], effects.deadline, run_cold, form, texts[path])
            assert (path.name, shared.text, shared.findings) == (path.name, own.text, own.findings)
            assert shared.exit.status == own.exit.status or not shared.findings
            assert own.case in (Case.DONE, Case.SKIPPED), path.name
            answered[run, form].add(path.stem)
    assert groups and not any({"Messy", "Tidy", "Below"} - answered[key[:2]] for key in groups), answered
    assert not any(path.stem == "Finding" for path in texts) or "Finding" in answered[next(iter(groups))[:2]]
    assert listing(space) == before and {path: path.read_bytes() for path in texts} == texts


@pytest.mark.parametrize("name", cases(EXCLUDES))
def test_the_projects_excludes_hold(space, name):
    sample = set_up(space, name)
    files = [f"gen/{sample.name}", f"src/{sample.name}"]
    put(space, EXCLUDES[name] | dict.fromkeys(files, sample.messy))
    if name in CHECKS:
        space.cli("run", files[0])
        assert f"{files[1]}:" in space.cli("run", files[1], status=1)
    else:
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
def test_tombi_downloads_no_schema(space):
    sample = set_up(space, "tombi")
    with socket.create_server(("127.0.0.1", 0)) as server:
        schema = f"#:schema http://127.0.0.1:{server.getsockname()[1]}/a.json\n\n"
        space.write(sample.name, schema + sample.messy)
        assert not select.select([server], [], [], 0)[0]
    assert space.read(sample.name) == schema + sample.tidy


@pytest.mark.slow
def test_scalafmt_downloads_no_other_version(space):
    sample = set_up(space, "scalafmt")
    space.put(".scalafmt.conf", "version = 3.0.0\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        proxy = f"-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={server.getsockname()[1]}"
        space.env |= {"JAVA_TOOL_OPTIONS": proxy, "COURSIER_CACHE": f"{space.base}/coursier"}
        told = space.write(sample.name, sample.messy).user
        assert not select.select([server], [], [], 0)[0]
    assert "3.0.0" in told and space.read(sample.name) == sample.messy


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


def test_standardrb_gets_its_whole_command_only_at_the_end(space):
    sample, record = TOOLS["standardrb"].sample, space.base / "calls"
    space.put("../bin/standardrb", f'#!/bin/sh\necho "$*" >>"{record}"\ncat\n', True)
    space.env["PATH"] = f"{space.base}/bin:{space.env['PATH']}"
    space.cli("init", "--preset", "standardrb", status=None)  # the stand-in fails the trial run
    record.write_text("")
    space.write(sample.name, sample.messy)
    early = record.read_text().splitlines()
    # After its layout run comes one that only checks, without --fix.
    assert [("--only Layout" in call, "--fix" in call) for call in early] == [(True, True), (False, False)]
    space.stop()
    assert "--only" not in record.read_text().splitlines()[len(early)]


def test_a_java_tools_failure_is_told_by_its_message_and_not_its_stack(space):
    trace = "java.io.IOException: bad config\n" + "\tat a.B.c(B.java:1)\n" * 200 + "\t... 3 more\n"
    space.put("../bin/scalafmt", f"#!/bin/sh\nprintf '{trace}' >&2\nexit 8\n", True)
    space.env["PATH"] = f"{space.base}/bin:{space.env['PATH']}"
    sample = TOOLS["scalafmt"].sample
    put(space, sample.beside)
    space.settings("scalafmt {file_path}")
    assert space.write(sample.name, sample.messy).user.endswith("8: java.io.IOException: bad config")


@pytest.mark.parametrize("name", cases(STYLES))
def test_a_packages_own_config_applies(space, name):
    sample, (config, styled) = set_up(space, name), STYLES[name]
    put(space, config | {f"src/{sample.name}": sample.messy}, "package")
    space.cli("run", f"package/src/{sample.name}")
    assert space.read(f"package/src/{sample.name}") == styled


@pytest.mark.parametrize("name", cases(ALLOWS))
def test_a_packages_own_config_applies_to_a_check(space, name):
    sample = set_up(space, name)
    put(space, ALLOWS[name] | {f"src/{sample.name}": sample.messy}, "package")
    space.cli("run", f"package/src/{sample.name}")
    assert space.outcomes()[-1] == "ok"


@pytest.mark.parametrize("name", cases(name for name in TOOLS if TOOLS[name].scripts))
def test_a_script_with_no_suffix_is_taken(space, name):
    sample, file = set_up(space, name), "tools/script"
    program = min(one for one, tags in interpreters.INTERPRETERS.items() if TOOLS[name].scripts[0] in tags)
    space.put(file, messy := f"#!/usr/bin/env {program}\n{sample.messy}")
    said = space.cli("run", file, status=None)
    assert f"{file}:" in said if name in CHECKS else space.read(file) != messy


# conda-forge's builds of Go tools print "(devel)", so conda's record is read.
@pytest.mark.parametrize("name", cases(n for n in TOOLS if TOOLS[n].package and TOOLS[n].version))
def test_the_version_that_is_found_is_that_of_its_package(space, name, monkeypatch):
    monkeypatch.setattr(lookups, "remembered", lambda key, find, retry=False: find())
    tool = TOOLS[name]
    set_up(space, name)
    program = Program((shutil.which(tool.program, path=space.env["PATH"]),))
    found = versions.of(tool, program, space.root, space.env)
    listed = pins.in_words(tool, [re.sub("=+", "==", (ROOT / "scripts/catalogue").read_text())])
    assert found and (not listed or f"{found}.".startswith(f"{listed}."))


@pytest.mark.parametrize("name", cases(FINDINGS))
def test_fixes_are_kept_and_the_model_hears_the_rest(space, name):
    sample, (config, line, code) = set_up(space, name), FINDINGS[name]
    put(space, config)
    told = space.write(sample.name, sample.messy + line).model
    at_end = space.stop().user
    assert space.read(sample.name).startswith(sample.tidy)
    assert code in told
    assert "Corrected" not in told + at_end


@pytest.mark.parametrize("name", cases(FINDINGS))
def test_a_finding_that_remains_has_the_line_on_which_it_now_stands(space, name):
    sample, (config, line, code) = set_up(space, name), FINDINGS[name]
    put(space, config | {sample.name: sample.messy + "\n" * 6 + line})
    first, second = (
        re.findall(rf":(\d+): \S*{re.escape(code)}", space.cli("run", sample.name, status=None))
        for _ in range(2)
    )
    assert first == second != []


@pytest.mark.parametrize("name", cases(FIXES))
def test_layout_comes_at_once_and_a_fix_when_the_turn_ends(space, name):
    file, (config, text, fixed, laid_out) = set_up(space, name).name, FIXES[name]
    put(space, config)
    space.write(file, text)
    assert fixed in space.read(file) and laid_out in space.read(file)
    space.stop()
    assert fixed not in space.read(file)


@pytest.mark.slow
def test_a_check_tells_of_an_unused_name_only_at_the_end(space):
    set_up(space, "flake8")
    told = space.write("a.py", "import os\nprint(missing)\n").model
    assert "F821" in told and "F401" not in told
    assert "F401" in space.stop().user


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "key"), [("check-json", "b"), ("detect-private-key", TOOLS["detect-private-key"].sample.messy)]
)
def test_a_finding_with_no_line_is_told(space, name, key):
    set_up(space, name)
    space.put("a.json", '{\n"b": 0,\n"c": 1\n}\n')
    assert f"({name})" in space.edit("a.json", "c", key.strip()).model


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "call", "text", "left"),
    [
        (
            "markdownlint-cli",
            "markdownlint --disable MD041 MD033 -- .",
            "<b>a</b>\n\n![](a.png)\n",
            "3: MD045",
        ),
        ("luacheck", "luacheck --globals a b -- .", "print(a)\nprint(b)\nprint(c)\n", "3: W113"),
    ],
)
def test_a_flag_with_several_values_is_carried_over(space, name, call, text, left):
    space.put("Makefile", f"lint:\n\t{call}\n")
    told = space.write(set_up(space, name).name, text).model
    assert re.findall(r"\d+: [A-Z]+\d+", told) == [left]


@pytest.mark.slow
def test_typos_tells_of_a_files_name(space):
    sample = set_up(space, "typos")
    assert "`seperate`" in space.write("seperate.txt", sample.tidy).model


@pytest.mark.slow
def test_a_rule_that_asks_a_check_to_write_runs_as_typed(space):
    sample = set_up(space, "codespell")
    space.settings("codespell -w {file_path}")
    space.write(sample.name, sample.messy)
    assert space.read(sample.name) == sample.tidy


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
    assert set(tool.scripts) <= set().union(*interpreters.INTERPRETERS.values())
    written = tomllib.loads((presets.BUILT_IN / f"{name}.toml").read_text())["commands"]
    assert all(command.get("kind") in ("layout", "fix", "check") for command in written)
    for command in tool.commands:
        assert command.kind == "fix" or command.layout is None
        assert command.kind != "layout" or command.check is None
        argv = tuple(word.replace("{file_path}", str(DOCS)) for word in shlex.split(command.run))
        assert calls.recognise(argv, presets.Catalogue(TOOLS), DOCS, ROOT).command == command
        for expression in (command.finding, command.syntax_error):
            assert "message" in re.compile(expression).groupindex


def test_every_data_file_loads():
    assert {path.stem for path in presets.BUILT_IN.glob("*.toml")} <= presets.load().presets.keys()
    assert sum(tool.tested for tool in TOOLS.values()) >= 90


def kind(command):
    if command.kind != "fix":
        return command.kind
    return "fix; layout at once" if command.layout else "fix; findings at once" if command.check else "fix"


def table():
    rows = ["| Preset | Files | Template | Kind | Works | Real tool |", "|---|---|---|---|---|---|"]
    for name, tool in TOOLS.items():
        cells = (
            name,
            f"`{' '.join(re.sub(r'^[*](?=[.])', '', pattern) for pattern in tool.files)}`",
            "<br>".join(f"`{command.run}`" for command in tool.commands),
            "<br>".join(map(kind, tool.commands)),
            "on a copy" if tool.commands[0].stdin is None else "on stdin",
            "tested" if tool.tested else "**once**",
        )
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows) + "\n"


def documented():
    return re.sub(r"\| Preset \|.*\n(?:\|.*\n)*", lambda _: table(), DOCS.read_text())


def test_the_docs_list_the_catalogue():
    assert f"\n{table()}\n" in DOCS.read_text(), "Rewrite the table: python -m tests.test_catalogue"


if __name__ == "__main__":
    DOCS.write_text(documented())
