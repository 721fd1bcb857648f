"""GitHub Copilot CLI, through its own hooks or through Claude Code's."""

import contextlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blade_hooks.hosts.command import for_powershell
from blade_hooks.hosts.dialect import CAMEL_EVENTS, PATCH, SEARCH, TOOLS, Keys, own
from blade_hooks.hosts.fields import Json, dig, hint, milliseconds
from blade_hooks.hosts.host import AtTop
from blade_hooks.model import BASH, EDIT, READ, WRITE, Action, Event, Phase
from blade_hooks.tools import toolconfig

# Copilot's own payloads do not name their event, so the first of these keys that is present decides.
_EVENT_BY_KEY = {
    "toolResult": "postToolUse",
    "stopReason": "agentStop",
    "source": "sessionStart",
    "toolName": "preToolUse",
    "prompt": "userPromptSubmitted",
    "reason": "sessionEnd",
    "trigger": "preCompact",
}
_RENAMED = {Phase.STOP.value: "agentStop", Phase.PROMPT.value: "userPromptSubmitted"}


class Copilot(AtTop):
    name, title, programs = "copilot", "Copilot CLI", ("copilot",)
    variables = ("COPILOT_", "GITHUB_COPILOT_")
    steps = "Trust the folder when Copilot asks. With -p, set GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true."
    file, user_file = ".github/hooks/blade-hooks.json", ".copilot/hooks/blade-hooks.json"
    home_variable = "COPILOT_HOME"
    needs: Mapping[str, int] = {"version": 1}
    events = CAMEL_EVENTS | {"agentStop": Phase.STOP}
    extras = {"userPromptSubmitted": Phase.PROMPT, "sessionEnd": Phase.END} | own(
        "preCompact", "notification"
    )
    tools = {"create": WRITE, "edit": EDIT, "view": READ, "bash": BASH, "apply_patch": PATCH} | TOOLS
    tools |= {"grep": SEARCH, "rg": SEARCH, "powershell": BASH}
    keys = Keys(path="path", content="file_text", old="old_str", new="new_str", patch="input")
    keys = keys._replace(searched=("path", "paths"))
    origin_variable = "COPILOT_PROJECT_DIR"
    tells_user, prompts_back = False, True
    notice = '{"additionalContext": "Tell the user: %s"}'
    shells = ()  # Its entries have a field of their own for PowerShell.
    moment_keys = ("tool_use_id",)

    def recognises(self, payload: Json) -> bool:
        if "hook_event_name" not in payload:
            return "sessionId" in payload or "toolName" in payload
        # Through Claude Code's hooks it still sends a timestamp, no call id and its own argument names.
        foreign = "tool_use_id" in payload or dig(payload, "tool_input", "file_path")
        plain = "stop_reason" in payload or "transcript_path" not in payload
        return "timestamp" in payload and plain and not foreign

    def translate(self, payload: Json) -> Json:
        # A subagent has a session id of its own and ends with the same event as the main agent.
        parent = payload.get("parentAgentId") or payload.get("parent_agent_id")
        common: Json = {
            "session_id": parent or payload.get("sessionId") or payload.get("session_id"),
            "agent_id": parent and (payload.get("agentId") or payload.get("agent_id")),
            "tool_name": payload.get("toolName") or payload.get("tool_name"),
            "tool_input": _arguments(payload.get("toolArgs", payload.get("tool_input"))),
            # Both deliveries of one event carry the same time, so that serves as the call's id.
            "tool_use_id": str(milliseconds(payload) or ""),
        }
        if name := hint(payload, "hook_event_name"):
            name = _RENAMED.get(name) or name[0].lower() + name[1:]
        elif "error" in payload and "toolResult" not in payload:
            name = "postToolUseFailure" if "toolName" in payload else "errorOccurred"
        else:
            name = next((name for key, name in _EVENT_BY_KEY.items() if key in payload), None)
        return common | {"hook_event_name": name or ("other" if "sessionId" in payload else None)}

    def actions(self, kind: str, arguments: Json, cwd: Path, home: str | None) -> list[Action]:
        """Through Claude Code's hooks, a patch arrives as an Edit that has no path."""
        is_patch = kind == EDIT and self.keys.path not in arguments
        return super().actions(PATCH if is_patch and "input" in arguments else kind, arguments, cwd, home)

    def is_foreign(self, tool: str) -> bool:
        """An MCP tool is named SERVER-TOOL. The others feed a running shell, or wait for it."""
        return "-" in tool or tool.endswith(("_bash", "_powershell"))

    def in_background(self, tool: str, arguments: Json, payload: Json) -> bool:
        return arguments.get("mode") == "async" or arguments.get("detach") is True

    def failed(self, payload: Json) -> bool:
        result = payload.get("toolResult") or payload.get("tool_result")
        status = hint(result, "resultType") or hint(result, "result_type")
        output = hint(result, "textResultForLlm") or hint(result, "text_result_for_llm")
        exited = re.search(r"with exit code [1-9]\d*>\s*$", (output or "")[-80:])
        return status not in (None, "success") or bool(exited)

    def sample(self, path: Path, content: str, cwd: Path) -> Json:
        arguments = super().sample(path, content, cwd)["tool_input"]
        return {"cwd": str(cwd), "toolName": "create", "toolArgs": arguments, "toolResult": {}}

    def deny(self, reason: str) -> Json:
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}

    def inform(self, event: Event, message: str) -> Json:
        return {"additionalContext": message}

    def layers(self, root: Path | None) -> list[Path]:
        return []

    def calls_us(self, path: Path) -> bool:
        """In Copilot, `disableAllHooks` switches off only the hooks in the same file."""
        return super().calls_us(path) and not toolconfig.value(path, self.switch[0])

    def entry(self, event: str) -> Json:
        usual = {"type": "command", "bash": self.command, "timeoutSec": self.timeout}
        return usual | {"powershell": for_powershell(self.name)}


def _arguments(arguments: Any) -> Any:
    """A patch comes as bare text, and older versions send the other arguments as JSON text."""
    if not isinstance(arguments, str):
        return arguments
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(arguments)
    return {"input": arguments}
