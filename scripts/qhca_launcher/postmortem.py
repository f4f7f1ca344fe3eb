# SPDX-License-Identifier: GPL-2.0-or-later
"""What the guests have to say before they are stopped: refusals, logs and tables."""

import json
import re
import shutil
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from . import tracing
from .agent import encode_start
from .card import TABLES, Card, Row, format_refusal, monitor_of
from .messages import LauncherError, quote_tail, say
from .protocol import Connection
from .qmp import Qmp
from .remote import RemoteProcess

if TYPE_CHECKING:
    from .guest import Guest

SHOWN_RECORDS = 20
FILES = (
    *("console.log", "qemu.log", "trace.log", "server-trace.log"),
    *("dmesg.log", "refusals.log", "card.json"),
)

# A guest or a QEMU that hangs must not keep the launcher from ending.
PATIENCE_SECONDS = 10
CPU_STATE = re.compile(r"^[ER]IP=(\w+) .* HLT=(\d)", re.MULTILINE)


def _tables(guest: "Guest", *names: str) -> dict[str, list[Row]]:
    """Empty if the guest has no card, or the process that hosts it is gone."""
    monitor = monitor_of(guest.plan.session, guest.rank, guest.plan.options.nic_of(guest.rank))
    with suppress(LauncherError, OSError), Qmp(monitor, PATIENCE_SECONDS) as qmp:
        return {name: Card(qmp).table(name) for name in names}
    return {}


def _as_text(records: list[Row]) -> str:
    return "".join(f"{format_refusal(record)}\n" for record in records)


def refusals(guest: "Guest") -> str:
    return _as_text(_tables(guest, "refusals").get("refusals", []))


def cpus(guest: "Guest") -> str:
    """Tells a guest that spins from one that sleeps. Its kernel is not moved, so the addresses
    are those of its System.map."""
    try:
        with Qmp(guest.plan.session.qmp_socket(guest.rank), PATIENCE_SECONDS) as qmp:
            state = qmp.execute("query-status")["status"]
            dump = qmp.execute("human-monitor-command", **{"command-line": "info registers -a"})
    except LauncherError as error:
        return str(error)
    places = [
        f"CPU {number} is {'idle' if halted == '1' else 'busy'} at 0x{address}"
        for number, (address, halted) in enumerate(CPU_STATE.findall(dump))
    ]
    return "; ".join([f"QEMU's state is {state}", *places])


def explain(guests: Sequence["Guest"]) -> None:
    for guest in guests:
        if text := refusals(guest):
            say(f"guest {guest.rank}: its card refused:\n{quote_tail(text, SHOWN_RECORDS)}")


def _kernel_log(guest: "Guest") -> str:
    """Asks the agent directly, as the session no longer takes requests."""
    ours, theirs = socket.socketpair()
    ours.settimeout(PATIENCE_SECONDS)
    argv = ["dmesg"]
    start = encode_start(argv, guest.env, "/", None)
    with ours, theirs, suppress(LauncherError, OSError):
        relay = threading.Thread(
            target=guest.agent.relay, args=[Connection(theirs), argv, start], daemon=True
        )
        relay.start()
        return RemoteProcess(Connection(ours)).communicate().stdout
    return ""


def _save(guest: "Guest", folder: Path, running: bool) -> None:
    session = guest.plan.session
    console, qemu, trace, server_trace, dmesg, refused, card = (folder / name for name in FILES)
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier run's file would pass for this one's.
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
    if tables := _tables(guest, *TABLES):
        card.write_text(json.dumps(tables, indent=2) + "\n")
        refused.write_text(_as_text(tables["refusals"]))
    if running and guest.agent.greeted.is_set() and (text := _kernel_log(guest)):
        dmesg.write_text(text)
    for log, copy in (
        (session.console_log(guest.rank), console),
        (session.qemu_log(guest.rank), qemu),
        (tracing.log_file(session, guest.rank), trace),
        (tracing.server_log_file(session, guest.rank), server_trace),
    ):
        if log.exists():
            shutil.copyfile(log, copy)


def save_artifacts(guest: "Guest", running: bool) -> None:
    if folder := guest.plan.options.artifacts:
        try:
            _save(guest, folder / f"guest{guest.rank}", running)
        except OSError as error:
            say(f"guest {guest.rank}: cannot save the artifacts: {error}")
