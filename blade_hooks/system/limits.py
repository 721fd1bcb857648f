"""Size limits, in bytes. docs/safety.md states them."""

import sys

MIB = 1024 * 1024

PAYLOAD = 64 * MIB
FILE = 16 * MIB
SETTINGS = 1 * MIB
TEMPLATE = 32 * 1024
OUTPUT = 64 * MIB  # what one command may print before it is ended
LOG = 5 * MIB  # per generation; two are kept
# Linux's MAX_ARG_STRLEN. On Windows, the whole command line must fit into 32 Ki characters.
ARGUMENT = (30 if sys.platform == "win32" else 128) * 1024
SHELL_COMMAND = 1 * MIB  # an agent's command is searched for file names up to here


def describe(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // 1024} KiB"
