import json
from concurrent.futures import ThreadPoolExecutor

from blade_hooks.system import log


def test_parallel_writers_leave_only_whole_lines(space, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(space.home))
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda number: log.append([{"n": number, "output": "x" * 9000}]), range(1000)))
    lines = [line for name in space.log_file.parent.glob("log*") for line in name.read_text().splitlines()]
    assert sorted(json.loads(line)["n"] for line in lines) == list(range(1000))
