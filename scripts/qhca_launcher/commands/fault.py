# SPDX-License-Identifier: GPL-2.0-or-later
"""Make a guest's card or link fail on purpose.

docs/faults.md lists the faults and their options.
"""

import argparse
import json

from ..channels.qmp import QmpError
from ..client import session
from ..client.card import add_card_argument, format_table, open_card
from ..messages import UsageError, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_argument(parser)
    add_card_argument(parser)
    parser.add_argument("rank", type=int, metavar="N")
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add", help="add faults")
    add.add_argument("specs", nargs="+", metavar="SPEC")
    show = actions.add_parser("list", help="show the faults, and how often each has hit")
    show.add_argument("--json", action="store_true")
    clear = actions.add_parser("clear", help="remove one fault, or all")
    clear.add_argument("id", nargs="?", default="all", metavar="ID")


def main(args: argparse.Namespace) -> int:
    with open_card(session.Session(args.session), args.rank, args.card) as card:
        try:
            if args.action == "add":
                card.set("fault", ";".join(args.specs))
            elif args.action == "clear":
                card.set("clear-fault", args.id)
            elif (faults := card.table("faults")) and not args.json:
                print(format_table(faults, list(faults[0])))
            elif args.json:
                print(json.dumps(faults, indent=2))
            else:
                say(f"guest {args.rank} has no faults")
        except QmpError as error:
            raise UsageError(str(error)) from None
    return 0
