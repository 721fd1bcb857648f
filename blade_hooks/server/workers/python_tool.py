"""Loading a Python tool's modules ahead of time, and running its script as the interpreter would.

Only imports are done ahead. They are watched, and a tool whose imports depend on the run is left cold.
"""

from __future__ import annotations

import ast
import atexit
import contextlib
import functools
import gc
import importlib
import io
import os
import re
import sys
import types
import warnings
from collections.abc import Iterator
from stat import S_ISDIR
from typing import Any

Outcome = tuple[int, bytes, bytes]
# These two keep what they read only in lru_caches, so they need no fork, which would double their time.
_REPEATABLE = ("black", "isort")
# These packages keep the working folder only as a default, for which "." serves in every run.
_TAKE_ANY_FOLDER = ("isort", "sqlfluff", "multiprocessing", "rich")
_PURE = ("re", "typing", "fnmatch", "black_in_parts")  # their caches hold nothing of the disk
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]")
_STANDARD = os.path.dirname(os.__file__)
_stat, _getcwd = os.stat, os.getcwd


def stamp(path: str) -> tuple[int, ...] | None:
    try:
        found = _stat(path)
    except (OSError, ValueError):
        return None
    return found.st_ino, found.st_ctime_ns, found.st_mtime_ns  # on Windows, ctime is when it was made


def _is_folder(path: Any) -> bool:
    try:
        return os.path.isabs(path) and S_ISDIR(_stat(path).st_mode)
    except (OSError, TypeError, ValueError):
        return False


def new_streams() -> None:
    """Real files stand behind stdin, stdout and stderr, as a tool may hand them to another program."""
    for target in range(3):
        if hasattr(os, "memfd_create"):
            descriptor = os.memfd_create("blade-hooks")
        else:
            import tempfile

            with tempfile.TemporaryFile() as file:
                descriptor = os.dup(file.fileno())
        os.dup2(descriptor, target)
        os.close(descriptor)


def _fill(descriptor: int, data: bytes) -> None:
    with open(descriptor, "wb", closefd=False) as file:
        file.seek(0)
        file.truncate()
        file.write(data)
        file.seek(0)


def printed(descriptor: int) -> bytes:
    with open(descriptor, "rb", closefd=False) as file:
        file.seek(0)
        return file.read()


def _being_imported() -> str:
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "_find_and_load":
        frame = frame.f_back
    return frame.f_locals["name"].partition(".")[0] if frame else "its script"


def _reopened(stream: Any) -> Any:
    newline = None if sys.platform == "win32" else "\n"  # as the interpreter opens them
    return open(stream.fileno(), stream.mode, -1, stream.encoding, stream.errors, newline, closefd=False)


def _flush(streams: Any = ()) -> None:
    for stream in filter(None, (*streams, sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()


def _source(script: str) -> bytes:
    """On Windows, a tool's script lies in an archive at the end of its .exe file."""
    if sys.platform == "win32":
        import zipfile

        with zipfile.ZipFile(script) as archive:
            return archive.read("__main__.py")
    with open(script, "rb") as file:
        return file.read()


class Tool:
    def __init__(self, script: str) -> None:
        self.script, self.name = script, re.sub(r"(?i)\.exe$", "", os.path.basename(script))
        self.stamps = {path: stamp(path) for path in sys.path}  # an install adds to its site-packages
        self.doubt = ""  # why its imports cannot be done ahead
        self.importing, self.repeatable = False, self.name in _REPEATABLE
        self.caches: list[Any] = []
        self.modules = 0  # how many modules were loaded when `caches` was last filled
        tree = ast.parse(_source(script), script)
        self.code = compile(tree, script, "exec", dont_inherit=True)
        self._spy()
        with self._watched():
            for node in tree.body:
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    exec(compile(ast.Module([node], []), script, "exec"), {})
                elif not isinstance(getattr(node, "value", None), ast.Constant):
                    break
        package = sys.modules.get(self.name)
        self.stamps.update({path: stamp(path) for path in getattr(package, "__path__", ())})

    def changed(self) -> str | None:
        return next((path for path, old in self.stamps.items() if stamp(path) != old), None)

    def _looked_at(self, target: object) -> None:
        if not self.importing or (target != 0 and not isinstance(target, (str, bytes, os.PathLike))):
            return
        path = "stdin" if target == 0 else os.fsdecode(target)  # type: ignore[arg-type]
        if not os.path.isabs(path):
            self.doubt = f"it looks at {path}" if path != "." else self.doubt
        elif not _INSTALLED.search(path) and not path.startswith((_STANDARD, "/proc/", "/dev/")):
            self.stamps.update({} if "__pycache__" in path or path in self.stamps else {path: stamp(path)})

    def _spy(self) -> None:
        tool = self

        def stat(path: Any, *args: Any, **options: Any) -> os.stat_result:
            # A folder's time changes with every file in it, so a mere stat of a folder is not noted.
            if tool.importing and not _is_folder(path):
                tool._looked_at(path)
            return _stat(path, *args, **options)

        def getcwd() -> str:
            if tool.importing and (package := _being_imported()) not in _TAKE_ANY_FOLDER:
                tool.doubt = f"{package} asks for the working folder"
            return "." if tool.importing else _getcwd()

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if tool.importing and event in ("open", "os.listdir", "os.scandir"):
                tool._looked_at("./" if args[0] in (None, ".") else args[0])
            elif tool.importing and event in ("subprocess.Popen", "os.system", "os.exec", "os.chdir"):
                raise SystemExit

        def noted(name: str) -> Any:
            def method(argv: list[str], *args: Any) -> Any:
                if tool.importing and args != (0,):
                    tool.doubt = "it reads its arguments"
                return getattr(list, name)(argv, *args)

            return method

        reads = ("__getitem__", "__iter__", "__len__", "__contains__", "copy")
        sys.argv = type("list", (list,), {name: noted(name) for name in reads})([self.script])
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if _stat in able:
                able.add(stat)
        os.stat = stat
        os.getcwd = getcwd
        sys.addaudithook(audit)

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        new_streams()
        self.importing = True
        try:
            yield
        except BaseException:
            self.doubt = "it fails, or starts a program"
        self.importing = False
        _flush()
        threads = sys.modules.get("threading")
        if printed(1) or printed(2) or (threads and threads.active_count() > 1):
            self.doubt = "it prints, or starts a thread"
        for module in list(sys.modules.values()):
            path = vars(module).get("__file__") if type(module) is types.ModuleType else None
            if path and not _INSTALLED.search(path) and not path.startswith(_STANDARD):
                self.stamps.setdefault(path, stamp(path))
        gc.freeze()

    def forget(self) -> None:
        """Drop what the last run has read, such as its configs."""
        if self.modules != len(sys.modules):
            self.modules, cache = len(sys.modules), type(functools.lru_cache(len))
            gc.unfreeze()
            found = (one for one in gc.get_objects() if type(one) is cache)
            self.caches = [one for one in found if one.__module__ not in _PURE]
            gc.collect()
            gc.freeze()
        for one in self.caches:
            one.cache_clear()

    def catch_up(self, modules: list[str], patterns: list[tuple[str, int]]) -> None:
        """Do ahead what a run has shown that the tool does late."""
        with self._watched():
            for name in modules:
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
            for pattern in patterns:
                re.compile(*pattern)

    def run(self, args: list[str], text: bytes) -> Outcome:
        for descriptor, data in enumerate((text, b"", b"")):
            _fill(descriptor, data)
        if self.repeatable:  # the last run may have closed a stream, or left some of its text unread
            sys.stdin, sys.stdout, sys.stderr = map(
                _reopened, (sys.__stdin__, sys.__stdout__, sys.__stderr__)
            )
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        main.__file__, sys.argv[:], status = self.script, [self.script, *args], 0
        try:
            with warnings.catch_warnings():  # or each would be shown only once
                exec(self.code, vars(main))
        except SystemExit as end:
            status = end.code % 256 if isinstance(end.code, int) else int(end.code is not None)
            if end.code is not None and not isinstance(end.code, int):
                print(end.code, file=sys.stderr)
        _flush()
        return status, printed(1), printed(2)

    def finish(self, status: int) -> Outcome:
        """What the interpreter does as it ends, but for the slow taking apart of its modules."""
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        atexit._run_exitfuncs()
        files = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
        _flush([one for one in gc.get_objects() if type(one) in files])
        return status, printed(1), printed(2)


class LateWork:
    """Notes the imports and regular expressions of one run. It is a finder that finds nothing.

    A plugin that the tool loads by name is left out, with its imports: the next config may not want it.
    """

    def __init__(self) -> None:
        self.packages = {name.partition(".")[0] for name in sys.modules} - {"__main__"}
        self.modules: list[str] = []
        self.path, self.known = list(sys.path), set(self._patterns())
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any) -> None:
        caller: Any = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__", "").startswith(("importlib", "_frozen")):
            caller = caller.f_back
        package = name.partition(".")[0]
        written = any(word.partition(".")[0] == package for word in caller.f_code.co_names)
        ours = caller.f_globals.get("__name__", "").partition(".")[0] in self.packages
        if ours and (written or package in self.packages):
            self.packages.add(package)
            self.modules.append(name)

    @staticmethod
    def _patterns() -> list[tuple[str, int]]:
        return [key[1:] for key in getattr(re, "_cache", ()) if key[0] is str]

    def found(self) -> tuple[list[str], list[tuple[str, int]]]:
        def is_on_the_path(name: str) -> bool:
            file = getattr(sys.modules.get(name), "__file__", None)
            return bool(file and file.startswith(tuple(self.path)))

        room = max(0, 400 - len(self.known))  # past its cache's size, `re` would drop them again
        patterns = [one for one in self._patterns() if one not in self.known][:room]
        return list(filter(is_on_the_path, self.modules)), patterns
