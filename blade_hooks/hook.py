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
from blade_hooks.engine import events
from blade_hooks.engine.effects import Effects
from blade_hooks.engine.session import Session
from blade_hooks.errors import Problem, describe
from blade_hooks.model import Outcome, Reply
from blade_hooks.server import client
from blade_hooks.system import limits, process, text


def new_effects(env: Mapping[str, str]) -> Effects:
    return Effects.of(env, hosts.AGENT_VARIABLES)


def respond(args: Sequence[str], cwd: str, payload: bytes, effects: Effects) -> tuple[str, str]:
    """The text for stdout and for stderr. Unknown arguments are passed over: a hook must not fail."""
    (wanted, args), journal = debug.take_flag(args), effects.journal
    journal.topics |= debug.topics(wanted)
    named = "".join(re.findall(r"--host[= ](\w+)", " ".join(args))[:1])
    host, event, reply = hosts.identify({}, named), None, Reply()
    faults = ["the launcher was damaged, and has been written again"] if "--mended" in args else []
    try:
        if named and named not in hosts.HOSTS:
            journal.trace(f"--host {named} is unknown, so the payload decides")
        document = _decode(payload)
        host = hosts.identify(document, named)
        if event := host.parse(document, effects.env, Path(cwd or "/")):
            effects = effects._replace(session=Session(event))
            reply = events.handle(event._replace(via=named), effects)
    except Exception as error:
        faults.append(describe(error))
    journal.entries += [{"host": host.name, "outcome": Outcome.ERROR, "reason": fault} for fault in faults]
    trace, unlogged = journal.write(effects.later)
    if unlogged:
        trace += f"blade-hooks: {unlogged}\n"
        if effects.session.first_time(unlogged):
            faults.append(unlogged)
    for_user = "\n".join(
        [reply.for_user, *(f"blade-hooks: {text.one_line(fault)}" for fault in faults)]
    ).strip()
    if not event:  # we cannot know in which form this agent wants an answer
        return "", trace + (for_user and f"{for_user}\n")
    return host.reply(event, reply._replace(for_user=for_user)), trace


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


def alone(why: str, cwd: str, *args: str) -> None:
    """Answer the event on stdin without a server. The client starts this when it has to."""
    for number in process.REQUESTS_TO_END:  # so that a running command is ended and undone
        signal.signal(number, lambda *_: process.leave())
    effects = new_effects(dict(os.environ))._replace(after_crash=why == client.CRASHED)
    effects.journal.trace(f"running in-process: {why}", "server")
    client.say(*respond(args, cwd, sys.stdin.buffer.read(), effects))


def serve() -> None:
    from blade_hooks.server import daemon

    daemon.serve(new_effects, respond)
