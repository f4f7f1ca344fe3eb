# SPDX-License-Identifier: GPL-2.0-or-later
"""The errors that this package raises."""


class Error(Exception):
    """The guests could not be built or booted, or they broke."""

    __module__ = "qhca"


class OptionError(Error, ValueError):
    """An option or an argument is wrong."""

    __module__ = "qhca"


class CommandError(Error, AssertionError):
    """A command failed, or did not do in time what was awaited."""

    __module__ = "qhca"
