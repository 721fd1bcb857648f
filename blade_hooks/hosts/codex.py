"""Codex. It reports a patch that was sent through its shell tool a second time, as `apply_patch`."""

import re
from collections.abc import Mapping
from pathlib import Path

from blade_hooks.hosts.command import CMD, POWERSHELL
from blade_hooks.hosts.dialect import EVENTS, PATCH, SESSION_END, SUBAGENT_END, Keys, own
from blade_hooks.hosts.fields import Json, hint
from blade_hooks.hosts.host import Host
from blade_hooks.model import BASH, READ, Phase


class Codex(Host):
    name, title, programs = "codex", "Codex", ("codex",)
    variables = ("CODEX_", "OPENAI_")
    steps = "Start Codex in the project, trust the folder, and trust the hooks under /hooks."
    file, home_variable = ".codex/hooks.json", "CODEX_HOME"
    switch = ("features.hooks", False)
    # It runs a hook in the session's shell, which on Windows is PowerShell, or else cmd.
    shells, looks_up = (CMD, POWERSHELL), True
    events = EVENTS
    ends: Mapping[str, Phase] = {SUBAGENT_END: Phase.STOP, SESSION_END: Phase.END}
    extras = {Phase.PROMPT.value: Phase.PROMPT} | own("PreCompact")
    tools: Mapping[str, str] = {"apply_patch": PATCH, BASH: BASH, "view_image": READ}
    keys = Keys(path="path", patch="command")

    def layers(self, root: Path | None) -> list[Path]:
        return [path.with_name("config.toml") for path in super().layers(root)]

    def entry(self, event: str) -> Json:
        """Codex allows 3 s at the end of a session, and warns at every start if a hook asks for more."""
        timeout = 3 if event == SESSION_END else self.timeout
        return {"hooks": [{"type": "command", "command": self.command, "timeout": timeout}]}

    def recognises(self, payload: Json) -> bool:
        return isinstance(payload.get("turn_id"), str) or payload.get("tool_name") == "apply_patch"

    def failed(self, payload: Json) -> bool:
        # A call in a remote workspace wrote nothing on this machine, so it counts as failed.
        if payload.get("tool_target_is_remote") is True:
            return True
        status = re.match(r"Exit code: [^0]", hint(payload, "tool_response") or "")
        return payload["tool_name"] != BASH and bool(status)

    def sample(self, path: Path, content: str, cwd: Path) -> Json:
        added = "".join(f"+{line}\n" for line in content.removesuffix("\n").split("\n"))
        return {
            "hook_event_name": "PostToolUse",
            "cwd": str(cwd),
            "tool_name": "apply_patch",
            "tool_input": {"command": f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"},
        }
