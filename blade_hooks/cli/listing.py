"""presets and server status."""

import json

from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import BAD, NOTE, WARN, Styled, bold, dim
from blade_hooks.server import control
from blade_hooks.tools import presets


def list_presets(as_json: bool) -> None:
    catalogue = presets.load()
    for problem in catalogue.problems:
        terminal.complain(problem)
    if as_json:
        tools = (catalogue.tools | catalogue.checkers).values()
        terminal.verbatim(json.dumps([_described(tool, catalogue) for tool in tools], indent=2))
        return
    width = max(map(len, catalogue.presets)) + 2
    for name, preset in sorted(catalogue.presets.items()):
        templates = Styled(" && ".join(catalogue.templates(name)), NOTE)
        mark = "" if all(tool.tested for tool in catalogue.members(name)) else "  (untested)"
        terminal.say(bold(name.ljust(width)), preset.summary, "  ", templates, Styled(mark, WARN))


def _described(tool: presets.Tool, catalogue: presets.Catalogue) -> dict[str, object]:
    bundles = [name for name in catalogue.presets if name != tool.name and tool in catalogue.members(name)]
    fields = {key: getattr(tool, key) for key in ("name", "summary", "files", "install", "tested")}
    return fields | {"templates": catalogue.templates(tool.name), "presets": [tool.name, *bundles]}


def server_status(as_json: bool) -> None:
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
