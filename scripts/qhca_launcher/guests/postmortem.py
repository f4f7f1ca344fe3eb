# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest's cards and CPUs say of it, before it is stopped."""

import re
from contextlib import suppress

from ..channels.qmp import Qmp
from ..client.card import Card, Row, format_refusal, monitor_of, path_of
from ..machine.plan import Plan
from ..messages import LauncherError, quote_tail, say

SHOWN_RECORDS = 20
RDMA_COUNTERS = ("tx_roce_packets", "rx_roce_packets", "loopback_packets")

# A guest or a QEMU that hangs must not keep the launcher from ending.
PATIENCE_SECONDS = 10
CPU_STATE = re.compile(r"^[ER]IP=(\w+) .* HLT=(\d)", re.MULTILINE)


def tables_of(plan: Plan, rank: int, card: int, *names: str) -> dict[str, list[Row]]:
    """The card's tables by name; none if there is no card, or its process has ended."""
    kind = plan.options.nic_of(rank)
    monitor = monitor_of(plan.session, rank, kind, card)
    with suppress(LauncherError, OSError), Qmp(monitor, PATIENCE_SECONDS) as qmp:
        return {name: Card(qmp, path_of(kind, card)).table(name) for name in names}
    return {}


def _rows(plan: Plan, rank: int, table: str) -> list[Row]:
    """One table of all the guest's cards. If it has several, each row says whose it is."""
    cards = plan.options.cards
    return [
        row | {"card": card} if cards > 1 else row
        for card in range(cards)
        for row in tables_of(plan, rank, card, table).get(table, [])
    ]


def refusals(plan: Plan, rank: int) -> str:
    return "".join(f"{format_refusal(record)}\n" for record in _rows(plan, rank, "refusals"))


def has_carried_rdma(plan: Plan) -> bool:
    rows = (row for rank in range(plan.options.count) for row in _rows(plan, rank, "counters"))
    return any(row["value"] for row in rows if row["name"] in RDMA_COUNTERS)


def cpus(plan: Plan, rank: int) -> str:
    """Says where each CPU is, and whether it is idle or busy.

    The kernel boots with nokaslr, so the addresses are those of its System.map.
    """
    try:
        with Qmp(plan.session.qmp_socket(rank), PATIENCE_SECONDS) as qmp:
            state = qmp.execute("query-status")["status"]
            dump = qmp.execute("human-monitor-command", **{"command-line": "info registers -a"})
    except LauncherError as error:
        return str(error)
    places = [
        f"CPU {number} is {'idle' if halted == '1' else 'busy'} at 0x{address}"
        for number, (address, halted) in enumerate(CPU_STATE.findall(dump))
    ]
    return "; ".join([f"QEMU's state is {state}", *places])


def explain(plan: Plan) -> None:
    for rank in range(plan.options.count):
        if text := refusals(plan, rank):
            say(f"guest {rank}: its card refused:\n{quote_tail(text, SHOWN_RECORDS)}")
