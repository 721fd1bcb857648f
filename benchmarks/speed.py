"""Our registered command against its real peers, with the events before and after each edit both counted.

Run it with scripts/benchmark speed. It prints the tables of docs/speed.md: median / 95th percentile, in ms.
"""

import argparse
import itertools
import os
import platform
import random
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import every_preset
from benchmarks.racing import (
    ESLINT_CONFIG,
    EVERY_EVENT,
    FILE,
    OURS,
    megabytes,
    nearest,
    one_edit,
    project,
    quickest_node,
    race,
    row,
    table,
    timed,
)
from tests import corpus
from tests.space import BIN, ESLINT_RULE, NODE_MODULES, Space, wait_for

JQ = "`jq` one-liner"
SIMPLE = ["statement", "call"]
TYPED_CONFIG = """import ts from 'typescript-eslint';
export default [{ ignores: ['dist/'] }, ...ts.configs.recommendedTypeChecked,
  { languageOptions: { parserOptions: { projectService: true } } }];
"""


class Language(NamedTuple):
    """A project with its tools, and their daemons running."""

    space: Space
    work: str
    name: str
    sizes: tuple[int, ...]
    sample: Callable  # from a number of lines to a real file: as written, and formatted
    edit: Callable
    peers: dict[str, str]
    daemons: Callable  # gives their pids
    cold: str


@contextmanager
def python(options):
    with project("python") as space, ExitStack() as stack:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
        argv = ["blackd", "--bind-host=127.0.0.1", f"--bind-port={port}"]
        blackd = subprocess.Popen(argv, env=space.env, **quiet)
        stack.callback(os.killpg, blackd.pid, 9)
        wait_for(lambda: not space.sh("curl", "-s", f"127.0.0.1:{port}").returncode)
        ask = f'curl -sf --data-binary @"$f" 127.0.0.1:{port} -o out && [ -s out ] && mv out "$f"'
        formatter = "isort -q app.py && black -q app.py && isort -c app.py"
        yield Language(
            space,
            "black and isort",
            "app.py",
            (50, 300, 3000),
            lambda lines: nearest(space, corpus.python_files(), lines, "app.py", formatter, options.rank),
            lambda rng, text, number: corpus.edit_python(rng, text, number, SIMPLE),
            {"blackd, then isort": f'{FILE}{ask}; isort -q "$f"'},
            lambda: [blackd.pid],
            FILE + 'black -q "$f" && isort -q "$f"',
        )


@contextmanager
def node_daemons(space):
    space.env |= {"XDG_RUNTIME_DIR": str(space.base), "ESLINT_D_PPID": str(os.getpid())}

    def pids():
        mark = f"XDG_RUNTIME_DIR={space.base}".encode()
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if (
                    mark in (folder / "environ").read_bytes()
                    and b"node.cjs" not in (folder / "cmdline").read_bytes()
                ):
                    yield folder.name
            except OSError:
                continue

    try:
        yield pids
    finally:
        space.sh("sh", "-c", "prettierd stop; eslint_d stop")


def node_sources():
    packages = ("eslint/lib", "ajv/lib", "@eslint", "esquery")
    found = (
        path for name in packages for path in (NODE_MODULES / name).rglob("*.js") if ".min." not in path.name
    )
    return [path for path in found if b"  const " in path.read_bytes().replace(b"\t", b"  ")]


@contextmanager
def node(options):
    with project("prettier", "eslint") as space, node_daemons(space) as pids:
        files = node_sources()
        formatter = "prettier --write app.cjs && eslint --fix app.cjs; prettier --write app.cjs"
        yield Language(
            space,
            "prettier and ESLint",
            "app.cjs",
            (50, 300, 4000),
            lambda lines: nearest(space, files, lines, "app.cjs", formatter, options.rank),
            lambda rng, text, number: corpus.edit_script(rng, text, number, SIMPLE),
            {
                "prettierd, then eslint_d": FILE
                + 'prettierd "$f" < "$f" > out && mv out "$f" && eslint_d --fix "$f"'
            },
            pids,
            FILE + 'prettier --write "$f" && eslint --fix "$f"',
        )


def label(work, text):
    return f"{work}, {text.count(chr(10)):,} lines"


def clean(language, options):
    with language(options) as it:
        for _, text in map(it.sample, it.sizes):
            race(it.space, label(it.work, text), it.name, text, it.edit, it.peers, options.runs)
        time.sleep(1.5)
        ours, theirs = megabytes([it.space.server()["pid"]]), megabytes(it.daemons())
        return [f"Memory (PSS) of our server and workers: {ours} MiB. Of the peer's daemons: {theirs} MiB."]


def unformatted(options):
    """A peer rewrites the whole file, and we only the edited lines, so the bytes are not compared."""
    for language in (python, node):
        with language(options) as it:
            for text, _ in map(it.sample, it.sizes[1:]):
                race(
                    it.space, label(it.work, text), it.name, text, it.edit, it.peers, options.runs // 2, False
                )


def types(options):
    """On RxJS's sources, with typescript-eslint's recommended rules that need types."""
    with project("eslint") as space, node_daemons(space):
        shutil.copytree(NODE_MODULES / "rxjs/src/internal", space.root / "src")
        settings = {"strict": True, "target": "es2022", "module": "preserve", "types": [], "outDir": "dist"}
        space.put("tsconfig.json", {"compilerOptions": settings, "include": ["src"]})
        space.put("eslint.config.mjs", TYPED_CONFIG)
        name, numbers = "src/operators/map.ts", itertools.count()
        base = space.read(name)

        def note():
            space.put(f"src/notes{next(numbers)}.md", "A note.\n")

        def build():
            shutil.rmtree(space.root / "dist", ignore_errors=True)
            shutil.copytree(space.root / "src/util", space.root / "dist")

        def run(work, between=lambda: None):
            new = next(numbers)  # a worker remembers its answers, so no text may come twice
            edit = lambda _, text, number: f"{text}export const value{number} = {new};\n"  # noqa: E731
            peers = {"eslint_d": FILE + 'eslint_d --fix "$f"'}
            race(space, work, name, base, edit, peers, options.runs // 2, False, between)

        run("An edit")
        run("An edit after a new `.md`", note)
        run("An edit after a build", build)
        run("A new `.ts` file", lambda: f"src/operators/new{next(numbers)}.ts")
        space.put("eslint-suppressions.json", {})
        space.settings({"run": ESLINT_RULE, "when": "edit"})
        run("An edit with its fixes, and `eslint-suppressions.json`")


def slow(options):
    names = ["mdformat", "sqlfluff", "yapf", "stylelint"]
    return every_preset.time_presets(names, options.runs // 3)


def presets(options):
    return every_preset.time_presets(options.only or list(every_preset.TOOLS), options.runs // 3)


def native(options):
    with project("go", "ruff") as space:
        library = Path(space.sh("go", "env", "GOROOT").stdout.strip()) / "src"
        files = [
            path for name in ("net/http/*/*.go", "go/*/*.go", "net/http/*.go") for path in library.glob(name)
        ]
        for size in (50, 300, 3000):
            text = nearest(space, files, size, "app.go", "gofmt -w app.go", options.rank)[1]
            edit = lambda _, text, number: f"{text}\nvar  value{number}=[]int{{1,2}}\n"  # noqa: E731
            race(
                space,
                label("gofmt", text),
                "app.go",
                text,
                edit,
                {JQ: FILE + 'gofmt -w "$f"'},
                2 * options.runs,
            )
        both = 'ruff check -q --fix "$f"; ruff format -q "$f"'
        for size in (50, 300, 3000):
            text = nearest(space, corpus.python_files(), size, "app.py", f"f=app.py; {both}", options.rank)[1]
            edit = partial(corpus.edit_python, kinds=SIMPLE)
            race(space, label("ruff", text), "app.py", text, edit, {JQ: FILE + both}, 2 * options.runs, False)


def idle(options):
    """Both events of a call that no rule is about."""
    with project("go") as space:
        peer = FILE + 'case $f in *.go) gofmt -w "$f"; esac'
        edit = lambda _, text, number: f"{text}{number}\n"  # noqa: E731
        race(
            space,
            "An edit that no rule matches",
            "notes.txt",
            "a\n",
            edit,
            {JQ: peer},
            2 * options.runs,
            False,
        )
        calls = {
            "A Read": ("Read", {"file_path": str(space.root / "notes.txt")}),
            "A search": ("Grep", {"pattern": "a"}),
            "A shell call that writes nothing": ("Bash", {"command": "go test ./... | tail -5"}),
        }
        for work, (tool, tool_input) in calls.items():
            ours, theirs = [], []
            for _ in range(2 * options.runs):
                time.sleep(0.05)
                before = space.payload("PreToolUse", tool, **tool_input)
                after = before | {"hook_event_name": "PostToolUse"}
                ours.append(timed(space, OURS, before) + timed(space, OURS, after))
                theirs.append(timed(space, peer, after))
            row(work, ours, JQ, theirs)


def worktrees(options):
    """Each package has its own configs and its own Python scripts, and so its own workers."""
    with project("python", "prettier", "eslint") as space:
        for number in range(12):
            space.put(f"p{number}/eslint.config.mjs", ESLINT_CONFIG)
            space.put(f"p{number}/.prettierrc", {})
            for name in ("black", "isort"):
                space.put(f"p{number}/.venv/bin/{name}", (BIN / name).read_bytes(), True)
        times, numbers = {}, itertools.count()
        for count in (4, 12):
            for turn, number, name in itertools.product(range(4), range(count), ("a.py", "a.js")):
                took = one_edit(space, OURS, f"p{number}/{name}", "a = 1\n", f"a = 1\nb={next(numbers)}\n")
                times.setdefault((name, count), []).extend([took] * (turn > 1))
        for work, name in (("black and isort", "a.py"), ("prettier and ESLint", "a.js")):
            row(f"{work}, twelve packages", times[name, 12], "four packages", times[name, 4])
        time.sleep(1.5)
        status = space.server()
        return [f"Memory (PSS) with {len(status['workers'])} workers: {megabytes([status['pid']])} MiB."]


def turn(options):
    """The agent has written 500 files, each with a fix that waits for the end: of a few lines, or real code."""
    ruff = "ruff check -q --no-cache --fix many; ruff format -q --no-cache many"
    cases = [
        ("eslint", "cjs", "exports.a{} = !!!globalThis.b;\n", "eslint --fix many", node_sources()),
        ("ruff", "py", "import wsgiref\n\na = {}\n", ruff, corpus.python_files()),
    ]
    for preset, suffix, lines, command, sources in cases:
        real = [text for path in sorted(sources) if 2000 < len(text := path.read_text()) < 20_000]
        real = [text for text in real if "generated" not in text.lower() and not text.startswith("#!")]
        for kind, texts in (("of up to 3 lines", [""]), ("of real code", real)):
            with project(preset) as space:
                ours, theirs = [], []
                for run in range(options.runs // 4 or 1):
                    shutil.rmtree(space.root / "many", ignore_errors=True)
                    names = [f"many/p{number % 20}/f{number}.{suffix}" for number in range(500)]
                    for number, name in enumerate(names):
                        space.write(name, texts[number % len(texts)] + lines.format(500 * run + number))
                    given = {name: space.read(name) for name in names}
                    ours.append(timed(space, OURS, space.payload("Stop")))
                    made = [space.read(name) for name in names]
                    for name, text in given.items():
                        space.put(name, text)
                    theirs.append(timed(space, command, {}))
                    assert made == [*map(space.read, names)] != [*given.values()], "the results differ"
                row(f"{preset}, 500 files {kind}", ours, "one call on all of them", theirs)


def first(options):
    """With no server running: without a warning, and two seconds after the agent has started."""
    for language in (python, node):
        with language(options) as it:
            rng, times, base = random.Random(0), {"cold": [], "unwarned": [], "warned": []}, it.sample(300)[1]
            for number, who in itertools.product(range(max(3, options.runs // 4)), times):
                it.space.cli("server", "stop")
                if who == "warned":
                    it.space.send(it.space.payload("SessionStart"))
                    time.sleep(2)
                command = it.cold if who == "cold" else OURS
                times[who].append(one_edit(it.space, command, it.name, base, it.edit(rng, base, number)))
            row(f"{it.work}, no server yet", times["unwarned"], JQ, times["cold"])
            row(f"{it.work}, 2 s after the session starts", times["warned"], JQ, times["cold"])


def growth(options):
    for language in (python, node):
        with language(options) as it:
            rng, marks, base = random.Random(1), [], it.sample(50)[1]
            for number in range(1, 2001):
                it.space.put(it.name, base)
                it.space.write(it.name, it.edit(rng, base, number))
                if number % 500 == 0:
                    time.sleep(0.3)
                    marks.append(f"{megabytes([it.space.server()['pid']])} MiB after {number:,}")
            yield f"{it.work}: {', '.join(marks)} edits."


ROWS = {
    "prettier": ("prettier and ESLint", partial(clean, node)),
    "black": ("black and isort", partial(clean, python)),
    "types": ("Type-aware ESLint", types),
    "unformatted": ("A file that was never formatted", unformatted),
    "slow": ("Other tools with a slow start", slow),
    "native": ("Native tools", native),
    "idle": ("Calls with nothing to do", idle),
    "worktrees": ("Many packages in turn", worktrees),
    "turn": ("The end of a turn", turn),
    "first": ("The first edit", first),
}
LONG = {"presets": ("Every installed preset", presets), "growth": ("", growth)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", default=list(ROWS), help=f"{', '.join(ROWS)}; only if named: {', '.join(LONG)}"
    )
    parser.add_argument(
        "--runs", type=int, default=12, help="of each edit; slow rows take fewer, and quick ones more"
    )
    parser.add_argument(
        "--only", nargs="+", choices=every_preset.TOOLS, metavar="PRESET", help="for the row `presets`"
    )
    parser.add_argument(
        "--rank", type=int, default=0, help="1 takes the second nearest file of each size, and so on"
    )
    parser.add_argument(
        "--every-event", action="store_true", help="skip no event, as with a guard on files or another agent"
    )
    options = parser.parse_args()
    os.environ[EVERY_EVENT] = "1" if options.every_event else ""
    if set(options.rows) - {*ROWS, *LONG} or options.runs < 3:
        parser.error(f"the rows are {', '.join([*ROWS, *LONG])}, and --runs is at least 3")
    took, _, version = quickest_node()
    print(f"Python {platform.python_version()}, and Node {version}, which starts in {took:.0f} ms.")
    for title, run in map((ROWS | LONG).get, options.rows):
        if title:
            table(title)
        for note in run(options) or ():
            print(f"\n{note}")


if __name__ == "__main__":
    main()
