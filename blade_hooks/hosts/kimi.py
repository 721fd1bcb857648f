"""Kimi Code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blade_hooks.errors import Problem
from blade_hooks.hosts import registration
from blade_hooks.hosts.dialect import SESSION_END, TOOLS, Keys, own
from blade_hooks.hosts.fields import Json, hint
from blade_hooks.hosts.host import Host
from blade_hooks.model import BASH, EDIT, READ, WRITE, Event, Phase
from blade_hooks.system import files, limits, paths
from blade_hooks.tools import toolconfig

_OUTPUT_LIMIT = 2000  # UTF-16 units of a tool's output that Kimi passes on


class Kimi(Host):
    name, title, programs = "kimi", "Kimi Code", ("kimi",)
    variables = ("KIMI_", "MOONSHOT_")
    file, home_variable = ".kimi-code/config.toml", "KIMI_CODE_HOME"
    # A subagent that finishes sends Stop, but one that is cancelled does not.
    ends: Mapping[str, Phase] = {SESSION_END: Phase.END}
    extras = {Phase.PROMPT.value: Phase.PROMPT} | own("PreCompact", "Notification")
    tools = TOOLS | {"ReadMediaFile": READ}
    keys = Keys(path="path", directory=("cwd",))
    tells_user = False
    notice = '{"hookSpecificOutput": {"additionalContext": "Tell the user: %s"}}'

    def recognises(self, payload: Json) -> bool:
        return (hint(payload, "client_type") or "").startswith("kimi")

    def translate(self, payload: Json) -> Json:
        agent = payload.get("agent_id")
        return {"tool_use_id": payload.get("tool_call_id"), "agent_id": None if agent == "main" else agent}

    def would_go_back(self, payload: Json) -> bool:
        """It goes back only once in a turn."""
        return payload.get("stop_hook_active") is not True

    def refuse(self, reason: str) -> Json:
        return {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": reason}}

    send_back = refuse

    def brief(self, event: Event, message: str) -> Json:
        return super().inform(event, message)

    def inform(self, event: Event, message: str) -> Json:
        """A hook reaches the model only by replacing the tool's output, so we must have all of it."""
        output = hint(event.raw, "tool_output") or ""
        is_cut = len(output.encode("utf-16-le", "surrogatepass")) >= 2 * _OUTPUT_LIMIT
        if is_cut or event.tool not in (WRITE, EDIT, BASH):
            return {}
        return {"hookSpecificOutput": {"updatedToolOutput": f"{output}\n\n{message}".lstrip("\n")}}

    def settings_file(self, root: Path | None) -> Path:
        return super().settings_file(None)

    def written(self, path: Path) -> dict[str, str]:
        hooks = toolconfig.value(path, "hooks")
        ours = filter(registration.is_ours, hooks if isinstance(hooks, list) else ())
        return {str(hook.get("event")): hook["command"] for hook in ours}

    def write(self, path: Path, events: list[str], dry_run: bool) -> bool:
        handler = {"command": self.command, "timeout": self.timeout}
        return self._replace_ours(path, [{"event": name, **handler} for name in events], dry_run)

    def remove_from(self, path: Path, top: Path) -> bool:
        return self._replace_ours(path, [], dry_run=False)

    def _replace_ours(self, path: Path, wanted: list[Json], dry_run: bool) -> bool:
        """Replace our entries among the `[[hooks]]` with `wanted`. Returns whether that changes them."""
        import tomlkit

        try:
            document: Any = tomlkit.parse(files.read(path, limits.SETTINGS) or b"")
        except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
            raise Problem(f"{path}: {error}. Correct the TOML there.") from None
        hooks = document.unwrap().get("hooks", [])
        if not isinstance(hooks, list):
            if not wanted:
                return False
            raise Problem(f'{path}: "hooks" is not a list. Write each hook under its own [[hooks]] line.')
        ours = [index for index, hook in enumerate(hooks) if registration.is_ours(hook)]
        changed = [hooks[index] for index in ours] != wanted
        if dry_run or not changed:
            return changed
        for index in reversed(ours):
            del document["hooks"][index]
        for entry in wanted:
            document.setdefault("hooks", tomlkit.aot()).append(entry)
        if not document["hooks"]:
            del document["hooks"]
        text = tomlkit.dumps(document).rstrip("\n")
        files.write(path, f"{text}\n".encode(), 0o600)  # Kimi keeps API keys in this file.
        if not text:
            registration.discard(path, paths.home())
        return True
