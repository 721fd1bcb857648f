"""Claude Code."""

import os
from collections.abc import Mapping
from pathlib import Path

from blade_hooks.hosts.command import POWERSHELL, joined, printing
from blade_hooks.hosts.dialect import MOMENTS, NOTEBOOK, SUBAGENT_END, TOOLS, own
from blade_hooks.hosts.fields import Json, hint
from blade_hooks.hosts.host import Host, Skips
from blade_hooks.model import BASH, EDIT, Action, Event, Phase
from blade_hooks.system import git, paths
from blade_hooks.tools import toolconfig

_LOCAL = ".claude/settings.local.json"
_MISSING = "blade-hooks is not installed, so its plugin does nothing. Type /blade-hooks:setup"


class ClaudeFamily(Host):
    """The tools and results that ZCode has too."""

    tools = TOOLS | {"MultiEdit": EDIT, "NotebookEdit": NOTEBOOK, "Monitor": BASH, "PowerShell": BASH}
    origin_variable = "CLAUDE_PROJECT_DIR"

    def refine(self, action: Action, payload: Json) -> Action:
        if hint(payload, "tool_response", "type") == "create":
            return action._replace(before="")
        return action._replace(before=hint(payload, "tool_response", "originalFile") or None)


class Claude(ClaudeFamily):
    name, title, programs = "claude", "Claude Code", ("claude",)
    variables: tuple[str, ...] = ("ANTHROPIC_", "CLAUDE")
    file, home_variable = ".claude/settings.json", "CLAUDE_CONFIG_DIR"
    shells: tuple[str, ...] = (POWERSHELL,)
    ends: Mapping[str, Phase] = {SUBAGENT_END: Phase.STOP}
    extras: Mapping[str, Phase] = MOMENTS | own("PreCompact", "Notification")
    skips = Skips(
        # Other agents run these hooks too, even from within Claude Code. Only its own have it as parent.
        mark="$PPID-$CLAUDE_CODE_SESSION_ID",
        own_mark="$CLAUDE_PID-$CLAUDE_CODE_SESSION_ID",
        edits=("Edit", "Write"),
        read="Read",
        only_look=("Glob", "Grep", "WebFetch", "WebSearch", "TodoWrite"),
        matcher="%s",  # Cursor, which reads these settings too, splits a matcher at each "|"
    )

    def parse(self, payload: Json, env: Mapping[str, str], cwd: Path) -> Event | None:
        """Claude Code runs our plugin's hooks as well as those in its settings.

        The engine knows a tool call that comes twice by its id. For any other event, the plugin gives way.
        """
        event, plugin = super().parse(payload, env, cwd), env.get("CLAUDE_PLUGIN_ROOT")
        if not (event and event.origin and plugin) or event.call:
            return event
        user_file = Path(env.get(self.home_variable) or paths.home() / ".claude", "settings.json")
        in_settings = any(
            event.name in self.written(path) for path in [*self._read_in(event.origin), user_file]
        )
        # The variable may also be another plugin's, which has started this Claude Code.
        return None if in_settings and self.written(Path(plugin, "hooks/hooks.json")) else event

    def personal_file(self, root: Path) -> Path | None:
        return _of_repository(root) or self.settings_file(None)

    def _read_in(self, folder: Path) -> list[Path]:
        return [
            path for path in (self.settings_file(folder), _of_repository(folder), folder / _LOCAL) if path
        ]

    def files_read(self, folder: Path) -> list[Path]:
        return [*self._read_in(folder), self.settings_file(None)]

    def layers(self, root: Path | None) -> list[Path]:
        return [*reversed(self._read_in(root) if root else []), self.settings_file(None)]

    def plugin_in(self, folder: Path) -> Path | None:
        for path in self.layers(folder):
            plugins = toolconfig.value(path, "enabledPlugins")
            for name, is_on in plugins.items() if isinstance(plugins, dict) else ():
                if name.startswith("blade-hooks@"):
                    return path if is_on else None
        return None

    def plugin_hooks(self) -> Json:
        """What the plugin's hooks.json holds. Its users asked for us, so they hear if we are missing."""
        entries = {name: self.entries(name) for name in (*self.events, *self.ends)}
        script = self.script(f"{printing(self.notice % _MISSING)}; exit 0")
        entries[Phase.START][0]["hooks"][0]["command"] = joined(self.name, script, self.shells)
        return {"hooks": entries}


def _of_repository(folder: Path) -> Path | None:
    """The one file that Claude Code reads from every folder and worktree of a repository.

    It does so only on POSIX, and only if the user owns the repository and it is not their home folder.
    """
    if not hasattr(os, "getuid") or not (top := git.top(folder)):
        return None
    top = git.in_main_tree(top) or top
    is_usual = os.path.isdir(top / ".git") and top != paths.real(paths.home())
    return top / _LOCAL if is_usual and top.stat().st_uid == os.getuid() else None
