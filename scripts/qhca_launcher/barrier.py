# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's side of qhca-barrier."""

import threading
from collections.abc import Callable


class Barrier:
    def __init__(self, count: int, release: Callable[[int, int, str], None]) -> None:
        """release(rank, ticket, complaint) lets a waiter go; no complaint means success."""
        self._waiting: list[list[int]] = [[] for _ in range(count)]
        self._release = release
        self._complaint = ""
        self._lock = threading.Lock()

    def enter(self, rank: int, ticket: int) -> None:
        with self._lock:
            self._waiting[rank].append(ticket)
            self._settle()

    def leave(self, rank: int, ticket: int) -> None:
        with self._lock:
            if ticket in self._waiting[rank]:
                self._waiting[rank].remove(ticket)

    def abandon(self, rank: int) -> None:
        """This guest will not call again, so those who wait for it fail rather than hang."""
        with self._lock:
            self._complaint = self._complaint or f"the command in guest {rank} has already ended"
            self._settle()

    def _settle(self) -> None:
        while any(self._waiting) if self._complaint else all(self._waiting):
            for rank, tickets in enumerate(self._waiting):
                if tickets:
                    self._release(rank, tickets.pop(0), self._complaint)
