"""Gemini CLI."""

import os
import re
from pathlib import Path

from blade_hooks.hosts import globs
from blade_hooks.hosts.command import POWERSHELL
from blade_hooks.hosts.dialect import SEARCH, SESSION_END, Keys, own
from blade_hooks.hosts.fields import Json, absolute, dig, hint
from blade_hooks.hosts.host import Host, Skips
from blade_hooks.model import AGENT_TIMEOUT_SECONDS, BASH, EDIT, READ, WRITE, Action, Event, Phase
from blade_hooks.system.text import strings
from blade_hooks.tools import toolconfig

_MANY = "many files"
EVENTS = {"SessionStart": Phase.START, "BeforeTool": Phase.PRE, "AfterTool": Phase.POST}
OWN_EVENTS = own("BeforeModel", "AfterModel", "BeforeToolSelection", "PreCompress")
TOOLS = {"write_file": WRITE, "replace": EDIT, "read_file": READ, "run_shell_command": BASH}
TOOLS |= {"grep_search": SEARCH, "search_file_content": SEARCH, "read_many_files": _MANY}
_EXITED = re.compile(r"\nExit Code: [1-9]\d*\n(?:Signal|Background PIDs|Process Group PGID):")


def skipping(variable: str, edit: str, *only_look: str) -> Skips:
    """`variable` holds the session's id."""
    usual = ("glob", "grep_search", "list_directory", "web_fetch")
    # These agents fill in ${NAME} as they load their settings. One that another agent has started would put
    # in that other's session. They leave ${NAME#/} to the shell, for which it is the same value here.
    marks = f"session-${{{variable}#/}}", f"session-${variable}"
    return Skips(*marks, (edit, "write_file"), "read_file", (*usual, *only_look))


class GeminiFamily(Host):
    """The tools and results that Gemini CLI's forks kept."""

    tools = TOOLS
    origin_variable = "GEMINI_PROJECT_DIR"
    expands_home, prompts_back = False, True
    output_key = "llmContent"
    moment_keys = ("timestamp",)

    def actions(self, kind: str, arguments: Json, cwd: Path, home: str | None) -> list[Action]:
        if kind != _MANY:
            return super().actions(kind, arguments, cwd, home)
        wanted, unwanted = strings(arguments.get("include"), arguments.get("paths")), arguments.get("exclude")
        return [
            Action(READ, {"file_path": str(path)}) for path in globs.files(wanted, strings(unwanted), cwd)
        ]

    def personal_file(self, root: Path) -> Path | None:
        return self.settings_file(None)

    def failed(self, payload: Json) -> bool:
        if dig(payload, "tool_response", "error"):
            return True
        footer = (hint(payload, "tool_response", self.output_key) or "")[-200:]
        return self.tools.get(payload["tool_name"]) == BASH and bool(_EXITED.search(footer))

    def inform(self, event: Event, message: str) -> Json:
        if "<" in message or ">" in message:  # The agent escapes these, which would mislead the model.
            message += "\nThe entities lt and gt above are plain angle brackets in the file."
        return super().inform(event, message)

    def refine(self, action: Action, payload: Json) -> Action:
        result = dig(payload, "tool_response", "returnDisplay")
        # The tool may correct a wrong path, so only its result says which file it wrote.
        if action.path and (name := hint(result, "filePath")) and os.path.isabs(name):
            action = action._replace(values={**action.values, "file_path": str(absolute(name, Path("/")))})
        return action._replace(before=hint(result, "originalContent"))


class Gemini(GeminiFamily):
    name, title, programs = "gemini", "Gemini CLI", ("gemini",)
    variables = ("GEMINI_", "GOOGLE_GEMINI_")
    steps = "Trust the folder when Gemini CLI asks."
    file = ".gemini/settings.json"
    home_stand_in = "GEMINI_CLI_HOME"  # a variable that it reads in place of HOME
    timeout = AGENT_TIMEOUT_SECONDS * 1000
    events = EVENTS | {"AfterAgent": Phase.STOP}
    extras = {"BeforeAgent": Phase.PROMPT, SESSION_END: Phase.END} | OWN_EVENTS | own("Notification")
    keys = Keys(searched=("dir_path",), directory=("dir_path",), background="is_background")
    shells = (POWERSHELL,)
    skips: Skips | None = skipping("GEMINI_SESSION_ID", "replace", "google_web_search", "write_todos")
    switch = ("hooksConfig.enabled", False)

    def recognises(self, payload: Json) -> bool:
        return payload.get("hook_event_name") in ("BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent")

    def translate(self, payload: Json) -> Json:
        return {"tool_use_id": payload.get("timestamp")}

    def deny(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    refuse = send_back = deny

    def settings_file(self, root: Path | None) -> Path:
        home = os.environ.get(self.home_stand_in)
        return super().settings_file(root or (Path(home) if home else None))

    def switched_off(self, root: Path) -> Path | None:
        """Gemini CLI can also switch off a single hook, which it names by its command."""
        in_force = {line for path in self.layers(root) for line in self.written(path).values()}
        second = self.entries("BeforeTool")[-1]["hooks"][0]["command"]  # without it, no guard sees an edit
        for path in self.layers(root):
            disabled = set(strings(toolconfig.value(path, "hooksConfig.disabled")))
            if in_force and (in_force <= disabled or second in disabled):
                return path
        return super().switched_off(root)
