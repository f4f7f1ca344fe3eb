# SPDX-License-Identifier: GPL-2.0-or-later
"""More than two guests, joined by shared memory or by the launcher's bridge."""

import pytest

from programs_support import verify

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
    ("nic", "qemu_arg"),
    [
        pytest.param(("qhca", "mlx5", "rxe", "qhca"), [], id="4"),
        pytest.param(("qhca", "rxe", "qhca"), ["-no-user-config"], id="3-bridged"),
        pytest.param(("qhca",) * 8, [], id="8", marks=pytest.mark.slow),
        pytest.param(("qhca",) * 9, [], id="9-bridged", marks=pytest.mark.slow),
    ],
)
def test_ring(boot, nic, qemu_arg):
    guests = boot(nic=nic, qemu_arg=qemu_arg, fresh=True)
    assert [result.stdout for result in guests.run_all(RING, timeout=240)] == ["5\n"] * len(nic)


def test_stopped_guest_holds_up_no_others(boot):
    guests = boot(count=3, fresh=True)
    guests[0].run(["ping", "-c1", guests[2].address])
    guests[2].qmp("stop")
    # More than the ring to guest 2 holds.
    guests[0].run(
        f"for _ in $(seq 200); do head -c 60000 /dev/zero >/dev/udp/{guests[2].address}/9; done"
    )
    server = guests[1].start("qhca-verify --op send --size 64K --count 400")
    guests[0].run("qhca-verify --op send --size 64K --count 400")
    server.wait()
    assert guests[0].qmp("qom-get", path="wire", property="dropped-frames") > 0
    guests[2].qmp("cont")
    guests[2].migrate()
    verify(guests, "--op read --to 2 --count 400")
