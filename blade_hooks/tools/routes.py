"""Running a known tool on a text: through stdin where that gives the same bytes, else on a copy."""

import codecs
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from blade_hooks.results import Case, RuleResult
from blade_hooks.system import copies, files, paths, process
from blade_hooks.system.text import is_crlf
from blade_hooks.tools import output
from blade_hooks.tools.launch import Form, Job, Launch
from blade_hooks.tools.presets import Command

# How programs refuse a flag, as an older version of a tool does with one of ours.
_BAD_FLAG = re.compile(
    r"(?i)(unknown|unrecogni[sz]ed|unexpected|invalid|no such) (option|flag|argument)|flag provided but not"
    r"|is not expected in this context"
)
_PLAIN = re.compile(r"[A-Za-z0-9_.+ -]+")
RunJob = Callable[[Job], process.Result]
_GARBLED = "the file is not UTF-8, which the tool would garble"


def run(launch: Launch, deadline: float, run_job: RunJob, form: Form, text: bytes) -> RuleResult:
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
        argv = launch.on_copy(form, copies.within(mirror, launch.path)) or ()
        yield Job(tool, argv, launch.folder_in(mirror), launch.env, launch.path, b"", deadline), mirror


@contextmanager
def job_for(launch: Launch, form: Form, text: bytes, deadline: float) -> Iterator[Job]:
    """The job with which `run` would begin."""
    if launch.on_stdin(form):
        yield launch.job(form, text, deadline)
    else:
        with _job_on_copy(launch, form, text, deadline) as (job, _):
            yield job


def form_for_many(command: Command, due: Form) -> Form:
    """The form that one call on many files can give. The whole one also answers for a file with no fault."""
    only_adds = command.stdin is not None and set(command.stdin) < set(command.layout or ())
    return Form.LAYOUT if due is Form.LAYOUT and only_adds else Form.ALL


def takes_many(launch: Launch) -> bool:
    """A flag that we do not know may hide a linter's findings, and an absolute pattern would miss a copy."""
    command, tool = launch.command, launch.call.tool
    if command.many is None or (command.findings_status and launch.call.has_unlisted_flags):
        return False
    own = (paths.home() / ".config" / tool.program / name for name in tool.config_names)
    given = (word.rpartition("=")[2] for word in launch.call.options)
    configs = [*([launch.config] if launch.config else own), *(launch.cwd / word for word in given)]
    absolute = re.compile(
        rf"""["'](?:~/|\$\{{?[A-Z]|{re.escape(paths.slashed(Path(*launch.top.parts[:2])))})"""
    )
    texts = [os.fsdecode(text) for text in copies.with_those_named(configs).values() if text]
    return not any(map(absolute.search, [repr(launch.call.options).replace("=", "'"), *texts]))


def run_on_many(
    launch: Launch, deadline: float, form: Form, texts: Mapping[Path, bytes]
) -> dict[Path, bytes]:
    """What one call makes of copies of these files. Any file about which there is doubt is left out."""
    if form is Form.LAYOUT:  # the words that hold its fixes back on stdin do so in the typed command too
        holding = (word for word in launch.command.layout or () if word not in (launch.command.stdin or ()))
        launch = launch._replace(added=(*launch.added, *holding))
    made, again = _on_copies(launch, deadline, texts)
    return made | (_on_copies(launch, deadline, again)[0] if again else {})


def _on_copies(
    launch: Launch, deadline: float, texts: Mapping[Path, bytes]
) -> tuple[dict[Path, bytes], dict[Path, bytes]]:
    """What the call has made, and the texts that a call without the faulty files could still answer."""
    with copies.mirrored(texts, launch.top, launch.call.tool.config_names) as mirror:
        copy_of = {path: copies.within(mirror, path) for path in texts}
        exit = process.run(launch.on_copies(copy_of.values()), launch.folder_in(mirror), launch.env, deadline)
        made = {path: files.peek(copy) or b"" for path, copy in copy_of.items()}
    if exit.killed:
        return {}, {}
    said, statuses = exit.output, launch.command.findings_status
    named = {path for path in texts if path.name in said}
    # Some tools print a name that is not plain in a form of their own.
    plain = (path for path in texts if path not in named and _PLAIN.fullmatch(path.name))
    made = {path: made[path] for path in plain if made[path].strip() and output.is_utf8(texts[path])}
    if not exit.status or (named and exit.status in statuses):
        return made, {}
    # After any other failure an unchanged file may not have been reached, and a fixed one may have findings.
    sure = {path: text for path, text in made.items() if text != texts[path] and not statuses}
    return sure, {path: texts[path] for path in made if named and path not in sure}


def _checked(result: RuleResult, text: bytes) -> RuleResult:
    """The result, with the text that was given unless the tool's own can be used."""
    if result.case is Case.DONE and b"\xef\xbf\xbd" in result.text and not output.is_utf8(text):
        return RuleResult(Case.BROKEN, text, _GARBLED, process.Result(1))
    return result if result.case is Case.DONE else result._replace(text=text)
