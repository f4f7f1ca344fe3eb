# SPDX-License-Identifier: GPL-2.0-or-later
"""Collecting a guest's refusal records, logs and card tables before it is stopped."""

import json
import re
import shutil
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..channels.frames import Connection
from ..channels.guest_agent import Agent, encode_start
from ..channels.qmp import Qmp
from ..channels.remote_process import RemoteProcess
from ..client.card import TABLES, Card, Row, format_refusal, monitor_of
from ..machine import tracing
from ..machine.plan import Plan
from ..messages import LauncherError, quote_tail, say

SHOWN_RECORDS = 20
FILES = (
    *("console.log", "qemu.log", "trace.log", "server-trace.log"),
    *("dmesg.log", "refusals.log", "card.json"),
)

# A guest or a QEMU that hangs must not keep the launcher from ending.
PATIENCE_SECONDS = 10
CPU_STATE = re.compile(r"^[ER]IP=(\w+) .* HLT=(\d)", re.MULTILINE)


def _tables(plan: Plan, rank: int, *names: str) -> dict[str, list[Row]]:
    """The card's tables by name; none if there is no card, or its process has ended."""
    monitor = monitor_of(plan.session, rank, plan.options.nic_of(rank))
    with suppress(LauncherError, OSError), Qmp(monitor, PATIENCE_SECONDS) as qmp:
        return {name: Card(qmp).table(name) for name in names}
    return {}


def _as_text(records: list[Row]) -> str:
    return "".join(f"{format_refusal(record)}\n" for record in records)


def refusals(plan: Plan, rank: int) -> str:
    return _as_text(_tables(plan, rank, "refusals").get("refusals", []))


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


def _kernel_log(agent: Agent, env: Mapping[str, str]) -> str:
    """Runs dmesg through the agent directly, since the session's server has closed by now."""
    ours, theirs = socket.socketpair()
    ours.settimeout(PATIENCE_SECONDS)
    argv = ["dmesg"]
    start = encode_start(argv, env, "/", None)
    with ours, theirs, suppress(LauncherError, OSError):
        relay = threading.Thread(
            target=agent.relay, args=[Connection(theirs), argv, start], daemon=True
        )
        relay.start()
        return RemoteProcess(Connection(ours)).communicate().stdout
    return ""


def _save(plan: Plan, rank: int, agent: Agent | None, env: Mapping[str, str], folder: Path) -> None:
    session = plan.session
    console, qemu, trace, server_trace, dmesg, refused, card = (folder / name for name in FILES)
    folder.mkdir(parents=True, exist_ok=True)
    # A file left by an earlier run could be mistaken for one of this run.
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
    if tables := _tables(plan, rank, *TABLES):
        card.write_text(json.dumps(tables, indent=2) + "\n")
        refused.write_text(_as_text(tables["refusals"]))
    if agent and (text := _kernel_log(agent, env)):
        dmesg.write_text(text)
    for log, copy in (
        (session.console_log(rank), console),
        (session.qemu_log(rank), qemu),
        (tracing.log_file(session, rank), trace),
        (tracing.server_log_file(session, rank), server_trace),
    ):
        if log.exists():
            shutil.copyfile(log, copy)


def save_artifacts(plan: Plan, rank: int, agent: Agent | None, env: Mapping[str, str]) -> None:
    """For --artifacts. Without an agent to run dmesg, the kernel's log is left out."""
    if folder := plan.options.artifacts:
        try:
            _save(plan, rank, agent, env, folder / f"guest{rank}")
        except OSError as error:
            say(f"guest {rank}: cannot save the artifacts: {error}")
