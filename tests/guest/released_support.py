# SPDX-License-Identifier: GPL-2.0-or-later
"""The released QEMU, driver and provider, built from git's history with this checkout's tools."""

import re
import shutil
import subprocess

from qhca_launcher import paths
from qhca_launcher.builder import disks, driver, payload, qemu, sandbox
from qhca_launcher.builder.kernel import Kernel
from qhca_launcher.builder.steps import fresh_folder, locked, stamp_of, step
from qhca_launcher.messages import LauncherError

RELEASED_COMMIT = "ea89bde"

FOLDER = paths.BUILD / "released"
SOURCE = FOLDER / "source"
QEMU = FOLDER / "bin" / paths.QEMU.name
DRIVER = FOLDER / "driver"  # the module and the provider, where a guest has them
DISK = FOLDER / "driver.img"

# QEMU's build names the checkout by the sandbox's path. So a copy of its objects is up to date
# there, but for those of the files that are mounted over the checkout's.
BUILD_QEMU = """
for part in hw include scripts/qemu-devices.mak; do mount --bind "$1/$part" "$part"; done
mount --bind "$2" "$3"
exec ninja -C "$3" "$4" "$5"
"""


def require_commit(repository):
    ask = ["git", "-C", repository, "cat-file", "-e", f"{RELEASED_COMMIT}^{{commit}}"]
    if subprocess.run(ask, capture_output=True, check=False).returncode:
        raise LauncherError(
            f"the history in {repository} lacks the released commit {RELEASED_COMMIT}: "
            "in a shallow clone, run `git fetch --unshallow`"
        )


def _unpack(running):
    archive = FOLDER / "source.tar"
    running.run(["git", "archive", "--output", archive, RELEASED_COMMIT])
    # With the time of now, each file is newer than the object that was made of its successor.
    running.run(["tar", "--extract", "--touch", "--file", archive, "-C", fresh_folder(SOURCE)])
    archive.unlink()


def _build_qemu(running, objects):
    places = map(sandbox.inside, (SOURCE, objects, qemu.STABLE.out))
    script = ["sh", "-ec", BUILD_QEMU, "sh", *places, f"-j{sandbox.JOBS}", QEMU.name]
    running.run(sandbox.on_host(*script), env=qemu.MESON_ENV)
    (objects / QEMU.name).rename(fresh_folder(QEMU.parent) / QEMU.name)
    (FOLDER / "share").symlink_to(f"../{paths.FIRMWARE.parent.relative_to(paths.BUILD)}")
    shutil.rmtree(objects)


def _build_driver(running):
    place = [
        "-C",
        sandbox.inside(SOURCE),
        "OUT=out",
        f"RDMA_CORE={sandbox.inside(paths.RDMA_CORE)}",
    ]
    running.run(sandbox.in_guest_root(*sandbox.make(*place, "module", "provider")))
    module = DRIVER / payload.module_path(Kernel())
    module.parent.mkdir(parents=True)
    running.run(["strip", "--strip-debug", "-o", module, SOURCE / "out/module" / driver.MODULE])
    shutil.copytree(SOURCE / "out/provider", DRIVER / payload.PROVIDER_FOLDER)
    disks.pack(running, DRIVER, DISK)


def _build(running):
    require_commit(paths.REPO)
    objects = fresh_folder(FOLDER) / "objects"
    with locked(qemu.STABLE.name, "building QEMU"):
        running.run(["cp", "--archive", qemu.STABLE.out, objects])
    _unpack(running)
    _build_qemu(running, objects)
    _build_driver(running)


def build():
    """The checkout must have been built."""
    bases = [*map(stamp_of, ("qemu-configure", "guest-root", "rdma-core")), Kernel().stamp]
    step(
        "released",
        f"building the released commit {RELEASED_COMMIT}",
        _build,
        inputs=[RELEASED_COMMIT, *bases],
        outputs=[QEMU, DISK],
    )


def interface_version(tree):
    """What the version register of a card built from this source reads."""
    text = (tree / "include/qhca/regs.h").read_text()
    major, minor = re.findall(r"define QHCA_HW_VERSION_M\w+ (\d+)", text)
    return int(major) << 16 | int(minor)
