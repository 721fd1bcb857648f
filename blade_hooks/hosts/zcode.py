"""ZCode: Claude Code's payloads and replies, in a settings file of its own."""

from collections.abc import Mapping

from blade_hooks.hosts.claude import Claude
from blade_hooks.hosts.host import OptIn
from blade_hooks.model import Phase


class ZCode(OptIn, Claude):
    name, title, programs = "zcode", "ZCode", ("zcode",)
    variables = ("ZCODE_",)
    steps = "Run `zcode hooks trust review` and the grant command that it prints, then start a new session."
    file, user_file, home_variable = ".zcode/config.json", ".zcode/cli/config.json", ""
    ends: Mapping[str, Phase] = {}  # Its subagents run no hooks.
    extras: Mapping[str, Phase] = {Phase.PROMPT.value: Phase.PROMPT}
    table = ("hooks", "events")
    tells_user, rereads = False, True
