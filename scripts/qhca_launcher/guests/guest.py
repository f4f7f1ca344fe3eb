# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest: its processes, its agent and its logs."""

import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..channels.guest_agent import Agent
from ..channels.qmp import Qmp
from ..machine import vfio_user_server
from ..machine.plan import Plan
from ..machine.qemu_command import qemu_command
from ..messages import LauncherError, UsageError, quote_tail, say
from ..network import macsec, wires
from ..options.guest_options import VFIO_USER
from ..processes import tied
from . import postmortem

HOME = "/root"
SHARE = "/mnt/share"
CONSOLE_LINES = 120
STOP_SECONDS = 5
SERVER_START_SECONDS = 60
SETUP = ["/usr/lib/qhca/setup"]
SETUP_BAD_OPTION = 64

# A guest that spins on a completion queue must not keep the host's CPUs from the cards.
VCPU_NICENESS = 10


def _read(log: Path) -> str:
    return log.read_text(errors="replace").replace("\r", "") if log.exists() else ""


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
    def __init__(self, plan: Plan, rank: int, wire: wires.Wire, agent: Agent) -> None:
        self.plan = plan
        self.rank = rank
        self.wire = wire
        self.agent = agent
        self.process: subprocess.Popen[bytes] | None = None
        self.server: subprocess.Popen[bytes] | None = None  # with --nic vfio-user
        self.folder = HOME
        self.is_ready = False
        options = plan.options
        self.env = {
            "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
            "HOME": HOME,
            "USER": "root",
            "LANG": "C.UTF-8",
            "QHCA_RANK": str(rank),
            "QHCA_ADDRS": " ".join(str(options.first_address + n) for n in range(options.count)),
        }

    def command(self) -> list[str]:
        return qemu_command(self.plan, self.rank, self.wire, self.agent.guest_end.fileno())

    def spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        """Starts a QEMU or a server for this guest, which dies when the calling thread does."""
        if self.plan.options.show_command:
            say(f"guest {self.rank}: {shlex.join(command)}")
        fds = [self.agent.guest_end.fileno(), *self.wire.fds]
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

    def start_server(self, fail: Callable[[LauncherError], None]) -> None:
        """Starts qhca-server, waits until it is ready for QEMU, and calls fail() if it ends."""
        command = vfio_user_server.command(self.plan, self.rank, self.wire)
        self.server = process = self.spawn(command)
        deadline = time.monotonic() + SERVER_START_SECONDS
        while not self.plan.session.server_qmp_socket(self.rank).exists():
            if (status := process.poll()) is not None:
                raise self.failure(_describe_status("qhca-server", status))
            if time.monotonic() > deadline:
                raise self.failure(f"qhca-server was not ready after {SERVER_START_SECONDS} s")
            time.sleep(0.005)

        def wait() -> None:
            status = process.wait()
            if self.server:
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

    def qemu_output(self) -> str:
        return _read(self.plan.session.qemu_log(self.rank))

    def failure(self, what: str) -> LauncherError:
        parts = [f"guest {self.rank}: {what}"]
        for title, text in (
            ("Its console:", self.console()),
            ("QEMU and qhca-server said:" if self.server else "QEMU said:", self.qemu_output()),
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
        if (last := self.agent.last_ended) and last.argv != SETUP:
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

    def setup_env(self) -> dict[str, str]:
        """The variables that the guest's setup script reads."""
        # From within a guest, the card looks the same in QEMU and in qhca-server.
        kinds = tuple("qhca" if kind == VFIO_USER else kind for kind in self.plan.options.nic)
        options = replace(self.plan.options, nic=kinds)
        addresses = self.env["QHCA_ADDRS"].split()
        slirp = options.network == "user"
        hosts = ["127.0.1.1"] if slirp else addresses
        return {
            "NIC": options.nic_of(self.rank),
            "MAC": wires.mac_of(options, self.rank),
            "ADDRESS": "dhcp" if slirp else f"{addresses[self.rank]}/24",
            "MTU": str(wires.SLIRP_MTU if slirp else wires.MTU),
            "HOSTS": "\n".join(f"{address} guest{rank}" for rank, address in enumerate(hosts)),
            "HUGE_PAGES": str(options.huge_pages),
            "SHARE": SHARE if options.share else "",
            **macsec.setup_env(options, self.plan.macsec_channels, self.rank),
        }

    def set_up(self) -> None:
        """Waits for the guest to boot, and then for its port to be ready."""
        self.agent.greeted.wait()
        self.folder = HOME  # a reboot has unmounted the share
        process = self.plan.session.start(self.rank, SETUP, self.setup_env())
        result = process.communicate()
        if result.status == SETUP_BAD_OPTION:
            raise UsageError(result.stderr.strip())
        if result.status:
            raise self.failure(f"its port did not come up:\n{quote_tail(result.stderr, 20)}")
        for line in result.stdout.splitlines():
            name, _, value = line.partition("=")
            self.env[name] = value
        if self.plan.options.share:
            self.folder = SHARE
        self.is_ready = True

    def lower_vcpu_priority(self) -> None:
        niceness = os.getpriority(os.PRIO_PROCESS, 0) + VCPU_NICENESS
        with Qmp(self.plan.session.qmp_socket(self.rank)) as qmp:
            for cpu in qmp.execute("query-cpus-fast"):
                os.setpriority(os.PRIO_PROCESS, cpu["thread-id"], niceness)

    def stop(self) -> None:
        """Ends QEMU and qhca-server, without shutting the guest down.

        That loses nothing: the disks are read-only, and the share is written through.
        """
        process, self.process = self.process, None
        if process:
            can_answer = process.poll() is None and self.agent.greeted.is_set()
            agent = self.agent if can_answer else None
            postmortem.save_artifacts(self.plan, self.rank, agent, self.env)
            _end(process)
        process, self.server = self.server, None
        if process:
            _end(process)
