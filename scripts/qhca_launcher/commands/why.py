# SPDX-License-Identifier: GPL-2.0-or-later
"""Say what the cards have refused lately, and why.

Each error completion, NAK, dropped packet and failed command leaves a record.
Times are since the guest was powered on.
"""

import argparse
import json

from ..client import session
from ..client.card import card_count, format_refusal, open_card, ranks_with_card
from ..messages import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_argument(parser)
    parser.add_argument("rank", type=int, nargs="?", metavar="N", help="one guest (default: all)")
    parser.add_argument("--json", action="store_true", help="print a list of refusals")


def main(args: argparse.Namespace) -> int:
    target = session.Session(args.session)
    records = []
    cards = card_count(target)
    for rank in ranks_with_card(target) if args.rank is None else [args.rank]:
        for number in range(cards):
            place = {"guest": rank, "card": number} if cards > 1 else {"guest": rank}
            with open_card(target, rank, number) as card:
                records += [place | record for record in card.table("refusals")]
    if args.json:
        print(json.dumps(records, indent=2))
    elif records:
        print("\n".join(f"[{record['guest']}] {format_refusal(record)}" for record in records))
    else:
        say("nothing has been refused")
    return 0
