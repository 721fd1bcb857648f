import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents import clients, model

IN_CI = ("claude", "gemini", "codex")
CLIENTS = {
    kind.name: pytest.param(kind, id=kind.name, marks=() if kind.name in IN_CI else pytest.mark.slow)
    for kind in clients.KINDS
}


def only(*names, quick=IN_CI):
    """Run a test on these clients instead of all. Those that are not `quick` wait for --all-agents."""
    marks = {name: () if name in quick else pytest.mark.slow for name in names}
    chosen = [pytest.param(*CLIENTS[name].values, id=name, marks=marks[name]) for name in names]
    return pytest.mark.parametrize("bare_desk", chosen, indirect=True)


class Desk:
    """A user's HOME and project, with one real agent in it."""

    def __init__(self, kind, folder):
        self.home, self.project = folder / "home", folder / "my project"
        self.home.mkdir()
        self.project.mkdir()
        self.client = kind(self.home, self.project)
        found = dict.fromkeys(os.path.dirname(shutil.which(name) or "/") for name in ("node", "pwsh"))
        # Built from nothing, so that no real key or setting can reach a client.
        self.env = {"HOME": str(self.home), "PATH": ":".join([*found, os.defpath]), "LANG": "C.UTF-8"}
        self.program = Path(sys.executable).with_name("blade-hooks")
        self.folder = None  # where the client and our commands start, if not at the project's top
        self.output = ""  # what the client printed in its last run
        subprocess.run(["git", "init", "-q", self.project], env=self.env, check=True)

    def git(self, *arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.run(["git", *who, *arguments], check=True, **self.options({})).stdout

    def commit(self, *options):
        self.git(*options, "add", "-A")
        self.git(*options, "commit", "-qm", "All")

    def blade_hooks(self, *arguments, status=0):
        done = subprocess.run([self.program, *arguments], input="", **self.options({}))
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done.stdout

    def options(self, variables):
        return {
            "cwd": self.folder or self.project,
            "env": self.env | variables,
            "capture_output": True,
            "text": True,
        }

    def add_rules(self, phase, tools, *rules):
        path = self.project / ".blade-hooks/settings.json"
        settings = json.loads(path.read_text())
        hooks = settings["hooks"]
        hooks[phase] = hooks.get(phase, {}) | {tools: list(rules)} if tools else list(rules)
        path.write_text(json.dumps(settings))
        self.blade_hooks("trust")

    def run(self, script, subagent=(), may_fail=False):
        """Run the client until it exits. Returns the main agent's requests to the model."""
        self.client.start_folder = self.folder or self.project
        arguments, variables = self.client.start(self.env)
        command = [str(self.client.folder / self.client.name), *arguments]
        job = json.dumps({"script": script, "subagent": subagent, "command": command})
        done = subprocess.run(
            [*clients.OFFLINE, sys.executable, model.__file__], input=job, **self.options(variables)
        )
        assert done.returncode == 0, done.stderr
        result = json.loads(done.stdout)
        self.output = result["output"]
        assert may_fail or result["status"] == 0, self.output
        return result["requests"]

    def turn(self, *script):
        """Run one turn. Returns, for each scripted call, the text that the model newly got after it."""
        heard = [list(strings(request)) for request in self.run(script)]
        assert len(heard) == len(script) + 1, self.output
        return ["\n".join(text for text in new if text not in old) for old, new in itertools.pairwise(heard)]

    def text(self, name):
        return (self.project / name).read_text()


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


@pytest.fixture(params=CLIENTS.values())
def bare_desk(request, tmp_path):
    """A desk at which `init` has not been run."""
    name = request.param.name
    assert (request.param.folder / name).exists(), f"{name} is not installed. Run: scripts/test --all-agents"
    desk = Desk(request.param, tmp_path)
    yield desk
    desk.blade_hooks("server", "stop")


@pytest.fixture
def desk(bare_desk):
    bare_desk.blade_hooks("init", "--preset", "python", "--host", bare_desk.client.name)
    return bare_desk
