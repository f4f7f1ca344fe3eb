# SPDX-License-Identifier: GPL-2.0-or-later
"""Raw packet QPs, flows and RSS under each face's drivers."""

import re

import pytest

from mlx5_support import driver_complaints
from programs_support import cases_of
from software_support import EXAMPLES, on_both_faces


@on_both_faces
@pytest.mark.parametrize("command", cases_of("frames"))
def test_program(boot, face, command):
    guest = boot(nic=(face,))[0]
    before = driver_complaints(guest)
    guest.run(command)
    assert driver_complaints(guest) == before


@pytest.mark.slow
def test_dpdk_forwards_frames(boot):
    guests = boot(nic=("mlx5",), cpus=2, packages=["dpdk-dev"], share=EXAMPLES, fresh=True)
    server, client = guests.run_all(["/mnt/share/dpdk.sh"])
    assert "verified 1000 frames" in client.stdout
    # Each of its two queues has had a fair part, by RSS.
    forwarded = [int(count) for count in re.findall(r"TX-packets: (\d+)", server.stdout)]
    assert len(forwarded) == 2 and min(forwarded) > 300 and sum(forwarded) >= 1000
    # mlx5e says this of promiscuous mode on any card.
    assert [line for line in driver_complaints(guests[0]) if "S-tagged" not in line] == []
