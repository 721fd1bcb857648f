"""Whether two texts mean the same, judged without the formatter that made one from the other."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Callable
from itertools import groupby

from blade_hooks.scope import diff

_WORD = re.compile(rb"""[a-z\x80-\xff]+|(?<![\w$\\])[$_]+(?![\w$({'"])""")  # $ and _ are names too
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha() and chr(byte) not in "$_")
_DEFINITION = re.compile(rb"\n\n(?=def |class |@)")
_PARSED = "blade-hooks-text"
warnings.filterwarnings("ignore", module=_PARSED)  # Python warns of bad escapes in what it parses


def word_changes(old: bytes, new: bytes) -> set[tuple[bytes, int]]:
    """Each word that the new text has more or less often than the old, and by how much."""
    head, tail = diff.common_ends(old, new)
    a, b = (Counter(_WORD.findall(diff.plain(t[head : len(t) - tail]).lower())) for t in (old, new))
    return {(word, b[word] - a[word]) for word in a.keys() | b.keys() if a[word] != b[word]}


def is_layout(suffix: str, old: bytes, new: bytes) -> bool:
    """Whether a formatter only laid the text out. One with a plugin may also drop or add an import."""
    head, tail = diff.common_ends(old, new)
    a, b = (diff.plain(t[head : len(t) - tail]).translate(None, _NOT_LETTERS).lower() for t in (old, new))
    verdict = a == b or same(suffix, old, new)
    return not word_changes(old, new) if verdict is None else verdict


def same(suffix: str, old: bytes, new: bytes) -> bool | None:
    """Whether the language's own parser reads both alike. None if we have none that reads the old text."""
    return PARSERS[suffix](old, new) if suffix in PARSERS else None


def _alike(old: Callable[[], object], new: Callable[[], object]) -> bool | None:
    verdict = None
    try:
        wanted, verdict = old(), False
        return new() == wanted
    except Exception:  # each parser has errors of its own, and any of them means "does not parse"
        return verdict


def _python(old: bytes, new: bytes) -> bool | None:
    """To save time, only the definitions around the difference are parsed, if they parse on their own."""
    head, tail = diff.common_ends(old, new)
    start = max((found.end() for found in _DEFINITION.finditer(old, 0, head)), default=0)
    rest = len(old) - after.end() if (after := _DEFINITION.search(old, len(old) - tail)) else 0

    def compare(start: int, rest: int) -> bool | None:
        def tree(text: bytes) -> object:
            differing = range(*(text.count(b"\n", start, at) + 1 for at in (head, len(text) - tail + 1)))
            return _shape(ast.parse(text[start : len(text) - rest], _PARSED), differing)

        return _alike(lambda: tree(old), lambda: tree(new))

    return compare(0, 0) if (verdict := compare(start, rest)) is None else verdict


def _shape(node: object, differing: range) -> object:
    """A syntax tree without what formatters may change: docstrings' layout and the order of imports."""
    if isinstance(node, list):
        runs = groupby(node, lambda one: isinstance(one, ast.Import | ast.ImportFrom))
        return [_bound([*run]) if imports else [_shape(n, differing) for n in run] for imports, run in runs]
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.stmt):
        first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
        if first > differing.stop or (node.end_lineno or first) < differing.start:
            return type(node)  # its text is the same on both sides, so only its place in the tree matters
        if isinstance(node, ast.Expr) and isinstance(text := getattr(node.value, "value", None), str):
            import inspect  # slow to load, and few edits are near a docstring

            return [line.rstrip() for line in inspect.cleandoc(text).strip().splitlines()]
    return type(node), [_shape(value, differing) for name, value in ast.iter_fields(node) if name != "kind"]


def _bound(imports: list[ast.Import | ast.ImportFrom]) -> object:
    """What adjacent imports load, and which one each name ends up with. Beside `*`, their order counts."""
    rows = [
        (alias.asname or alias.name, getattr(one, "level", 0), getattr(one, "module", ""), alias.name)
        for one in imports
        for alias in one.names
    ]
    return rows if any(row[0] == "*" for row in rows) else (set(rows), {row[0]: row for row in rows})


def _data(load: Callable[[bytes], object]) -> Callable[[bytes, bytes], bool | None]:
    return lambda old, new: _alike(lambda: load(old), lambda: load(new))


def _yaml(text: bytes) -> object:
    """Its events, so that tags which only the project knows do no harm."""
    import yaml

    events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    keys = ("value", "anchor", "tag", "implicit")
    return [(type(event), *(getattr(event, key, None) for key in keys)) for event in events]


def _markdown(old: bytes, new: bytes) -> bool | None:
    from markdown_it import MarkdownIt

    pages = [MarkdownIt().enable("table").render(diff.plain(t).decode(errors="replace")) for t in (old, new)]
    a, b = (re.split(r"(?s)(<pre><code[^>]*>.*?</code>)", page) for page in pages)
    if [prose.split() for prose in a[::2]] != [prose.split() for prose in b[::2]]:
        return False
    return a[1::2] == b[1::2] or None  # a formatter also lays out the code in fences, which we cannot judge


PARSERS = {
    **dict.fromkeys((".py", ".pyi"), _python),
    **dict.fromkeys((".yaml", ".yml"), _data(_yaml)),
    **dict.fromkeys((".md", ".markdown"), _markdown),
    ".json": _data(lambda text: json.loads(text, object_pairs_hook=tuple)),
}
