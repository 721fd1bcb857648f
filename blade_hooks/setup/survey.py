"""Reading a project for traces of its tools. None of its code runs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from blade_hooks.system import files, git, limits, text
from blade_hooks.tools import toolconfig

# What lies in such a folder says nothing of the project's own habits.
_ASIDE = re.compile(
    r"""(?:^|/)(?:\.(?!(?:github|husky|circleci)/)[^/]+|node_modules|bower_components|site-packages|venv
    |_?vendor(?:ed)?|third[-_]?party|3rd[-_]?party|externals?|extern|deps|dist|target|tests?|spec|testdata
    |test[-_](?:data|cases|projects?)|(?:[^/]*[-_])?fixtures?_*|__tests__|examples?|samples?|demos?|templates?
    |template-[^/]+|presets|[^/]*\{\{[^/]*)/""",
    re.I | re.X,
)
_TASK_FILE = re.compile(
    r"""(?:^|/)(?:\.github/workflows/[^/]+|\.husky/[^/]+|\.circleci/config\.yml|\.gitlab-ci\.yml|(?:gnu)?makefile
    |\.?justfile|taskfile\.ya?ml|tox\.ini|\.?lefthook\.ya?ml|\.lintstagedrc[^/]*|\.pre-commit-config\.ya?ml
    |scripts?/(?:lint|format|fmt|check|test)(?:\.sh)?)$""",
    re.I | re.X,
)
_REQUIREMENTS = re.compile(r"(?:^|/)(?:requirements/[^/]+|[^/]*requirements[^/]*)\.(?:txt|in)$")
_DEPENDENCY_KEYS = {
    "package.json": ("devDependencies", "dependencies"),
    "composer.json": ("require-dev", "require"),
    "pyproject.toml": (
        *("project.dependencies", "project.optional-dependencies.*", "dependency-groups.*"),
        *("tool.uv.dev-dependencies", "tool.pdm.dev-dependencies.*", "tool.hatch.envs.*.dependencies"),
        *("tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group.*.dependencies"),
    ),
}
_DEPENDENCY_LINES = {
    "Pipfile": r"""^["']?([\w.-]+)["']? *=""",
    "go.mod": r"^(?:tool)?[ \t]+([\w.]+/\S+)[ \t\r]*$",
}
_GEM = r"""^\s*(?:gem|\w+\.add_development_dependency)[ (]+["']([\w-]+)"""
_TASK_KEYS = {
    "package.json": ("scripts", "lint-staged"),
    "composer.json": ("scripts",),
    "deno.json": ("tasks",),
    "pyproject.toml": (
        *("tool.hatch.envs.*.scripts", "tool.pdm.scripts", "tool.poe.tasks", "tool.taskipy.tasks"),
        "tool.pixi.tasks",
    ),
}
_YAML_FILES = (".pre-commit-config.yaml", ".golangci.yml", ".golangci.yaml")
_MERE_MENTION = r"--(?:profile|style)[ =]|\b(?:update|upgrade|outdated|remove|echo|grep|commit) [^\n;&|]*?"


class Survey:
    def __init__(self, root: Path, wanted: Collection[str]) -> None:
        """`wanted` holds the names of the files to note. For "*.suffix" that is the first such file."""
        self.root = root
        self.named: dict[str, list[PurePosixPath]] = defaultdict(list)
        self.dependencies: dict[str, list[PurePosixPath]] = defaultdict(list)  # the manifests that list each
        self.hooks: dict[str, list[tuple[PurePosixPath, str]]] = defaultdict(list)  # by id: folder, and why
        self.tasks: dict[str, str] = {}  # the commands that the project runs, by file
        self.unread: list[str] = []  # each file that could have named a tool, with its fault
        listing = (name for name in git.listing(root, os.environ) if not _ASIDE.search(name))
        for name in sorted(listing, key=lambda name: (name.count("/"), name)):
            base = name.rpartition("/")[2]
            suffix = f"*.{base.rpartition('.')[2]}"
            if base in wanted:
                self.named[base].append(PurePosixPath(name))
            telling = base in (*_DEPENDENCY_KEYS, *_YAML_FILES) or base in wanted or _is_requirements(name)
            if telling and (fault := toolconfig.fault(root / name)):
                self.unread.append(name.removesuffix(base) + fault)
            if suffix in wanted and suffix not in self.named:
                self.named[suffix].append(PurePosixPath(name))
            for dependency in _dependencies(root, name, base):
                self.dependencies[dependency.lower().replace("_", "-")].append(PurePosixPath(name))
            if commands := _tasks(root, name, base):
                self.tasks[name] = commands
            for hook, folder in _hooks(root / name) if "pre-commit" in base else ():
                if folder is not None:
                    covered = PurePosixPath(name).parent / folder
                    self.hooks[spaced(hook)].append((covered, f"{name} has the hook {hook}"))

    def caller(self, spelling: str) -> str | None:
        """Why we think that the project runs this."""
        words = re.split("[- ]", spelling)
        end = r"(?![\w-])" if " " in spelling else r"(?:@|[ \t]+[^\s=:])"
        pattern = rf"({_MERE_MENTION})?(?<![\w.-]){'[- ]'.join(map(re.escape, words))}{end}"
        for name, commands in self.tasks.items():
            if words[0] in commands and any(not found[1] for found in re.finditer(pattern, commands)):
                return f"{name} runs {spelling}"
        return None


def _text(path: Path) -> str:
    return (files.peek(path, limits.SETTINGS) or b"").decode("utf-8-sig", "replace")


def _values(path: Path, keys: Iterable[str]) -> Iterator[Any]:
    """The values at dotted keys, where one `*` stands for every key of a table."""
    for key in keys:
        before, star, after = key.partition(".*")
        found = toolconfig.value(path, before)
        if not star:
            yield found
        elif isinstance(found, Mapping):
            yield from (toolconfig.lookup(table, after.lstrip(".")) for table in found.values())


def _is_requirements(name: str) -> bool:
    return "requirements" in name and bool(_REQUIREMENTS.search(name))


def _dependencies(root: Path, name: str, base: str) -> Iterator[str]:
    if base in _DEPENDENCY_KEYS:
        for group in _values(root / name, _DEPENDENCY_KEYS[base]):
            entries = group if isinstance(group, list | Mapping) else ()
            yield from (re.split(r"(?!^)[^\w./-]", entry)[0] for entry in entries if isinstance(entry, str))
    elif base in _DEPENDENCY_LINES:
        yield from re.findall(_DEPENDENCY_LINES[base], _text(root / name), re.M)
    elif base == "Gemfile" or base.endswith(".gemspec"):
        yield from (f"gem:{gem}" for gem in re.findall(_GEM, _text(root / name), re.M))
    elif _is_requirements(name):
        for entry in re.split(r"\n(?=\w)", _text(root / name)):
            # A compiled list also holds what other packages pull in.
            if "# via" not in entry or re.search(r"#.*(?:-r |\()", entry):
                yield re.split(r"[^\w.-]", entry)[0]


def _tasks(root: Path, name: str, base: str) -> str:
    """The commands in a file. One that stands alone gets an argument, as `caller` looks for one."""
    if base in _TASK_KEYS:
        return "".join(f"{line} .\n" for line in text.strings(*_values(root / name, _TASK_KEYS[base])))
    if base.startswith(".golangci."):
        enabled = text.strings(*_values(root / name, ("formatters.enable", "linters.enable")))
        return "".join(f"{word} .\n" for word in enabled)
    if _TASK_FILE.search(name):
        source = _text(root / name)
        ids = "".join(f"{spaced(hook)} .\n" for hook, _ in _hooks(root / name))
        return ids + re.sub(r"(?m)(?:^|\s)#.*|^[ \t-]*(?:name|description|desc|id):.*", "", source)
    return ""


def _hooks(path: Path) -> Iterator[tuple[str, str | None]]:
    """The id of each hook in a pre-commit config, with the folder that it covers, if that can be told."""
    repos = toolconfig.value(path, "repos") if path.name.startswith(".pre-commit-config.") else None
    for hooks in (toolconfig.lookup(repo, "hooks") for repo in repos or ()):
        for hook in (one for one in hooks or () if isinstance(one, dict)):
            folder = re.match(r"\^?(\w[\w-]*(?:/[\w-]+)*)/", str(hook.get("files", "")))
            anywhere = not {"files", "entry"} & hook.keys()
            yield str(hook.get("id")), folder[1] if folder else "" if anywhere else None


def spaced(name: str) -> str:
    """Hook ids join a call's words with - or _."""
    return re.sub("[-_]", " ", name)
