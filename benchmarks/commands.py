"""The time of everything else: each command, each agent's path, and inputs ten times the usual size."""

import argparse
import json
import random
import shlex
import statistics
import sys
import time

from benchmarks.racing import OURS, project
from blade_hooks.hosts import HOSTS
from tests import corpus
from tests.space import MESSY

# A child starts with its parent's peak memory, so a small process stands between us and the command.
METER = """import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_WRONLY, 0) for n in (1, 2)]
child = os.posix_spawn("/bin/sh", ["sh", "-c", sys.argv[1]], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print((time.perf_counter() - started) * 1000, usage.ru_maxrss // 1024)
sys.exit(status != 0)"""


def measure(space, command, runs, prepare=lambda: "", **env):
    """Median milliseconds, and the peak megabytes of its largest process."""
    found = [
        space.sh(sys.executable, "-IS", "-c", METER, command, stdin=prepare(), env=env) for _ in range(runs)
    ]
    assert not any(one.returncode for one in found), f"{command} failed, so its time means nothing"
    times, peaks = zip(*(map(float, one.stdout.split()) for one in found), strict=True)
    return statistics.median(times), int(max(peaks))


def commands(space, runs):
    (space.root / "eslint.config.mjs").unlink()
    for number, path in enumerate(random.Random(0).sample(corpus.python_files(), 40)):
        space.put(f"library/m{number}.py", path.read_bytes()[:8000].rpartition(b"\n\ndef ")[0] + b"\n")

    def row(label, command, prepare=lambda: ""):
        print(f"| {label} | {measure(space, command, runs, prepare)[0]:.0f} |", flush=True)

    print("| Command | Median ms |\n|---|---|")
    row("`python -c 'import click'`", f"{shlex.quote(sys.executable)} -c 'import click'")
    plain = [
        "--help",
        "init --preset python --host claude",
        "init --host claude",
        "trust",
        "enable",
        "explain a.py",
    ]
    for words in [*plain, "doctor", "presets", "completion bash", "server status", "log"]:
        row(f"`{words}`", f"blade-hooks {words}")
    row("`run`, one small file", "blade-hooks run a.py", lambda: space.put("a.py", MESSY) and "")
    row("`run`, 40 files", "blade-hooks run library")
    line = space.log_file.read_text().splitlines(keepends=True)[0]
    space.put(space.log_file, line * (5_000_000 // len(line)))
    for words in ("log", "log --stats"):
        row(f"`{words}`, 5 MB of log", f"blade-hooks {words}")
    space.log_file.unlink()
    row("`uninstall`", "blade-hooks uninstall")


def agents(space, runs):
    large = "".join(f"def function_{n}(a, b):\n    return a + b + {n}\n\n\n" for n in range(750))
    print(
        "\n| Agent | 3 lines, warm | 3,000 lines, warm | 3 lines, no server | 3,000 lines, no server |\n|---|---|---|---|---|"
    )
    for name, host in HOSTS.items():
        cells = []
        for server in ("1", "0"):
            for base in ("", large):

                def write(base=base, host=host):
                    path = space.put("a.py", text := f"{base}x={time.time_ns()}\n")
                    time.sleep(0.1)
                    return json.dumps(host.sample(path, text, space.root))

                measure(space, host.command, 2 * (server == "1") or 1, write, BLADE_HOOKS_SERVER=server)
                cells.append(measure(space, host.command, runs, write, BLADE_HOOKS_SERVER=server)[0])
        print(f"| {name} | {' | '.join(f'{cell:.0f}' for cell in cells)} |", flush=True)


def sizes(space, runs):
    """In-process, so that the time and the memory are all in one place."""

    def unformatted(lines):
        space.settings({"run": "gofmt -w {file_path}", "scope": "edited"})
        text = "package a\n" + "".join(f"\nvar  v{n}=[]int{{1,2}}\n" for n in range(lines // 2))
        return lambda: space.put("a.go", text) and json.dumps(space.edited("a.go", "v7=", "seven="))

    def payload(size):
        space.settings("printf %s {content} | wc -c; exit 1")
        return lambda: json.dumps(
            space.written("a.txt", "".join(f"line {n:>10}\n" for n in range(size // 16)))
        )

    def output(size):
        space.settings(f"yes | head -c {size}; exit 1")
        return lambda: json.dumps(space.written("b.txt", "x"))

    def tree(files):
        space.settings("gofmt -w {file_path}")
        for number in range(files):
            space.put(f"tree/d{number // 100}/f{number}.go", "")
        return lambda: json.dumps(
            space.payload("PreToolUse", "Bash", command="sed -i s/a/b/ tree/d1/f100.go")
        )

    print("\n| Input | Size | ms | MiB | Ten times the size | ms | MiB |\n|---|---|---|---|---|---|---|")
    cases = {
        "Lines of an unformatted file": (unformatted, 3000),
        "Bytes written, in a rule that fails": (payload, 500_000),
        "Bytes that a command prints": (output, 1_000_000),
        "Files in the tree, before a shell call": (tree, 10_000),
    }
    for label, (case, size) in cases.items():
        cells = [(n, *measure(space, OURS, runs, case(n), BLADE_HOOKS_SERVER="0")) for n in (size, 10 * size)]
        print(f"| {label} | {' | '.join(f'{n:,} | {ms:.0f} | {mib}' for n, ms, mib in cells)} |", flush=True)


def main():
    parts = {"commands": commands, "agents": agents, "sizes": sizes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    for name in options.parts:
        with project("python") as space:
            parts[name](space, options.runs)


if __name__ == "__main__":
    main()
