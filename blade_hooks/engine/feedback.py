"""What the model is told about a file."""

from collections.abc import Sequence
from pathlib import Path

from blade_hooks.model import FileEdit
from blade_hooks.results import Case, RuleResult
from blade_hooks.scope import diff, lines, meaning, notebook
from blade_hooks.system import text

DIFF_LINES, DIFF_CHARACTERS = 60, 4000
MOST_FINDINGS = 10


def unified(old: bytes, new: bytes) -> bytes:
    """The lines that differ, as in `diff -U0`."""
    rows = []
    for (a1, a2, b1, b2), removed, added in diff.between(diff.plain(old), diff.plain(new)):
        rows.append(f"@@ -{a1 + (a2 > a1)},{a2 - a1} +{b1 + (b2 > b1)},{b2 - b1} @@\n".encode())
        rows += [*(b"-" + line for line in removed), *(b"+" + line for line in added)]
    return b"".join(rows)


def change(name: str, old: bytes, new: bytes, fixed: bool) -> str:
    verb, shown = "fixed" if fixed else "reformatted", unified(old, new)[:-1].decode(errors="replace")
    if not shown:
        return f"blade-hooks changed only the line ends of {name}."
    if shown.count("\n") >= DIFF_LINES or len(shown) > DIFF_CHARACTERS:
        over = f"The diff is over {DIFF_LINES} lines or {DIFF_CHARACTERS} characters"
        what = f": {fix(old, new)}" if fixed else ""
        return f"blade-hooks {verb} {name}{what}. {over}: read the file again before you edit it."
    shown = notebook.shown(shown) if notebook.is_one(Path(name)) else shown
    return f"blade-hooks {verb} {name}. Quote the new text in later edits:\n{shown}"


def fix(old: bytes, new: bytes) -> str:
    """What fixes have done to a text, on one line."""

    def quoted(rows: Sequence[bytes]) -> str:
        words = " ".join(b" ".join(rows).decode(errors="replace").split())
        return words and (f"`{words[:80]}…`" if len(words) > 80 else f"`{words}`")

    pieces = diff.between(diff.plain(old), diff.plain(new))
    worded = [one for one in pieces if meaning.word_changes(b"".join(one.old), b"".join(one.new))]
    pairs = [pair for one in worded or pieces if any(pair := (quoted(one.old), quoted(one.new)))]
    if not meaning.word_changes(old, new) and not all(map(all, pairs)):
        return f"moved {max(pairs[0])}"
    said = [
        f"changed {was} to {now}" if was and now else f"removed {was}" if was else f"added {now}"
        for was, now in pairs
    ]
    if len(said) > 3:
        said[3:] = [f"and {len(said) - 3} more"]
    return ", ".join(said) or "changed blank lines"


def findings(name: str, edit: FileEdit, final: bytes, results: Sequence[RuleResult]) -> list[str]:
    """Syntax errors, and the findings that the edit has caused, numbered as the file now stands."""
    found = [(one, result) for result in results for one in result.findings]
    spans = lines.edited(edit.before, final) if edit.before and found else None
    shifts = {seen: diff.compare(seen, final) for seen in {one.text for one, _ in found}}
    fixed = {seen: [h[:2] for h in shifts[seen]] for seen in shifts if meaning.word_changes(seen, final)}
    rows: dict[object, str] = {}  # one syntax error is enough: the others follow from it
    for finding, result in found:
        if lines.touches(finding.line - 1, finding.line, fixed.get(finding.text, ())):
            continue  # a later fix has changed the line, and may have settled it
        line, fatal = diff.moved(finding.line - 1, shifts[finding.text]), result.case is Case.SYNTAX_ERROR
        on_its_lines = spans is None or lines.touches(line, line + 1, spans)
        if fatal or (on_its_lines if finding.new is None else finding.new):
            label = "syntax error" if fatal else finding.code
            said = text.one_line(finding.message.partition("\n")[0][:200])
            waits = finding.fix and result.waiting and edit.baseline is not None and not edit.finished
            later = "; it can fix this when you finish" if waits else ""
            where = notebook.place(final, line + 1) if notebook.is_one(Path(name)) else line + 1
            said = f"{name}:{where}: {label and label + ': '}{said} ({finding.tool}{later})"
            rows.setdefault(None if fatal else (line, label), said)
    listed = list(rows.values())
    more = len(listed) - MOST_FINDINGS
    return listed[:MOST_FINDINGS] + ([f"{name}: {more} more findings"] if more > 0 else [])
