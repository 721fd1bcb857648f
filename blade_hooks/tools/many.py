"""One call of a known tool on copies of many files, and what it says of each."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from blade_hooks.results import Case, RuleResult
from blade_hooks.system import copies, files, paths, process
from blade_hooks.system.text import is_utf8
from blade_hooks.tools import output, routes
from blade_hooks.tools.launch import Form, Launch
from blade_hooks.tools.presets import Command

_PLAIN = re.compile(r"[A-Za-z0-9_.+ -]+")
_PLACE = re.compile(r"(.+?):\d+:")  # how a line about one finding begins


def form_for(command: Command, due: Form) -> Form:
    """The form that such a call can give. The whole one also serves for a file with no fault."""
    only_adds = command.stdin is not None and set(command.stdin) < set(command.layout or ())
    return Form.LAYOUT if due is Form.LAYOUT and only_adds else Form.ALL


def is_possible(launch: Launch) -> bool:
    """A flag that we do not know may hide a linter's findings, and an absolute pattern may miss a copy."""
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


def _flags(command: Command, due: Form) -> list[str]:
    """Those to add to the typed command."""
    whole, flags = command.stdin or (), list(command.many or ())
    if due is Form.ALL:  # One that only `check` has would make it report more than the command itself does.
        return [word for word in flags if word in whole or word not in (command.check or ())]
    if form_for(command, due) is Form.LAYOUT:  # The words that hold its fixes back on stdin do so here too.
        return [*(word for word in command.layout or () if word not in whole), *flags]
    return flags


def run(launch: Launch, deadline: float, due: Form, texts: Mapping[Path, bytes]) -> dict[Path, RuleResult]:
    """The results, in the form that `form_for` gives. Any file about which there is doubt is left out."""
    flags = (word for word in _flags(launch.command, due) if word not in launch.call.args)
    launch = launch._replace(added=(*launch.added, *flags))
    # We find a file in the output by its name, and some tools print an odd one in a form of their own.
    plain = (path for path in texts if _PLAIN.fullmatch(path.name) and str(path).isprintable())
    given = {path: texts[path] for path in plain if is_utf8(texts[path])}
    results, again = _on_copies(launch, deadline, given) if given else ({}, {})
    results |= _on_copies(launch, deadline, again)[0] if again else {}
    stale = {
        p: one.text for p, one in results.items() if routes.has_stale_lines(launch.command, texts[p], one)
    }
    second = _on_copies(launch, deadline, stale)[0] if stale else {}
    sound = {path: one for path, one in results.items() if path not in stale}
    return sound | {path: one for path, one in second.items() if one.text == stale[path]}


def _on_copies(
    launch: Launch, deadline: float, texts: Mapping[Path, bytes]
) -> tuple[dict[Path, RuleResult], dict[Path, bytes]]:
    """The results, and the texts that a call without the faulty files could still handle."""
    tool, statuses = launch.call.tool, launch.command.findings_status
    try:
        with copies.mirrored(texts, launch.top, tool.config_names) as mirror:
            copy_of, folder = (
                {one: copies.name_within(mirror, one) for one in texts},
                launch.folder_in(mirror),
            )
            exit = process.run(launch.on_copies(copy_of.values()), folder, launch.env, deadline)
            made = {path: files.peek(copy) or b"" for path, copy in copy_of.items()}
    except OSError:  # There is no room for the copies. A call on each file may need none.
        return {}, {}
    if exit.killed:
        return {}, {}
    listed, rest = _by_file(exit.output, copy_of if exit.status in statuses else {}, folder)
    results, named = {}, {path for path in texts if path.name in rest}
    for path, text in made.items():
        if path not in named and text.strip():
            lines = listed.get(path)
            if (
                result := _with_findings(launch, exit.status, lines, text)
                if lines
                else RuleResult(Case.DONE, text)
            ):
                results[path] = result._replace(exit=result.exit.without(mirror)) if lines else result
    if not exit.status or ((named or listed) and exit.status in statuses):
        return results, {}
    # After any other failure an unchanged file may not have been reached, and a fixed one may have findings.
    sure = {path: one for path, one in results.items() if one.text != texts[path] and not statuses}
    return sure, {path: texts[path] for path in results if named and path not in sure}


def _by_file(said: str, copy_of: Mapping[Path, str], folder: Path) -> tuple[dict[Path, list[str]], str]:
    """The lines that begin with a place in one of the copies, and the rest of the output."""
    by_name = {copy: path for path, copy in copy_of.items()}
    listed, rest = defaultdict(list), []
    for line in said.split("\n"):
        place = _PLACE.match(line)
        if path := place and by_name.get(os.path.normpath(os.path.join(folder, place[1]))):
            listed[path].append(line)
        else:
            rest.append(line)
    return listed, "\n".join(rest)


def _with_findings(launch: Launch, status: int, lines: list[str], text: bytes) -> RuleResult | None:
    """None unless each line is a finding. After a syntax error, the file gets a call of its own."""
    exit = process.Result(status, stderr="\n".join(lines).encode())
    result = output.from_lines(launch.call.tool, launch.command, exit, text)
    return result if result.case is Case.DONE and len(result.findings) == len(lines) else None
