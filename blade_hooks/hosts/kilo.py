"""Kilo Code: a fork of OpenCode, with the same plugins in folders of its own."""

from blade_hooks.hosts.fields import Json
from blade_hooks.hosts.opencode import OpenCode


class Kilo(OpenCode):
    name, title, programs = "kilo", "Kilo Code", ("kilo",)
    variables = ("KILO",)
    file = ".kilo/plugins/blade-hooks.js"
    folders = ".kilo", ".config/kilo"

    def recognises(self, payload: Json) -> bool:
        return False  # Its payloads are OpenCode's, so only --host identifies it.
