# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest: its processes, its agent and its logs."""

import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..channels.guest_agent import Agent, encode_start
from ..channels.qmp import Qmp
from ..lab import source_lines
from ..lab.reports import reports_in, without_prefixes
from ..machine import shares, vfio_user_server
from ..machine.plan import Plan
from ..machine.qemu_command import qemu_command
from ..messages import LauncherError, quote_tail, say
from ..network.wires import Wire
from ..processes import tied
from . import artifacts, environment, image_boot, postmortem, setup
from .console import as_text
from .scripts import ENTER, Scripts

CONSOLE_LINES = 120
SHOWN_REPORTS = 3
REPORT_LINES = 250
STOP_SECONDS = 5
SERVER_START_SECONDS = 60

# A guest that spins on a completion queue must not keep the host's CPUs from the cards.
VCPU_NICENESS = 10


def _read(log: Path) -> str:
    return as_text(log.read_text(errors="replace")) if log.exists() else ""


def _describe_status(program: str, status: int) -> str:
    if status < 0:
        return f"{program} was killed by {signal.Signals(-status).name}"
    return f"{program} exited with status {status}"


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_SECONDS)
    process.kill()
    process.wait()


class Guest:
    def __init__(self, plan: Plan, rank: int, wires: Sequence[Wire], agent: Agent) -> None:
        self.plan = plan
        self.rank = rank
        self.wires = wires  # by card
        self.agent = agent
        self.process: subprocess.Popen[bytes] | None = None
        self.servers: list[subprocess.Popen[bytes]] = []  # with --nic vfio-user, by card
        self.env = environment.for_user(plan, rank, {})
        self.is_ready = False
        self._booted = time.time()

    def encode_start(
        self, argv: Sequence[str], env: Mapping[str, str], terminal: Sequence[int] | None
    ) -> bytes:
        """Asks the agent for a user's command, in the user's system."""
        folder = self.plan.start_folder if self.is_ready else "/"
        if self.plan.root and argv:
            argv, folder = [ENTER, folder, *argv], "/"
        return encode_start(argv, {**self.env, **env}, folder, terminal)

    def start_qemu(
        self, plan: Plan, adapt: Callable[[list[str]], list[str]]
    ) -> subprocess.Popen[bytes]:
        """Starts a QEMU for this guest, with the command line that adapt() makes of the usual."""
        with shares.Servers(plan, self.rank) as folders:
            agent_fd = self.agent.guest_end.fileno()
            command = qemu_command(plan, self.rank, self.wires, agent_fd, folders.arguments)
            return self._spawn(adapt(command), folders.fds)

    def _spawn(self, command: list[str], fds: Sequence[int] = ()) -> subprocess.Popen[bytes]:
        """Starts a QEMU or a server for this guest, which dies when the calling thread does."""
        if self.plan.options.show_command:
            say(f"guest {self.rank}: {shlex.join(command)}")
        fds = [*fds, self.agent.guest_end.fileno(), *(fd for wire in self.wires for fd in wire.fds)]
        with self.plan.session.qemu_log(self.rank).open("ab") as log:
            return subprocess.Popen(
                tied(command),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=fds,
                process_group=0,  # Ctrl-C is for the launcher to handle
            )

    def watch(
        self, process: subprocess.Popen[bytes], fail: Callable[[LauncherError], None]
    ) -> None:
        """Makes this the guest's QEMU, and calls fail() if it ends while it still is that."""

        def wait() -> None:
            status = process.wait()
            if process is self.process:
                failure = self.failure(self._describe_end(status))
                fail(failure)
                self.agent.close(failure)

        self.process = process
        threading.Thread(target=wait, daemon=True).start()

    def start_server(self, card: int, fail: Callable[[LauncherError], None]) -> None:
        """Starts qhca-server, waits until it is ready for QEMU, and calls fail() if it ends."""
        command = vfio_user_server.command(self.plan, self.rank, card, self.wires[card])
        self.servers.append(process := self._spawn(command))
        deadline = time.monotonic() + SERVER_START_SECONDS
        while not self.plan.session.server_qmp_socket(self.rank, card).exists():
            if (status := process.poll()) is not None:
                raise self.failure(_describe_status("qhca-server", status))
            if time.monotonic() > deadline:
                raise self.failure(f"qhca-server was not ready after {SERVER_START_SECONDS} s")
            time.sleep(0.005)

        def wait() -> None:
            status = process.wait()
            if self.servers:
                fail(self.failure(_describe_status("qhca-server", status)))

        threading.Thread(target=wait, daemon=True).start()

    def _describe_end(self, status: int) -> str:
        if status:
            return _describe_status("QEMU", status)
        if "Kernel panic" in self.console():
            return "the kernel crashed"
        return "it was shut down or rebooted"

    def console(self) -> str:
        return _read(self.plan.session.console_log(self.rank))

    def with_source_lines(self, text: str) -> str:
        return source_lines.annotate(text, self.plan.options.chosen_kernel, self._booted)

    def end_of(self, console: str) -> str:
        """Enough for CONSOLE_LINES, also once the frames that the kernel only guesses are gone."""
        return self.with_source_lines("\n".join(console.splitlines()[-2 * CONSOLE_LINES :]))

    def describe_reports(self, reports: Sequence[str]) -> str:
        shown = ("\n".join(each.splitlines()[:REPORT_LINES]) for each in reports[:SHOWN_REPORTS])
        text = self.with_source_lines(without_prefixes(as_text("\n\n".join(shown))))
        if len(reports) > SHOWN_REPORTS:
            text += f"\nand {len(reports) - SHOWN_REPORTS} more"
        return f"guest {self.rank}: the kernel reported:\n{quote_tail(text, len(text))}"

    def qemu_output(self) -> str:
        return _read(self.plan.session.qemu_log(self.rank))

    def failure(self, what: str) -> LauncherError:
        parts = [f"guest {self.rank}: {what}"]
        # The report that explains an oops would no longer be within the console's last lines.
        if reports := self.plan.is_checked and reports_in(self.console()):
            parts.append(self.describe_reports(reports))
        for title, text in (
            ("Its console:", "" if reports else self.end_of(self.console())),
            ("QEMU and qhca-server said:" if self.servers else "QEMU said:", self.qemu_output()),
            ("Its card refused:", postmortem.refusals(self.plan, self.rank)),
        ):
            if text.strip():
                parts += [title, quote_tail(text, CONSOLE_LINES)]
        return LauncherError("\n".join(parts))

    def _activity(self, barrier_wait: str | None) -> tuple[str, bool]:
        """What the guest is doing, and whether it has come as far as a user's command."""
        if not self.agent.greeted.is_set():
            return "was still booting", False
        if not self.is_ready:
            return "had booted, and was bringing its port up", False
        commands = self.agent.commands()
        if unstarted := [str(command) for command in commands if not command.started]:
            return f"did not answer when asked to start {', '.join(unstarted)}", False
        if commands:
            running = f"was running {', '.join(map(str, commands))}"
            return f"{running}, and {barrier_wait}" if barrier_wait else running, True
        if (last := self.agent.last_ended) and not last.is_ours:
            return f"had finished {last} with status {last.status}", True
        return "was ready, and had been given no command", False

    def report(self, barrier_wait: str | None) -> str:
        """Describes what the guest was doing, for the message about a time-out."""
        activity, has_started = self._activity(barrier_wait)
        parts = [f"guest {self.rank} {activity}"]
        if not has_started:
            parts.append(postmortem.cpus(self.plan, self.rank))
            console = quote_tail(self.console(), CONSOLE_LINES)
            parts += ["Its console:", console] if console else ["Its console is empty."]
            if output := quote_tail(self.qemu_output(), CONSOLE_LINES):
                parts += ["QEMU said:", output]
        return "\n".join(parts)

    def set_up(self) -> None:
        """Waits for the guest to boot, and then makes it ready for the user's commands."""
        with image_boot.attended(self.plan, self.rank, self.agent, self.console, self.failure):
            self.agent.greeted.wait()
            self.is_ready = False  # after a reboot
            self.env.update(setup.set_up(self.plan, self.rank, Scripts(self.agent, self.failure)))
        self.is_ready = True

    def lower_vcpu_priority(self) -> None:
        niceness = os.getpriority(os.PRIO_PROCESS, 0) + VCPU_NICENESS
        with Qmp(self.plan.session.qmp_socket(self.rank)) as qmp:
            for cpu in qmp.execute("query-cpus-fast"):
                os.setpriority(os.PRIO_PROCESS, cpu["thread-id"], niceness)

    @property
    def can_answer(self) -> bool:
        return bool(self.process and self.process.poll() is None and self.agent.greeted.is_set())

    def stop(self) -> None:
        """Ends QEMU and qhca-server, without shutting the guest down.

        That loses nothing: the disks are thrown away, and shares are written through.
        """
        agent = self.agent if self.can_answer else None
        process, self.process = self.process, None
        if process:
            artifacts.save(self.plan, self.rank, agent)
            _end(process)
        servers, self.servers = self.servers, []
        for server in servers:
            _end(server)
