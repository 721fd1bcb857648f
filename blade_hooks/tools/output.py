"""Reading what a known tool printed."""

import bisect
import codecs
import json
import re
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any

from blade_hooks.results import Case, Finding, RuleResult
from blade_hooks.system import process
from blade_hooks.system.text import is_utf8
from blade_hooks.tools import toolconfig
from blade_hooks.tools.presets import Command, Tool

# Java prints so many of these after an exception's message that the end of the output no longer holds it.
_STACK_FRAME = re.compile(rb"(?m)^\t+(?:at \S+\(.*\)|\.\.\. \d+ more)\r?$\n?")


def from_lines(tool: Tool, command: Command, exit: process.Result, text: bytes) -> RuleResult:
    """What the tool's messages say about `text`, the file as the tool left it."""
    exit = exit._replace(stderr=_STACK_FRAME.sub(b"", exit.stderr))
    output = exit.output[:200_000]
    if exit.killed:
        return RuleResult(Case.BROKEN, text, exit=exit)
    if any(one.skipped and re.search(one.skipped, output) for one in tool.commands):
        return skipped(tool, text)
    if command.changed and re.search(command.changed, output):
        exit = exit._replace(status=0)
    # A linter has one status for findings and syntax errors, and some tools exit with 0 after one. There,
    # only the preset's own pattern tells them apart.
    linted = exit.status in (0, *command.findings_status)
    usual = command.syntax_error == Command("").syntax_error
    fatal = None if linted and usual else re.search(command.syntax_error, output)
    warns = command.kind == "check" or 0 in command.findings_status  # it may exit with 0 after warnings
    if exit.status == 0 and not fatal and not warns:
        return RuleResult(Case.DONE, text, exit=exit)
    found = [fatal] if fatal else re.finditer(command.finding, output) if linted else []
    findings = tuple(of_match(tool, one, text) for one in found)
    case = Case.SYNTAX_ERROR if fatal else Case.DONE if findings or not exit.status else Case.BROKEN
    return RuleResult(case, text, exit=exit, findings=findings)


def of_match(tool: Tool, found: re.Match[str], text: bytes) -> Finding:
    said = {name: value for name, value in found.groupdict().items() if value}
    line, cell = int(said.get("line", 1)), int(said.get("cell", 0))
    return Finding(tool.name, line, said.get("code", ""), said.get("message", "").strip(), text, cell=cell)


def skipped(tool: Tool, text: bytes) -> RuleResult:
    return RuleResult(Case.SKIPPED, text, f"{tool.name} leaves this file alone")


def from_report(tool: Tool, command: Command, exit: process.Result, text: bytes) -> RuleResult:
    """The same for a tool that prints JSON. The preset's `report` says where each value is."""

    def read(table: object, name: str) -> Any:
        return toolconfig.lookup(table, command.report[name]) if name in command.report else None

    if command.skipped and re.search(command.skipped, exit.output):
        return skipped(tool, text)
    try:  # a config that is a program may log lines of its own before the report
        report = json.loads(exit.stdout[exit.stdout.rfind(b"\n[") + 1 :])
    except ValueError:
        return from_lines(tool, command, exit._replace(status=exit.status or 1, stdout=b""), text)
    exit, readable = exit._replace(stdout=b""), is_utf8(text)
    if readable and (made := read(report, "text")) is not None:
        if text.strip() and not made.strip():
            return skipped(tool, text)
        text = made.encode(errors="replace") if made.strip() else text
    findings, offsets = [], _Offsets(text)
    for one in read(report, "findings") or ():
        line, code, message = read(one, "line") or 1, read(one, "code") or "", read(one, "message") or ""
        column = (_matches(one, command.report.get("lasting")) and read(one, "column")) or 0
        finding = Finding(tool.name, line, code, message, text, cell=read(one, "cell") or 0, column=column)
        # With no line, it is not the text that is wrong: ESLint says so of a file that no tsconfig lists.
        if _matches(one, command.report.get("fatal")) and read(one, "line"):
            return RuleResult(Case.SYNTAX_ERROR, text, exit=exit, findings=(finding,))
        usable = readable and not finding.cell and not _matches(one, command.report.get("unsafe"))
        edits, fix = read(one, "edits") if usable else None, []
        for edit in edits if isinstance(edits, list) else [edits] if edits else []:
            start, end = (offsets.of(read(edit, name)) for name in ("start", "end"))
            fix.append((start, end, (read(edit, "content") or "").encode()))
        findings.append(finding._replace(fix=tuple(fix)))
    return RuleResult(Case.DONE, text, exit=exit, findings=tuple(findings))


def _matches(finding: object, test: str | None) -> bool:
    """`test` is a path whose value must be true, or "path=PATTERN" for one whose value must match."""
    path, _, pattern = (test or "").partition("=")
    value = toolconfig.lookup(finding, path) if path else None
    return bool(re.fullmatch(pattern, str(value or "")) if pattern else value)


class _Offsets:
    """Turns a tool's positions into offsets in bytes. Tools do not count a BOM."""

    def __init__(self, text: bytes) -> None:
        self.start = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
        self.text = text[self.start :]

    @cached_property
    def _lines(self) -> tuple[list[bytes], list[int]]:
        """The lines, and the byte at which each starts."""
        lines = [*self.text.splitlines(keepends=True), b""]
        return lines, list(accumulate(map(len, lines), initial=self.start))

    @cached_property
    def _units(self) -> list[int]:
        """The UTF-16 unit at which each line starts."""
        sizes = (len(line.decode().encode("utf-16-le")) // 2 for line in self._lines[0][:-1])
        return list(accumulate(sizes, initial=0))

    def of(self, position: int | Mapping[str, int]) -> int:
        """`position` counts UTF-16 units from 0, or is a row and a column in characters, both from 1."""
        lines, starts = self._lines
        if isinstance(position, int):
            row = bisect.bisect_right(units := self._units, position) - 1
            start = lines[row].decode().encode("utf-16-le")[: 2 * (position - units[row])].decode("utf-16-le")
        else:
            start = lines[row := position["row"] - 1].decode()[: position["column"] - 1]
        return starts[row] + len(start.encode())
