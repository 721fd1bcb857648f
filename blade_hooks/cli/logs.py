"""log: what ran, as lines, as a live view or as figures."""

import contextlib
import fnmatch
import json
import math
import os
import re
import statistics
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from blade_hooks import debug
from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import BAD, DIM, GOOD, NOTE, WARN, Styled, bold, dim
from blade_hooks.model import FAILURES, Outcome
from blade_hooks.system import diffs, log, paths, text
from blade_hooks.system.log import Entry

FILE_WIDTH = 36
_STYLES = {Outcome.CHANGED: GOOD, Outcome.OK: "", Outcome.SKIPPED: DIM} | dict.fromkeys(FAILURES, BAD)


class Filter(NamedTuple):
    failed: bool = False
    tool: str | None = None
    file: str | None = None
    outcome: str | None = None
    diff: bool = False

    def passes(self, entry: Entry) -> bool:
        if "trace" in entry:
            return not any(self)
        outcome, file = entry.get("outcome"), str(entry.get("file", ""))
        called = f"{entry.get('tool')} {entry.get('agent_tool')} {entry.get('rule')}".lower()
        named = (
            not self.file or self.file.removeprefix("./") in file or fnmatch.fnmatch(file, f"*/{self.file}")
        )
        return (
            named
            and (not self.diff or "diff" in entry)
            and (not self.failed or outcome in (*FAILURES, Outcome.FINDINGS))
            and (not self.outcome or outcome == self.outcome)
            and (not self.tool or self.tool.lower() in re.findall(r"[\w.-]+", called))
        )


def _file(entry: Entry) -> str:
    return paths.shown(Path(entry["file"]), Path(os.getcwd())) if "file" in entry else ""


def failure(entry: Entry) -> str:
    """A failed entry in a sentence."""
    rule, file, reason = entry.get("rule"), _file(entry), entry.get("reason", "")
    return f"`{rule}`{file and ' on '}{file}: {reason}" if rule else str(reason)


def line(entry: Entry, with_agent: bool = True) -> None:
    lead = []
    with contextlib.suppress(ValueError, KeyError):
        lead = [dim(datetime.fromisoformat(entry["time"]).astimezone().strftime("%m-%d %H:%M:%S  "))]
    if "trace" in entry:
        terminal.say(*lead, dim(f"[{entry.get('topic')}] {entry['trace']}"))
        return
    outcome, file = entry.get("outcome", ""), text.one_line(_file(entry))
    file = file if len(file) <= FILE_WIDTH else "…" + file[1 - FILE_WIDTH :]
    took = f"{entry['duration_ms']:6.0f} ms" if "duration_ms" in entry else " " * 9
    terminal.say(
        *lead,
        Styled(f"{outcome:<8}", _STYLES.get(outcome, WARN)),
        f" {took}  ",
        f"{entry.get('host', ''):<8} {entry.get('tool', ''):<6} " if with_agent else "",
        f"{file:<{FILE_WIDTH}} ",
        Styled(str(entry.get("rule", "")), NOTE),
        dim(f"  {entry.get('reason', '')}"),
    )


def _print(entries: Iterable[Entry], as_json: bool, with_output: bool, with_diff: bool = False) -> None:
    for entry in entries:
        if as_json:
            terminal.verbatim(json.dumps(entry))
        else:
            line(entry)
            terminal.block(entry.get("output", "") if with_output else "")
            if with_diff:
                show_diff(diffs.load(entry["diff"]))


def show_diff(diff: bytes | None) -> None:
    shown = b"The diff is no longer kept." if diff is None else diff or b"Only the line ends differ."
    for row in shown.decode(errors="replace").split("\n"):
        terminal.block(row, style={"+": GOOD, "-": BAD}.get(row[:1], DIM))


def show(wanted: Filter, count: int | None, as_json: bool, follow: bool) -> None:
    if count is None and (follow or not as_json):
        count = 10 if follow else 50
    live = log.follow(with_trace=False)
    entries = list(islice(filter(wanted.passes, log.read(newest_first=True)), count))
    _print(reversed(entries), as_json, with_output=wanted.failed and not follow, with_diff=wanted.diff)
    if follow:
        with contextlib.suppress(KeyboardInterrupt):
            _print(filter(wanted.passes, live), as_json, with_output=False, with_diff=wanted.diff)
    elif not entries and not as_json and count != 0:
        empty = "The log is empty. To see why: blade-hooks doctor"
        terminal.say("Nothing in the log matches." if any(wanted) else empty)


def watch(wanted: str) -> None:
    topics, live = debug.topics(wanted), log.follow(with_trace=True)
    terminal.say(dim("Watching every hook. Stop with Ctrl-C."), error=True)
    with contextlib.suppress(KeyboardInterrupt):
        asked_for = (entry for entry in live if entry.get("topic", "hooks") in topics)
        _print(asked_for, as_json=False, with_output=False)


class _Row(NamedTuple):
    rule: str
    runs: int
    failures: int
    median_ms: float
    p95_ms: float


def stats(wanted: Filter, as_json: bool) -> None:
    by_rule: dict[str, list[Entry]] = {}
    for entry in filter(wanted.passes, log.read()):
        if "duration_ms" in entry and entry["outcome"] != Outcome.SKIPPED:
            by_rule.setdefault(entry["rule"], []).append(entry)
    rows = []
    for rule, entries in sorted(by_rule.items(), key=lambda pair: -len(pair[1])):
        times = sorted(entry["duration_ms"] for entry in entries)
        failures = sum(entry["outcome"] in FAILURES for entry in entries)
        p95 = times[math.ceil(len(times) * 0.95) - 1]
        rows.append(_Row(rule, len(times), failures, statistics.median(times), p95))
    if as_json:
        terminal.verbatim(json.dumps([row._asdict() for row in rows]))
        return
    terminal.say(bold(f"{'runs':>6} {'failures':>8} {'median':>9} {'p95':>9}  {'':20}  rule"))
    slowest = max([1, *(row.p95_ms for row in rows)])
    for rule, runs, failures, median, p95 in rows:
        bar = terminal.bar(median / slowest).ljust(len(terminal.bar(p95 / slowest)), "░")
        failed = Styled(f"{failures:>8}", BAD if failures else DIM)
        took = f" {median:6.0f} ms {p95:6.0f} ms  "
        terminal.say(f"{runs:>6} ", failed, took, Styled(f"{bar:20}", NOTE), f"  {rule}")
