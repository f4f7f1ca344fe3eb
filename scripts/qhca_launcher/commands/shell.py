# SPDX-License-Identifier: GPL-2.0-or-later
"""Open a root shell in one of the guests that `up` started."""

import argparse
import os
import signal
import termios
import tty
from contextlib import suppress
from functools import partial

from ..channels.remote_process import RemoteProcess
from ..client import session
from ..terminal.streams import STDERR, STDOUT, input_chunks, write

# The system of --root or --image may have no bash.
SHELL = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash --login; exec /bin/sh -l"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_argument(parser)
    parser.add_argument("rank", type=int, metavar="N")


def _terminal_size() -> tuple[int, int]:
    size = os.get_terminal_size(0)
    return size.lines or 24, size.columns or 80


def _converse(process: RemoteProcess) -> int:
    process.feed(input_chunks())
    return process.stream(partial(write, STDOUT), partial(write, STDERR))


def main(args: argparse.Namespace) -> int:
    target = session.Session(args.session)
    if not os.isatty(0):
        return _converse(target.start_for_user(args.rank, SHELL))
    env = {"TERM": os.environ.get("TERM", "vt100")}
    process = target.start_for_user(args.rank, SHELL, env=env, terminal=_terminal_size())
    signal.signal(signal.SIGWINCH, lambda *_: process.resize(*_terminal_size()))
    modes = termios.tcgetattr(0)
    try:
        tty.setraw(0, termios.TCSADRAIN)
        return _converse(process)
    finally:
        with suppress(termios.error):  # the terminal has hung up
            termios.tcsetattr(0, termios.TCSADRAIN, modes)
