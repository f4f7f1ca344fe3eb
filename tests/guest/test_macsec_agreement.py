# SPDX-License-Identifier: GPL-2.0-or-later
"""MACsec keys that wpa_supplicant agrees, by the manual's recipe."""

import re

import pytest

from driver_support import gids, rping, wait_for_gid
from manual_support import from_manual
from programs_support import counter, eventually
from vm_support import await_growth

pytestmark = pytest.mark.slow

SECRETS = {"CAK": "0123456789abcdef" * 2, "CKN": "42" * 32}
# wpa_supplicant's key server makes a new key once a packet number passes 0xc0000000.
NEARLY_USED_UP = 0xC0000000


def transmit_sa(guest):
    """The number and the key's identifier of the SA that sends, if there is one."""
    shown = guest.run("ip macsec show macsec0").stdout.partition("RXSC")[0]
    number = re.search(r"on SA (\d)", shown)[1]
    found = re.search(rf"{number}: PN \d+, state on, key (\w+)", shown)
    return found and (number, found[1])


def test_rdma_goes_on_while_keys_change(boot):
    guests = boot(packages=["libteam-utils", "wpasupplicant"], fresh=True)
    for guest in guests:
        address = f"10.1.0.{guest.rank + 1}"
        recipe = from_manual("macsec.md", "wpa_supplicant")
        guest.run(recipe, env={"DEV": guest.netdev, "ADDRESS": address, **SECRETS})
        wait_for_gid(guest, address, "macsec0")
    guests[1].run("until ping -c 1 -W 1 10.1.0.1; do sleep 0.2; done", timeout=60)
    rping(guests, "10.1.0.1")

    load = []
    for guest in guests:
        index = gids(guest)[f"10.1.0.{guest.rank + 1}", "macsec0"]
        options = f"--op read --size 4K --seconds 600 --retries 7 --gid-index {index}"
        load.append(guest.start(f"exec qhca-verify {options}"))
    await_growth(guests[1], "rx_read_requests")

    for _ in range(2):
        old = [transmit_sa(guest) for guest in guests]
        for guest, (number, _) in zip(guests, old, strict=True):
            guest.run(f"ip macsec set macsec0 tx sa {number} pn {NEARLY_USED_UP}")
        for guest, sa in zip(guests, old, strict=True):
            eventually(lambda g=guest, sa=sa: transmit_sa(g) in (None, sa), False, seconds=60)
        await_growth(guests[1], "rx_read_requests")
    assert all(each.running for each in load), [each.output for each in load]
    assert [counter(guest, "req_cqe_error") for guest in guests] == [0, 0]
