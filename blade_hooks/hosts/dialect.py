"""Reading an agent's events and answering them. The defaults are Claude Code's, which most others copied."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from blade_hooks.hosts import patch
from blade_hooks.hosts.fields import Json, absolute, hint, malformed, required, text
from blade_hooks.model import BASH, EDIT, READ, WRITE, Action, Event, Phase, Reply
from blade_hooks.system.text import strings

# A call of one of these kinds of tool is turned into Write, Edit or Read actions.
PATCH, NOTEBOOK, DELETE, SEARCH = "patch", "notebook", "delete", "search"
FAILURE, SUBAGENT_END, SESSION_END = "PostToolUseFailure", "SubagentStop", "SessionEnd"
READ_AGAIN = "\nRead a file that was rewritten before you edit it again."
EVENTS = {phase.value: phase for phase in (Phase.START, Phase.PRE, Phase.POST, Phase.STOP)}
CAMEL_EVENTS = {
    "sessionStart": Phase.START,
    "preToolUse": Phase.PRE,
    "postToolUse": Phase.POST,
    "postToolUseFailure": Phase.POST,
}
TOOLS = {WRITE: WRITE, EDIT: EDIT, READ: READ, BASH: BASH, "Grep": SEARCH}
_ENDED = ("completed", "failed", "cancelled", "killed")


class Keys(NamedTuple):
    """What an agent calls its tools' arguments."""

    path: str = "file_path"
    content: str = "content"
    old: str = "old_string"
    new: str = "new_string"
    patch: str = "patch"
    searched: tuple[str, ...] = ("path",)
    directory: tuple[str, ...] = ()  # where the shell tool starts


class Dialect:
    name: str
    events: Mapping[str, Phase] = EVENTS | {FAILURE: Phase.POST}
    # Events that tell when subagents end. They are kept apart because release 0.1 did not register them.
    ends: tuple[str, ...] = ()
    tools: Mapping[str, str] = TOOLS
    keys = Keys()
    origin_variable = ""  # the variable that names the folder in which the agent was started
    expands_home = True  # whether its file tools read `~` as HOME
    tells_user = True  # whether it shows a hook's message to the user
    rereads = False  # whether it refuses to edit a file that changed since it last read or wrote it

    def recognises(self, payload: Json) -> bool:
        """Whether only this agent would send such a payload."""
        return False

    def translate(self, payload: Json) -> Json:
        """The fields that this agent names differently, under Claude Code's names."""
        return payload

    def parse(self, payload: Json, env: Mapping[str, str], cwd: Path) -> Event | None:
        payload = payload | self.translate(payload)
        name, subagent = required(payload, "hook_event_name"), hint(payload, "agent_id") or ""
        phase = Phase.STOP if name in self.ends else self.events.get(name)
        # The end of a subagent that is not named must not be taken for the end of the main agent.
        if phase is None or (name == SUBAGENT_END and not subagent):
            return None
        cwd = absolute(text(payload, "cwd") or "", cwd)
        origin = absolute(env[self.origin_variable], cwd) if env.get(self.origin_variable) else None
        event = Event(self.name, phase, cwd, text(payload, "session_id") or "", origin=origin, raw=payload)
        # What we answer to a subagent's event may never be shown to the user.
        user_hears = not subagent and (self.tells_user or phase is Phase.POST)
        event = event._replace(subagent=subagent, user_hears=user_hears, name=name, can_send_back=True)
        if phase is Phase.STOP and not subagent and (name == SESSION_END or _all_idle(payload)):
            return event._replace(all_ended=True)
        if phase in (Phase.START, Phase.STOP):
            return event
        tool, arguments = required(payload, "tool_name"), payload.get("tool_input")
        failed = phase is Phase.POST and (name.lower() == FAILURE.lower() or self.failed(payload))
        event = event._replace(tool=tool, call=hint(payload, "tool_use_id") or "", failed=failed)
        event = event._replace(may_write=self.tools.get(tool) == BASH or tool.startswith("mcp_"))
        if (kind := self.tools.get(tool)) is None:
            return event._replace(actions=(Action(tool, {}),))
        if not isinstance(arguments, dict):
            raise malformed("tool_input", "an object")
        home = env.get("HOME") if self.expands_home else None
        for key in self.keys.directory if kind == BASH else ():
            if folder := text(arguments, key):
                event = event._replace(cwd=absolute(folder, cwd, home))
        actions = self.actions(kind, arguments, cwd, home) or [Action(tool, {})]
        return event._replace(actions=tuple(self.refine(action, payload) for action in actions))

    def actions(self, kind: str, arguments: Json, cwd: Path, home: str | None) -> list[Action]:
        keys = self.keys
        if kind == BASH:
            return [Action(BASH, _values(arguments, command="command"))]
        if kind == PATCH:
            return patch.actions(text(arguments, keys.patch) or "", cwd)
        if kind == SEARCH:  # A search shows a file's lines, so a search in one file is a Read of it.
            named = (absolute(name, cwd, home) for name in strings(*map(arguments.get, keys.searched)))
            return [Action(READ, {"file_path": str(path)}) for path in named if os.path.isfile(path)]
        if kind == NOTEBOOK:
            path = absolute(required(arguments, "notebook_path"), cwd, home)
            return [patch.edit(path, [("", text(arguments, "new_source") or "")])._replace(edits=())]
        path = absolute(required(arguments, keys.path), cwd, home)
        if kind == DELETE:
            return [patch.removal(path)]
        if kind == READ:
            return [Action(READ, {"file_path": str(path)})]
        if kind == WRITE:
            return [Action(WRITE, {"file_path": str(path)} | _values(arguments, content=keys.content))]
        edits = arguments.get("edits") or [arguments]
        if not isinstance(edits, list) or not all(isinstance(edit, dict) for edit in edits):
            raise malformed("edits", "a list of objects")
        return [patch.edit(path, [(text(one, keys.old) or "", text(one, keys.new) or "") for one in edits])]

    def failed(self, payload: Json) -> bool:
        """Whether the call failed, for an agent that has no separate event for that."""
        return False

    def refine(self, action: Action, payload: Json) -> Action:
        """Add what the tool's result says about the file."""
        return action

    def sample(self, path: Path, content: str, cwd: Path) -> Json:
        """The payload that this agent sends after it has written a file."""
        return {
            "hook_event_name": next(name for name, phase in self.events.items() if phase is Phase.POST),
            "cwd": str(cwd),
            "tool_name": next(name for name, kind in self.tools.items() if kind == WRITE),
            "tool_input": {self.keys.path: str(path), self.keys.content: content},
        }

    def reply(self, event: Event, outcome: Reply) -> str:
        if outcome.for_user and not self.tells_user:
            relayed = f"{outcome.for_model}\nTell the user: {outcome.for_user}".lstrip("\n")
            outcome = outcome._replace(for_model=relayed, for_user="")
        answer: Json = {}
        if event.phase is Phase.PRE and outcome.denial:
            answer = self.deny(outcome.denial)
        elif event.phase is Phase.STOP and outcome.denial:
            answer = {"decision": "block", "reason": outcome.denial}
        # The model is told only after a tool call. At the end of a turn, that would send it back to work.
        elif event.phase is Phase.POST and outcome.for_model:
            answer = self.inform(event, outcome.for_model + READ_AGAIN * self.rereads)
        if outcome.for_user:
            answer["systemMessage"] = outcome.for_user
        return f"{json.dumps(answer)}\n" if answer else ""

    def deny(self, reason: str) -> Json:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": Phase.PRE.value, **decision}}

    def inform(self, event: Event, message: str) -> Json:
        name = event.raw.get("hook_event_name", event.phase.value)
        return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": message}}


def _all_idle(payload: Json) -> bool:
    """Whether the agent says that no subagent is at work.

    The ids in its list cannot say which ones are, because the list leaves out the subagents that a
    listed subagent or workflow has started. Qwen Code also lists the tasks that have ended.
    """
    tasks = payload.get("background_tasks")
    return isinstance(tasks, list) and all(
        hint(task, "type") in ("shell", "monitor") or hint(task, "status") in _ENDED for task in tasks
    )


def _values(arguments: Json, **keys: str) -> dict[str, str]:
    return {name: value for name, key in keys.items() if (value := text(arguments, key)) is not None}
