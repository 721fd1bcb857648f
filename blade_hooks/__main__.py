"""The entry point. An agent waits for `hook`, so that goes nowhere near click."""

import sys

from blade_hooks import debug


def main() -> None:
    wanted, args = debug.take_flag(sys.argv[1:])
    is_hook = args[:1] == ["hook"]
    if sys.platform == "win32":
        print("blade-hooks needs Linux or macOS. On Windows, run it and your agent in WSL.", file=sys.stderr)
        sys.exit(0 if is_hook else 1)
    if is_hook and not {"-h", "--help"} & set(args):
        from blade_hooks.server import launcher

        launcher.stand_in(sys.argv[1:])
    else:
        from blade_hooks.cli import main as cli

        cli.main([f"--debug={wanted}", *args] if wanted else args, prog_name="blade-hooks")


if __name__ == "__main__":
    main()
