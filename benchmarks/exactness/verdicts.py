"""Runs one project's turns, and holds what the hook did against the oracles and the cold tools."""

import itertools
import random
import tempfile
from collections import Counter
from difflib import SequenceMatcher

from benchmarks.exactness import oracles
from benchmarks.exactness.projects import PROJECTS, cleaned, cold, set_up
from benchmarks.exactness.turns import plan, play


def _changed_lines(old, new):
    changes = SequenceMatcher(None, old.splitlines(), new.splitlines(), autojunk=False).get_opcodes()
    return sum(a2 - a1 + b2 - b1 for tag, a1, a2, b1, b2 in changes if tag != "equal")


def _lines(text):
    return {line.lstrip() for line in text.splitlines()}


def _meaning_faults(project, pairs):
    """For each turn, what the oracles hold against it."""
    texts = [text for turn, got in pairs for edit in got.edits for text in edit]
    readings = oracles.read(
        project.suffix, texts + [t for turn, got in pairs for t in (turn.texts[-1], got.final)]
    )
    # Checking types is slow, and the same tree has the same types.
    fixed = [
        (turn.texts[0], turn.texts[-1], got.final)
        for turn, got in pairs
        if project.fix and readings[got.final] and readings[got.final].tree != readings[turn.texts[-1]].tree
    ]
    names = oracles.names(project.suffix, itertools.chain(*fixed))
    for turn, got in pairs:
        faults = [oracles.layout_fault(given, made, readings) for given, made in got.edits]
        if got.crash:
            faults.append("hook crashed")
        elif not readings[got.final]:
            faults.append("does not compile")
        elif (versions := (turn.texts[0], turn.texts[-1], got.final)) in fixed:
            faults.append(oracles.fix_fault(*map(names.get, versions)))
        else:
            faults.append(oracles.layout_fault(got.edits[-1][1], got.final, readings, bool(project.fix)))
        yield set(filter(None, faults))


def judge(space, project, pairs):
    """The counts, and each failed turn with its faults and the cold tools' text."""
    before = cleaned(space, project, [turn.texts[0] for turn, _ in pairs])
    clean = [before[turn.texts[0]] == turn.texts[0] for turn, _ in pairs]
    last = [got.edits[-1][0] if got.edits else turn.texts[-1] for turn, got in pairs]
    whole = cleaned(
        space, project, [*(turn.texts[-1] for turn, _ in pairs), *itertools.compress(last, clean)]
    )
    # Layout before a fix can leave a trailing comma that stays. Either order of the tools is right.
    unlike = [
        text
        for text, (_, got) in itertools.compress(zip(last, pairs, strict=True), clean)
        if whole[text] != got.final
    ]
    layout_first = cold(
        space, project.suffix, unlike if project.fix else [], project.layout, project.fix, project.layout
    )
    counts, failures = Counter(), []
    for (turn, got), was_clean, given, faults in zip(
        pairs, clean, last, _meaning_faults(project, pairs), strict=True
    ):
        meant, edits = turn.texts[-1], len(turn.texts) - 1
        if was_clean and got.final not in (whole[given], layout_first.get(given)):
            faults.add("unlike the cold tools")
        if not was_clean:
            counts["Lines changed"] += _changed_lines(meant, got.final)
            counts["By whole-file tools"] += _changed_lines(meant, whole[meant])
        untidy = _lines(got.final) - _lines(whole[meant])
        typed = (_lines(new) - _lines(old) for old, new in itertools.pairwise(turn.texts))
        counts["Left unformatted"] += sum(bool(lines & untidy) for lines in typed)
        counts.update(
            {
                "Edits": edits,
                "Of commits": edits * (turn.kind == "commit"),
                "In clean files": edits * was_clean,
            }
        )
        counts.update({"Turns": 1, "Failed turns": int(bool(faults))})
        if faults:
            failures.append((sorted(faults), turn, got, whole[given if was_clean else meant]))
    return counts, failures


def run(name, edits, seed, program, repositories):
    project = PROJECTS[name]
    with tempfile.TemporaryDirectory() as base, set_up(base, project, program) as space:
        turns = plan(space, project, random.Random(f"{name} {seed}"), edits, repositories)
        pairs = [(turn, play(space, f"work/f{n}{project.suffix}", turn)) for n, turn in enumerate(turns)]
        return judge(space, project, pairs)
