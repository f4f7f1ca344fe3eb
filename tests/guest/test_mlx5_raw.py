# SPDX-License-Identifier: GPL-2.0-or-later
"""Raw packet QPs, flows and RSS under Linux's mlx5 drivers."""

import re

import pytest

from mlx5_support import driver_complaints
from programs_support import cases_of
from qhca_launcher.builder.kernel import BACKPORTS, BOOKWORM
from software_support import EXAMPLES

# What the drivers say on any card of promiscuous mode, and of a CQ that a program has overrun.
EXPECTED = re.compile(r"S-tagged traffic will be dropped|CQ error on CQN")


def complaints(guest):
    return [line for line in driver_complaints(guest) if not EXPECTED.search(line)]


@pytest.fixture
def guests(boot):
    guests = boot(nic=("mlx5",))
    before = [complaints(guest) for guest in guests]
    yield guests
    assert [complaints(guest) for guest in guests] == before


@pytest.mark.parametrize("command", cases_of("raw-ethernet"))
def test_between_guests(guests, command):
    guests.run_all(command.split())


@pytest.mark.parametrize("command", cases_of("mlx5-frames"))
def test_in_one_guest(guests, command):
    guests[0].run(command.split())


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [BOOKWORM, BACKPORTS], ids=["bookworm", "backports"])
def test_other_kernels(boot, kernel):
    guests = boot(nic=("mlx5",), kernel=kernel, fresh=True)
    for command in cases_of("raw-ethernet"):
        guests.run_all(command.split())
    for command in cases_of("mlx5-frames"):
        guests[0].run(command.split())
    assert [complaints(guest) for guest in guests] == [[], []]


@pytest.mark.slow
def test_dpdk_forwards_frames(boot):
    guests = boot(nic=("mlx5",), cpus=2, packages=["dpdk-dev"], share=EXAMPLES, fresh=True)
    server, client = guests.run_all(["/mnt/share/dpdk.sh"])
    assert "verified 1000 frames" in client.stdout
    # Each of its two queues has had a fair part, by RSS.
    forwarded = [int(count) for count in re.findall(r"TX-packets: (\d+)", server.stdout)]
    assert len(forwarded) == 2 and min(forwarded) > 300 and sum(forwarded) >= 1000
    assert complaints(guests[0]) == []
