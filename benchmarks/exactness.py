"""Seeded edits of real code, checked against the cold tools. The tests run a short form of each check."""

import argparse
import ast
import os
import random
import re
import shlex
import shutil
import tempfile
import time
from collections import Counter
from contextlib import closing

from blade_hooks.scope import diff
from blade_hooks.server.pool import Pool
from blade_hooks.tools import presets
from blade_hooks.tools.launch import Job
from tests import corpus
from tests.space import PRETTIER_RULE, PYTHON_RULE, Space

BLACK_CONFIGS = ["", "line-length = 100", "target-version = ['py311']", "skip-magic-trailing-comma = true"]


def cold(space, texts, suffix, command, folder="cold"):
    """What the tools themselves make of the texts, as files in one folder."""
    for number, text in enumerate(texts):
        space.put(f"{folder}/f{number}{suffix}", text)
    done = space.sh("sh", "-c", command.format(folder), timeout=3600)
    assert done.returncode == 0, done.stderr
    return [space.read(f"{folder}/f{number}{suffix}") for number in range(len(texts))]


def black_in_parts(space, edits, seed=0, black="black", largest=30_000):
    """Each edit builds on the last result, or in every third file on the last unformatted text."""
    rng, pool, program = random.Random(seed), Pool(), shutil.which(black, path=space.env["PATH"])
    sources = [path for path in corpus.python_files() if 8000 < path.stat().st_size < largest]
    given, made = {config: [] for config in BLACK_CONFIGS}, {config: [] for config in BLACK_CONFIGS}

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
        result = pool.run_warm(job)
        assert result and (result.status, result.stderr) == (0, b""), result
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
        wanted = cold(space, given[config], ".py", f"{shlex.quote(program)} -q {{}}", f"c{kind}/cold")
        differences += sum(one != other for one, other in zip(made[config], wanted, strict=True))
    return {"edits": edits, "in parts": in_parts, "differences": differences}


def changed_lines(old, new):
    return sum(h.a2 - h.a1 + h.b2 - h.b1 for h in diff.hunks(old.splitlines(), new.splitlines()))


def words(text):
    """What formatting never adds or removes. String prefixes and the spelling of numbers may change."""
    return Counter(re.findall(r"\b[a-z_]\w{2,}", text.lower()))


def scope(space, language, edits, seed=0, largest=60_000):
    """Edits through the registered command, half of them to clean files and half to unformatted ones."""
    rng = random.Random(seed)
    if language == "python":
        sources, edit, suffix, rule = corpus.python_files(), corpus.edit_python, ".py", PYTHON_RULE
        tools = "black -q {0} && isort -q --profile black {0} && black -q {0}"
    else:
        space.with_node_tools(rules=None)
        sources, edit, suffix, rule = (
            corpus.typescript_files(language),
            corpus.edit_script,
            ".ts",
            PRETTIER_RULE,
        )
        tools = "node_modules/.bin/prettier --log-level=warn --write {0}"
    space.settings({"run": rule, "scope": "edited"})
    sources = [path.read_text() for path in sources if path.stat().st_size < largest]
    old = rng.sample(sources, min(len(sources), edits))
    clean = cold(space, old, suffix, tools)
    settled = cold(space, clean, suffix, tools)
    bases = {
        "clean": [one for one, again in zip(clean, settled, strict=True) if one == again],
        "unformatted": [one for one, tidy in zip(old, clean, strict=True) if one != tidy],
    }
    counts = Counter()
    for state, texts in bases.items():
        befores = [texts[number % len(texts)] for number in range(edits)]
        afters = [edit(rng, text, number) for number, text in enumerate(befores)]
        ours = []
        for number, (before, after) in enumerate(zip(befores, afters, strict=True)):
            space.put(name := f"work/f{number % len(texts)}{suffix}", before)
            space.write(name, after)
            ours.append(space.read(name))
        whole = cold(space, afters, suffix, tools, state)
        counts[f"{state} edits"] = edits
        if state == "clean":
            counts["clean, unlike the formatter"] = sum(a != b for a, b in zip(ours, whole, strict=True))
            continue
        again = cold(space, ours, suffix, tools, "again")
        for after, kept, full, proof in zip(afters, ours, whole, again, strict=True):
            counts["lines changed"] += changed_lines(after, kept)
            counts["lines changed by whole-file formatting"] += changed_lines(after, full)
            counts["left as the agent wrote it"] += kept == after
            counts["broken"] += proof != full or (language == "python" and not ast.parse(kept))
            # The import sorter may itself merge or split statements, so allow what it does.
            least, most = words(after) & words(full), words(after) | words(full)
            counts["with text lost or doubled"] += not least <= words(kept) <= most
    return dict(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["black", "python", "xterm", "rxjs"])
    parser.add_argument("--edits", type=int, help="default: 1000 for black, 500 of each kind for the others")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--black", default="black", help="another copy of black to check")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as base, closing(Space(base, server=True)) as space:
        os.environ["HOME"] = str(space.home)
        if options.check == "black":
            print(black_in_parts(space, options.edits or 1000, options.seed, options.black))
        else:
            print(scope(space, options.check, options.edits or 500, options.seed))


if __name__ == "__main__":
    main()
