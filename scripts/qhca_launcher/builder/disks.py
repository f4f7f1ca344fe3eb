# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests' disks: read-only EROFS images, which their init stacks into one root."""

from pathlib import Path

from . import sandbox
from .steps import Step, replacing


def pack(running: Step, folder: Path, image: Path) -> None:
    with replacing(image) as new:
        # In the sandbox an ordinary user can read those of their files that have no read bit.
        mkfs = ["mkfs.erofs", "--quiet", "--all-root", "-x-1"]
        running.run(sandbox.on_host(*mkfs, sandbox.inside(new), sandbox.inside(folder)))
