"""Real code that is installed anyway, and seeded edits to it of the kinds that agents make."""

import ast
import functools
import itertools
import re
import subprocess
import sysconfig
import textwrap
from collections import Counter
from pathlib import Path

from tests.space import NODE_MODULES

LARGEST = 12_000


def python_files():
    """The standard library, which black has never formatted."""
    library = Path(sysconfig.get_path("stdlib"))
    packages = (
        "asyncio",
        "email",
        "http",
        "importlib",
        "logging",
        "multiprocessing",
        "unittest",
        "urllib",
        "xml",
    )
    found = [*library.glob("*.py"), *(path for name in packages for path in (library / name).glob("*.py"))]
    return sorted(path for path in found if path.read_bytes().isascii() and path.stat().st_size > 1000)


def typescript_files(package):
    """xterm.js is formatted by hand. RxJS uses prettier with other options, so little of it changes."""
    found = (NODE_MODULES / {"xterm": "@xterm/xterm"}.get(package, package) / "src").rglob("*.ts")
    return sorted(path for path in found if path.stat().st_size > 1500 and not path.name.endswith(".d.ts"))


def is_plain(text):
    """Small, written by a person, and with nothing that tells a tool to keep away."""
    special = r"(?i)generated|do not edit|lockfileVersion|isort: ?skip_file|[\r\f\ufeff\ufffd]|(?m:^.{400})"
    return 200 < len(text) < LARGEST and text.endswith("\n") and not re.search(special, text)


@functools.cache
def sources(suffix):
    """Plain texts in one language."""
    packages = Path(sysconfig.get_path("purelib"))
    if suffix == ".py":
        typed = ("_pytest", "aiohttp", "black", "build", "click", "isort", "markdown_it", "packaging")
        paths = [*python_files(), *(path for name in typed for path in (packages / name).rglob("*.py"))]
    elif suffix == ".ts":
        paths = [*typescript_files("xterm"), *typescript_files("rxjs")]
    else:
        go = Path(subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()) / "src"
        folders = (
            [go / "encoding", go / "net", go / "text"] if suffix == ".go" else [go, NODE_MODULES, packages]
        )
        pattern = "*.y*ml" if suffix == ".yaml" else f"*{suffix}"
        paths = [path for folder in folders for path in folder.rglob(pattern) if path.is_file()]
    texts = (path.read_bytes().decode(errors="replace") for path in paths if path.stat().st_size < LARGEST)
    return sorted(set(filter(is_plain, texts)))


def commits(repositories, suffix):
    """Each change to a file in the last 1,000 commits: the repository, and the file's old and new blob."""
    found = []
    for repository in repositories:
        log = ["git", "-C", repository, "log", "-1000", "--raw", "--no-abbrev", "--no-renames", "--format="]
        said = subprocess.run(log, capture_output=True, text=True, errors="replace").stdout
        ending = r"\.ya?ml" if suffix == ".yaml" else re.escape(suffix)
        found += [(repository, *blobs) for blobs in re.findall(rf"(?m) (\w+) (\w+) M\t.*{ending}$", said)]
    return found


def versions(repository, *blobs):
    """The blobs' texts. One that the repository lacks is empty, and so is not plain."""
    argv = ["git", "-C", repository, "cat-file", "blob"]
    return [
        subprocess.run([*argv, one], capture_output=True).stdout.decode(errors="replace") for one in blobs
    ]


def _margin(line):
    return re.match(r"[ \t]*", line)[0]


def reindent(text, indent, suffix):
    """With `indent` for each level. That may change a string or break the text, so parse the result."""
    lines = text.splitlines(keepends=True)
    widths = [len(_margin(line).expandtabs(4)) for line in lines]
    steps = Counter(b - a for a, b in itertools.pairwise(widths) if b > a + 1)
    step = steps.most_common(1)[0][0] if steps else 4
    text = "".join(
        indent * (width // step) + " " * (width % step) + line.lstrip(" \t")
        for line, width in zip(lines, widths, strict=True)
    )
    # In YAML a list's dash is part of the margin of what follows it.
    return re.sub(r"(?m)^( *-) ", rf"\1{indent[1:]}", text) if suffix == ".yaml" else text


def mess(rng, line):
    tricks = [(", ", ","), (" = ", "="), ("(", "( "), (")", " )"), (" + ", "+"), (" == ", "==")]
    body = line.lstrip()
    if re.search(r"""["'`#/]""", body):
        return line.rstrip("\n") + "  \n"
    for old, new in rng.sample(tricks, 3):
        body = body.replace(old, new)
    return line[: len(line) - len(line.lstrip())] + body.rstrip("\n") + " \n"


def edit_python(rng, text, number, kinds=None):
    """The text after one edit, which still parses. `number` makes it unlike any other."""
    lines, tree = text.splitlines(keepends=True), ast.parse(text)
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    if not statements:
        return f"{text}value_{number}=1\n"
    inner = "\t" if "\n\t" in text else "    "
    while True:
        node = rng.choice(statements)
        start = min([node.lineno, *(one.lineno for one in getattr(node, "decorator_list", ()))]) - 1
        margin, new = lines[start][: node.col_offset], list(lines)
        if margin.strip() or lines[start].lstrip().startswith("elif"):
            continue
        arguments = ", ".join(f"argument_{n}={number}" for n in range(rng.randint(1, 9)))
        additions = {
            "statement": [f"value_{number} = {{'a':{number},  'b':[1,2]}}"],
            "call": [f"call_{number}( {arguments}, *rest)"],
            "function": [f"def added_{number}(a,b = 1):", f"{inner}'''Doc. '''", f"{inner}return a+b"],
            "class": ["@decorated", f"class Added{number} : pass"],
            "stub": ["@overload", f"def stub_{number}(a): ...", "@overload", f"def stub_{number}(a, b): ..."],
            "comment": ["", "", "", f"#note {number}"],
            "string": [f"'text {number}'"],
            "feature": [rng.choice(["f'{a}'", "(a:=1)", "1_000", "print(*a,)"]) + f" # {number}"],
            "local import": [f"import module_{number}"],
        }
        kind = rng.choice(
            kinds or [*additions, "change", "change", "change", "delete", "import", "several", "end"]
        )
        if kind in additions:
            new[start:start] = [f"{margin}{line}\n" if line else "\n" for line in additions[kind]]
        elif kind == "delete" and node.end_lineno - start < 15:
            del new[start : node.end_lineno]
        elif kind == "import":
            at = max(
                (one.end_lineno for one in tree.body[:12] if isinstance(one, ast.Import | ast.ImportFrom)),
                default=0,
            )
            new.insert(at, f"import {rng.choice(['abc', 'bisect', 'zlib'])} as name_{number}\n")
        elif kind == "end":
            new.append(f"last_{number}=1" + rng.choice(["", "\n", "\n\n\n", "\n#end\n"]))
        else:
            for one in rng.sample(statements, min(3, len(statements))) if kind == "several" else [node]:
                new[one.lineno - 1] = mess(rng, lines[one.lineno - 1])
        try:
            if (edited := "".join(new)) != text and ast.parse(edited):
                return edited
        except SyntaxError:
            continue


def edit_script(rng, text, number, kinds=None):
    """As edit_python, for JavaScript and TypeScript."""
    lines = text.splitlines(keepends=True)
    simple = r"\s*(const|let|return|import|export const) [^`]*;\n"
    places = [
        n
        for n, line in enumerate(lines)
        if re.fullmatch(simple, line) and lines[n - 1].endswith((";\n", "{\n", "\n"))
    ]
    places = [
        n
        for n in places
        if lines[n].count("(") == lines[n].count(")") and not lines[n - 1].rstrip().endswith(("(", ")"))
    ]
    if not places:
        return f"{text}export const value{number} = {{a:{number}}}\n"
    at = rng.choice(places)
    margin = lines[at][: len(lines[at]) - len(lines[at].lstrip())]
    arguments = ", ".join(f"'argument {n}'" for n in range(rng.randint(1, 9)))
    additions = {
        "statement": [f"String({{a:{number},  'b':[1,2]}})"],
        "call": [f"Array.of( {arguments}, {number});"],
        "function": [f"function added{number}(a,b){{", "if(a){return a+b}", "}"],
        "comment": ["", "", f"// note {number}"],
    }
    kind = rng.choice(kinds or [*additions, "change", "change", "change", "delete", "several"])
    if kind in additions:
        lines[at:at] = [f"{margin}{line}\n" if line else "\n" for line in additions[kind]]
    elif kind == "delete":
        del lines[at]
    else:
        for one in rng.sample(places, min(3, len(places))) if kind == "several" else [at]:
            lines[one] = mess(rng, lines[one])
    return "".join(lines)


def _edit_lines(rng, text, places, additions, change):
    """Changes or deletes a line that matches `places`, or adds some in front of it."""
    lines = text.splitlines(keepends=True)
    if not (found := [n for n, line in enumerate(lines) if re.match(places, line)]):
        return text
    at, kind = rng.choice(found), rng.choice(["add", "add", "change", "change", "change", "delete"])
    if kind == "add":
        lines[at:at] = [textwrap.indent(f"{rng.choice(additions)}\n", _margin(lines[at]))]
    else:
        lines[at] = change(lines[at]) if kind == "change" else ""
    return "".join(lines)


def edit_go(rng, text, number):
    """This and the next three may break the text, or leave it as it is."""
    additions = [
        f"value{number}:=[]int{{1,2 , {number}}}",
        f'if len( os.Args )>{number} {{\nprintln( "✔ 𝄞" )\n}}',
        f"longerName{number} int //note",
        f'"key {number}":{number},',
        f'"a/module{number}"',
    ]
    return _edit_lines(rng, text, r"[ \t]+[\w\"]", additions, lambda line: mess(rng, line))


def edit_json(rng, text, number):
    additions = [f'"key{number}":{{"a":[1,2,  3],"b":"✔ 𝄞"}},', f'"key{number}" : {list(range(40))},']
    change = functools.partial(re.sub, r'": ', f'{number}":', count=1)
    return _edit_lines(rng, text, r'\s*"[^"]*": ', additions, change)


def edit_yaml(rng, text, number):
    additions = [
        f"key{number}:   {{a: 1,   b: 'no'}}",
        f"key{number}:\n    - 'one'   # note\n    - two:   2",
        f"key{number}:  |\n    text\n      ✔ 𝄞",
    ]
    change = functools.partial(re.sub, r":(?=\s)", f"{number}:  ", count=1)
    return _edit_lines(rng, text, r"[ -]*[\w.-]+:\s", additions, change)


def edit_markdown(rng, text, number):
    additions = [
        f"* item  {number}",
        f"\n##  Heading {number}\n",
        f"\nSome *stress* and __weight__,  {number}.\n",
        f"\n|a|b|\n|-|-|\n|{number}|✔|\n",
        f"\n1) one\n1) two {number}\n",
    ]
    change = functools.partial(re.sub, r"(?<=[a-z]) (?=[a-z])", f"  word{number} ", count=1)
    return _edit_lines(rng, text, r".*[a-z] [a-z]", additions, change)


EDITS = {
    ".py": edit_python,
    ".ts": edit_script,
    ".go": edit_go,
    ".json": edit_json,
    ".yaml": edit_yaml,
    ".md": edit_markdown,
}

# A story is a few edits that depend on each other, or on old code, so that a fix made too early or in part
# breaks it. Each has the old import, the old code, and the lines that each edit adds. A line that starts with
# "+" goes right after those of the edit before.
STORIES = {
    ".py": [
        ("from datetime import timezone", "OLD_ZONE = timezone.utc", ["new_zone = timezone.utc"]),
        ("from typing import Deque", "OLD_QUEUE: Deque[int]", ["def take(a: Deque[str]): return a"]),
        ("from typing import Sized", "OLD_SIZE: Sized", ["from typing import Container", "box: Container"]),
        ("import wave", "", ["import colorsys", "print( colorsys.ONE_THIRD )"]),
        ("import wave", "", ["import colorsys", "print( '{}'.format(1), IOError )"]),
        ("from math import tau, erf", "OLD_TURN = tau", ["from math import gamma", "print( gamma(1) )"]),
        ("", "", ["from typing import FrozenSet, Union", "def pick(a: Union[FrozenSet[int],str]): return a"]),
        (
            "",
            "",
            ["from fractions import Fraction", "def half(a: 'Fraction'): return a", "print(Fraction(1))"],
        ),
    ],
    ".ts": [
        ("", "", ["import {Made} from './made'", "const use = (a: Made) => a;", "String(new Made());"]),
        ("import { Spare } from './spare';", "", ["import {made} from './made'", "made( 1 );"]),
        (
            "import { Spare } from './spare';",
            "",
            ["import {made} from './made'", "let once = 1; String(once);"],
        ),
        ("import { Old, Spare } from './old';", "export let old: Old;", ["String(new Old( ));"]),
        ("", "", ["let counted = 1; String(counted);", "+counted+=1;"]),
    ],
}


def _import_place(text, suffix):
    if suffix == ".ts":
        return text.count("\n", 0, found.start()) if (found := re.search(r"(?m)^import ", text)) else 0
    header = re.match(r"""(?s)(#[^\n]*\n|\n|r?("{3}|'{3}).*?\2\n|from __future__[^\n]*\n)*""", text)
    return header[0].count("\n")


def prepare(text, suffix, story):
    """With the story's old import and old code."""
    lines = text.splitlines(keepends=True)
    lines.insert(_import_place(text, suffix), story[0] and f"{story[0]}\n")
    return "".join(lines) + (story[1] and f"{story[1]}\n")


def tell(rng, text, suffix, story):
    """The text before the story, and after each of its edits."""
    texts, at = [text], 0
    for added in story[2]:
        lines, top = texts[-1].splitlines(keepends=True), _import_place(texts[-1], suffix)
        if added.startswith("+"):
            at += 1
        elif added.startswith(("import", "from")):
            at = top
        else:
            places = (n for n, line in enumerate(lines) if n > top and re.match(r"\s*return\b", line))
            at = rng.choice([*places, len(lines)])
        lines.insert(at, f"{_margin(''.join(lines[at : at + 1]))}{added.removeprefix('+')}\n")
        texts.append("".join(lines))
    return texts
