# SPDX-License-Identifier: GPL-2.0-or-later
"""Running commands in several guests at once, as `qhca run` does."""

import signal
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from ..channels.remote_process import RemoteProcess
from ..guests.cluster import Cluster
from ..messages import QUIET_SECONDS, LauncherError, later, name_guests, say
from ..terminal.streams import STDERR, STDOUT, PrefixedLines

# How long to wait for the other guests' commands after one has failed, and for the last output.
GRACE_SECONDS = 2.0


class Everywhere:
    def __init__(
        self, cluster: Cluster, commands: Mapping[int, Sequence[str]], fail_fast: bool
    ) -> None:
        """The commands are by rank. A guest that has none takes no part in the barrier."""
        self._cluster = cluster
        self._commands = commands
        self._fail_fast = fail_fast
        self._sinks = [
            (PrefixedLines(guest.rank, STDOUT), PrefixedLines(guest.rank, STDERR))
            for guest in cluster.guests
        ]
        self._running = sorted(commands)
        self._processes: dict[int, RemoteProcess] = {}
        self._status = 0  # of the first command to fail
        self._timers: list[threading.Timer] = []
        self._lock = threading.Lock()

    def run(self) -> int:
        self._cluster.barrier.limit_to(self._commands)
        try:
            self._cluster.gather([partial(self._run_in, rank) for rank in self._commands])
        except _StoppedError:
            pass
        finally:
            for timer in self._timers:
                timer.cancel()
            # In the background, as whoever reads our output may have stalled.
            later(0, self._flush).join(GRACE_SECONDS)
        return self._status

    def _flush(self) -> None:
        for sinks in self._sinks:
            for sink in sinks:
                with suppress(OSError, LauncherError):
                    sink.flush()

    def _run_in(self, rank: int) -> None:
        process = self._cluster.session.start_for_user(rank, self._commands[rank])
        self._processes[rank] = process
        process.feed([])
        status = process.stream(*self._sinks[rank], notice=say)
        for sink in self._sinks[rank]:
            sink.flush()
        with self._lock:
            self._note_end(rank, status)
        self._cluster.barrier.abandon(rank)

    def _note_end(self, rank: int, status: int) -> None:
        self._running.remove(rank)
        if self._fail_fast and self._status:
            return
        if status:
            say(f"guest {rank}: the command exited with status {status}")
        if status and not self._status:
            self._status = status
            if self._fail_fast:
                self._stop_others()
            else:
                self._timers.append(later(GRACE_SECONDS, self._explain_failed_wait))
        elif not self._timers:
            self._timers.append(later(QUIET_SECONDS, self._explain_wait))

    def _stop_others(self) -> None:
        if self._running:
            say(f"stopping {name_guests(self._running)}")
        for process in list(self._processes.values()):
            process.signal(signal.SIGKILL)
        # A guest may hang, or not have started the command yet.
        self._timers.append(later(GRACE_SECONDS, lambda: self._cluster.fail(_StoppedError())))

    def _explain_failed_wait(self) -> None:
        if running := list(self._running):
            say(
                f"waiting for the command in {name_guests(running)} to end; "
                "with --fail-fast, one failure stops all guests"
            )

    def _explain_wait(self) -> None:
        if (running := list(self._running)) and not self._status:
            say(f"waiting for the command in {name_guests(running)} to end")


class _StoppedError(LauncherError):
    """Ends the run for --fail-fast. Any `qhca exec` in these guests shows its message."""

    def __init__(self) -> None:
        super().__init__("--fail-fast has stopped the guests")
