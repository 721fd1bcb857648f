"""ZCode: Claude Code's payloads and replies, in a settings file of its own."""

from collections.abc import Mapping
from pathlib import Path

from blade_hooks.hosts.claude import ClaudeFamily
from blade_hooks.hosts.command import CMD, POWERSHELL
from blade_hooks.hosts.host import OptIn
from blade_hooks.model import Phase


class ZCode(OptIn, ClaudeFamily):
    name, title, programs = "zcode", "ZCode", ("zcode",)
    variables = ("ZCODE_",)
    steps = "Run `zcode hooks trust review` and the grant command that it prints, then start a new session."
    file, user_file = ".zcode/config.json", ".zcode/cli/config.json"
    shells = (CMD, POWERSHELL)
    extras: Mapping[str, Phase] = {Phase.PROMPT.value: Phase.PROMPT}
    tells_user, rereads = False, True

    def table(self, path: Path) -> tuple[str, ...]:
        return ("hooks", "events")
