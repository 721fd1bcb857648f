"""Rules for a session's start and end, a prompt and a turn's end, on the real clients.

None in a script is an answer with which the model tries to end its turn.
"""

import json

from tests.agents import clients
from tests.agents.conftest import CLIENTS, only, strings
from tests.space import BIN

SENT_BACK = ("claude", "gemini", "codex", "qwen", "copilot", "droid", "pi")
PROMPTED = [name for name in CLIENTS if name != "droid"]  # Droid reports a prompt only in its terminal UI.


def heard(request):
    return "\n".join(strings(request))


@only("claude", "gemini", "codex")
def test_a_type_error_sends_the_agent_back_until_it_is_mended(bare_desk):
    desk, client = bare_desk, bare_desk.client
    (desk.project / ".venv").symlink_to(BIN.parent)
    clients.put(desk.project / "old.py", 'theirs: int = "old error"\n')
    desk.commit()
    desk.blade_hooks("init", "--preset", "mypy", "--host", client.name)

    script = [
        client.write("app.py", 'n: int = "1"\n'),
        None,
        client.edit("app.py", 'n: int = "1"', "n: int = 1"),
    ]
    _, before_the_end, sent_back, _ = map(heard, desk.run(script))

    assert "Incompatible types" not in before_the_end
    assert "app.py:1" in sent_back and "Incompatible types" in sent_back and "old.py:1" not in sent_back
    assert desk.text("app.py") == "n: int = 1\n"


@only(*SENT_BACK, quick=[])
def test_a_stop_rule_sends_the_agent_back_and_then_lets_it_end(desk):
    desk.add_rules(
        "Stop", None, {"run": "test -e notes.txt || { echo missing-$((6*7)); exit 1; }", "block": True}
    )
    first, sent_back, _ = map(heard, desk.run([None, desk.client.write("notes.txt", "Done.\n")]))
    assert ("missing-42" in first, "missing-42" in sent_back) == (False, True)


@only("kimi")
def test_kimi_goes_back_to_work_while_it_is_still_running(desk):
    """With -p it exits without waiting for our answer, unless a command runs in the background."""
    desk.add_rules(
        "Stop", None, {"run": "test -e notes.txt || { echo missing-$((6*7)); exit 1; }", "block": True}
    )
    tool, wait = desk.client.shell("timeout 30 sh -c 'until test -e notes.txt; do sleep 0.1; done'")
    script = [(tool, wait | {"run_in_background": True}), None, desk.client.write("notes.txt", "Done.\n")]
    _, before_the_end, sent_back, *_ = map(heard, desk.run(script))
    assert ("missing-42" in before_the_end, "missing-42" in sent_back) == (False, True)


@only(*SENT_BACK, quick=["codex"])
def test_a_check_that_never_passes_cannot_keep_the_agent_at_work(desk):
    """The agent finds us in every file that it reads, and the prompt's rule gets only the user's prompt."""
    name, prompts = desk.client.name, desk.home / "prompts"
    desk.blade_hooks("init", "--user", "--host", name)
    if name == "copilot":
        desk.blade_hooks("init", "--preset", "python", "--host", "claude")
    desk.add_rules("UserPromptSubmit", None, f"jq .prompt >> '{prompts}'")
    desk.add_rules("Stop", None, {"run": "echo x >> ~/ends; wc -l ~/ends; exit 1", "block": True})
    assert 2 <= len(desk.run([])) <= 3
    assert name == "droid" or {*prompts.read_text().splitlines()} == {json.dumps(clients.PROMPT)}


@only(*CLIENTS, quick=["claude"])
def test_what_the_start_and_the_prompt_print_reaches_the_model(desk):
    name = desk.client.name
    desk.add_rules("SessionStart", None, "echo start-$((6*7))")
    desk.add_rules("UserPromptSubmit", None, "echo prompt-$((6*7))")
    desk.add_rules("SessionEnd", None, "echo end >> ~/ends")
    (request,) = map(heard, desk.run([]))
    assert (request.count("start-42"), request.count("prompt-42")) == (1, name in PROMPTED)
    if name in ("opencode", "kilo", "cline"):
        assert "has no SessionEnd event" in desk.blade_hooks("doctor")
        assert "has no SessionEnd event" in desk.blade_hooks("log", "--json")
    elif name not in ("kimi", "qwen"):  # With -p, these exit without that event.
        assert (desk.home / "ends").read_text() == "end\n"


@only(*PROMPTED, quick=["claude"])
def test_a_rule_refuses_a_prompt(desk):
    desk.add_rules("UserPromptSubmit", None, {"run": "! grep -q scripted", "block": True})
    assert desk.run([], may_fail=True) == []
    assert "! grep -q scripted" in desk.blade_hooks("log", "--outcome", "denied")


@only("gemini")
def test_geminis_own_events_get_its_payload_and_answer_in_its_words(desk):
    colder = (
        "{hookSpecificOutput: {llm_request: {config: {temperature: (.llm_request.messages | length / 8)}}}}"
    )
    no_tools = {"hookSpecificOutput": {"toolConfig": {"mode": "ANY", "allowedFunctionNames": ["glob"]}}}
    clients.put(desk.project / "colder.jq", colder)
    clients.put(desk.project / "tools.json", json.dumps(no_tools))
    desk.add_rules("BeforeModel", None, "tee ~/payload | jq -f colder.jq")
    desk.add_rules("BeforeToolSelection", None, "cat tools.json")
    (request,) = desk.run([])
    messages = json.loads((desk.home / "payload").read_text())["llm_request"]["messages"]
    assert request["generationConfig"]["temperature"] == len(messages) / 8
    assert request["toolConfig"]["functionCallingConfig"]["allowedFunctionNames"] == ["glob"]
