"""The records that an event is made of, from the agent's payload to our reply."""

from collections.abc import Mapping
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

WRITE, EDIT, READ, BASH = "Write", "Edit", "Read", "Bash"
PLACEHOLDERS = ("file_path", "content", "old_string", "new_string", "command", "cwd")

# Agents are told to wait this long for us. The engine stops short of it, so it is never cut off.
AGENT_TIMEOUT_SECONDS = 600


class Phase(StrEnum):
    START = "SessionStart"
    PRE = "PreToolUse"
    POST = "PostToolUse"
    STOP = "Stop"
    PROMPT = "UserPromptSubmit"
    END = "SessionEnd"
    OWN = "own"  # an event that only some agents have. Its rules are keyed by Event.name


class Outcome(StrEnum):
    """The log's word for how a step ended."""

    CHANGED = "changed"
    OK = "ok"
    SKIPPED = "skipped"
    FINDINGS = "findings"
    DENIED = "denied"
    FAILED = "failed"
    TIMEOUT = "timeout"
    ERROR = "error"  # not the rule's fault: the payload, the settings, or ours


FAILURES = (Outcome.FAILED, Outcome.TIMEOUT, Outcome.ERROR)


class Action(NamedTuple):
    """What a tool call does to one file, or the command it runs. A patch is one Action per file."""

    tool: str  # WRITE, EDIT, READ, BASH, or the agent's own name for any other tool
    values: Mapping[str, str]  # the placeholders it has, without cwd; file_path is absolute
    before: str | None = None  # the file's earlier text, if the payload has it; "" for a new file
    edits: tuple[tuple[str, str], ...] = ()  # (old, new) replacements, in the order they were made
    removes: bool = False  # the file is deleted or moved away: guards see it, PostToolUse rules do not
    moved_from: str = ""  # the path that the file had before this call
    author_known: bool = True  # false for a file that merely changed while a shell command ran

    @property
    def path(self) -> Path | None:
        return file_in(self.values)


_path = lru_cache(maxsize=4096)(Path)  # an event asks many times, and pathlib is slow


def file_in(values: Mapping[str, str]) -> Path | None:
    return _path(values["file_path"]) if "file_path" in values else None


class Event(NamedTuple):
    host: str
    phase: Phase
    cwd: Path  # absolute; for a shell call, where the command starts
    session: str = ""  # tells two agents in one project apart
    subagent: str = ""  # within the session; "" for the main agent
    all_ended: bool = False  # at the main agent's end: it says that no subagent is at work either
    call: str = ""  # the same for two deliveries of one event, different for separate calls; "" if unknown
    tool: str = ""  # the agent's own name for the tool
    actions: tuple[Action, ...] = ()
    failed: bool = False  # the tool call did not succeed
    origin: Path | None = None  # the folder the agent was started in, if it says
    user_hears: bool = True  # a message for the user would reach them from this event
    model_hears: bool = True  # the same for the model, at a session's start or at a prompt
    from_init: bool = False  # it is about a file that init has written, so only known tools run
    dry: bool = False  # nothing may be written
    by_hand: bool = False  # `blade-hooks run` made it up: it has no turn and no model
    via: str = ""  # the agent whose registration called us; some agents also run Claude Code's hooks
    name: str = ""  # the agent's own name for the event
    may_write: bool = False  # a shell or MCP call, which can change files that it does not name
    background: bool = False  # its command goes on after the call has ended
    hides_failures: bool = False  # the agent sends no event after a call that has failed
    is_continuing: bool = False  # at a turn's end: the agent says that a hook has sent it back
    can_send_back: bool = False  # at a turn's end: the agent would go back to work if we refused the end
    mark: str = ""  # the name of the file that lets this session's shell skip idle events, if it can
    raw: Mapping[str, Any] = {}  # the payload, which commands get on stdin


class FileEdit(NamedTuple):
    """A file as a rule meets it. An empty `before` or `baseline` makes all of it the agent's."""

    path: Path
    text: bytes
    before: bytes  # without the lines that may be laid out: all that changed during the agent's call
    baseline: bytes | None  # without the lines that may be fixed: the author's own. None if there are none
    finished: bool  # its author has finished, so no later edit will depend on it


class Reply(NamedTuple):
    """What to say. Each is empty when there is nothing to say."""

    for_model: str = ""
    for_user: str = ""
    denial: str = ""  # the reason for refusing a call or a prompt, or for sending the agent back to work
    verbatim: str = ""  # for an agent's own event: the JSON that a rule printed, which goes back as it is
