# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of other people's RDMA software share."""

from contextlib import contextmanager

from qhca_launcher.client.card import open_card
from qhca_launcher.paths import REPO

EXAMPLES = REPO / "examples"
MIB = 1 << 20


def counters(guest):
    with open_card(guest.session, guest.rank) as card:
        return {row["name"]: row["value"] for row in card.table("counters")}


@contextmanager
def over_rdma(guests, at_least):
    """Each card must receive this many bytes as RoCE, and far fewer otherwise."""
    before = [counters(guest) for guest in guests]
    yield
    for guest, old in zip(guests, before, strict=True):
        new = counters(guest)
        roce, ethernet = (
            new.get(name, 0) - old.get(name, 0) for name in ("rx_roce_bytes", "rx_eth_bytes")
        )
        assert roce >= at_least, f"guest {guest.rank}"
        assert ethernet < roce / 4, f"guest {guest.rank}"
