# SPDX-License-Identifier: GPL-2.0-or-later
"""Failing the guests of a kernel with checks, when one of those has something to report."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..lab import leaks, source_lines
from ..lab.reports import COMPLAINT, reports_in
from ..messages import LauncherError, quote_tail
from .cluster import Cluster
from .guest import Guest

POLL_SECONDS = 0.5
# A report is whole once the console has been quiet for a while.
QUIET_SECONDS = 2
MOST_WAITS = 5
SHOWN_REPORTS = 3
REPORT_LINES = 250
# Enough for a report's first line, of which a look at the console may have seen only a part.
OVERLAP_BYTES = 200
TIMESTAMP = re.compile(r"^\[[ \d.]+\] ", re.MULTILINE)


def describe(guest: Guest, reports: Sequence[str]) -> str:
    shown = ["\n".join(each.splitlines()[:REPORT_LINES]) for each in reports[:SHOWN_REPORTS]]
    text = TIMESTAMP.sub("", "\n\n".join(shown))
    text = source_lines.annotate(text, guest.plan.options.chosen_kernel)
    if more := len(reports) - len(shown):
        text += f"\nand {more} more"
    return f"guest {guest.rank}: the kernel reported:\n{quote_tail(text, len(text))}"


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
            texts.append(describe(guest, its_own) if first == guest.rank else same)
    return LauncherError("\n".join(texts)) if texts else None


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
                reports = [reports_in(each.console()) for each in cluster.guests]
                if not over.is_set() and (failure := _failure(cluster, reports)):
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


def find_leaks(cluster: Cluster) -> list[list[str]]:
    """Those of each guest."""
    if not cluster.plan.seeks_leaks:
        return [[] for _ in cluster.guests]
    return cluster.each(lambda guest: leaks.find(guest.agent))


def conclude(cluster: Cluster) -> None:
    """Raises if a guest has leaked, or has had a report since its boot."""
    if cluster.plan.is_checked:
        pairs = zip(cluster.guests, find_leaks(cluster), strict=True)
        reports = [reports_in(guest.console()) + leaked for guest, leaked in pairs]
        if failure := _failure(cluster, reports):
            raise failure
