# SPDX-License-Identifier: GPL-2.0-or-later
"""Turning a job's errors, and the signals that end it, into a message and an exit status."""

import signal
import time
from collections.abc import Callable
from types import FrameType

from .. import processes
from ..messages import EXIT_FAILURE, LauncherError, say

SHUTDOWN_SECONDS = 5


class _ExitOnSignal:
    """A signal that closely follows another is ignored, so that the guests are stopped in order."""

    def __init__(self) -> None:
        self._deaf_until = 0.0

    def __call__(self, number: int, _frame: FrameType | None) -> None:
        if time.monotonic() >= self._deaf_until:
            self._deaf_until = time.monotonic() + SHUTDOWN_SECONDS
            if number == signal.SIGINT:
                raise KeyboardInterrupt
            raise SystemExit(128 + number)


def run(job: Callable[[], int]) -> int:
    """Gives the job's exit status, or turns its failure into a message and a status."""
    processes.extend_path()
    handler = _ExitOnSignal()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        return job()
    except LauncherError as error:
        say(str(error))
        return error.status
    except KeyboardInterrupt:
        say("interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        say(str(error))
        return EXIT_FAILURE
