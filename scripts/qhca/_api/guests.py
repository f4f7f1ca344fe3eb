# SPDX-License-Identifier: GPL-2.0-or-later
"""A set of running guests, from boot to shutdown."""

from collections.abc import Sequence
from types import TracebackType
from typing import Self, Unpack, overload

from qhca_launcher import processes, system
from qhca_launcher.guests import kernel_checks, postmortem
from qhca_launcher.guests.cluster import Cluster, prepare
from qhca_launcher.lab.reports import complaint_in, reports_in
from qhca_launcher.machine.plan import Plan
from qhca_launcher.messages import LauncherError, quote_tail
from qhca_launcher.options.guest_options import GuestOptions

from .._errors import CommandError, Error
from .command import IN_ERROR, TIMEOUT, Command, Env, Line, Result, wait_for_all
from .errors import PublicErrors
from .guest import Guest
from .options import Options, combine, from_keywords

SHOWN_COMMANDS = 16
SHOWN_LOG_LINES = 40
KILL_SECONDS = 20

# The sets that run and are not idle in a pool. The plugin watches them, whoever booted them.
in_use: list["Guests"] = []


class _Cluster(Cluster):
    def time_out(self) -> None:
        """Also ends the commands, whose callers do not wait on the cluster."""
        super().time_out()
        for guest in self.guests:
            guest.agent.close(self.failure or LauncherError("timed out"))


class Guests(Sequence[Guest]):
    """The guests, by rank. They end with the thread that booted them, at the latest.

    As a context manager it shuts them down, and raises Error if one has crashed or warned.
    """

    _guest_type = Guest

    def __init__(self, plan: Plan) -> None:
        self._cluster = _Cluster(plan).__enter__()
        self._commands: list[Command] = []
        self._is_reusable = True
        self._is_failure_told = False
        self._is_shut_down = False
        self._guests = [
            self._guest_type(each, self._commands, self.discard) for each in self._cluster.guests
        ]
        self.name: str = plan.session.name
        in_use.append(self)

    def __repr__(self) -> str:
        return f"<guests of session {self.name}>"

    def __len__(self) -> int:
        return len(self._guests)

    @overload
    def __getitem__(self, rank: int) -> Guest: ...

    @overload
    def __getitem__(self, rank: slice) -> Sequence[Guest]: ...

    def __getitem__(self, rank: int | slice) -> Guest | Sequence[Guest]:
        return self._guests[rank]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _type: object, error: BaseException | None, _traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        try:
            if isinstance(error, Exception):
                error.add_note(self.describe())
            elif error is None and (troubles := self._troubles() or self._last_troubles()):
                raise Error("\n".join(troubles))
        finally:
            self.shut_down()

    def run_all(
        self, command: Line, timeout: float = TIMEOUT, check: bool = True, env: Env = None
    ) -> list[Result]:
        """Runs the command in all guests at once. With check, the first to fail ends the wait."""
        __tracebackhide__ = True
        started = [guest.start(command, env=env, timeout=timeout) for guest in self]
        return wait_for_all(started, timeout, check)

    def pair(
        self,
        server: Line,
        client: Line,
        server_rank: int = 0,
        client_rank: int | None = None,
        timeout: float = TIMEOUT,
        check: bool = True,
    ) -> tuple[Result, Result]:
        """Starts the client once the server listens, and waits for both.

        $SERVER is the server's address. The client is in the next guest, by default.
        """
        __tracebackhide__ = True
        if client_rank is None:
            client_rank = (server_rank + 1) % len(self)
        env = {"SERVER": self[server_rank].address}
        serving = self[server_rank].start(server, env=env, timeout=timeout)
        serving.wait_listening(timeout)
        try:
            client_result = self[client_rank].run(client, timeout, check, env=env)
        except CommandError as error:
            if serving.output:
                error.add_note(f"The server's output:\n{serving.output[-IN_ERROR:]}")
            raise
        return serving.wait(timeout, check), client_result

    def discard(self) -> None:
        """Says that these guests are unfit to be reused by another test."""
        self._is_reusable = False

    def describe(self) -> str:
        """For a failure: the last commands, what each card refused, and the consoles."""
        parts = [command.describe().rstrip() + "\n" for command in self._commands[-SHOWN_COMMANDS:]]
        for guest in self._cluster.guests:
            refused = postmortem.refusals(self._cluster.plan, guest.rank)
            for title, text, lines in (
                ("card refused", refused, postmortem.SHOWN_RECORDS),
                ("console", guest.console(), SHOWN_LOG_LINES),
                ("QEMU said", guest.qemu_output(), SHOWN_LOG_LINES),
            ):
                if text.strip():
                    parts.append(f"Guest {guest.rank}'s {title}:\n{quote_tail(text, lines)}")
        return "\n".join(parts)

    def shut_down(self) -> None:
        if self in in_use:
            in_use.remove(self)
        self._is_shut_down = True
        self.discard()
        self._cluster.__exit__()

    def _warning_of(self, guest: Guest) -> str | None:
        console = guest.new_console()
        if self._cluster.plan.is_checked:
            return self._describe_reports(guest, reports_in(console))
        if complaint := complaint_in(console):
            text = guest._machine.with_source_lines(complaint)
            return f"guest {guest.rank}'s kernel warned:\n{text}"
        return None

    def _describe_reports(self, guest: Guest, reports: list[str]) -> str | None:
        return guest._machine.describe_reports(reports) if reports else None

    def _last_troubles(self) -> list[str]:
        """What a kernel with checks must be asked for, which takes too long after each test."""
        if self._is_shut_down or self._cluster.failure or not self._cluster.plan.is_checked:
            return []
        try:
            found = kernel_checks.find_leaks(self._cluster)
        except LauncherError:
            return self._troubles()
        for guest, reports in zip(self, found, strict=True):
            if not complaint_in(guest.console()):  # which may be too quiet to show any
                reports.extend(kernel_checks.reports_of(guest._machine))
        return [*self._troubles(), *filter(None, map(self._describe_reports, self, found))]

    def _retire(self) -> list[str]:
        """Shuts the guests down, and returns _last_troubles()."""
        try:
            return self._last_troubles()
        finally:
            self.shut_down()

    def _troubles(self) -> list[str]:
        """The signs of a crash or of a kernel's warning that no earlier call has returned."""
        troubles = [text for guest in self if (text := self._warning_of(guest))]
        if self._cluster.failure:
            troubles = [] if self._is_failure_told else [str(self._cluster.failure)]
            self._is_failure_told = True
        if troubles:
            self.discard()
        return troubles

    def _end_test(self) -> list[str]:
        """Kills what still runs, and returns _troubles()."""
        running = [command for command in self._commands if command.running]
        self._commands.clear()
        for command in running:
            command.kill()
        try:
            for command in running:
                command.wait(KILL_SECONDS, check=False)
        except CommandError:
            self.discard()
        return self._troubles()


def plan_for(options: GuestOptions) -> Plan:
    system.require_linux()
    processes.extend_path()
    return prepare(options)


def boot(**options: Unpack[Options]) -> Guests:
    """Builds what is lacking, boots guests, and returns once their ports are active."""
    __tracebackhide__ = True
    with PublicErrors():
        return Guests(plan_for(combine([from_keywords(options)])))
