"""A file's types, as the `identify` library and pre-commit name them."""

import contextlib
from collections.abc import Collection
from pathlib import Path


def of(path: Path) -> set[str]:
    from identify import identify

    return {"file", *identify.tags_from_filename(path.name), *of_script(path)}


def of_script(path: Path) -> set[str]:
    """The types that a #! line gives to a file with no suffix. It need not be executable yet."""
    with contextlib.suppress(OSError, ValueError):
        if not path.suffix and path.is_file():
            from identify import identify

            with open(path, "rb") as file:
                words = identify.parse_shebang(file)
            return {"text", *identify.tags_from_interpreter(words[0])} if words else set()
    return set()


def patterns(types: Collection[str]) -> list[str]:
    """gitignore-style patterns for the files of these types."""
    from identify import extensions

    by_suffix = [f"*.{suffix}" for suffix, tags in extensions.EXTENSIONS.items() if tags & {*types}]
    return by_suffix + [name for name, tags in extensions.NAMES.items() if tags & {*types}]


def known() -> frozenset[str]:
    from identify import identify

    return identify.ALL_TAGS
