"""What surrounds one event: the caller's environment, the clock, and how tools get run."""

import re
import time
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks import debug
from blade_hooks.config.schema import LONGEST_TIMEOUT
from blade_hooks.errors import Problem
from blade_hooks.system import log, process, text
from blade_hooks.tools.presets import Tool

_SECRET = re.compile(r"(?i)KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH")
_VOLATILE = ("BLADE_HOOKS_", "BASH_ENV", "OLDPWD", "PWD", "SHLVL", "FORCE_COLOR", "npm_config_yes")
_HARMLESS = re.compile(
    r"PATH|HOME|(OLD)?PWD|SHELL|USER|LOGNAME|LANG|LC_.*|TERM|TMPDIR|VIRTUAL_ENV|_|.*_(DIR|ROOT)"
)


class Job(NamedTuple):
    """One run of a known tool, from stdin to stdout."""

    tool: Tool
    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]
    path: Path  # the file that the text stands for
    text: bytes
    deadline: float


def run_cold(job: Job) -> process.Result:
    added = {name: new.replace(f"${name}", job.env.get(name, "")) for name, new in job.tool.cold_env.items()}
    return process.run(job.argv, job.cwd, {**job.env, **added}, job.deadline, job.text)


class Context:
    def __init__(self, env: Mapping[str, str], agent_variables: tuple[str, ...]) -> None:
        self.env = env
        self.agent_variables = agent_variables
        self.deadline = time.monotonic() + LONGEST_TIMEOUT / 1000
        self.topics = debug.topics(env.get(debug.VARIABLE))  # of the trace that is asked for
        self.via = ""  # the registration that called us
        self.entries: list[log.Entry] = []
        self.traced: list[tuple[str, str]] = []
        self.afterwards: list[Callable[[], None]] = []  # for a server to do once the agent has its reply
        # The server fills these in. Without one, tools run cold and nobody can take over from us.
        self.run_job: Callable[[Job], process.Result] = run_cold
        self.warm_up: Callable[[Job], None] = lambda _: None
        self.record: Callable[[str, tuple[Any, ...]], None] | None = None
        self.earlier: Mapping[str, tuple[Any, ...]] = {}  # what a server recorded before it died

    def trace(self, message: str, topic: str = "hooks") -> None:
        self.traced.append((topic, message))

    def write_log(self) -> tuple[str, str]:
        """Gives the trace for stderr, and what kept the log from being written."""
        shown = "".join(
            f"[{topic}] {text.one_line(said)}\n" for topic, said in self.traced if topic in self.topics
        )
        try:
            logged = debug.TOPICS if log.watched() else self.topics
            traced = [{"topic": topic, "trace": said} for topic, said in self.traced if topic in logged]
            if traced or self.entries:
                log.append([*traced, *self.entries])
        except (Problem, OSError) as problem:
            return shown, text.one_line(str(problem))
        return shown, ""

    def without_keys(self, env: Mapping[str, str]) -> dict[str, str]:
        """The environment for a known tool: no credentials, and nothing that differs from call to call."""
        return {name: env[name] for name in _passed_on(tuple(env), self.agent_variables)}

    @cached_property
    def tool_env(self) -> dict[str, str]:
        return self.without_keys(self.env)

    def private_values(self) -> list[str]:
        return [value for name, value in self.env.items() if not _HARMLESS.fullmatch(name)]


@lru_cache(maxsize=16)
def _passed_on(names: tuple[str, ...], agent_variables: tuple[str, ...]) -> list[str]:
    dropped = (*agent_variables, *_VOLATILE)
    return sorted(n for n in names if n != "_" and not n.startswith(dropped) and not _SECRET.search(n))
