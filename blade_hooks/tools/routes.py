"""Running a known tool on a text: through stdin where that gives the same bytes, else on a copy."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from blade_hooks.results import Case, RuleResult
from blade_hooks.system import copies, files, process
from blade_hooks.system.text import is_crlf, is_utf8
from blade_hooks.tools import output
from blade_hooks.tools.launch import Form, Job, Launch
from blade_hooks.tools.presets import Command

# How programs refuse a flag, as an older version of a tool does with one of ours.
_BAD_FLAG = re.compile(
    r"(?i)(unknown|unrecogni[sz]ed|unexpected|invalid|no such) (option|flag|argument)|flag provided but not"
    r"|is not expected in this context|invalid value '\w+' for '--"
)
RunJob = Callable[[Job], process.Result]
_GARBLED = "the file is not UTF-8, which the tool would garble"


def run(launch: Launch, deadline: float, run_job: RunJob, form: Form, text: bytes) -> RuleResult:
    result = _once(launch, deadline, run_job, form, text)
    if result.case is Case.SKIPPED and form is Form.ALL and launch.command.check:
        # It printed no text. If that is because its fixes left none, the text stays, and so do its findings.
        checked = _once(launch, deadline, run_job, Form.CHECK, text)
        return checked._replace(waiting=True) if checked.findings else result
    if has_stale_lines(launch.command, text, result):
        again = _once(launch, deadline, run_job, Form.CHECK if launch.command.check else form, result.text)
        holds = again.case is Case.DONE and again.text == result.text
        return result._replace(findings=again.findings) if holds else result
    return result


def has_stale_lines(command: Command, text: bytes, result: RuleResult) -> bool:
    """Whether the tool must look at its result again, to tell where the findings now stand."""
    return command.stale_lines and bool(result.findings) and result.text != text


def _once(launch: Launch, deadline: float, run_job: RunJob, form: Form, text: bytes) -> RuleResult:
    if launch.on_stdin(form):
        result = _on_stdin(launch, form, text, deadline, run_job)
        refused = result.case is Case.BROKEN and _BAD_FLAG.search(result.exit.output[:2000])
        if not refused and not (os.linesep != "\n" and _may_be_translated(launch, text, result.text)):
            return result
    return _on_copy(launch, form, text, deadline, run_job)


def _may_be_translated(launch: Launch, given: bytes, made: bytes) -> bool:
    """On Windows, Python and C put a CR before each LF that they print. A copy shows what the tool means."""
    added = any(ending in made and ending not in given for ending in (b"\r\n", b"\r\r\n"))
    return added and launch.call.tool.registry != "npm"


def _on_stdin(launch: Launch, form: Form, text: bytes, deadline: float, run_job: RunJob) -> RuleResult:
    tool, command = launch.call.tool, launch.command
    given, bom, crlf = text, b"", False
    if tool.plain_text:
        bom = codecs.BOM_UTF8 if text.startswith(codecs.BOM_UTF8) else b""
        crlf = is_crlf(text)
        given = text[len(bom) :].replace(b"\r\n", b"\n") if crlf else text[len(bom) :]
    exit = run_job(launch.job(form, given, deadline))
    worked = not exit.killed and exit.status in (0, *command.findings_status)
    if worked and command.report and (form is Form.CHECK or "text" in command.report):
        return output.from_report(tool, command, exit, text)
    if form is Form.CHECK:
        return output.from_lines(tool, command, exit, text)
    made, exit = exit.stdout, exit._replace(stdout=b"")
    if worked and given.strip() and not made.strip() and not exit.status:
        return output.skipped(tool, text)  # many tools print nothing for a file that they ignore
    if worked and given.strip() and made.strip():
        made = made.replace(os.linesep.encode(), b"\n") if tool.plain_text else made
        made = bom + (made.replace(b"\n", b"\r\n") if crlf else made)
        return _checked(output.from_lines(tool, command, exit, made), text)
    return output.from_lines(tool, command, exit, text)


def _on_copy(launch: Launch, form: Form, text: bytes, deadline: float, run_job: RunJob) -> RuleResult:
    tool, command = launch.call.tool, launch.command
    if not launch.on_copy(form, launch.path):
        return RuleResult(Case.DONE, text)
    with _job_on_copy(launch, form, text, deadline) as (job, mirror):
        exit = run_job(job).without(mirror)
        made = text if form is Form.CHECK else files.peek(copies.within(mirror, launch.path)) or b""
    if form is Form.CHECK and command.report and exit.status in (0, *command.findings_status):
        return output.from_report(tool, command, exit, text)
    return _checked(output.from_lines(tool, command, exit, made), text)


@contextmanager
def _job_on_copy(launch: Launch, form: Form, text: bytes, deadline: float) -> Iterator[tuple[Job, str]]:
    """Gives the job and its mirror."""
    tool = launch.call.tool._replace(cold_env={})
    with copies.mirrored({launch.path: text}, launch.top, tool.config_names) as mirror:
        argv = launch.for_mirror(mirror).on_copy(form, copies.within(mirror, launch.path)) or ()
        yield Job(tool, argv, launch.folder_in(mirror), launch.env, launch.path, b"", deadline), mirror


@contextmanager
def job_for(launch: Launch, form: Form, text: bytes, deadline: float) -> Iterator[Job]:
    """The job with which `run` would begin."""
    if launch.on_stdin(form):
        yield launch.job(form, text, deadline)
    else:
        with _job_on_copy(launch, form, text, deadline) as (job, _):
            yield job


def _checked(result: RuleResult, text: bytes) -> RuleResult:
    """The result, with the text that was given unless the tool's own can be used."""
    if result.case is Case.DONE and b"\xef\xbf\xbd" in result.text and not is_utf8(text):
        return RuleResult(Case.BROKEN, text, _GARBLED, process.Result(1))
    return result if result.case is Case.DONE else result._replace(text=text)
