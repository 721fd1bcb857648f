"""All that an event may use of the world around it. It is handed in, as a server has many callers."""

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from blade_hooks import debug
from blade_hooks.config.schema import LONGEST_TIMEOUT
from blade_hooks.engine.session import Session
from blade_hooks.errors import Problem
from blade_hooks.results import RuleResult
from blade_hooks.system import diffs, log, text
from blade_hooks.tools.launch import Form, Job, Launch, run_cold
from blade_hooks.tools.routes import RunJob

Found = dict[object, Any]  # see Effects.once
# Plans a file's first tool runs from its present text and settings. Each comes with the key for its result.
FirstRuns = Callable[[Found], Iterable[tuple[object, Callable[[RunJob], RuleResult]]]]
Later = Callable[[Callable[[], None]], None]
_Answer = TypeVar("_Answer")
_SECRET = re.compile(r"(?i)KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH")
_VOLATILE = ("BLADE_HOOKS_", "BASH_ENV", "OLDPWD", "PWD", "SHLVL", "FORCE_COLOR", "npm_config_yes")


class Journal:
    """One event's log entries and trace, which are written together when it ends."""

    def __init__(self, topics: set[str]) -> None:
        self.topics = topics  # of the trace that is asked for
        self.entries: list[log.Entry] = []
        self.diffs: dict[str, Callable[[], bytes]] = {}  # by the id that an entry has
        self._traced: list[tuple[str, str]] = []

    def keep(self, diff: Callable[[], bytes]) -> str:
        """A server works the diff out once it has replied."""
        self.diffs[key := f"{time.time_ns():x}{os.urandom(2).hex()}"] = diff
        return key

    def trace(self, message: str, topic: str = "hooks") -> None:
        self._traced.append((topic, message))

    def write(self, later: Later) -> tuple[str, str]:
        """Gives the trace for stderr, and what kept the log from being written."""
        shown = "".join(f"[{t}] {text.one_line(said)}\n" for t, said in self._traced if t in self.topics)
        if self.diffs:
            later(lambda: diffs.save({key: diff() for key, diff in self.diffs.items()}))
        try:
            logged = debug.TOPICS if log.watched() else self.topics
            traced = [{"topic": topic, "trace": said} for topic, said in self._traced if topic in logged]
            if traced or self.entries:
                log.append([*traced, *self.entries])
        except (Problem, OSError) as problem:
            return shown, text.one_line(str(problem))
        return shown, ""


class Effects(NamedTuple):
    env: Mapping[str, str]  # the caller's
    agent_variables: tuple[str, ...]  # prefixes of the variables that belong to agents
    journal: Journal
    deadline: float
    found: Found
    session: Session = Session(None)
    run_job: RunJob = run_cold
    # A server runs these jobs, and this work, once it has replied.
    warm_up: Callable[[Iterable[Job]], None] = lambda _: None
    later: Later = lambda work: work()
    start_ahead: Callable[[Launch, Form], None] = lambda *_: None  # for a tool that can wait for its text
    expect: Callable[[Path, FirstRuns], None] = lambda *_: None  # to begin at the file's next edit
    side_by_side: bool = True  # one file's steps may get threads of their own
    after_crash: bool = False  # a server died while it had this event

    @staticmethod
    def of(env: Mapping[str, str], agent_variables: tuple[str, ...]) -> "Effects":
        journal = Journal(debug.topics(env.get(debug.VARIABLE)))
        return Effects(env, agent_variables, journal, time.monotonic() + LONGEST_TIMEOUT / 1000, {})

    def once(self, key: object, find: Callable[[], _Answer]) -> _Answer:
        """For what is the same throughout an event, and takes many reads of the disk to find."""
        if key not in self.found:
            self.found[key] = find()
        answer: _Answer = self.found[key]
        return answer

    def tool_env(self, env: Mapping[str, str] | None = None) -> dict[str, str]:
        """The environment for a known tool: no credentials, and nothing that differs from call to call."""
        if env is None:
            return self.once(_passed_on, lambda: self.tool_env(self.env))
        return {name: env[name] for name in _passed_on(tuple(env), self.agent_variables)}


@lru_cache(maxsize=16)
def _passed_on(names: tuple[str, ...], agent_variables: tuple[str, ...]) -> list[str]:
    dropped = (*agent_variables, *_VOLATILE)
    return sorted(n for n in names if n != "_" and not n.startswith(dropped) and not _SECRET.search(n))
