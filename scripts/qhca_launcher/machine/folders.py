# SPDX-License-Identifier: GPL-2.0-or-later
"""Which host folders the guests get, for --share, --mount and --root."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..builder.user_root import UserRoot
from ..options.guest_options import GuestOptions
from ..options.places import SHARE, Mount


@dataclass(frozen=True)
class Share:
    folder: Path
    target: str  # where the user's commands see it
    read_only: bool = False

    @property
    def is_root(self) -> bool:
        """The files of --root, which an overlay covers. The guest may cache them for good."""
        return self.target == "/"


def _target_of(mount: Mount, mounts: Sequence[Mount]) -> Path:
    """Within another mount, the guest has the host's links, and must find the folder by them."""
    real = mount.folder.resolve()
    for outer in mounts:
        if outer.folder in mount.folder.parents:
            top = outer.folder.resolve()
            return outer.folder / real.relative_to(top) if real.is_relative_to(top) else real
    return mount.folder


def shares_of(options: GuestOptions, root: UserRoot | None) -> tuple[Share, ...]:
    """In the order of mounting: each comes after those that it lies within."""
    shares = {
        Share(mount.folder, str(_target_of(mount, options.mount)), mount.read_only)
        for mount in options.mount
    }
    if options.share:
        shares.add(Share(options.share, SHARE))
    if root and root.folder:
        shares.add(Share(root.folder, "/", read_only=True))
    return tuple(sorted(shares, key=lambda share: (Path(share.target), share.folder)))
