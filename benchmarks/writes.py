"""What it costs to notice every write: a shell call in a large repository, a codemod, and a long turn's end."""

import argparse
import statistics
import tempfile
import time

from tests.space import Space

RULES = {
    "ruff": [{"run": f"ruff {one} {{file_path}}", "scope": "edited"} for one in ("check --fix", "format")],
    "black and isort": [{"run": "black {file_path} && isort {file_path}", "scope": "edited"}],
}
BODY = "".join(f"\n\ndef f{n}(a):\n    return a + {n}\n" for n in range(20))


def repository(base, count, rules):
    space = Space(base, server=True)
    for number in range(count):
        space.put(f"p{number // 1000}/m{number // 20}/f{number}.py", f"N = {number}\nV = OLD\n{BODY}")
    space.put("ruff.toml", 'lint.select = ["F401"]\n')
    space.settings(rules)
    time.sleep(1)  # git reads a file again at each look if it is as new as the index
    space.git("add", "-A")
    space.git("-c", "gc.auto=0", "commit", "-qm", "start")
    return space


def call(space, command):
    """Milliseconds for the events before and after a shell call."""
    began = time.perf_counter()
    for event in ("PreToolUse", "PostToolUse"):
        space.send(space.payload(event, "Bash", command=command))
    return (time.perf_counter() - began) * 1000


def shell_calls(count, runs):
    with tempfile.TemporaryDirectory() as base:
        space = repository(base, count, RULES["ruff"])
        try:
            for dirty in (0, 1000):
                for number in range(dirty):
                    space.put(f"p0/m{number // 20}/f{number}.py", f"N = -{number}\n")
                call(space, "ls")
                first = call(space, "make") - call(space, "ls")
                added = statistics.median(call(space, "make") - call(space, "ls") for _ in range(runs))
                print(f"| {count:,} | {dirty:,} | {added:.0f} | {first:.0f} |", flush=True)
        finally:
            space.close()


def codemod(name, count):
    with tempfile.TemporaryDirectory() as base:
        space = repository(base, count, RULES[name])
        try:
            began = time.perf_counter()
            said = space.shell("git ls-files '*.py' | xargs sed -i 's/OLD/[1,2]/'").model
            took = time.perf_counter() - began
            done = len(space.git("grep", "-lF", "V = [1, 2]").splitlines())
            print(f"| {name} | {done:,} of {count:,} | {took:.0f} | {len(said)} |", flush=True)
        finally:
            space.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--files", type=int, nargs="*", default=[1000, 3000, 10_000, 100_000])
    parser.add_argument("--codemod", type=int, default=2000)
    options = parser.parse_args()
    print("| Tracked files | Dirty | Added ms | At the first call |\n|---|---|---|---|")
    for count in options.files:
        shell_calls(count, options.runs)
    print("\n| Codemod under | Files laid out | Seconds | Characters for the model |\n|---|---|---|---|")
    for name in RULES if options.codemod else ():
        codemod(name, options.codemod)


if __name__ == "__main__":
    main()
