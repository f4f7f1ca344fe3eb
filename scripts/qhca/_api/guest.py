# SPDX-License-Identifier: GPL-2.0-or-later
"""One running guest."""

from collections.abc import Callable, Mapping
from typing import Any

from qhca_launcher.commands import migrate
from qhca_launcher.guests.guest import Guest as Machine

from .card import Card
from .command import TIMEOUT, Command, Env, Line, Result
from .errors import PublicErrors


class Guest:
    """address, device, netdev and gid_index are those of card, the first of its cards."""

    _command_type = Command

    def __init__(
        self, machine: Machine, commands: list[Command], discard: Callable[[], None]
    ) -> None:
        self._machine = machine
        self._commands = commands
        self._console_seen = 0
        self.rank: int = machine.rank
        self.env: Mapping[str, str] = machine.env
        numbers = range(machine.plan.options.cards)
        self.cards: tuple[Card, ...] = tuple(Card(machine, each, discard) for each in numbers)
        self.card: Card = self.cards[0]
        self.address: str = self.card.address
        self.device: str = self.card.device
        self.netdev: str = self.card.netdev
        self.gid_index: int = self.card.gid_index

    def __repr__(self) -> str:
        return f"<guest {self.rank}>"

    def start(
        self, command: Line, stdin: str | bytes = b"", env: Env = None, timeout: float = TIMEOUT
    ) -> Command:
        """Starts a list of words, or a string for the shell. timeout is only for the start."""
        __tracebackhide__ = True
        started = self._command_type(self._machine, command, stdin, env, timeout)
        self._commands.append(started)
        return started

    def run(
        self,
        command: Line,
        timeout: float = TIMEOUT,
        check: bool = True,
        stdin: str | bytes = b"",
        env: Env = None,
    ) -> Result:
        """Runs a list of words, or a string for the shell. With check, its status must be 0."""
        __tracebackhide__ = True
        return self.start(command, stdin, env, timeout).wait(timeout, check)

    def migrate(self, downtime_ms: int = 100) -> dict[str, float]:
        """Moves the guest to a new QEMU process. Returns seconds, pause_seconds and bytes."""
        __tracebackhide__ = True
        with PublicErrors():
            return migrate.move(self._machine.plan.session, self.rank, downtime_ms)

    def qmp(self, command: str, /, **arguments: object) -> Any:
        """Gives a command to the monitor of the guest's QEMU, and returns its answer."""
        __tracebackhide__ = True
        with PublicErrors(), self._machine.plan.session.qmp(self.rank) as qmp:
            return qmp.execute(command, **arguments)

    def console(self) -> str:
        """All that the guest has printed on its console."""
        return self._machine.console()

    def new_console(self) -> str:
        """What the console has got since the last call. A warning in that fails no test."""
        console = self.console()
        new, self._console_seen = console[self._console_seen :], len(console)
        return new
