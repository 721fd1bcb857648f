"""Reading an agent's events and answering them. The defaults are Claude Code's, which most others copied."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.hosts import foreign, patch
from blade_hooks.hosts.fields import Json, absolute, hint, malformed, required, text
from blade_hooks.model import BASH, EDIT, READ, WRITE, Action, Event, Phase, Reply
from blade_hooks.system import paths
from blade_hooks.system.text import strings

# A call of one of these kinds of tool is turned into Write, Edit or Read actions.
PATCH, NOTEBOOK, DELETE, SEARCH = "patch", "notebook", "delete", "search"
FAILURE, SUBAGENT_END, SESSION_END = "PostToolUseFailure", "SubagentStop", "SessionEnd"
READ_AGAIN = "\nRead a file that was rewritten before you edit it again."
SENT_BACK = "blade-hooks sends you back to work.\n"
EVENTS = {phase.value: phase for phase in (Phase.START, Phase.PRE, Phase.POST, Phase.STOP)}
CAMEL_EVENTS = {
    "sessionStart": Phase.START,
    "preToolUse": Phase.PRE,
    "postToolUse": Phase.POST,
    "postToolUseFailure": Phase.POST,
}
MOMENTS = {phase.value: phase for phase in (Phase.PROMPT, Phase.END)}
TOOLS = {WRITE: WRITE, EDIT: EDIT, READ: READ, BASH: BASH, "Grep": SEARCH}
_RESOURCE_TOOLS = ("ReadMcpResourceTool", "read_mcp_resource")  # A resource may be a file.
_ENDED = ("completed", "failed", "cancelled", "killed")


def own(*names: str) -> dict[str, Phase]:
    return dict.fromkeys(names, Phase.OWN)


class Keys(NamedTuple):
    """What an agent calls its tools' arguments."""

    path: str = "file_path"
    content: str = "content"
    old: str = "old_string"
    new: str = "new_string"
    patch: str = "patch"
    searched: tuple[str, ...] = ("path",)
    directory: tuple[str, ...] = ()  # where the shell tool starts
    background: str = "run_in_background"


class Dialect:
    name: str
    events: Mapping[str, Phase] = EVENTS | {FAILURE: Phase.POST}
    # Events for the end of a subagent or a session. A registration that lacks them still counts as ours.
    ends: Mapping[str, Phase] = {}
    extras: Mapping[str, Phase] = {}  # events that are registered only when a rule needs them
    briefs: tuple[Phase, ...] = (Phase.START, Phase.PROMPT)  # where else than after a call the model hears us
    sends_back = True  # whether refusing the end of a turn puts the model back to work
    moment_keys: tuple[str, ...] = ()  # the fields that tell one event from the next, where no call id does
    prompts_back = False  # whether it then reports our reason as if the user had typed it
    foreign_prefix = "mcp_"  # how the names of its MCP tools begin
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
        """None for an event that is rightly sent to us, but means nothing this time."""
        payload = payload | self.translate(payload)
        name, subagent = required(payload, "hook_event_name"), hint(payload, "agent_id") or ""
        phase = self.events.get(name) or self.ends.get(name) or self.extras.get(name)
        if phase is None:
            said = name if name.replace(".", "").isalpha() and len(name) < 40 else "?"
            raise Problem(f'the event "{said}" is unknown, so no rule ran. Take our hook off that event.')
        # The end of a subagent that is not named must not be taken for the end of the main agent.
        if (name == SUBAGENT_END and not subagent) or self.passes_over(phase, payload):
            return None
        cwd = absolute(text(payload, "cwd") or "", cwd)
        origin = absolute(env[self.origin_variable], cwd) if env.get(self.origin_variable) else None
        event = Event(self.name, phase, cwd, text(payload, "session_id") or "", origin=origin, raw=payload)
        # What we answer to a subagent's event, or as the session closes, may never be shown to the user.
        shown = self.tells_user and phase not in (Phase.END, Phase.OWN)
        user_hears = not subagent and (shown or phase is Phase.POST)
        event = event._replace(name=name, subagent=subagent, user_hears=user_hears)
        if phase in (Phase.PRE, Phase.POST):
            return self._with_call(event, env)
        if any(marks := [payload.get(key) for key in self.moment_keys]):
            event = event._replace(call=paths.digest(marks, hint(payload, "prompt")))
        if phase is Phase.STOP:
            event = event._replace(is_continuing=payload.get("stop_hook_active") is True)
            all_ended = not subagent and _all_idle(payload)
            return event._replace(all_ended=all_ended, can_send_back=self.would_go_back(payload))
        return event._replace(all_ended=phase is Phase.END and not subagent, model_hears=phase in self.briefs)

    def _with_call(self, event: Event, env: Mapping[str, str]) -> Event:
        home = (env.get("HOME") or env.get("USERPROFILE")) if self.expands_home else None
        payload, cwd = dict(event.raw), event.cwd
        tool, arguments = required(payload, "tool_name"), payload.get("tool_input")
        failed = event.phase is Phase.POST and (event.name.lower() == FAILURE.lower() or self.failed(payload))
        event = event._replace(tool=tool, call=hint(payload, "tool_use_id") or "", failed=failed)
        if (kind := self.tools.get(tool)) is None:
            may_write = self.is_foreign(tool)
            named = (
                foreign.actions(tool, arguments, cwd, home) if may_write and event.phase is Phase.PRE else []
            )
            return event._replace(actions=(*named,) or (Action(tool, {}),), may_write=may_write)
        if not isinstance(arguments, dict):
            raise malformed("tool_input", "an object")
        if kind == BASH:
            event = event._replace(may_write=True, background=self.in_background(tool, arguments, payload))
            for key in self.keys.directory:
                if folder := text(arguments, key):
                    event = event._replace(cwd=absolute(folder, cwd, home))
        actions = self.actions(kind, arguments, cwd, home) or [Action(tool, {})]
        return event._replace(actions=tuple(self.refine(action, payload) for action in actions))

    def passes_over(self, phase: Phase, payload: Json) -> bool:
        """Whether the agent has sent the event at another moment than the one that its name stands for."""
        return (
            phase is Phase.PROMPT
            and self.prompts_back
            and SENT_BACK.strip() in (hint(payload, "prompt") or "")[:200]
        )

    def would_go_back(self, payload: Json) -> bool:
        """Whether the model goes back to work if we refuse this end of a turn."""
        return self.sends_back

    def is_foreign(self, tool: str) -> bool:
        """Whether a tool that we do not know is one that the user has added, as through MCP."""
        return tool.startswith(self.foreign_prefix) or tool in _RESOURCE_TOOLS

    def in_background(self, tool: str, arguments: Json, payload: Json) -> bool:
        """A command that runs too long may be moved to the background, which only the result shows."""
        moved = hint(payload, "tool_response", "backgroundTaskId")
        return tool.lower() == "monitor" or arguments.get(self.keys.background) is True or bool(moved)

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

    def edits_by_file(self, edits: list[Any], usual: str | None, cwd: Path, home: str | None) -> list[Action]:
        """For a call in which each replacement may name a file of its own."""
        by_file: dict[str | None, list[Json]] = {}
        for edit in edits:
            by_file.setdefault(hint(edit, self.keys.path) or usual, []).append(edit)
        calls = [{self.keys.path: name, "edits": parts} for name, parts in by_file.items()]
        return [action for call in calls for action in Dialect.actions(self, EDIT, call, cwd, home)]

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
        if event.phase is Phase.OWN and outcome.verbatim:
            return outcome.verbatim
        if outcome.for_user and not self.tells_user:
            relayed = f"{outcome.for_model}\nTell the user: {outcome.for_user}".lstrip("\n")
            outcome = outcome._replace(for_model=relayed, for_user="")
        answer: Json = {}
        if outcome.denial and event.phase is Phase.PRE:
            answer = self.deny(outcome.denial)
        elif outcome.denial and event.phase is Phase.PROMPT:
            answer = self.refuse(outcome.denial)
        elif outcome.denial and event.can_send_back:
            answer = self.send_back(SENT_BACK + outcome.denial if self.prompts_back else outcome.denial)
        # At the end of a turn the model is told nothing else, as that too would send it back to work.
        elif outcome.for_model and event.phase is Phase.POST:
            answer = self.inform(event, outcome.for_model + (READ_AGAIN if self.rereads else ""))
        elif outcome.for_model and event.phase in self.briefs:
            answer = self.brief(event, outcome.for_model)
        if outcome.for_user:
            answer.setdefault("systemMessage", outcome.for_user)
        return f"{json.dumps(answer)}\n" if answer else ""

    def refuse(self, reason: str) -> Json:
        """The answer that refuses a prompt."""
        return {"decision": "block", "reason": reason}

    def send_back(self, reason: str) -> Json:
        return {"decision": "block", "reason": reason}

    def brief(self, event: Event, message: str) -> Json:
        """Words for the model at a session's start, or with a prompt."""
        return self.inform(event, message)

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
