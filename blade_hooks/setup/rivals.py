"""Formatter hooks that an agent already has. Beside ours, both would run at once."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.hosts import HOSTS, events_after_calls, registration
from blade_hooks.setup import tasks
from blade_hooks.shell import syntax
from blade_hooks.system import jsonedit, jsonfile, paths
from blade_hooks.tools import precommit, presets


class Rival(NamedTuple):
    agent: str
    path: Path
    command: str
    tools: tuple[str, ...]  # the presets whose tools it runs
    does_more: bool  # it may do more than format, and removing it would lose that


def find(root: Path) -> list[Rival]:
    found: dict[object, Rival] = {}
    for host in HOSTS.values():
        after = {name.lower() for name in events_after_calls(host)}
        for path in (one for one in host.layers(root) if one.suffix == ".json"):
            with contextlib.suppress(Problem):  # registering with the agent reports a file that is faulty
                for command in _commands(jsonfile.load(path), after):
                    if tools := _tools_in(command, root):
                        rival = Rival(host.title, path, command, tools, _does_more(command, root))
                        found.setdefault((path, command), rival)
    return list(found.values())


def _commands(node: Any, events: set[str], within: bool = False) -> Iterator[str]:
    if within and isinstance(node, dict) and not registration.is_ours(node):
        yield from (node[key] for key in ("command", "bash") if isinstance(node.get(key), str))
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield from _commands(
            child, events, within or (str(key).lower() in events and isinstance(child, list))
        )


def _scripts(command: str, root: Path) -> dict[str, str]:
    """The texts of the project's scripts that a command names."""
    named = re.findall(r"[\w./-]+\.(?:sh|py|[cm]?[jt]s|ps1)\b", re.sub(r"\$\{?\w+\}?", "", command))
    found = (root / name.lstrip("/") for name in named)
    return {
        path.name: tasks.read(path)
        for path in found
        if path.is_file() and paths.inside(paths.real(path), root)
    }


def _does_more(command: str, root: Path) -> bool:
    """Whether it runs anything but known tools, its own shell scripts, and what reads the payload."""
    shell = {name: said for name, said in _scripts(command, root).items() if name.endswith(".sh")}
    for node in syntax.commands(syntax.parse("\n".join([command, *shell.values()]).encode())):
        words = [syntax.text(word).strip("\"'") for word in syntax.words(node)]
        name, *args = presets.without_runner(tuple(words[syntax.unwrapped(list(words)) :])) or [""]
        name = syntax.program(args[0] if name in ("sh", "bash") and args else name)
        known = (*syntax.BUILTINS, *shell, *presets.load().programs, "jq", "")
        if name not in known and not syntax.READERS.fullmatch(name):
            return True
    return False


def _tools_in(command: str, root: Path) -> tuple[str, ...]:
    """The formatters that are named in the command, or in a script of the project that it calls."""
    said = "\n".join([command, *_scripts(command, root).values()])
    # A comment is no call, and the value of --profile may be another tool's name.
    said = re.sub(r"""["',]+ *""", " ", re.sub(r"(?m)^\s*(?:#|//).*|--profile[ =]\w+", "", said))
    writers = (
        (tool, one) for tool in presets.load().tools.values() for one in tool.commands if one.kind != "check"
    )
    named = (
        tool.name
        for tool, one in writers
        for spelling in precommit.spellings(tool, one)[
            : 1 if len(presets.load().by_program[tool.program]) > 1 else None
        ]
        if re.search(rf"(?<![\w.-]){re.escape(spelling)}(?:@\S+)?(?:\s|$)", said)
    )
    return tuple(dict.fromkeys(named))


def remove(rival: Rival) -> None:
    """Take the hook out of the agent's settings, with any group that held nothing else."""

    def without(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: without(value) for key, value in node.items()}
        if not isinstance(node, list):
            return node
        rest = ((one, without(one)) for one in node if not _is_handler(one, rival.command))
        return [
            new for old, new in rest if not (isinstance(new, dict) and old.get("hooks") and not new["hooks"])
        ]

    jsonedit.save(rival.path, without(jsonfile.load(rival.path)))


def _is_handler(item: Any, command: str) -> bool:
    return isinstance(item, dict) and command in (item.get("command"), item.get("bash"))
