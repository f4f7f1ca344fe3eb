# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's own messages and errors, which go to standard error."""

import sys

EXIT_USAGE = 2
EXIT_TIMEOUT = 124
EXIT_FAILURE = 125


class LauncherError(Exception):
    """A failure that the user can act on: it is shown without a traceback."""

    def __init__(self, message: str, status: int = EXIT_FAILURE) -> None:
        super().__init__(message)
        self.status = status


class UsageError(LauncherError):
    def __init__(self, message: str) -> None:
        super().__init__(message, EXIT_USAGE)


def say(message: str) -> None:
    sys.stderr.write(f"qhca: {message}\n")
    sys.stderr.flush()


def quote_tail(text: str, lines: int) -> str:
    """The end of a log, indented to stand under a message."""
    return "\n".join(f"    {line}" for line in text.strip("\n").splitlines()[-lines:])
