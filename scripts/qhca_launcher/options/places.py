# SPDX-License-Identifier: GPL-2.0-or-later
"""Places in a guest's file system, and the values of --root and --mount, which fill them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..messages import UsageError
from . import arguments
from .arguments import require

HOST = "host"
HOME = "/root"
OWN_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
# Other systems may keep /bin apart from /usr/bin.
SYSTEM_PATH = f"{OWN_PATH}:/sbin:/bin"
SHARE = "/mnt/share"  # where the guests have --share
# The prefixes by which skopeo knows where an image is.
IMAGE_TRANSPORTS = (
    *("docker://", "docker-archive:", "docker-daemon:"),
    *("oci:", "oci-archive:", "containers-storage:"),
)
# A guest does not work with the host's files in place of these.
GUESTS_OWN = tuple(map(Path, ("/dev", "/proc", "/sys", "/run/qhca", "/usr/lib/qhca")))
# With --root host, the guest's own file systems cover the host's here.
COVERED = tuple(map(Path, ("/dev", "/proc", "/sys", "/run")))


def root_choice(given: str | os.PathLike[str]) -> str | Path:
    """HOST or an image's name as text; a folder or a file as a Path."""
    if isinstance(given, str) and (given == HOST or given.startswith(IMAGE_TRANSPORTS)):
        return given
    return arguments.path(os.fspath(given))


def check_root(root: str | Path) -> None:
    if isinstance(root, str):
        return
    if os.path.isdir(root):
        arguments.check_folder("--root", root, os.R_OK)
    else:
        arguments.check_input_file("--root", root)


@dataclass(frozen=True)
class Mount:
    """A host folder that the guests see at the same path."""

    folder: Path
    read_only: bool = False

    @classmethod
    def of(cls, given: "str | os.PathLike[str] | Mount") -> "Mount":
        """Only text can end in :ro or :rw. Links are kept, since the guests need that path."""
        if isinstance(given, Mount):
            return given
        text, read_only = os.fspath(given), False
        if isinstance(given, str) and text.endswith((":ro", ":rw")):
            text, read_only = text[:-3], text.endswith(":ro")
        require(text, "--mount: the path is empty")
        # abspath() would drop a link that ".." follows, and so name another folder.
        full = os.path.realpath(text) if os.pardir in Path(text).parts else os.path.abspath(text)
        return cls(Path("/", full.lstrip("/")), read_only)

    def overlaps(self, other: Path) -> bool:
        return other.is_relative_to(self.folder) or self.folder.is_relative_to(other)

    def check(self) -> None:
        require(
            ":/" not in str(self.folder) or os.path.isdir(self.folder),
            f"--mount: {self.folder} is not a folder; each folder keeps its own path in the guests",
        )
        arguments.check_folder("--mount", self.folder, os.R_OK)
        require(self.folder != Path("/"), "--mount: for the host's whole system, use --root host")
        for own in GUESTS_OWN:
            require(
                not own.is_relative_to(self.folder),
                f"--mount: {self.folder} would hide the guests' own {own}",
            )


def check_current_folder(mounts: Sequence[Mount]) -> None:
    """With --root host, commands start there."""
    try:
        here = Path.cwd()
    except FileNotFoundError:
        raise UsageError("--root host: the current folder has been removed") from None
    if not any(here.is_relative_to(mount.folder.resolve()) for mount in mounts):
        for folder in COVERED:
            require(
                not here.is_relative_to(folder),
                f"--root host: the guests have their own {folder}; to start in {here}, --mount it",
            )
