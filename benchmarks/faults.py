"""Races, kills and garbage. The tests run a short form of each. Linux only: it reads /proc."""

import argparse
import contextlib
import copy
import json
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from blade_hooks import hook
from blade_hooks.config import layers
from blade_hooks.errors import Problem
from blade_hooks.hosts import HOSTS, patch
from blade_hooks.model import FAILURES
from blade_hooks.shell import writes
from blade_hooks.system import jsonedit, jsonfile
from tests.hosts import payloads
from tests.shell import test_template
from tests.space import PYTHON_RULE, Space, wait_for

GO_RULE = {"run": "gofmt -w {file_path}", "scope": "edited"}


def processes(space):
    """The live processes that have this HOME, as pid: command line."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"HOME={space.home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = (folder / "cmdline").read_bytes().replace(b"\0", b" ").decode()
    return found


def left_over(space):
    space.cli("server", "stop")
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not processes(space), 5)
    return len(processes(space))


def races(space, events, seed=0, callers=16):
    """Each shared file has a writer that never waits for a hook. Every line that it adds must be there at the end."""
    space.settings([GO_RULE, PYTHON_RULE])
    shared = [space.put(f"shared{n}.go", "package a\n") for n in range(3)]
    written, counts, done = [0] * len(shared), Counter({"wrong files": 0}), threading.Event()

    def race(index):
        rng, path = random.Random(seed + index), shared[index]
        while not done.wait(rng.uniform(0, 0.06)):
            line = f"\nvar  v{written[index]}=1\n"
            if index == 0:
                with open(path, "a") as file:
                    file.write(line)
            elif index == 1:  # as most agents do: empty the file, then fill it
                path.write_text(path.read_text() + line)
            else:  # as editors do
                space.put("spare", path.read_text() + line).replace(path)
            written[index] += 1

    def call(number):
        rng = random.Random(seed * events + number)
        if rng.random() < 0.5:
            space.send(space.payload("PostToolUse", "Write", file_path=str(rng.choice(shared)), content=""))
            return "calls on shared files"
        python = rng.random() < 0.1
        name = f"own{threading.get_ident()}.{'py' if python else 'go'}"
        (space.root / name).unlink(missing_ok=True)
        messy, tidy = (
            (f"x={number}\n", f"x = {number}\n")
            if python
            else (f"package  a{number}\n", f"package a{number}\n")
        )
        space.write(name, messy)
        return "calls on separate files" if space.read(name) == tidy else "wrong files"

    def descriptors():
        time.sleep(0.5)
        status = space.server()
        time.sleep(0.1)
        return len(os.listdir(f"/proc/{status['pid']}/fd")) - len(status["workers"])

    space.write("first.go", "package a\n")
    at_first = descriptors()
    with ThreadPoolExecutor(callers + len(shared)) as threads, ThreadPoolExecutor(callers) as calling:
        writers = [threads.submit(race, index) for index in range(len(shared))]
        try:
            counts.update(calling.map(call, range(events)))
        finally:
            done.set()
        for writer in writers:
            writer.result()
    for path, count in zip(shared, written, strict=True):
        wanted = ["packagea", *(f"varv{n}=1" for n in range(count))]
        counts["racing writes"] += count
        if (found := path.read_text().replace(" ", "").split()) != wanted:
            counts["wrong files"] += 1
            print(path.name, "lacks", sorted(set(wanted) - set(found))[:5])
    lines = [
        line for log in space.log_file.parent.glob("log*.jsonl") for line in log.read_text().splitlines()
    ]
    for line in lines:
        try:
            entry = json.loads(line)
        except ValueError:
            counts["torn log lines"] += 1
            continue
        counts[f"logged {entry['outcome']}"] += 1
        if entry["outcome"] in FAILURES:
            print(Path(entry.get("file", "")).name, entry["reason"], entry.get("output", ""))
    counts["log lines missing"] = events + 1 - len(lines)
    counts["descriptors left over"] = descriptors() - at_first
    counts["processes left over"] = left_over(space)
    counts["files left over"] = len(list(space.root.glob(".blade-hooks-*")))
    return counts


def kills(space, number, seed=0):
    """SIGKILL at a random moment, until `number` have hit a live process."""
    slowly = """sh -c 'text=$(tr a-z A-Z < "$1"); : > "$1"; sleep 0.02; echo "$text" > "$1"' sh {file_path}"""
    space.settings([GO_RULE, PYTHON_RULE, {"run": slowly, "files": "*.txt"}])
    rng, counts = random.Random(seed), Counter()
    texts = {
        "a.py": ("x=1\n" * 50, "x = 1\n" * 50),
        "a.go": ("package  a\n" + "\nvar  x=1\n" * 3000, "package a\n" + "\nvar x = 1\n" * 3000),
        "a.txt": ("text\n", "TEXT\n"),
    }
    victims = {
        "client": ("/blade-hooks/hook --host claude ", list(texts)),
        "server": ("blade-hooks-server", list(texts)),
        "worker": ("workers/python.py", ["a.py"]),
        "formatter": ("gofmt|sh -c text=", ["a.go", "a.txt"]),
    }
    while sum(counts[kind] for kind in victims) < number:
        kind = min(victims, key=counts.__getitem__)
        marks, names = victims[kind]
        messy, tidy = texts[name := rng.choice(names)]
        (space.root / name).unlink(missing_ok=True)
        started = time.monotonic()
        space.write(name, messy)
        usual = min(time.monotonic() - started, 0.15)
        (space.root / name).unlink()
        child = space.start(space.written(name, messy))
        time.sleep(rng.uniform(0, usual))
        found = [pid for pid, words in processes(space).items() if any(m in words for m in marks.split("|"))]
        if (found := [pid for pid in found if pid != child.pid]) and child.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(rng.choice(found), signal.SIGKILL)
                counts[kind] += 1
        space.finish(child)
        # The server finishes the work of a client that was killed.
        if kind == "client":
            wait_for(lambda: not list(space.runtime.glob("*.lock")))
        # A user's own command outlives a server that was killed, and finishes its write.
        wait_for(lambda: not any("sh -c text=" in words for words in processes(space).values()))
        state = {messy: "ended as the agent's text", tidy: "ended formatted"}.get(space.read(name), "damaged")
        counts[state] += 1
    counts["processes left over"] = left_over(space)
    counts["files left over"] = len(list(space.root.glob("*blade-hooks-*")))
    return counts


BITS = [
    *"{}[]()<>\"'`$\\;&|#*\n\r\t\0 =:,/",
    "$(",
    "${",
    "<<",
    "EOF",
    "\ud800",
    "é",
    "\ufeff",
    "//",
    "null",
    "@@",
    "*** ",
]
JUNK = [None, True, 0, -1, 1e308, "", "\0", "\ud800", "../" * 50, "a" * 5000, [], [None], [{}], {}, {"a": {}}]
SETTINGS = {
    "hooks": {
        "enabled": True,
        "timeout": 5,
        "PreToolUse": {"Bash": [{"run": "true {command}", "block": True}, "true"]},
        "PostToolUse": {"Write|Edit": {"run": "black {file_path}", "files": ["*.py"], "scope": "edited"}},
    },
    "debug": "hooks",
}
PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n*** Update File: b.py\n*** Move to: c.py\n@@ f\n-a\n+b\n c\n*** Delete File: d\n*** End Patch\n"
COMMANDS = [
    "cd a && sed -i s/a/b/ *.py",
    "cat > a.py <<EOF\nx\nEOF",
    'for f in a b; do tee "$f"; done; (cd ..; mv a b)',
]


def mangled(rng, text):
    for _ in range(rng.randint(1, 4)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(["", *BITS]) + text[at + rng.choice([0, 0, 1, 5]) :]
    return text


def mutated(rng, value):
    """The value with one part, at any depth, replaced or removed."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        value = copy.copy(value)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutated(rng, value[key])
        if rng.random() < 0.1:
            del value[key]
        return value
    return mangled(rng, value) if isinstance(value, str) and rng.random() < 0.5 else rng.choice(JUNK)


def garbage(space, inputs, seed=0):
    """Anything but a Problem is a crash, and ends the run with the input that caused it."""
    rng, counts, jail = random.Random(seed), Counter(), space.base / "jail"
    jail.mkdir()
    space.settings(
        {"*": {"run": GO_RULE["run"], "files": "*.none"}}, {"*": {"run": "true", "files": "*.none"}}
    )
    edit = {"file_path": "a.py", "edits": [{"old_string": "a", "new_string": "b"}]}
    calls = [(), ("Bash", {"command": COMMANDS[0]}), ("Edit", edit), ("apply_patch", {"command": PATCH})]
    made = [
        (name, payloads.payload(name, stage, *call))
        for name in HOSTS
        for stage in payloads.STAGES
        for call in calls
    ]
    samples = [(name, json.loads(json.dumps(one).replace("/project", str(space.root)))) for name, one in made]
    # A mangled function could call itself without end, and a mangled inner script is its author's own code.
    contexts = [source for source, _ in test_template.CONTEXTS if not source.startswith(("f()", "sh -c"))]

    def payload():
        name, sample = rng.choice(samples)
        text = json.dumps(mutated(rng, sample))
        yield (data := (mangled(rng, text) if rng.random() < 0.2 else text).encode(errors="replace"))
        effects = hook.new_effects(space.env)
        out, _ = hook.respond(["--host", name], str(space.root), data, effects)
        assert not any("internal error" in entry.get("reason", "") for entry in effects.journal.entries), (
            effects.journal.entries
        )
        assert not out or isinstance(json.loads(out), dict)

    def template():
        # The mangling adds no command, so a file named RAN can only come from a value that was executed.
        source = rng.choice(contexts).replace("P", "{content}")
        yield (source := mangled(rng, source))
        value = rng.choice(
            ["$(touch RAN)", "`touch RAN`", "';touch RAN;'", '";touch RAN;"', "a[$(touch RAN)]", "touch RAN"]
        )
        if "/" not in source.replace("/dev/null", ""):
            test_template.run(source, {"content": value}, jail, seconds=2)
        assert not (jail / "RAN").exists()

    def patches():
        yield (text := mangled(rng, rng.choice([PATCH, *COMMANDS])))
        writes.read(text, jail)
        patch.actions(text, jail)

    def settings():
        text = json.dumps(mutated(rng, SETTINGS), indent=rng.choice([None, 1]))
        yield (data := (mangled(rng, text) if rng.random() < 0.4 else text).encode(errors="replace"))
        layers.read("project", path := space.put("../settings.json", data))
        wanted = jsonfile.load(path) | {"new": [1]} | rng.choice([SETTINGS, {}])
        jsonedit.save(path, wanted)
        assert jsonfile.load(path) == wanted

    for number in range(inputs):
        kind = (payload, template, patches, settings)[number % 4]
        given = next(steps := kind())
        try:
            next(steps, None)
            counts[f"{kind.__name__} taken"] += 1
        except Problem:
            counts[f"{kind.__name__} refused"] += 1
        except Exception as error:
            error.add_note(f"{kind.__name__}: {given!a}")
            raise
    return counts


def main():
    checks = {"races": (races, 10_000), "kills": (kills, 500), "garbage": (garbage, 100_000)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(checks), help=", ".join(checks))
    parser.add_argument("--share", type=float, default=1, help="0.1 runs a tenth")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.checks:
        with tempfile.TemporaryDirectory() as base, contextlib.closing(Space(base, server=True)) as space:
            os.environ["HOME"] = str(space.home)
            check, size = checks[name]
            print(
                name, dict(sorted(check(space, int(size * options.share), options.seed).items())), flush=True
            )


if __name__ == "__main__":
    main()
