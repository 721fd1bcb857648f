"""RuboCop's server and the JVM's class archive give what a cold run gives. scripts/catalogue has the tools."""

import os
import re
import shutil
import signal
import socket
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from blade_hooks.server import rubocop
from blade_hooks.server.pool import Pool
from blade_hooks.system import copies
from blade_hooks.tools.launch import run_cold
from tests.server.test_workers import Bench
from tests.space import Space, alive, wait_for
from tests.test_catalogue import INSTALLATION, TOOLS, set_up

pytestmark = pytest.mark.slow

CONFIG = "AllCops:\n  NewCops: disable\n  SuggestExtensions: false\n"
DOUBLE_QUOTES = "Style/StringLiterals:\n  EnforcedStyle: double_quotes\n"
RUBY = "def a( b )\n  c = \"é\"\n    puts 'd'\nend\n"
COP = """module RuboCop::Cop::Own
  class Words < RuboCop::Cop::Base
    def on_def(node) = add_offense(node, message: '%s')
  end
end
"""


def installed(program):
    found = shutil.which(program)
    assert found, f"{program} is not on PATH. scripts/catalogue installs it."
    return found


class Real(Bench):
    prefix = ()

    def rubocop(self, text=RUBY, form="stdin", name="a.rb", more=()):
        tool, start = TOOLS["rubocop"], self.prefix or (installed("rubocop"),)
        args = (
            word.replace("{file_path}", str(self.space.root / name))
            for word in getattr(tool.commands[0], form)
        )
        return self.job(*start, *more, *args, text=text, name=name, tool=tool)

    def equal(self, job, how):
        """Gives what both runs printed."""
        result = self.run(job)
        assert how in self.said
        assert result == run_cold(job)
        return result.output

    def plugin(self, version, message):
        """A gem, as `gem install` leaves it."""
        home = self.space.base / "gems"
        self.space.env["GEM_HOME"] = str(home)
        self.space.put(home / f"gems/own-{version}/lib/own.rb", COP % message)
        spec = f"Gem::Specification.new('own', '{version}') {{ |s| s.summary = s.author = 'own' }}"
        self.space.put(home / f"specifications/own-{version}.gemspec", spec)


@pytest.fixture
def real(space, monkeypatch):
    monkeypatch.setenv("HOME", str(space.home))
    space.env |= {key: os.environ[key] for key in INSTALLATION if key in os.environ}
    space.put(".rubocop.yml", CONFIG)
    with closing(Pool()) as pool:
        yield Real(space, pool)


def bundled(real, *lines):
    real.space.put("Gemfile", "\n".join(["gem 'rubocop'", *lines]))
    done = real.space.sh(installed("bundle"), "lock", "--local")
    assert done.returncode == 0, done.stderr
    real.prefix = ("bundle", "exec", "rubocop")


@pytest.mark.parametrize("way", ["alone", "bundled", "in the C locale"])
def test_rubocop_warm_equals_cold(real, way):
    if way == "bundled":
        bundled(real)
    real.space.env["LANG"] = "C" if way == "in the C locale" else "C.UTF-8"
    assert "def a(b)\n" in real.equal(real.rubocop(form="layout"), "had to load")
    assert "Lint/UselessAssignment" in real.equal(real.rubocop(form="check"), "ran warm")
    assert "Lint/Syntax" in real.equal(real.rubocop("def (\n", name="it's [a] $b.rb"), "ran warm")
    assert "déjà" in real.equal(real.rubocop("def a\n  déjà = 1\nend\n"), "ran warm")
    for text in (RUBY, "", "\ufeffputs( 1 )\r\n"):
        real.equal(real.rubocop(text), "ran warm")
    assert len(real.equal(real.rubocop("puts( 1 )\n" * 600), "ran warm")) > 1 << 16  # more than a pipe holds


def test_rubocop_follows_its_configs(real):
    real.space.put(".rubocop.yml", f"inherit_from: shared/first.yml\n{CONFIG}")
    real.space.put("shared/first.yml", "inherit_from:\n  - second.yml\n")
    real.space.put("shared/second.yml", "{}\n")
    assert "puts 'd'" in real.equal(real.rubocop(), "had to load")
    real.space.put("shared/second.yml", DOUBLE_QUOTES)
    assert 'puts "d"' in real.equal(real.rubocop(), "second.yml has changed")
    real.space.put("lib/.rubocop.yml", CONFIG)
    assert "puts 'd'" in real.equal(real.rubocop(name="lib/a.rb"), "lib/.rubocop.yml has changed")
    real.space.put(".rubocop.yml", "No/Such:\n  Enabled: true\n")
    assert "No/Such" in real.equal(real.rubocop(), "ran cold")
    real.space.put(".rubocop.yml", CONFIG)
    assert "puts 'd'" in real.equal(real.rubocop(), "had to load")


def test_rubocop_follows_its_gems(real):
    real.plugin("1.0", "first")
    real.space.put("chosen.yml", f"require: own\n{CONFIG}")
    job = real.rubocop(form="check", more=["--config=chosen.yml"])
    assert "Own/Words: first" in real.equal(job, "had to load")
    real.plugin("2.0", "second")
    assert "Own/Words: second" in real.equal(job, "specifications has changed")
    real.space.put("chosen.yml", CONFIG)
    assert "Own/Words" not in real.equal(job, "chosen.yml has changed")


def test_rubocop_follows_its_bundle(real):
    real.space.put(".rubocop.yml", f"require: own\n{CONFIG}")
    real.plugin("1.0", "first")
    real.plugin("2.0", "second")
    for version, message in (("1.0", "first"), ("2.0", "second")):
        bundled(real, f"gem 'own', '{version}'")
        assert f"Own/Words: {message}" in real.equal(real.rubocop(form="check"), "had to load")
    real.space.put("own/own.gemspec", (real.space.base / "gems/specifications/own-2.0.gemspec").read_text())
    real.space.put("own/lib/own.rb", COP % "third")
    bundled(real, "gem 'own', path: 'own'")
    assert "Own/Words: third" in real.equal(real.rubocop(form="check"), "own is the project's own code")


DOUBTS = {
    "./own.rb is the project's own code": {".rubocop.yml": "require: ./own.rb\n", "own.rb": COP},
    "is not plain YAML": {".rubocop.yml": "AllCops:\n  NewCops: <%= 'disable' %>\n"},
    "an address or a pattern": {".rubocop.yml": "inherit_from: '*-shared.yml'\n"},
    ".rubocop adds arguments": {".rubocop": "--display-style-guide\n"},
}


@pytest.mark.parametrize("why", DOUBTS)
def test_rubocop_runs_cold_when_in_doubt(real, why):
    for name, text in DOUBTS[why].items():
        real.space.put(name, text)
    real.equal(real.rubocop(), why)
    assert not list(real.space.runtime.glob("rubocop-*"))


def test_rubocop_runs_cold_on_a_name_that_its_server_would_misread(real):
    for name in ("é.rb", "a\nb.rb"):
        assert name in real.equal(real.rubocop(name=name), "only plain ASCII")


def test_rubocop_runs_cold_from_a_script_of_the_project(real):
    script = f'#!/bin/sh\nexec {installed("rubocop")} --except Lint/UselessAssignment "$@"\n'
    real.prefix = (real.space.put("bin/rubocop", script, True),)
    assert "UselessAssignment" not in real.run(real.rubocop(form="check")).output
    assert real.pool.workers == []


def test_the_port_takes_no_command_without_our_token(real):
    real.equal(real.rubocop(), "had to load")
    server = real.pool.workers[0].server
    assert len((server.state / "token").read_text()) == 64 and server.folder.stat().st_mode & 0o077 == 0
    with socket.create_connection(("127.0.0.1", server.port)) as caller:
        caller.sendall(f"wrong {real.space.base} exec --init\n".encode())
    job = real.rubocop()
    assert real.run(job) == run_cold(job)
    assert not (real.space.base / ".rubocop.yml").exists()
    real.equal(job, "had to load")


def test_a_connection_that_holds_the_server_up_costs_one_wait(real, monkeypatch):
    real.equal(real.rubocop(), "had to load")
    monkeypatch.setattr(rubocop, "_PATIENCE", 0.2)
    server = real.pool.workers[0].server
    with socket.create_connection(("127.0.0.1", server.port)):
        for _ in range(2):
            real.equal(real.rubocop(), "ran cold: its server was held up")
            wait_for(lambda: not alive(server.pid))


def test_a_dead_rubocop_server_is_replaced(real):
    real.equal(real.rubocop(), "had to load")
    os.kill(real.pool.workers[0].pid, signal.SIGKILL)
    wait_for(lambda: not list(real.space.runtime.glob("rubocop-*")))
    real.equal(real.rubocop(), "its worker died")
    real.equal(real.rubocop(), "had to load")


def test_the_users_own_rubocop_server_is_left_alone(real):
    program = installed("rubocop")
    real.space.sh("sh", "-c", f"{program} --start-server >/dev/null 2>&1")
    try:
        before = wait_for(
            lambda: re.search(r"\((\d+)\) is running", real.space.sh(program, "--server-status").stdout)
        )
        real.run(real.rubocop())
        assert real.pool.workers[0].pid not in (0, int(before[1]))
        real.pool.close()
        assert before[0] in real.space.sh(program, "--server-status").stdout
    finally:
        real.space.sh(program, "--stop-server")


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_rubocop_ends_with_our_server(tmp_path, how):
    with closing(Space(tmp_path, server=True)) as space:
        sample = set_up(space, "rubocop")
        space.write(sample.name, sample.messy)
        assert space.read(sample.name) == sample.tidy
        status = space.server()
        pids = [worker["pid"] for worker in status["workers"]]
        assert pids and all(map(alive, pids)) and list(space.runtime.glob("rubocop-*"))
        if how == "killed":
            os.kill(status["pid"], signal.SIGKILL)
        else:
            space.cli("server", "stop")
        wait_for(lambda: not any(map(alive, pids)) and not list(space.runtime.glob("rubocop-*")))


def java_job(real, text, program=None):
    tool = TOOLS["google-java-format"]
    return real.job(program or installed(tool.program), "-", text=text, tool=tool)


def test_a_java_tool_on_stdin_equals_cold(real):
    assert "  int a;" in real.equal(java_job(real, "class A{int a;}"), "had to load")
    assert real.pool.workers[0].kib > 1000
    assert '  String b = "é";' in real.equal(java_job(real, 'class B{String b="é";}'), "ran warm")
    assert "error" in real.equal(java_job(real, "class {"), "ran warm")
    assert "  int c;" in real.equal(java_job(real, "class C{" + "int c;\n" * 1200 + "}"), "ran warm")


def test_ktlint_on_a_copy_equals_cold(real):
    tool, path = TOOLS["ktlint"], real.space.root / "Sample.kt"

    def outcome(run):
        with copies.mirrored({path: b"fun Bad_name( ){\nprintln(1)}\n"}, real.space.root, ()) as prefix:
            copy = copies.within(prefix, path)
            job = real.job(installed("ktlint"), "--format", copy, name=path.name, tool=tool)
            result = run(job._replace(cwd=copy.parent)).without(prefix)
            # Its log lines begin with the time.
            return result.status, re.sub(r"(?m)^[\d:.]+ \[", "", result.output), copy.read_text()

    for size, how in ((4, "had to load"), (2, "ran warm")):
        real.space.put(".editorconfig", f"root = true\n[*.kt]\nindent_size = {size}\n")
        status, said, text = warm = outcome(real.run)
        assert how in real.said and warm == outcome(run_cold)
        assert status == 1 and "function-naming" in said and f"\n{' ' * size}println" in text


def own_launcher(real, options=""):
    """Gives a script that starts a copy of the tool's jar, and that copy."""
    (source,) = Path(installed("google-java-format")).parent.parent.glob("libexec/google-java-format/*.jar")
    jar = Path(shutil.copy(source, real.space.base / "tool.jar"))
    script = f'#!/bin/sh\nexec {installed("java")} {options} -jar {jar} "$@"\n'
    return real.space.put("bin/google-java-format", script, True), jar


def test_a_changed_jar_is_not_run_from_the_archive(real):
    program, jar = own_launcher(real)
    job = java_job(real, "class {", program)
    assert "error: " in real.equal(job, "had to load")
    with zipfile.ZipFile(jar) as old:
        members = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(jar, "w") as new:
        for name, data in members.items():
            new.writestr(
                name, data.replace(b"error: ", b"fault: ") if name.startswith("com/google") else data
            )
    assert "fault: " in real.equal(job, "ran warm")


def test_a_launcher_with_its_own_collector_runs_cold(real):
    program, _ = own_launcher(real, "-XX:+UseG1GC")
    assert "  int a;" in real.equal(java_job(real, "class A{int a;}", program), "ran cold: it failed with")
