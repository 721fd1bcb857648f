"""The entry point. An agent waits for `hook`, so that goes nowhere near click."""

import sys

from blade_hooks import debug


def main() -> None:
    wanted, args = debug.take_flag(sys.argv[1:])
    if args[:1] == ["hook"] and not {"-h", "--help"} & set(args):
        from blade_hooks.server import launcher

        launcher.stand_in(sys.argv[1:])
    else:
        from blade_hooks.cli import main as cli

        cli.main([f"--debug={wanted}", *args] if wanted else args, prog_name="blade-hooks")


if __name__ == "__main__":
    main()
