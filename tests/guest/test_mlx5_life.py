# SPDX-License-Identifier: GPL-2.0-or-later
"""The mlx5 face from the driver's probe to the guest's shutdown, on each of Debian's kernels."""

import pytest

from driver_support import rping
from harness import TEST_KERNEL
from mlx5_support import (
    DRIVER,
    FROM_THE_DRIVERS,
    FUNCTION,
    driver_complaints,
    left_to_the_card,
    objects_in_card,
    table,
)
from programs_support import eventually, verify
from qhca_launcher.builder.kernel import BACKPORTS, BOOKWORM
from qhca_launcher.guests.kernel_checks import find_leaks
from qhca_launcher.lab.reports import reports_in

# A peer's frames come while the driver has no queue for them, or after its QP has gone.
FROM_THE_WIRE = {"link_down", "eth_no_buffer", "no_such_qp"}
# The kernel of the whole run, and how its release begins.
USUAL = (TEST_KERNEL.choice, "" if TEST_KERNEL.choice else "6.12.")


def move_data(guests):
    rping(guests, guests[0].address)
    verify(guests, "--count 16 --op read")


def assert_clean(guest):
    assert driver_complaints(guest) == []
    # DISABLE_HCA frees what the driver has leaked, and says so by a refusal.
    refusals = table(guest, "refusals")
    assert [row["text"] for row in refusals if row["reason"] not in FROM_THE_WIRE] == []


@pytest.mark.parametrize(
    ("kernel", "release", "rebinds"),
    [
        pytest.param(*USUAL, 1, id="brief"),
        pytest.param(*USUAL, 10, id="default", marks=pytest.mark.slow),
        pytest.param(BOOKWORM, "6.1.", 10, id="bookworm", marks=pytest.mark.slow),
        pytest.param(BACKPORTS, "7.", 10, id="backports", marks=pytest.mark.slow),
    ],
)
def test_probe_traffic_rebinds_and_shutdown_are_clean(boot, kernel, release, rebinds):
    guests = boot(nic=("mlx5",), kernel=kernel, fresh=True)
    guest = guests[0]
    assert guest.run(["uname", "-r"]).stdout.startswith(release)
    move_data(guests)

    for _ in range(rebinds):
        assert {"pd", "qp", "cq", "eq", "mr", "gid", "face"} <= objects_in_card(guest).keys()
        guest.run(f"echo {FUNCTION} >{DRIVER}/unbind")
        assert objects_in_card(guest) == {}
        assert table(guest, "card")[0]["memory_bytes"] == 0
        guest.run(f"echo {FUNCTION} >{DRIVER}/bind")
        guest.machine.set_up()
        move_data(guests)
    for each in guests:
        assert_clean(each)
        assert each.run("cat /proc/sys/kernel/tainted").stdout == "0\n"
        assert "qhca" not in each.run("ls /sys/module").stdout.split()

    assert not any(find_leaks(guests.cluster))

    # QEMU stays, and does not reset the card. The console takes warnings, but nothing less.
    guest.qmp("set-action", shutdown="pause")
    guest.run("dmesg --console-level 5")
    guest.new_console()
    # In the background, since a command that never ends would hold up the test's end.
    guest.run("setsid --fork sh -c 'sleep 1; echo o >/proc/sysrq-trigger' >/dev/null 2>&1")
    eventually(lambda: guest.qmp("query-status")["status"], "shutdown")
    console = guest.new_console()
    assert "Power down" in console
    assert not FROM_THE_DRIVERS.search(console)
    assert objects_in_card(guest) == {}
    assert left_to_the_card(guest) == []
    assert not reports_in(console)
    guests.shut_down()  # since the one that is off cannot be searched for leaks
