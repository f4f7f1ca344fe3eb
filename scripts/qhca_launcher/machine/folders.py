# SPDX-License-Identifier: GPL-2.0-or-later
"""Which host folders the guests get, for --share, --mount and --root, and where they start."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..builder.user_root import UserRoot
from ..options.guest_options import GuestOptions
from ..options.places import HOME, SHARE, Mount


@dataclass(frozen=True)
class Share:
    folder: Path  # with no link in it
    target: str  # where the user's commands see it
    read_only: bool = False

    @property
    def is_root(self) -> bool:
        """The files of --root, which an overlay covers. The guest may cache them for good."""
        return self.target == "/"

    def can_replace(self, place: Path) -> bool:
        """Whether a guest could put a link to any other file of the host in that place."""
        return not self.read_only and self.folder in place.parents


def _target_of(mount: Mount, mounts: Sequence[Mount]) -> Path:
    """Within another mount, the guest has the host's links, and must find the folder by them."""
    real = mount.folder.resolve()
    for outer in mounts:
        if outer.folder in mount.folder.parents:
            top = outer.folder.resolve()
            return outer.folder / real.relative_to(top) if real.is_relative_to(top) else real
    return mount.folder


def _is_redundant(share: Share, earlier: Sequence[Share]) -> bool:
    """Whether the guest has this folder, writable and in this place, through the one around it."""
    target = Path(share.target)
    outer = next((each for each in reversed(earlier) if target.is_relative_to(each.target)), None)
    if not outer or outer.read_only or share.read_only:
        return False
    return share.folder == outer.folder / target.relative_to(outer.target)


def shares_of(options: GuestOptions, root: UserRoot | None) -> tuple[Share, ...]:
    """In the order of mounting: each comes after those that it lies within."""
    shares = {
        Share(mount.folder.resolve(), str(_target_of(mount, options.mount)), mount.read_only)
        for mount in options.mount
    }
    if options.share:
        shares.add(Share(options.share, SHARE))
    if root and root.folder:
        shares.add(Share(root.folder, "/", read_only=True))
    needed: list[Share] = []
    for share in sorted(shares, key=lambda share: (Path(share.target), share.folder)):
        if not _is_redundant(share, needed):
            needed.append(share)
    return tuple(needed)


def _mounted_current_folder(mounts: Sequence[Mount]) -> str | None:
    with suppress(FileNotFoundError):  # the current folder has been removed
        here = Path.cwd()
        for mount in mounts:
            if here.is_relative_to(real := mount.folder.resolve()):
                return str(mount.folder / here.relative_to(real))
    return None


def start_of(options: GuestOptions, root: UserRoot | None) -> str:
    if options.share:
        return SHARE
    return _mounted_current_folder(options.mount) or (root and root.start) or HOME
