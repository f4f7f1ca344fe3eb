# SPDX-License-Identifier: GPL-2.0-or-later
"""UCX, libfabric and MPI, with their default settings."""

import re

import pytest

from software_support import EXAMPLES, MIB, over_rdma

PACKAGES = ["ucx-utils", "libfabric-bin", "openmpi-bin", "python3-mpi4py"]

pytestmark = pytest.mark.slow


@pytest.fixture
def guests(boot):
    return boot(share=EXAMPLES, packages=PACKAGES)


@pytest.mark.parametrize("transport", ["rc_verbs", "ud_verbs"])
def test_ucx_perftest(guests, transport):
    command = f"ucx_perftest -t am_lat -D bcopy -x {transport} -d qhca_0:1 -s 2048 -w 10 -n 500"
    command += " </dev/ptmx"  # without a terminal, it takes itself for an MPI job
    with over_rdma(guests, 500 * 2048):
        _, client = guests.pair(command, f"{command} $SERVER")
    assert re.search(r"^Final:\s+500\s", client.stdout, re.MULTILINE)


@pytest.mark.parametrize(("provider", "endpoint"), [("verbs", "msg"), ("verbs;ofi_rxm", "rdm")])
def test_libfabric_checks_its_data(guests, provider, endpoint):
    command = f"fi_pingpong -p '{provider}' -e {endpoint} -c -S 65536 -I 32"
    with over_rdma(guests, 2 * MIB):
        _, client = guests.pair(command, f"{command} $SERVER")
    assert re.search(r"^64k\s+32\s+=32\s", client.stdout, re.MULTILINE)


def all_reduce(guests, *arguments):
    with over_rdma(guests, MIB // 2):
        output = guests.run_all(["/mnt/share/mpi.sh", *arguments], timeout=240)[0].stdout
    assert output.count(f"of {len(guests)} verified 65536 sums") == len(guests)


def test_ucx_datagrams_carry_right_data(guests):
    """ucx_perftest checks no data, so MPI does."""
    all_reduce(guests, "-x", "UCX_TLS=ud_verbs,self")


def test_all_reduce_on_four_guests(boot):
    all_reduce(boot(count=4, share=EXAMPLES, packages=PACKAGES, fresh=True))
