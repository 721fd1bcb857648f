"""Deciding whether and how a known tool is started on a file. Nothing here changes anything."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from blade_hooks.config.project import Project
from blade_hooks.engine.context import Job
from blade_hooks.engine.plan import Decision
from blade_hooks.errors import Problem
from blade_hooks.system import git, paths
from blade_hooks.tools import ignore, locate, toolconfig
from blade_hooks.tools.calls import FILE, Call
from blade_hooks.tools.presets import Argument, Tool


class Unavailable(Problem):
    """A known tool cannot run here. The message holds {file}, so that it is the same for every file."""

    def about(self, file: str) -> str:
        return str(self).replace("{file}", file)


class Launch(NamedTuple):
    call: Call
    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]
    on_text: bool  # from stdin to stdout
    leader: Tool | None  # the tool that must have the last word
    deferred: tuple[str, ...]  # codes of the findings that wait for the turn's end

    def job(self, path: Path, text: bytes, deadline: float) -> Job:
        return Job(self.call.tool, self.argv, self.cwd, self.env, path, text, deadline)


class Toolset(NamedTuple):
    """The known tools in all of one file's rules, as each one's call depends on the others."""

    project: Project
    decisions: Sequence[Decision] = ()
    defers: bool = True  # the rules for the turn's end are still to come

    @property
    def calls(self) -> list[Call]:
        return [call for one in self.decisions for call in one.calls]

    def _leader(self, tool: Tool) -> Tool | None:
        return tool.companion and next(
            (c.tool for c in self.calls if c.tool.name == tool.companion.tool), None
        )

    def _runs_again(self, tool: Tool) -> bool:
        late = (call for one in self.decisions if one.rule.when == "stop" for call in one.calls)
        return self.defers and any(call.tool is tool for call in late)

    def reason_to_skip(self, tool: Tool, path: Path, text: bytes, env: Mapping[str, str]) -> str:
        root = self.project.around(path).root
        if not ignore.takes(tool, path, root):
            return f"not a file type for {tool.name}"
        if reason := ignore.unfit(text):
            return reason
        if tool.skip_marker and re.search(tool.skip_marker.encode(), text):
            return f"the file tells {tool.name} to skip it"
        if git.ignores(path, root, env):
            return "the file is git-ignored"
        leader = self._leader(tool)
        return ignore.excluded(tool, path, root) or (ignore.excluded(leader, path, root) if leader else "")

    def launch(
        self, call: Call, path: Path | None, env: Mapping[str, str], place: Path | None = None
    ) -> Launch:
        """Raises Unavailable. `place` is where the text lies, if not at `path`."""
        project, tool, command = self.project.around(path), call.tool, call.command
        root, env = project.root, {**env, **tool.env}
        folder, top = path.parent if path else root, git.top(root) or root
        config, own = toolconfig.find(tool.configs, folder, top) or (None, {})
        chosen = any(word.partition("=")[0] in ("-c", "--config") for word in call.args)
        program = _program(call, folder, project, env, configured=bool(config) or chosen)
        if tool.needs_config and not config and not chosen:
            raise Unavailable(
                f"{tool.name} has no config for {{file}}. Add {tool.configs[0]}, or remove the rule."
            )
        cwd = {"config": config.parent if config else root, "file": folder}.get(tool.run_from, root)
        if chosen or not path or FILE not in call.args:
            cwd = root  # the user's own paths count from there

        added, leader = _arguments(tool.arguments if command else (), own, call, folder, top), None
        if (companion := tool.companion) and not _set(companion.unless, own, call):
            styled = not config and toolconfig.find_value(companion.unless, folder, top)
            if not styled and (leader := self._leader(tool)):
                added += [*companion.args, *_arguments(companion.arguments, own, call, folder, top)]
        deferred: tuple[str, ...] = ()
        if command and self._runs_again(tool):
            added, deferred = [*added, *command.defer_with], command.deferred
        on_text = call.on_text and not _needs_the_disk(tool, own, cwd)
        args, file = call.args, place or path
        if on_text and command:
            args, file, added = command.stdin or (), path, [*added, *call.options]
        lead = next((i for i, word in enumerate(args) if word.startswith("-") or FILE in word), len(args))
        args = tuple(word.replace(FILE, str(file)) for word in (*args[:lead], *added, *args[lead:]))
        return Launch(call, (*call.prefix, program, *args), cwd, env, on_text, leader, deferred)


def _needs_the_disk(tool: Tool, own: Mapping[str, object], cwd: Path) -> bool:
    on = (str(toolconfig.lookup(own, key)).lower() not in ("none", "false") for key in tool.no_stdin_with)
    return any(on) or any(paths.exists(cwd / name) for name in tool.no_stdin_beside)


def _program(call: Call, folder: Path, project: Project, env: Mapping[str, str], configured: bool) -> str:
    tool, typed = call.tool, call.program
    found = typed if call.own_environment else locate.program(typed, folder, project, env)
    if not project.trusted and (
        (tool.runs_project_code and configured)
        or call.own_environment
        or ("/" in typed and not os.path.isabs(typed))
        or (not found and locate.own_copy(tool.program, folder, project.root))
    ):
        fix = "Allow that with: blade-hooks trust"
        raise Unavailable(f"{tool.name} would run this project's own code for {{file}}. {fix}")
    if not found:
        raise Unavailable(
            f"{typed} not found for {{file}}. Install it: {locate.install_command(tool, folder)}"
        )
    return found


def _set(keys: Sequence[str], own: Mapping[str, object], call: Call) -> bool:
    """Whether the tool's config, or the call itself, sets one of these."""
    flags = {_flag(word) for word in call.args if word.startswith("-")}
    return any(toolconfig.lookup(own, key) is not None or key in flags for key in keys)


def _flag(word: str) -> str:
    return word.partition("=")[0].lstrip("-")


def _arguments(
    wanted: Sequence[Argument], own: Mapping[str, object], call: Call, folder: Path, top: Path
) -> list[str]:
    added: list[str] = []
    for argument in wanted:
        if not _set([*argument.unless, _flag(argument.args[0])], own, call):
            value = toolconfig.find_value(argument.sources, folder, top)
            added += [word.replace("{value}", value) for word in argument.args] if value else []
    return added
