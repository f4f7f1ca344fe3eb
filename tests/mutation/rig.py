# SPDX-License-Identifier: GPL-2.0-or-later
"""What mutate.py needs of a part whose protections it removes."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol


class BrokenRun(Exception):
    """The run shows nothing about the protection."""


class Rig(Protocol):
    tree: Path  # the copy of the source

    def prepare(self) -> None:
        """Brings the copy up to date."""

    def failures(self, tests: Sequence[str]) -> list[str]:
        """Builds the copy and runs the tests. Gives what each failure says."""


def tool(*argv: str | Path) -> None:
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BrokenRun(f"{argv[0]} failed:\n{done.stdout}{done.stderr}")
