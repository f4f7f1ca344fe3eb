# SPDX-License-Identifier: GPL-2.0-or-later
"""--cards: software that spreads its traffic over a guest's cards."""

import signal

import pytest

from qhca_launcher.client.card import open_card
from software_support import EXAMPLES, MIB, on_both_faces
from test_hpc import PACKAGES

MESSAGES = 64


def received(guest, number):
    with open_card(guest.session, guest.rank, number) as card:
        return next(
            row["value"] for row in card.table("counters") if row["name"] == "rx_roce_bytes"
        )


@pytest.mark.slow
@on_both_faces
def test_ucx_uses_both_cards(boot, face):
    """With its default settings. `io_demo -q` checks the data."""
    guests = boot(share=EXAMPLES, packages=PACKAGES, nic=face, cards=2, fresh=True)
    command = f"exec io_demo -q -o write -d {MIB}"
    server = guests[0].start(command)
    server.wait_listening()
    client = guests[1].run(f"{command} -i {MESSAGES} -w 4 -c 1 {guests[0].address}")
    server.kill(signal.SIGINT)
    server.wait()
    assert "Client exit with status 'OK'" in client.output
    assert min(received(guests[0], card) for card in (0, 1)) > MESSAGES * MIB / 4
