"""Which files a rule covers, and the folder in which it runs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from blade_hooks.config import schema
from blade_hooks.errors import Problem
from blade_hooks.system import paths, patterns
from blade_hooks.tools import filetypes
from blade_hooks.tools.locate import Place

REGEX = "re:"  # starts a pattern that is a regular expression, as in pre-commit


def checked(key: str, values: list[str], where: str = "") -> list[str]:
    """The values of a rule's `files`, `exclude`, `types` or `cwd`. Raises Problem."""
    for value in values:
        if key == "cwd" and (value.startswith("/") or ".." in PurePosixPath(value).parts):
            raise Problem('"cwd" must name a folder inside the project, from its root.')
        if key == "types" and value.lower() not in filetypes.known():
            fix = schema.did_you_mean(value, filetypes.known()) or "`identify-cli FILE` shows a file's types."
            raise Problem(f'"types" holds "{value[:100]}", which is no type. {fix}')
        if key in ("files", "exclude") and not is_sound(value):
            raise Problem(
                f'{where}"{key}" holds a malformed pattern. Write it as in .gitignore, or as re:REGEX.'
            )
    return [value.lower() for value in values] if key == "types" else values


def is_sound(pattern: str) -> bool:
    try:
        return bool(
            re.compile(pattern[len(REGEX) :]) if pattern.startswith(REGEX) else patterns.are_sound([pattern])
        )
    except re.error:
        return False


def folder(fields: Mapping[str, Any], path: Path | None, root: Path) -> Path:
    """Of the rule's folders, the nearest one around the file, or else the first."""
    named = [paths.joined(root, name) for name in fields.get("cwd", ())]
    around = (one for one in named if path and paths.inside(path, one))
    return max(around, key=lambda one: len(one.parts), default=named[0] if named else root)


def place(usual: Place, fields: Mapping[str, Any], path: Path | None, root: Path) -> Place:
    """A rule that names a folder, or that is the project's own call, leaves a tool no choice of its own."""
    fixed = folder(fields, path, root) if "cwd" in fields or "from" in fields else None
    return usual._replace(folder=fixed, source=fields.get("from", ""))


def matches(wanted: Sequence[str], path: Path, root: Path, start: Path) -> bool:
    """A gitignore-style pattern counts from the root, and a regular expression from `start`."""
    globs = [one for one in wanted if not one.startswith(REGEX)]
    if globs and patterns.matches(globs, path, root):
        return True
    expressions = [one[len(REGEX) :] for one in wanted if one.startswith(REGEX)]
    if not expressions or not paths.inside(path, start):
        return False
    return any(re.search(one, path.relative_to(start).as_posix()) for one in expressions)


def why_not(fields: Mapping[str, Any], forms: Sequence[Path], root: Path) -> str:
    """Why the rule is not for the file, or "". `forms` holds its name and a link's, if there is a file."""

    def hits(key: str, form: Path) -> bool:
        return matches(fields[key], form, root, folder(fields, form, root))

    if "files" in fields and not (forms := [form for form in forms if hits("files", form)]):
        return 'its "files" do not match'
    if "types" in fields and not (forms := [one for one in forms if filetypes.of(one) & {*fields["types"]}]):
        return 'its "types" do not match'
    excluded = "exclude" in fields and forms and all(hits("exclude", form) for form in forms)
    return 'its "exclude" matches' if excluded else ""
