# SPDX-License-Identifier: GPL-2.0-or-later
"""The paths of the checkout or installation, and of what is built."""

import hashlib
import os
from pathlib import Path

# The checkout, or what stands for it in an installation: PREFIX/lib/qhca.
REPO = Path(__file__).resolve().parents[2]
SCRIPTS = REPO / "scripts"

# An installation has QEMU and the guests ready made, and is never written to.
IMAGES = REPO / "images"
INSTALLED = (IMAGES / "root.img").exists()


def _cache() -> Path:
    """Each installation has its own cache, since a snapshot fits only the QEMU that took it."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/.cache")
    return Path(base, "qhca", hashlib.sha256(bytes(REPO)).hexdigest()[:8]).resolve()


BUILD = _cache() if INSTALLED else REPO / "build"

LOGS = BUILD / "logs"
STAMPS = BUILD / "stamps"
DOWNLOADS = BUILD / "downloads"
TOOLS = BUILD / "tools"
HOST_BUILD = BUILD / "host"
RDMA_CORE = BUILD / "rdma-core"

QEMU_SOURCE = BUILD / "qemu/source"
QEMU_OUT = BUILD / "qemu/out"
QEMU_PREFIX = (REPO if INSTALLED else BUILD) / "qemu"
QEMU = QEMU_PREFIX / "bin/qemu-system-x86_64"
FIRMWARE = QEMU_PREFIX / "share/qemu"

GUEST = BUILD / "guest"
GUEST_ROOT = GUEST / "root"
GUEST_OUT = GUEST / "out"
KERNEL = BUILD / "kernel"
KERNEL_TREE = KERNEL / "tree"

# Debian's Python modules are for this interpreter, which PATH may hide.
SYSTEM_PYTHON = "/usr/bin/python3"
