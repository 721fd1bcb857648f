"""Timing the registered command against its peers, turn about. speed.py has the rows."""

import json
import math
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from blade_hooks.hosts import HOSTS
from blade_hooks.scope import diff
from blade_hooks.system import paths
from tests.space import NODE_MODULES, Space

OURS = HOSTS["claude"].command
EVERY_EVENT = "BENCHMARK_EVERY_EVENT"
WARM_UPS = 3
FILE = "f=$(jq -r .tool_input.file_path); "
ESLINT_CONFIG = "import js from '@eslint/js';\nexport default [js.configs.recommended, { rules: { 'no-undef': 'off' } }];\n"


@cache
def quickest_node():
    """The peers start Node for every call and we do not, so a build that is slow to start would flatter us."""

    def start(program):
        began = time.perf_counter()
        subprocess.run([program, "-e", ""], check=True)
        return (time.perf_counter() - began) * 1000

    found = {shutil.which("node", path=folder) for folder in os.get_exec_path()} - {None}
    versions = {one: subprocess.check_output([one, "--version"], text=True).strip() for one in found}
    usable = (one for one in found if int(versions[one][1:].partition(".")[0]) >= 20)
    return min((min(start(one) for _ in range(5)), one, versions[one]) for one in usable)


@contextmanager
def project(*presets):
    """The peers and we read the same configs."""
    with tempfile.TemporaryDirectory() as base, closing(Space(base, server=True)) as space:
        if presets:
            (folder := space.base / "node").mkdir()
            (folder / "node").symlink_to(quickest_node()[1])
            space.env["PATH"] = f"{folder}:{space.env['PATH']}"
            space.with_node_tools(rules=None)
            space.put("eslint.config.mjs", ESLINT_CONFIG)
            space.put("pyproject.toml", '[tool.isort]\nprofile = "black"\n')
            space.put(".gitignore", "node_modules\n__pycache__/\ndist/\n.venv/\n")
            space.env["PATH"] += f":{NODE_MODULES}/.bin"
            space.cli("init", "--host", "claude", *(f"--preset={name}" for name in presets))
            space.cli("server", "stop")  # the workers of its trial run would count towards our memory
            settle(space)
        yield space


def settle(space):
    """No event is skipped in the first seconds after an approval, so make that a minute old."""
    os.utime(space.home / paths.APPROVALS, (time.time() - 60,) * 2)


def timed(space, command, payload):
    variables = {}
    if command == OURS and not os.environ.get(EVERY_EVENT):
        command, variables = space.as_claude(payload)
    data, env, started = json.dumps(payload).encode(), space.env | variables, time.perf_counter()
    done = subprocess.run(
        ["/bin/sh", "-c", command], input=data, cwd=space.root, env=env, capture_output=True
    )
    took = (time.perf_counter() - started) * 1000
    assert done.returncode not in (126, 127), f"{command} could not run, so its time means nothing"
    return took


def figures(times):
    middle, high = statistics.median(times), sorted(times)[math.ceil(len(times) * 0.95) - 1]
    return " / ".join(f"{one:,.{int(middle < 30)}f}" for one in (middle, high))


def table(title):
    print(f"\n### {title}\n\n| Work | Ours | Against | Its time | Faster by |\n|---|---|---|---|---|")


def row(work, ours, peer_name, peer):
    ratio = statistics.median(peer) / statistics.median(ours)
    print(
        f"| {work} | {figures(ours)} | {peer_name} | {figures(peer)} | {ratio:.{1 + (ratio < 1)}f}x |",
        flush=True,
    )


def replacement(old, new):
    """The arguments of the Edit that turns one text into the other, with enough context to be unique."""
    head, tail = (max(0, size - 200) for size in diff.common_ends(old.encode(), new.encode()))
    parts = (text.encode()[head : len(text.encode()) - tail].decode(errors="ignore") for text in (old, new))
    return dict(zip(("old_string", "new_string"), parts, strict=True))


def one_edit(space, command, name, base, text, pause=0.05):
    """All that the agent waits for. We are called before the edit too; a peer only after it.

    With None for `base`, it is the Write of a new file.
    """
    path = space.root / name
    if base is None:
        before = space.payload("PreToolUse", "Write", file_path=str(path), content=text)
    else:
        space.put(name, base)
        before = space.payload("PreToolUse", "Edit", file_path=str(path), **replacement(base, text))
    time.sleep(pause)  # an agent's calls do not come back to back
    took = timed(space, command, before) if command == OURS else 0
    space.put(name, text)
    after = before | {"hook_event_name": "PostToolUse", "tool_response": {"originalFile": base}}
    return took + timed(space, command, after)


def race(
    space, work, name, base, edit, peers, runs, compare=True, between=lambda: None, chained=True, also=()
):
    """Every run is a new edit, to our last result if `chained`, which all get in a shuffled order.

    With `compare`, all must leave the same bytes. `also` holds further outcomes that count as work done.
    """
    rng, commands = random.Random(work), {"ours": OURS, **peers}
    times, logged = {who: [] for who in commands}, len(space.log())
    pause = 0.05
    for number in range(3 * runs + WARM_UPS):
        text, results, took, kept = edit(rng, base, number), set(), {}, base
        for who in rng.sample(list(commands), len(commands)):
            file = between() or name
            took[who] = one_edit(space, commands[who], file, base if file == name else None, text, pause)
            pause = 0.05 + min(took[who] / 1000, 1) * (who == "ours")  # we may go on working ahead
            results.add(space.read(file))
            kept = space.read(file) if who == "ours" and file == name else kept
        assert not compare or len(results) == 1, f"{work}: the results differ"
        base = kept if chained else base
        # An edit that landed in a string needs no formatting.
        if number >= WARM_UPS and not (compare and text in results):
            for who in commands:
                times[who].append(took[who])
        if len(times["ours"]) == runs:
            break
    assert len(times["ours"]) == runs, f"{work}: too few edits were formatted"
    outcomes = set(space.outcomes()[logged:])
    assert outcomes <= {"ok", "changed", "findings", *also}, (
        f"{work}: our rule did not work: {space.log()[-1]}"
    )
    for who in peers:
        row(work, times["ours"], who, times[who])


def nearest(space, files, lines, name, formatter, rank):
    """The file whose formatted length is nearest to `lines`: as written, and formatted."""
    found = []
    for path in sorted(files, key=lambda one: abs(one.read_bytes().count(b"\n") - lines))[: 2 + rank]:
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
