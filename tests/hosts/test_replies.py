import json
from datetime import UTC, datetime, timedelta

import pytest

from blade_hooks.hosts import HOSTS
from blade_hooks.hosts.dialect import SENT_BACK
from blade_hooks.model import Reply
from tests.hosts.payloads import event, having, stages

every_host = pytest.mark.parametrize("host", HOSTS)

DENIAL = {"permissionDecision": "deny", "permissionDecisionReason": "why"}
BLOCK = {"decision": "block", "reason": "why"}
DENIALS = {
    **{host: {"decision": "deny", "reason": "why"} for host in ("gemini", "easycode")},
    "copilot": DENIAL,
    "cursor": {"permission": "deny", "user_message": "why", "agent_message": "why"},
}


def reply(host, stage, outcome, *arguments, **more):
    return json.loads(HOSTS[host].reply(event(host, stage, *arguments, **more), outcome) or "{}")


def context(name, text="diff"):
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}


@every_host
def test_nothing_to_say_prints_nothing(host):
    assert {HOSTS[host].reply(event(host, stage), Reply()) for stage in stages(host)} == {""}


@every_host
def test_a_denial_has_only_keys_that_the_agent_knows(host):
    common = {"hookSpecificOutput": {"hookEventName": "PreToolUse", **DENIAL}}
    assert reply(host, "pre", Reply(denial="why")) == DENIALS.get(host, common)


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        *((host, context("PostToolUse")) for host in ("claude", "blade", "codex")),
        *((host, context("AfterTool")) for host in ("gemini", "easycode")),
        ("opencode", context("tool.execute.after")),
        ("copilot", {"additionalContext": "diff"}),
        ("cursor", {"additional_context": "diff"}),
    ],
)
def test_what_the_model_hears(host, expected):
    assert reply(host, "post", Reply(for_model="diff")) == expected


@pytest.mark.parametrize("host", ["qwen", "zcode", "droid"])
def test_an_agent_that_refuses_a_stale_edit_is_told_to_read_again(host):
    heard = reply(host, "post", Reply(for_model="diff"))["hookSpecificOutput"]["additionalContext"]
    assert heard == "diff\nRead a file that was rewritten before you edit it again."


def test_a_failure_is_answered_under_its_own_name():
    name = "PostToolUseFailure"
    assert reply("claude", "post", Reply(for_model="diff"), hook_event_name=name) == context(name)


@pytest.mark.parametrize("host", having("stop"))
def test_only_a_denial_sends_the_model_back_to_work(host):
    assert reply(host, "stop", Reply("diff", "note")) in ({}, {"systemMessage": "note"})
    going_on = {"hookEventName": "Stop", "continue": False, "continueReason": "why"}
    assert reply(host, "stop", Reply(denial="why")) == {
        "blade": {"hookSpecificOutput": going_on},
        "kimi": {"hookSpecificOutput": DENIAL},
        "gemini": {"decision": "deny", "reason": f"{SENT_BACK}why"},
        **{name: {"decision": "block", "reason": f"{SENT_BACK}why"} for name in ("qwen", "copilot")},
        "cursor": {"followup_message": f"{SENT_BACK}why"},
        **{name: {} for name in ("opencode", "kilo", "cline")},
    }.get(host, BLOCK)


@pytest.mark.parametrize("host", having("prompt"))
def test_a_denial_refuses_a_prompt(host):
    assert reply(host, "prompt", Reply(denial="why")) == {
        "blade": {"decision": {"behavior": "block"}, "systemMessage": "why"},
        "kimi": {"hookSpecificOutput": DENIAL},
        "gemini": DENIALS["gemini"],
        "cursor": {"continue": False, "user_message": "why"},
    }.get(host, BLOCK)


@pytest.mark.parametrize(
    ("stage", "deaf"), [("start", {"blade", "easycode"}), ("prompt", {"cursor"}), ("end", set(having("end")))]
)
def test_the_model_is_briefed_where_the_agent_allows_it(stage, deaf):
    told = {host: HOSTS[host].reply(event(host, stage), Reply("news")) for host in having(stage)}
    assert {host for host, answer in told.items() if "news" not in answer} == deaf
    assert {host for host in having(stage) if not event(host, stage).model_hears} == deaf


@every_host
def test_a_note_for_the_user_is_shown_or_else_passed_on_by_the_model(host):
    answer = reply(host, "post", Reply(for_user="note"))
    if HOSTS[host].tells_user:
        assert answer == {"systemMessage": "note"}
    else:
        assert "Tell the user: note" in json.dumps(answer)


def test_kimi_keeps_the_output_that_it_replaces():
    answer = reply("kimi", "post", Reply(for_model="diff"), tool_output="Wrote 4 bytes")
    assert answer == {"hookSpecificOutput": {"updatedToolOutput": "Wrote 4 bytes\n\ndiff"}}


@pytest.mark.parametrize("output", ["x" * 2000, "\U0001f600" * 1000], ids=["plain", "astral"])
def test_kimi_output_that_reached_us_cut_short_is_not_replaced(output):
    assert reply("kimi", "post", Reply(for_model="diff"), "Bash", {"command": "x"}, tool_output=output) == {}


@pytest.mark.parametrize(("seconds", "told"), [(0, False), (3, True)])
def test_blade_is_told_to_read_again_after_a_slow_rewrite(seconds, told):
    sent = (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat()
    assert ("Read a file" in json.dumps(reply("blade", "post", Reply("diff"), timestamp=sent))) is told


def test_qwen_is_told_to_read_again():
    assert "diff\\nRead a file that was rewritten" in json.dumps(reply("qwen", "post", Reply("diff")))


@pytest.mark.parametrize("host", ["gemini", "qwen"])
def test_agents_that_escape_angle_brackets_say_so(host):
    assert "plain angle brackets" in json.dumps(reply(host, "post", Reply("+def f() -> int:")))
