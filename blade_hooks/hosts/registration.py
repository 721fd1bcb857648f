"""Our entries in an agent's settings: how they are put in, recognised and taken out."""

import contextlib
from pathlib import Path
from typing import Any

from blade_hooks.errors import Problem
from blade_hooks.hosts import command
from blade_hooks.hosts.fields import Json, dig, hint
from blade_hooks.system import files, paths


def command_in(handler: Any) -> str:
    """The handler's command if it is ours, else ""."""
    line = hint(handler, "command") or hint(handler, "bash") or ""
    return line if command.is_ours(line) else ""


def is_ours(handler: Any) -> bool:
    return bool(command_in(handler))


def commands(table: Any) -> dict[str, str]:
    """Our first command for each event in the table that has one."""
    found: dict[str, str] = {}
    for event, entries in table.items() if isinstance(table, dict) else ():
        for entry in entries if isinstance(entries, list) else ():
            handlers = inner if isinstance(inner := dig(entry, "hooks"), list) else [entry]
            if line := next(filter(None, map(command_in, handlers)), None):
                found.setdefault(event, line)
    return found


def with_entries(settings: Json, keys: tuple[str, ...], entries: Json, path: Path) -> Json:
    """The settings with exactly these entries of ours for each event, in the table that `keys` lead to."""
    if keys:
        inner = settings.get(keys[0])
        if not isinstance(inner, dict | None):
            raise Problem(f'{path}: "{keys[0]}" is not an object. Make it one, or remove it.')
        return settings | {keys[0]: with_entries(inner or {}, keys[1:], entries, path)}
    table = without_entries(settings, ())
    for event, ours in entries.items():
        old, others = settings.get(event, []), table.get(event, [])
        if not isinstance(old, list):
            raise Problem(f'{path}: "{event}" is not a list of hooks. Make it one, or remove it.')
        # Ours keep their place, because Codex ties its trust in each hook to that hook's position.
        place = next((index for index, item in enumerate(old) if not _others([item])), len(others))
        table[event] = [*others[:place], *ours, *others[place:]]
    return table


def without_entries(settings: Json, keys: tuple[str, ...]) -> Json:
    """The settings without our entries, and without the containers that held nothing else."""
    kept = {}
    for key, old in settings.items():
        new = old
        if keys and key == keys[0] and isinstance(old, dict):
            new = without_entries(old, keys[1:])
        elif not keys and isinstance(old, list):
            new = _others(old)
        if new or new == old:
            kept[key] = new
    return kept


def _others(entries: list[Any]) -> list[Any]:
    kept = []
    for entry in entries:
        handlers = dig(entry, "hooks")
        if isinstance(handlers, list) and any(map(is_ours, handlers)):
            if rest := _others(handlers):
                kept.append(entry | {"hooks": rest})
        elif not is_ours(entry):
            kept.append(entry)
    return kept


def discard(path: Path, top: Path) -> None:
    """Remove an emptied file, unless it is a link, and the folders below `top` that held only it."""
    if not path.is_symlink():
        files.remove(path)
        with contextlib.suppress(OSError):
            while (path := path.parent) != top and paths.inside(path, top):
                path.rmdir()
