"""Blade."""

import binascii
import re
import time
from pathlib import Path

from blade_hooks.errors import Problem
from blade_hooks.hosts.dialect import EVENTS, MOMENTS, NOTEBOOK, PATCH, READ_AGAIN, TOOLS, Keys
from blade_hooks.hosts.fields import Json, dig, hint, milliseconds
from blade_hooks.hosts.host import OptIn
from blade_hooks.model import WRITE, Action, Event, Phase, Reply
from blade_hooks.system import jsonfile
from blade_hooks.tools import toolconfig


class Blade(OptIn):
    name, title, programs = "blade", "Blade", ("blade",)
    variables = ("BLADE_HOOK_EVENT", "BLADE_PROJECT_DIR", "BLADE_SESSION_ID", "BLADE_TOOL_")
    steps = "Start Blade in the project and type /hooks trust."
    file = ".blade/settings.json"
    events, extras = EVENTS, MOMENTS
    briefs = (Phase.PROMPT,)
    tools = TOOLS | {"ApplyPatch": PATCH, "NotebookEdit": NOTEBOOK}
    keys = Keys(directory=("cwd",))
    origin_variable = "BLADE_PROJECT_DIR"
    expands_home = tells_user = False
    holds_rules = True
    # Blade crashes if a hook exits without reading its input, as ours would where we are not installed.
    last_step = "cat >/dev/null; exit 0"

    def recognises(self, payload: Json) -> bool:
        return "hook_execution_id" in payload and "project_dir" in payload

    def translate(self, payload: Json) -> Json:
        return {"cwd": payload.get("project_dir") or payload.get("cwd")}

    def failed(self, payload: Json) -> bool:
        return dig(payload, "tool_response", "success") is False

    def refine(self, action: Action, payload: Json) -> Action:
        if action.tool == WRITE and hint(payload, "tool_input", "encoding") == "base64":
            content = _decode(action.values.get("content", ""))
            return action._replace(values={**action.values, "content": content})
        metadata = dig(payload, "tool_response", "metadata")
        changes = dig(metadata, "changes")
        for change in changes if isinstance(changes, list) else ():
            if hint(change, "path") == action.values.get("file_path"):
                # Blade reports a moved file as added, so only a Write shows that the file is new.
                unknown = "" if action.tool == WRITE else None
                return action._replace(before=hint(change, "oldContent") or unknown)
        return action._replace(before=hint(metadata, "oldContent"))

    def inform(self, event: Event, message: str) -> Json:
        """Blade refuses to edit a file that changed over 2 s after it wrote it."""
        sent = milliseconds(event.raw)
        is_late = sent is not None and sent < time.time() * 1000 - 1500
        return super().inform(event, message + READ_AGAIN if is_late else message)

    def reply(self, event: Event, outcome: Reply) -> str:
        """With a prompt, Blade gives the model all that a hook prints, even if that is JSON."""
        if event.phase is Phase.PROMPT and outcome.for_model and not outcome.denial:
            return f"From the project's hooks:\n{outcome.for_model}\n"
        return super().reply(event, outcome)

    def refuse(self, reason: str) -> Json:
        return {"decision": {"behavior": "block"}, "systemMessage": reason}

    def send_back(self, reason: str) -> Json:
        """To Blade, `"continue": false` means that the turn must not end yet."""
        return {"hookSpecificOutput": {"hookEventName": "Stop", "continue": False, "continueReason": reason}}

    def layers(self, root: Path | None) -> list[Path]:
        shared = super().settings_file(root)
        return [shared.with_name("settings.local.json"), shared, *self.layers(None)] if root else [shared]

    def settings_file(self, root: Path | None) -> Path:
        """Blade uses only the strongest file with a `hooks` key. We join it, so as to hide no hooks."""
        for path in self.layers(root):
            try:
                settings = jsonfile.load(path)
            except Problem:
                return path
            settings = self.removed(settings, path) if path in self.layers(None) else settings
            if settings.get("hooks") is not None:
                return path
        return super().settings_file(root)

    def files_read(self, folder: Path) -> list[Path]:
        return [path for path in self.layers(folder) if toolconfig.value(path, "hooks") is not None][:1]

    def added(self, settings: Json, path: Path, events: list[str]) -> Json:
        if any(isinstance(dig(settings, "hooks", phase), dict) for phase in Phase):
            raise Problem(
                f"{path} maps tools to commands, a form that Blade crashes on. "
                "Move those hooks to the blade-hooks settings: blade-hooks init --host blade"
            )
        return super().added(settings, path, events)

    def removed(self, settings: Json, path: Path) -> Json:
        rest = super().removed(settings, path)
        if rest != settings and isinstance(rest.get("hooks"), dict):
            # If PostToolUse is missing, Blade's default for it has a model review every edit.
            return rest | {"hooks": {Phase.POST.value: []} | rest["hooks"]}
        return rest

    def project_files(self, root: Path) -> list[Path]:
        return self.layers(root)[:2]


def _decode(data: str) -> str:
    """Decode base64 as Node does: it accepts both alphabets and drops any other character."""
    data = re.sub(r"[^A-Za-z0-9+/]", "", data.partition("=")[0].replace("-", "+").replace("_", "/"))
    return binascii.a2b_base64((data[:-1] if len(data) % 4 == 1 else data) + "==").decode(errors="replace")
