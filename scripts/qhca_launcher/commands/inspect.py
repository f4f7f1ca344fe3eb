# SPDX-License-Identifier: GPL-2.0-or-later
"""Show the live tables and counters of a guest's card.

The text has the main columns, and the counters that are not 0. --json has everything.
"""

import argparse
import json

from ..client import session
from ..client.card import TABLES, Row, add_card_argument, format_table, open_card

# The other tables are narrow enough to be shown whole.
MAIN_COLUMNS = {
    "qp": [
        *("qpn", "type", "state", "uar", "pd", "send_cq", "recv_cq", "srq"),
        *("dest_qpn", "dest_gid", "gid_index", "path_mtu", "sq_psn", "rq_psn", "outstanding"),
    ],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_argument(parser)
    add_card_argument(parser)
    parser.add_argument("rank", type=int, metavar="N")
    parser.add_argument(
        "table",
        nargs="?",
        choices=TABLES,
        metavar="TABLE",
        help=f"one of {', '.join(TABLES)} (default: all)",
    )
    parser.add_argument("--json", action="store_true", help="print a list of rows for each table")


def _as_text(name: str, rows: list[Row]) -> str:
    if name == "counters":
        rows = [row for row in rows if row["value"]]
    if not rows:
        return "(empty)"
    every_column = dict.fromkeys(column for row in rows for column in row)
    return format_table(rows, MAIN_COLUMNS.get(name, list(every_column)))


def main(args: argparse.Namespace) -> int:
    with open_card(session.Session(args.session), args.rank, args.card) as card:
        tables = {name: card.table(name) for name in ([args.table] if args.table else TABLES)}
    if args.json:
        print(json.dumps(tables[args.table] if args.table else tables, indent=2))
    elif args.table:
        print(_as_text(args.table, tables[args.table]))
    else:
        parts = (f"{name}:\n{_as_text(name, rows)}" for name, rows in tables.items() if rows)
        print("\n\n".join(parts))
    return 0
