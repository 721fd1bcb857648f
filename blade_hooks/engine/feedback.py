"""What the model is told about a file."""

from collections.abc import Sequence

from blade_hooks.engine import scope
from blade_hooks.engine.answer import Finding
from blade_hooks.scope import diff
from blade_hooks.system import text

DIFF_LINES, DIFF_CHARACTERS = 60, 4000
MOST_FINDINGS = 10


def change(name: str, old: bytes, new: bytes) -> str:
    pieces = diff.between(diff.plain(old), diff.plain(new))
    if not pieces:
        return f"blade-hooks changed only the line ends of {name}."
    size = sum(1 + len(piece.old) + len(piece.new) for piece in pieces)
    lines = []
    for (a1, a2, b1, b2), removed, added in pieces if size <= DIFF_LINES else ():
        lines.append(f"@@ -{a1 + (a2 > a1)},{a2 - a1} +{b1 + (b2 > b1)},{b2 - b1} @@\n".encode())
        lines += [*(b"-" + line for line in removed), *(b"+" + line for line in added)]
    shown = b"".join(lines)[:-1].decode(errors="replace")
    if not shown or len(shown) > DIFF_CHARACTERS:
        over = f"The diff is over {DIFF_LINES} lines or {DIFF_CHARACTERS} characters"
        return f"blade-hooks reformatted {name}. {over}: read the file again before you edit it."
    return f"blade-hooks reformatted {name}. Quote the new text in later edits:\n{shown}"


def remaining(name: str, findings: Sequence[Finding], before: bytes | None, final: bytes) -> list[str]:
    """Syntax errors, and the findings on the agent's lines, numbered as the file now stands."""
    spans = scope.edited_spans(before, final) if before else None
    shifts = {seen: diff.compare(seen, final) for seen in {finding.text for finding in findings}}
    lines: dict[object, str] = {}  # one syntax error is enough: the others follow from it
    for finding in findings:
        line = diff.moved(finding.line - 1, shifts[finding.text])
        if finding.fatal or spans is None or scope.touches(line, line + 1, spans):
            label = "syntax error" if finding.fatal else finding.code
            said = text.one_line(finding.message.partition("\n")[0][:200])
            said = f"{name}:{line + 1}: {label and label + ': '}{said} ({finding.tool})"
            lines.setdefault(None if finding.fatal else (line, label), said)
    listed = list(lines.values())
    more = len(listed) - MOST_FINDINGS
    return listed[:MOST_FINDINGS] + ([f"{name}: {more} more findings"] if more > 0 else [])
