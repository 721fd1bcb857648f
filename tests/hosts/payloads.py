"""Small payloads in the shapes that the agents send, for a project at /project."""

from pathlib import Path

from blade_hooks.hosts import HOSTS

ENV = {"HOME": "/home/user"}
FILE = "/project/app.py"
TIME = "2027-01-01T00:00:00.250Z"
MILLISECONDS = 1798761600250

COMMON = ("SessionStart", "PreToolUse", "PostToolUse", "Stop", "UserPromptSubmit", "SessionEnd")
GEMINI = ("SessionStart", "BeforeTool", "AfterTool", "AfterAgent", "BeforeAgent", "SessionEnd")
EVENTS = {
    "gemini": GEMINI,
    "easycode": GEMINI,
    "cursor": ("sessionStart", "preToolUse", "postToolUse", "stop", "beforeSubmitPrompt", "sessionEnd"),
}
STAGES = ("start", "pre", "post", "stop", "prompt", "end")
LACKS = {
    "easycode": ("stop", "prompt"),
    "zcode": ("end",),
    **dict.fromkeys(("opencode", "kilo", "cline"), ("end",)),
}


def stages(host):
    return [stage for stage in STAGES if stage not in LACKS.get(host, ())]


def having(stage):
    return [host for host in HOSTS if stage in stages(host)]


SESSION = {"session_id": "s1", "cwd": "/project"}
LOGGED = {**SESSION, "transcript_path": "/home/user/transcript.jsonl"}
ENVELOPES = {
    "claude": {**LOGGED, "tool_use_id": "c1"},
    "blade": {"session_id": "s1", "project_dir": "/project", "hook_execution_id": "x", "tool_use_id": "c1"},
    "gemini": {**LOGGED, "timestamp": TIME},
    "codex": {**LOGGED, "turn_id": "t1", "tool_use_id": "c1"},
    "kimi": {**SESSION, "client_type": "kimi_code_cli", "tool_call_id": "c1"},
    "qwen": {**LOGGED, "timestamp": TIME, "tool_use_id": "c1", "tool_call_id": "call_1"},
    "cursor": {
        "conversation_id": "s1",
        "cursor_version": "3",
        "workspace_roots": ["/project"],
        "tool_use_id": "c1",
    },
    "easycode": {**SESSION, "transcript_path": "", "timestamp": TIME},
    "zcode": {**LOGGED, "tool_use_id": "c1"},
    "droid": LOGGED,
    **{host: {**SESSION, "tool_use_id": "c1"} for host in ("pi", "cline")},
}


def patch(*lines):
    return "\n".join(("*** Begin Patch", *lines, "*** End Patch\n"))


CONTENT = {"file_path": FILE, "content": "x=1\n"}
WRITES = dict.fromkeys(HOSTS, ("Write", CONTENT)) | {
    **dict.fromkeys(("gemini", "qwen", "easycode"), ("write_file", CONTENT)),
    "codex": ("apply_patch", {"command": patch("*** Add File: app.py", "+x=1")}),
    **{host: ("write", {"filePath": FILE, "content": "x=1\n"}) for host in ("opencode", "kilo")},
    "pi": ("write", {"path": FILE, "content": "x=1\n"}),
    "droid": ("Create", CONTENT),
    "cline": ("editor", {"path": FILE, "new_text": "x=1\n"}),
    "kimi": ("Write", {"path": FILE, "content": "x=1\n"}),
    "copilot": ("create", {"path": FILE, "file_text": "x=1\n"}),
}


def payload(host, stage, tool=None, arguments=None, **more):
    """By default, the tool call writes `x=1` to FILE."""
    if tool is None:
        tool, arguments = WRITES[host]
    if host == "copilot":
        call = {"toolName": tool, "toolArgs": arguments}
        result = {"toolResult": {"resultType": "success", "textResultForLlm": "Done."}}
        own = {
            "start": {"source": "new"},
            "pre": call,
            "post": call | result,
            "stop": {"stopReason": "end_turn"},
            "prompt": {"prompt": "Hello"},
            "end": {"reason": "complete"},
        }
        return {"sessionId": "s1", "timestamp": MILLISECONDS, "cwd": "/project", **own[stage], **more}
    if host in ("opencode", "kilo"):
        call = {"tool": tool, "sessionID": "s1", "callID": "c1"}
        event = {
            "type": "session.idle" if stage == "stop" else "session.created",
            "properties": {"sessionID": "s1"},
        }
        own = {
            "pre": {"input": call, "output": {"args": arguments}},
            "post": {"input": {**call, "args": arguments}, "output": {"output": "Done."}},
            "prompt": {"input": {"sessionID": "s1"}, "prompt": "Hello"},
        }
        return {"cwd": "/project", **own.get(stage, {"input": {"event": event}}), **more}
    call = {"tool_name": tool, "tool_input": arguments} if stage in ("pre", "post") else {}
    call = {"prompt": {"prompt": "Hello"}, "stop": {"status": "completed"}}.get(stage, call)
    name = EVENTS.get(host, COMMON)[STAGES.index(stage)]
    return {**ENVELOPES[host], "hook_event_name": name, **call, **more}


def event(host, *arguments, **more):
    return HOSTS[host].parse(payload(host, *arguments, **more), ENV, Path("/elsewhere"))
