"""What the guests have to say before they are stopped: refusals, traces and artifacts."""

import json
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .card import TABLES, Card, Row, format_refusal
from .guest import Guest
from .messages import LauncherError, quote_tail, say
from .qmp import Qmp
from .streams import STDERR, PrefixedLines

if TYPE_CHECKING:
    from .cluster import Cluster

SHOWN_RECORDS = 20

# A guest or a QEMU that hangs must not keep the launcher from ending.
PATIENCE_SECONDS = 10


def _tables(guest: Guest, *names: str) -> dict[str, list[Row]]:
    """Empty if the guest has no card, or its QEMU is gone."""
    monitor = guest.plan.session.qmp_socket(guest.rank)
    with suppress(LauncherError, OSError), Qmp(monitor, PATIENCE_SECONDS) as qmp:
        return {name: Card(qmp).table(name) for name in names}
    return {}


def _as_text(records: list[Row]) -> str:
    return "".join(f"{format_refusal(record)}\n" for record in records)


def explain(cluster: "Cluster") -> None:
    for guest in cluster.guests:
        if records := _tables(guest, "refusals").get("refusals"):
            latest = quote_tail(_as_text(records), SHOWN_RECORDS)
            say(f"guest {guest.rank}: the card's latest refusals:\n{latest}")


def _save_kernel_log(guest: Guest, path: Path) -> None:
    def save() -> None:
        with suppress(LauncherError, OSError):
            path.write_text(guest.plan.session.start(guest.rank, ["dmesg"]).communicate().stdout)

    if guest.agent.greeted.is_set() and guest.process and guest.process.poll() is None:
        thread = threading.Thread(target=save, daemon=True)
        thread.start()
        thread.join(PATIENCE_SECONDS)


def _save_artifacts(guest: Guest, folder: Path) -> None:
    session = guest.plan.session
    names = ("console.log", "qemu.log", "trace.log", "dmesg.log", "refusals.log", "card.json")
    console, qemu, trace, dmesg, refusals, card = (folder / name for name in names)
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier run's file would pass for this one's.
    for name in names:
        (folder / name).unlink(missing_ok=True)
    if tables := _tables(guest, *TABLES):
        card.write_text(json.dumps(tables, indent=2) + "\n")
        refusals.write_text(_as_text(tables["refusals"]))
    _save_kernel_log(guest, dmesg)
    for log, copy in (
        (session.console_log, console),
        (session.qemu_log, qemu),
        (session.trace_log, trace),
    ):
        with suppress(FileNotFoundError):
            shutil.copyfile(log(guest.rank), copy)


def show_traces(cluster: "Cluster") -> None:
    if cluster.options.trace and not cluster.options.artifacts:
        for guest in cluster.guests:
            sink = PrefixedLines(guest.rank, STDERR)
            with cluster.session.trace_log(guest.rank).open("rb") as log:
                for line in log:
                    sink(line)
            sink.flush()


def finish(cluster: "Cluster", _kind: object, error: BaseException | None, _trace: object) -> None:
    """An exit callback, for the last moment at which the guests still run."""
    if isinstance(error, LauncherError):
        explain(cluster)
    if folder := cluster.options.artifacts:
        for guest in cluster.guests:
            _save_artifacts(guest, folder / f"guest{guest.rank}")
