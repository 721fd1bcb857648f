r"""The command that we register: one line that is valid in every shell that the agent may give it to.

A team commits this line, and its members' agents run it in sh, bash, zsh, fish, PowerShell or cmd. Each
family of shells has a script of its own, and finds the others' inside quotes or a remark:

    set payload -Description blade-hooks'=& CMD & rem '\'; SH; : '; POWERSHELL; '\'

`set` is the one word that they all know and that prints nothing. cmd knows no single quotes, so it runs
CMD and takes the rest for a remark. To sh and fish `\'` is a plain character, so they run SH. To
PowerShell it opens a string that ends after SH. There `set` also keeps the payload, if the agent has
piped it to the line, as Cursor does. After any change to the line, Codex and Blade ask for trust again.
"""

import json

from blade_hooks.system import paths

POWERSHELL, CMD = "PowerShell", "cmd"
DAMAGED = "blade-hooks: the launcher is an empty file, so no rule ran. Write it again: blade-hooks trust"

_LAUNCHER = f'"$HOME/{paths.LAUNCHER}"'
_OPENING = "set payload -Description blade-hooks"
_PLAIN = f"test -x {_LAUNCHER} && "  # how a command for sh alone begins, as all did up to release 0.2


def is_ours(command: str) -> bool:
    return command.startswith((_OPENING, _PLAIN))


def for_sh(host: str, notice: str, last_step: str) -> str:
    """Try the launcher, then PATH. The script has no single quote, which would end PowerShell's string."""
    # A shell runs an empty file as a script that succeeds, so the launcher's size has to be tested.
    return (
        f"test -x {_LAUNCHER} && test -s {_LAUNCHER} && {_LAUNCHER} --host {host} && exit 0; "
        f"command -v blade-hooks >/dev/null && blade-hooks hook --host {host} && exit 0; "
        f"test -e {_LAUNCHER} && test ! -s {_LAUNCHER} && {notice}; {last_step}"
    )


def unless_marked(mark: str) -> str:
    """What ends the sh script early while the session has a mark. engine/shortcut.py says when that is."""
    own, user = f'"$HOME/{paths.MARKS}/{mark}"', f'"$HOME/{paths.USER_SETTINGS}"'
    approvals = f'"$HOME/{paths.APPROVALS}"'
    same_text = f"test ! -e {own} -o ! -e {user} || cmp -s {own} {user}"
    same_time = f"test -e {own} && test ! {own} -nt {approvals} && test ! {own} -ot {approvals}"
    return f"{same_text} && {same_time} && exit 0; "


def printing(line: str) -> str:
    """The sh command that prints a line, which must not hold a quote that is single, `$` or a backtick."""
    return f"echo {json.dumps(line)}"


def for_powershell(host: str) -> str:
    """The same, in what PowerShell 5.1 understands, and with no quotes, which agents pass on unreliably."""
    call = f"& $p @args --host {host}"
    return (
        f"function ask($p) {{ try {{ if ($payload) {{ $payload | {call} }} else {{ {call} }}; "
        "if (!$LASTEXITCODE) { exit 0 } } catch {} }; "
        f"if ($env:USERPROFILE) {{ ask $env:USERPROFILE/{paths.LAUNCHER}.cmd }} "
        f"else {{ ask $HOME/{paths.LAUNCHER} }}; ask blade-hooks hook; exit 0"
    )


def _for_cmd(host: str) -> str:
    # Qwen Code puts a backslash before each quote, so the quotes stand where the path can take one more.
    launcher = '%USERPROFILE:~0,2%"%USERPROFILE:~2%"\\' + paths.LAUNCHER.replace("/", "\\") + ".cmd"
    # Without the variable, cmd would prefer a program named blade-hooks that lies in the project.
    return (
        f"call {launcher} --host {host} 2>nul & (if not errorlevel 1 exit 0) & "
        f"set NoDefaultCurrentDirectoryInExePath=1& call blade-hooks hook --host {host} 2>nul & exit 0"
    )


def joined(host: str, sh: str, shells: tuple[str, ...]) -> str:
    """`shells` are those that the agent may use besides the family of sh."""
    cmd = f"'=& {_for_cmd(host)} & rem '" if CMD in shells else ""
    if POWERSHELL in shells:
        return f"{_OPENING}{cmd}\\'; {sh}; : '; {for_powershell(host)}; '\\'"
    return f"{_OPENING}{cmd}; {sh}" if cmd else sh
