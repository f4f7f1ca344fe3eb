# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot guests, run a command as root in each, and shut them down.

Exits 0 if the command did in every guest, and otherwise as the first that failed.
"""

import argparse

from ..client import session
from ..guests import postmortem
from ..guests.cluster import Cluster, prepare
from ..guests.console import complaint_in
from ..guests.guest import CONSOLE_LINES, Guest
from ..machine import tracing
from ..messages import EXIT_FAILURE, quote_tail, say
from ..options import arguments, guest_options
from ..workloads.every_guest import Everywhere


def add_arguments(parser: argparse.ArgumentParser) -> None:
    guest_options.add_arguments(parser)
    session.add_argument(parser, default=None)
    parser.add_argument(
        "--fail-fast", action="store_true", help="when COMMAND fails in one guest, stop the others"
    )
    arguments.add_command(parser, "[OPTIONS]")


def _show_warnings(guest: Guest) -> None:
    if complaint := complaint_in(guest.console()):
        say(f"guest {guest.rank}: the kernel warned:\n{quote_tail(complaint, CONSOLE_LINES)}")
    if output := guest.qemu_output().strip():
        say(f"guest {guest.rank}: QEMU said:\n{quote_tail(output, CONSOLE_LINES)}")


def main(args: argparse.Namespace) -> int:
    with Cluster(prepare(guest_options.from_arguments(args), args.session)) as cluster:
        status = EXIT_FAILURE
        try:
            status = Everywhere(cluster, args.command, args.fail_fast).run()
        finally:
            tracing.show(cluster.plan)
            if status:
                postmortem.explain(cluster.plan)
        for guest in cluster.guests:
            _show_warnings(guest)
    return status
