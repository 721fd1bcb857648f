"""Answering one call from an agent. Whatever goes wrong here, the agent goes on and the log says why."""

import json
import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from blade_hooks import debug, hosts
from blade_hooks.engine import dispatch
from blade_hooks.engine.context import Context
from blade_hooks.engine.session import Session
from blade_hooks.errors import Problem, describe
from blade_hooks.model import Ending, Outcome
from blade_hooks.system import limits, text


def new_context(env: Mapping[str, str]) -> Context:
    return Context(env, hosts.AGENT_VARIABLES)


def respond(args: Sequence[str], cwd: str, payload: bytes, context: Context) -> tuple[str, str]:
    """The text for stdout and for stderr. Unknown arguments are passed over: a hook must not fail."""
    wanted, args = debug.take_flag(args)
    context.topics |= debug.topics(wanted)
    context.via = named = "".join(re.findall(r"--host[= ](\w+)", " ".join(args))[:1])
    host, event, outcome = hosts.identify({}, named), None, Outcome()
    try:
        if named and named not in hosts.HOSTS:
            context.trace(f"--host {named} is unknown, so the payload decides")
        document = _decode(payload)
        host = hosts.identify(document, named)
        event = host.parse(document, context.env, Path(cwd or "/"))
        outcome = dispatch.handle(event, context) if event else outcome
    except Exception as error:
        reason = describe(error)
        context.entries.append({"host": host.name, "outcome": Ending.ERROR, "reason": reason})
        outcome = Outcome(for_user=f"blade-hooks: {text.one_line(reason)}")
    trace, unlogged = context.write_log()
    if unlogged:
        trace += f"blade-hooks: {unlogged}\n"
        if not event or Session(event).first_time(unlogged):
            outcome = outcome._replace(for_user=f"{outcome.for_user}\nblade-hooks: {unlogged}".strip())
    if not event:  # nothing to answer to, in a dialect that we cannot know
        return "", trace + (outcome.for_user and f"{outcome.for_user}\n")
    return host.reply(event, outcome), trace


def _decode(payload: bytes) -> dict[str, Any]:
    if len(payload) > limits.PAYLOAD:
        limit = limits.describe(limits.PAYLOAD)
        raise Problem(f"the agent's payload is over the limit of {limit}, so no rule ran.")
    try:
        if isinstance(document := json.loads(payload.decode("utf-8-sig", "surrogateescape")), dict):
            return document
        cause = "a JSON object"
    except json.JSONDecodeError as error:
        cause = f"JSON ({error.msg} at character {error.pos})"
    except (ValueError, RecursionError):
        cause = "JSON (too deep)"
    raise Problem(f"the payload on stdin is not {cause}. `hook` is for agents; try: blade-hooks run")


def in_process(
    args: Sequence[str], cwd: str, payload: bytes, earlier: dict[str, Any], why: str
) -> tuple[str, str]:
    """Answer without a server. `earlier` is what one recorded before it failed."""
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that a running command is ended and undone
        signal.signal(number, lambda *_: sys.exit(0))
    context = new_context(dict(os.environ))
    context.earlier = earlier
    context.trace(f"running in-process: {why}", "server")
    return respond(args, cwd, payload, context)


def serve() -> None:
    from blade_hooks.server import daemon

    daemon.serve(new_context, respond)
