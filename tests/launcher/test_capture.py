# SPDX-License-Identifier: GPL-2.0-or-later
"""--pcap holds the packets that loop back inside the card, as tshark reads them."""

import subprocess

import pytest

from launch import qhca

ROUNDS = 3
SIZE = 60000
PACKETS = 15  # of each buffer, which loop back in trains
WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST = 6, 7, 8

TO_ITSELF = f"""
[ $QHCA_RANK = 0 ] || exit 0
rping -s -C {ROUNDS} -S {SIZE} & qhca-wait-listen $!
rping -c -a guest0 -C {ROUNDS} -S {SIZE} -V
"""
OWN_FILTER = "--qemu-arg -object --qemu-arg filter-dump,id=own,netdev=wire,file="


@pytest.mark.parametrize(
    "options",
    [
        "-n 1 --pcap ",
        "-n 2 --pcap ",
        pytest.param(f"-n 1 {OWN_FILTER}", marks=pytest.mark.slow),
        pytest.param("-n 1 --nic vfio-user --pcap ", marks=pytest.mark.slow),
    ],
)
def test_each_packet_is_there_once_and_in_order(tmp_path, options):
    words = f"--no-build --timeout 200 {options}{tmp_path}/wire.pcap".split()
    done = qhca("run", *words, "--", "sh", "-ec", TO_ITSELF)
    assert done.returncode == 0, done.stderr

    fields = ["infiniband.bth.opcode", "infiniband.bth.psn", "udp.length", "ip.dst"]
    writes = f"infiniband.bth.opcode >= {WRITE_FIRST} && infiniband.bth.opcode <= {WRITE_LAST}"
    tshark = ["tshark", "-r", tmp_path / "wire.pcap", "-Y", writes, "-T", "fields"]
    listing = subprocess.check_output([*tshark, *(f"-e{name}" for name in fields)], text=True)
    rows = [line.split() for line in listing.splitlines()]
    message = [WRITE_FIRST, *[WRITE_MIDDLE] * (PACKETS - 2), WRITE_LAST]
    assert [int(row[0]) for row in rows] == message * ROUNDS
    assert {row[3] for row in rows} == {"10.77.0.1"}
    for start in range(0, len(rows), PACKETS):
        psns = [int(row[1]) for row in rows[start : start + PACKETS]]
        assert psns == [(psns[0] + index) % 2**24 for index in range(PACKETS)]
    # UDP, BTH and ICRC in each packet, and a RETH in the first.
    assert sum(int(row[2]) for row in rows) == ROUNDS * (SIZE + PACKETS * 24 + 16)
