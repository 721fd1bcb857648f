"""Guessing a resident worker's next job, so that it has the answer ready. A wrong guess costs only time."""

import threading
from pathlib import Path

from blade_hooks.tools.launch import Job

_MOST_FILES = 200


class Foresight:
    """A linter seldom changes the text during a turn, so the formatter after it can start with it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.due: dict[Path, dict[str, Job]] = {}  # by tool: the jobs that the file's next edit should bring
        self.first: dict[Path, Job] = {}  # the first of them that has come
        self.alike: set[tuple[str, str]] = set()  # pairs of tools that last got the same text

    def expect(self, job: Job) -> None:
        with self.lock:
            if len(self.due) > _MOST_FILES:
                self.due, self.first = {}, {}
            self.due.setdefault(job.path, {})[job.tool.name] = job._replace(text=b"")
            self.first.pop(job.path, None)

    def beside(self, job: Job) -> list[Job]:
        """The jobs that are likely to follow this one, with its text."""
        with self.lock:
            due, name = self.due.get(job.path, {}), job.tool.name
            if not (expected := due.pop(name, None)) or expected.argv != job.argv:
                return []
            if first := self.first.get(job.path):
                (self.alike.add if first.text == job.text else self.alike.discard)((first.tool.name, name))
                return []
            self.first |= {job.path: job} if due else {}
            likely = (one for other, one in due.items() if (name, other) in self.alike)
            return [one._replace(text=job.text, deadline=job.deadline) for one in likely]
