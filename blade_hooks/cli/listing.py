"""presets: the tools on offer."""

import json

from blade_hooks.cli import terminal
from blade_hooks.cli.terminal import NOTE, WARN, Styled, bold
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
