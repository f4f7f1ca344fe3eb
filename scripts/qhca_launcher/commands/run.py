# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot guests, run a command as root in each, and shut them down.

Exits 0 if the command did in every guest, and otherwise as the first that failed.
"""

import argparse
from collections.abc import Sequence

from .. import options, postmortem, session, tracing
from ..cluster import Cluster, prepare
from ..console import complaint_in
from ..guest import CONSOLE_LINES, Guest
from ..messages import EXIT_FAILURE, quote_tail, say
from ..streams import STDERR, STDOUT, PrefixedLines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_arguments(parser)
    session.add_argument(parser, default=None)
    parser.add_argument("command", nargs="+", metavar="-- COMMAND")


def run_everywhere(cluster: Cluster, command: Sequence[str]) -> int:
    failures: list[int] = []
    sinks = [
        (PrefixedLines(guest.rank, STDOUT), PrefixedLines(guest.rank, STDERR))
        for guest in cluster.guests
    ]

    def run_in(guest: Guest) -> None:
        process = cluster.session.start(guest.rank, command)
        process.feed([])
        status = process.stream(*sinks[guest.rank])
        for sink in sinks[guest.rank]:
            sink.flush()
        if status:
            failures.append(status)
            say(f"guest {guest.rank}: the command exited with status {status}")
        cluster.barrier.abandon(guest.rank)

    try:
        cluster.each(run_in)
    finally:
        for stdout, stderr in sinks:
            stdout.flush()
            stderr.flush()
    return failures[0] if failures else 0


def _show_warnings(guest: Guest) -> None:
    if complaint := complaint_in(guest.console()):
        say(f"guest {guest.rank}: the kernel warned:\n{quote_tail(complaint, CONSOLE_LINES)}")
    if output := guest.qemu_output().strip():
        say(f"guest {guest.rank}: QEMU said:\n{quote_tail(output, CONSOLE_LINES)}")


def main(args: argparse.Namespace) -> int:
    with Cluster(prepare(options.from_arguments(args), args.session)) as cluster:
        status = EXIT_FAILURE
        try:
            status = run_everywhere(cluster, args.command)
        finally:
            tracing.show(cluster.plan)
            if status:
                postmortem.explain(cluster.guests)
        for guest in cluster.guests:
            _show_warnings(guest)
    return status
