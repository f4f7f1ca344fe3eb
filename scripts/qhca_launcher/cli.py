# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line. Each module in commands/ is one subcommand.

Its docstring is the help text, add_arguments(parser) declares its arguments,
and main(args) returns the exit status.
"""

import argparse
import importlib
import os
import pkgutil
import signal
import sys
from types import FrameType

from . import commands
from .messages import EXIT_FAILURE, LauncherError, say


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="qhca", description="Builds qhca, an emulated RDMA card, and runs guests that have it."
    )
    subparsers = parser.add_subparsers(required=True, metavar="SUBCOMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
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
    """argparse would take --qemu-arg's value for an option, and drop a command's own "--"."""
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


def _exit_on_signal(number: int, _frame: FrameType | None) -> None:
    raise SystemExit(128 + number)


def main(argv: list[str]) -> int:
    # An ordinary user's PATH lacks ip, depmod and others that need no root.
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _exit_on_signal)
    args = parse(argv)
    try:
        return int(args.main(args))
    except LauncherError as error:
        say(str(error))
        return error.status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        say(str(error))
        return EXIT_FAILURE
