# SPDX-License-Identifier: GPL-2.0-or-later
"""The plan: what has been built and chosen for a set of guests, before any of them starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..builder import Images
from ..builder.user_root import UserRoot
from ..client.session import Session
from ..network.macsec import Channel
from ..options.guest_options import GuestOptions
from .folders import Share


@dataclass(frozen=True)
class Plan:
    options: GuestOptions
    images: Images
    session: Session
    accel: str
    snapshots: Mapping[str, Path | None]  # by kind of NIC; to resume from, in place of booting
    macsec_channels: tuple[Channel, ...]  # every guest must be given the same keys
    root: UserRoot | None  # for --root
    shares: tuple[Share, ...]
    start_folder: str  # of the user's commands, in the guests
    is_checked: bool  # does a report of the kernel fail the guests?
    seeks_leaks: bool
