"""The shape of a settings file. The checks and the JSON Schema both come from these tables."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.model import AGENT_TIMEOUT_SECONDS, BASH, EDIT, READ, WRITE

DEFAULT_TIMEOUT = 30_000
LONGEST_TIMEOUT = (AGENT_TIMEOUT_SECONDS - 30) * 1000
TOOLS = (WRITE, EDIT, READ, BASH)
OWN_EVENTS = ("BeforeModel", "AfterModel", "BeforeToolSelection", "PreCompress", "PreCompact", "Notification")


class Field(NamedTuple):
    # JSON Schema's type names. An array holds strings, or rules if the field may also be an object.
    kinds: tuple[str, ...]
    description: str
    choices: tuple[str, ...] = ()


_TIMEOUT = Field(("number",), "Milliseconds that a rule may take.")
_RULES = ("string", "object", "array")
RULE = {
    "run": Field(("string",), "The command template, such as: black {file_path}"),
    "files": Field(("array", "string"), "Only files that match: gitignore-style patterns, or re:REGEX."),
    "exclude": Field(("array", "string"), "No files that match: gitignore-style patterns, or re:REGEX."),
    "types": Field(("array", "string"), "Only files of these types, as pre-commit names them: python, json."),
    "cwd": Field(("array", "string"), "The folder to run in. Of several, the nearest one around the file."),
    "from": Field(("string",), "The file whose call init has carried over. init keeps such a rule in step."),
    "timeout": _TIMEOUT,
    "scope": Field(("string",), "edited keeps only the changes to the agent's lines.", ("file", "edited")),
    "when": Field(("string",), "stop waits for the agent to finish. edit fixes at once.", ("edit", "stop")),
    "block": Field(("boolean",), "A failure denies the call or the prompt, or sends the agent back to work."),
}
MOMENTS = {
    "Stop": Field(_RULES, "Rules that run once when a turn ends."),
    "SessionStart": Field(_RULES, "Rules that run when a session starts. The model gets their output."),
    "UserPromptSubmit": Field(_RULES, "Rules that run for each prompt. The model gets their output."),
    "SessionEnd": Field(_RULES, "Rules that run when a session ends."),
    **dict.fromkeys(OWN_EVENTS, Field(_RULES, "An agent's own event. It gets the JSON that a rule prints.")),
}
HOOKS = {
    "enabled": Field(("boolean",), "Rules run only if this is true."),
    "timeout": _TIMEOUT,
    "PreToolUse": Field(("object",), "Rules that run before a tool, by the tool's name."),
    "PostToolUse": Field(("object",), "Rules that run after a tool has succeeded, by the tool's name."),
    "exclude": Field(("array", "string"), "Files that no PostToolUse rule touches. Guards still see them."),
    **MOMENTS,
}
TOP = {
    "$schema": Field(("string",), "For editors."),
    "hooks": Field(("object",), "The rules."),
    "disableAllHooks": Field(("boolean",), "True in any layer switches the rules off."),
    "debug": Field(("string", "boolean"), "Trace these topics: hooks, config, server. !topic omits one."),
    "trustedRoots": Field(("array",), "User layer only: projects in these folders need no approval."),
}
_TYPES = {"string": (str,), "boolean": (bool,), "number": (int, float), "object": (dict,), "array": (list,)}
_WORDS = {"boolean": "true or false", "object": "an object, { }", "array": "a list of strings"}


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower()[:100], by_lower, 1, cutoff)
    return by_lower[close[0]] if close else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    return f'Did you mean "{close}"?' if (close := suggestion(word, known)) else ""


def key_in(table: Mapping[str, Any], name: str) -> str:
    """How the table spells a key."""
    return next((key for key in table if key.lower() == name.lower()), name)


def checked(table: Mapping[str, Any], fields: Mapping[str, Field], where: str) -> dict[str, Any]:
    """The table with its keys and choices in their usual letter case, and without its nulls."""
    result: dict[str, Any] = {}
    for spelled, value in table.items():
        key = key_in(fields, spelled)
        if key not in fields:
            fix = did_you_mean(key, fields) or f"The keys here are: {', '.join(fields)}."
            if "hooks" in fields and key_in(HOOKS, key) in HOOKS:
                fix = 'Move it inside "hooks".'
            raise Problem(f"{where}unknown key {json.dumps(key[:100])}. {fix}")
        if key in result:
            raise Problem(f'{where}"{key}" stands twice. Remove one.')
        if value is not None:
            result[key] = _value(value, fields[key], f'{where}"{key}"')
    return result


def _value(value: Any, field: Field, name: str) -> Any:
    fits = any(type(value) in _TYPES[kind] for kind in field.kinds)
    items = value if isinstance(value, list) and field.kinds != _RULES else ()
    if not fits or not all(isinstance(item, str) for item in items):
        raise Problem(f"{name} must be {' or '.join(_WORDS.get(k, f'a {k}') for k in field.kinds)}.")
    if field is _TIMEOUT and not 1 <= value <= LONGEST_TIMEOUT:
        raise Problem(f"{name} must be from 1 to {LONGEST_TIMEOUT} (milliseconds).")
    if field.choices and (value := value.lower()) not in field.choices:
        raise Problem(f"{name} must be {' or '.join(map(json.dumps, field.choices))}.")
    return value


def json_schema() -> dict[str, Any]:
    def table(fields: Mapping[str, Field], **inner: dict[str, Any]) -> dict[str, Any]:
        properties = {}
        for key, field in fields.items():
            entry: dict[str, Any] = {"type": [*field.kinds, "null"], "description": field.description}
            entry |= {"items": {"type": "string"}} if "array" in field.kinds else {}
            entry |= {"enum": [*field.choices, None]} if field.choices else {}
            entry |= {"minimum": 1, "maximum": LONGEST_TIMEOUT} if field is _TIMEOUT else {}
            properties[key] = rules if field.kinds == _RULES else inner.get(key, {}) | entry
        return {"type": "object", "properties": properties, "additionalProperties": False}

    rule, rules = {"$ref": "#/definitions/rule"}, {"$ref": "#/definitions/rules"}
    by_tool = {"properties": dict.fromkeys((*TOOLS, "Write|Edit", "*"), rules), "additionalProperties": rules}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "blade-hooks settings",
        "allowComments": True,
        "allowTrailingCommas": True,
        **table(TOP, hooks=table(HOOKS, PreToolUse=by_tool, PostToolUse=by_tool)),
        "definitions": {
            "rule": {"anyOf": [{"type": "string"}, table(RULE) | {"required": ["run"]}]},
            "rules": {"anyOf": [rule, {"type": "array", "items": rule}, {"type": "null"}]},
        },
    }
