# SPDX-License-Identifier: GPL-2.0-or-later
"""Child processes that end with the launcher."""

from collections.abc import Sequence
from pathlib import Path

Word = str | Path


def tied(command: Sequence[Word], signal: str = "KILL") -> list[str]:
    """Has the kernel signal the command when the thread that starts it ends, however it ends."""
    return ["setpriv", "--pdeathsig", signal, "--", *map(str, command)]
