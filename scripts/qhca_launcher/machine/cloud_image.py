# SPDX-License-Identifier: GPL-2.0-or-later
"""--image: booting a user's disk, under an overlay that takes all the guest's writes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import paths
from ..cloud import bootable, layers, qcow2, seed
from ..messages import LauncherError
from ..network.wires import escape
from ..options.guest_options import GuestOptions
from . import accel
from .plan import Plan

# The guest's disk is this much larger than the image, and cloud-init grows the root into it.
ROOM_BYTES = 16 << 30


def check_files(options: GuestOptions) -> None:
    """Refuses a file that is no disk. This needs nothing built."""
    for image in dict.fromkeys(options.image):
        layers.of_image(image)


def check(options: GuestOptions) -> None:
    """Refuses a disk that cannot boot, before any guest starts."""
    for image in dict.fromkeys(options.image):
        bootable.check(layers.of_image(image))


def _seed(plan: Plan) -> Path:
    return plan.session.folder / "seed"


def _overlay(plan: Plan, rank: int) -> Path:
    return plan.session.folder / f"disk{rank}"


def _make_overlay(plan: Plan, rank: int, files: ExitStack) -> None:
    """The file has no name, so it is gone once the launcher and QEMU are, however they end."""
    size = layers.of_image(plan.options.image_of(rank))[0].size
    # Not in the session's folder, which is usually in memory.
    paths.BUILD.mkdir(parents=True, exist_ok=True)
    file = files.enter_context(tempfile.TemporaryFile(dir=paths.BUILD))  # noqa: SIM115
    qcow2.write_empty(file, (size + ROOM_BYTES) >> 20 << 20)
    _overlay(plan, rank).symlink_to(f"/proc/{os.getpid()}/fd/{file.fileno()}")


@contextmanager
def prepared(plan: Plan) -> Iterator[None]:
    """Within this block, the guests' overlays and cloud-init's disk exist."""
    with ExitStack() as files:
        try:
            seed.write(_seed(plan), plan.images.tools)
            for rank in range(plan.options.count):
                _make_overlay(plan, rank, files)
        except OSError as error:
            raise LauncherError(f"--image: cannot make the guests' disks: {error}") from None
        yield


def _cpu(plan: Plan) -> list[str]:
    """On an Intel CPU, the image's kernel would guard against Meltdown, which slows emulation."""
    is_default = plan.accel == "tcg" and not plan.options.cpu
    return ["-cpu", f"{accel.EMULATED_CPU},vendor=AuthenticAMD"] if is_default else []


def arguments(plan: Plan, rank: int) -> list[str]:
    overlay = f"qcow2,node-name=disk,backing={layers.NODE},discard=unmap,cache.no-flush=on"
    overlay += f",file.driver=file,file.filename={escape(_overlay(plan, rank))}"
    return [
        *_cpu(plan),
        *layers.arguments(layers.of_image(plan.options.image_of(rank))),
        *("-blockdev", overlay),
        # When the host's disk is full, QEMU would otherwise pause the guest in silence.
        *("-device", "virtio-blk-pci,drive=disk,num-queues=1,bootindex=0,werror=report"),
        *seed.arguments(_seed(plan), f"guest{rank}"),
        # The BIOS tries no other disk, and copies what it and GRUB print to the console.
        *("-boot", "strict=on", "-machine", "graphics=off"),
        # Without a display, the GRUB of Debian's images restarts for ever.
        *("-device", "VGA", "-device", "virtio-rng-pci"),
    ]
