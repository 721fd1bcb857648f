"""server status and server stop."""

import json
from collections import Counter

from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import BAD, DIM, GOOD, Styled, dim
from blade_hooks.server import control


def status(as_json: bool) -> None:
    servers = control.ask("status")
    if as_json:
        terminal.verbatim(json.dumps(servers))
        return
    if not servers:
        terminal.say("The server is not running. The next hook starts it.")
    for server in servers:
        if server.get("wedged"):
            terminal.say(Styled("A server does not answer.", BAD), " End it: blade-hooks server stop")
            continue
        terminal.say("Server {version} is running: pid {pid}, up {seconds} s, {calls} calls".format(**server))
        for worker in server["workers"]:
            said = f"pid {worker['pid']}, {worker['jobs']} jobs, {worker['kib'] // 1024} MiB"
            tools = " and ".join(worker["tools"]) or "starting"
            terminal.say(f"  {tools}: {said}", dim(f"  {worker['interpreter']}"))
        for tool, count in Counter(server.get("waiting", ())).items():
            terminal.say(f"  {tool}: {count} started ahead")


def stop() -> None:
    stopped = control.ask("stop")
    terminal.item(GOOD if stopped else DIM, "server", "stopped" if stopped else "was not running")
