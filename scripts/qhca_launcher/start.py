# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's process: its signals and standard streams, around the command line."""

import os
import signal
import sys

from . import system
from .messages import LauncherError, say


def main(argv: list[str]) -> int:
    if os.name != "posix":  # the other modules could not even be loaded
        error: LauncherError = system.unsupported()
        say(str(error))
        return error.status
    # Python can lose a Ctrl-C that comes within an import, so block it until exit_status.run().
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    from . import cli
    from .terminal import streams

    streams.adopt()
    try:
        return cli.main(argv)
    finally:
        # Nothing is left to stop, and Python's own shutdown would show a traceback. So would
        # a Ctrl-C that comes during the change of handler, which Python reports as "unraisable".
        sys.unraisablehook = lambda _unraisable: None
        signal.signal(signal.SIGINT, signal.SIG_IGN)
