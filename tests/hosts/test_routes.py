"""The less usual ways in which an agent reaches a file. A guard must see each."""

import json
from pathlib import Path

import pytest

from blade_hooks.hosts import identify
from blade_hooks.model import Action, Phase, Reply
from tests.hosts.payloads import ENV, FILE, TIME, event, patch

SECRET = "/project/.env"


def touched(parsed, top="/project"):
    return [f"{action.tool} {action.path.relative_to(top)}" for action in parsed.actions if action.path]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("read_text_file", {"path": ".env"}, ["Read .env"]),
        ("read_multiple_files", {"paths": ["a", SECRET]}, ["Read a", "Read .env"]),
        ("write_file", {"path": SECRET, "content": "secrets/key"}, ["Write .env"]),
        ("replaceTextInFile", {"pathInProject": "x", "filePath": SECRET}, ["Edit x", "Edit .env"]),
        ("update", {"files": [{"relative_path": ".env", "text": "x"}]}, ["Edit .env"]),
        ("get", {"uri": "file:///project/%2Eenv"}, ["Read .env"]),
        ("fetch", {"url": "file:///project/.env", "baseUrl": "example.com", "security": "x"}, ["Read .env"]),
        (
            "move",
            {"source": "a", "destination": "b"},
            [f"{kind} {name}" for name in "ab" for kind in ("Read", "Write", "Edit")],
        ),
        (
            "get",
            {
                "uri": "https://example.com/.env",
                "query": ".env",
                "file": "a\nb",
                "source": "web",
                "profile": "x",
            },
            [],
        ),
    ],
)
def test_an_mcp_call_shows_guards_the_files_that_it_names(tool, arguments, expected):
    before, after = (event("claude", stage, f"mcp__fs__{tool}", arguments) for stage in ("pre", "post"))
    assert touched(before) == expected and before.actions
    assert not any(action.author_known for action in before.actions if action.path)
    assert after.actions == (Action(f"mcp__fs__{tool}", {}),)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"include": [".env", "no such file"]}, ".env"),
        ({"paths": ["[id].js"]}, "[id].js"),
        ({"include": ["*"]}, ".env [id].js"),
        ({"include": [".EN?"]}, ".env"),
        ({"include": ["**/*.{py,{js,ts}}"]}, "src/a.py src/deep/b.py [id].js"),
        ({"include": ["src/**"], "exclude": ["**/b.py"]}, "src/a.py"),
        ({"include": ["src/../.e*", "node_modules/*"]}, ".env node_modules/c.js"),
        ({"include": ["{,a}" * 40 + ".e*"]}, ".env"),
    ],
)
def test_read_many_files_is_a_read_of_each(arguments, expected, tmp_path):
    top = tmp_path / "my [project]"
    for name in (".env", "[id].js", "src/a.py", "src/deep/b.py", "node_modules/c.js"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()
    parsed = event("gemini", "pre", "read_many_files", arguments, cwd=str(top))
    assert sorted(touched(parsed, top)) == sorted(f"Read {name}" for name in expected.split())


@pytest.mark.parametrize(
    "arguments", [{"files": [{"path": SECRET, "start_line": 1}]}, {"file_paths": SECRET}, [SECRET], SECRET]
)
def test_cline_reads_in_many_spellings(arguments):
    assert touched(event("cline", "pre", "read_files", arguments)) == ["Read .env"]


@pytest.mark.parametrize(
    ("arguments", "commands"),
    [
        ({"commands": ["ls", {"command": "cat", "args": ["a b"]}]}, ["ls", "cat 'a b'"]),
        *((one, ["ls"]) for one in ({"cmd": "ls"}, {"commands": "ls"}, ["ls"], "ls")),
    ],
)
def test_cline_runs_commands_in_many_spellings(arguments, commands):
    assert [
        one.values["command"] for one in event("cline", "pre", "run_commands", arguments).actions
    ] == commands


@pytest.mark.parametrize(
    ("host", "tool"), [("claude", "ReadMcpResourceTool"), ("gemini", "read_mcp_resource")]
)
def test_an_mcp_resource_that_is_a_file(host, tool):
    assert touched(event(host, "pre", tool, {"uri": f"file://{SECRET}"})) == ["Read .env"]


def from_vscode(name, named="copilot", **more):
    transcript = "/home/user/.config/Code/User/workspaceStorage/1/GitHub.copilot-chat/transcripts/s1.jsonl"
    sent = {
        "timestamp": TIME,
        "hook_event_name": name,
        "cwd": "/project",
        "transcript_path": transcript,
        **more,
    }
    host = identify(sent, named)
    return host, host.parse(sent, ENV, Path("/"))


@pytest.mark.parametrize("named", ["claude", "copilot"])
@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("read_file", {"filePath": SECRET}, ["Read .env"]),
        ("create_file", {"filePath": FILE, "content": "x"}, ["Write app.py"]),
        ("replace_string_in_file", {"filePath": FILE, "oldString": "a", "newString": "b"}, ["Edit app.py"]),
        ("insert_edit_into_file", {"filePath": FILE, "code": "x"}, ["Edit app.py"]),
        ("edit_notebook_file", {"filePath": "file:///project/n.ipynb", "newCode": ["x"]}, ["Edit n.ipynb"]),
        (
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": FILE}, {"filePath": SECRET}]},
            ["Edit app.py", "Edit .env"],
        ),
        ("apply_patch", {"input": patch(f"*** Delete File: {SECRET}")}, ["Edit .env"]),
    ],
)
def test_vscode_is_understood_through_either_agents_hooks(named, tool, arguments, expected):
    host, parsed = from_vscode("PreToolUse", named, tool_name=tool, tool_input=arguments, tool_use_id="c1")
    assert (parsed.host, touched(parsed)) == ("vscode", expected)
    assert (
        json.loads(host.reply(parsed, Reply(denial="why")))["hookSpecificOutput"]["permissionDecision"]
        == "deny"
    )


def test_vscode_is_sent_back_in_its_own_way():
    host, parsed = from_vscode("Stop")
    said = json.loads(host.reply(parsed, Reply(denial="why")))["hookSpecificOutput"]
    assert (parsed.phase, said) == (
        Phase.STOP,
        {"hookEventName": "Stop", "decision": "block", "reason": "why"},
    )
