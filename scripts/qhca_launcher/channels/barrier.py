# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's side of qhca-barrier, a guest program that waits until all guests have run it."""

import threading
from collections.abc import Callable, Collection
from functools import partial

from ..messages import QUIET_SECONDS, later, name_guests


class Barrier:
    def __init__(
        self,
        count: int,
        release: Callable[[int, int, str], None],
        notify: Callable[[int, str], None],
    ) -> None:
        """A ticket is the number that a guest's agent gives to one waiting qhca-barrier.

        release(rank, ticket, complaint) ends that wait, with success if the complaint is empty.
        notify(rank, text) tells the user why a wait is taking long.
        """
        # For each guest, its tickets in order, each with the timer that will call notify().
        self._waiting: list[dict[int, threading.Timer]] = [{} for _ in range(count)]
        self._members: Collection[int] = range(count)
        self._release = release
        self._notify = notify
        self._complaint = ""
        self._lock = threading.Lock()

    def limit_to(self, ranks: Collection[int]) -> None:
        """From now on, waits only for these guests."""
        with self._lock:
            self._members = ranks

    def enter(self, rank: int, ticket: int) -> None:
        with self._lock:
            self._waiting[rank][ticket] = later(QUIET_SECONDS, partial(self._explain, rank))
            self._settle()

    def leave(self, rank: int, ticket: int) -> None:
        with self._lock:
            if timer := self._waiting[rank].pop(ticket, None):
                timer.cancel()

    def abandon(self, rank: int) -> None:
        """Notes that this guest's command has ended: from now on, waits fail rather than hang."""
        with self._lock:
            self._complaint = self._complaint or f"the command in guest {rank} has already ended"
            self._settle()

    def wait_of(self, rank: int) -> str | None:
        """Says which guests this one waits for; None if it is not at the barrier."""
        with self._lock:
            if not self._waiting[rank]:
                return None
            absent = self._absent()
        return f"waiting at qhca-barrier for {name_guests(absent)}"

    def _explain(self, rank: int) -> None:
        if wait := self.wait_of(rank):
            self._notify(rank, f"guest {rank} is {wait}")

    def _absent(self) -> list[int]:
        return [rank for rank in sorted(self._members) if not self._waiting[rank]]

    def _settle(self) -> None:
        while any(self._waiting) if self._complaint else not self._absent():
            for rank, tickets in enumerate(self._waiting):
                if tickets:
                    first = next(iter(tickets))
                    tickets.pop(first).cancel()
                    self._release(rank, first, self._complaint)
