# SPDX-License-Identifier: GPL-2.0-or-later
"""The test that test_kvm.py runs inside its guest. It needs KVM, so no suite collects it."""

from vm_support import migrate_under_all_traffic

# These guests are slow, and so is the pause of a migration.
PATIENT_CARD = "min-ack-timeout-ms=10000"
PATIENT_TRAFFIC = "--stall 100"


def check_kvm(guests):
    for guest in guests:
        assert guest.qmp("query-kvm") == {"enabled": True, "present": True}


def test_both_faces(boot):
    guests = boot(nic=("qhca", "mlx5"), memory=384, device_opt=[PATIENT_CARD], fresh=True)
    assert [guest.device for guest in guests] == ["qhca_0", "mlx5_0"]
    check_kvm(guests)
    migrate_under_all_traffic(guests, [0, 1], PATIENT_TRAFFIC)
    check_kvm(guests)
