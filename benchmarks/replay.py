"""Replay a checkout's recent commits as an agent's edits, and judge the result by the project's own check.

The checkout must have its environment installed. The work is done in a copy of it.
"""

import argparse
import difflib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.exactness import oracles
from tests.space import BIN, Space

CODE = (
    ".py",
    ".pyi",
    ".js",
    ".jsx",
    ".mjs",
    ".cjs",
    ".ts",
    ".tsx",
    ".mts",
    ".vue",
    ".go",
    ".rs",
    ".css",
    ".scss",
)
DATA = (".json", ".yaml", ".yml", ".md")
MOST_FILES = 30  # A commit with more is a bulk change, and would outweigh all the others.
TREES = {
    ".py": ".py",
    ".pyi": ".py",
    ".ts": ".ts",
    ".go": ".go",
    ".json": ".json",
    ".yaml": ".yaml",
    ".yml": ".yaml",
}


class Replayed(NamedTuple):
    commit: str
    name: str
    committed: str
    written: str  # by the agent
    left: str  # when its turn had ended
    told: bool  # whether the user or the model got a message, other than a diff, that explains a miss


def disarranged(name, old, new):
    """The new text with white space changed on its added lines, before any string or comment starts."""
    lines = new.splitlines(keepends=True)
    for tag, _, _, start, end in difflib.SequenceMatcher(
        None, old.splitlines(keepends=True), lines
    ).get_opcodes():
        for index in range(start, end) if tag != "equal" else ():
            if name.endswith(DATA):
                lines[index] = re.sub(r'^(\s*(?:- )?"?[\w-]+"?:|\w+) (?=\S)', r"\1   ", lines[index])
            else:
                code, *rest = re.split(r"""(["'`#/]|^\s*\*)""", lines[index], maxsplit=1)
                code = re.sub(r"(?<=\w) (:?=) (?=\w)|(,) (?=\w)|(?<=\)) (\{)", r"\1\2\3", code)
                lines[index] = "".join([code, *rest])
    return "".join(lines)


def usual_check(root):
    """The check that a contributor would run, if the project has a usual one."""
    if (root / ".pre-commit-config.yaml").exists():
        return ["pre-commit run --files {files}"]
    if (root / "Cargo.toml").exists():
        return ["cargo fmt --all --check"]
    if (root / "go.mod").exists():
        return ["golangci-lint fmt --diff" if list(root.glob(".golangci.*")) else "! gofmt -l . | grep ."]
    scripts = (
        json.loads((root / "package.json").read_text()).get("scripts", {})
        if (root / "package.json").exists()
        else {}
    )
    looks = (
        name for name, line in scripts.items() if not re.search(r"--(?:write|fix)|fix", f"{name} {line}")
    )
    return [f"npm run --silent {name}" for name in looks if re.search("lint|format|fmt|prettier", name)]


def commits(space, count):
    """The newest commits that change source files which still exist, oldest first, with those files."""
    found = []
    for entry in space.git(
        "log", "--no-merges", "--diff-filter=AM", "--name-only", "--format=%x00%h", "-n2000"
    ).split("\0")[1:]:
        commit, *names = filter(None, entry.splitlines())
        names = [name for name in names if name.endswith(CODE + DATA) and (space.root / name).is_file()]
        if any(name.endswith(CODE) for name in names) and len(names) <= MOST_FILES and len(found) < count:
            found.append((commit, names))
    return found[::-1]


def replay(space, commit, names, pins):
    """One turn. The rest of the tree stays as it is today, as do the files that say what the check is."""
    texts = {}
    for name in (one for one in names if not re.search(pins, one)):
        old, new = (space.sh("git", "show", f"{one}:./{name}").stdout for one in (f"{commit}^", commit))
        texts[name] = old, new, disarranged(name, old, new)
    today = {name: (space.root / name).read_bytes() for name in texts}
    for name, (old, _, _) in texts.items():
        space.put(name, old) if old else (space.root / name).unlink()
    replies, space.session = [], commit
    for name, (_, _, written) in texts.items():
        space.pre("Write", file_path=str(space.root / name), content=written)
        replies.append(space.write(name, written))
    replies += [space.stop(), space.shell("true")]
    said = [line for one in replies for line in f"{one.user}\n{one.model}".splitlines()]
    said = [line for line in said if not re.match(r"[-+@]|blade-hooks (?:reformatted|fixed)", line)]
    for name, (_, new, written) in texts.items():
        yield Replayed(commit, name, new, written, space.read(name), any(name in line for line in said))
    for name, text in today.items():
        space.put(name, text)


def failing(space, checks, texts):
    """The files that the check changes, or names when it fails."""
    today = {name: (space.root / name).read_bytes() for name in texts}
    for name, text in texts.items():
        space.put(name, text)
    runs = [space.sh("bash", "-c", one.replace("{files}", shlex.join(texts)), timeout=1800) for one in checks]
    said = "".join(one.stdout + one.stderr for one in runs if one.returncode)
    named = {
        name
        for name in texts
        if re.search(rf"(?:(?<![\w./-])|{re.escape(str(space.root))}/|\./){re.escape(name)}\b", said)
    }
    changed = {name for name, text in texts.items() if space.read(name) != text}
    for name, text in today.items():
        space.put(name, text)
    return named | changed


def judge(space, checks, replayed):
    """Each file's verdict. Files of different commits share a run of the check, unless they share a name."""
    rounds, seen = [], Counter()
    for one in (one for one in replayed if one.written != one.committed):
        rounds += [[]] * (seen[one.name] == len(rounds))
        rounds[seen[one.name]].append(one)
        seen[one.name] += 1
    for group in rounds:
        covered = failing(space, checks, {one.name: one.written for one in group})
        failed = failing(space, checks, {one.name: one.left for one in group})
        anyway = failing(space, checks, {one.name: one.committed for one in group}) if failed else set()
        for one in group:
            if one.name in failed:
                yield one, "failed before" if one.name in anyway else "missed, told" if one.told else "missed"
            else:
                yield one, "passed" if one.name in covered else "not covered"


def broken(replayed):
    """The files whose syntax tree is no longer the agent's. Where we have no parser, their words decide."""
    changed = [one for one in replayed if one.left not in (one.written, one.committed)]
    kinds = {one: TREES.get(Path(one.name).suffix) for one in changed}
    texts = {
        kind: [text for one in changed if kinds[one] == kind for text in one[2:5]]
        for kind in {*kinds.values()} - {None}
    }
    readings = {kind: oracles.read(kind, some) for kind, some in texts.items()}
    for one in changed:
        if kinds[one]:
            committed, written, left = (readings[kinds[one]][text] for text in one[2:5])
            same = not written or (
                left and any(other and other.tree == left.tree for other in (written, committed))
            )
        else:
            same = re.findall(r"\w+", one.left) == re.findall(r"\w+", one.written)
        if not same:
            yield one


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--commits", type=int, default=20)
    parser.add_argument("--check", action="append", help="the project's check; {files} stands for the files")
    options = parser.parse_args()
    if not (checks := options.check or usual_check(options.path)):
        parser.error("this project has no usual check. Name it with --check.")
    with tempfile.TemporaryDirectory() as base:
        space = Space(base, server=True)
        shutil.rmtree(space.root)
        space.root = space.base / "project"
        subprocess.run(["cp", "-a", options.path.resolve(), space.root], check=True)
        # The user's own tools and caches serve, and not those of our test environment.
        home, search = Path.home(), [one for one in space.env["PATH"].split(":") if one != str(BIN)]
        caches = {"RUSTUP_HOME": str(home / ".rustup"), "PRE_COMMIT_HOME": str(home / ".cache/pre-commit")}
        space.env = caches | dict(os.environ) | space.env | {"PATH": ":".join(search)}
        try:
            print(space.cli("init", "--host", "claude"), space.cli("install", status=None), flush=True)
            pins = r"(?:^|/)(?:package(?:-lock)?\.json|pnpm-.*|\.pre-commit-config.*|\.golangci.*|biome\.json|eslint\.config.*)$"
            chosen = commits(space, options.commits)
            replayed = [one for commit, names in chosen for one in replay(space, commit, names, pins)]
            verdicts, damaged = list(judge(space, checks, replayed)), list(broken(replayed))
        finally:
            space.close()
    for one, verdict in [
        *(pair for pair in verdicts if pair[1].startswith("missed")),
        *((one, "BROKEN") for one in damaged),
    ]:
        rows = difflib.unified_diff(one.committed.splitlines(), one.left.splitlines(), lineterm="", n=0)
        print(f"{verdict}: {one.commit} {one.name}", *list(rows)[2:14], sep="\n    ")
    count = Counter(verdict for _, verdict in verdicts)
    if count.keys() <= {"not covered"}:
        raise SystemExit(
            f"`{' && '.join(checks)}` named no disarranged file, so it can judge nothing. Does it run?"
        )
    columns = ("passed", "missed, told", "missed", "failed before", "not covered")
    print("| Project | Commits |", " | ".join(map(str.capitalize, columns)), "| Broken |")
    print(
        f"| {options.path.resolve().name} | {len(chosen)} |",
        " | ".join(str(count[one]) for one in columns),
        f"| {len(damaged)} |",
    )


if __name__ == "__main__":
    main()
