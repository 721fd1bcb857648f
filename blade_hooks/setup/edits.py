"""Changing settings files on the user's behalf. What the user wrote stays."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from blade_hooks.config import layers, schema
from blade_hooks.errors import Problem
from blade_hooks.model import EDIT, WRITE, Phase
from blade_hooks.system import files, jsonfile, paths
from blade_hooks.tools import calls, presets, toolconfig
from blade_hooks.tools.calls import Call

SCHEMA_FILE = "settings.schema.json"
Document = dict[str, Any]


def prepare(root: Path | None, layer: str) -> Path:
    """The path of a layer's file, or with no root the user's. A project's folder also gets a .gitignore."""
    path = layers.file_of(root, layer)
    if root:
        if not paths.inside(paths.real(path.parent), root):
            raise Problem(f"{path.parent} is a link that leads out of the project. Replace it with a folder.")
        if not os.path.lexists(ignore := path.parent / ".gitignore"):
            files.write(ignore, f"{layers.FILE_NAMES[layers.LOCAL]}\n".encode())
    return path


def write_schema(folder: Path) -> None:
    data = (json.dumps(schema.json_schema(), indent=2) + "\n").encode()
    # The values are compared and not the bytes, as the project's formatter may have laid the file out anew.
    if toolconfig.value(path := folder / SCHEMA_FILE, "") != json.loads(data) or path.is_symlink():
        files.remove(path)  # It may be a link that came with a clone, and we must not write through that.
        files.write(path, data)


def table(document: Document, key: str, path: Path) -> Document:
    key = schema.key_in(document, key)
    if document.get(key) is None:
        document[key] = {}
    if not isinstance(inner := document[key], dict):
        raise Problem(f'{path}: "{key}" must be an object, {{ }}.')
    return inner


def calls_in(item: Any) -> list[Call]:
    """The known tools that a rule calls, as it is written in a file."""
    try:
        return calls.mentioned(layers.make_rule(Phase.POST, "", "", item).template, presets.load())
    except Problem:
        return []


def linters(post: Document) -> list[Document]:
    """The rules that report findings on the agent's work, and do not yet send it back for them."""
    rules = (item for items in post.values() for item in layers.listed(items) if isinstance(item, dict))
    scoped = (rule for rule in rules if rule.get("scope") == "edited" and "block" not in rule)
    return [
        rule
        for rule in scoped
        if any(call.command and call.command.findings_status for call in calls_in(rule))
    ]


def _waits(item: Any) -> bool:
    return isinstance(item, dict) and str(item.get(schema.key_in(item, "when"))).lower() == "stop"


def _rank(item: Any) -> tuple[bool, bool, bool]:
    """Fixers go before formatters, and those before what only reports. The turn's end comes last."""
    found = calls_in(item)
    return (
        _waits(item),
        calls.only_report(found),
        any("format" in call.tool.jobs(call.command) for call in found),
    )


def add_rules(post: Document, wanted: Sequence[Document]) -> list[Document]:
    """Add each rule for Write and Edit, except where its tools are called already. Gives those added."""
    present = {
        (tool, call.tool.name, call.fixes)
        for key, items in post.items()
        for tool in (WRITE, EDIT)
        if {"*", tool.lower()} & set(layers.tools_of(key))
        for item in layers.listed(items)
        if not (isinstance(item, dict) and "from" in item)  # a project may make several calls of one tool
        for call in calls_in(item)
    }
    added: list[Document] = []
    done: set[object] = set()  # two presets may share a tool
    for rule in wanted:
        lacking: dict[str, list[str]] = {}
        for tool in (WRITE, EDIT):
            steps = []
            for step in [rule["run"]] if "from" in rule else rule["run"].split(" && "):
                called = any((tool, call.tool.name, call.fixes) in present for call in calls_in(step))
                if not called and (mark := (tool, repr(rule | {"run": step}))) not in done:
                    done.add(mark)
                    steps.append(step)
            if steps:
                lacking.setdefault(" && ".join(steps), []).append(tool)
        for run, tools in lacking.items():
            key = schema.key_in(post, "|".join(tools))
            items = post[key] = layers.listed(post.get(key))
            added.append(new := rule | {"run": run})
            items.insert(next((i for i, old in enumerate(items) if _rank(old) > _rank(new)), len(items)), new)
    return added


def move_borrowed(root: Path, layer: str, into: Document, path: Path) -> tuple[Path, Document] | None:
    """Copy map-form hooks from Blade's file of this layer. Gives that file, and what should remain in it."""
    source = root / layers.BORROWED_FOLDER / layers.FILE_NAMES[layer]
    if not any(one.path == source for one in layers.of_project(root)):
        return None
    document = jsonfile.load(source)
    ours = layers.in_map_form(document)
    hooks = table(into, "hooks", path)
    for key, value in ours.get("hooks", {}).items():
        if isinstance(value, dict):
            rules = table(hooks, key, path)
            for tool, items in value.items():
                there = layers.listed(rules.get(tool))
                new = [item for item in layers.listed(items) if item not in there]
                rules[tool] = [*new, *there] if there else items
        else:
            hooks.setdefault(schema.key_in(hooks, key), value)
        del document["hooks"][key]
    theirs = document.setdefault("hooks", {})
    if ours.get("disableAllHooks"):
        into[schema.key_in(into, "disableAllHooks")] = document.pop("disableAllHooks")
    if "debug" in ours:
        into.setdefault(schema.key_in(into, "debug"), ours["debug"])
    if any(isinstance(value, list) for value in theirs.values()):  # Blade's own hooks need "enabled" too
        theirs |= {key: ours["hooks"][key] for key in ["enabled"] if key in ours["hooks"]}
    elif not theirs:
        del document["hooks"]
    return source, document
