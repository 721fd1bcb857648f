"""Changing a JSON file without losing its comments or its layout."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from blade_hooks.errors import Problem
from blade_hooks.system import files, limits
from blade_hooks.system.jsonfile import TOKEN, loads, parse


def save(path: Path, value: dict[str, Any]) -> bool:
    """Make the file hold `value`, touching only the text that differs. False if it already did."""
    data = files.read(path, limits.SETTINGS) or b""
    if (old := parse(data, path)) == value:
        return False
    encoding = json.detect_encoding(data)
    text = data.decode(encoding)
    newline = "\r\n" if "\r\n" in text else "\n"
    tokens = [token for token in TOKEN.finditer(text) if not token["blank"]]
    indent = re.search(r"^[ \t]+(?=[\"'\w])", text, re.M)
    editor = _Editor(text, indent[0] if indent else "  ", newline)
    if tokens:
        root = _node(iter(tokens[1:]), tokens[0])
        text = text[: root.start] + editor.render(root, old, value) + text[root.end :]
    else:
        text = (text.rstrip() + newline).lstrip() + editor.dump(value, "") + newline
    edited = text.encode(encoding, "backslashreplace")
    if json.dumps(parse(edited, path), sort_keys=True) != json.dumps(value, sort_keys=True):
        raise Problem(f"cannot edit {path} without changing other parts of it. Save it as plain JSON.")
    files.write(path, edited)
    return True


class _Item(NamedTuple):
    start: int  # of the key, in an object
    key: str
    value: "_Node"
    comma: int | None


class _Node(NamedTuple):
    start: int
    end: int
    items: list[_Item]


def _node(tokens: Iterator[re.Match[str]], first: re.Match[str]) -> _Node:
    """The span of the value that starts at `first`. The text is known to parse."""
    if first[0] not in ("{", "["):
        return _Node(first.start(), first.end(), [])
    items: list[_Item] = []
    while (token := next(tokens))[0] not in ("}", "]"):
        if token[0] == ",":
            items[-1] = items[-1]._replace(comma=token.start())
        elif first[0] == "{":
            next(tokens)
            (key,) = loads(f"{{{token[0]}:0}}")
            items.append(_Item(token.start(), key, _node(tokens, next(tokens)), None))
        else:
            items.append(_Item(token.start(), "", _node(tokens, token), None))
    return _Node(first.start(), token.end(), items)


class _Editor(NamedTuple):
    text: str
    step: str
    newline: str

    def dump(self, value: Any, margin: str) -> str:
        text = json.dumps(value, indent=self.step, ensure_ascii=False)
        text = re.sub(r'\[\n(?:\s*"[^"\s]*",?\n)+\s*\]', lambda m: json.dumps(json.loads(m[0])), text)
        return text.replace("\n", self.newline + margin)

    def margin(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def render(self, node: _Node, old: Any, new: Any) -> str:
        source, margin = self.text[node.start : node.end], self.margin(node.start)
        if old == new and type(old) is type(new):
            return source
        if type(old) is not type(new) or not isinstance(new, dict | list):
            return self.dump(new, margin)
        kept, added = self.match(node, old, new)
        one_line = bool(node.items) and "\n" not in self.text[node.start : node.items[0].start]
        inner = self.margin(node.items[0].start) if node.items and not one_line else margin + self.step
        trailing_comma = bool(node.items) and node.items[-1].comma is not None
        out, position = source[0], node.start + 1
        for index, item in enumerate(node.items):
            gap = self.text[position : item.start]
            end = position = item.value.end
            if item.comma is not None:
                position = item.comma + 1
            between = self.text[end : position - 1]
            if index in kept:
                comma = "," if added or trailing_comma or index < max(kept) else ""
                out += gap + self.text[item.start : item.value.start]
                out += self.render(item.value, *kept[index]) + between + comma
            elif comments := (gap + between).rstrip():
                out += comments + ("" if re.match(r"\r?\n", self.text[position:]) else self.newline)
        tail = self.text[position : node.end - 1]
        if added:
            if one_line and "//" not in tail:
                parts = [f" {label}{json.dumps(value, ensure_ascii=False)}" for label, value in added]
            else:
                parts = [self.newline + inner + label + self.dump(value, inner) for label, value in added]
            out += tail.rstrip() + ",".join(parts) + ("," if trailing_comma else "")
            tail = tail[len(tail.rstrip()) :] if node.items else self.newline + margin
        out += tail
        return (out if out[1:].strip() else source[0]) + source[-1]

    def match(self, node: _Node, old: Any, new: Any) -> tuple[dict[int, Any], list[tuple[str, Any]]]:
        """The items that stay, as index: (old, new), and the new ones as (label, value)."""
        if isinstance(new, dict):
            kept = {i: (old[item.key], new[item.key]) for i, item in enumerate(node.items) if item.key in new}
            return kept, [(f"{self.dump(key, '')}: ", new[key]) for key in new if key not in old]
        kept = {}
        for index, value in enumerate(old):
            rest = new[len(kept) :]
            if rest and (value == rest[0] or rest[0] not in old[index:]):
                kept[index] = (value, rest[0])
        return kept, [("", value) for value in new[len(kept) :]]
