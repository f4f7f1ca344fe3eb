# SPDX-License-Identifier: GPL-2.0-or-later
"""Move a running guest to a new QEMU process.

Its commands and connections carry on. docs/migration.md has the details.
"""

import argparse
import json

from ..client import session
from ..guests.migration import MAX_DOWNTIME_MS
from ..messages import UsageError, say
from ..options.nics import SERVER_KINDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_argument(parser)
    parser.add_argument("rank", type=int, metavar="N")
    parser.add_argument(
        "--downtime", type=int, default=100, metavar="MS", help="the pause to aim for (default 100)"
    )
    parser.add_argument("--json", action="store_true", help="print the times and the size")


def _check_kinds(kinds: list[str], rank: int) -> None:
    if rank not in range(len(kinds)):
        raise session.no_such_guest(rank, len(kinds))
    if kinds[rank] in SERVER_KINDS:
        raise UsageError(f"guest {rank} cannot move: QEMU cannot migrate a vfio-user device")
    if len(kinds) == 2 and kinds[1 - rank] in SERVER_KINDS:
        raise UsageError(f"guest {rank} cannot move while its only peer has --nic vfio-user")


def move(guests: session.Session, rank: int, downtime_ms: int) -> dict[str, float]:
    if not 1 <= downtime_ms <= MAX_DOWNTIME_MS:
        raise UsageError(f"--downtime must be from 1 to {MAX_DOWNTIME_MS}")
    _check_kinds([guest["nic"] for guest in guests.guests()], rank)
    return dict(guests.request("migrate", rank=rank, downtime_ms=downtime_ms))


def main(args: argparse.Namespace) -> int:
    result = move(session.Session(args.session), args.rank, args.downtime)
    if args.json:
        print(json.dumps(result))
    else:
        copied = f"{result['bytes'] // 2**20} MiB in {result['seconds']:.1f} s"
        pause_ms = result["pause_seconds"] * 1000
        say(f"guest {args.rank} has moved: {copied}, with a pause of {pause_ms:.0f} ms")
    return 0
