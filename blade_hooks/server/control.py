"""What commands ask of a running server."""

import contextlib
import time
from typing import TYPE_CHECKING, Any

from blade_hooks.server import client
from blade_hooks.system import paths, process

if TYPE_CHECKING:  # `server status` should not wait for the tools to be imported
    from blade_hooks.tools.launch import Job


def _request(name: str, message: tuple[Any, ...]) -> tuple[Any, ...]:
    with contextlib.closing(client.connect(name)) as channel:
        client.send(channel, message)
        while (answer := client.receive(channel))[0] == "working":
            pass
    return answer[1:]


def run_job(name: str, job: "Job") -> process.Result | None:
    """Have the server's warm workers do it. None if no server answers; this starts none."""
    fields = (job.tool.name, job.argv, str(job.cwd), dict(job.env), str(job.path), job.text)
    with contextlib.suppress(OSError):
        return process.Result(*_request(name, ("job", *fields, job.deadline - time.monotonic())))
    return None


def ask(request: str) -> list[dict[str, Any]]:
    """Send "status" or "stop" to each of the user's servers. A wedged one answers {"wedged": True}."""
    answers: list[dict[str, Any]] = []
    for name in map(str, sorted(paths.runtime_dir().glob("*.sock"))):
        try:
            answers += _request(name, (request,))
            if request == "stop":
                process.outlast(answers[-1]["pid"], time.monotonic() + 5)
        except TimeoutError:
            answers.append({"wedged": True})
            if request == "stop":
                client.kill(name)
        except OSError:  # the socket of a server that was killed
            continue
    return answers
