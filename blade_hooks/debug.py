"""The trace's filter, as the command line, the environment and the settings spell it."""

from collections.abc import Sequence

TOPICS = ("hooks", "config", "server")
VARIABLE = "BLADE_HOOKS_DEBUG"


def take_flag(args: Sequence[str]) -> tuple[str, list[str]]:
    """The filter ("" for no flag) and the other arguments. `--debug` may stand anywhere, even bare."""
    for index, word in enumerate(args[: args.index("--")] if "--" in args else args):
        if word.startswith("--debug="):
            return word.partition("=")[2] or "1", take_flag([*args[:index], *args[index + 1 :]])[1]
        if word == "--debug":
            value = "".join(args[index + 1 : index + 2])
            given = "," in value or value.startswith("!") or value.lower() in TOPICS
            return value if given else "1", take_flag([*args[:index], *args[index + 1 + given :]])[1]
    return "", list(args)


def topics(*filters: str | bool | None) -> set[str]:
    """What filters such as `hooks,config` or `!server` ask for."""
    wanted: set[str] = set()
    for one in filters:
        if one and one not in ("0", "false"):
            words = {word.strip().lower() for word in str(one).split(",")} - {"", "1", "true", "*"}
            named = {word for word in words if not word.startswith("!")}
            wanted |= (named or set(TOPICS)) - {word[1:] for word in words - named}
    return wanted
