# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a command as root in one of the guests that `up` started.

Its input, output and exit status are this command's own.
"""

import argparse
import os
from functools import partial

from ..client import session
from ..messages import say
from ..options import arguments, variables
from ..terminal.streams import STDERR, STDOUT, input_chunks, write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_argument(parser)
    parser.add_argument(
        "--env", action="append", default=[], metavar="NAME[=VALUE]", help=variables.HELP
    )
    parser.add_argument("rank", type=int, metavar="N")
    arguments.add_command(parser, "[-h] [--session NAME] [--env NAME[=VALUE]] N")


def main(args: argparse.Namespace) -> int:
    variables.check(args.env)
    variables.say_what_is_unused(args.env)
    env = variables.values_of(args.env)
    process = session.Session(args.session).start_for_user(args.rank, args.command, env=env)
    # Reading a terminal would stop a job that runs in the background.
    process.feed([] if os.isatty(0) else input_chunks())
    return process.stream(partial(write, STDOUT), partial(write, STDERR), notice=say)
