# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU, from Debian's source, with our device linked into it."""

import os
import shutil
from pathlib import Path

from .. import paths
from . import debian, sandbox
from .steps import Step, fresh_folder, replacing, stamp_of, step

DEVICES = paths.SCRIPTS / "qemu-devices.mak"
MESON = paths.TOOLS / "meson"
MESON_ENV = {"PYTHONPATH": str(sandbox.inside(MESON / "usr/lib/python3/dist-packages"))}

# Without these the build looks for files that Debian removes from the source.
DEBIAN_PATCHES = ("disable-pycotap.patch", "skip-unpack-edk2-blobs.patch")

FIRMWARE = (
    "seabios/bios-256k.bin",
    "qemu/kvmvapic.bin",
    "qemu/linuxboot_dma.bin",
    "qemu/pvh.bin",
    "qemu/qboot.rom",
)

CONFIGURE_OPTIONS = (
    f"--python={paths.SYSTEM_PYTHON}",
    "--target-list=x86_64-softmmu",
    "--without-default-features",
    "--without-default-devices",
    "--with-devices-x86_64=qhca",
    "--disable-debug-info",
    "--disable-docs",
    "--disable-download",
    "--disable-fdt",
    "--disable-install-blobs",
    "--disable-tools",
    "--disable-werror",
    "--enable-attr",
    "--enable-kvm",
    "--enable-slirp",
    "--enable-tcg",
    "--enable-trace-backends=log",
    "--enable-virtfs",
)


def _link(link: Path, target: Path) -> None:
    link.symlink_to(os.path.relpath(target, link.parent))


def _add_overlay(source: Path) -> None:
    _link(source / "hw/qhca", paths.REPO / "hw")
    _link(source / "configs/devices/x86_64-softmmu/qhca.mak", DEVICES)
    with (source / "hw/meson.build").open("a") as file:
        file.write("subdir('qhca')\n")
    with (source / "hw/Kconfig").open("a") as file:
        file.write("source qhca/qemu/Kconfig\n")
    main = source / "meson.build"
    traced = "    'hw/ppc',\n"
    main.write_text(main.read_text().replace(traced, f"{traced}    'hw/qhca/qemu',\n", 1))


def _fetch(running: Step) -> None:
    tarballs = debian.download_source(running, "qemu")
    source = fresh_folder(paths.QEMU_SOURCE)
    debian.unpack_tarball(running, next(tarballs.glob("*.orig.tar.*")), source)
    debian.unpack_tarball(running, next(tarballs.glob("*.debian.tar.*")), source, strip=0)
    for patch in DEBIAN_PATCHES:
        running.run(["patch", "-p1", f"--input=debian/patches/{patch}"], cwd=source)
    _add_overlay(source)
    # QEMU needs a newer Meson than Debian 12 has.
    debian.unpack(running, ["meson"], MESON)


def _fetch_firmware(running: Step) -> None:
    unpacked = paths.DOWNLOADS / "firmware"
    debian.unpack(running, ["seabios", "qemu-system-data"], unpacked)
    fresh_folder(paths.FIRMWARE)
    for name in FIRMWARE:
        shutil.copy(unpacked / "usr/share" / name, paths.FIRMWARE)
    shutil.rmtree(unpacked)


def _configure(running: Step) -> None:
    out = sandbox.inside(fresh_folder(paths.QEMU_OUT))
    script = sandbox.inside(paths.QEMU_SOURCE / "configure")
    running.run(sandbox.on_host("env", "-C", out, script, *CONFIGURE_OPTIONS), env=MESON_ENV)


def _compile(running: Step) -> None:
    out = sandbox.inside(paths.QEMU_OUT)
    ninja = sandbox.on_host("ninja", "-C", out, f"-j{sandbox.JOBS}", paths.QEMU.name)
    running.run(ninja, env=MESON_ENV)
    with replacing(paths.QEMU) as new:
        shutil.copy(paths.QEMU_OUT / paths.QEMU.name, new)


def build() -> None:
    step("qemu-source", "fetching QEMU's source", _fetch, outputs=[paths.QEMU_SOURCE, MESON])
    step(
        "qemu-configure",
        "configuring QEMU",
        _configure,
        inputs=[CONFIGURE_OPTIONS, stamp_of("qemu-source")],
        outputs=[paths.QEMU_OUT / "build.ninja"],
    )
    step(
        "qemu",
        "building QEMU with the card",
        _compile,
        inputs=[stamp_of("qemu-configure"), DEVICES, paths.REPO / "hw", paths.REPO / "include"],
        outputs=[paths.QEMU],
    )
    step(
        "firmware",
        "fetching firmware",
        _fetch_firmware,
        inputs=[FIRMWARE],
        outputs=[paths.FIRMWARE],
    )
