# SPDX-License-Identifier: GPL-2.0-or-later
"""The part of the package that needs the launcher. Importing this finds and loads that."""

from .. import _home

_home.load_launcher()

from .card import Card, Refusal  # noqa: E402
from .command import Command, Result  # noqa: E402
from .guest import Guest  # noqa: E402
from .guests import Guests, boot  # noqa: E402
from .options import Boot, Options  # noqa: E402

__all__ = ["Boot", "Card", "Command", "Guest", "Guests", "Options", "Refusal", "Result", "boot"]
