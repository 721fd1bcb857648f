"""run: the Write rules, by hand."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from blade_hooks import hook
from blade_hooks.cli import logs, terminal, workspace
from blade_hooks.cli.terminal import WARN, bold
from blade_hooks.config import project
from blade_hooks.engine import authors, edits, events, plan
from blade_hooks.engine.effects import Journal
from blade_hooks.errors import Problem
from blade_hooks.model import FAILURES, WRITE, Action, Event, Outcome, Phase, Reply
from blade_hooks.server import client, control, launcher
from blade_hooks.server.kinds import kind_for
from blade_hooks.server.pool import Pool, with_fallback
from blade_hooks.system import files, git
from blade_hooks.system.process import Result
from blade_hooks.tools.launch import Job, run_cold

_FOR_EVERY_FILE = (plan.UNAPPROVED, plan.UNCHECKED, plan.PASSED_OVER)  # these reasons are shown once
_NO_RULE, _WOULD = "with no rule", "would change"


def run(given: Sequence[Path], check: bool) -> int:
    """Exit status 1 if a rule failed, left findings, or could not run for want of approval.

    With `check`, also if a file would change.
    """
    cwd, env = Path.cwd(), dict(os.environ)
    named = [Path(os.path.abspath(path)) for path in given]
    found = {  # each file, and whether it was named itself and not through its folder
        one: path == one
        for path in named
        for one in ([path / name for name in git.listing(path, env)] if path.is_dir() else [path])
        if one.is_file()
    }
    if check and (here := workspace.load()).off:  # A check that has run nothing must not pass.
        raise Problem(f"nothing was checked, as hooks are off: {here.off}")
    server = client.address(launcher.socket_base())
    pool, totals, heard = Pool(), Counter[str](), set[str]()

    def run_job(job: Job) -> Result:
        """A running server's workers are warm already. Our own pay off from the second file."""
        if not client.wanted() or not kind_for(job):
            return run_cold(job)
        own = pool.run if len(found) > 1 else run_cold
        return with_fallback(job, partial(control.run_job, server), own)

    raw, shared = {"hook_event_name": Phase.POST.value, "tool_name": WRITE}, hook.new_effects(env)
    event = Event("run", Phase.POST, cwd, tool=WRITE, by_hand=True, dry=check, raw=raw)
    edits.share_calls(event, [Action(WRITE, {"file_path": str(path)}) for path in found], shared)

    def work(path: Path) -> tuple[Path, Journal, Reply]:
        effects = hook.new_effects(env)._replace(run_job=run_job, found=shared.found)
        values = {"file_path": str(path)}
        if (text := files.peek(path)) is not None:
            values["content"] = authors.decoded(text)
        return path, effects.journal, events.handle(event._replace(actions=(Action(WRITE, values),)), effects)

    threads = ThreadPoolExecutor(min(8, os.cpu_count() or 2))
    try:
        for done, (path, journal, reply) in enumerate(threads.map(work, found), 1):
            terminal.clear_progress()
            _show(path, found[path], journal, reply, totals, heard, check)
            if len(found) > 1:
                terminal.progress(done, len(found))
    finally:
        terminal.clear_progress()
        threads.shutdown(cancel_futures=True)
        pool.close()
    if named != list(found) or len(found) != 1:
        counts = ", ".join(f"{totals[one]} {one}" for one in (*Outcome, _NO_RULE) if totals[one])
        counts = counts.replace(Outcome.CHANGED, _WOULD) if check else counts
        terminal.say(bold(f"{len(found)} files"), counts and f": {counts}")
    if totals[plan.PASSED_OVER] and not totals[Outcome.OK]:  # nothing has been checked
        return 1
    bad = (*FAILURES, Outcome.FINDINGS, plan.UNAPPROVED, plan.UNCHECKED, _WOULD)
    return int(any(totals[one] for one in bad))


def _show(
    path: Path,
    named: bool,
    journal: Journal,
    reply: Reply,
    totals: Counter[str],
    heard: set[str],
    check: bool,
) -> None:
    trace, unlogged = ("", "") if check else journal.write(lambda work: work())
    terminal.block(trace + unlogged, "", error=True)
    outcomes = [entry["outcome"] for entry in journal.entries]
    ranked = (*FAILURES, Outcome.FINDINGS, Outcome.CHANGED, Outcome.OK, Outcome.SKIPPED)
    totals[next((outcome for outcome in ranked if outcome in outcomes), _NO_RULE)] += 1
    for entry in journal.entries:
        reason = entry.get("reason", "")
        if reason in _FOR_EVERY_FILE:
            totals[reason] += 1
        if would_change := check and "diff" in entry:
            totals[_WOULD] += 1
        if entry["outcome"] == Outcome.ERROR or reason in _FOR_EVERY_FILE:
            shown = reason not in heard
            heard.add(reason)
        else:
            shown = named or entry["outcome"] not in (Outcome.OK, Outcome.SKIPPED)
        if shown:
            if check and entry["outcome"] == Outcome.CHANGED:
                entry["outcome"] = "differs"
            logs.line(entry | ({"reason": ""} if reply.for_model else {}), with_agent=False)
            terminal.block("" if reply.for_model else entry.get("output", ""))
            if would_change:
                logs.show_diff(journal.diffs[entry["diff"]]())
    terminal.block(reply.for_model, style=WARN)
    if named and not journal.entries:
        logs.line({"outcome": Outcome.SKIPPED, "file": str(path), "reason": _why_not(path)}, with_agent=False)


def _why_not(path: Path) -> str:
    found = project.load(project.roots(Path.cwd(), path)[0], os.environ)
    if reasons := [one.skip for one in plan.foreseen([found], Phase.POST, WRITE, path) if one.skip]:
        return reasons[0]
    return f"hooks are off: {found.off}" if found.off else "there is no Write rule"
