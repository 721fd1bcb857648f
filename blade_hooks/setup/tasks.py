"""The commands that a project has written down: in its git hooks, scripts, Makefiles and CI."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from blade_hooks.config.layers import listed
from blade_hooks.setup import globs
from blade_hooks.system import files, limits, text
from blade_hooks.tools import filetypes, precommit, presets, toolconfig

_HOOK_FILE = re.compile(r"\.?lefthook\.(?:ya?ml|toml|json)")
_YAML_FILE = re.compile(
    r"\.github/workflows/[^/]+\.ya?ml|\.circleci/config\.yml|\.gitlab-ci\.yml|taskfile\.ya?ml"
)
_SHELL_FILE = re.compile(
    r"(?:gnu)?makefile|\.?justfile|tox\.ini|\.husky/[^/]+|scripts?/(?:lint|format|fmt|check|test)(?:\.sh)?"
)
_STAGED_FILE = re.compile(r"\.lintstagedrc[^/]*|lint-staged\.config\.\w+")
_SCRIPT_KEYS = {
    "package.json": ("scripts",),
    "composer.json": ("scripts",),
    "deno.json": ("tasks",),
    "pyproject.toml": (
        *("tool.hatch.envs.*.scripts", "tool.pdm.scripts", "tool.poe.tasks", "tool.taskipy.tasks"),
        *("tool.pixi.tasks", "tool.tox.env.*"),
    ),
}
_FOLDER_KEYS = ("defaults.run.working-directory", "working-directory", "dir", "root")


class Task(NamedTuple):
    source: str  # the file that holds it, from the root
    folder: PurePosixPath  # where it runs
    script: str  # shell text
    name: str = ""  # of the script, target or hook
    # For a git hook, which is handed the files that match these:
    is_hook: bool = False
    files: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    hook: precommit.Hook | None = None  # set if pre-commit fetches the tool; `script` is then only arguments
    version: str = ""  # of the tool, if a CI action is given one


class Unreadable(Exception):
    """The file's form is not the one that its tool documents."""


def read(path: Path) -> str:
    return (files.peek(path, limits.SETTINGS) or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _folder(name: str, pattern: re.Pattern[str]) -> PurePosixPath | None:
    """The folder that a file of this kind belongs to, if it is one."""
    found = re.search(rf"(?:^|/)(?:{pattern.pattern})$", name, re.I)
    return PurePosixPath(name[: found.start()]) if found else None


_ANY = re.compile(
    rf"(?:^|/)(?:{'|'.join(one.pattern for one in (_HOOK_FILE, _YAML_FILE, _SHELL_FILE, _STAGED_FILE))})$",
    re.I,
)


def holds_tasks(name: str) -> bool:
    base = name.rpartition("/")[2]
    return (
        base in (*_SCRIPT_KEYS, *precommit.CONFIGS)
        or base.startswith(".golangci.")
        or bool(_ANY.search(name))
    )


def of(root: Path, name: str) -> Iterator[Task]:
    """Raises Unreadable."""
    path, here = root / name, PurePosixPath(name).parent
    if path.name in precommit.CONFIGS:
        yield from _pre_commit(path, Task(name, here, "", is_hook=True))
    elif path.name.startswith(".golangci."):
        yield from _golangci(path, Task(name, here, "", "lint"))
    elif path.name in _SCRIPT_KEYS:
        for table in toolconfig.tables(path, _SCRIPT_KEYS[path.name]):
            for key, value in table.items() if isinstance(table, Mapping) else ():
                lines = [shlex.join(map(str, one)) if isinstance(one, list) else one for one in listed(value)]
                yield from (
                    Task(name, here, _filled(line) if path.suffix == ".toml" else line, key)
                    for line in text.strings(lines[::-1])
                )
        yield from _lint_staged(
            toolconfig.value(path, "lint-staged"), Task(name, here, "", "lint-staged", True)
        )
    elif _STAGED_FILE.fullmatch(path.name):
        yield from _lint_staged(_staged_table(path), Task(name, here, "", "lint-staged", True))
    elif _HOOK_FILE.fullmatch(path.name):
        hooks = [toolconfig.value(path, key) for key in ("pre-commit", "pre-push")]
        yield from _jobs(hooks, Task(name, here, "", is_hook=True))
    elif (folder := _folder(name, _YAML_FILE)) is not None:
        yield from _jobs(toolconfig.value(path, ""), Task(name, folder, ""))
    elif path.name == "tox.ini":
        yield from _tox(path, Task(name, here, ""))
    elif (folder := _folder(name, _SHELL_FILE)) is not None:
        yield from _lines(read(path), Task(name, folder, "", path.stem))


def _pre_commit(path: Path, base: Task) -> Iterator[Task]:
    if read(path).strip() and not isinstance(toolconfig.value(path, "repos"), list):
        raise Unreadable('it has no list of "repos"')
    for hook in precommit.hooks(path):
        wanted, unwanted = (
            [str(one) for one in (toolconfig.value(path, key), hook.fields.get(key)) if one]
            for key in ("files", "exclude")
        )
        if any(isinstance(one, dict) for one in (hook.fields.get("files"), hook.fields.get("exclude"))):
            raise Unreadable(f"the files of the hook {hook.id} are not given as a regular expression")
        named = [
            one for one in hook.listed("types") if one not in ("file", "text", "executable", "non-executable")
        ]
        exclude = (*globs.any_of(unwanted), *filetypes.patterns(hook.listed("exclude_types")))
        # A hook that is given no file names picks its own files, so its patterns do not limit the tool.
        picks = str(hook.fields.get("pass_filenames")).lower() == "false"
        task = base._replace(name=hook.id, is_hook=not picks, hook=None if "entry" in hook.fields else hook)
        task = task._replace(script=f"{hook.fields.get('entry', '')} {shlex.join(hook.listed('args'))}")
        types = tuple(named[-1:] or hook.listed("types_or"))
        yield (task if picks else task._replace(files=globs.all_of(wanted), exclude=exclude, types=types))


def _golangci(path: Path, base: Task) -> Iterator[Task]:
    """golangci-lint 2 runs the formatters itself. Version 1 only checks that their work has been done."""
    if toolconfig.value(path, "formatters.enable"):
        yield base._replace(script="golangci-lint fmt --diff")
    simplifies = str(toolconfig.value(path, "linters-settings.gofmt.simplify")).lower() != "false"
    for name in text.strings(toolconfig.value(path, "linters.enable")):
        if name in ("gofmt", "gofumpt", "goimports"):
            flags = "-l -s" if name == "gofmt" and simplifies else "-l"
            yield base._replace(script=f"{name} {flags} .")


def _staged_table(path: Path) -> Any:
    """A config in JavaScript is read only if it exports one plain object. None of its code runs."""
    if not path.suffix.endswith(("js", "ts")):
        return toolconfig.parsed_as(path, path.suffix or ".yaml")
    import json5

    plain = re.search(r"(?s)(?:export default|exports =|config =)\s*(\{.*\})", read(path))
    try:
        return json5.loads(plain[1] if plain else "")
    except ValueError:
        raise Unreadable("it is a program, and not a plain table of commands") from None


def _lint_staged(table: Any, base: Task) -> Iterator[Task]:
    for pattern, commands in table.items() if isinstance(table, Mapping) else ():
        wanted, unwanted = globs.for_hook([pattern], base.folder)
        for command in reversed(list(text.strings(commands))):
            yield base._replace(script=command, files=wanted, exclude=unwanted)


def _jobs(node: Any, task: Task, depth: int = 0) -> Iterator[Task]:
    """The commands in a tree of jobs and steps. Each inherits the folder and the files that its job names."""
    if isinstance(node, Mapping) and str(node.get("skip")).lower() == "true":
        return
    if isinstance(node, Mapping):
        top = (
            PurePosixPath(task.source).parent
            if task.is_hook
            else _folder(task.source, _YAML_FILE) or PurePosixPath()
        )
        for folder in (toolconfig.lookup(node, key) for key in _FOLDER_KEYS):
            if isinstance(folder, str):
                task = task._replace(folder=top / re.sub(r"^\$\{\{ *github.workspace *\}\}/?", "", folder))
        if task.is_hook:
            task = _lefthook_files(node, task)
        task = task._replace(name=str(node.get("name", task.name)))
        if isinstance(node.get("uses"), str):
            yield from _action(node["uses"], node.get("with"), task)
        for key in ("run", "script", "command", "cmds", "cmd"):
            for script in (one for one in listed(node.get(key)) if isinstance(one, str)):
                yield task._replace(script=re.sub(r"\$?\{\{.*?\}\}|\{\w*files\}", _placeholder, script))
    children = (
        node.items() if isinstance(node, Mapping) else (("", one) for one in listed(node) if one is not node)
    )
    for key, child in children if depth < 12 else ():
        if isinstance(child, Mapping | list) and key != "with":
            yield from _jobs(child, task._replace(name=f"{task.name} {key}".strip()), depth + 1)


def _placeholder(found: re.Match[str]) -> str:
    return "" if found[0].endswith("files}") else "$UNKNOWN"


def _lefthook_files(job: Mapping[str, Any], task: Task) -> Task:
    """lefthook's patterns count from the top of the repository, and a `*` in them also matches a slash."""

    def patterns(key: str) -> tuple[str, ...]:
        deep = (re.sub(r"(?<=[^*]/)\*(?!\*)", "**/*", str(one)) for one in listed(job.get(key)))
        return globs.for_hook(list(deep), PurePosixPath())[0]

    exclude = globs.any_of([job["exclude"]]) if isinstance(job.get("exclude"), str) else patterns("exclude")
    return task._replace(files=patterns("glob") or task.files, exclude=(*task.exclude, *exclude))


def _action(uses: str, given: Any, task: Task) -> Iterator[Task]:
    """A GitHub action that is named for a tool, as the call that it makes."""
    given = given if isinstance(given, Mapping) else {}
    tool = uses.partition("@")[0].rpartition("/")[2].removesuffix("-action")
    if (preset := presets.load().tools.get(tool)) and preset.detect.action:
        args = given.get("args") or given.get("options") or preset.detect.action
        exact = re.fullmatch(r"(?:v|==)?(\d+\.\d[\w.]*)", str(given.get("version", "")).strip())
        yield task._replace(script=f"{tool} {args} {given.get('src', '')}", version=exact[1] if exact else "")


def _filled(line: str) -> str:
    """A command of tox, hatch or pdm, with its placeholders as they are when it is given no arguments."""
    line = re.sub(r"\{(?:toxinidir|tox_root|root)\}", ".", line)
    line = re.sub(r"\{(?:pos)?args:?([^{}]*)\}", r"\1", line)
    return re.sub(r"(?<![$.])\{[^{},]+\}", "${UNKNOWN}", line)


def _tox(path: Path, base: Task) -> Iterator[Task]:
    for name, section in (toolconfig.value(path, "") or {}).items():
        folder = base.folder / _filled(
            toolconfig.lookup(section, "changedir") or toolconfig.lookup(section, "change_dir") or ""
        )
        # What an environment installs is no call, but it may name the tool's version.
        yield base._replace(script=f"pip install {shlex.quote(section.get('deps', ''))}")
        for line in re.sub(r"\\\n\s*", " ", section.get("commands", "")).splitlines():
            command = re.sub(r"^(?:[\w!,{}-]+: )?[\s!-]*", "", line)  # without a condition such as "py311: "
            yield base._replace(
                folder=folder, name=f"{name} {line.partition(':')[0]}", script=_filled(command)
            )


def _variables(source: str, for_make: bool) -> dict[str, str]:
    """The first value of each, with what is appended to it."""
    found: dict[str, str] = {}
    for name, adds, value in re.findall(r"(?m)^\s*(?:export )?(\w+) *(?::|\?|(\+))?= *(.*)", source):
        value = re.sub(r"(?:^|\s+)#.*", "", value).strip()
        value = value if for_make else re.sub(r"""^(["'])(.*)\1$""", r"\2", value)
        found[name] = f"{found.get(name, '')} {value}" if adds else found.get(name, value)
    return found


def _lines(source: str, base: Task) -> Iterator[Task]:
    """A Makefile, a justfile or a shell script, with its plain variables filled in."""
    source = re.sub(r"\\\n\s*", " ", source)
    variables = _variables(source, for_make=base.source.lower().endswith("makefile"))

    def filled(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3]
        value = variables.get(name)
        return f"${{{name}}}" if value is None or len(value) > 1000 else value

    for _ in range(3):
        source = re.sub(r"\$[({](\w+)[)}]|\$(\w+)|\{\{ *(\w+) *\}\}", filled, source)
    source = source.replace("$(shell ", "$(").replace("$$", "$")
    if not base.source.lower().endswith("file"):
        yield base._replace(script=source)
        return
    for line in source.splitlines():
        if heading := re.match(r"([\w./-]+)[^\t:]*:(?!=)", line):
            base = base._replace(name=heading[1])
        elif command := re.match(r"\s+[\s@+-]*(.+)", line):
            yield base._replace(script=command[1])
