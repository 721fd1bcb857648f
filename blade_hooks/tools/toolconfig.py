"""Reading other tools' config files, far enough to follow what they say."""

import configparser
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from blade_hooks.errors import Problem
from blade_hooks.system import files, jsonfile, paths

# A config with no suffix, such as .flake8, is INI if it starts with a section.
_INI_START = re.compile(rb"(?:[ \t]*(?:[#;].*)?\r?\n)*\[[\w.: -]+\][ \t]*\r?\n")


@lru_cache(maxsize=64)
def _parse(data: bytes, name: str) -> Mapping[str, Any] | str:
    """The settings, or what is wrong with the file."""
    suffix = Path(name).suffix or name
    try:
        if suffix == ".toml":
            return tomllib.loads(data.decode("utf-8-sig"))
        if suffix in (".json", ".jsonc", ".json5"):
            return jsonfile.parse(data, Path(name))
        if suffix == ".yml" or suffix.startswith(".yaml"):
            return _yaml(data)
        if suffix == ".editorconfig":  # its keys, whatever files they are for
            return dict(re.findall(r"(?m)^\s*(\w+)\s*=(.*)", data.decode("utf-8-sig")))
        if suffix in (".cfg", ".ini") or (suffix == name and _INI_START.match(data)):
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(data.decode("utf-8-sig"), name)
            return {title: dict(parser[title]) for title in parser.sections()}
    except Problem as problem:
        return str(problem)
    except UnicodeDecodeError:
        return f"{name}: {jsonfile.NOT_UTF8}"
    except (ValueError, RecursionError, configparser.Error) as error:
        return f"{name}: {' '.join(str(error).split())[:200]}. Correct it."
    return f"{name}: {jsonfile.NOT_UTF8}" if b"\0" in data else {}


def _yaml(data: bytes) -> Mapping[str, Any]:
    """Every value is read as text, so tags that only the tool knows do no harm."""
    import yaml

    try:
        found = next(yaml.load_all(data, getattr(yaml, "CBaseLoader", yaml.BaseLoader)), None)
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    return found if isinstance(found, dict) else {}


def fault(path: Path) -> str:
    """Why the file cannot be read, starting with its name. When a tool runs, it says that itself."""
    parsed = _parse(files.peek(path) or b"", path.name)
    return parsed if isinstance(parsed, str) else ""


def lookup(table: Any, dotted: str) -> Any:
    """The value at a dotted key, where - and _ are alike and a number indexes a list; or None."""
    for key in dotted.split(".") if dotted else ():
        table = {str(index): one for index, one in enumerate(table)} if isinstance(table, list) else table
        if not isinstance(table, dict):
            return None
        table = (
            table[key] if key in table else table.get(key.replace("-", "_"), table.get(key.replace("_", "-")))
        )
    return table


def value(path: Path, dotted: str) -> Any:
    if (data := files.peek(path)) is None:
        return None
    parsed = _parse(data, path.name)
    return None if isinstance(parsed, str) else lookup(parsed, dotted)


def parsed_as(path: Path, suffix: str) -> Any:
    """The settings in a file whose name does not show its format."""
    return _parse(files.peek(path) or b"", f"{path.name}{suffix}")


def tables(path: Path, keys: Iterable[str]) -> Iterator[Any]:
    """The values at dotted keys, where one `*` stands for every key of a table."""
    for key in keys:
        before, star, after = key.partition(".*")
        found = value(path, before)
        if not star:
            yield found
        elif isinstance(found, Mapping):
            yield from (lookup(table, after.lstrip(".")) for table in found.values())


def section(path: Path, name: str) -> Mapping[str, Any] | None:
    """A table in a TOML, JSON or INI file. Any other file, or a setting that is no table, reads as empty."""
    found = value(path, name)
    return found if found is None or isinstance(found, Mapping) else {}


def _candidates(sources: Iterable[str], folder: Path, stop: Path | None) -> Iterable[tuple[Path, str]]:
    split = [source.partition("#") for source in sources]
    for path in paths.above(dict.fromkeys(name for name, _, _ in split), folder, stop):
        yield from ((path, key) for name, _, key in split if paths.slashed(path).endswith(f"/{name}"))


def find(sources: Iterable[str], folder: Path, stop: Path | None) -> tuple[Path, Mapping[str, Any]] | None:
    """The nearest of the sources ("file" or "file#section"), with its settings."""
    for path, key in _candidates(sources, folder, stop):
        if (table := section(path, key)) is not None or not key:
            return path, table or {}
    return None


def values(sources: Iterable[str], folder: Path, stop: Path | None) -> Iterator[tuple[Path, str, Any]]:
    """(file, key, value) for those of the sources that are "file#dotted.key", nearest first."""
    found = _candidates((source for source in sources if "#" in source), folder, stop)
    return ((path, key, value(path, key)) for path, key in found)


def find_value(sources: Iterable[str], folder: Path, stop: Path | None) -> str | None:
    """The nearest string or number among them."""
    return next((str(one) for _, _, one in values(sources, folder, stop) if isinstance(one, str | int)), None)
