"""Our registered command against its real peers, turn about, on real code. Run it with scripts/benchmark."""

import argparse
import json
import math
import os
import random
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from blade_hooks.hosts import HOSTS
from blade_hooks.scope import diff
from tests import corpus
from tests.space import ESLINT_RULE, NODE_MODULES, PRETTIER_RULE, PYTHON_RULE, Space, wait_for

OURS = HOSTS["claude"].command
FILE = "f=$(jq -r .tool_input.file_path); "
JQ = "jq -r '.tool_input.file_path // empty' | "
SIZES = (50, 300, 3000)
SIMPLE = ["statement", "call"]
ESLINT_CONFIG = "import js from '@eslint/js';\nexport default [js.configs.recommended, { rules: { 'no-undef': 'off' } }];\n"


def timed(space, command, payload):
    data, started = json.dumps(payload).encode(), time.perf_counter()
    subprocess.run(["/bin/sh", "-c", command], input=data, cwd=space.root, env=space.env, capture_output=True)
    return (time.perf_counter() - started) * 1000


def figures(times):
    return f"{statistics.median(times):.1f} / {sorted(times)[math.ceil(len(times) * 0.95) - 1]:.1f}"


def row(work, ours, peer_name="", peer=None):
    ratio = f"{statistics.median(peer) / statistics.median(ours):.2f}x" if peer else ""
    print(
        f"| {work} | {figures(ours)} | {peer_name} | {figures(peer) if peer else ''} | {ratio} |", flush=True
    )


def replacement(old, new):
    """The arguments of the Edit that turns one text into the other, with enough context to be unique."""
    head, tail = (max(0, size - 200) for size in diff.common_ends(old.encode(), new.encode()))
    parts = (text.encode()[head : len(text.encode()) - tail].decode(errors="ignore") for text in (old, new))
    return dict(zip(("old_string", "new_string"), parts, strict=True))


def race(space, work, name, base, edit, peers, runs, compare=True):
    """Every run is a new edit. All contestants get it, in a shuffled order, and must leave the same bytes."""
    rng, commands = random.Random(work), {"ours": OURS, **peers}
    times = {who: [] for who in commands}
    for number in range(2 * runs + 3):
        text, results, took = edit(rng, base, number), set(), {}
        for who in rng.sample(list(commands), len(commands)):
            path = space.put(name, text)
            tool_input = {"file_path": str(path), **replacement(base, text)}
            payload = space.payload("PostToolUse", "Edit", response={"originalFile": base}, **tool_input)
            time.sleep(0.05)  # an agent's calls do not come back to back
            took[who] = timed(space, commands[who], payload)
            results.add(space.read(name))
        assert not compare or len(results) == 1, f"{work}: the results differ"
        # The first three warm everyone up. An edit that landed in a string needs no formatting.
        if number >= 3 and (text not in results or name.endswith(".txt")):
            for who in commands:
                times[who].append(took[who])
        if len(times["ours"]) == runs:
            break
    assert len(times["ours"]) == runs, f"{work}: too few edits were formatted"
    for who in peers:
        row(work, times["ours"], who, times[who])
    return times["ours"]


def nearest(space, files, lines, name, formatter, rank):
    """The file whose formatted length is nearest to `lines`: as written, and formatted."""
    found = []
    for path in sorted(files, key=lambda one: abs(one.read_bytes().count(b"\n") - lines))[: 4 + rank]:
        space.put(name, path.read_bytes())
        if not space.sh("sh", "-c", formatter).returncode:
            found.append((path.read_text(), space.read(name)))
    return sorted(found, key=lambda pair: abs(pair[1].count("\n") - lines))[rank]


def megabytes(pids):
    """Proportional set size of these processes and all below them."""
    total, pending = 0, list(pids)
    while pending:
        folder = Path(f"/proc/{pending.pop()}")
        try:
            lines = (folder / "smaps_rollup").read_text().splitlines()
            pending += [pid for task in folder.glob("task/*/children") for pid in task.read_text().split()]
        except OSError:
            continue
        total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return round(total / 1024)


@contextmanager
def project(*init):
    with tempfile.TemporaryDirectory() as base, closing(Space(base, server=True)) as space:
        space.with_node_tools(rules=None)
        space.put("eslint.config.mjs", ESLINT_CONFIG)
        space.put(".gitignore", "node_modules\n__pycache__/\n")
        space.env["PATH"] += f":{NODE_MODULES}/.bin"
        space.cli("init", "--host", "claude", *(f"--preset={name}" for name in init))
        yield space


def first_edit(space, work, name, base, edit, cold, runs):
    """With no server running: without a warning, and two seconds after the agent has started."""
    rng, times = random.Random(0), {"cold": [], "unwarned": [], "warned": []}
    for number in range(runs):
        for who in times:
            space.cli("server", "stop")
            if who == "warned":
                space.send(space.payload("SessionStart"))
                time.sleep(2)
            space.put(name, base)
            times[who].append(
                timed(space, cold if who == "cold" else OURS, space.written(name, edit(rng, base, number)))
            )
    row(f"{work}, first edit, no server yet", times["unwarned"], "the tools, cold", times["cold"])
    row(f"{work}, first edit, 2 s after session start", times["warned"], "the tools, cold", times["cold"])


def growth(space, name, base, edit, edits):
    rng, marks = random.Random(1), []
    for number in range(edits + 1):
        space.put(name, base)
        space.write(name, edit(rng, base, number))
        if number and number % (edits // 4) == 0:
            time.sleep(0.3)
            marks.append(f"{megabytes([space.server()['pid']])} MiB after {number}")
    return ", ".join(marks)


def language(space, options, work, name, files, edit, formatter, typed, peers, daemons, cold):
    samples = {size: nearest(space, files, size, name, formatter, options.rank) for size in SIZES}
    for size, (_, clean) in samples.items():
        chosen = {who: command for who, command in peers.items() if size == 300 or "npx" not in who}
        race(space, f"{work}, {clean.count(chr(10))} lines", name, clean, edit, chosen, options.runs)
    time.sleep(2)
    notes = [
        f"{work}: ours {megabytes([space.server()['pid']])} MiB, the peer daemons {megabytes(daemons())} MiB"
    ]
    daemon = dict([next(iter(peers.items()))])
    for old, _ in (samples[300], samples[3000]):
        race(
            space,
            f"{work}, unformatted, {old.count(chr(10))} lines",
            name,
            old,
            edit,
            daemon,
            options.runs // 2,
            False,
        )
    first_edit(space, work, name, samples[300][1], edit, cold, max(3, options.runs // 4))
    if options.edits:
        notes.append(f"{work}: {growth(space, name, samples[50][1], edit, options.edits)}")
    space.settings(typed)
    race(space, f"{work}, typed inside `if`, 300", name, samples[300][1], edit, daemon, options.runs)
    return notes


def python(options):
    with project("python") as space, ExitStack() as stack:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
        blackd = subprocess.Popen(
            ["blackd", "--bind-host=127.0.0.1", f"--bind-port={port}"], env=space.env, **quiet
        )
        stack.callback(os.killpg, blackd.pid, 9)
        wait_for(lambda: not space.sh("curl", "-s", f"127.0.0.1:{port}").returncode)
        isort = 'isort -q --profile black "$f"'
        peer = (
            FILE
            + f'curl -sf --data-binary @"$f" 127.0.0.1:{port} -o out && [ -s out ] && mv out "$f"; {isort}'
        )
        return language(
            space,
            options,
            "black and isort",
            "app.py",
            corpus.python_files(),
            lambda rng, text, number: corpus.edit_python(rng, text, number, SIMPLE),
            "isort -q --profile black app.py && black -q app.py && isort -c --profile black app.py",
            f"if [[ {{file_path}} == *.py ]]; then {PYTHON_RULE}; fi",
            {"blackd, then isort": peer},
            lambda: [blackd.pid],
            FILE + f'black -q "$f" && {isort}',
        )


def node(options):
    with project("prettier", "eslint") as space, ExitStack() as stack:
        space.env |= {"XDG_RUNTIME_DIR": str(space.base), "ESLINT_D_PPID": str(os.getpid())}
        stack.callback(space.sh, "sh", "-c", "prettierd stop; eslint_d stop")

        def daemons():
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

        files = [
            path
            for name in ("eslint/lib", "ajv/lib", "@eslint", "esquery")
            for path in (NODE_MODULES / name).rglob("*.js")
        ]
        return language(
            space,
            options,
            "prettier and eslint",
            "app.cjs",
            [
                path
                for path in files
                if b"  const " in path.read_bytes().replace(b"\t", b"  ") and ".min." not in path.name
            ],
            lambda rng, text, number: corpus.edit_script(rng, text, number, SIMPLE),
            "prettier --write app.cjs && eslint --fix app.cjs; prettier --write app.cjs",
            f"if [[ {{file_path}} == *.cjs ]]; then {PRETTIER_RULE} && {ESLINT_RULE}; fi",
            {
                "prettierd, then eslint_d": FILE
                + 'prettierd "$f" < "$f" > out && mv out "$f" && eslint_d --fix "$f"',
                "jq and npx": FILE + 'npx prettier --write "$f" && npx eslint --fix "$f"',
            },
            daemons,
            FILE + 'prettier --write "$f" && eslint --fix "$f"',
        )


def small(options):
    with project("go") as space:
        space.put(
            "treefmt.toml", '[formatter.go]\ncommand = "gofmt"\noptions = ["-w"]\nincludes = ["*.go"]\n'
        )
        goroot = Path(space.sh("go", "env", "GOROOT").stdout.strip())
        files = [path for name in ("net/http", "go") for path in (goroot / "src" / name).glob("*/*.go")]
        files += (goroot / "src/net/http").glob("*.go")
        one_liner = JQ + "grep '\\.go$' | xargs -r -d '\\n' gofmt -w"
        # treefmt is handed the file's name, so its time holds no reading of the payload.
        for size in SIZES:
            clean = nearest(space, files, size, "app.go", "gofmt -w app.go", options.rank)[1]
            peers = {"jq one-liner": one_liner, "treefmt": "treefmt app.go"}
            edit = lambda rng, text, number: f"{text}\nvar  value{number}=[]int{{1,2}}\n"  # noqa: E731
            race(
                space, f"gofmt, {clean.count(chr(10))} lines", "app.go", clean, edit, peers, 3 * options.runs
            )
        peers = {"jq one-liner": one_liner, "treefmt": "treefmt notes.txt"}
        race(
            space,
            "no rule matches",
            "notes.txt",
            "a\n",
            lambda _, text, n: f"{text}{n}\n",
            peers,
            3 * options.runs,
            False,
        )
        path = str(space.root / "app.go")
        calls = {
            "Read, no rule": ("PostToolUse", "Read", {"file_path": str(space.root / "notes.txt")}),
            "before an Edit": (
                "PreToolUse",
                "Edit",
                {"file_path": path, "old_string": "a", "new_string": "b"},
            ),
            "before Bash that writes nothing": ("PreToolUse", "Bash", {"command": "go test ./... | tail -5"}),
            "after Bash that writes nothing": ("PostToolUse", "Bash", {"command": "go test ./... | tail -5"}),
        }
        for work, (event, tool, tool_input) in calls.items():
            commands = {
                "ours": OURS,
                "jq one-liner": JQ + "grep '\\.none$' | xargs -r gofmt -w",
                "treefmt": peers["treefmt"],
            }
            times = {who: [] for who in commands}
            for _ in range(3 * options.runs):
                for who, command in commands.items():
                    time.sleep(0.05)
                    times[who].append(timed(space, command, space.payload(event, tool, **tool_input)))
            for who in peers:
                row(work, times["ours"], who, times[who])
    return []


def main():
    parts = {"python": python, "node": node, "small": small}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--edits", type=int, default=2000, help="for the growth of memory; 0 leaves it out")
    parser.add_argument(
        "--rank", type=int, default=0, help="1 takes the second nearest file of each size, and so on"
    )
    options = parser.parse_args()
    print(
        "| Work | Ours, median / p95 ms | Peer | Peer, median / p95 ms | We are faster by |\n|---|---|---|---|---|"
    )
    print("", *(note for name in options.parts for note in parts[name](options)), sep="\n")


if __name__ == "__main__":
    main()
