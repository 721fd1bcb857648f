"""What a text means, according to parsers and checkers that are neither a formatter nor blade-hooks."""

import ast
import io
import itertools
import json
import re
import subprocess
import sys
import tempfile
import tokenize
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import yaml
from markdown_it import MarkdownIt
from pyflakes import checker, messages

HERE = Path(__file__).parent
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Reading(NamedTuple):
    tree: object
    comments: list
    families: list  # For each block or literal: its own offset in the text, then those of its children.


class Names(NamedTuple):
    errors: list  # Undefined names and type errors.
    unused: list
    imported: list


def _ask(argv, texts):
    done = subprocess.run(argv, input=json.dumps(texts), capture_output=True, text=True, cwd=HERE)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def _is_import(node):
    return isinstance(node, ast.Import | ast.ImportFrom)


def _python_shape(node):
    """Leaves out the order of adjacent imports, a docstring's white space, `u` prefixes and `del (…)`."""
    match node:
        case list():
            shapes = []
            for imports, run in itertools.groupby(node, _is_import):
                if imports:
                    origins = ((getattr(one, "level", 0), getattr(one, "module", ""), one) for one in run)
                    shapes.append({(*at, n.name, n.asname) for *at, one in origins for n in one.names})
                else:
                    shapes += map(_python_shape, run)
            return shapes
        case ast.Expr(ast.Constant(str(text))):
            return ["docstring", *text.split()]
        case ast.Constant(value):
            return repr(value)
        case ast.Delete([ast.Tuple(targets)]):
            return _python_shape(ast.Delete(targets))
        case ast.AST():
            return [type(node).__name__, *(_python_shape(value) for _, value in ast.iter_fields(node))]
    return node


def _python(text):
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
        compile(text, "text", "exec", dont_inherit=True)
    starts = [0, *(found.end() for found in re.finditer("\n", text))]

    def place(node):
        start = starts[node.lineno - 1]
        return start + len(text[start : start + node.col_offset].encode()[: node.col_offset].decode())

    # Python itself refuses statements that are not level, which leaves the items of literals.
    families = [
        [place(node), *map(place, filter(None, node.keys if isinstance(node, ast.Dict) else node.elts))]
        for node in ast.walk(tree)
        if isinstance(node, ast.Dict | ast.List | ast.Set)
    ]
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    comments = [token.string for token in tokens if token.type == tokenize.COMMENT]
    return Reading(_python_shape(tree), comments, families)


def _json(text):
    tree, families, stack, last = json.loads(text, object_pairs_hook=tuple), [], [], ""
    for token in re.finditer(r'"(?:\\.|[^"\\])*"|\S', text):
        if token[0] in "]}":
            families.append(stack.pop())
        elif last in ("[", "{", ","):
            stack[-1].append(token.start())
        if (last := token[0]) in "[{":
            stack.append([token.start()])
    return Reading(repr(tree), [], families)


def _yaml(text):
    def shape(node):
        if isinstance(node, list | tuple):
            return [shape(one) for one in node]
        return node if isinstance(node, str) else [node.tag, shape(node.value)]

    # The scanner skips comments, so they are what lies between its tokens.
    pairs = itertools.pairwise(yaml.scan(text))
    between = "\n".join(text[one.end_mark.index : other.start_mark.index] for one, other in pairs)
    return Reading(shape(list(yaml.compose_all(text))), [between], [])


def _markdown(text):
    def shape(token):
        content = token.content
        if token.type == "inline":
            return [shape(child) for child in token.children if child.type != "text" or child.content]
        if token.type == "fence" and token.info.strip():
            # prettier also formats code in a language that it knows.
            content = re.findall(r"\w+", content.lower())
        elif token.type == "fence":
            content = content or "\n"  # prettier puts a blank line in an empty block.
        elif token.type in ("text", "html_block", "html_inline"):
            content = re.sub(r"\s+", " ", content)
        info = token.info.strip() if token.type == "fence" else ""
        return [token.type, token.tag, token.attrs, info, content]

    found, front = {}, re.match(r"(?s)(?:---\n(.*?\n)---\n)?(.*)", text)
    tree = [_yaml(front[1] or "").tree, *map(shape, MARKDOWN.parse(front[2], found))]
    return Reading([tree, {name: link["href"] for name, link in found.get("references", {}).items()}], [], [])


def read(suffix, texts):
    """A Reading for each text, or None if it does not parse."""
    texts = list(dict.fromkeys(texts))
    if argv := {".ts": ["node", "read_typescript.cjs"], ".go": ["go", "run", "read_go.go"]}.get(suffix):
        return {text: one and Reading(**one) for text, one in zip(texts, _ask(argv, texts), strict=True)}
    reader = {".py": _python, ".json": _json, ".yaml": _yaml, ".md": _markdown}[suffix]
    readings = {}
    for text in texts:
        try:
            readings[text] = reader(text)
        except (SyntaxError, ValueError, yaml.YAMLError):
            readings[text] = None
    return readings


def _level(text, family):
    """Whether the children that start a line share one margin, which is not left of their parent's."""
    parent, *children = (text[text.rfind("\n", 0, place) + 1 : place] for place in family)
    margins = {one for one in children if not one.strip()}
    return len(margins) < 2 and all(one.startswith(re.match(r"\s*", parent)[0]) for one in margins)


def layout_fault(given, made, readings, linted=False):
    """How `made` is more than another layout of `given`, if it is. A linter may drop its own directives."""
    old, new = readings[given], readings[made]
    if not old:
        return None
    if not new:
        return "does not compile"
    if old.tree != new.tree:
        return "tree changed"
    comments = (
        [one for one in side.comments if not (linted and re.search("noqa|eslint-disable", one))]
        for side in (old, new)
    )
    old_words, new_words = (Counter(re.findall(r"\w+", " ".join(side))) for side in comments)
    if old_words != new_words:
        return "comment lost or doubled"
    pairs = zip(old.families, new.families, strict=True)
    if any(_level(given, one) and not _level(made, other) for one, other in pairs):
        return "not level"
    return None


def _mypy(texts):
    """The codes of each text's errors. Whatever it imports, but for the standard library, has the type Any."""
    with tempfile.TemporaryDirectory() as folder:
        # Relative imports need packages above the file.
        package = Path(folder)
        for name in "abcde":
            (package := package / name).mkdir()
            (package / "__init__.py").touch()
        for number, text in enumerate(texts):
            (package / f"text{number}.py").write_text(text)
        flags = ["--no-site-packages", "--ignore-missing-imports", "--check-untyped-defs", "--output=json"]
        argv = [sys.executable, "-m", "mypy", *flags, "--cache-dir", HERE.parent.parent / ".mypy_cache/texts"]
        done = subprocess.run([*argv, "a"], cwd=folder, capture_output=True, text=True)
    assert done.returncode < 2, done.stdout[-2000:] + done.stderr
    codes = [[] for _ in texts]
    for error in map(json.loads, done.stdout.strip().splitlines()):
        if error["severity"] == "error":
            codes[int(Path(error["file"]).stem.removeprefix("text"))].append(f"mypy {error['code']}")
    return codes


def _python_names(text, type_errors):
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
        found = checker.Checker(tree).messages

    def named(*kinds):
        return [re.split("[. ]", one.message_args[0])[-1] for one in found if isinstance(one, kinds)]

    undefined = named(messages.UndefinedName, messages.UndefinedLocal, messages.UndefinedExport)
    return Names(
        [f"undefined {name}" for name in undefined] + type_errors,
        named(messages.UnusedImport, messages.UnusedVariable),
        [(one.asname or one.name).split(".")[-1] for one in ast.walk(tree) if isinstance(one, ast.alias)],
    )


def names(suffix, texts):
    """Names for each Python or TypeScript text. They must all parse."""
    if not (texts := list(dict.fromkeys(texts))):
        return {}
    if suffix == ".ts":
        found = [Names(**one) for one in _ask(["node", "read_typescript.cjs", "names"], texts)]
    else:
        found = map(_python_names, texts, _mypy(texts))
    return dict(zip(texts, found, strict=True))


def fix_fault(before, meant, made):
    """What fixes broke, from the Names of the file before the turn, as the agent meant it, and after."""
    if Counter(made.errors) - Counter(meant.errors):
        return "new undefined name or type error"
    if set(before.unused) & set(meant.unused) - {*made.unused, *made.imported}:
        return "old unused name removed"
    return None
