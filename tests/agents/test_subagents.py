"""A subagent's fixes wait for that subagent's end, on the real clients.

A string in a script is a shell command that the scripted model runs before it gives its next answer.
"""

import pytest

from tests.agents.conftest import only
from tests.space import BIN

UNUSED = "import os\n\nx = 1\n"
IN_USE = "import os\n\nx = os.sep\n"
WITH_ANOTHER = "import os\nimport sys\n\nx = os.sep\n"

# The main agent's own import goes at its end. The pause gives a wrong fix of sub.py the time to follow.
AFTER_THE_MAIN_AGENTS_END = "while grep -q import main.py; do sleep 0.1; done; sleep 1; cp main.py sub.py ~"
AFTER_THE_FIRST_EDIT = "until test -e ~/edited; do sleep 0.1; done"


@pytest.fixture
def desk(bare_desk):
    (bare_desk.project / ".venv").symlink_to(BIN.parent)
    bare_desk.blade_hooks("init", "--preset", "ruff", "--host", bare_desk.client.name)
    return bare_desk


def subagent_script(client, pause):
    """Add an unused import, pause, and then use it and add another that stays unused."""
    return [
        client.write("sub.py", UNUSED),
        f"touch ~/edited; {pause}",
        client.edit("sub.py", "x = 1", "x = os.sep"),
        client.edit("sub.py", "import os", "import os\nimport sys"),
        "cp sub.py ~/last-edit.py",
    ]


def copies(desk, *names):
    return [(desk.home / name).read_text() for name in names]


@only("claude", "kimi", "qwen", "copilot")
def test_a_background_subagent_keeps_its_import_past_the_main_agents_end(desk):
    client = desk.client
    # The subagent's result wakes the main agent, so the last copy is made before that agent ends again.
    main = [client.write("main.py", UNUSED), client.delegate(), AFTER_THE_FIRST_EDIT, None]
    desk.run([*main, "cp sub.py ~/own-end.py"], subagent_script(client, AFTER_THE_MAIN_AGENTS_END))
    assert "import" not in (desk.home / "main.py").read_text()
    assert copies(desk, "sub.py", "last-edit.py", "own-end.py") == [UNUSED, WITH_ANOTHER, IN_USE]


@only("claude")
def test_a_subagent_that_another_started_in_the_background_keeps_its_import_too(desk):
    """Claude Code's list of background tasks names only the outer one."""
    client = desk.client
    tool, arguments = client.delegate()
    inner = [(tool, arguments | {"run_in_background": False})]
    inner += subagent_script(client, AFTER_THE_MAIN_AGENTS_END)
    main = [client.write("main.py", UNUSED), client.delegate(), AFTER_THE_FIRST_EDIT]
    desk.run(main, [*inner, None, "cp sub.py ~/own-end.py"])
    assert "import" not in (desk.home / "main.py").read_text()
    assert copies(desk, "sub.py", "last-edit.py", "own-end.py") == [UNUSED, WITH_ANOTHER, IN_USE]


@only("codex", "opencode", "kilo", "cline")
def test_a_subagents_end_finishes_its_work_and_not_the_main_agents(desk):
    """Without a terminal these clients exit at the main agent's end, so here the subagent ends first."""
    client = desk.client
    after_its_end = "until test -e ~/last-edit.py && ! grep -q sys sub.py; do sleep 0.1; done; sleep 1"
    main = [client.write("main.py", UNUSED), client.delegate(), after_its_end, "cp main.py sub.py ~"]
    desk.run(main, subagent_script(client, "true"))
    assert copies(desk, "last-edit.py", "sub.py", "main.py") == [WITH_ANOTHER, IN_USE, UNUSED]
    assert "import" not in desk.text("main.py")


@only("gemini")
def test_a_subagent_that_is_not_marked_is_finished_with_the_main_agent(desk):
    desk.run([desk.client.delegate()], subagent_script(desk.client, "true"))
    assert (*copies(desk, "last-edit.py"), desk.text("sub.py")) == (WITH_ANOTHER, IN_USE)


@only("codex")
def test_a_subagent_that_the_session_cuts_short_is_finished_at_the_sessions_end(desk):
    desk.run(
        [desk.client.delegate(), AFTER_THE_FIRST_EDIT, "cp sub.py ~"],
        subagent_script(desk.client, "sleep 30")[:2],
    )
    assert (*copies(desk, "sub.py"), "import" in desk.text("sub.py")) == (UNUSED, False)
    assert "clamping" not in desk.output


@only("claude")
def test_a_cancelled_subagent_is_finished_at_the_main_agents_end(desk):
    client = desk.client
    tool, arguments = client.delegate()
    named = tool, arguments | {"name": "helper"}
    cancel = "TaskStop", {"task_id": "helper"}
    desk.run([named, AFTER_THE_FIRST_EDIT, "cp sub.py ~", cancel], subagent_script(client, "sleep 30")[:2])
    assert (*copies(desk, "sub.py"), "import" in desk.text("sub.py")) == (UNUSED, False)
