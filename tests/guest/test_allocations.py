# SPDX-License-Identifier: GPL-2.0-or-later
"""Our driver survives allocations that fail. The debug kernel tells of any harm or leak."""

import itertools
from contextlib import contextmanager

import pytest

from driver_support import rping, wait_until_ready
from mlx5_support import FUNCTION
from programs_support import eventually, verify
from software_support import EXAMPLES, NVME
from vm_support import FUNCTION_LEVEL_RESET, configure_new_interface, users_objects

pytestmark = pytest.mark.slow

ALLOCATORS = ("/sys/kernel/debug/failslab", "/sys/kernel/debug/fail_page_alloc")
# The kernel counts this down at each failure.
ALLOWED_FAILURES = 1 << 30
DRIVER = "/sys/bus/pci/drivers/qhca"
SECONDS = 900
INTERFACES = """
    ip link add link $QHCA_NETDEV name vlan5 up type vlan id 5
    ip address add 10.5.0.1/24 dev vlan5
    ip link add link $QHCA_NETDEV macsec0 type macsec encrypt on offload mac
    ip macsec add macsec0 tx sa 0 pn 1 on key 00 00112233445566778899aabbccddeeff
    ip macsec add macsec0 rx port 1 address 02:00:00:00:00:01
    ip macsec add macsec0 rx port 1 address 02:00:00:00:00:01 \
        sa 0 pn 1 on key 01 ffeeddccbbaa99887766554433221100
    ip address add 10.6.0.1/24 dev macsec0
    ip link set macsec0 up
    ethtool -S $QHCA_NETDEV
    rdma statistic show
    rdma resource show qp
    ip link delete macsec0
    ip link delete vlan5
"""
# Each is a command for guest 0, whose peer serves a disk.
WORK = {
    "objects": "qhca-survive objects",
    "paging": "qhca-keys on_demand_region_follows_the_page_table",
    "interfaces": INTERFACES,
    "link": "ip link set $QHCA_NETDEV down; ip link set $QHCA_NETDEV up; ping -c 3 -i 0.1 guest1",
    "nvme": f"{NVME} connect && head -c 1M /dev/nvme*n1 >/dev/null; {NVME} disconnect",
    "reset": FUNCTION_LEVEL_RESET,
}


def set_both(guest, name, value):
    guest.run(f"echo {value} | tee {' '.join(f'{each}/{name}' for each in ALLOCATORS)}")


def failures(guest):
    left = guest.run(["cat", *(f"{each}/times" for each in ALLOCATORS)]).stdout.split()
    return sum(ALLOWED_FAILURES - int(number) for number in left)


@contextmanager
def failing(guest, percent, depth=32):
    """depth is how many frames above an allocation the kernel looks for the driver."""
    guest.run(f"qhca-fail-allocations qhca {percent}")
    set_both(guest, "stacktrace-depth", depth)
    set_both(guest, "times", ALLOWED_FAILURES)
    yield
    set_both(guest, "probability", 0)


def fail_each(guest, command, afterwards=":", stride=1):
    """Runs the command once for each of its allocations, which fails. Returns their number."""
    for tried in itertools.count():
        nth = 1 + tried * stride
        guest.run(f"sh -c 'echo {nth} >/proc/self/fail-nth; {command}' || true; {afterwards}")
        if failures(guest) == tried:
            break
    print(f"{tried} allocations have failed.")
    return tried


def test_each_allocation_for_a_process_can_fail(boot):
    guests = guest, _ = boot(kernel="debug", fresh=True)
    before = users_objects(guest)
    with failing(guest, 0):
        assert fail_each(guest, "exec qhca-survive objects") > 30
    eventually(lambda: users_objects(guest), before)
    verify(guests, "--op write --count 8")


@pytest.mark.parametrize(
    ("depth", "stride"),
    [
        pytest.param(10, 1, id="the-drivers-own"),
        # Registering the two devices takes thousands, for sysfs.
        pytest.param(32, 97, id="on-its-behalf"),
    ],
)
def test_each_allocation_of_the_probe_can_fail(boot, depth, stride):
    guests = guest, _ = boot(kernel="debug", fresh=True)
    unbind = f"[ ! -e {DRIVER}/{FUNCTION} ] || echo {FUNCTION} >{DRIVER}/unbind"
    guest.run(unbind)
    with failing(guest, 0, depth):
        assert fail_each(guest, f"echo {FUNCTION} >{DRIVER}/bind", unbind, stride) > 10
    assert not any(users_objects(guest).values())
    guest.run(f"echo {FUNCTION} >{DRIVER}/bind")
    configure_new_interface(guest)
    rping(guests, guest.address)


@pytest.mark.parametrize("work", WORK)
def test_allocations_can_fail_at_random(boot, work):
    guests = guest, peer = boot(kernel="debug", share=EXAMPLES, packages=["nvme-cli"])
    if work == "nvme":
        peer.run([NVME, "serve"])
    hits = 0
    for percent in (1, 5, 25):
        with failing(guest, percent):
            rounds = f"for _ in 1 2 3 4; do (set +e; {WORK[work]}) || true; done"
            guest.run(rounds, SECONDS, env={"SERVER": peer.address})
            hits += failures(guest)
    assert hits

    # That also revives a card that the driver has given up on.
    guest.run(f"{FUNCTION_LEVEL_RESET}; ip link set $QHCA_NETDEV up")
    wait_until_ready(guest)
    rping(guests, guest.address)
