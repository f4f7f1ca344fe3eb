# SPDX-License-Identifier: GPL-2.0-or-later
"""Log in by ssh to one of the guests that `up --internet` started, or run a command there."""

import argparse
import os
import shlex
from functools import partial
from pathlib import Path
from typing import NoReturn

from ..client import session, ssh
from ..messages import LauncherError
from ..options import arguments
from ..options.arguments import require
from ..terminal.streams import STDERR, STDOUT, input_chunks, write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_argument(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--config",
        action="store_true",
        help="print the path of the ssh_config by which ssh, scp and rsync reach guestN",
    )
    instead.add_argument(
        "--stdio",
        action="store_true",
        help="join standard input and output to the guest's sshd, as a ProxyCommand",
    )
    # With nargs "?" or "*", argparse would take neither after an option.
    parser.add_argument("rank", type=int, metavar="N").required = False
    parser.add_argument("command", nargs="+", default=[], metavar="COMMAND").required = False
    parser.usage = (
        f"%(prog)s [-h] [--session NAME] (N [{arguments.COMMAND_USAGE}] | --stdio N | --config)"
    )


def _relay(target: session.Session, rank: int) -> int:
    process = target.start_own(rank, ssh.SERVE_ONE)
    process.feed(input_chunks())
    return process.stream(partial(write, STDOUT), partial(write, STDERR))


def _become_ssh(config: Path, rank: int, command: list[str]) -> NoReturn:
    # The guest's shell reads what ssh sends, and is to find the same words in it.
    words = [shlex.join(command)] if command else []
    try:
        os.execvp("ssh", ["ssh", "-F", str(config), "--", f"guest{rank}", *words])
    except FileNotFoundError:
        raise LauncherError(
            "this host has no ssh: install openssh-client, or use `qhca shell` or `qhca exec`"
        ) from None


def main(args: argparse.Namespace) -> int:
    require(args.config == (args.rank is None), "give either a guest's number or --config")
    require(not (args.stdio and args.command), "--stdio takes no COMMAND")
    target = session.Session(args.session)
    count = len(target.guests())
    config = ssh.config_file(target)
    require(config.exists(), "these guests have no ssh: start them with --internet")
    if args.config:
        print(config)
        return 0
    if not 0 <= args.rank < count:
        raise session.no_such_guest(args.rank, count)
    if args.stdio:
        return _relay(target, args.rank)
    _become_ssh(config, args.rank, args.command)
