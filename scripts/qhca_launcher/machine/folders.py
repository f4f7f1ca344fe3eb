# SPDX-License-Identifier: GPL-2.0-or-later
"""Which host folders the guests get, for --share, --mount and --root."""

from dataclasses import dataclass
from pathlib import Path

from ..builder.user_root import UserRoot
from ..options.guest_options import GuestOptions

SHARE = "/mnt/share"


@dataclass(frozen=True)
class Share:
    folder: Path
    target: str  # where the user's commands see it
    read_only: bool = False

    @property
    def is_root(self) -> bool:
        """The files of --root, which an overlay covers. The guest may cache them for good."""
        return self.target == "/"


def shares_of(options: GuestOptions, root: UserRoot | None) -> tuple[Share, ...]:
    """In the order of mounting: each comes after those that it lies within."""
    shares = {Share(mount.folder, str(mount.folder), mount.read_only) for mount in options.mount}
    if options.share:
        shares.add(Share(options.share, SHARE))
    if root and root.folder:
        shares.add(Share(root.folder, "/", read_only=True))
    return tuple(sorted(shares, key=lambda share: (Path(share.target), share.folder)))
