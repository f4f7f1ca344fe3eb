# SPDX-License-Identifier: GPL-2.0-or-later
"""--internet: QEMU's words for the NIC on libslirp."""

from .plan import Plan


def arguments(_plan: Plan, _rank: int) -> list[str]:
    return []
