# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU, from Debian's source, with our device linked into it."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from .. import paths
from ..processes import Word
from . import backports, debian, qemu_header, sandbox
from .steps import Step, fresh_folder, replacing, stamp_of, step

DEVICES = paths.SCRIPTS / "qemu-devices.mak"
COMPILER = paths.SCRIPTS / "qemu-cc"
# Each mends a fault of QEMU's, and is applied while this file has this text.
OWN_PATCHES = {
    paths.SCRIPTS / "qemu-tlb-section.patch": ("accel/tcg/cputlb.c", "iotlb_to_section"),
    paths.SCRIPTS / "qemu-announce-timer.patch": (
        "hw/net/virtio-net.c",
        "} else {\n            qemu_announce_timer_del(",
    ),
}
MESON = paths.TOOLS / "meson"
MESON_ENV = {"PYTHONPATH": str(sandbox.inside(MESON / "usr/lib/python3/dist-packages"))}

FIRMWARE = (
    "seabios/bios-256k.bin",
    "seabios/vgabios-stdvga.bin",
    "qemu/kvmvapic.bin",
    "qemu/linuxboot_dma.bin",
    "qemu/pvh.bin",
    "qemu/qboot.rom",
)

CONFIGURE_OPTIONS = (
    f"--python={paths.SYSTEM_PYTHON}",
    f"--cc={sandbox.inside(COMPILER)}",
    "--target-list=x86_64-softmmu",
    "--without-default-features",
    "--without-default-devices",
    "--with-devices-x86_64=qhca",
    "--disable-debug-info",
    "--disable-docs",
    "--disable-download",
    "--disable-fdt",
    "--disable-install-blobs",
    "--disable-qom-cast-debug",
    "--disable-tools",
    "--disable-werror",
    "--enable-attr",
    "--enable-kvm",
    "--enable-slirp",
    "--enable-tcg",
    "--enable-trace-backends=log",
    "--enable-vhost-user",
    "--enable-virtfs",
    "--enable-vvfat",
    # See qemu_header.py: all but one of its files are meant not to fit.
    "--extra-cflags=-Wno-invalid-pch",
)


@dataclass(frozen=True)
class Release:
    """A QEMU that the device builds in."""

    name: str  # of its folder and its steps
    title: str
    suite: str
    # Debian's. Without them the build looks for files that Debian removes from the source.
    patches: tuple[str, ...]
    options: tuple[str, ...]

    @property
    def source(self) -> Path:
        return paths.BUILD / self.name / "source"

    @property
    def out(self) -> Path:
        return paths.BUILD / self.name / "out"

    @property
    def program(self) -> Path:
        return paths.BUILD / self.name / "bin" / paths.QEMU.name


STABLE = Release(
    "qemu",
    "QEMU",
    debian.SUITE,
    ("disable-pycotap.patch", "skip-unpack-edk2-blobs.patch"),
    CONFIGURE_OPTIONS,
)

# Only for the qtests, which run no guest code: so it leaves out what is slow to compile.
BACKPORT = Release(
    "qemu-backports",
    "the newer QEMU",
    debian.BACKPORTS,
    ("skip-unpack-edk2-blobs.patch", "skip-install-dtb.patch"),
    (*CONFIGURE_OPTIONS, "--disable-tcg", "-Doptimization=0"),
)


# For `qhca fuzz qemu --asan`, which also runs no guest code.
ASAN = Release(
    "qemu-asan",
    "QEMU with ASan",
    debian.SUITE,
    STABLE.patches,
    (*CONFIGURE_OPTIONS, "--disable-tcg", "-Doptimization=0", "--enable-asan"),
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


def _drop_test_tools(source: Path) -> None:
    """Newer QEMUs would install the Python packages of their own tests from PyPI."""
    file = source / "pythondeps.toml"
    file.write_text(re.sub(r'(?m)^(pycotap|"[\w.]+") = .*\n', "", file.read_text()))


def _fetch(running: Step, release: Release) -> None:
    tarballs = debian.download_source(running, "qemu", suite=release.suite)
    source = fresh_folder(release.source)
    tarball = next(tarballs.glob("*.orig.tar.*"))
    if release.suite == debian.BACKPORTS:
        backports.check_release(tarball, source)
    debian.unpack_tarball(running, tarball, source)
    debian.unpack_tarball(running, next(tarballs.glob("*.debian.tar.*")), source, strip=0)
    for patch in release.patches:
        running.run(["patch", "-p1", f"--input=debian/patches/{patch}"], cwd=source)
    for own, (file, faulty_text) in OWN_PATCHES.items():
        if faulty_text in (source / file).read_text():
            running.run(["patch", "-p1", f"--input={own}"], cwd=source)
    _drop_test_tools(source)
    _add_overlay(source)
    # QEMU needs a newer Meson than Debian 12 has.
    if release is STABLE or not MESON.exists():
        debian.unpack(running, ["meson"], MESON)


def _fetch_firmware(running: Step) -> None:
    unpacked = paths.DOWNLOADS / "firmware"
    debian.unpack(running, ["seabios", "qemu-system-data"], unpacked)
    fresh_folder(paths.FIRMWARE)
    for name in FIRMWARE:
        shutil.copy(unpacked / "usr/share" / name, paths.FIRMWARE)
    shutil.rmtree(unpacked)


def _configure(running: Step, release: Release) -> None:
    out = sandbox.inside(fresh_folder(release.out))
    script = sandbox.inside(release.source / "configure")
    running.run(sandbox.on_host("env", "-C", out, script, *release.options), env=MESON_ENV)


def _compile(running: Step, release: Release) -> None:
    out, name = sandbox.inside(release.out), release.program.name

    def run_in_out(command: Sequence[Word]) -> None:
        running.run(sandbox.on_host("env", "-C", out, *command), env=MESON_ENV)

    is_first = not (release.out / name).exists()
    with qemu_header.precompiled(release.out, run_in_out) if is_first else nullcontext():
        run_in_out(["ninja", f"-j{sandbox.JOBS}", name])
    with replacing(release.program) as new:
        shutil.copy(release.out / name, new)
    # QEMU looks for its firmware beside its own folder.
    share = release.program.parents[1] / "share"
    if share != paths.FIRMWARE.parent and not share.is_symlink():
        _link(share, paths.FIRMWARE.parent)


def _build(release: Release) -> None:
    fetched, configured = f"{release.name}-source", f"{release.name}-configure"
    step(
        fetched,
        f"fetching {release.title}'s source",
        lambda running: _fetch(running, release),
        inputs=list(OWN_PATCHES),
        outputs=[release.source, MESON],
    )
    step(
        configured,
        f"configuring {release.title}",
        lambda running: _configure(running, release),
        inputs=[release.options, COMPILER, stamp_of(fetched)],
        outputs=[release.out / "build.ninja"],
    )
    step(
        release.name,
        f"building {release.title} with the card",
        lambda running: _compile(running, release),
        inputs=[stamp_of(configured), DEVICES, paths.REPO / "hw", paths.REPO / "include"],
        outputs=[release.program],
    )
    step(
        "firmware",
        "fetching firmware",
        _fetch_firmware,
        inputs=[FIRMWARE],
        outputs=[paths.FIRMWARE],
    )


def build(release: Release = STABLE) -> None:
    with backports.blaming_release(release.source):
        _build(release)
