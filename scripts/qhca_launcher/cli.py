# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line. Each module in commands/ is one subcommand.

Its docstring is the help text, add_arguments(parser) declares its arguments,
and main(args) returns the exit status.
"""

import argparse
import importlib
import pkgutil
from typing import NoReturn

from . import CHECKOUT_COMMANDS, VERSION, commands, paths, system
from .messages import UsageError
from .options.arguments import Parser
from .options.nics import SERVER_KINDS
from .terminal import exit_status


def make_parser(installed: bool = paths.INSTALLED) -> argparse.ArgumentParser:
    description = "Runs guests that have qhca, an emulated RDMA card, on x86-64 Linux."
    parser = Parser(prog="qhca", description=description)
    parser.add_argument("--version", action="version", version=f"qhca {VERSION}")
    subparsers = parser.add_subparsers(title="subcommands", required=True, metavar="SUBCOMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        if installed and found.name in CHECKOUT_COMMANDS:
            continue
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        description = module.__doc__ or ""
        subparser = subparsers.add_parser(
            found.name,
            help=description.partition("\n")[0],
            description=description,
            allow_abbrev=False,
        )
        module.add_arguments(subparser)
        subparser.set_defaults(main=module.main)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    """Parses the arguments, around two faults of argparse.

    It would take --qemu-arg's value for an option, and drop a "--" within COMMAND.
    """
    stand_in = "\0"
    adapted = []
    words = iter(argv)
    for word in words:
        if word == "--":
            adapted += [word, *(stand_in if later == "--" else later for later in words)]
        elif word == "--qemu-arg" and (value := next(words, None)) is not None:
            adapted.append(f"{word}={value}")
        else:
            adapted.append(word)
    args = make_parser().parse_args(adapted)
    if "command" in args:
        args.command = ["--" if word == stand_in else word for word in args.command]
    return args


def _parse_installed(argv: list[str]) -> argparse.Namespace:
    def refuse(what: str) -> NoReturn:
        raise UsageError(f"{what} needs a checkout of qhca's source: run ./qhca there")

    if argv and argv[0] in CHECKOUT_COMMANDS:
        refuse(argv[0])
    args = parse(argv)
    for option in ("kernel", "gdb"):
        if option in args:
            refuse(f"--{option}")
    for kind in SERVER_KINDS:
        if kind in getattr(args, "nic", ()):
            refuse(f"--nic {kind}")
    return args


def parse_possible(argv: list[str]) -> argparse.Namespace:
    """Like parse(), but an installation refuses what needs a checkout."""
    return _parse_installed(argv) if paths.INSTALLED else parse(argv)


def main(argv: list[str]) -> int:
    def subcommand() -> int:
        args = parse_possible(argv)
        system.require_linux()
        return int(args.main(args))

    return exit_status.run(subcommand)
