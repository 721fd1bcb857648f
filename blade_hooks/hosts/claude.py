"""Claude Code."""

from pathlib import Path

from blade_hooks.hosts.dialect import NOTEBOOK, SUBAGENT_END, TOOLS
from blade_hooks.hosts.fields import Json, hint
from blade_hooks.hosts.host import Host
from blade_hooks.model import BASH, EDIT, Action


class Claude(Host):
    name, title, programs = "claude", "Claude Code", ("claude",)
    variables: tuple[str, ...] = ("ANTHROPIC_", "CLAUDE")
    file, home_variable = ".claude/settings.json", "CLAUDE_CONFIG_DIR"
    ends: tuple[str, ...] = (SUBAGENT_END,)
    tools = TOOLS | {"MultiEdit": EDIT, "NotebookEdit": NOTEBOOK, "Monitor": BASH}
    origin_variable = "CLAUDE_PROJECT_DIR"

    def refine(self, action: Action, payload: Json) -> Action:
        if hint(payload, "tool_response", "type") == "create":
            return action._replace(before="")
        return action._replace(before=hint(payload, "tool_response", "originalFile") or None)

    def layers(self, root: Path | None) -> list[Path]:
        return [self.settings_file(root).with_name("settings.local.json"), *super().layers(root)]
