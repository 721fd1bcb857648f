"""Easy Code, once DeepV Code: a fork of an early Gemini CLI."""

from pathlib import Path

from blade_hooks.hosts.command import CMD
from blade_hooks.hosts.dialect import DELETE, PATCH, SESSION_END, Keys
from blade_hooks.hosts.fields import Json, hint
from blade_hooks.hosts.gemini import EVENTS, OWN_EVENTS, TOOLS, Gemini
from blade_hooks.model import EDIT, READ, WRITE, Action, Phase

_FAILURES = ("Error", "Failed to", "File not found", "File already exists", "No changes to apply")


class EasyCode(Gemini):
    name, title, programs = "easycode", "Easy Code", ("easycode",)
    variables = ("DEEPV_", "EASYCODE_")
    steps = "A project's hooks hide your own for the same event in Easy Code. If you have some, use --user."
    file, user_file = ".easycode/settings.json", ".easycode-user/settings.json"
    folders = ".easycode", ".easycode-user"
    # Its BeforeAgent and AfterAgent surround every response of the model, so they mark no prompt or turn.
    events, extras = EVENTS | {SESSION_END: Phase.END}, OWN_EVENTS
    briefs, sends_back = (), False
    shells, skips = (CMD,), None
    foreign_prefix = ""  # An MCP tool goes by its bare name.
    output_key, home_stand_in = "content", ""
    tools = TOOLS | {"multiedit": EDIT, "patch": PATCH, "delete_file": DELETE}
    keys = Keys(patch="patchText", directory=("directory",))

    def recognises(self, payload: Json) -> bool:
        return False  # Its payloads look like Gemini CLI's, so only --host identifies it.

    def failed(self, payload: Json) -> bool:
        """Its file tools report a failure only in the text of their result."""
        said = hint(payload, "tool_response", "content") or ""
        writes = self.tools.get(payload["tool_name"]) in (WRITE, EDIT)
        return (writes and said.startswith(_FAILURES)) or super().failed(payload)

    def actions(self, kind: str, arguments: Json, cwd: Path, home: str | None) -> list[Action]:
        if kind == READ and "absolute_path" in arguments:
            arguments = {"file_path": arguments["absolute_path"]}
        if kind != EDIT or not isinstance(edits := arguments.get("edits"), list):
            return super().actions(kind, arguments, cwd, home)
        return self.edits_by_file(edits, hint(arguments, "file_path"), cwd, home)

    def personal_file(self, root: Path) -> Path | None:
        return None
