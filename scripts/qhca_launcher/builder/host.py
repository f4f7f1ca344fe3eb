# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's own packages: the only part of the set-up that changes the system."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache

from ..messages import LauncherError, say
from ..processes import Word
from .steps import Step, stamp_of, step

BUILD_PACKAGES = (
    "binutils",
    "bzip2",
    "debian-archive-keyring",
    "erofs-utils",
    "gcc",
    "iproute2",
    "kmod",
    "libattr1-dev",
    "libc6-dev",
    "libgcrypt20-dev",
    "libglib2.0-dev",
    "libipsec-mb-dev",
    "libisal-dev",
    "libslirp-dev",
    "make",
    "mmdebstrap",
    "mount",
    "ninja-build",
    "patch",
    "pkg-config",
    "python3-distlib",
    "python3-venv",
    "xz-utils",
    "zlib1g-dev",
    "zstd",
)
# For the Meson build of the card, which its tests and fuzzers use.
MESON_PACKAGES = (
    "gcc",
    "libgcrypt20-dev",
    "libglib2.0-dev",
    "libipsec-mb-dev",
    "libisal-dev",
    "meson",
    "pkg-config",
)


@cache
def _installed() -> frozenset[str]:
    if not shutil.which("dpkg-query") or not shutil.which("apt-get"):
        raise LauncherError("the set-up needs apt: use Debian 12 or later, or a derivative")
    listing = subprocess.run(
        ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n"],
        capture_output=True,
        text=True,
        check=False,
    ).stdout
    rows = (line.split() for line in listing.splitlines())
    return frozenset(name for status, name in rows if status == "installed")


def as_root(purpose: str) -> list[Word]:
    """The prefix that makes a command run as root: sudo, or nothing."""
    if os.geteuid() == 0:
        return []
    if shutil.which("sudo"):
        say(f"using sudo to {purpose}")
        if subprocess.run(["sudo", "true"], check=False).returncode == 0:
            return ["sudo"]
    raise LauncherError(f"root is needed to {purpose}, and sudo did not grant it")


def install(packages: Sequence[str]) -> None:
    """Installs those of the packages that the host lacks."""
    missing = [name for name in packages if name not in _installed()]
    if not missing:
        return
    names = " ".join(missing)
    apt = [*as_root(f"install {names}"), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    apt += ["--yes", "--option=DPkg::Lock::Timeout=300"]

    def action(running: Step) -> None:
        # A third party's broken source must not stop us, so only a failure to install counts.
        running.run(["sh", "-c", '"$@" || true', "sh", *apt, "update"])
        running.run([*apt, "install", "--no-install-recommends", *missing])

    stamp_of("host-packages").unlink(missing_ok=True)
    step("host-packages", f"installing {names}", action)
    _installed.cache_clear()
