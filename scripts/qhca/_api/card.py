# SPDX-License-Identifier: GPL-2.0-or-later
"""One card of a guest: its addresses, faults, refusals and tables."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from qhca_launcher.client import card as monitor
from qhca_launcher.guests.environment import of_card
from qhca_launcher.guests.guest import Guest as Machine
from qhca_launcher.options.arguments import require

from .errors import PublicErrors


@dataclass(frozen=True)
class Refusal:
    """What `qhca why` shows. The wording of text may change between releases, and reason stays."""

    reason: str
    text: str
    count: int
    time_ns: int


class Card:
    """With nic="rxe" it has only the attributes, since Soft-RoCE is not qhca's card."""

    def __init__(self, machine: Machine, number: int, discard: Callable[[], None]) -> None:
        def variable(name: str) -> str:
            return machine.env[of_card(name, number)]

        self._machine = machine
        self._discard = discard
        self.number: int = number
        self.address: str = variable("QHCA_ADDRS").split()[machine.rank]
        self.device: str = variable("QHCA_DEV")
        self.netdev: str = variable("QHCA_NETDEV")
        self.gid_index: int = int(variable("QHCA_GID_INDEX"))

    def __repr__(self) -> str:
        return f"<{self.device} of guest {self._machine.rank}>"

    def _open(self) -> AbstractContextManager[monitor.Card]:
        return monitor.open_card(self._machine.plan.session, self._machine.rank, self.number)

    def add_fault(self, *specs: str) -> None:
        """As `qhca fault N add`. No later test gets these guests."""
        __tracebackhide__ = True
        self._discard()
        with PublicErrors(), self._open() as card:
            card.set("fault", ";".join(specs))

    def clear_faults(self) -> None:
        __tracebackhide__ = True
        self._discard()
        with PublicErrors(), self._open() as card:
            card.set("clear-fault", "all")

    def table(self, name: str) -> list[dict[str, Any]]:
        """The rows that `qhca inspect N NAME --json` prints."""
        __tracebackhide__ = True
        with PublicErrors():
            choices = ", ".join(monitor.TABLES)
            require(name in monitor.TABLES, f"there is no table {name!r}; there are: {choices}")
            with self._open() as card:
                return card.table(name)

    def counters(self) -> dict[str, int]:
        __tracebackhide__ = True
        return {row["name"]: row["value"] for row in self.table("counters")}

    def refusals(self) -> list[Refusal]:
        """The latest ones, the oldest first."""
        __tracebackhide__ = True
        rows = self.table("refusals")
        return [Refusal(row["reason"], row["text"], row["count"], row["time_ns"]) for row in rows]
