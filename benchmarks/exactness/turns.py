"""What an agent means to do in each turn, and how that is played through the hook."""

import itertools
from difflib import SequenceMatcher
from typing import NamedTuple

from benchmarks.exactness import oracles
from benchmarks.exactness.projects import cleaned, cold
from tests import corpus

INDENTS = {"tabs": "\t", "two spaces": "  ", "eight spaces": " " * 8}
NOT_ALLOWED = {(".yaml", "tabs"), (".md", "eight spaces")}
STATES = ["clean", "as written", "tabs", "clean", "laid out", "two spaces", "eight spaces"]


class Turn(NamedTuple):
    kind: str  # "single", "story", "commit", or "several" seeded edits where there is no commit.
    state: str
    texts: list  # The file before the turn, and after each edit if no hook ran.


class Played(NamedTuple):
    edits: list  # For each edit, the text that the agent left and the text that the hook made of it.
    final: str
    crash: str = ""


def _split(rng, old, new, suffix):
    """The texts on the way from old to new, with the hunks in a shuffled order and typed with little care."""
    old, new = old.splitlines(keepends=True), new.splitlines(keepends=True)
    parts, hunks = [], []
    for tag, a1, a2, b1, b2 in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            careless = suffix in (".py", ".ts", ".go", ".json")
            typed = [corpus.mess(rng, one) if careless and rng.random() < 0.3 else one for one in new[b1:b2]]
            hunks.append((len(parts), "".join(typed)))
        parts.append("".join(old[a1:a2]))
    texts = ["".join(parts)]
    for index, text in rng.sample(hunks, len(hunks)):
        parts[index] = text
        texts.append("".join(parts))
    return texts


def _in_states(space, project, wanted):
    """For each pair of a state and a text, the text in that state."""
    clean = cleaned(space, project, [text for state, text in wanted if state == "clean"])
    laid_out = cold(
        space, project.suffix, [text for state, text in wanted if state == "laid out"], project.layout
    )
    made = {"clean": clean.get, "laid out": laid_out.get, "as written": str}
    return {
        (state, text): made[state](text)
        if state in made
        else corpus.reindent(text, INDENTS[state], project.suffix)
        for state, text in wanted
    }


def plan(space, project, rng, edits, repositories):
    """Turns with at least this many edits. They depend on the seed and the tools, never on the hook."""
    suffix, turns = project.suffix, []
    sources, commits = corpus.sources(suffix), corpus.commits(repositories, suffix)
    sources = rng.sample(sources, min(len(sources), 100))
    states = [
        one for one in STATES if (suffix, one) not in NOT_ALLOWED and (project.fix or one != "laid out")
    ]
    kinds = ["single", "commit", "commit", "story" if suffix in corpus.STORIES else "single", "single"]
    numbers, states = itertools.count(), itertools.cycle(rng.sample(states, len(states)))
    while (missing := edits - sum(len(turn.texts) - 1 for turn in turns)) > 0:
        drafts = []
        for number in itertools.islice(numbers, missing * 2 // 3 + 2):
            kind, story = rng.choice(kinds), None
            if kind == "commit" and commits:
                texts = corpus.versions(*rng.choice(commits))
            else:
                texts = [rng.choice(sources)]
            if texts and all(map(corpus.is_plain, texts)):
                if kind == "story":
                    story = rng.choice(corpus.STORIES[suffix])
                    texts = [corpus.prepare(texts[0], suffix, story)]
                drafts.append((number, kind, next(states), story, texts))
        stated = _in_states(
            space, project, [(state, text) for *_, state, _, texts in drafts for text in texts]
        )
        readings = oracles.read(suffix, stated.values())
        made = []
        for number, kind, state, story, originals in drafts:
            texts = [stated[state, text] for text in originals]
            if not all(map(readings.get, texts)):
                continue
            if story:
                texts = corpus.tell(rng, texts[0], suffix, story)
            elif len(texts) == 2:
                texts = _split(rng, *texts, suffix)
            else:
                kind = "several" if kind == "commit" else kind
                for extra in range(3 if kind == "several" else 1):
                    texts.append(corpus.EDITS[suffix](rng, texts[-1], number * 10 + extra))
            if 1 < len(texts) <= 9 and all(one != other for one, other in itertools.pairwise(texts)):
                made.append(Turn(kind, state, texts))
        readings = oracles.read(suffix, [turn.texts[-1] for turn in made])
        for turn in made:
            if missing > 0 and readings[turn.texts[-1]]:
                turns.append(turn)
                missing -= len(turn.texts) - 1
    return turns


def _shared(a, b):
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False))))


def _strings(old, new):
    """The old and new string of an Edit call: the lines that differ, with enough others to be unique."""
    a, b = old.splitlines(keepends=True), new.splitlines(keepends=True)
    head = _shared(a, b)
    tail = _shared(a[head:][::-1], b[head:][::-1])
    while True:
        head, tail = max(head - 1, 0), max(tail - 1, 0)
        if old.count(found := "".join(a[head : len(a) - tail])) == 1:
            return found, "".join(b[head : len(b) - tail])


def play(space, name, turn):
    """If the hook has changed the lines that an Edit looks for, the agent writes the whole file as it meant it."""
    path, edits, crash = space.put(name, turn.texts[0]), [], ""
    try:
        for last, meant in itertools.pairwise(turn.texts):
            before, (old, new) = space.read(name), _strings(last, meant)
            if before.count(old) == 1:
                tool, given, call = "Edit", before.replace(old, new), {"old_string": old, "new_string": new}
            else:
                tool, given, call = "Write", meant, {"content": meant}
            space.send(event := space.payload("PreToolUse", tool, file_path=str(path), **call))
            space.put(name, given)
            space.send(event | {"hook_event_name": "PostToolUse", "tool_response": {"originalFile": before}})
            edits.append((given, space.read(name)))
        space.stop()
    except AssertionError as error:
        crash = f"{error!r}"
    final = space.read(name)
    path.unlink()
    return Played(edits, final, crash)
