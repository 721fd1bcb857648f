"""A Jupyter notebook as the code of its cells. Outputs and metadata are never rewritten."""

import json
import re
from pathlib import Path
from typing import Any

from blade_hooks.model import FileEdit
from blade_hooks.results import Finding
from blade_hooks.system.jsonfile import TOKEN

# This line starts each cell. As a statement it keeps one cell's changes apart from the next one's.
_MARK = "blade_hooks_cell\n"


def is_one(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def _sources(text: bytes) -> list[str] | None:
    """Each cell's code. Other cells count as empty, so that cells keep their numbers."""
    try:
        cells = json.loads(text)["cells"]
        found = ["".join(cell["source"]) if cell["cell_type"] == "code" else "" for cell in cells]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return None if any(_MARK.strip() in one for one in found) else found


def code(text: bytes) -> bytes | None:
    """None if the text is no notebook."""
    if (sources := _sources(text)) is None:
        return None
    return "".join(f"{_MARK}{one}\n" for one in sources).encode(errors="surrogatepass")


def _cells(code: bytes) -> list[str]:
    parts = re.split(f"(?m)^{_MARK}", code.decode(errors="surrogatepass"))[1:]
    return [part.removesuffix("\n") for part in parts]


def as_code(edit: FileEdit) -> FileEdit | None:
    """The edit as one to a Python file. If an earlier text cannot be read, no line counts as the agent's."""
    if not (now := code(edit.text)):
        return None
    before = edit.before.strip() and (now if (old := code(edit.before)) is None else old)
    return FileEdit(
        edit.path.with_suffix(".py"), now, before, edit.baseline and code(edit.baseline), edit.finished
    )


def around(code: bytes, model: bytes) -> bytes:
    """A notebook for a tool: these cells, with the kernel of `model` and no outputs."""
    blank: dict[str, Any] = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    cells = [blank | {"id": f"c{n}", "source": one.splitlines(True)} for n, one in enumerate(_cells(code))]
    return json.dumps(json.loads(model) | {"cells": cells}, indent=1).encode()


def placed(finding: Finding) -> Finding:
    """A finding in a notebook, as one in its code."""
    seen = code(finding.text) or b""
    earlier = sum(one.count("\n") + 2 for one in _cells(seen)[: max(0, finding.cell - 1)])
    return finding._replace(line=earlier + 1 + finding.line, text=seen, fix=(), cell=0, column=0)


def place(code: bytes, line: int) -> str:
    """A line of the code, from 1, as people name it."""
    marks = [n for n, one in enumerate(code.split(b"\n")[:line], 1) if one == _MARK.strip().encode()]
    return f"cell {len(marks)}:{line - max(marks, default=0)}"


def shown(diff: str) -> str:
    """A diff of the code, without line numbers, which mean nothing in the notebook."""
    return re.sub(r"(?m)^@@ .* @@$", "@@", diff)


def with_code(text: bytes, code: bytes) -> bytes:
    """The notebook with new code. Only the sources that differ are written, each in its old form."""
    old, new, whole = _sources(text) or [], _cells(code), text.decode(errors="surrogateescape")
    spans = _source_spans(whole) if old != new and len(old) == len(new) else []
    for (start, end), was, source in reversed(list(zip(spans, old, new, strict=False))):
        if was and was != source:
            whole = whole[:start] + _spelled(source, whole[start:end]) + whole[end:]
    return whole.encode(errors="surrogateescape")


def _source_spans(whole: str) -> list[tuple[int, int]]:
    spans, trail, key, start = [], list[str](), "", 0  # `trail` holds the key of each open bracket
    tokens = [token for token in TOKEN.finditer(whole) if not token["blank"]]
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        key = before[0] if token[0] == ":" else key
        if token[0] in ("{", "["):
            trail.append(key if before[0] == ":" else "")
            start = token.start()
        elif token[0] in ("}", "]") and trail:
            if trail == ['"cells"', "", '"source"']:
                spans.append((start, token.end()))
            trail.pop()
        elif token[0] == ":" and key == '"source"' and trail == ['"cells"', ""] and after[0] != "[":
            spans.append(after.span())
    return spans


def _spelled(source: str, old: str) -> str:
    escaped = old.isascii() and "\\u" in old
    if not old.startswith("["):
        return json.dumps(source, ensure_ascii=escaped)
    gap, last = old[1 : len(old) - len(old[1:].lstrip())], old[len(old[:-1].rstrip()) : -1]
    rows = [gap + json.dumps(line, ensure_ascii=escaped) for line in re.findall(r".*\n|.+", source)]
    return f"[{','.join(rows)}{last}]" if rows else "[]"
