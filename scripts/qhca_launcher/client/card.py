# SPDX-License-Identifier: GPL-2.0-or-later
"""A running card as QMP shows it: tables, refusal records and faults."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..channels.qmp import NIC_PATH, Qmp
from ..messages import UsageError
from ..options.nics import CARD_KINDS, SERVER_KINDS, numbered
from .session import Session, no_such_guest

Row = dict[str, Any]

TABLES = (
    *("card", "uar", "pd", "xrcd", "qp", "cq", "srq", "eq", "mr", "mw", "ah", "dm"),
    *("gid", "mcast", "macsec", "counters", "refusals", "faults", "face", "rq_table", "flow"),
)

# These are shown in hexadecimal, as the card's refusal records show them.
HEX_COLUMNS = (
    *("qpn", "cqn", "srqn", "ah", "pd", "xrcd", "key", "mr", "qp", "srq", "cq"),
    *(
        "send_cq",
        "recv_cq",
        "dest_qpn",
        "qkey",
        "sq_psn",
        "rq_psn",
        "rq_table",
        "flow",
        "first_qpn",
    ),
)


class Card:
    def __init__(self, qmp: Qmp, path: str = NIC_PATH) -> None:
        self._qmp = qmp
        self._path = path

    def get(self, name: str) -> Any:
        return self._qmp.execute("qom-get", path=self._path, property=name)

    def set(self, name: str, value: object) -> None:
        self._qmp.execute("qom-set", path=self._path, property=name, value=value)

    def table(self, name: str) -> list[Row]:
        rows: list[Row] = []
        while True:
            self.set("inspect-offset", len(rows))
            page = self.get(f"inspect-{name}")
            columns = page["columns"]
            rows += [{key: row[key] for key in columns if key in row} for row in page["rows"]]
            if not page["rows"] or len(rows) >= page["total"]:
                return rows


def monitor_of(session: Session, rank: int, kind: str, card: int = 0) -> Path:
    """The QMP socket of the process that hosts the card."""
    if kind in SERVER_KINDS:
        return session.server_qmp_socket(rank, card)
    return session.qmp_socket(rank)


def path_of(kind: str, card: int) -> str:
    """The card's name on that socket. Each qhca-server has only one."""
    return NIC_PATH if kind in SERVER_KINDS else numbered(NIC_PATH, card)


def ranks_with_card(session: Session) -> list[int]:
    return [rank for rank, guest in enumerate(session.guests()) if guest["nic"] in CARD_KINDS]


def card_count(session: Session) -> int:
    # The launcher that keeps the guests may be of a release without --cards.
    return int(session.guests()[0].get("cards", 1))


@contextmanager
def open_card(session: Session, rank: int, card: int = 0) -> Iterator[Card]:
    guests = session.guests()
    if not 0 <= rank < len(guests):
        raise no_such_guest(rank, len(guests))
    kind = guests[rank]["nic"]
    if kind not in CARD_KINDS:
        raise UsageError(f"guest {rank} has {kind}, not the card")
    if card and card not in range(count := card_count(session)):
        raise UsageError(f"there is no card {card}: they are numbered from 0 to {count - 1}")
    with Qmp(monitor_of(session, rank, kind, card)) as qmp:
        yield Card(qmp, path_of(kind, card))


def add_card_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--card", type=int, default=0, metavar="C", help="which of --cards")


def format_refusal(record: Row) -> str:
    repeats = f" ({record['count']} times)" if record["count"] > 1 else ""
    card = f"card {record['card']}  " if "card" in record else ""
    return f"{card}{record['time_ns'] / 1e9:.3f} s  {record['reason']}: {record['text']}{repeats}"


def _cell(column: str, value: object) -> str:
    if value is None or value == []:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ",".join(_cell(column, item) for item in value)
    return hex(value) if isinstance(value, int) and column in HEX_COLUMNS else str(value)


def align(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )


def format_table(rows: Sequence[Row], columns: Sequence[str]) -> str:
    """Leaves out the columns that no row has a value for."""
    used = [name for name in columns if any(row.get(name) is not None for row in rows)]
    return align([used, *([_cell(name, row.get(name)) for name in used] for row in rows)])
