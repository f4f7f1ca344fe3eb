# SPDX-License-Identifier: GPL-2.0-or-later
"""More than two guests, on the launcher's bridge."""

import pytest

# Each guest serves its predecessor and calls its successor, all at once.
RING = """
addresses=($QHCA_ADDRS)
rping -s -V -C 5 -S 30000 &
qhca-wait-listen $!
qhca-barrier
rping -c -V -C 5 -S 30000 -v -a ${addresses[(QHCA_RANK + 1) % ${#addresses[@]}]} |
    grep -c rdma-ping-
wait $!
"""


@pytest.mark.parametrize(
    "nic",
    [("qhca", "qhca", "rxe", "qhca"), pytest.param(("qhca",) * 8, marks=pytest.mark.slow)],
    ids=len,
)
def test_ring(boot, nic):
    guests = boot(nic=nic, fresh=True)
    assert [result.stdout for result in guests.run_all(RING, timeout=240)] == ["5\n"] * len(nic)
