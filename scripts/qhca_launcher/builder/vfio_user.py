# SPDX-License-Identifier: GPL-2.0-or-later
"""qhca-server, and the stock QEMU that --nic vfio-user runs it with."""

import os
import shutil
from pathlib import Path

from .. import paths
from ..processes import Word
from . import backports, debian, host, sandbox
from .programs import LIBRARIES, LOADER, on_libraries
from .steps import Step, fresh_folder, replacing, stamp_of, step

FOLDER = paths.BUILD / "vfio-user"
LIBRARY = FOLDER / "libvfio-user"
OUT = FOLDER / "out"
SERVER = FOLDER / "bin/qhca-server"
QEMU_ROOT = FOLDER / "qemu"
QEMU = QEMU_ROOT / "usr/bin/qemu-system-x86_64"

TARGET = "hw/vfio-user/qhca-server"
# The card goes into a program, and code for a shared library would be slower.
MESON_OPTIONS = ("-Dmachines=disabled", "-Db_staticpic=false", "-Db_pie=true")


def _fetch_library(running: Step) -> None:
    """The copy in Debian 13's own QEMU takes only 16 DMA regions: too few for an IOMMU."""
    source = debian.download_source(running, "qemu", "--tar-only", suite=debian.BACKPORTS)
    tar: list[Word] = ["tar", "-x", "--no-same-owner", "--touch", "--strip-components=3"]
    tarball = next(source.glob("*.orig.tar.*"))
    backports.check_release(tarball, fresh_folder(LIBRARY))
    running.run([*tar, "-f", tarball, "--wildcards", "*/subprojects/libvfio-user"], cwd=LIBRARY)


def fetch_library() -> None:
    host.install([*host.BUILD_PACKAGES, "libjson-c-dev", "meson"])
    step("vfio-user-library", "fetching libvfio-user", _fetch_library, outputs=[LIBRARY])


def _configure(running: Step) -> None:
    library = f"-Dlibvfio-user={sandbox.relative(LIBRARY)}"
    running.run(["meson", "setup", *MESON_OPTIONS, library, fresh_folder(OUT)])


def configure() -> None:
    """The server has a Meson build of its own, so that no other needs Debian's backports."""
    step(
        "vfio-user-configure",
        "configuring qhca-server",
        _configure,
        inputs=[MESON_OPTIONS, str(paths.REPO), stamp_of("vfio-user-library")],
        outputs=[OUT / "build.ninja"],
    )


def _compile(running: Step) -> None:
    running.run(["ninja", "-C", OUT, f"-j{sandbox.JOBS}", TARGET])
    with replacing(SERVER) as new:
        shutil.copy(OUT / TARGET, new)


def build_server() -> None:
    sources = ("hw/vfio-user", "hw/hca", "hw/meson.build", "include", "meson.build")
    with backports.blaming_release(LIBRARY):
        fetch_library()
        configure()
        step(
            "vfio-user-server",
            "building qhca-server",
            _compile,
            inputs=[stamp_of("vfio-user-configure"), *(paths.REPO / name for name in sources)],
            outputs=[SERVER],
        )


def _fetch_qemu(running: Step) -> None:
    archives = fresh_folder(paths.DOWNLOADS / "stock-qemu")
    debian.download_for_guest(running, ["qemu-system-x86"], archives, debian.BACKPORTS)
    backports.check_release(next(archives.glob("qemu-system-x86_*")), fresh_folder(QEMU_ROOT))
    for archive in sorted(archives.glob("*.deb")):
        running.run(["dpkg-deb", "--extract", archive, QEMU_ROOT])
    shutil.rmtree(archives)


def fetch_qemu() -> None:
    """With those of its libraries that the guests' root file system lacks."""
    step(
        "vfio-user-qemu",
        "fetching Debian's QEMU, for --nic vfio-user",
        _fetch_qemu,
        inputs=[stamp_of("guest-root")],
        outputs=[QEMU],
    )


def build(keep_stale: bool = False) -> None:
    if not (keep_stale and SERVER.exists()):
        build_server()
    fetch_qemu()


def qemu_words() -> list[str]:
    folders = [root / LIBRARIES for root in (QEMU_ROOT, paths.GUEST_ROOT)]
    loader = next((each / LOADER for each in folders if (each / LOADER).exists()), Path(LOADER))
    # Relative, because the list has no way to quote a colon in the checkout's path.
    search = ":".join(f"$ORIGIN/{os.path.relpath(folder, QEMU.parent)}" for folder in folders)
    words: list[Word] = [*on_libraries(loader, QEMU, search)]
    words += ["-L", QEMU_ROOT / "usr/share/qemu", "-L", QEMU_ROOT / "usr/share/seabios"]
    return [str(word) for word in words]
