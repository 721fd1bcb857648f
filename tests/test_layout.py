"""The rules of docs/architecture.md."""

import ast
import graphlib
import re

from blade_hooks.server import client
from blade_hooks.system import limits
from tests.space import ROOT

LEVELS = [
    "__main__",
    "cli",
    "hook setup",
    "hosts server",
    "engine",
    "config",
    "tools scope",
    "shell results",
    "system",
    "model errors debug __init__",
]
SOURCES = {
    path.relative_to(ROOT / "blade_hooks"): path.read_text("utf-8")
    for path in (ROOT / "blade_hooks").rglob("*.py")
}


def level(part):
    return next((index for index, names in enumerate(LEVELS) if part in names.split()), len(LEVELS))


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    wrong = []
    for path, source in SOURCES.items():
        own = path.parts[0].removesuffix(".py")
        for name in imports(source):
            package, other, *_ = [*name.split("."), ""]
            if package == "blade_hooks" and other != own and level(other) <= level(own):
                wrong.append((str(path), name))
    assert wrong == []


def test_no_module_is_in_an_import_circle():
    names = {
        ".".join(("blade_hooks", *path.with_suffix("").parts)): source for path, source in SOURCES.items()
    }
    graph = {
        name: {m for one in imports(source) for m in (one, one.rpartition(".")[0])} & names.keys()
        for name, source in names.items()
    }
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()


def test_workers_import_nothing_of_ours():
    names = [name for path, source in SOURCES.items() if "workers" in path.parts for name in imports(source)]
    assert names and not any(name.startswith("blade_hooks") for name in names)


def test_one_place_starts_processes_and_one_prints():
    def users(pattern):
        return {
            path.as_posix()
            for path, source in SOURCES.items()
            if re.search(pattern, source) and "workers" not in path.parts
        }

    assert users(r"import subprocess|posix\.fork") == {
        f"{folder}/{system}_{name}.py"
        for folder, name in (("system", "process"), ("server", "transport"))
        for system in ("posix", "windows")
    }
    assert users(r"(?m)^\s*print\(|stream\.buffer") == {"cli/terminal.py"}


def test_the_client_reads_one_byte_past_the_payload_limit():
    assert client._LARGEST == limits.PAYLOAD + 1
