"""Running a user's command once, though the server may die under it and the client take over.

The server sends the client a record before each command, when it has started, and when it has ended.
"""

from collections.abc import Callable, Mapping

from blade_hooks.engine.context import Context
from blade_hooks.engine.draft import Draft
from blade_hooks.system import process
from blade_hooks.system.process import Result

_MARK = "BLADE_HOOKS_RUN"
_KEPT_OUTPUT = 64 * 1024


def recorded(
    context: Context, key: str, file: Draft | None, env: Mapping[str, str], run: Callable[..., Result]
) -> Result:
    if not (record := context.record):
        return run(env=env)
    snapshot = file and file.text
    record(key, (0, snapshot, None))
    result = run(env={**env, _MARK: key}, started=lambda pid: record(key, (pid, snapshot, None)))
    ends = result._replace(stdout=result.stdout[:_KEPT_OUTPUT], stderr=result.stderr[-_KEPT_OUTPUT:])
    record(key, (0, None, tuple(ends)))
    return result


def take_over(context: Context, key: str, file: Draft | None, deadline: float) -> Result | None:
    """What came of the command that the dead server ran. None if it never started."""
    if key not in context.earlier:
        return None
    pid, snapshot, finished = context.earlier[key]
    if finished:
        return Result(*finished)
    pid = pid or process.marked(f"{_MARK}={key}")
    ended = not pid or process.outlast(pid, deadline)
    if not ended:
        process.end(pid)
    if file and snapshot and not (ended and file.reload() and file.text.strip()):
        file.restore(snapshot)
    return None if not pid else Result(0) if ended else process.LATE


def snapshot(context: Context, key: str) -> bytes | None:
    """The file as it was before a command that the dead server left unfinished."""
    text: bytes | None = context.earlier[key][1]
    return text
