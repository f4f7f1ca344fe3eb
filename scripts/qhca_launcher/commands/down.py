# SPDX-License-Identifier: GPL-2.0-or-later
"""Stop the guests that `up` started.

Fails, and says why, if they had stopped by themselves or a debug kernel has a report.
"""

import argparse
import time
from contextlib import suppress

from ..client import session
from ..messages import LauncherError, if_slow, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    session.add_argument(parser)


def main(args: argparse.Namespace) -> int:
    target = session.Session(args.session)
    if not target.is_running() and not target.failure_file.exists():
        say(f"no guests are up in session {target.name}")
    with if_slow(f"waiting for the launcher of session {target.name} to stop its guests"):
        while target.is_running():
            # The launcher may be gone before it has answered.
            with suppress(LauncherError):
                target.request("down")
            time.sleep(0.02)
    try:
        target.raise_failure()
    finally:
        target.remove()
    return 0
