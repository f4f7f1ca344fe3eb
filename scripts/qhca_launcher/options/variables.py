# SPDX-License-Identifier: GPL-2.0-or-later
"""--env NAME[=VALUE]: variables for the commands in the guests."""

import os
import re
from collections.abc import Sequence

from ..messages import say
from .arguments import require

HELP = "a variable for commands; without a value, the one that it has here"
NAME = re.compile(r"[^\s\0]+")
LAUNCHERS_OWN = re.compile(r"QHCA_(RANK|ADDRS|DEV|NETDEV|GID_INDEX)(_\d+)?")


def check(settings: Sequence[str]) -> None:
    for name, _, _ in (setting.partition("=") for setting in settings):
        require(NAME.fullmatch(name), f"--env: {name!r} is no variable's name")
        require(not LAUNCHERS_OWN.fullmatch(name), f"--env: the launcher sets {name} itself")


def values_of(settings: Sequence[str]) -> dict[str, str]:
    parts = (setting.partition("=") for setting in settings)
    return {
        name: value if has_value else os.environ[name]
        for name, has_value, value in parts
        if has_value or name in os.environ
    }


def say_what_is_unused(settings: Sequence[str]) -> None:
    """Shows no value, since it may be a secret."""
    latest: dict[str, str] = {}
    for setting in settings:
        name, has_value, _ = setting.partition("=")
        if not has_value and name not in os.environ:
            say(f"--env: {name} is not set here, so it is not passed on")
        elif latest.setdefault(name, setting) != setting:
            say(f"--env: {name} is given twice, and the last value counts")
