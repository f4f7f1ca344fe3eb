# SPDX-License-Identifier: GPL-2.0-or-later
"""The keys that --macsec gives to the guests."""

import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from qhca_launcher.guests.cluster import prepare
from qhca_launcher.guests.setup import port_env
from qhca_launcher.options.guest_options import MACSEC_CIPHERS, GuestOptions

COUNT = 2


def associations(cipher, session):
    """The SAs that each guest of a run is given. Like the launcher, it uses a thread for each."""
    plan = prepare(GuestOptions(count=COUNT, macsec_cipher=cipher, no_build=True), session.name)

    def given_to(rank):
        lines = port_env(plan, rank, card=0)["MACSEC_KEYS"]
        return set(re.findall("sa 0 .*", lines))

    with ThreadPoolExecutor(COUNT) as pool:
        return list(pool.map(given_to, range(COUNT)))


@pytest.mark.parametrize("cipher", MACSEC_CIPHERS)
def test_guests_that_are_set_up_at_once_agree(cipher, session, monkeypatch):
    def draw_slowly(length):
        time.sleep(0.05)  # long enough for the other thread to ask for the same key
        return secrets.token_bytes(length).hex()

    monkeypatch.setattr(secrets, "token_hex", draw_slowly)
    first, second = associations(cipher, session)
    assert first == second
    assert len({sa.split()[-1] for sa in first}) == COUNT


def test_each_run_has_new_keys(session):
    earlier, later = (associations(MACSEC_CIPHERS[0], session)[0] for _ in range(2))
    assert len(earlier | later) == 2 * COUNT


def test_printed_plan_shows_no_key(session):
    plan = prepare(GuestOptions(macsec=True, no_build=True), session.name)
    assert plan.macsec_channels[0].key not in repr(plan)
