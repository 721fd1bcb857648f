"""The end of init: a scratch file goes through the very command that the agents will run."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from blade_hooks.cli import logs, terminal
from blade_hooks.cli.terminal import BAD, DIM, GOOD, UNDER_ITEM, WARN
from blade_hooks.config.project import Project
from blade_hooks.engine import plan
from blade_hooks.errors import Problem
from blade_hooks.hosts import Host
from blade_hooks.model import FAILURES, WRITE, Outcome, Phase
from blade_hooks.scope import diff
from blade_hooks.server import launcher
from blade_hooks.system import files, log, paths, process
from blade_hooks.tools import calls
from blade_hooks.tools.presets import Sample


def try_out(project: Project, host: Host) -> None:
    if project.off:
        terminal.item(WARN, "not tried", f"Hooks are off: {project.off}")
        return
    for path, sample in _scratch_files(project):
        try:
            _try(project, host, path, sample)
        finally:
            files.remove(path)


def _scratch_files(project: Project) -> Iterator[tuple[Path, Sample]]:
    """One for each kind of file, in a folder where its rule applies."""
    tried: set[str] = set()
    rules = (
        rule for rule in project.rules if rule.phase is Phase.POST and rule.identity not in project.unapproved
    )
    pairs = [(rule, call) for rule in rules for call in calls.in_template(rule.template, project.catalogue)]
    for rule, (tool, *_) in sorted(pairs, key=lambda pair: "format" not in pair[1].tool.detect.jobs):
        name = f"scratch_{os.urandom(2).hex()}{''.join(Path(tool.sample.name).suffixes)}"
        named = (pattern.lstrip("/").partition("*")[0] for pattern in rule.fields.get("files", ()))
        for folder in [] if tool.name in tried else ["", "src", *named]:
            path = project.root / folder / name
            due = [one for one in plan.due_after(project, path, WRITE) if not one.rule.at_end]
            names = calls.names(call for step in due for call in step.calls)
            free = path.parent.is_dir() and not os.path.lexists(path)
            if free and paths.inside(paths.real(path), project.root) and tool.name in names:
                tried.update(names)
                yield path, tool.sample
                break


def _send(project: Project, host: Host, path: Path, text: str) -> float:
    files.write(path, text.encode())
    payload = json.dumps(host.sample(path, text, project.root)).encode()
    started = time.monotonic()
    result = process.run(
        launcher.command(host.name, host.command), project.root, os.environ, started + 120, payload
    )
    terminal.block(result.stderr.decode(errors="replace"), "", error=True)
    return (time.monotonic() - started) * 1000


def _try(project: Project, host: Host, path: Path, sample: Sample) -> None:
    took = _send(project, host, path, sample.messy)
    if any(step.has_waiting_fixes for step in plan.due_after(project, path, WRITE)):
        process.ask([sys.executable, "-Pm", "blade_hooks", "run", str(path)], project.root, os.environ)
    old, new = sample.messy.encode(), files.read(path) or b""
    entries = []
    with contextlib.suppress(Problem):
        entries = [one for one in islice(log.read(newest_first=True), 200) if one.get("file") == str(path)]
    failures = [entry for entry in entries if entry.get("outcome") in FAILURES]
    name = paths.shown(path, project.root)
    if old != new:
        again = 0 if failures else _send(project, host, path, sample.messy)
        warm = f", then {again:.0f} ms" if again and files.read(path) == new else ""
        terminal.item(GOOD, "tried", f"{name} was formatted in {took:.0f} ms{warm}")
        for piece in diff.between(old, new)[:3]:
            for sign, style, lines in ((b"- ", BAD, piece.old), (b"+ ", GOOD, piece.new)):
                shown = b"".join(sign + line for line in lines[:4])
                terminal.block(shown.decode(errors="replace"), UNDER_ITEM, style)
    elif not failures:
        usual = "its rules ran and changed nothing" if entries else "no rule ran. Run: blade-hooks doctor"
        why = next((entry["reason"] for entry in entries if entry.get("outcome") == Outcome.SKIPPED), usual)
        terminal.item(DIM if entries else WARN, "tried", f"{name} in {took:.0f} ms: {why}")
    for entry in {logs.failure(one): one for one in failures}.values():
        terminal.item(BAD, "tried", logs.failure(entry))
        terminal.block(entry.get("output", ""), UNDER_ITEM)
