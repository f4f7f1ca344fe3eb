# SPDX-License-Identifier: GPL-2.0-or-later
"""Moving a running guest to a new QEMU process.

Both processes hold the guest's wire and its agent's socket. Sockets are byte
streams, so most of the work is in keeping each from reading the other's bytes.
"""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from ..channels.qmp import Qmp, QmpError
from ..cloud import layers
from ..machine import virtiofsd
from ..machine.plan import Plan
from ..messages import LauncherError, UsageError, quote_tail
from ..network import wires
from ..options.nics import numbered
from .guest import Guest

Process = subprocess.Popen[bytes]
Fail = Callable[[LauncherError], None]

PATIENCE_SECONDS = 60
POLL_SECONDS = 0.005
# After this long, a guest that writes faster than it is copied is stopped for the rest.
LIVE_SECONDS = 10
MAX_DOWNTIME_MS = 2_000_000
UNLIMITED_BYTES_PER_SECOND = 1 << 40
# How long the old QEMU may take to read the agent's socket empty. If it has not by then,
# the stopped guest has no buffer for those bytes.
AGENT_SECONDS = 0.5
EXPERIMENTAL_ETHERTYPE = b"\x88\xb5"

_one_at_a_time = threading.Lock()


def _unread(fd: int) -> int:
    return int(struct.unpack("i", fcntl.ioctl(fd, termios.FIONREAD, bytes(4)))[0])


def _within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _await(what: str, condition: Callable[[], bool]) -> None:
    if not _within(PATIENCE_SECONDS, condition):
        raise LauncherError(f"waited {PATIENCE_SECONDS} s for {what}")


@contextmanager
def _frozen(process: Process) -> Iterator[None]:
    process.send_signal(signal.SIGSTOP)
    try:
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def _skip_to_next_frame(fd: int) -> None:
    """Empties the socket, since the old QEMU may have read only part of a frame.

    Each frame is written in one piece, so the next byte to arrive starts a frame.
    """
    room = bytearray(4 * wires.SOCKET_BUFFER)
    with socket.socket(fileno=os.dup(fd)) as wire, suppress(BlockingIOError):
        while wire.recv_into(room, 0, socket.MSG_DONTWAIT) == len(room):
            pass


def _set_capabilities(qmp: Qmp, state: bool, *names: str) -> None:
    states = [{"capability": name, "state": state} for name in names]
    qmp.execute("migrate-set-capabilities", capabilities=states)


def _configure(qmp: Qmp, *capabilities: str) -> None:
    _set_capabilities(qmp, True, "return-path", *capabilities)
    # Nothing has moved on the network, and QEMU's RARP announcement would bypass MACsec.
    qmp.execute("migrate-set-parameters", **{"announce-rounds": 0})


class Migration:
    def __init__(self, guest: Guest, guests: Sequence[Guest], fail: Fail) -> None:
        self._session = guest.plan.session
        self._guest = guest
        self._guests = guests
        self._fail = fail
        self._monitor = self._session.folder / "incoming-qmp"
        self._channel = self._session.folder / "incoming"
        self._log_start = len(self._guest.qemu_output())
        self._destination: Process | None = None
        self._streams = {
            card: wire.fds[0]
            for card, wire in enumerate(guest.wires)
            if wire.netdev.startswith("stream")
        }

    def _as_destination(self, words: list[str]) -> list[str]:
        guest = self._guest
        old, new = map(wires.escape, (self._session.qmp_socket(guest.rank), self._monitor))
        words = [word.replace(f"path={old}", f"path={new}") for word in words]
        return [*words, "-S", "-incoming", "defer"]

    def _spawn(self) -> Process:
        """Starts the new QEMU from a thread that outlives it: it dies when that thread ends."""
        started: Future[Process] = Future()
        # The card's saved state has the faults that are still set, so none is given again.
        plan = replace(self._guest.plan, options=self._guest.plan.options.without_faults())

        def keep() -> None:
            try:
                process = self._guest.start_qemu(plan, self._as_destination)
            except (LauncherError, OSError) as error:
                started.set_exception(error)
            else:
                started.set_result(process)
                process.wait()

        threading.Thread(target=keep, daemon=True).start()
        return started.result(PATIENCE_SECONDS)

    def _start_destination(self) -> None:
        self._destination = process = self._spawn()

        def listens() -> bool:
            if process.poll() is not None:
                raise LauncherError("the new QEMU did not start")
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(str(self._monitor)) == 0

        _await("the new QEMU", listens)
        with Qmp(self._monitor) as qmp:
            _configure(qmp)
            qmp.execute("migrate-incoming", uri=f"unix:{self._channel}")

    @contextmanager
    def _sharing_stream(self, source: Process, card: int) -> Iterator[None]:
        """Keeps a QEMU that starts within this block from taking the old QEMU's frames.

        QEMU stops reading its socket once it holds a frame that it cannot deliver, until
        its guest runs. So we send the new QEMU a dummy frame. Meanwhile a filter holds back
        the peer's frames, and the old QEMU is frozen so that it cannot read the dummy.
        """
        peer = self._guests[1 - self._guest.rank]
        fd, peer_fd = self._streams[card], peer.wires[card].fds[0]
        mac = bytes.fromhex(
            wires.mac_of(self._guest.plan.options, self._guest.rank, card).replace(":", "")
        )
        frame = (mac + b"\x02" + bytes(5) + EXPERIMENTAL_ETHERTYPE).ljust(60, b"\0")
        hold = {"qom-type": "filter-buffer", "queue": "rx"}
        hold |= {"id": numbered("hold", card), "netdev": numbered("wire", card)}
        with self._session.qmp(peer.rank) as qmp:
            qmp.execute("object-add", interval=10 * PATIENCE_SECONDS * 10**6, **hold)
        try:
            _await("the wire to fall quiet", lambda: not _unread(fd))
            yield
            with _frozen(source):
                os.write(peer_fd, struct.pack(">I", len(frame)) + frame)
                _await("the new QEMU to read its wire", lambda: not _unread(fd))
        finally:
            with self._session.qmp(peer.rank) as qmp:
                qmp.execute("object-del", id=hold["id"])

    @staticmethod
    def _reached(source: Qmp, status: str) -> bool:
        progress = source.execute("query-migrate")
        if progress["status"] in ("failed", "cancelled"):
            raise LauncherError(progress.get("error-desc", progress["status"]))
        return bool(progress["status"] == status)

    def _copy_live(self, source: Qmp, downtime_ms: int) -> None:
        _configure(source, "pause-before-switchover")
        limits = {"max-bandwidth": UNLIMITED_BYTES_PER_SECOND, "downtime-limit": downtime_ms}
        source.execute("migrate-set-parameters", **limits)
        source.execute("migrate", uri=f"unix:{self._channel}")
        if not _within(LIVE_SECONDS, lambda: self._reached(source, "pre-switchover")):
            source.execute("migrate-set-parameters", **{"downtime-limit": MAX_DOWNTIME_MS})
            _await("the guest to stop", lambda: self._reached(source, "pre-switchover"))

    def _copy_rest(self, source: Qmp) -> None:
        agent_fd = self._guest.agent.guest_end.fileno()
        _within(AGENT_SECONDS, lambda: not _unread(agent_fd))
        source.execute("migrate-continue", state="pre-switchover")
        _await("the last pages", lambda: self._reached(source, "completed"))
        with Qmp(self._monitor) as qmp:
            _await("the new QEMU to load", lambda: self._reached(qmp, "completed"))

    def _switch(self, source: Process, destination: Process) -> None:
        self._guest.watch(destination, self._fail)
        self._destination = None
        # The new QEMU's monitor takes over the old one's path. The old QEMU gets SIGKILL,
        # since on a clean exit it would remove that path.
        self._monitor.replace(self._session.qmp_socket(self._guest.rank))
        source.kill()
        source.wait()
        for fd in self._streams.values():
            _skip_to_next_frame(fd)
        with self._session.qmp(self._guest.rank) as qmp:
            qmp.execute("cont")

    def _give_up(self, source: Qmp) -> None:
        if self._destination is None:
            return
        self._destination.kill()
        self._destination.wait()
        self._monitor.unlink(missing_ok=True)
        source.execute("migrate_cancel")
        ended = (None, "failed", "cancelled", "completed")
        _await(
            "the migration to end", lambda: source.execute("query-migrate").get("status") in ended
        )
        with suppress(QmpError):
            source.execute("cont")
        # Left on, they would stall a migration that the user starts by QMP.
        _set_capabilities(source, False, "return-path", "pause-before-switchover")

    def _move(self, source: Qmp, process: Process, downtime_ms: int) -> dict[str, Any]:
        started = time.monotonic()
        with ExitStack() as sharing:
            for card in self._streams:
                sharing.enter_context(self._sharing_stream(process, card))
            self._start_destination()
        self._copy_live(source, downtime_ms)
        stopped = time.monotonic()
        with self._guest.agent.silenced():
            self._copy_rest(source)
            copied = source.execute("query-migrate")["ram"]["transferred"]
            assert self._destination
            self._switch(process, self._destination)
        ended = time.monotonic()
        self._guest.lower_vcpu_priority()
        return {"seconds": ended - started, "pause_seconds": ended - stopped, "bytes": copied}

    def run(self, downtime_ms: int) -> dict[str, Any]:
        rank, process = self._guest.rank, self._guest.process
        with self._session.qmp(rank) as source:
            if not process or not source.execute("query-status")["running"]:
                raise LauncherError(f"guest {rank} is not running")
            if obstacles := source.execute("query-migrate").get("blocked-reasons"):
                raise LauncherError(f"guest {rank} cannot move: {'; '.join(obstacles)}")
            try:
                return self._move(source, process, downtime_ms)
            except (LauncherError, OSError) as error:
                self._give_up(source)
                output = self._guest.qemu_output()[self._log_start :]
                why = virtiofsd.why_not_moved(output) or f"{error}\n{quote_tail(output, 10)}"
                raise LauncherError(f"guest {rank} did not move: {why}".strip()) from None


def _check_paths(plan: Plan) -> None:
    """The new QEMU opens them again, and must not get whatever a guest has put in their place."""
    disks = [layer.file for image in plan.options.image for layer in layers.of_image(image)]
    for place in (*disks, *(share.folder for share in plan.shares)):
        for share in plan.shares:
            if share.can_replace(place):
                raise UsageError(
                    f"a new QEMU cannot safely open {place}, since guests can write to "
                    f"{share.folder}: keep the one outside the other"
                )


def check_plan(plan: Plan, rank: int) -> None:
    """Refuses to move a guest whose files or devices two QEMUs cannot share."""
    _check_paths(plan)
    options = plan.options
    for option, is_obstacle in (
        ("--pcap", options.pcap and rank == 0),
        ("--gdb", options.gdb and rank == 0),
        ("--trace", options.trace),
    ):
        if is_obstacle:
            raise UsageError(f"a new QEMU for guest {rank} would overwrite the file of {option}")
    if options.taps:
        raise UsageError("two QEMUs cannot open one TAP device of --network tap:")


def migrate(guest: Guest, guests: Sequence[Guest], fail: Fail, downtime_ms: int) -> dict[str, Any]:
    """Moves one of the guests, and returns seconds, pause_seconds and bytes.

    After an error, the guest runs on where it was. fail() is called if its new QEMU ends later.
    """
    with _one_at_a_time:
        return Migration(guest, guests, fail).run(downtime_ms)
