# SPDX-License-Identifier: GPL-2.0-or-later
"""The variables that commands get in a guest."""

from collections.abc import Mapping

from ..machine.plan import Plan
from ..options import variables
from ..options.places import HOME, OWN_PATH, SYSTEM_PATH

# For the launcher's own commands.
SYSTEM_ENV = {"PATH": SYSTEM_PATH, "HOME": HOME, "USER": "root", "LANG": "C.UTF-8"}
# Where a root of the user's has qhca-barrier and qhca-wait-listen.
TOOLS_IN_ROOT = "/usr/local/bin"


def of_card(name: str, card: int) -> str:
    """The name of a variable that each card has one of."""
    return f"{name}_{card}" if card else name


def names(plan: Plan) -> list[tuple[str, str]]:
    """The address and the name of each card of each guest, as in /etc/hosts."""
    options = plan.options
    if options.network == "user":
        return [("127.0.1.1", "guest0")]
    return [
        (str(options.address_of(rank, card)), f"guest{rank}{f'-card{card}' if card else ''}")
        for card in range(options.cards)
        for rank in range(options.count)
    ]


def _of_system(plan: Plan) -> dict[str, str]:
    if not plan.root:
        return SYSTEM_ENV if plan.options.image else SYSTEM_ENV | {"PATH": OWN_PATH}
    env = {**SYSTEM_ENV, **plan.root.env}
    if TOOLS_IN_ROOT not in env["PATH"].split(":"):
        env["PATH"] += f":{TOOLS_IN_ROOT}"
    return env


def for_user(plan: Plan, rank: int, found: Mapping[str, str]) -> dict[str, str]:
    """found has the variables that only the running guest knows."""
    options = plan.options
    ours = {"QHCA_RANK": str(rank)}
    for card in range(options.cards):
        addresses = (options.address_of(each, card) for each in range(options.count))
        ours[of_card("QHCA_ADDRS", card)] = " ".join(map(str, addresses))
    return {**_of_system(plan), **variables.values_of(options.env), **ours, **found}
