"""What we need to know about git, mostly without starting it."""

import contextlib
import hashlib
import io
import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from blade_hooks.system import files, paths, patterns, process

_NOT_SOURCE = re.compile(r"\.(?!github|husky|circleci).*|node_modules|venv|__pycache__")


def top(folder: Path) -> Path | None:
    return next((one for one in paths.upward(folder) if paths.exists(f"{one}/.git")), None)


def _ask(
    folder: Path, env: Mapping[str, str], command: str, *words: str, stdin: bytes = b""
) -> process.Result:
    """fsmonitor is switched off, because a repository can set it to any program."""
    # In a partial clone, git would ask the network for each text that it lacks.
    offline = {**env, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
    return process.ask(
        ["git", "-c", "core.fsmonitor=false", *command.split(), *words], folder, offline, stdin
    )


def _pointer(path: Path) -> Path | None:
    """Where one of git's one-line link files leads."""
    text = os.fsdecode(files.read(path) or b"").removeprefix("gitdir: ").strip()
    return paths.real(path.parent / text) if text and "\0" not in text else None


def _common_dir(work_tree: Path) -> Path:
    own = _own_dir(work_tree)
    return _pointer(paths.joined(own, "commondir")) or own


def in_main_tree(folder: Path) -> Path | None:
    """For a folder in a linked worktree, the same folder in the main one."""
    work_tree = top(folder)
    own = work_tree and _pointer(paths.joined(work_tree, ".git"))
    if not work_tree or not own:
        return None
    common = _common_dir(work_tree)
    # The main repository must name this worktree too: any downloaded folder can claim to be one.
    if own.parent != common / "worktrees" or _pointer(own / "gitdir") != work_tree / ".git":
        return None
    return common.parent / folder.relative_to(work_tree)


def main_tree_of(folder: Path) -> Path | None:
    """The main work tree, if this folder is the top of a linked one."""
    return in_main_tree(folder) if paths.exists(f"{folder}/.git") else None


def ignores(path: Path, root: Path, env: Mapping[str, str]) -> bool:
    return ignored_in(path.parent, root, env)(path)


def ignored_in(folder: Path, root: Path, env: Mapping[str, str]) -> patterns.PathTest:
    """Gives a test of whether git ignores a file in this folder. The lists are read only once."""
    work_tree = top(folder)
    base = work_tree or root
    lists = [(one, paths.joined(one, ".gitignore")) for one in paths.upward(folder, base)]
    if work_tree:
        config = os.fsdecode(files.read(f"{paths.home()}/.gitconfig") or b"")
        named = re.search(r'(?im)^\s*excludesfile\s*=\s*"?([^"\r\n]+)', config)
        personal = paths.joined(os.path.expanduser(named[1].strip() if named else "~/.config/git/ignore"))
        lists += [(base, paths.joined(_common_dir(base), "info/exclude")), (base, personal)]
    is_listed = patterns.listed_in(lists)

    @cache
    def is_ignored(path: Path) -> bool:
        if not is_listed(path):
            return False
        # Only git knows whether the file is tracked all the same.
        name = os.fsencode(f"./{paths.shown(path, base)}")
        return not work_tree or _ask(base, env, "check-ignore --stdin -z", stdin=name).status != 1

    return is_ignored


def tracks(path: Path, env: Mapping[str, str]) -> bool:
    return path.is_file() and bool(top(path.parent)) and path in texts(path.parent, "", [path], env)


def holds(path: Path, text: bytes, env: Mapping[str, str]) -> bool:
    """Whether git's index has this very text for the file, as it does after a checkout, merge or stash."""
    staged = texts(path.parent, "", [path], env).get(path)
    return staged is not None and staged.splitlines() == text.splitlines()


def texts(folder: Path, revision: str, wanted: Sequence[Path], env: Mapping[str, str]) -> dict[Path, bytes]:
    """The files' texts in a commit, or for "" in the index. A file that is not there is left out."""
    found, wanted = dict[Path, bytes](), [path for path in wanted if "\n" not in str(path)]
    for start in range(0, len(wanted), 200):  # a few at a time, so that the output stays under its limit
        some = wanted[start : start + 200]
        names = "".join(f"{revision}:./{paths.shown(path, folder)}\n" for path in some)
        printed = io.BytesIO(_ask(folder, env, "cat-file --batch", stdin=os.fsencode(names)).stdout)
        for path in some:
            if header := re.fullmatch(rb"\w+ (\w+) (\d+)\n", printed.readline()):
                text = printed.read(int(header[2]) + 1)[:-1]
                found |= {path: text} if header[1] == b"blob" else {}
    return found


def status(work_tree: Path, env: Mapping[str, str]) -> tuple[str, list[str]] | None:
    """The commit that is checked out, and the files that differ from it. It takes no lock."""
    form, scope = "--porcelain=v2 -z --branch --no-ahead-behind --no-renames", "-uall --ignore-submodules=all"
    if (said := _ask(work_tree, env, f"--no-optional-locks status {form} {scope}")).status:
        return None
    head, *rows = os.fsdecode(said.stdout).split("\0")[:-1]
    before_name = {"1": 8, "u": 10, "?": 1}  # how many fields each kind of row has before the name
    return head.split()[-1], [
        row.split(" ", before_name[row[0]])[-1] for row in rows if row[0] in before_name
    ]


def _own_dir(work_tree: Path) -> Path:
    return _pointer(usual := paths.joined(work_tree, ".git")) or usual


def size(work_tree: Path) -> int:
    """How many files the index lists, which its header says."""
    with contextlib.suppress(OSError), open(_own_dir(work_tree) / "index", "rb") as index:
        return int.from_bytes(index.read(12)[8:])
    return 0


def has_filters(work_tree: Path) -> bool:
    """Whether the repository's own config may name programs, which git runs when it compares a file."""
    configs = (_common_dir(work_tree) / "config", _own_dir(work_tree) / "config.worktree")
    return any(re.search(rb"(?i)\[\s*(?:filter|include)", files.peek(one) or b"") for one in configs)


def merge_times(work_tree: Path) -> list[int]:
    """When git last merged, reset or used the stash here, in ns. This shows it even where a script did."""
    marks = (
        _own_dir(work_tree) / "ORIG_HEAD",
        _own_dir(work_tree) / "SQUASH_MSG",
        _common_dir(work_tree) / "logs/refs",
    )
    return [stamp[2] for stamp in map(files.stamp, (*marks, marks[-1] / "stash")) if stamp]


def only_commits_since(work_tree: Path, old: str) -> bool:
    """Whether git's own record shows that HEAD has moved from there by `git commit` alone."""
    for row in reversed((files.peek(_own_dir(work_tree) / "logs/HEAD") or b"").splitlines()):
        if not row.partition(b"\t")[2].startswith(b"commit"):
            return False
        if row.startswith(old.encode() if old.isalnum() else b"0" * 40):
            return True
    return False


def changed_between(work_tree: Path, old: str, new: str, env: Mapping[str, str]) -> list[str]:
    """Before the first commit, `old` is no id."""
    asked = ["diff-tree -r -z --name-only", old, new] if old.isalnum() else ["ls-tree -r -z --name-only", new]
    return os.fsdecode(_ask(work_tree, env, *asked).stdout).split("\0")[:-1]


def stored(work_tree: Path, by_path: Mapping[Path, bytes], env: Mapping[str, str]) -> set[Path]:
    """The files whose text the repository holds already, under any name."""
    forms = [(path, form) for path, text in by_path.items() for form in {text, text.replace(b"\r\n", b"\n")}]
    blobs = [(path, b"blob %d\0%b" % (len(form), form)) for path, form in forms]
    ids = [(path, hashlib.new(kind, blob).hexdigest()) for path, blob in blobs for kind in ("sha1", "sha256")]
    asked = "".join(f"{one}\n" for _, one in ids).encode()
    rows = _ask(work_tree, env, "cat-file --batch-check", stdin=asked).stdout.splitlines() if ids else []
    return {path for (path, _), row in zip(ids, rows, strict=False) if b" blob " in row}


def stage(work_tree: Path, changed: Sequence[Path], env: Mapping[str, str]) -> str:
    """Put these files' present texts in the index. Gives what went wrong, or ""."""
    names = b"".join(os.fsencode(paths.shown(path, work_tree)) + b"\0" for path in changed)
    said = _ask(work_tree, env, "update-index -z --stdin", stdin=names)
    return said.output[:200] if said.status else ""


def alias(name: str, folder: Path, env: Mapping[str, str]) -> str:
    return _ask(folder, env, "config --get", f"alias.{name}").stdout.decode(errors="replace").strip()


def listing(folder: Path, env: Mapping[str, str]) -> list[str]:
    """The files below a folder that git does not ignore; without git, all but hidden and installed ones."""
    result = _ask(folder, env, "ls-files -z --cached --others --exclude-standard") if top(folder) else None
    if result and not result.status:
        return sorted(set(os.fsdecode(result.stdout).split("\0")[:-1]))
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [one for one in folders if not _NOT_SOURCE.fullmatch(one)]
        found += [paths.slashed(os.path.relpath(f"{parent}/{name}", folder)) for name in names]
    return sorted(found)
