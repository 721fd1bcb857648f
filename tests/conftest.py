import sys

import pytest

from tests.space import ROOT, Space

# These need network or mount namespaces, file leases, /proc, or a file name that is not UTF-8.
LINUX_ONLY = (
    "tests/agents/",
    "tests/test_faults.py",
    "tests/system/test_files.py::test_a_writer_that",
)
# The other tests write their rules and their stand-in tools as POSIX shell scripts.
ON_WINDOWS = (
    "tests/windows/",
    "tests/test_layout.py",
    "tests/system/test_log.py",
    "tests/engine/test_diff.py",
)


def pytest_ignore_collect(collection_path):
    """A file that is for another system may not even load here."""
    name = collection_path.relative_to(ROOT).as_posix() if collection_path.is_relative_to(ROOT) else ""
    if not collection_path.name.startswith("test_"):
        return (name == "tests/agents" and sys.platform != "linux") or None
    if sys.platform == "win32":
        return not name.startswith(ON_WINDOWS) or None
    return name.startswith("tests/windows/") or None


def pytest_collection_modifyitems(items):
    for item in items if sys.platform != "linux" else ():
        if item.nodeid.startswith(LINUX_ONLY):
            item.add_marker(pytest.mark.skip(reason="needs Linux"))


def _space(path, server):
    made = Space(path, server)
    yield made
    made.close()


@pytest.fixture
def space(tmp_path):
    """Hooks run in-process."""
    yield from _space(tmp_path, server=False)


@pytest.fixture
def served(tmp_path):
    """Hooks go through the server, as they do by default."""
    yield from _space(tmp_path, server=True)


@pytest.fixture(params=["in-process", "served"])
def either(request, tmp_path):
    yield from _space(tmp_path, server=request.param == "served")
