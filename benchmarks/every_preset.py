"""Any preset through the registered command, on its sample and on a large file, against the `jq` one-liner."""

import os
import re
import shlex
import shutil
import sys
from contextlib import contextmanager

from benchmarks.racing import FILE, project, race, settle
from blade_hooks.tools import presets
from tests.space import NODE_MODULES
from tests.test_catalogue import TOOLS, set_up

LINES = 300


def typed(tool):
    """Its commands without `npx`, which would only slow the peer down."""
    commands = (shlex.join(presets.words(command.run)) for command in tool.commands)
    return "; ".join(commands).replace("'{file_path}'", '"$f"')


def grown(space, tool):
    """The sample's last lines, many times over with their names numbered, then those lines as in `messy`.

    Gives the file before and after that edit, or None if the tool takes no such file.
    """
    sample, passing = tool.sample, {0, *tool.commands[-1].findings_status}
    tidy, messy = (text.splitlines(keepends=True) for text in (sample.tidy, sample.messy))
    for head in range(min(len(tidy), 4)):
        if tidy[:head] != messy[:head] and tidy[: head - 1] != messy[: head - 1]:
            break
        body = "".join(tidy[head:])
        copies = (
            re.sub(r"\b(a|x|main|Sample)\b(?![.>]| [{])", rf"\g<1>{n}", body)
            for n in range(LINES // len(tidy[head:]))
        )
        space.put(sample.name, "".join([*tidy[:head], *copies]))
        if space.sh("sh", "-c", f"f={sample.name}; {typed(tool)}").returncode in passing:
            base = space.read(sample.name)
            space.put(sample.name, text := base + "".join(messy[head:]).lstrip("\n"))
            done, command = space.sh("sh", "-c", f"f={sample.name}; {typed(tool)}"), tool.commands[-1]
            has_own_pattern = command.syntax_error != presets.Command("").syntax_error
            is_broken = has_own_pattern and re.search(command.syntax_error, done.stdout + done.stderr)
            if done.returncode in passing and not is_broken:
                return base, text
    return None


def time_presets(names, runs):
    """Gives notes on those that were left out."""
    search, notes = f"{os.environ['PATH']}:{NODE_MODULES}/.bin", []
    missing = [name for name in names if not shutil.which(TOOLS[name].program, path=search)]
    for name in (name for name in names if name not in missing):
        try:
            notes += _time(TOOLS[name], runs)
        except AssertionError as error:
            notes.append(f"{name} was not timed.")
            print(f"{name}: {str(error)[:400]}", file=sys.stderr)
    return notes + [f"Not installed: {', '.join(missing)}."] * bool(missing)


@contextmanager
def _peers(space, tool):
    """The tool's own server keeps its state apart, or else the plain one-liner would find it and use it."""
    peers, apart = {"`jq` one-liner": FILE + typed(tool)}, f"RUBOCOP_CACHE_ROOT={space.base}/daemon"
    if tool.server:
        peers[f"`{tool.program} --server`"] = f"{FILE}{apart} {typed(tool)} --server >/dev/null 2>&1"
    try:
        yield peers
    finally:
        if tool.server:
            space.sh("sh", "-c", f"{apart} {tool.program} --stop-server")


def _time(tool, runs):
    with project() as space, _peers(space, tool) as peers:
        sample = set_up(space, tool.name)
        settle(space)
        space.env |= tool.env
        space.put(sample.name, sample.tidy)
        large = grown(space, tool)
        also = ["failed"] if tool.name.startswith("check-") else []  # all that these find is a syntax error
        for base, text in filter(None, [(sample.tidy, sample.messy), large]):
            work = f"{tool.name}, {base.count(chr(10))} lines".replace(" 1 lines", " 1 line")
            # A worker remembers its answers, so no text may come twice.
            edit = lambda _, __, number, text=text: text + "\n" * number  # noqa: E731
            race(space, work, sample.name, base, edit, peers, runs, False, chained=False, also=also)
    return [f"{tool.name} takes no large file made of its sample."] * (not large)
