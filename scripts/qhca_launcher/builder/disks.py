# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests' disks: read-only EROFS images, which their init stacks into one root."""

from dataclasses import dataclass
from pathlib import Path

from . import sandbox
from .steps import Step, replacing


@dataclass(frozen=True)
class Images:
    """What a guest boots from."""

    kernel: Path
    initramfs: Path
    disks: tuple[Path, ...]  # the topmost first
    tools: Path  # the folder that guests have at /usr/lib/qhca; --image is given a copy

    @property
    def mlx5_initramfs(self) -> Path:
        return for_mlx5(self.initramfs)


def for_mlx5(initramfs: Path) -> Path:
    """The one beside it that also loads the mlx5 drivers, for a snapshot."""
    return initramfs.with_name(f"{initramfs.name}-mlx5")


def pack(running: Step, folder: Path, image: Path, *options: str) -> None:
    with replacing(image) as new:
        # In the sandbox an ordinary user can read those of their files that have no read bit.
        mkfs = ["mkfs.erofs", "--quiet", "--all-root", "-x-1", *options]
        running.run(sandbox.on_host(*mkfs, sandbox.inside(new), sandbox.inside(folder)))


def unpack(running: Step, image: Path, folder: Path) -> None:
    target = sandbox.inside(folder)
    folder.mkdir(parents=True, exist_ok=True)
    running.run(sandbox.on_host("rm", "-rf", target))
    fsck = ["fsck.erofs", f"--extract={target}", "--no-preserve-owner", "--preserve-perms"]
    running.run(sandbox.on_host(*fsck, sandbox.inside(image)))
