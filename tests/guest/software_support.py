# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of other people's RDMA software share."""

import re
from contextlib import contextmanager

import pytest

from linux_reports import without_linuxs_own
from mlx5_support import table
from programs_support import eventually
from qhca_launcher.lab.reports import without_prefixes
from qhca_launcher.paths import REPO

EXAMPLES = REPO / "examples"
# In guests that share EXAMPLES
NVME = "/mnt/share/nvme.sh"
MIB = 1 << 20

# They give a test, and its fixtures, the argument `face`, which is a kind of NIC.
on_both_faces = pytest.mark.parametrize("face", ["qhca", "mlx5"])
on_mlx5_too_if_slow = pytest.mark.parametrize(
    "face", ["qhca", pytest.param("mlx5", marks=pytest.mark.slow)]
)

# The drivers keep these for as long as they are loaded.
DRIVERS_QP_TYPES = ("GSI", "KEYS")
# What the protocols log as a warning or an error on any card, when all is well.
ROUTINE = (
    r"NFSD: Using \S+ as the NFSv4 state recovery directory"
    r"|db_root: cannot open|MODE SENSE: unimplemented page"
    r"|smc: +(adding |removing )?ib device|smc: SMC-R lg .* (link added|state changed: SINGLE)"
    # RDS connects again when its peer unloads, and may meet either end's unloading.
    r"|RDS/IB: rds_ib_setup_qp failed \(-95\)|RDS/RDMA: conn .* rejected"
)
# What a kernel logs when its host did not run it for a while.
BUSY_HOST = r"hrtimer: interrupt took|clocksource: |tsc: |TSC |sched: (RT throttling|DL replenish)"
TAINT_OF_A_WARNING = 512


def counters(guest):
    return {row["name"]: row["value"] for row in table(guest, "counters")}


@contextmanager
def over_rdma(guests, at_least):
    """Each card must receive this many bytes as RoCE, and far fewer otherwise."""
    before = [counters(guest) for guest in guests]
    yield
    for guest, old in zip(guests, before, strict=True):
        new = counters(guest)
        roce, ethernet = (
            new.get(name, 0) - old.get(name, 0) for name in ("rx_roce_bytes", "rx_eth_bytes")
        )
        assert roce >= at_least, f"guest {guest.rank}"
        assert ethernet < roce / 4, f"guest {guest.rank}"


def users_qps(guest):
    return [row for row in table(guest, "qp") if row["type"] not in DRIVERS_QP_TYPES]


@contextmanager
def ending_cleanly(guests, expected=None):
    """No QP may be left in a card, and no error or warning in a log but the expected one."""
    harmless = "|".join(filter(None, (ROUTINE, BUSY_HOST, expected)))
    guests.run_all(["dmesg", "--clear"])
    yield
    for guest in guests:
        eventually(lambda g=guest: users_qps(g), [], otherwise=f"Guest {guest.rank} kept them.")
        log = guest.run(["dmesg", "--level=warn+"]).stdout
        rest = without_linuxs_own(log)
        complaints = [line for line in rest.splitlines() if not re.match(harmless, line)]
        assert not complaints, f"guest {guest.rank} logged {complaints}"
        if guest.device == "mlx5_0":
            excused = 0 if rest == without_prefixes(log) else TAINT_OF_A_WARNING
            taint = int(guest.run(["cat", "/proc/sys/kernel/tainted"]).stdout)
            assert not taint & ~excused, "tainted"
