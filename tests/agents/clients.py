"""How each real client is pointed at the scripted model, and how a model spells its tool calls."""

import json
import os
import subprocess
from pathlib import Path

from tests.agents.model import PROMPT, SUBAGENT_PROMPT, URL

BIN = Path(__file__).parent / "node_modules/.bin"
UNLOCKED = Path(__file__).parents[2] / ".tools/agents/node_modules/.bin"  # those in unlocked.txt
KEY = "dummy-key"
OFFLINE = ["unshare", "-rn" if os.getuid() else "-n"]  # a network namespace with only loopback


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def merge(path, settings):
    """Add to a settings file, in which we may be registered."""
    put(path, json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


class Client:
    """The tool calls default to Claude Code's."""

    name, folder = "", BIN
    rereads = False  # it refuses to edit a rewritten file until that is read again
    tools = ("Write", "Edit", "Read", "Bash")
    keys = ("file_path", "content", "old_string", "new_string")
    grep = ("Grep", "path", {"output_mode": "content"})
    spawn = ("Agent", {"run_in_background": True})
    server = None  # the command of an MCP server to connect, as "files"
    mcp = "mcp__files__{}"

    def __init__(self, home, project):
        self.home, self.project, self.start_folder = home, project, project

    def start(self, env):
        """The arguments and variables for one turn, after the steps that the agent asks of its user."""
        raise NotImplementedError

    def write(self, name, content):
        return self.tools[0], {self.keys[0]: str(self.project / name), self.keys[1]: content}

    def edit(self, name, old, new):
        return self.tools[1], {self.keys[0]: str(self.project / name), self.keys[2]: old, self.keys[3]: new}

    def read(self, name):
        return self.tools[2], {self.keys[0]: str(self.project / name)}

    def search(self, name):
        return self.grep[0], {"pattern": ".", self.grep[1]: str(self.project / name), **self.grep[2]}

    def shell(self, command):
        return self.tools[3], {"command": command, "description": "Run a command"}

    def delegate(self):
        """Start a subagent: in the background, if the client can do that."""
        return self.spawn[0], {"description": "Delegate", "prompt": SUBAGENT_PROMPT, **self.spawn[1]}


class Claude(Client):
    name = "claude"

    def start(self, env):
        arguments = ["-p", PROMPT, "--permission-mode", "acceptEdits", "--allowedTools", *self.tools]
        arguments += [
            "Grep",
            "Monitor",
            "PowerShell",
            "mcp__files",
            "--output-format",
            "stream-json",
            "--verbose",
        ]
        arguments += ["--mcp-config", json.dumps({"mcpServers": {"files": self.server}})] * bool(self.server)
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return arguments, {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": KEY, **quiet}


class Gemini(Client):
    name = "gemini"
    tools = ("write_file", "replace", "read_file", "run_shell_command")
    mcp = "mcp_files_{}"
    spawn = ("invoke_agent", {"agent_name": "generalist"})

    def start(self, env):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "mcpServers": {"files": self.server} if self.server else {},
        }
        merge(self.home / ".gemini/settings.json", settings)
        put(self.home / ".gemini/trustedFolders.json", json.dumps({str(self.project): "TRUST_FOLDER"}))
        arguments = ["--yolo", "-m", "gemini-2.5-flash", "-p", PROMPT]
        return arguments, {"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": KEY}

    def edit(self, name, old, new):
        tool, arguments = super().edit(name, old, new)
        return tool, arguments | {"instruction": "Make the edit."}


class Codex(Client):
    name, mcp = "codex", "mcp__files.{}"

    def start(self, env):
        config = f"""
            model = "gpt-5.5"
            model_provider = "scripted"
            [model_providers.scripted]
            name = "scripted"
            base_url = "{URL}/v1"
            env_key = "SCRIPTED_KEY"
            wire_api = "responses"
            [projects."{self.project}"]
            trust_level = "trusted"
        """
        if self.server:
            config += "[mcp_servers.files]\ndefault_tools_approval_mode = 'approve'\n"
            config += "".join(f"{key} = {json.dumps(value)}\n" for key, value in self.server.items())
        put(self.home / ".codex/config.toml", config)
        for hook in self.hooks(env):
            config += f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
        put(self.home / ".codex/config.toml", config)
        return ["exec", "--sandbox", "danger-full-access", PROMPT], {"SCRIPTED_KEY": KEY}

    def hooks(self, env):
        """The hooks and hashes that /hooks would offer for the user's trust."""
        messages = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "tests", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.start_folder)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*OFFLINE, BIN / "codex", "app-server"], env=env, **pipes) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            answer = next(answer for answer in map(json.loads, server.stdout) if answer.get("id") == 2)
        return answer["result"]["data"][0]["hooks"]

    def patch(self, *lines):
        return "apply_patch", "\n".join(("*** Begin Patch", *lines, "*** End Patch\n"))

    def write(self, name, content):
        return self.patch(f"*** Add File: {name}", *(f"+{line}" for line in content.splitlines()))

    def edit(self, name, old, new):
        added = (f"+{line}" for line in new.splitlines())
        return self.patch(f"*** Update File: {name}", "@@", f"-{old}", *added)

    def shell(self, command):
        return "exec_command", {"cmd": command, "login": False}

    def delegate(self):
        return "multi_agent_v1.spawn_agent", {"message": SUBAGENT_PROMPT}


class OpenCode(Client):
    name, mcp = "opencode", "files_{}"
    tools = ("write", "edit", "read", "bash")
    grep = ("grep", "path", {})
    spawn = ("task", {"subagent_type": "general", "background": True})
    keys = ("filePath", "content", "oldString", "newString")

    def start(self, env):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
            "models": {"m": {}},
        }
        servers = self.server and {
            "files": {"type": "local", "command": [self.server["command"], *self.server["args"]]}
        }
        config = json.dumps({"provider": {"scripted": provider}, "permission": "allow", "mcp": servers or {}})
        # At start it tries to fetch its plugin types from npm, which ours does not use.
        offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        variables = {"OPENCODE_CONFIG_CONTENT": config, "OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS": "true"}
        return ["run", "-m", "scripted/m", PROMPT], variables | offline


class Kimi(Client):
    name = "kimi"
    keys = ("path", "content", "old_string", "new_string")

    def start(self, env):
        model = {"NAME": "m", "BASE_URL": f"{URL}/v1", "API_KEY": KEY, "PROVIDER_TYPE": "openai"}
        return ["-p", PROMPT], {f"KIMI_MODEL_{key}": value for key, value in model.items()}


class Qwen(Client):
    name = "qwen"
    rereads = True
    tools = ("write_file", "edit", "read_file", "run_shell_command")
    spawn = ("agent", {"subagent_type": "general-purpose", "run_in_background": True})

    def start(self, env):
        settings = {
            "privacy": {"usageStatisticsEnabled": False},
            "memory": {"enableManagedAutoMemory": False},
        }
        merge(self.home / ".qwen/settings.json", settings)
        variables = {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "m"}
        return ["--auth-type", "openai", "--yolo", "-p", PROMPT], variables


class Copilot(Client):
    name, mcp = "copilot", "files-{}"
    tools = ("create", "edit", "view", "bash")
    grep = ("grep", "paths", {"output_mode": "content"})
    spawn = ("task", {"agent_type": "general-purpose", "name": "helper", "mode": "background"})
    keys = ("path", "file_text", "old_str", "new_str")

    def start(self, env):
        if self.server:
            put(
                self.home / ".copilot/mcp-config.json",
                json.dumps({"mcpServers": {"files": self.server | {"tools": ["*"]}}}),
            )
        return ["--allow-all-tools", "-p", PROMPT], {
            "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "m",
            "COPILOT_OFFLINE": "true",
            "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true",
        }


class Kilo(OpenCode):
    name, folder = "kilo", UNLOCKED

    def start(self, env):
        arguments, variables = super().start(env)
        return arguments, {name.replace("OPENCODE", "KILO"): value for name, value in variables.items()}


class Pi(Client):
    name, folder = "pi", UNLOCKED
    tools = ("write", "edit", "read", "bash")
    grep = ("grep", "path", {})
    keys = ("path", "content")

    def start(self, env):
        provider = {
            "baseUrl": f"{URL}/v1",
            "api": "openai-completions",
            "apiKey": KEY,
            "models": [{"id": "m"}],
        }
        put(self.home / ".pi/agent/models.json", json.dumps({"providers": {"scripted": provider}}))
        tools = ",".join([*self.tools, "grep"])
        return ["--approve", "--model", "scripted/m", "--tools", tools, "-p", PROMPT], {"PI_OFFLINE": "1"}

    def edit(self, name, old, new):
        return "edit", {"path": str(self.project / name), "edits": [{"oldText": old, "newText": new}]}


class Droid(Client):
    name, folder = "droid", UNLOCKED
    rereads = True
    tools = ("Create", "Edit", "Read", "Execute")
    keys = ("file_path", "content", "old_str", "new_str")

    def start(self, env):
        model = {
            "model": "m",
            "baseUrl": f"{URL}/v1",
            "apiKey": KEY,
            "provider": "generic-chat-completion-api",
        }
        merge(self.home / ".factory/settings.json", {"customModels": [model | {"displayName": "m"}]})
        return ["exec", "--skip-permissions-unsafe", "-m", "custom:m-0", PROMPT], {}

    def shell(self, command):
        return "Execute", {"command": command, "summary": "Run a command"}


class Cline(Client):
    name, folder = "cline", UNLOCKED
    tools = ("editor", "editor")
    keys = ("path", "new_text", "old_text", "new_text")

    def start(self, env):
        login = ["auth", "-p", "openai-compatible", "-k", KEY, "-m", "m", "-b", f"{URL}/v1"]
        subprocess.run([*OFFLINE, UNLOCKED / "cline", *login], env=env, check=True, capture_output=True)
        # Without the variable, it leaves a background server running.
        return ["--act", "--auto-approve", "true", PROMPT], {"CLINE_SESSION_BACKEND_MODE": "local"}

    def read(self, name):
        return "read_files", {"files": [{"path": str(self.project / name)}]}

    search = read

    def delegate(self):
        return "spawn_agent", {"systemPrompt": "Work.", "task": SUBAGENT_PROMPT}

    def shell(self, command):
        return "run_commands", {"commands": [command]}


KINDS = (Claude, Gemini, Codex, OpenCode, Kimi, Qwen, Copilot, Cline, Droid, Kilo, Pi)
