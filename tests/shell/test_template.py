import os
import random
import time
from functools import partial

import pytest

from blade_hooks.errors import Problem
from blade_hooks.model import PLACEHOLDERS
from blade_hooks.shell import bash
from blade_hooks.shell.template import compile_template, fill
from blade_hooks.system import process

# (template, what it prints), with P for the placeholder and V for its value.
CONTEXTS = [
    ("printf %s P", "V"),
    ('printf %s "P"', "V"),
    ("printf %s 'P'", "V"),
    ("printf '<%s>' P P", "<V><V>"),
    ("printf '<%s>' --flag=P", "<--flag=V>"),
    ("printf %s \"a P 'P' b\"", "a V 'V' b"),
    ("printf %s 'a \"P\" $x\\P'", 'a "V" $x\\V'),
    ("printf %s aPb'c'P\"d\"", "aVbcVd"),
    ("printf %s $'\\tP\\t'", "\tV\t"),
    ('printf %s "$(printf %s. P)"', "V."),
    ('printf %s "$(printf %s. "P" \'P\')"', "V.V."),
    ('printf %s "`printf %s. P`"', "V."),
    ('x=P; printf %s "$x"', "V"),
    ('x=1; printf %s "$xP"', "1V"),
    ("printf '<%s>' ${unset:-P}", "<V>"),
    ('printf %s "${unset:-P}"', "V"),
    ("printf %s \"${unset:-'P'}\"", "'V'"),
    ('x=P.; printf %s "${x#P}"', "."),
    ("x=(P 1); printf '<%s>' \"${x[@]}\"", "<V><1>"),
    ("for x in P; do printf '<%s>' \"$x\"; done", "<V>"),
    ("[[ P == P ]] && [[ P. != P ]] && printf same", "same"),
    ("case P in P) printf same;; esac", "same"),
    ("printf '<%s>' {1,P.}", "<1><V.>"),
    ("cat <<< P", "V\n"),
    ("cat 2>/dev/null <<< P", "V\n"),
    ("cat <<EOF\na P 'P' \"P\"\nEOF", "a V 'V' \"V\"\n"),
    ("cat <<-EOF\n\ta P\n\tEOF", "a V\n"),
    ("cat <<'EOF'\n$HOME `x` \\ P\nEOF", "$HOME `x` \\ V\n"),
    ('cat <<"EOF" | cat\nP\nEOF', "V\n"),
    ("cat <<EOF\na $(printf %s. P 'P')\nEOF", "a V.V.\n"),
    ("cat <(printf %s P)", "V"),
    ("f() { printf %s P; }; f # P", "V"),
    ("""sh -c 'printf %s "$1"' sh P""", "V"),
    ("value=P printenv value", "V\n"),
    ("env printf %s P", "V"),
    ("IFS=a; printf '<%s>' P", "<V>"),
]
PIECES = [
    *(
        "a'b\"c",
        "$(touch x)",
        "`touch x`",
        "*",
        "?",
        "[a]",
        "\\",
        "\\\\",
        "{cwd}",
        "<content>",
        "\n",
        "\n\n",
        " ",
    ),
    *(
        "\t",
        "; touch x",
        "&& touch x",
        "| touch x",
        "${HOME}",
        "$1",
        "~",
        "-n",
        "é漢🙂",
        "\x1b[2J",
        "\r",
        "!!",
    ),
    *("EOF", "\nEOF\ntouch x\n", "a[$(touch x)]", "'", '"', "&", "#", "%s", "a", "\udcff", "\x01", "\x7f"),
]


def run(template, values, cwd, env=None, seconds=60):
    launch = partial(process.run, cwd=cwd, deadline=time.monotonic() + seconds)
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **(env or {})}
    return bash.run(compile_template(template, frozenset()), values, lambda *_: None, env, launch)


@pytest.mark.parametrize(("template", "printed"), CONTEXTS)
def test_every_value_arrives_exactly_and_nothing_runs(template, printed, tmp_path):
    rng = random.Random(template)
    (tmp_path / "a").touch()
    generated = ["".join(rng.choices(PIECES, k=rng.randint(2, 6))) for _ in range(15)]
    for value in ["", *PIECES, *generated]:
        name = rng.choice(PLACEHOLDERS)
        source = template.replace("P", rng.choice(["{%s}", "<%s>"]) % name)
        result = run(source, {name: value}, tmp_path)
        assert (result.stdout, result.stderr) == (os.fsencode(printed.replace("V", value)), b""), (
            source,
            value,
        )
    assert os.listdir(tmp_path) == ["a"]


def test_five_megabytes_reach_a_builtin(tmp_path):
    value = "é'\"$(x)\n" * 600_000
    assert run("printf %s {content}", {"content": value}, tmp_path).stdout == value.encode()


def test_dirname(tmp_path):
    result = run('printf %s "$(dirname {file_path})"', {"file_path": "/a b/$(c)/d.py"}, tmp_path)
    assert result.stdout == b"/a b/$(c)"


@pytest.mark.parametrize(
    ("template", "printed"),
    [
        ("cwd=x; echo ${cwd} {a,b} {other}", "x a b {other}\n"),
        ("echo a | awk '{print}'", "a\n"),
        ("echo a > in; cat < in > out; cat out", "a\n"),
        ("echo {{file_path}} '<<cwd>>'", "{file_path} <cwd>\n"),
        ("echo \\{cwd}", "{cwd}\n"),
        ("echo a\r\necho b\r\n", "a\nb\n"),
    ],
)
def test_other_braces_are_the_shells(template, printed, tmp_path):
    assert run(template, {}, tmp_path).stdout.decode() == printed


def test_startup_files_and_exported_functions_do_not_run(tmp_path):
    (tmp_path / "rc").write_text("echo rc\n")
    env = {"BASH_ENV": str(tmp_path / "rc"), "SHELLOPTS": "xtrace", "BASH_FUNC_printf%%": "() { echo no; }"}
    result = run("printf %s {cwd}; bash -c :", {"cwd": "a"}, tmp_path, env)
    assert (result.stdout, result.stderr) == (b"a", b"")


def test_values_are_not_in_the_environment(tmp_path):
    assert b"hidden" not in run(": {content}; env", {"content": "hidden"}, tmp_path).stdout


@pytest.mark.parametrize(
    "template",
    [
        *(
            "eval {content}",
            'eval "x $(cat {file_path})"',
            "builtin eval {content}",
            "{command}",
            "{file_path} -x",
        ),
        *("sh -c {command}", "bash -lc 'black {file_path}'", "/bin/bash -euo pipefail -c {command}"),
        *(
            "env A=1 zsh -c {command}",
            "timeout 5 {command}",
            "sudo {command}",
            "exec {command}",
            "$(echo {cwd})",
        ),
        *("python -c 'open(\"{file_path}\")'", "python3.12 -Ic{content}", "uv run python -c {content}"),
        *(
            "node -e 'f({content})'",
            "node --eval={content}",
            "perl -pi -e 's/{old_string}//' x",
            "ruby -e {content}",
        ),
        *(
            "sed -i 's/{old_string}/x/' {file_path}",
            "sed -e p -e {content} x",
            "awk '/{content}/' x",
            "jq {content}",
        ),
        *("awk -F : -v a=1 {content}", "echo $(( {content} + 1 ))", "(( {content} ))", "let x={content}"),
        *("[[ {content} -eq 1 ]]", "[[ -v {content} ]]", "echo ${a[{content}]}", "echo ${a:{content}}"),
        *(
            "declare -i x={content}",
            "export {content}",
            "read {content}",
            "printf -v {content} x",
            "printf {content}",
        ),
        *("echo {command} | sh", "echo {command} | tee x | bash -s", "printf %s {content} | python -"),
        *(
            "bash <<< {command}",
            "bash > x <<< {command}",
            "sh <<EOF\n{command}\nEOF",
            "cat <<EOF | sh\n{command}\nEOF",
        ),
        *("python - <<'EOF'\nopen('{file_path}')\nEOF", "bash <(echo {command})", "source <(echo {command})"),
        *("bash < <(echo {command})", "echo {command} > >(sh)", "bash {command}", "trap {command} EXIT"),
        *(
            "ssh host {command}",
            "find . -exec {command} ';'",
            "find . -exec sh -c {command} ';'",
            "su me -c {command}",
        ),
        *("echo {content} | xargs -I% sh -c 'echo %'", "echo x >&{file_path}", "sh > x -c {command}"),
        *('x={content}; eval "$x"', 'x={content}; y=$x; sh -c "$y"', "for x in {command}; do $x; done"),
        *(
            "perl -I lib -e '{content}'",
            "node --input-type commonjs -e {content}",
            "bash --rcfile /dev/null -c {command}",
        ),
        *(
            "n={content}; [[ n -gt 0 ]]",
            'read -r c <<< {content}; eval "$c"',
            "echo {content} | while read c; do $c; done",
        ),
        *("pdm run python -c {content}", "npm exec -- node -e {content}", "ruby -r json -e {content}"),
        *("cmd /c check {file_path}", "CMD.exe //c type {file_path}", "echo {command} | cmd"),
        *(
            "pwsh -c ./a.ps1 {file_path}",
            "powershell.exe ./a.ps1 {content}",
            "pwsh -NoProfile -Com a -File {cwd}",
        ),
        *("timeout 5 pwsh -Command a {content}", "pwsh -e {content}", "./check.bat {file_path} || true"),
        *("x={content}; echo $((x))", "for ((i={content};;)); do :; done", "a && b | sh -c {command} > x"),
    ],
)
def test_a_value_in_a_code_position_is_refused_with_the_safe_spelling(template):
    with pytest.raises(Problem, match=r"would run as code.*Pass it as data: .*\{\w+\}"):
        compile_template(template, frozenset())


@pytest.mark.parametrize(
    "template",
    [
        *(
            "sed -i 's/a/b/' {file_path}",
            "sed -n -e p {file_path}",
            "sed -f x.sed {file_path}",
            "bash -n {file_path}",
        ),
        *(
            "awk '{print}' {file_path}",
            "awk -v x={content} 1",
            "jq --arg x {content} . {file_path}",
            "jq . {file_path}",
        ),
        *("python -m py_compile {file_path}", "python check.py -c {content}", "node --check {file_path}"),
        *(
            "python -c 'import sys' {content}",
            "node -e 'f()' -- {content}",
            "perl -pi -e 's/a/b/' {file_path}",
        ),
        *("echo {content} | python check.py", "echo {content} | sh check.sh", "echo {content} | sed s/a/b/"),
        *("python check.py <<EOF\n{content}\nEOF", "echo eval sh -c {content}", "grep -c python {file_path}"),
        *(
            "(( $(wc -l < {file_path}) > 500 ))",
            "n=$(wc -l < {file_path}); [[ $n -gt 5 ]]",
            "[ {content} -gt 0 ]",
        ),
        *("{cwd}/scripts/check.sh {file_path}", "timeout 5 black {file_path}", "export F={file_path}; x"),
        *("echo {command} >> {cwd}/commands.log", "echo {file_path} | xargs black", "command -v {file_path}"),
        *(
            "[[ $(stat -c%s {file_path}) -gt 1000 ]]",
            "c={content}; [[ ${#c} -gt 1000 ]]",
            "python -u check.py -c {content}",
        ),
        *(
            "pwsh -NoProfile -File a.ps1 -c {content}",
            "pwsh ./a.ps1 {file_path}",
            "powershell -f a.ps1 {content}",
        ),
        *(
            "./check.bat {file_path}",
            "./check.bat && echo {content}",
            "grep cmd {file_path}",
            "pwsh -File {file_path}",
        ),
        "if [[ {file_path} == *.ts ]]; then npx prettier --write {file_path}; fi",
    ],
)
def test_a_value_as_data_is_accepted(template):
    assert compile_template(template, frozenset()).needs


@pytest.mark.parametrize(
    "template", ["echo 'a {cwd}", "if {cwd}/x; then", "cat <<-EOF\n\t$(eval {content})\nEOF"]
)
def test_what_cannot_be_parsed_is_refused(template):
    with pytest.raises(Problem):
        compile_template(template, frozenset())


def test_a_plain_chain_needs_no_shell():
    chain = compile_template("a 'b c' --x={file_path} && d \"{cwd}\"", frozenset()).chain
    values = {"file_path": "{cwd} *", "cwd": ""}
    assert [fill(words, values) for words in chain] == [("a", "b c", "--x={cwd} *"), ("d", "")]


@pytest.mark.parametrize(
    "template",
    ["a *", "a ~", "a $x", "a; b", "a || b", "a > b", "X=1 a", "cd x && a", "a &", "a {b,c}", "a\nb"],
)
def test_anything_else_does(template):
    assert not compile_template(template, frozenset()).chain


@pytest.mark.parametrize("template", ["black\xa0{file_path}", "true && black\xa0-q {file_path}"])
def test_a_no_break_space_is_named(template):
    with pytest.raises(Problem, match="no-break space"):
        compile_template(template, frozenset())


@pytest.mark.parametrize("template", [r".\scripts\check.ps1 {file_path}", r"python scripts\check.py"])
def test_a_backslash_that_bash_would_drop_from_a_path_is_named(template):
    with pytest.raises(Problem, match=r"Write it as (\./)?scripts/check\.p"):
        compile_template(template, frozenset())


def test_a_quoted_windows_path_needs_no_shell():
    assert compile_template(r"'C:\my tools\a.exe' -x", frozenset()).chain == ((r"C:\my tools\a.exe", "-x"),)
