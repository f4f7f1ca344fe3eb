# SPDX-License-Identifier: GPL-2.0-or-later
"""--image: booting a user's disk."""

from ..messages import UsageError
from ..options.guest_options import GuestOptions
from .plan import Plan


def check(_options: GuestOptions) -> None:
    """Refuses an image that cannot boot, before any guest starts."""
    raise UsageError("--image is not built yet")


def prepare(_plan: Plan, _rank: int) -> None:
    """Makes the guest's own files in the session's folder."""


def arguments(_plan: Plan, _rank: int) -> list[str]:
    return []
