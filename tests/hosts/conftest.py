import pytest

from blade_hooks.hosts import HOSTS


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty HOME, and none of the variables that would lead to the developer's own agents."""
    folder = tmp_path / "agent-home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in (
        "XDG_CONFIG_HOME",
        "GEMINI_CLI_HOME",
        "PI_CODING_AGENT_DIR",
        "FACTORY_HOME_OVERRIDE",
        *(host.home_variable for host in HOSTS.values()),
    ):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    return folder
