"""A user's machine in a folder: a HOME, a project, and the real commands. The benchmarks use it too."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from blade_hooks.hosts import HOSTS
from blade_hooks.system import files, paths, process, programs

ROOT = Path(__file__).parent.parent
WINDOWS = sys.platform == "win32"
BIN = Path(sys.executable).parent
NODE_MODULES = ROOT / "tests/tools/node_modules"
PYTHON_RULE = "black {file_path} && isort {file_path}"
PRETTIER_RULE = "npx prettier --write {file_path}"
ESLINT_RULE = "npx eslint --fix {file_path}"
MESSY, TIDY = "import sys\nimport os\nx = {'a':1}\n", 'import os\nimport sys\n\nx = {"a": 1}\n'
# Programs on Windows expect these, and agents pass them on.
_FROM_WINDOWS = ("COMSPEC", "PATHEXT", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP")
_calls = itertools.count()


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def alive(pid):
    if WINDOWS:
        return not process.outlast(int(pid), time.monotonic())
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def install_as_on_windows(folder):
    """Gives the folder npm's own batch files for prettier and ESLint. A test may not be allowed to make links."""
    (folder / ".bin").mkdir(parents=True)
    node = Path(shutil.which("node"))
    maker = node.parent / "node_modules/npm/node_modules/cmd-shim"
    for name, script in (("prettier", "bin/prettier.cjs"), ("eslint", "bin/eslint.js")):
        program = "require(process.argv[1])(...process.argv.slice(2))"
        words = [node, "-e", program, maker, packages_near(folder) / name / script, folder / ".bin" / name]
        subprocess.run(words, input=b"", capture_output=True, check=True)


def packages_near(folder):
    """A batch file names its program by a relative path, so both must be on one drive."""
    packages = NODE_MODULES
    if packages.drive == folder.drive:
        return packages
    name = f"blade-hooks-{paths.digest((packages / '.package-lock.json').read_bytes())}"
    copy = Path(tempfile.gettempdir(), name).resolve()
    with files.lock(name, time.monotonic() + 600):
        if not (done := copy / "done").exists():
            without_links = shutil.ignore_patterns(".bin")
            shutil.copytree(packages, copy / "node_modules", ignore=without_links, dirs_exist_ok=True)
            done.touch()
    return copy / "node_modules"


class Reply:
    def __init__(self, done):
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in done.stderr and "internal error" not in done.stdout + done.stderr, done
        self.stdout, self.stderr = done.stdout, done.stderr
        said = json.loads(done.stdout) if done.stdout else {}
        inner = said.get("hookSpecificOutput", {})
        self.user, self.model = said.get("systemMessage", ""), inner.get("additionalContext", "")
        self.denial = inner.get("permissionDecisionReason", "")


class Space:
    def __init__(self, base, server=False, home="home"):
        base = Path(base).resolve()
        self.base, self.home, self.root = base, base / home, base / "my project"
        self.home.mkdir(parents=True)
        self.root.mkdir()
        # A version manager's shims would lead to the developer's own tools.
        search = [one for one in programs.search_path(os.environ) if not one.endswith("shims")]
        self.env = {"HOME": str(self.home), "PATH": os.pathsep.join([str(BIN), *search]), "LANG": "C.UTF-8"}
        self.env |= {} if server else {"BLADE_HOOKS_SERVER": "0"}
        self.runtime = paths._runtime_name(self.home)
        self.session = "one"
        if WINDOWS:
            self.env |= {name: os.environ[name] for name in _FROM_WINDOWS if name in os.environ}
            self.env["USERPROFILE"] = self.env.pop("HOME")
            self.runtime = self.home / ".local/state/blade-hooks/run"
        if WINDOWS and not shutil.which("git"):  # as under Wine
            (self.root / ".git").mkdir()
        else:
            self.git("init", "-q")

    def close(self):
        if list(self.runtime.glob("*.sock")):
            self.cli("server", "stop", cwd=self.base)
        shutil.rmtree(self.runtime, ignore_errors=True)

    def sh(self, *argv, cwd=None, env=None, stdin="", timeout=300):
        if WINDOWS:  # there, subprocess would search our own PATH and not that of `env`
            argv = (shutil.which(argv[0], path=self.env["PATH"]) or argv[0], *argv[1:])
        return subprocess.run(
            [str(word) for word in argv],
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            errors="surrogateescape",
            encoding="utf-8",
            timeout=timeout,
        )

    def git(self, *args, **options):
        done = self.sh("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def cli(self, *args, status=0, **options):
        done = self.sh(BIN / "blade-hooks", *args, **options)
        said = done.stdout + done.stderr
        assert "Traceback" not in said and status in (None, done.returncode), said
        return said

    def put(self, name, text, executable=False):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(text) if isinstance(text, dict) else text
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        if executable:
            path.chmod(0o755)
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def settings(self, post=None, pre=None, trust=True, file=".blade-hooks/settings.json", **hooks):
        """`post` and `pre` are maps by tool; anything else is the rule for Write and Edit."""
        for key, rules in (("PostToolUse", post), ("PreToolUse", pre)):
            if rules is not None:
                by_tool = isinstance(rules, dict) and "run" not in rules
                hooks[key] = rules if by_tool else {"Write|Edit": rules}
        self.put(file, {"hooks": {"enabled": True, **hooks}})
        if trust:
            self.cli("trust")

    @property
    def user_file(self):
        return self.home / ".config/blade-hooks/settings.json"

    def with_node_tools(self, rules="{ 'no-var': 'error', 'no-unused-vars': 'error', 'no-undef': 'error' }"):
        assert NODE_MODULES.is_dir(), "scripts/test fetches the real prettier and eslint"
        if WINDOWS:
            install_as_on_windows(self.root / "node_modules")
        else:
            (self.root / "node_modules").symlink_to(NODE_MODULES)
        if rules:
            self.put("eslint.config.mjs", f"export default [{{ rules: {rules} }}];\n")

    def payload(self, event, tool=None, cwd=None, response=None, call=None, **tool_input):
        payload = {"hook_event_name": event, "session_id": self.session, "cwd": str(cwd or self.root)}
        if tool:
            payload |= {
                "tool_name": tool,
                "tool_input": tool_input,
                "tool_use_id": call or f"call{next(_calls)}",
            }
        return payload | ({"tool_response": response} if response else {})

    def hook_command(self, host):
        if not WINDOWS:
            return ["/bin/sh", "-c", HOSTS[host].command]
        batch = self.home / f"{paths.LAUNCHER}.cmd"
        return [*([str(batch)] if batch.exists() else [str(BIN / "blade-hooks"), "hook"]), "--host", host]

    def as_claude(self, payload):
        """The command that Claude Code would pick for the event, and the variables that it would add."""
        entries = HOSTS["claude"].entries(payload["hook_event_name"])
        tool = payload.get("tool_name", "")
        (entry,) = (one for one in entries if re.fullmatch(one.get("matcher", ".*"), tool))
        variables = {"CLAUDE_PID": str(os.getpid()), "CLAUDE_CODE_SESSION_ID": payload["session_id"]}
        return entry["hooks"][0]["command"], variables

    def send(self, payload, host="claude", **options):
        """Through the registered command, as an agent does."""
        text = payload if isinstance(payload, str) else json.dumps(payload)
        return Reply(self.sh(*self.hook_command(host), stdin=text, **options))

    def start(self, payload):
        """As send, without waiting."""
        argv = self.hook_command("claude")
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            argv, cwd=self.root, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )
        child.stdin.write(json.dumps(payload))
        child.stdin.close()
        child.stdin = None
        return child

    def finish(self, child):
        out, err = child.communicate(timeout=120)
        return Reply(subprocess.CompletedProcess([], child.returncode, out, err))

    def written(self, name, text, cwd=None):
        """Write a file as an agent does, and give the payload that follows."""
        path = self.root / name
        before = path.read_text(errors="replace") if path.exists() else None
        self.put(name, text)
        content = text.decode(errors="replace") if isinstance(text, bytes) else text
        response = {"type": "create" if before is None else "update", "originalFile": before}
        return self.payload("PostToolUse", "Write", cwd, response, file_path=str(path), content=content)

    def write(self, name, text, cwd=None, **options):
        return self.send(self.written(name, text, cwd), cwd=cwd, **options)

    def edited(self, name, old, new, original=True):
        before = self.read(name)
        assert old in before
        path = self.put(name, before.replace(old, new))
        response = {"originalFile": before.replace("\r\n", "\n")} if original else None
        return self.payload(
            "PostToolUse", "Edit", None, response, file_path=str(path), old_string=old, new_string=new
        )

    def edit(self, name, old, new, original=True):
        return self.send(self.edited(name, old, new, original))

    def pre(self, tool, **tool_input):
        return self.send(self.payload("PreToolUse", tool, **tool_input))

    def shell(self, command):
        self.pre("Bash", command=command)
        failed = self.sh("bash", "-c", command).returncode
        return self.send(
            self.payload("PostToolUseFailure" if failed else "PostToolUse", "Bash", command=command)
        )

    def stop(self):
        return self.send(self.payload("Stop"))

    @property
    def log_file(self):
        return self.home / ".local/state/blade-hooks/log.jsonl"

    def log(self):
        lines = self.log_file.read_text().splitlines() if self.log_file.exists() else []
        return [entry for entry in map(json.loads, lines) if "trace" not in entry]

    def outcomes(self):
        return [entry["outcome"] for entry in self.log()]

    def server(self):
        (found,) = json.loads(self.cli("server", "status", "--json"))
        return found
