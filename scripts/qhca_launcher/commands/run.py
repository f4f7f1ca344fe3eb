# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot guests, run a command as root in each, and shut them down.

Exits 0 if the command did in every guest, and otherwise as the first that failed.
"""

import argparse
import re
from collections.abc import Sequence

from ..client import session
from ..guests import kernel_checks, postmortem
from ..guests.cluster import Cluster, prepare
from ..guests.guest import CONSOLE_LINES, Guest
from ..lab.reports import complaint_in
from ..machine import tracing
from ..messages import EXIT_FAILURE, quote_tail, say
from ..options import arguments, guest_arguments
from ..options.arguments import require
from ..options.guest_options import GuestOptions
from ..workloads.every_guest import Everywhere

EXIT_NO_RDMA = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    guest_arguments.add_arguments(parser)
    session.add_argument(parser, default=None)
    parser.add_argument(
        "--fail-fast", action="store_true", help="when COMMAND fails in one guest, stop the others"
    )
    parser.add_argument(
        "--on",
        nargs=2,
        action="append",
        default=[],
        metavar=("N", "TEXT"),
        help="a shell command for guest N, in place of COMMAND; implies --fail-fast",
    )
    parser.add_argument("--expect-rdma", action="store_true", help="fail if no card carried RDMA")
    arguments.add_command(parser, "[OPTIONS]", required=False)


def commands_of(args: argparse.Namespace, options: GuestOptions) -> dict[int, Sequence[str]]:
    """By rank. With --on and no COMMAND, a guest may have none."""
    require(args.command or args.on, "one is required: COMMAND or --on; see `qhca run --help`")
    texts: dict[int, str] = {}
    for number, text in args.on:
        require(re.fullmatch("[0-9]{1,9}", number), f"--on: {number!r} is not a guest's number")
        rank = int(number)
        require(rank < options.count, f"--on: {session.no_such_guest(rank, options.count)}")
        require(text.strip(), f"--on {rank}: the command is empty")
        if texts.get(rank, text) != text:
            arguments.say_replaced(f"--on {rank}", texts[rank], text)
        texts[rank] = text
    everywhere = dict.fromkeys(range(options.count), args.command) if args.command else {}
    return everywhere | {rank: ["/bin/sh", "-c", "--", text] for rank, text in texts.items()}


def _show_warnings(guest: Guest) -> None:
    if complaint := complaint_in(guest.console()):
        text = quote_tail(guest.end_of(complaint), CONSOLE_LINES)
        say(f"guest {guest.rank}: the kernel warned:\n{text}")
    if output := guest.qemu_output().strip():
        say(f"guest {guest.rank}: QEMU said:\n{quote_tail(output, CONSOLE_LINES)}")


def main(args: argparse.Namespace) -> int:
    options = guest_arguments.from_arguments(args)
    commands = commands_of(args, options)
    require(options.has_card or not args.expect_rdma, "--expect-rdma: no guest has the card")
    with Cluster(prepare(options, args.session)) as cluster:
        status = EXIT_FAILURE
        try:
            with kernel_checks.watching(cluster):
                status = Everywhere(cluster, commands, args.fail_fast or bool(args.on)).run()
            if not status and args.expect_rdma and not postmortem.has_carried_rdma(cluster.plan):
                say("--expect-rdma: the command succeeded, but no card carried an RDMA packet")
                status = EXIT_NO_RDMA
        finally:
            tracing.show(cluster.plan)
            if status:
                postmortem.explain(cluster.plan)
        kernel_checks.conclude(cluster)
        for guest in cluster.guests:
            _show_warnings(guest)
    return status
