# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests for tests. docs/testing.md shows their use."""

import re
import signal
import threading
from dataclasses import replace

from qhca_launcher.channels.qmp import NIC_PATH
from qhca_launcher.channels.remote_process import Result
from qhca_launcher.guests import postmortem
from qhca_launcher.guests.cluster import Cluster, prepare
from qhca_launcher.guests.console import complaint_in
from qhca_launcher.messages import LauncherError

TIMEOUT = 120
KEPT_SETS = 3
SHOWN_COMMANDS = 16


class Command:
    """A command that runs in the background. It is killed when its test ends."""

    def __init__(self, guest, command, stdin, env, timeout):
        self._guest = guest
        self._name = f"guest {guest.rank}: {command}"
        self._stdout, self._stderr = bytearray(), bytearray()
        self._outcome = None
        self._changed = threading.Condition()
        if isinstance(command, str):
            command = ["bash", "-e", "-o", "pipefail", "-c", command]
        env = {name: str(value) for name, value in (env or {}).items()}
        print(f"$ {self._name}")
        frozen = LauncherError(f"the guest did not start it within {timeout} s")
        watchdog = threading.Timer(timeout, guest.machine.agent.close, [frozen])
        watchdog.start()
        try:
            self._process = guest.session.start(guest.rank, [str(word) for word in command], env)
        finally:
            watchdog.cancel()
        self._process.feed([stdin.encode() if isinstance(stdin, str) else stdin])
        self.pid = self._process.pid
        threading.Thread(target=self._collect, daemon=True).start()

    def _collect(self):
        def into(buffer):
            def append(data):
                with self._changed:
                    buffer.extend(data)
                    self._changed.notify_all()

            return append

        try:
            outcome = self._process.stream(into(self._stdout), into(self._stderr))
        except LauncherError as error:
            outcome = error
        with self._changed:
            self._outcome = outcome
            self._changed.notify_all()

    @property
    def running(self):
        return self._outcome is None

    @property
    def output(self):
        """Standard output, then standard error, so far."""
        return (self._stdout + self._stderr).decode(errors="replace")

    def describe(self):
        state = "still runs" if self.running else f"ended with {self._outcome}"
        return f"{self._name}\n{state}. Its output:\n{self.output[-1000:]}"

    def _fail(self, what):
        __tracebackhide__ = True
        raise AssertionError(f"{self._name}\n{what}. Its output:\n{self.output[-8000:]}")

    def _wait(self, condition, timeout, what):
        __tracebackhide__ = True
        with self._changed:
            if not self._changed.wait_for(lambda: not self.running or condition(), timeout):
                self._fail(f"{what} within {timeout} s")
        if isinstance(self._outcome, LauncherError):
            self._fail(str(self._outcome))

    def wait(self, timeout=TIMEOUT, check=True):
        """The Result: status, stdout, stderr and output. With check, the status must be 0."""
        __tracebackhide__ = True
        self._wait(lambda: False, timeout, "did not end")
        if check and self._outcome:
            self._fail(f"exited with status {self._outcome}")
        streams = (stream.decode(errors="replace") for stream in (self._stdout, self._stderr))
        return Result(self._outcome, *streams)

    def wait_for(self, pattern, timeout=TIMEOUT):
        """The match, once the output has one."""
        __tracebackhide__ = True

        def search():
            return re.search(pattern, self.output, re.MULTILINE)

        self._wait(search, timeout, f"did not print {pattern!r}")
        return search() or self._fail(f"ended without printing {pattern!r}")

    def wait_listening(self, timeout=TIMEOUT):
        """Returns once the command listens on a TCP port or an rdma_cm address."""
        __tracebackhide__ = True
        if self._guest.run(["qhca-wait-listen", self.pid], timeout=timeout, check=False).status:
            self._fail("ended without listening")

    def kill(self, number=signal.SIGKILL):
        self._process.signal(number)


class Guest:
    def __init__(self, cluster, rank, commands):
        self.rank = rank
        self.session = cluster.session
        self.machine = cluster.guests[rank]
        self.env = self.machine.env
        self.address = self.env["QHCA_ADDRS"].split()[rank]
        self.device = self.env["QHCA_DEV"]
        self.netdev = self.env["QHCA_NETDEV"]
        self.gid_index = int(self.env["QHCA_GID_INDEX"])
        self._commands = commands
        self._console_seen = 0

    def start(self, command, stdin=b"", env=None, timeout=TIMEOUT):
        """Starts a list of words, or a string for `bash -e -o pipefail`."""
        self._commands.append(started := Command(self, command, stdin, env, timeout))
        return started

    def run(self, command, timeout=TIMEOUT, check=True, stdin=b"", env=None):
        __tracebackhide__ = True
        return self.start(command, stdin, env, timeout).wait(timeout, check)

    def qmp(self, command, **arguments):
        with self.session.qmp(self.rank) as qmp:
            return qmp.execute(command, **arguments)

    def get_property(self, name):
        return self.qmp("qom-get", path=NIC_PATH, property=name)

    def set_property(self, name, value):
        self.qmp("qom-set", path=NIC_PATH, property=name, value=value)

    def new_console(self):
        """What the kernel has printed since the last call. The harness will not judge that."""
        console = self.machine.console()
        new, self._console_seen = console[self._console_seen :], len(console)
        return new


class Guests(list):
    """A set of guests, by rank."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.session = cluster.session
        self.reusable = True
        self._commands = []
        super().__init__(Guest(cluster, guest.rank, self._commands) for guest in cluster.guests)

    def run_all(self, command, timeout=TIMEOUT, check=True, env=None):
        """Runs the command in all guests at once, as `qhca run` does; a Result for each."""
        __tracebackhide__ = True
        started = [guest.start(command, env=env) for guest in self]
        try:
            return [each.wait(timeout, check) for each in started]
        except AssertionError:
            for rank, each in enumerate(started):
                print(f"Guest {rank}'s output:\n{each.output[-4000:]}")
            raise

    def pair(self, server, client, server_rank=0, client_rank=None, timeout=TIMEOUT, check=True):
        """Starts the client once the server listens; both Results. $SERVER is its address."""
        __tracebackhide__ = True
        if client_rank is None:
            client_rank = (server_rank + 1) % len(self)
        env = {"SERVER": self[server_rank].address}
        serving = self[server_rank].start(server, env=env)
        serving.wait_listening(timeout)
        try:
            client_result = self[client_rank].run(client, timeout, check, env=env)
        except AssertionError:
            print(f"The server's output:\n{serving.output[-8000:]}")
            raise
        return serving.wait(timeout, check), client_result

    def discard(self):
        """Says that the test leaves these guests unfit for other tests."""
        self.reusable = False

    def describe(self):
        """For a failed test: its last commands, and what each card refused."""
        parts = [command.describe() for command in self._commands[-SHOWN_COMMANDS:]]
        for guest in self:
            if refused := postmortem.refusals(self.cluster.plan, guest.rank):
                parts.append(f"Guest {guest.rank}'s card refused:\n{refused[-2000:]}")
        return "\n".join(parts)

    def end_test(self):
        """Kills what still runs, and returns the signs of a crash or a kernel warning."""
        running = [command for command in self._commands if command.running]
        self._commands.clear()
        for command in running:
            command.kill()
        try:
            for command in running:
                command.wait(timeout=20, check=False)
        except AssertionError:
            self.discard()
        if self.cluster.failure:
            return [str(self.cluster.failure)]
        complaints = ((guest.rank, complaint_in(guest.new_console())) for guest in self)
        return [f"guest {rank}'s kernel warned:\n{text}" for rank, text in complaints if text]

    def shut_down(self):
        self.cluster.__exit__()


class Pool:
    """Keeps the latest sets of guests running, for later tests with the same options."""

    def __init__(self, build, top_disk=None):
        self._build = build
        self.top_disks = (top_disk,) if top_disk else ()
        self._idle = {}

    def take(self, options, fresh):
        if not fresh and options in self._idle:
            return self._idle.pop(options)
        # One build for all tests; a user's kernel is a build of its own.
        plan = prepare(replace(options, no_build=not (self._build or options.kernel)))
        self._build = self._build and bool(options.kernel)
        images = replace(plan.images, disks=self.top_disks + plan.images.disks)
        return Guests(Cluster(replace(plan, images=images)).__enter__())

    def give_back(self, options, guests):
        if guests.reusable and options not in self._idle:
            self._idle[options] = guests
        else:
            guests.shut_down()
        if len(self._idle) > KEPT_SETS:
            self._idle.pop(next(iter(self._idle))).shut_down()

    def close(self):
        for guests in self._idle.values():
            guests.shut_down()
