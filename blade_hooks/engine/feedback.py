"""What the model is told about a file."""

from collections.abc import Sequence

from blade_hooks.model import FileEdit
from blade_hooks.results import Case, RuleResult
from blade_hooks.scope import diff, lines, meaning
from blade_hooks.system import text

DIFF_LINES, DIFF_CHARACTERS = 60, 4000
MOST_FINDINGS = 10


def change(name: str, edit: FileEdit, new: bytes) -> str:
    verb = "fixed" if edit.finished else "reformatted"
    pieces = diff.between(diff.plain(edit.text), diff.plain(new))
    if not pieces:
        return f"blade-hooks changed only the line ends of {name}."
    size = sum(1 + len(piece.old) + len(piece.new) for piece in pieces)
    rows = []
    for (a1, a2, b1, b2), removed, added in pieces if size <= DIFF_LINES else ():
        rows.append(f"@@ -{a1 + (a2 > a1)},{a2 - a1} +{b1 + (b2 > b1)},{b2 - b1} @@\n".encode())
        rows += [*(b"-" + line for line in removed), *(b"+" + line for line in added)]
    shown = b"".join(rows)[:-1].decode(errors="replace")
    if not shown or len(shown) > DIFF_CHARACTERS:
        over = f"The diff is over {DIFF_LINES} lines or {DIFF_CHARACTERS} characters"
        return f"blade-hooks {verb} {name}. {over}: read the file again before you edit it."
    return f"blade-hooks {verb} {name}. Quote the new text in later edits:\n{shown}"


def findings(name: str, edit: FileEdit, final: bytes, results: Sequence[RuleResult]) -> list[str]:
    """Syntax errors, and the findings on the agent's lines, numbered as the file now stands."""
    found = [(one, result) for result in results for one in result.findings]
    spans = lines.edited(edit.before, final) if edit.before and found else None
    shifts = {seen: diff.compare(seen, final) for seen in {one.text for one, _ in found}}
    fixed = {seen: [h[:2] for h in shifts[seen]] for seen in shifts if meaning.word_changes(seen, final)}
    rows: dict[object, str] = {}  # one syntax error is enough: the others follow from it
    for finding, result in found:
        if lines.touches(finding.line - 1, finding.line, fixed.get(finding.text, ())):
            continue  # a later fix has changed the line, and may have settled it
        line, fatal = diff.moved(finding.line - 1, shifts[finding.text]), result.case is Case.SYNTAX_ERROR
        if fatal or spans is None or lines.touches(line, line + 1, spans):
            label = "syntax error" if fatal else finding.code
            said = text.one_line(finding.message.partition("\n")[0][:200])
            waits = finding.fix and result.waiting and edit.baseline is not None and not edit.finished
            later = "; it can fix this when you finish" if waits else ""
            said = f"{name}:{line + 1}: {label and label + ': '}{said} ({finding.tool}{later})"
            rows.setdefault(None if fatal else (line, label), said)
    listed = list(rows.values())
    more = len(listed) - MOST_FINDINGS
    return listed[:MOST_FINDINGS] + ([f"{name}: {more} more findings"] if more > 0 else [])
