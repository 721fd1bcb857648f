"""Reading what a known tool printed."""

import codecs
import json
import re
from collections.abc import Callable
from typing import NamedTuple

from blade_hooks.engine.context import Job
from blade_hooks.scope import diff
from blade_hooks.system import process
from blade_hooks.tools.presets import Command, Tool

_GARBLED = process.Result(1, stderr=b"the file is not UTF-8, which the tool would garble")


class Finding(NamedTuple):
    tool: str
    line: int  # from 1, in `text`
    code: str
    message: str
    text: bytes
    fatal: bool = False  # a syntax error


class Answer(NamedTuple):
    result: process.Result  # without the text
    text: bytes  # the file after the call
    findings: tuple[Finding, ...] = ()
    skipped: bool = False
    done: bool = True  # it did its work, though findings may remain


def filtered(job: Job, command: Command, run: Callable[[Job], process.Result]) -> Answer:
    """Pass the job's text through its tool."""
    given, bom, crlf = job.text, b"", False
    if job.tool.plain_text:
        bom = codecs.BOM_UTF8 if given.startswith(codecs.BOM_UTF8) else b""
        crlf = diff.is_crlf(given)
        given = given[len(bom) :].replace(b"\r\n", b"\n") if crlf else given[len(bom) :]
    result = run(job._replace(text=given))
    remarks = result if command.report else result._replace(stdout=b"")
    if result.killed:
        return Answer(result._replace(stdout=b""), job.text, done=False)
    if command.skipped and re.search(command.skipped, remarks.output):
        return Answer(process.Result(0), job.text, skipped=True)
    if command.report and (result.status == 0 or result.status in command.findings_status):
        return _from_report(job, command, result)
    if result.status != 0 and result.status not in command.findings_status:
        return in_place(job.tool, command, remarks, job.text)
    text = result.stdout
    if not given.strip() or (result.status and not text.strip()):
        text = job.text
    elif not text.strip():  # how many tools answer for a file that they ignore
        return Answer(process.Result(0), job.text, skipped=True)
    elif b"\xef\xbf\xbd" in text and not _is_utf8(given):
        return Answer(_GARBLED, job.text, done=False)
    else:
        text = bom + (text.replace(b"\n", b"\r\n") if crlf else text)
    return in_place(job.tool, command, remarks, text)


def _is_utf8(text: bytes) -> bool:
    return text.decode(errors="replace").encode() == text


def in_place(tool: Tool, command: Command, result: process.Result, text: bytes) -> Answer:
    """What the output says about `text`, the file as the tool left it."""
    if any(one.skipped and re.search(one.skipped, result.output) for one in tool.commands):
        return Answer(process.Result(0), text, skipped=True)
    if result.status == 0 or result.killed:
        return Answer(result, text, done=result.status == 0 and not result.cut_off)
    output = result.output[:200_000]
    done = result.status in command.findings_status
    fatal = re.search(command.syntax_error, output) if not done or "?P<code>" in command.finding else None
    if fatal and (not done or command.syntax_error != Command("").syntax_error):
        found = [fatal]
    else:
        fatal, found = None, list(re.finditer(command.finding, output)) if done else []
    rows = ((int(one["line"]), one.groupdict().get("code") or "", one["message"].strip()) for one in found)
    findings = tuple(Finding(tool.name, *row, text, bool(fatal)) for row in rows)
    return Answer(result, text, findings, done=done and bool(found))


def _from_report(job: Job, command: Command, result: process.Result) -> Answer:
    keys = command.report
    try:
        report = (json.loads(result.stdout.rstrip().rpartition(b"\n")[2]) or [{}])[0]
    except (ValueError, KeyError, TypeError):  # the report is the last line, after whatever a config logs
        return Answer(result._replace(status=result.status or 1, stdout=b""), job.text, done=False)
    text = job.text
    if report.get(keys["text"], "").strip() and _is_utf8(text):
        text = report[keys["text"]].encode(errors="replace")
    findings = []
    for one in report.get(keys["findings"], ()):
        line, code, message, fatal = (one.get(keys.get(key)) for key in ("line", "code", "message", "fatal"))
        findings.append(Finding(job.tool.name, line or 1, code or "", message or "", text, bool(fatal)))
    return Answer(result._replace(stdout=b""), text, tuple(findings))
