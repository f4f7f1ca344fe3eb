# SPDX-License-Identifier: GPL-2.0-or-later
"""Installs and builds whatever the guests need and the checkout lacks."""

from collections.abc import Sequence

from .. import paths, system
from ..messages import LauncherError
from . import debug_kernel, driver, host, initramfs, installed, kernel, payload, qemu, root
from .disks import Images
from .kernel import DEBUG, Kernel
from .steps import together

__all__ = ["Images", "build", "last_built"]

STOCK = Kernel()


def _images(chosen: Kernel, packages: Sequence[str]) -> Images:
    layers = [root.layer_image(packages)] if packages else []
    disks = (payload.disk(chosen), *layers, chosen.modules_disk, root.IMAGE)
    return Images(chosen.image, initramfs.path(chosen), disks, payload.tools(chosen))


def build(packages: Sequence[str] = (), chosen: Kernel = STOCK) -> Images:
    system.require_x86_64_linux()
    if paths.INSTALLED:
        return installed.images(packages)

    def build_guest() -> None:
        if chosen.choice == DEBUG:
            debug_kernel.build()
        kernel.build(chosen)
        root.build()
        driver.build(chosen)
        initramfs.build(chosen)
        payload.build(chosen)
        if packages:
            root.build_layer(packages)

    host.install(host.BUILD_PACKAGES)
    if chosen.choice == DEBUG:
        host.install(debug_kernel.HOST_PACKAGES)
    together(qemu.build, build_guest)
    return _images(chosen, packages)


def last_built(packages: Sequence[str] = (), chosen: Kernel = STOCK) -> Images:
    """Compiles nothing, though it still installs packages."""
    system.require_x86_64_linux()
    if paths.INSTALLED:
        return installed.images(packages)
    for file in (paths.QEMU, payload.disk(chosen)):
        if not file.exists():
            raise LauncherError(f"{file} has not been built: leave --no-build out")
    if packages:
        root.build_layer(packages)
    return _images(chosen, packages)
