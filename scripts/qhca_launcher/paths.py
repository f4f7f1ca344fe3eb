# SPDX-License-Identifier: GPL-2.0-or-later
"""Where things are."""

from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
SCRIPTS = REPO / "scripts"
BUILD = REPO / "build"

LOGS = BUILD / "logs"
STAMPS = BUILD / "stamps"
DOWNLOADS = BUILD / "downloads"
TOOLS = BUILD / "tools"
HOST_BUILD = BUILD / "host"
RDMA_CORE = BUILD / "rdma-core"

QEMU_SOURCE = BUILD / "qemu/source"
QEMU_OUT = BUILD / "qemu/out"
QEMU = BUILD / "qemu/bin/qemu-system-x86_64"
FIRMWARE = BUILD / "qemu/share/qemu"

GUEST = BUILD / "guest"
GUEST_ROOT = GUEST / "root"
GUEST_OUT = GUEST / "out"
KERNEL = BUILD / "kernel"
KERNEL_TREE = KERNEL / "tree"

# Debian's Python modules are for this interpreter, which PATH may hide.
SYSTEM_PYTHON = "/usr/bin/python3"
