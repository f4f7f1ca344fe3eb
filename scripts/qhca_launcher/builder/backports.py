# SPDX-License-Identifier: GPL-2.0-or-later
"""The QEMU of Debian's backports, which Debian may replace with a newer release at any time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..messages import LauncherError, say

TESTED_QEMU = "11.1"
RECORD = "qemu-release"


def _release_of(file: Path) -> str:
    """As in qemu_11.1.4+ds.orig.tar.xz, or qemu-system-x86_1%3a11.1.4+ds-1_amd64.deb."""
    found = re.search(r"_(?:\d+%3a)?(\d+\.\d+)", file.name)
    return found[1] if found else "of an unknown release"


def check_release(download: Path, folder: Path) -> None:
    """Notes the download's release where it is unpacked, and warns if that is untested."""
    (folder / RECORD).write_text(_release_of(download))
    if complaint := _complaint(folder):
        say(f"warning: {complaint}")


def _complaint(folder: Path) -> str | None:
    record = folder / RECORD
    release = record.read_text() if record.exists() else TESTED_QEMU
    if release == TESTED_QEMU:
        return None
    return f"Debian's backports have QEMU {release}, and qhca is tested only with {TESTED_QEMU}"


@contextmanager
def blaming_release(folder: Path) -> Iterator[None]:
    """Adds to a failure that the release is untested, if it is."""
    try:
        yield
    except LauncherError as error:
        if complaint := _complaint(folder):
            raise LauncherError(f"{error}\nThe likely cause: {complaint}") from None
        raise
