# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that have an emulated RDMA card, for tests. docs/python.md is the manual.

    with qhca.boot(nic="mlx5") as guests:
        guests.pair("rping -s -C 3", "rping -c -C 3 -a $SERVER")

The names in __all__ are the whole interface.
"""

from typing import TYPE_CHECKING

from ._errors import CommandError, Error, OptionError

__all__ = [
    "Boot",
    "Card",
    "Command",
    "CommandError",
    "Error",
    "Guest",
    "Guests",
    "OptionError",
    "Options",
    "Refusal",
    "Result",
    "boot",
]

if TYPE_CHECKING:
    from ._api import Boot, Card, Command, Guest, Guests, Options, Refusal, Result, boot
else:

    def __getattr__(name):
        """Every run of pytest imports this package, so the launcher is loaded only on demand."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _api

        return getattr(_api, name)

    def __dir__():
        return __all__
