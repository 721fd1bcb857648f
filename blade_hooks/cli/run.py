"""run: the Write rules, by hand."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from blade_hooks import hook
from blade_hooks.cli import logs, terminal
from blade_hooks.cli.terminal import WARN, bold
from blade_hooks.config import project
from blade_hooks.engine import dispatch, earlier, plan
from blade_hooks.engine.context import Context, Job, run_cold
from blade_hooks.model import FAILURES, WRITE, Action, Ending, Event, Outcome, Phase
from blade_hooks.server import client, control, launcher
from blade_hooks.server.pool import Pool
from blade_hooks.system import files, git
from blade_hooks.system.process import Result

_NO_RULE = "with no rule"


def run(given: Sequence[Path]) -> int:
    """Exit status 1 if a rule failed, left findings, or could not run for want of approval."""
    cwd, env = Path.cwd(), dict(os.environ)
    named = [Path(os.path.abspath(path)) for path in given]
    found = {
        one: path == one
        for path in named
        for one in ([path / name for name in git.listing(path, env)] if path.is_dir() else [path])
        if one.is_file()
    }
    server = client.address(launcher.socket_base())
    pool, totals, heard = Pool(), Counter[str](), set[str]()

    def run_job(context: Context, job: Job) -> Result:
        """A running server's workers are warm already. Our own pay off from the second file."""
        if not job.tool.worker or not client.wanted():
            return run_cold(job)
        own = partial(pool.run, context) if len(found) > 1 else run_cold
        return control.run_job(server, job) or own(job)

    def work(path: Path) -> tuple[Path, Context, Outcome]:
        context = hook.new_context(env)
        context.run_job = partial(run_job, context)
        values, raw = {"file_path": str(path)}, {"hook_event_name": Phase.POST.value, "tool_name": WRITE}
        if (text := files.peek(path)) is not None:
            values["content"] = earlier.decoded(text)
        actions = (Action(WRITE, values),)
        event = Event("run", Phase.POST, cwd, tool=WRITE, actions=actions, by_hand=True, raw=raw)
        return path, context, dispatch.handle(event, context)

    threads = ThreadPoolExecutor(min(8, os.cpu_count() or 2))
    try:
        for done, (path, context, outcome) in enumerate(threads.map(work, found), 1):
            terminal.progress(0, 0)
            _show(path, found[path], context, outcome, totals, heard)
            terminal.progress(done, len(found) if len(found) > 1 else 0)
    finally:
        terminal.progress(0, 0)
        threads.shutdown(cancel_futures=True)
        pool.close()
    if named != list(found) or len(found) != 1:
        counts = ", ".join(f"{totals[ending]} {ending}" for ending in (*Ending, _NO_RULE) if totals[ending])
        terminal.say(bold(f"{len(found)} files"), counts and f": {counts}")
    return int(any(totals[bad] for bad in (*FAILURES, Ending.FINDINGS, plan.UNAPPROVED)))


def _show(
    path: Path, named: bool, context: Context, outcome: Outcome, totals: Counter[str], heard: set[str]
) -> None:
    trace, unlogged = context.write_log()
    terminal.block(trace + unlogged, "", error=True)
    endings = [entry["outcome"] for entry in context.entries]
    ranked = (*FAILURES, Ending.FINDINGS, Ending.CHANGED, Ending.OK, Ending.SKIPPED)
    totals[next((ending for ending in ranked if ending in endings), _NO_RULE)] += 1
    for entry in context.entries:
        reason = entry.get("reason", "")
        totals[plan.UNAPPROVED] += reason == plan.UNAPPROVED
        if entry["outcome"] == Ending.ERROR or reason == plan.UNAPPROVED:  # the same for every file
            shown = reason not in heard
            heard.add(reason)
        else:
            shown = named or entry["outcome"] not in (Ending.OK, Ending.SKIPPED)
        if shown:
            logs.line(entry | ({"reason": ""} if outcome.for_model else {}), with_agent=False)
            terminal.block("" if outcome.for_model else entry.get("output", ""))
    terminal.block(outcome.for_model, style=WARN)
    if named and not context.entries:
        logs.line({"outcome": Ending.SKIPPED, "file": str(path), "reason": _why_not(path)}, with_agent=False)


def _why_not(path: Path) -> str:
    found = project.load(project.roots(Path.cwd(), path)[0], os.environ)
    reasons = [one.skip for one in plan.foreseen([found], Phase.POST, WRITE, path) if one.skip]
    return reasons[0] if reasons else f"hooks are off: {found.off}" if found.off else "there is no Write rule"
