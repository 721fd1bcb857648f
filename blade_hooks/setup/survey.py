"""Reading a project for traces of its tools. None of its code runs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from blade_hooks.setup import tasks, usage
from blade_hooks.system import git, paths
from blade_hooks.tools import presets, toolconfig

# What lies in such a folder says nothing of the project's own habits.
_ASIDE = re.compile(
    r"""(?:^|/)(?:\.(?!(?:github|husky|circleci)/)[^/]+|node_modules|bower_components|site-packages|venv
    |_?vendor(?:ed)?|third[-_]?party|3rd[-_]?party|externals?|extern|deps|dist|target|tests?|spec|testdata
    |test[-_](?:data|cases|projects?)|(?:[^/]*[-_])?fixtures?_*|__tests__|examples?|samples?|demos?|templates?
    |template-[^/]+|presets|[^/]*\{\{[^/]*)/""",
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


class Survey:
    def __init__(self, root: Path | None) -> None:
        """With no root, as for the user's own settings, it finds nothing."""
        catalogue = presets.load()
        tools = [*catalogue.tools.values(), *catalogue.checkers.values()]
        # The names of the files that are signs of a tool. Of a "*.suffix", only the first file is noted.
        wanted = {
            one.partition("#")[0].lstrip("!") for tool in tools for one in (*tool.configs, *tool.detect.files)
        }
        self.is_project = bool(root)
        self.root = root = root or paths.config_dir()
        self.named: dict[str, list[PurePosixPath]] = defaultdict(list)
        self.dependencies: dict[str, list[PurePosixPath]] = defaultdict(list)  # the manifests that list each
        self.tasks: list[tasks.Task] = []
        self.unread: dict[str, str] = {}  # the fault of each unreadable file that could have named a tool
        every = git.listing(root, os.environ) if self.is_project else []
        listing = (name for name in every if not _ASIDE.search(name))
        for name in sorted(listing, key=lambda name: (name.count("/"), name)):
            base = name.rpartition("/")[2]
            suffix = f"*.{base.rpartition('.')[2]}"
            if base in wanted:
                self.named[base].append(PurePosixPath(name))
            telling = (has_tasks := tasks.holds_tasks(name)) or base in wanted or _is_requirements(name)
            if telling and (fault := toolconfig.fault(root / name)):
                self.unread[name] = name.removesuffix(base) + fault
            elif has_tasks:
                try:
                    self.tasks += list(tasks.of(root, name))
                except tasks.Unreadable as cause:
                    self.unread[name] = f"{name}: {cause}. Correct it, or write its rules by hand."
            if suffix in wanted and suffix not in self.named:
                self.named[suffix].append(PurePosixPath(name))
            for dependency in _dependencies(root, name, base):
                self.dependencies[dependency.lower().replace("_", "-")].append(PurePosixPath(name))
        self.uses = [use for task in self.tasks for use in usage.in_task(task, tools, root)]


def _is_requirements(name: str) -> bool:
    return "requirements" in name and bool(_REQUIREMENTS.search(name))


def _dependencies(root: Path, name: str, base: str) -> Iterator[str]:
    if base in _DEPENDENCY_KEYS:
        for group in toolconfig.tables(root / name, _DEPENDENCY_KEYS[base]):
            entries = group if isinstance(group, list | Mapping) else ()
            yield from (re.split(r"(?!^)[^\w./-]", entry)[0] for entry in entries if isinstance(entry, str))
    elif base in _DEPENDENCY_LINES:
        yield from re.findall(_DEPENDENCY_LINES[base], tasks.read(root / name), re.M)
    elif base == "Gemfile" or base.endswith(".gemspec"):
        yield from (f"gem:{gem}" for gem in re.findall(_GEM, tasks.read(root / name), re.M))
    elif _is_requirements(name):
        for entry in re.split(r"\n(?=\w)", tasks.read(root / name)):
            # A compiled list also holds what other packages pull in.
            if "# via" not in entry or re.search(r"#.*(?:-r |\()", entry):
                yield re.split(r"[^\w.-]", entry)[0]
