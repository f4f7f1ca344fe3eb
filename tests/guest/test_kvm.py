# SPDX-License-Identifier: GPL-2.0-or-later
"""Both faces under real KVM, on any host: an emulated guest with SVM runs kvm_inside.py."""

import sys

import pytest

from qhca_launcher.paths import REPO

pytestmark = pytest.mark.slow

SECONDS = 1200
INSIDE = {
    "QHCA_ACCEL": "auto",
    "QHCA_ACCEL_SECONDS": "300",  # the trial boot is emulated too
    "QHCA_TEST_NO_BUILD": "1",
}


def test_both_faces_move_under_traffic(boot):
    # With a second CPU this guest crashes now and then. Whenever that one restores its FPU, QEMU's
    # cpu_clear_ignne() rewrites, with no lock, the word that holds the first one's SVM flags.
    machine = {"count": 1, "cpu": "EPYC,+svm,+npt", "memory": 3072, "cpus": 1, "iommu": False}
    # The inner launcher and its QEMU are this checkout's, and need the host's libraries.
    (host,) = boot(root="host", nic=("rxe",), fresh=True, **machine)
    host.run(["chroot", "/run/qhca/system", "modprobe", "kvm-amd"])
    tests = [sys.executable, "-m", "pytest", "-s", str(REPO / "tests/guest/kvm_inside.py")]
    result = host.run(tests, env=INSIDE, timeout=SECONDS)
    print(result.output)
    assert "qhca: using KVM" in result.output
    assert "1 passed" in result.stdout
