"""Checks against cold black that the warm worker may format only the changed part of a file."""

import argparse
import os
import random
import shlex
import shutil
import tempfile
import time
from contextlib import closing

from benchmarks.exactness.projects import cold
from blade_hooks.server.pool import Pool
from blade_hooks.system import paths
from blade_hooks.system.files import stamp
from blade_hooks.tools import presets
from blade_hooks.tools.launch import Job
from tests import corpus
from tests.space import Space

BLACK_CONFIGS = ["", "line-length = 100", "target-version = ['py311']", "skip-magic-trailing-comma = true"]


def black_in_parts(space, edits, seed=0, black="black", largest=30_000):
    """Each edit builds on the last result, or in every third file on the last unformatted text."""
    rng, pool, program = random.Random(seed), Pool(), shutil.which(black, path=space.env["PATH"])
    sources = [path for path in corpus.python_files() if 1200 < path.stat().st_size < largest]
    given, made = {config: [] for config in BLACK_CONFIGS}, {config: [] for config in BLACK_CONFIGS}

    def memories():
        return {stamp(one) for one in paths.runtime_dir().glob("session-parts/parts-" + "?" * 24)}

    def warm(folder, name, text):
        path = space.root / folder / name
        argv = (program, "--quiet", "--stdin-filename", str(path), "-")
        job = Job(
            presets.load().tools["black"],
            argv,
            space.root,
            space.env,
            path,
            text.encode(),
            time.monotonic() + 120,
        )
        learnt, result = memories(), pool.run_warm(job)
        assert result and (result.status, result.stderr) == (0, b""), result
        patience = time.monotonic() + 2  # the worker learns when it is idle, from all but unusual files
        while memories() == learnt and time.monotonic() < patience:
            time.sleep(0.01)
        return result.stdout.decode()

    with closing(pool):
        files = []
        for index, source in enumerate(rng.sample(sources, min(len(sources), max(4, edits // 12)))):
            kind = index % len(BLACK_CONFIGS)
            space.put(f"c{kind}/pyproject.toml", f"[tool.black]\n{BLACK_CONFIGS[kind]}\n")
            tidy = warm(f"c{kind}", f"f{index}.py", source.read_text())
            files.append([kind, f"f{index}.py", tidy if index % 3 else source.read_text()])
        for number in range(edits):
            kind, name, text = file = files[number % len(files)]
            given[BLACK_CONFIGS[kind]].append(edited := corpus.edit_python(rng, text, number))
            made[BLACK_CONFIGS[kind]].append(tidy := warm(f"c{kind}", name, edited))
            file[2] = tidy if number % len(files) % 3 else edited
        in_parts = sum(worker["in_parts"] for worker in pool.status()["workers"])
    differences = 0
    for kind, config in enumerate(BLACK_CONFIGS):
        command = f"{shlex.quote(program)} -q {{}}"
        wanted = cold(space, ".py", given[config], command, folder=f"c{kind}/cold")
        differences += sum(wanted[old] != new for old, new in zip(given[config], made[config], strict=True))
    return {"edits": edits, "in parts": in_parts, "differences": differences}


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark black_in_parts", description=__doc__)
    parser.add_argument("--edits", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--black", default="black", help="another copy of black to check")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as base, closing(Space(base, server=True)) as space:
        os.environ["HOME"] = str(space.home)
        print(counts := black_in_parts(space, options.edits, options.seed, options.black))
    raise SystemExit(counts["differences"] > 0)


if __name__ == "__main__":
    main()
