# SPDX-License-Identifier: GPL-2.0-or-later
"""Asking kmemleak, which reports nothing by itself."""

import re

from ..channels.guest_agent import Agent
from ..messages import LauncherError
from ..options.guest_options import GuestOptions
from .asking import output_of

COMMAND = ["/usr/lib/qhca/find-leaks"]
SECONDS = 300
OBJECT = re.compile(r"^(?=unreferenced object )", re.MULTILINE)


def are_sought(options: GuestOptions) -> bool:
    kernel = options.chosen_kernel
    is_off = "kmemleak=off" in " ".join(options.append).split()
    return kernel.is_checked and kernel.has("CONFIG_DEBUG_KMEMLEAK") and not is_off


def in_listing(listing: str) -> list[str]:
    """One report for each call chain that has leaked, however often."""
    by_chain: dict[str, list[str]] = {}
    for text in OBJECT.split(listing)[1:]:
        by_chain.setdefault(text.partition("backtrace")[2].partition("\n")[2], []).append(text)
    return [
        f"kmemleak: {first}" + (f"  and {len(others)} more from there\n" if others else "")
        for first, *others in by_chain.values()
    ]


def not_searched(reason: str) -> list[str]:
    """A search that could not be made is a report too, since it has shown nothing."""
    return [f"kmemleak: the guest could not be searched for leaks: {reason}"]


def find(agent: Agent) -> list[str]:
    try:
        return in_listing(output_of(agent, COMMAND, SECONDS).decode(errors="replace"))
    except LauncherError as error:
        return not_searched(str(error))
