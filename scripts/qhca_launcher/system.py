# SPDX-License-Identifier: GPL-2.0-or-later
"""Refusing a host that is not x86-64 Linux."""

import platform

from .messages import LauncherError


def unsupported() -> LauncherError:
    name = platform.system().replace("Darwin", "macOS")
    return LauncherError(f"the host must be x86-64 Linux, and this is {platform.machine()} {name}")


def require_linux() -> None:
    if platform.system() != "Linux":
        raise unsupported()


def require_x86_64_linux() -> None:
    """The guests' programs are built by running the guests' own compiler on the host."""
    require_linux()
    if platform.machine() != "x86_64":
        raise unsupported()
