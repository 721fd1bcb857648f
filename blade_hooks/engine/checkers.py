"""Running a type checker, or the like, and keeping only the errors that are new in this turn."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from blade_hooks.engine.effects import Effects
from blade_hooks.engine.plan import Step
from blade_hooks.results import Case, Finding, RuleResult
from blade_hooks.scope import fixes
from blade_hooks.system import copies, files, paths, process, programs, text, treecopy
from blade_hooks.tools import launch, locate, output
from blade_hooks.tools.calls import Call
from blade_hooks.tools.launch import Launch

MOST_ERRORS = 30
Found = dict[Path, list[Finding]]


def run(step: Step, call: Call, changed: Mapping[Path, bytes], effects: Effects) -> RuleResult:
    """A failure whose output lists the new errors, if there are any."""
    deadline = min(time.monotonic() + step.rule.timeout / 1000, effects.deadline)
    # A checker needs the project's packages, so pre-commit's copy of it would not do.
    place = step.place._replace(folder=step.folder, source=step.rule.run)
    try:
        ready = launch.prepare(call, None, place, effects.tool_env(), for_project=True)
    except launch.Unavailable as problem:
        return RuleResult(Case.UNAVAILABLE, b"", str(problem))
    own = filter(os.path.isdir, locate.bin_folders(step.folder, step.root) if place.trusted else ())
    ready = ready._replace(
        env={**ready.env, "PATH": os.pathsep.join([*own, *programs.search_path(ready.env)])}
    )
    exit, now = _check(ready, "", deadline)
    if exit.cut_off == process.TIMED_OUT:
        return RuleResult(Case.TIMED_OUT, b"", step.rule.too_slow)
    old = _earlier(ready, changed, deadline) if (now or exit.status) and not exit.killed else {}
    if exit.killed or (exit.status and not now):
        # The checker has failed without naming a line. If it worked before the turn, the agent has broken it.
        case = Case.BROKEN if exit.killed or old is None else Case.FAILED
        return RuleResult(case, b"", exit.cut_off or exit.exited, exit)
    rows = [_row(paths.shown(path, step.root), one) for path, one in _new(old, now, changed)]
    if not rows:
        return RuleResult(Case.DONE, b"")
    reason = "found 1 new error" if len(rows) == 1 else f"found {len(rows)} new errors"
    if len(rows) > MOST_ERRORS:
        rows[MOST_ERRORS:] = [f"and {len(rows) - MOST_ERRORS} more"]
    return RuleResult(Case.FAILED, b"", reason, process.Result(1, "\n".join(rows).encode()))


def _row(name: str, finding: Finding) -> str:
    code = f"{finding.code}: " if finding.code else ""
    return text.one_line(f"{name}:{finding.line}: {code}{finding.message[:300]}")


def _check(ready: Launch, mirror: str, deadline: float) -> tuple[process.Result, Found]:
    folder, env = copies.within(mirror, ready.cwd), dict(ready.env)
    if mirror:
        # The copy must not share a build folder with the real project, nor import from that.
        env = {name: value for name, value in env.items() if not name.endswith(("_TARGET_DIR", "_CACHE_DIR"))}
        env["PYTHONPATH"] = os.pathsep.join(
            [*(str(copies.within(mirror, one)) for one in _editable(ready)), env.get("PYTHONPATH", "")]
        ).rstrip(os.pathsep)
    argv = [*ready.call.prefix, *ready.program.argv, *ready.call.args]
    end = argv.index("--") if "--" in argv else len(argv)
    extra = [] if {*(ready.command.check or ())[:1]} & {*argv} else ready.command.check or ()
    exit = process.run([*argv[:end], *extra, *argv[end:]], folder, env, deadline)
    exit, found = exit.without(mirror) if mirror else exit, defaultdict[Path, list[Finding]](list)
    for match in re.finditer(ready.command.finding, exit.output):
        # Some tools count paths from the top of a workspace.
        places = [paths.absolute(match["file"].strip(), one) for one in paths.upward(ready.cwd, ready.top)]
        path = next((one for one in places if paths.exists(copies.within(mirror, one))), places[0])
        if (finding := output.of_match(ready.call.tool, match, b"")) not in found[path]:
            found[path].append(finding)
    return exit, found


def _editable(ready: Launch) -> Iterator[Path]:
    """The project's folders that Python imports from because a package is installed in editable form."""
    for folder in (os.path.dirname(ready.program.argv[-1]), *programs.search_path(ready.env)[:5]):
        for record in (
            one for lib in ("lib/*", "Lib") for one in Path(folder).parent.glob(f"{lib}/site-packages/*.pth")
        ):
            named = map(Path, os.fsdecode(files.peek(record) or b"").splitlines())
            yield from (one for one in named if paths.inside(one, ready.top))


def _earlier(ready: Launch, changed: Mapping[Path, bytes], deadline: float) -> Found | None:
    """The errors in a copy of the project without the turn's changes. None if they cannot be had."""
    with treecopy.with_texts(ready.top, changed, ready.env, deadline) as mirror:
        exit, found = _check(ready, mirror, deadline) if mirror else (process.LATE, {})
    return None if exit.killed or (exit.status and not found) else found


def _new(old: Found | None, now: Found, changed: Mapping[Path, bytes]) -> list[tuple[Path, Finding]]:
    """The errors that the turn has caused. If `old` is unknown, all on the lines that it changed count."""
    # A file that has been moved takes its old errors with it.
    homeless = Counter(
        fixes.kind(one) for path, group in (old or {}).items() if not path.exists() for one in group
    )
    new = []
    for path, findings in now.items():
        after = files.peek(path) or b""
        case, earlier = (Case.BROKEN, []) if old is None else (Case.DONE, old.get(path, []))
        then = RuleResult(case, changed.get(path, after), findings=tuple(earlier))
        fresh = fixes.new_findings(then, RuleResult(Case.DONE, after, findings=tuple(findings)))
        for one in (finding for finding in findings if finding in fresh):
            homeless[fixes.kind(one)] -= 1
            if homeless[fixes.kind(one)] < 0:
                new.append((path, one))
    return new
