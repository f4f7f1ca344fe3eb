# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests' root file system, and the layers of packages that users add to it."""

import os
from collections.abc import Sequence
from pathlib import Path

from .. import paths
from . import debian, disks, host, sandbox
from .steps import Step, fingerprint, stamp_of, step

IMAGE = paths.GUEST / "root.img"
LAYERS = paths.GUEST / "layers"

PACKAGES = (
    "busybox-static",
    "ca-certificates",
    "ethtool",
    "fakeroot",
    "gcc",
    "ibverbs-providers",
    "ibverbs-utils",
    "iproute2",
    "iputils-ping",
    "kmod",
    "libc6-dev",
    "libelf1t64",
    "libibumad-dev",
    "libibverbs-dev",
    "librdmacm-dev",
    "make",
    "openssh-client",
    "openssh-server",
    "pciutils",
    "perftest",
    "procps",
    "python3",
    "rdma-core",
    "rdmacm-utils",
)

DPKG_OPTIONS = (
    "force-unsafe-io",
    "path-exclude=/usr/share/doc/*",
    "path-include=/usr/share/doc/*/copyright",
    "path-exclude=/usr/share/locale/*",
    "path-exclude=/usr/share/man/*",
)

# Guests have devtmpfs, and an ordinary user could not unpack device files.
NO_DEVICES = "--exclude-regex=^dev/."
# These describe the host that built the image, which others get in packages. The address
# of its proxy can even hold a password.
BUILD_HOST_FILES = (
    "etc/apt/apt.conf.d/99mmdebstrap",
    "etc/apt/sources.list",
    "etc/hostname",
    "etc/resolv.conf",
)
# Everyone who has the packages would know these keys.
NO_HOST_KEYS = "--exclude-regex=^etc/ssh/ssh_host_"
LEFT_OUT = (NO_DEVICES, NO_HOST_KEYS, *(f"--exclude-path={name}" for name in BUILD_HOST_FILES))


def _bootstrap(running: Step) -> None:
    root = host.as_root("install the guests' packages")
    paths.GUEST.mkdir(parents=True, exist_ok=True)
    running.run([*root, "rm", "-rf", "--one-file-system", paths.GUEST_ROOT, LAYERS])
    mmdebstrap = [
        *("mmdebstrap", "--mode=root", "--variant=apt", "--architectures=amd64"),
        f"--keyring={debian.KEYRING}",  # a derivative's apt does not trust Debian's keys
        f"--include={','.join(PACKAGES)}",
        *(f"--aptopt={setting}" for setting in debian.inherited_settings()),
        *(f"--dpkgopt={option}" for option in DPKG_OPTIONS),
        *(debian.SUITE, str(sandbox.inside(paths.GUEST_ROOT))),
        f"deb {debian.mirror()} {debian.SUITE} main",
    ]
    running.run([*root, *sandbox.on_host_for_root(*mmdebstrap)])
    # From here on, no root is needed.
    owner = f"{os.geteuid()}:{os.getegid()}"
    running.run([*root, "chown", "-hR", owner, paths.GUEST_ROOT])


def build() -> None:
    step(
        "guest-root",
        "installing the guests' Debian",
        _bootstrap,
        inputs=[PACKAGES, DPKG_OPTIONS],
        outputs=[paths.GUEST_ROOT],
    )
    step(
        "guest-image",
        "packing the guests' disk",
        lambda running: disks.pack(running, paths.GUEST_ROOT, IMAGE, *LEFT_OUT),
        inputs=[stamp_of("guest-root"), LEFT_OUT],
        outputs=[IMAGE],
    )


def layer_image(packages: Sequence[str]) -> Path:
    return LAYERS / f"{fingerprint(sorted(set(packages)))}.img"


def build_layer(packages: Sequence[str]) -> None:
    """Makes a disk of what installing the packages changes."""
    image = layer_image(packages)
    work = image.with_suffix("")

    def install(running: Step) -> None:
        remove_work = sandbox.on_host("rm", "-rf", sandbox.inside(work))
        running.run(remove_work)
        debian.download_for_guest(running, packages, work / "archives")
        script = sandbox.inside(paths.SCRIPTS / "guest/install-packages.sh")
        archives = map(sandbox.inside, sorted(work.glob("archives/*.deb")))
        running.run(sandbox.in_guest_root(script, *archives, upper=work / "upper"))
        disks.pack(running, work / "upper", image)
        running.run(remove_work)

    step(
        f"packages-{image.stem}",
        f"installing {', '.join(packages)} for the guests",
        install,
        inputs=[stamp_of("guest-root")],
        outputs=[image],
    )
