import copy
import json
from pathlib import Path

import pytest

from blade_hooks.errors import Problem
from blade_hooks.hosts import AGENT_VARIABLES, HOSTS, identify
from blade_hooks.model import Action, Phase, Reply
from tests.hosts.payloads import CONTENT, ENV, FILE, TIME, WRITES, event, having, patch, payload, stages

every_host = pytest.mark.parametrize("host", HOSTS)
REPLACEMENT = {"old_string": "a", "new_string": "b"}


@every_host
def test_a_write_is_the_same_action_in_every_agent(host):
    for stage, phase in (("pre", Phase.PRE), ("post", Phase.POST)):
        parsed = event(host, stage)
        assert parsed[:4] == (host, phase, Path("/project"), "s1")
        assert (parsed.tool, parsed.actions, parsed.failed) == (
            WRITES[host][0],
            (Action("Write", CONTENT),),
            False,
        )
        assert parsed.call or host == "droid"


@every_host
def test_the_moments_that_are_no_tool_call(host):
    phases = {"start": Phase.START, "stop": Phase.STOP, "prompt": Phase.PROMPT, "end": Phase.END}
    for stage in phases.keys() & stages(host):
        assert event(host, stage)[1:4] == (phases[stage], Path("/project"), "s1")


@pytest.mark.parametrize("host", ["gemini", "easycode"])
@pytest.mark.parametrize("name", ["BeforeModel", "BeforeToolSelection"])
def test_an_agents_own_event_keeps_its_name_and_its_answer(host, name):
    parsed = event(host, "start", hook_event_name=name)
    assert (parsed.phase, parsed.name, parsed.user_hears) == (Phase.OWN, name, False)
    assert HOSTS[host].reply(parsed, Reply("diff", verbatim='{ "a": 1 }')) == '{ "a": 1 }'


@pytest.mark.parametrize(
    ("host", "more"),
    [
        ("opencode", {}),
        ("cline", {}),
        ("cursor", {"status": "aborted"}),
        ("kimi", {"stop_hook_active": True}),
    ],
)
def test_a_turns_end_that_cannot_be_refused(host, more):
    parsed = event(host, "stop", **more)
    assert (parsed.can_send_back, HOSTS[host].reply(parsed, Reply(denial="why"))) == (False, "")


@pytest.mark.parametrize("host", ["gemini", "qwen", "copilot", "cursor"])
def test_our_reason_for_sending_back_is_not_taken_for_a_prompt(host):
    answer = json.loads(HOSTS[host].reply(event(host, "stop"), Reply(denial="why")))
    assert event(host, "prompt", prompt=answer.get("reason") or answer["followup_message"]) is None


def test_an_end_that_follows_a_sending_back_is_marked():
    assert [event("codex", "stop", stop_hook_active=one).is_continuing for one in (True, False)] == [
        True,
        False,
    ]


def test_two_deliveries_of_one_moment_have_one_id():
    second = {
        "hook_event_name": "Stop",
        "timestamp": TIME,
        "transcript_path": "/t",
        "stop_reason": "end_turn",
    }
    twin = identify(second, "claude").parse(second, ENV, Path("/"))
    assert event("copilot", "stop", timestamp=1).call != event("copilot", "stop").call == twin.call


def test_cursors_spelling_of_a_windows_folder():
    assert HOSTS["cursor"].translate({"workspace_roots": ["/c:/project"]})["cwd"] == "c:/project"


def test_qwens_tool_result_is_no_prompt():
    assert event("qwen", "prompt", prompt="") is None


@pytest.mark.parametrize(
    ("host", "tool", "arguments", "background"),
    [
        ("claude", "Bash", {}, False),
        ("claude", "PowerShell", {"run_in_background": True}, True),
        ("claude", "Monitor", {}, True),
        ("kimi", "Bash", {"run_in_background": True}, True),
        *((host, "run_shell_command", {"is_background": True}, True) for host in ("gemini", "qwen")),
        ("copilot", "powershell", {"mode": "async"}, True),
        *((host, "mcp__files__save", {}, False) for host in ("claude", "codex", "blade", "kimi", "qwen")),
        ("gemini", "mcp_files_save", {}, False),
        ("copilot", "files-save", {}, False),
        ("opencode", "files_save", {}, False),
        ("cursor", "MCP:save", {}, False),
    ],
)
def test_a_call_that_may_write_files_which_it_does_not_name(host, tool, arguments, background):
    parsed = event(host, "post", tool, {"command": "x", **arguments})
    assert (parsed.may_write, parsed.background, event(host, "post").may_write) == (True, background, False)


def test_a_command_that_claude_moved_to_the_background():
    assert event("claude", "post", "Bash", {}, tool_response={"backgroundTaskId": "b1"}).background


CHILD = {"sessionId": "a1", "agentId": "a1", "parentAgentId": "s1"}


@pytest.mark.parametrize(
    ("host", "mark", "end"),
    [
        *(
            (host, {"agent_id": "a1"}, {"hook_event_name": "SubagentStop"})
            for host in ("claude", "codex", "qwen")
        ),
        ("kimi", {"agent_id": "a1"}, {}),
        ("copilot", CHILD, {}),
    ],
)
def test_a_subagent_is_named_in_its_calls_and_at_its_end(host, mark, end):
    events = event(host, "pre", **mark), event(host, "post", **mark), event(host, "stop", **mark, **end)
    assert [(one.phase, one.session, one.subagent) for one in events] == [
        (phase, "s1", "a1") for phase in (Phase.PRE, Phase.POST, Phase.STOP)
    ]
    assert not any(one.user_hears for one in events)


def test_a_child_session_in_opencode_is_a_subagent_of_its_parent():
    events = [event("opencode", stage, parent="s0") for stage in ("start", "pre", "post", "stop")]
    assert {(one.session, one.subagent) for one in events} == {("s0", "s1")}


@every_host
def test_the_main_agent_is_no_subagent(host):
    mark = {"agent_id": "main"} if host == "kimi" else {}
    assert {event(host, stage, **mark).subagent for stage in stages(host)} == {""}


def test_a_subagent_in_cursor_ends_as_the_session_that_it_worked_in():
    ended = event("cursor", "stop", hook_event_name="subagentStop", child_conversation_id="a1")
    assert (ended.phase, ended.session, ended.subagent) == (Phase.STOP, "a1", "")


@pytest.mark.parametrize(("host", "name"), [("claude", "SubagentStop"), ("cursor", "subagentStop")])
def test_the_end_of_an_unnamed_subagent_does_not_end_the_main_agent(host, name):
    assert event(host, "stop", hook_event_name=name) is None


@pytest.mark.parametrize(
    ("tasks", "ended"),
    [
        (None, False),
        ([], True),
        ([{"id": "b1", "type": "shell", "status": "running"}], True),
        ([{"id": "a1", "status": "completed"}], True),
        ([{"id": "a1", "status": "completed"}, {"id": "a2", "status": "running"}], False),
        ([{"id": "a1", "type": "subagent", "status": "running"}], False),
        ([{"id": "w1", "type": "workflow", "status": "running"}], False),
        (["unheard of"], False),
    ],
)
def test_no_subagent_counts_as_ended_while_a_task_may_still_hold_one(tasks, ended):
    assert event("claude", "stop", background_tasks=tasks).all_ended is ended


@pytest.mark.parametrize("host", having("end"))
def test_no_subagent_outlives_the_session(host):
    assert (event(host, "end").all_ended, event(host, "start").all_ended) == (True, False)


@every_host
def test_any_other_tool_keeps_its_name(host):
    assert event(host, "pre", "WebFetch", {"url": "x"}).actions == (Action("WebFetch", {}),)


@every_host
def test_the_sample_is_a_finished_write(host):
    parsed = HOSTS[host].parse(HOSTS[host].sample(Path(FILE), "x=1\n", Path("/project")), ENV, Path("/"))
    assert (parsed.phase, parsed.cwd, parsed.actions) == (
        Phase.POST,
        Path("/project"),
        (Action("Write", CONTENT),),
    )


@pytest.mark.parametrize(
    ("host", "tool", "arguments"),
    [
        *((host, "Edit", {"file_path": FILE, **REPLACEMENT}) for host in ("claude", "blade", "zcode")),
        *((host, "replace", {"file_path": "app.py", **REPLACEMENT}) for host in ("gemini", "easycode")),
        ("qwen", "edit", {"file_path": FILE, **REPLACEMENT}),
        ("kimi", "Edit", {"path": "sub/../app.py", **REPLACEMENT}),
        ("copilot", "edit", {"path": FILE, "old_str": "a", "new_str": "b"}),
        ("copilot", "edit", json.dumps({"path": FILE, "old_str": "a", "new_str": "b"})),
        ("pi", "edit", {"path": FILE, "edits": [{"oldText": "a", "newText": "b"}]}),
        ("droid", "Edit", {"file_path": FILE, "old_str": "a", "new_str": "b"}),
        ("cline", "editor", {"path": FILE, "old_text": "a", "new_text": "b"}),
        ("opencode", "edit", {"filePath": FILE, "oldString": "a", "newString": "b"}),
    ],
)
def test_an_edit(host, tool, arguments):
    expected = Action("Edit", {"file_path": FILE, **REPLACEMENT}, edits=(("a", "b"),))
    assert event(host, "post", tool, arguments).actions == (expected,)


@pytest.mark.parametrize(
    ("host", "tool", "key"),
    [
        *((host, "Read", "file_path") for host in ("claude", "blade", "cursor", "zcode")),
        *((host, "read_file", "file_path") for host in ("gemini", "qwen")),
        ("easycode", "read_file", "absolute_path"),
        ("codex", "view_image", "path"),
        ("kimi", "Read", "path"),
        ("kimi", "ReadMediaFile", "path"),
        ("copilot", "view", "path"),
        ("opencode", "read", "filePath"),
    ],
)
def test_a_read(host, tool, key):
    assert event(host, "pre", tool, {key: FILE}).actions == (Action("Read", {"file_path": FILE}),)


@pytest.mark.parametrize(
    ("host", "tool", "directory"),
    [
        *((host, "Bash", None) for host in ("claude", "codex", "zcode")),
        *((host, "Bash", "cwd") for host in ("blade", "kimi")),
        *((host, "run_shell_command", "directory") for host in ("qwen", "easycode")),
        ("gemini", "run_shell_command", "dir_path"),
        ("copilot", "bash", None),
        ("opencode", "bash", "workdir"),
        ("cursor", "Shell", "working_directory"),
        ("cursor", "Shell", "cwd"),
        ("claude", "Monitor", None),
        ("qwen", "monitor", "directory"),
    ],
)
def test_a_shell_call_starts_where_its_argument_says(host, tool, directory):
    parsed = event(host, "pre", tool, {"command": "ls", directory or "cwd": "sub"})
    assert parsed.actions == (Action("Bash", {"command": "ls"}),)
    assert parsed.cwd == Path("/project/sub" if directory else "/project")


@pytest.mark.parametrize("host", ["claude", "blade", "cursor", "zcode"])
def test_a_search_is_a_read_only_where_it_names_a_file(host, tmp_path):
    (file := tmp_path / ".env").touch()
    assert event(host, "pre", "Grep", {"path": str(file)}).actions == (
        Action("Read", {"file_path": str(file)}),
    )
    assert event(host, "pre", "Grep", {"path": str(tmp_path)}).actions == (Action("Grep", {}),)


def test_a_multi_edit_shows_guards_all_its_texts():
    edits = [REPLACEMENT, {"old_string": "c", "new_string": "d"}]
    (action,) = event("claude", "pre", "MultiEdit", {"file_path": FILE, "edits": edits}).actions
    assert action.values == {"file_path": FILE, "old_string": "a\nc", "new_string": "b\nd"}
    assert action.edits == (("a", "b"), ("c", "d"))


def test_an_easycode_multi_edit_may_span_files():
    edits = [REPLACEMENT, {"file_path": "/project/.env", **REPLACEMENT}, REPLACEMENT]
    actions = event("easycode", "pre", "multiedit", {"file_path": FILE, "edits": edits}).actions
    assert [(action.path.name, len(action.edits)) for action in actions] == [("app.py", 2), (".env", 1)]


def test_a_notebook_edit_is_an_edit_that_cannot_be_reversed():
    (action,) = event(
        "claude", "pre", "NotebookEdit", {"notebook_path": "n.ipynb", "new_source": "x"}
    ).actions
    assert (action.tool, action.path.name, action.values["new_string"], action.edits) == (
        "Edit",
        "n.ipynb",
        "x",
        (),
    )


@pytest.mark.parametrize(("host", "tool"), [("cursor", "Delete"), ("easycode", "delete_file")])
def test_a_deletion_is_an_edit_that_removes(host, tool):
    (action,) = event(host, "pre", tool, {"file_path": FILE}).actions
    assert (action.tool, action.path, action.removes) == ("Edit", Path(FILE), True)


@pytest.mark.parametrize(("host", "path"), [("claude", "/home/user/a.py"), ("blade", "/project/~/a.py")])
def test_a_tilde_means_what_it_means_to_the_agent(host, path):
    assert event(host, "pre", "Read", {"file_path": "~/a.py"}).actions[0].path == Path(path)


def test_a_key_that_the_tool_ignores_cannot_mislead_a_guard():
    assert event("kimi", "pre", "Write", {**CONTENT, "path": ".env"}).actions[0].path == Path("/project/.env")


def test_half_a_character_becomes_what_the_agent_writes():
    (action,) = event("claude", "pre", "Write", {"file_path": "a\ud800", "content": "\ud83d"}).actions
    assert action.values == {"file_path": "/project/a\ufffd", "content": "\ufffd"}


@pytest.mark.parametrize(
    ("data", "content"), [("eD0xCg==", "x=1\n"), ("eD0x\nCg", "x=1\n"), ("Pz8_e", "???")]
)
def test_blade_content_in_base64_is_decoded(data, content):
    (action,) = event("blade", "pre", "Write", {**CONTENT, "content": data, "encoding": "base64"}).actions
    assert action.values["content"] == content


@pytest.mark.parametrize(
    ("host", "result", "before"),
    [
        ("claude", {"tool_response": {"type": "update", "originalFile": "old"}}, "old"),
        ("claude", {"tool_response": {"type": "create", "originalFile": None}}, ""),
        ("claude", {"tool_response": {"type": "update", "originalFile": None}}, None),
        ("zcode", {"tool_response": {"originalFile": "old"}}, "old"),
        ("blade", {"tool_response": {"metadata": {"oldContent": "old"}}}, "old"),
        ("blade", {"tool_response": {"metadata": {"changes": [{"path": FILE, "oldContent": "old"}]}}}, "old"),
        ("gemini", {"tool_response": {"returnDisplay": {"originalContent": "old"}}}, "old"),
        ("qwen", {"tool_response": {"returnDisplay": {"originalContent": ""}}}, ""),
        ("opencode", {"output": {"metadata": {"exists": False}}}, ""),
    ],
)
def test_the_earlier_text_comes_from_the_result(host, result, before):
    assert event(host, "post", **result).actions[0].before == before


def test_gemini_result_names_the_file_that_was_really_written():
    parsed = event("gemini", "post", tool_response={"returnDisplay": {"filePath": "/project/src/app.py"}})
    assert parsed.actions[0].path == Path("/project/src/app.py")


@pytest.mark.parametrize(
    ("host", "result"),
    [
        *((host, {"hook_event_name": "PostToolUseFailure"}) for host in ("claude", "kimi", "qwen", "zcode")),
        ("cursor", {"hook_event_name": "postToolUseFailure"}),
        ("blade", {"tool_response": {"success": False}}),
        ("gemini", {"tool_response": {"error": {"type": "edit_no_occurrence_found"}}}),
        ("easycode", {"tool_response": {"error": "no match"}}),
        ("easycode", {"tool_response": {"content": "Failed to edit, 0 occurrences found"}}),
        ("codex", {"tool_response": "Exit code: 1\nOutput:\n"}),
        ("codex", {"tool_target_is_remote": True}),
        ("copilot", {"toolResult": {"resultType": "failure"}}),
        ("copilot", {"toolResult": {"textResultForLlm": "\n<shellId: 0 completed with exit code 3>"}}),
        ("opencode", {"output": {"metadata": {"exit": 3}}}),
    ],
)
def test_a_failed_call_is_marked(host, result):
    parsed = event(host, "post", **result)
    assert (parsed.phase, parsed.failed) == (Phase.POST, True)


@pytest.mark.parametrize(("footer", "failed"), [("Exit Code: 3\n", True), ("", False)])
def test_gemini_gives_a_shell_failure_only_in_its_text(footer, failed):
    result = {"llmContent": f"Output: Exit Code: 1\n{footer}Process Group PGID: 7\n</untrusted_context>"}
    assert (
        event("gemini", "post", "run_shell_command", {"command": "x"}, tool_response=result).failed is failed
    )


def test_copilot_failure_has_an_error_in_place_of_a_result():
    assert event("copilot", "pre", error="No match found").failed


def test_the_folder_the_agent_started_in_comes_from_its_variable():
    parsed = HOSTS["claude"].parse(payload("claude", "pre"), {"CLAUDE_PROJECT_DIR": "/top"}, Path("/"))
    assert parsed.origin == Path("/top")


@pytest.mark.parametrize(
    ("host", "sent"),
    [
        ("claude", {"hook_event_name": "CwdChanged"}),
        ("copilot", {"sessionId": "s1", "error": {}}),
        ("opencode", {"input": {"event": {"type": "file.edited"}}}),
        ("easycode", {"hook_event_name": "AfterAgent"}),  # It comes in the middle of a turn.
    ],
)
def test_an_unknown_event_is_named(host, sent):
    with pytest.raises(Problem, match=r'the event "[\w.]+" is unknown'):
        HOSTS[host].parse(sent, ENV, Path("/"))


@pytest.mark.parametrize("host", sorted(HOSTS.keys() - {"easycode", "zcode", "kilo", "pi", "cline", "droid"}))
@pytest.mark.parametrize("named", [None, "claude"])
def test_an_agent_is_known_by_its_payload(host, named):
    assert identify(payload(host, "post"), named) is HOSTS[host]


@every_host
def test_a_registration_names_its_agent(host):
    assert {identify(payload(host, stage), host).name for stage in stages(host)} == {host}


@pytest.mark.parametrize(
    "sent", [{}, {"hook_event_name": "PostToolUse", "timestamp": TIME, "tool_input": CONTENT}]
)
def test_an_unknown_sender_is_taken_for_claude(sent):
    assert identify(sent, None) is HOSTS["claude"]


@pytest.mark.parametrize(
    ("own", "renamed", "arguments"),
    [
        ("create", "Write", WRITES["copilot"][1]),
        ("apply_patch", "Edit", patch("*** Add File: app.py", "+x=1")),
    ],
)
def test_copilot_delivers_one_event_twice_when_it_also_runs_claude_hooks(own, renamed, arguments):
    second = {"hook_event_name": "PreToolUse", "session_id": "s1", "timestamp": TIME, "cwd": "/project"}
    second |= {"tool_name": renamed, "tool_input": arguments}
    one, two = (
        event("copilot", "pre", own, arguments),
        identify(second, "claude").parse(second, ENV, Path("/")),
    )
    assert (one[:5], one.actions) == (two[:5], two.actions)
    assert one.actions == (Action("Write", CONTENT),)
    assert event("copilot", "pre", timestamp=1).call != one.call


def test_copilot_turn_end_through_claude_hooks_is_not_claude():
    sent = {"hook_event_name": "Stop", "timestamp": TIME, "transcript_path": "/t", "stop_reason": "end_turn"}
    assert identify(sent, "claude").parse(sent, ENV, Path("/"))[:2] == ("copilot", Phase.STOP)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hook_event_name": None}, '"hook_event_name" is missing'),
        ({"tool_input": "secret"}, '"tool_input" .* not an object'),
        ({"tool_input": {"content": "secret"}}, '"file_path" is missing'),
        ({"tool_input": {"file_path": ["secret"]}}, '"file_path" .* not text'),
        ({"tool_input": {"file_path": "secret\0"}}, "holds a NUL"),
    ],
)
def test_a_malformed_payload_names_the_field_and_no_value(change, message):
    with pytest.raises(Problem, match=message) as caught:
        event("claude", "post", **change)
    assert "secret" not in str(caught.value)


def mutations(value):
    """The value with each of its parts in turn replaced by each kind of JSON."""
    yield from (
        None,
        True,
        -1,
        1e400,
        "",
        "\0",
        "9999-12-31T23:59:59-23:00",
        "[",
        [],
        [[]],
        [{}],
        {},
        {"a": []},
    )
    if isinstance(value, dict):
        for key in value:
            yield {other: inner for other, inner in value.items() if other != key}
            yield from (value | {key: inner} for inner in mutations(value[key]))
    elif isinstance(value, list) and value:
        yield from ([inner] for inner in mutations(value[0]))


@every_host
def test_any_json_gives_an_event_or_a_problem_and_is_left_as_it_was(host):
    arguments = {
        "command": "x",
        "edits": [{"file_path": "a", **REPLACEMENT}],
        "notebook_path": "n",
        "cwd": ".",
    }
    arguments |= WRITES[host][1] | {"encoding": "base64"}
    result = {
        "metadata": {"changes": [{"path": FILE}]},
        "returnDisplay": {"filePath": FILE},
        "llmContent": "",
    }
    seen = set()
    for tool in HOSTS[host].tools:
        whole = payload(host, "post", tool, arguments, tool_response=result, tool_output="")
        for sent in (one for one in mutations(whole) if isinstance(one, dict)):  # hook.py refuses the rest
            untouched = copy.deepcopy(sent)
            for reader in (HOSTS[host], identify(sent, None)):
                try:
                    parsed = reader.parse(sent, ENV, Path("/"))
                    seen.add(bool(parsed and reader.reply(parsed, Reply("a", "b", "c"))))
                except Problem:
                    seen.add(Problem)
            assert sent == untouched
    assert {True, Problem} <= seen


def test_agent_variables_cover_keys_but_not_our_own_switches():
    assert all(
        name.startswith(AGENT_VARIABLES) for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CLAUDECODE")
    )
    assert not "BLADE_HOOKS_DISABLE".startswith(AGENT_VARIABLES)
