# SPDX-License-Identifier: GPL-2.0-or-later
"""Child processes that end with the launcher."""

import os
from collections.abc import Sequence
from pathlib import Path

Word = str | Path


def tied(command: Sequence[Word], signal: str = "KILL") -> list[str]:
    """Has the kernel signal the command when the thread that starts it ends, however it ends."""
    return ["setpriv", "--pdeathsig", signal, "--", *map(str, command)]


def extend_path() -> None:
    """An ordinary user's PATH lacks ip, depmod and others that need no root."""
    folders = os.environ.get("PATH", os.defpath).split(":")
    folders += [folder for folder in ("/usr/sbin", "/sbin") if folder not in folders]
    os.environ["PATH"] = ":".join(folders)
