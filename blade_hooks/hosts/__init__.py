"""The payloads, replies and settings file of each agent. No other package knows which agent called."""

from blade_hooks.hosts.blade import Blade
from blade_hooks.hosts.claude import Claude
from blade_hooks.hosts.cline import Cline
from blade_hooks.hosts.codex import Codex
from blade_hooks.hosts.copilot import Copilot
from blade_hooks.hosts.cursor import Cursor
from blade_hooks.hosts.dialect import Dialect
from blade_hooks.hosts.droid import Droid
from blade_hooks.hosts.easycode import EasyCode
from blade_hooks.hosts.fields import Json
from blade_hooks.hosts.gemini import Gemini
from blade_hooks.hosts.host import Host
from blade_hooks.hosts.kilo import Kilo
from blade_hooks.hosts.kimi import Kimi
from blade_hooks.hosts.opencode import OpenCode
from blade_hooks.hosts.pi import Pi
from blade_hooks.hosts.qwen import Qwen
from blade_hooks.hosts.vscode import VSCode
from blade_hooks.hosts.zcode import ZCode
from blade_hooks.model import Phase

__all__ = ["AGENT_VARIABLES", "HOSTS", "Host", "events_after_calls", "identify"]

_KINDS = (
    Claude,
    Blade,
    Gemini,
    Codex,
    OpenCode,
    Kimi,
    Qwen,
    Copilot,
    Cursor,
    EasyCode,
    ZCode,
    Cline,
    Droid,
    Kilo,
    Pi,
)
HOSTS: dict[str, Host] = {kind.name: kind() for kind in _KINDS}
_VSCODE = VSCode()
AGENT_VARIABLES = tuple(prefix for host in HOSTS.values() for prefix in host.variables)


def events_after_calls(host: Host) -> list[str]:
    """The events on which a user may have put a formatter. We do not register for Cursor's afterFileEdit."""
    return [*(name for name, phase in host.events.items() if phase is Phase.POST), "afterFileEdit"]


def identify(payload: Json, named: str | None) -> Dialect:
    """The agent that sent the payload. Others run the hooks of Claude Code and Copilot CLI too."""
    if named in HOSTS and named not in ("claude", "copilot"):
        return HOSTS[named]
    if _VSCODE.recognises(payload):
        return _VSCODE
    if named == "copilot":
        return HOSTS[named]
    return next((host for host in HOSTS.values() if host.recognises(payload)), HOSTS["claude"])
