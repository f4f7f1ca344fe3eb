# SPDX-License-Identifier: GPL-2.0-or-later
"""Collecting a guest's refusal records, logs and card tables before it is stopped."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

from ..channels.guest_agent import Agent
from ..channels.qmp import Qmp
from ..client.card import TABLES, Card, Row, format_refusal, monitor_of, path_of
from ..machine import tracing
from ..machine.plan import Plan
from ..messages import LauncherError, quote_tail, say
from ..options.nics import numbered
from .environment import SYSTEM_ENV

SHOWN_RECORDS = 20
FILES = (
    *("console.log", "qemu.log", "trace.log", "server-trace.log", "server-trace-[0-9].log"),
    *("dmesg.log", "refusals.log", "card.json", "card-[0-9].json"),
)
RDMA_COUNTERS = ("tx_roce_packets", "rx_roce_packets", "loopback_packets")

# A guest or a QEMU that hangs must not keep the launcher from ending.
PATIENCE_SECONDS = 10
CPU_STATE = re.compile(r"^[ER]IP=(\w+) .* HLT=(\d)", re.MULTILINE)


def _tables(plan: Plan, rank: int, card: int, *names: str) -> dict[str, list[Row]]:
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
        for row in _tables(plan, rank, card, table).get(table, [])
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


def _kernel_log(agent: Agent) -> str:
    with suppress(LauncherError, OSError):
        return agent.start_own(["dmesg"], SYSTEM_ENV, PATIENCE_SECONDS).communicate().stdout
    return ""


def _save(plan: Plan, rank: int, agent: Agent | None, folder: Path) -> None:
    session = plan.session
    folder.mkdir(parents=True, exist_ok=True)
    # A file left by an earlier run could be mistaken for one of this run.
    for file in [file for pattern in FILES for file in folder.glob(pattern)]:
        file.unlink()
    logs = {
        "console": session.console_log(rank),
        "qemu": session.qemu_log(rank),
        "trace": tracing.log_file(session, rank),
    }
    for card in range(plan.options.cards):
        logs[numbered("server-trace", card)] = tracing.server_log_file(session, rank, card)
        if tables := _tables(plan, rank, card, *TABLES):
            text = json.dumps(tables, indent=2) + "\n"
            (folder / f"{numbered('card', card)}.json").write_text(text)
    if (folder / "card.json").exists():
        (folder / "refusals.log").write_text(refusals(plan, rank))
    if agent and (text := _kernel_log(agent)):
        (folder / "dmesg.log").write_text(text)
    for name, log in logs.items():
        if log.exists():
            shutil.copyfile(log, folder / f"{name}.log")


def save_artifacts(plan: Plan, rank: int, agent: Agent | None) -> None:
    """For --artifacts. Without an agent to run dmesg, the kernel's log is left out."""
    if folder := plan.options.artifacts:
        try:
            _save(plan, rank, agent, folder / f"guest{rank}")
        except OSError as error:
            say(f"guest {rank}: cannot save the artifacts: {error}")
