# SPDX-License-Identifier: GPL-2.0-or-later
"""An installation's ready-made guest images. Only the layer for --packages is built here."""

from collections.abc import Sequence

from .. import paths
from ..messages import LauncherError
from . import disks, host, root
from .disks import Images
from .steps import step

KERNEL = paths.IMAGES / "kernel"
INITRAMFS = paths.IMAGES / "initramfs"
MLX5_INITRAMFS = disks.for_mlx5(INITRAMFS)
ROOT = paths.IMAGES / "root.img"
DISKS = (paths.IMAGES / "payload.img", paths.IMAGES / "modules.img", ROOT)
TOOLS = paths.IMAGES / "tools"

LAYER_PACKAGES = ("debian-archive-keyring", "erofs-utils", "mmdebstrap", "mount")


def _build_layer(packages: Sequence[str]) -> None:
    host.install(LAYER_PACKAGES)
    step(
        "guest-root",
        "unpacking the guests' Debian",
        lambda running: disks.unpack(running, ROOT, paths.GUEST_ROOT),
        inputs=[ROOT],
        outputs=[paths.GUEST_ROOT],
    )
    root.build_layer(packages)


def images(packages: Sequence[str]) -> Images:
    for file in (paths.QEMU, KERNEL, INITRAMFS, MLX5_INITRAMFS, *DISKS):
        if not file.exists():
            raise LauncherError(f"the installation is incomplete: there is no {file}")
    layers = []
    if packages:
        _build_layer(packages)
        layers.append(root.layer_image(packages))
    return Images(KERNEL, INITRAMFS, (DISKS[0], *layers, *DISKS[1:]), TOOLS)
