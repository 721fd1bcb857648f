"""Seeded edits of real code through the registered hook, judged by oracles that are not the formatter."""

import argparse
import math
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.exactness.projects import PROJECTS
from benchmarks.exactness.verdicts import run
from tests.space import BIN, ROOT

COLUMNS = [
    "Edits",
    "Of commits",
    "In clean files",
    "Turns",
    "Failed turns",
    "Lines changed",
    "By whole-file tools",
    "Left unformatted",
]


def save(folder, suffix, faults, turn, got, wanted):
    texts = {"0-before": turn.texts[0], "meant": turn.texts[-1], "final": got.final, "cold": wanted}
    for number, (given, made) in enumerate(got.edits, 1):
        texts |= {f"{number}-agent": given, f"{number}-hook": made}
    folder.mkdir(parents=True)
    for name, text in texts.items():
        (folder / f"{name}{suffix}").write_bytes(text.encode())
    (folder / "faults.txt").write_text(f"{turn.kind}, {turn.state}: {', '.join(faults)}\n{got.crash}")


def row(name, counts, faults):
    told = ", ".join(f"{fault} ({count})" for fault, count in faults.most_common())
    print(f"| {name} | {' | '.join(f'{counts[one]:,}' for one in COLUMNS)} | {told} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark exactness", description=__doc__)
    parser.add_argument("--edits", type=int, default=5000, help="in all projects together (default: 5000)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", choices=PROJECTS, help="run this project's share alone")
    parser.add_argument(
        "--commits", action="append", type=Path, metavar="PATH", help="a git repository (default: this one)"
    )
    parser.add_argument("--program", type=Path, default=BIN / "blade-hooks", help="the blade-hooks to test")
    options = parser.parse_args()
    for path in options.commits or ():
        if not ((path / ".git").exists() or (path / "HEAD").exists()):
            parser.error(f"{path} is not a git repository")
    started, total, all_faults, saved = time.monotonic(), Counter(), Counter(), None
    print(f"| Project | {' | '.join(COLUMNS)} | Faults |\n|---|{'---:|' * len(COLUMNS)}---|")
    for name in options.only or PROJECTS:
        edits = math.ceil(options.edits * PROJECTS[name].share / 100)
        counts, failures = run(
            name, edits, options.seed, options.program.absolute(), options.commits or [ROOT]
        )
        for number, failure in enumerate(failures):
            saved = saved or Path(tempfile.mkdtemp(prefix="exactness-"))
            save(saved / f"{name}-{number}", PROJECTS[name].suffix, *failure)
        row(name, counts, faults := Counter(fault for failure in failures for fault in failure[0]))
        total.update(counts)
        all_faults.update(faults)
    row("All", total, all_faults)
    print(f"\n{total['Failed turns']} failed turns in {time.monotonic() - started:.0f} s.")
    if saved:
        sys.exit(f"Their texts are in {saved}")


if __name__ == "__main__":
    main()
