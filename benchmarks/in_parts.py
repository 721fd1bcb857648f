"""Checks against the cold tool that a warm worker may format only the changed part of a file."""

import argparse
import json
import os
import random
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.exactness.projects import cold
from blade_hooks.server.pool import Pool
from blade_hooks.system import paths
from blade_hooks.system.files import stamp
from blade_hooks.tools import presets
from blade_hooks.tools.launch import Job
from tests import corpus
from tests.space import NODE_MODULES, Space

BLACK_CONFIGS = ["", "line-length = 100", "target-version = ['py311']", "skip-magic-trailing-comma = true"]
PRETTIER_CONFIGS = [
    {},
    {"useTabs": True, "semi": False, "singleQuote": True},
    {"printWidth": 120, "tabWidth": 4, "arrowParens": "avoid"},
    {"printWidth": 60, "experimentalTernaries": True, "quoteProps": "consistent", "objectWrap": "collapse"},
]
# Each pair goes around some lines, and so changes what those mean or how deep they stand.
AROUND = [("/*", "*/"), ("String.raw`", "`;"), ("{", "}"), ("describe('a', async () => {", "});")]


def edit_script(rng, text, number):
    if rng.random() < 0.8:
        return corpus.edit_script(rng, text, number)
    lines = text.splitlines(keepends=True)
    starts = [n for n in range(1, len(lines)) if lines[n - 1] == "\n" and lines[n][:1].strip()] or [0]
    first, last = sorted(rng.choices([*starts, len(lines)], k=2))
    opening, closing = rng.choice(AROUND)
    return "".join(
        [*lines[:first], f"{opening} // {number}\n", *lines[first:last], f"{closing}\n", *lines[last:]]
    )


def scripts():
    found = [*corpus.typescript_files("xterm"), *corpus.typescript_files("rxjs")]
    return [*found, *sorted((NODE_MODULES / "eslint/lib").rglob("*.js"))]


class Trial(NamedTuple):
    config_name: str
    configs: list[str]
    in_place: str
    sources: Callable
    edit: Callable
    patience: float  # seconds. The worker learns when it is idle
    smallest: int  # bytes of a source
    may_refuse: bool  # some of its edits leave a syntax error


TRIALS = {
    "black": Trial(
        "pyproject.toml",
        [f"[tool.black]\n{one}\n" for one in BLACK_CONFIGS],
        "-q",
        corpus.python_files,
        corpus.edit_python,
        patience=2,
        smallest=1200,
        may_refuse=False,
    ),
    "prettier": Trial(
        ".prettierrc",
        [*map(json.dumps, PRETTIER_CONFIGS)],
        "-w",
        scripts,
        edit_script,
        patience=0.1,
        smallest=2500,
        may_refuse=True,
    ),
}


def in_parts(space, name, edits, seed=0, program=None, sources=None, largest=30_000):
    """Each edit builds on the last result, or in every third file on the last unformatted text."""
    rng, pool, trial, tool = random.Random(seed), Pool(), TRIALS[name], presets.load().tools[name]
    program = shutil.which(program or name, path=f"{space.env['PATH']}{os.pathsep}{NODE_MODULES}/.bin")
    sources = [path for path in sources or trial.sources() if trial.smallest < path.stat().st_size < largest]
    results = {}  # by folder and suffix, then by text

    def memories():
        return {stamp(one) for one in paths.runtime_dir().glob("session-parts/parts-" + "?" * 24)}

    def warm(path, text):
        """None if the tool refuses the text."""
        argv = (program, *(word.replace("{file_path}", str(path)) for word in tool.commands[0].stdin))
        job = Job(tool, argv, path.parent, space.env, path, text.encode(), time.monotonic() + 120)
        learnt, result = memories(), pool.run_warm(job)
        assert result, f"{name} ran cold"
        assert trial.may_refuse or (result.status, result.stderr) == (0, b""), result
        patience = time.monotonic() + trial.patience
        while memories() == learnt and time.monotonic() < patience:
            time.sleep(0.01)
        return None if result.status else result.stdout.decode()

    with closing(pool):
        files = {}
        for index, source in enumerate(rng.sample(sources, min(len(sources), max(4, edits // 12)))):
            kind = index % len(trial.configs)
            config = space.put(f"c{kind}/{trial.config_name}", trial.configs[kind])
            if tidy := warm(path := config.with_name(f"f{index}{source.suffix}"), source.read_text()):
                files[path] = tidy if index % 3 else source.read_text(), bool(index % 3)
        for number, path in enumerate(path for path in files for _ in range(-(-edits // len(files)))):
            text, is_clean = files[path]
            tidy = warm(path, edited := trial.edit(rng, text, number))
            results.setdefault((path.parent.name, path.suffix), {})[edited] = tidy or edited
            files[path] = text if tidy is None else tidy if is_clean else edited, is_clean
        short = sum(worker["in_parts"] for worker in pool.status()["workers"])
    differences = 0
    for (folder, suffix), made in results.items():
        command = f"{shlex.quote(program)} {trial.in_place} {{}}"
        wanted = cold(space, suffix, made, command, folder=f"{folder}/cold")
        differences += sum(wanted[text] != made[text] for text in made)
    return {"edits": number + 1, "in parts": short, "differences": differences}


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark in_parts", description=__doc__)
    parser.add_argument("tool", choices=TRIALS)
    parser.add_argument("--edits", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--program", help="another copy of the tool to check")
    parser.add_argument("--sources", nargs="+", type=Path, metavar="FILE", help="other files to edit")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as base, closing(Space(base, server=True)) as space:
        os.environ["HOME"] = str(space.home)
        print(counts := in_parts(space, given.tool, given.edits, given.seed, given.program, given.sources))
    raise SystemExit(counts["differences"] > 0)


if __name__ == "__main__":
    main()
