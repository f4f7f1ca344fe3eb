# SPDX-License-Identifier: GPL-2.0-or-later
"""Failing the guests of a kernel with checks, when one of those has something to report."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from ..channels.qmp import Qmp
from ..lab import leaks, source_lines
from ..lab.asking import kernel_log
from ..lab.reports import COMPLAINT, reports_in
from ..messages import LauncherError
from .cluster import Cluster
from .guest import Guest
from .postmortem import PATIENCE_SECONDS

POLL_SECONDS = 0.5
# A report is whole once the console has been quiet for a while.
QUIET_SECONDS = 2
MOST_WAITS = 5
LOG_SECONDS = 20
# Enough for a report's first line, of which a look at the console may have seen only a part.
OVERLAP_BYTES = 200


def reports_of(guest: Guest) -> list[str]:
    """The log is better than the console, unless it has been cleared or the guest hangs.

    It has the lines of low priority, such as a hung task's stack, and all that `quiet` hides.
    """
    logged = reports_in(kernel_log(guest.agent, LOG_SECONDS))
    return max(logged, reports_in(guest.console()), key=len)


def _essence(reports: Sequence[str]) -> str:
    """What two guests' reports have in common if they have met the same bugs in the same way."""
    text = source_lines.GUESSED_FRAME.sub("", "".join(reports))
    return str([found[0] for found in source_lines.FRAME.finditer(text)] or text)


def _failure(cluster: Cluster, reports: Sequence[Sequence[str]]) -> LauncherError | None:
    """reports has those of each guest."""
    texts = []
    first_with: dict[str, int] = {}  # the rank, by the essence of its reports
    for guest, its_own in zip(cluster.guests, reports, strict=True):
        if its_own:
            first = first_with.setdefault(_essence(its_own), guest.rank)
            same = f"guest {guest.rank}: the kernel reported the same as guest {first}"
            texts.append(guest.describe_reports(its_own) if first == guest.rank else same)
    return LauncherError("\n".join(texts)) if texts else None


def _all_reports(cluster: Cluster) -> list[list[str]]:
    with ThreadPoolExecutor(len(cluster.guests)) as pool:
        return list(pool.map(reports_of, cluster.guests))


def _await_quiet(guest: Guest) -> None:
    for _ in range(MOST_WAITS):
        before = guest.console()
        time.sleep(QUIET_SECONDS)
        if guest.console() == before:
            return


def _watch(cluster: Cluster, guest: Guest, over: threading.Event) -> None:
    with cluster.session.console_log(guest.rank).open("rb") as console:
        seen = b""
        while not over.wait(POLL_SECONDS):
            seen = seen[-OVERLAP_BYTES:] + console.read()
            if COMPLAINT.search(seen.decode(errors="replace")):
                _await_quiet(guest)
                if not over.is_set() and (failure := _failure(cluster, _all_reports(cluster))):
                    cluster.fail(failure)
                    return


@contextmanager
def watching(cluster: Cluster) -> Iterator[None]:
    """Fails the guests at the first report: after one of a deadlock, their work may never end."""
    over = threading.Event()
    for guest in cluster.guests if cluster.plan.is_checked else ():
        threading.Thread(target=_watch, args=[cluster, guest, over], daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _leaks_of(guest: Guest) -> list[str]:
    """A guest that is paused or has powered off would only let the search time out."""
    monitor = guest.plan.session.qmp_socket(guest.rank)
    with suppress(LauncherError), Qmp(monitor, PATIENCE_SECONDS) as qmp:
        if (state := qmp.execute("query-status")["status"]) != "running":
            return leaks.not_searched(f"QEMU's state is {state}")
    return leaks.find(guest.agent)


def find_leaks(cluster: Cluster) -> list[list[str]]:
    """Those of each guest. None are sought in guests that have failed or been stopped."""
    if cluster.failure or not cluster.plan.seeks_leaks:
        return [[] for _ in cluster.guests]
    return cluster.each(_leaks_of)


def conclude(cluster: Cluster) -> None:
    """Raises if a guest has had a report since its boot, or else if it has leaked."""
    if cluster.plan.is_checked and (
        failure := _failure(cluster, _all_reports(cluster))
        or _failure(cluster, find_leaks(cluster))
    ):
        raise failure
