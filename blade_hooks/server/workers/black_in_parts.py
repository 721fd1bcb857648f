"""Giving black only those parts of a file that it has not formatted before.

A file is a row of units: its statements, with each class and function opened into its header and its members.
How black lays out a unit depends on the unit, the headers above it, its neighbours, the options, and the
Python versions that the whole file allows. Where black has met a unit in just that setting, its answer is
known. Each other run of units goes through the real black with its neighbours, which must come back as
expected. Anything unusual, and any surprise, means the whole file.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import hashlib
import itertools
import marshal
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

SHORTEST = 1000  # bytes; below that, the whole file is as quick
CHECKED_VERSIONS = ("24.", "25.", "26.")  # those that the differential test has been run on
_UNUSUAL = re.compile(rb"\r|\f|\A\xef\xbb\xbf|#.*(?:fmt|yapf):|\A(?:.*\n)?.*coding[:=]\s*(?!utf-?8)\w")
_OTHER_MODES = "preview unstable fast pyi ipynb line_ranges skip_source_first_line force_exclude"
_DEFINITION = re.compile(rb"(?<=\n\n)(?=def |class |@)")
_NEIGHBOURS = 2
_MOST_PARSED = 2_000_000  # bytes

Outcome = tuple[int, bytes, bytes]
Versions = frozenset[str]


class Unit(NamedTuple):
    text: bytes  # from its first line to its last
    gap: bytes  # the blank lines and comments after it
    headers: tuple[bytes, ...]  # of the classes and functions around it
    opens: bool  # it is such a header
    size: int  # how many statements it counts for, which formatting does not change
    code: bytes  # a hash of its headers and text
    whole: bytes  # the same, with its gap


def _units(source: bytes) -> list[Unit]:
    """Each definition is parsed on its own, so that an edit leaves most of the work standing."""
    if sum(map(len, _pieces)) > _MOST_PARSED:
        _pieces.clear()
    try:
        return [unit for piece in _DEFINITION.split(source) for unit in _parsed(piece)]
    except SyntaxError:  # what looked like a definition lies in a string
        return _parsed(source)


_pieces: dict[bytes, list[Unit]] = {}


def _parsed(source: bytes) -> list[Unit]:
    if source not in _pieces:
        _pieces[source] = _parse(source)
    return _pieces[source]


def _parse(source: bytes) -> list[Unit]:
    lines = source.splitlines(keepends=True)
    marks: list[list[Any]] = []  # first line, end, headers, opens and size

    def start(node: ast.stmt) -> int | None:
        """Its first line, if it plainly has that to itself."""
        decorators = getattr(node, "decorator_list", None)
        first = (decorators[0] if decorators else node).lineno - 1
        line = lines[first]
        alone = line.lstrip().startswith(b"@") if decorators else not line[: node.col_offset].strip()
        return first if alone and not lines[first - 1].endswith(b"\\\n") else None

    def visit(body: list[ast.stmt], headers: tuple[bytes, ...]) -> None:
        for index, node in enumerate(body):
            first, members = start(node), _members(node)
            # black heeds a __future__ import only at the top, which a unit on its own cannot show.
            if getattr(node, "module", None) == "__future__" and (headers or not _leads(body[:index])):
                raise SyntaxError
            if first is None:
                if members or not marks or marks[-1][2] != headers:
                    raise SyntaxError
                marks[-1][1], marks[-1][4] = node.end_lineno, marks[-1][4] + 1
            elif members and not _is_stub(members) and (inner := start(members[0])) is not None:
                marks.append([first, inner, headers, True, 1])
                visit(members, (*headers, b"".join(lines[first:inner])))
            else:
                marks.append([first, node.end_lineno, headers, False, 1 + len(members)])

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        visit(ast.parse(source).body, ())
    if not marks:
        raise SyntaxError
    marks[0][0], units = 0, []
    for (first, end, headers, opens, size), after in zip(marks, [*(one[0] for one in marks[1:]), len(lines)]):
        text, gap = b"".join(lines[first:end]), b"".join(lines[end:after])
        units.append(Unit(text, gap, headers, opens, size, code := _hash(*headers, text), _hash(code, gap)))
    return units


def _members(node: ast.stmt) -> list[ast.stmt]:
    return node.body if isinstance(node, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)) else []


def _is_stub(body: list[ast.stmt]) -> bool:
    """black may put a lone `...` on the line of its header."""
    return len(body) == 1 and getattr(getattr(body[0], "value", None), "value", None) is ...


def _leads(earlier: list[ast.stmt]) -> bool:
    docstring = bool(earlier) and isinstance(getattr(earlier[0], "value", None), ast.Constant)
    skipped = docstring and isinstance(earlier[0], ast.Expr)
    return all(getattr(node, "module", None) == "__future__" for node in earlier[skipped:])


def _numbers(units: list[Unit]) -> list[int]:
    """How many statements come before each."""
    return list(itertools.accumulate((unit.size for unit in units), initial=0))[:-1]


def _paired(given: list[Unit], made: list[Unit]) -> list[list[Unit]]:
    """What became of each unit. `a; b` becomes two. Raises KeyError where two became one."""
    place = {number: index for index, number in enumerate(_numbers(made))}
    starts = [place[number] for number in _numbers(given)]
    return [made[start:end] for start, end in zip(starts, [*starts[1:], len(made)])]


def _joined(units: list[Unit]) -> bytes:
    return b"".join(unit.text + unit.gap for unit in units)


def _hash(*parts: bytes) -> bytes:
    return hashlib.blake2b(b"\0".join(parts), digest_size=12).digest()


def _settings(units: list[Unit]) -> list[bytes]:
    """For each unit, hashes of all the text that its layout depends on."""
    own = [b"start", *(unit.whole for unit in units), b"end"]
    return [before + one + after for before, one, after in zip(own, own[1:], own[2:])]


def _windows(units: list[Unit], unknown: list[int]) -> Iterator[range]:
    """Each run of unknown units, with its neighbours."""
    window = range(0)
    for index in unknown:
        start, end = max(0, index - _NEIGHBOURS), min(len(units), index + 1 + _NEIGHBOURS)
        while units[end - 1].opens:
            end += 1
        if window and start >= window.stop:
            yield window
        window = range(window.start if start < window.stop else start, end)
    if window:
        yield window


@functools.lru_cache(maxsize=16)
def _recalled(memory: str) -> tuple[dict[bytes, Versions], dict[bytes, tuple[Versions, bytes, Versions]]]:
    """What is known of one file under one config. It is saved, as there may be several workers, or a new one.

    By unit: the versions that it allows. By setting: the file's versions, what black made (b"" for no
    change), and the versions that this allows.
    """
    with contextlib.suppress(OSError, EOFError, ValueError), open(memory, "rb") as file:
        return marshal.loads(file.read())  # type: ignore[no-any-return]
    return {}, {}


class Parts:
    def __init__(self, memory: str, args: list[str], source: bytes, chosen: bool) -> None:
        self.memory, self.args, self.source = memory, args, source
        self.chosen = chosen  # the target versions are given, so black does not work them out
        self.allowed, self.known = _recalled(memory)
        self.black = sys.modules["black"]
        self.every = frozenset(version.name for version in self.black.TargetVersion)

    def versions(self, units: list[Unit]) -> Versions:
        """The Python versions that black would find for these units."""
        common = self.every
        for unit in () if self.chosen else units:
            if (key := unit.code) not in self.allowed:
                member = b" " * 200 + b"pass\n" if unit.opens else b""
                tree = self.black.lib2to3_parse(b"".join((*unit.headers, unit.text, member)).decode())
                futures = self.black.get_future_imports(tree)
                found = self.black.detect_target_versions(tree, future_imports=futures)
                self.allowed[key] = frozenset(version.name for version in found)
            common = common if common <= self.allowed[key] else common & self.allowed[key]
        return common

    def format(self, run: Callable[[list[str], bytes], Outcome]) -> Outcome | None:
        """What black prints for the whole file, or None if that has to be asked."""
        try:
            return self._format(run) if self.known else None
        except Exception:
            return None

    def _format(self, run: Callable[[list[str], bytes], Outcome]) -> Outcome | None:
        units = _units(self.source)
        known = [self.known.get(setting) for setting in _settings(units)]
        windows = list(_windows(units, [index for index, one in enumerate(known) if not one]))
        if sum(len(units[index].text) for window in windows for index in window) > len(self.source) / 2:
            return None
        versions = self.versions(units)
        # black warns of a target newer than the interpreter. The oldest alone decides what it may write.
        usable = [name.lower() for name in versions if int(name[3:]) <= sys.version_info[1]]
        if not usable or any(one[0] != versions for one in known if one):
            return None
        flags = [] if self.chosen else [f"--target-version={name}" for name in usable]
        pieces = [(one and one[1]) or unit.text + unit.gap for unit, one in zip(units, known)]
        afterwards = self.every.intersection(*{one[2] for one in known if one})
        for window in windows:
            headers, last = units[window.start].headers, window[-1]
            part = b"".join(headers) + _joined(units[window.start : last]) + units[last].text
            part += units[last].gap if last == len(units) - 1 else b""
            status, out, err = run([*flags, *self.args], part)
            made = _paired(_units(part), _units(out))[len(headers) :]
            if status or err or len(made) != len(window):
                return None
            for index, result in zip(window, made):
                piece = _joined(result)
                if not known[index]:
                    pieces[index], afterwards = piece, afterwards & self.versions(result)
                elif piece != pieces[index][: len(piece) if index == last else None]:
                    return None
        # black formats twice, and works the versions out again from what it made the first time.
        return (0, b"".join(pieces), b"") if afterwards == versions else None

    def learn(self, out: bytes, is_wanted: Callable[[], bool]) -> None:
        """What black made of the source, and that it leaves its own output alone, as it has checked."""
        given, made = _units(self.source), _units(out)
        if len(self.known) + len(self.allowed) > 12 * len(made) + 2000:  # start afresh from this text
            self.known.clear()
            self.allowed.clear()
        for unit in (*made, *given):  # this is the slow part, and what it has done is kept
            if is_wanted():
                raise InterruptedError
            self.versions([unit])
        versions = self.versions(made)
        for setting, unit in zip(_settings(made), made):
            self.known[setting] = (versions, b"", self.versions([unit]))
        with contextlib.suppress(KeyError):
            pairs = zip(_settings(given), given, _paired(given, made))
            for setting, unit, result in pairs if self.versions(given) == versions else ():
                piece = b"" if _joined(result) == _joined([unit]) else _joined(result)
                self.known[setting] = (versions, piece, self.versions(result))
        os.makedirs(os.path.dirname(self.memory), 0o700, exist_ok=True)
        spare = f"{self.memory}.{os.getpid()}"
        with open(os.open(spare, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(marshal.dumps((self.allowed, self.known)))
        os.replace(spare, self.memory)


def plan(folder: str, path: str, args: list[str], source: bytes) -> Parts | None:
    black = sys.modules.get("black")
    if len(source) < SHORTEST or not black or not black.__version__.startswith(CHECKED_VERSIONS):
        return None
    if _UNUSUAL.search(source) or not path.endswith(".py"):
        return None
    try:
        options = black.main.make_context("black", list(args)).params  # with those from its config
    except Exception:
        return None
    if any(options.get(name) for name in _OTHER_MODES.split()):
        return None
    key = _hash(ascii((black.__version__, sys.version, path, sorted(options.items()))).encode()).hex()
    return Parts(f"{folder}/session-parts/parts-{key}", args, source, bool(options["target_version"]))
