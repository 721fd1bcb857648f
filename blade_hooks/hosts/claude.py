"""Claude Code."""

from collections.abc import Mapping
from pathlib import Path

from blade_hooks.hosts.dialect import MOMENTS, NOTEBOOK, SUBAGENT_END, TOOLS, own
from blade_hooks.hosts.fields import Json, hint
from blade_hooks.hosts.host import Host
from blade_hooks.model import BASH, EDIT, Action, Phase


class Claude(Host):
    name, title, programs = "claude", "Claude Code", ("claude",)
    variables: tuple[str, ...] = ("ANTHROPIC_", "CLAUDE")
    file, home_variable = ".claude/settings.json", "CLAUDE_CONFIG_DIR"
    ends: Mapping[str, Phase] = {SUBAGENT_END: Phase.STOP}
    extras: Mapping[str, Phase] = MOMENTS | own("PreCompact", "Notification")
    tools = TOOLS | {"MultiEdit": EDIT, "NotebookEdit": NOTEBOOK, "Monitor": BASH, "PowerShell": BASH}
    origin_variable = "CLAUDE_PROJECT_DIR"

    def refine(self, action: Action, payload: Json) -> Action:
        if hint(payload, "tool_response", "type") == "create":
            return action._replace(before="")
        return action._replace(before=hint(payload, "tool_response", "originalFile") or None)

    def layers(self, root: Path | None) -> list[Path]:
        return [self.settings_file(root).with_name("settings.local.json"), *super().layers(root)]
