# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's own messages and errors, which go to standard error."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

EXIT_USAGE = 2
EXIT_TIMEOUT = 124
EXIT_FAILURE = 125

# After waiting this long, the launcher tells the user what it waits for.
QUIET_SECONDS = 10.0


class LauncherError(Exception):
    """A failure that the user can act on: it is shown without a traceback."""

    def __init__(self, message: str, status: int = EXIT_FAILURE) -> None:
        super().__init__(message)
        self.status = status


class UsageError(LauncherError):
    def __init__(self, message: str) -> None:
        super().__init__(message, EXIT_USAGE)


def say(message: str) -> None:
    """Prints the message on standard error, and ignores a failure to write it."""
    with suppress(OSError, LauncherError):
        sys.stderr.write(f"qhca: {message}\n")
        sys.stderr.flush()


def later(seconds: float, action: Callable[[], object]) -> threading.Timer:
    """A running timer, which does not keep the launcher from ending."""
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), action)
    timer.daemon = True
    timer.start()
    return timer


@contextmanager
def if_slow(message: str) -> Iterator[None]:
    timer = later(QUIET_SECONDS, lambda: say(message))
    try:
        yield
    finally:
        timer.cancel()


def name_guests(ranks: Sequence[int]) -> str:
    *others, last = map(str, ranks)
    return f"guests {', '.join(others)} and {last}" if others else f"guest {last}"


def quote_tail(text: str, lines: int) -> str:
    """The end of a log, indented to stand under a message."""
    return "\n".join(f"    {line}" for line in text.strip("\n").splitlines()[-lines:])
