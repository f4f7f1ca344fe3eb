# SPDX-License-Identifier: GPL-2.0-or-later
"""virtiofsd, which serves one folder to one QEMU and ends when that hangs up."""

import os
import re
import resource
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import IO

from ..builder.programs import VIRTIOFSD
from ..client.session import runtime_folder
from ..messages import LauncherError, say
from ..processes import tied
from . import landlock
from .folders import Share

ALL_IDS = 2**32 - 1

ROOT_OPTIONS = (
    "--cache=always",
    # Each entry of a listing would take a descriptor.
    "--no-readdirplus",
    # An overlay does not enter the mounts of its lower folder.
    "--no-announce-submounts",
    # The guest's cache may hold files that the host has long removed.
    "--migration-on-error=guest-error",
)
SHARE_OPTIONS = (
    # Any other mode hides the changes of the host and of other guests for a second or more.
    *("--cache=never", "--allow-mmap"),
    # With the second, the guest does not ask for a file's capabilities before each write.
    *("--xattr", "--killpriv-v2"),
    "--migration-confirm-paths",
)


def obstacle(share: Share) -> str | None:
    """Why it cannot serve this folder, if it cannot."""
    if not landlock.is_available() and os.geteuid():
        return "without root, virtiofsd needs a host with Landlock (Linux 5.19 or later)"
    try:
        os.path.realpath(share.folder).encode()
    except UnicodeEncodeError:
        return "virtiofsd takes only paths in UTF-8"
    return None


def descriptor_limit() -> int:
    """It needs a descriptor for each file that the guest has open or in its cache."""
    most = int(Path("/proc/sys/fs/nr_open").read_text())
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], most)


def why_not_moved(log: str) -> str | None:
    """The server of a new QEMU opens each of the guest's files again, by its path."""
    if found := re.search(r"Inode deleted \((.*)\)$", log, re.MULTILINE):
        return f"it still uses a file that has been removed from a shared folder, {found[1]!r}"
    return None


def _has_all_users() -> bool:
    """Root of a user namespace, as in a container, can give files only to the users in it."""
    ranges = Path("/proc/self/uid_map").read_text().split()
    return os.geteuid() == 0 and sum(map(int, ranges[2::3])) > 1


def command(share: Share, listener: int) -> list[str]:
    words = [*VIRTIOFSD.words, f"--fd={listener}", f"--shared-dir={share.folder}"]
    words += ["--log-level=error", f"--rlimit-nofile={descriptor_limit()}"]
    # By itself it looks up no name outside the folder, but would make and remove files there.
    words.append(f"--sandbox={'none' if landlock.is_available() else 'chroot'}")
    words += ROOT_OPTIONS if share.is_root else SHARE_OPTIONS
    if share.read_only:
        words.append("--readonly")
    if not _has_all_users():
        words.append(f"--translate-uid=squash-guest:0:{os.geteuid()}:{ALL_IDS}")
        words.append(f"--translate-gid=squash-guest:0:{os.getegid()}:{ALL_IDS}")
    return words


def _serve(share: Share, listener: int, log: IO[bytes], started: Future[None]) -> None:
    """Needs a thread of its own, which it confines, and which virtiofsd does not outlive."""
    try:
        with open(os.devnull, "rb") as nothing:
            if landlock.is_available():
                landlock.confine_thread(None if share.read_only else share.folder)
            process = subprocess.Popen(
                tied(command(share, listener)),
                # Through the /proc of --root host, a guest could read these.
                env={"PATH": os.environ.get("PATH", os.defpath)},
                stdin=nothing,
                stdout=log,
                stderr=log,
                pass_fds=[listener],
                process_group=0,  # Ctrl-C is for the launcher to handle
            )
    except OSError as error:
        started.set_exception(LauncherError(f"{share.folder} cannot be shared: {error.strerror}"))
        return
    started.set_result(None)
    if status := process.wait():
        say(f"warning: virtiofsd ended with status {status}, so a guest has lost {share.folder}")


def start(share: Share, log: Path) -> socket.socket:
    """Returns the connection to a new virtiofsd, without waiting for that to be ready."""
    with (
        tempfile.TemporaryDirectory(dir=runtime_folder().parent) as private,
        socket.socket(socket.AF_UNIX) as listener,
        log.open("ab") as output,
    ):
        listener.bind(f"{private}/socket")
        listener.listen()
        started: Future[None] = Future()
        arguments = (share, listener.fileno(), output, started)
        threading.Thread(target=_serve, args=arguments, daemon=True).start()
        started.result()
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(listener.getsockname())
        return connection
