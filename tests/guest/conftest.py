# SPDX-License-Identifier: GPL-2.0-or-later
"""The fixtures of the guest tests."""

import os
from pathlib import Path

import pytest

from harness import Pool
from qhca_launcher.options.guest_options import GuestOptions

FAILED = pytest.StashKey[bool]()
MACHINE = {"iommu": True, "cpus": 2} if os.environ.get("QHCA_TEST_IOMMU") else {}


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    if (yield).get_result().failed:
        item.stash[FAILED] = True


@pytest.fixture(scope="session")
def pool():
    # tests/mutation puts its copy of the driver on that disk.
    top_disk = os.environ.get("QHCA_TEST_TOP_DISK")
    pool = Pool(not os.environ.get("QHCA_TEST_NO_BUILD"), top_disk and Path(top_disk))
    yield pool
    pool.close()


@pytest.fixture
def boot(pool, request):
    """boot(**options) gives Guests; the options are GuestOptions' fields.

    An earlier test's guests are reused if their options were the same. With
    fresh=True they are new, and no later test gets them.
    """
    taken = []

    def take(fresh=False, **given):
        if kernel := os.environ.get("QHCA_TEST_KERNEL"):
            given.setdefault("kernel", Path(kernel))
        options = GuestOptions.of(MACHINE | given)
        guests = pool.take(options, fresh)
        if fresh:
            guests.discard()
        taken.append((options, guests))
        return guests

    yield take

    troubles = []
    failed = request.node.stash.get(FAILED, False)
    for options, guests in taken:
        if failed:
            print(guests.describe())
        troubles += guests.end_test()
        if troubles or failed:
            guests.discard()
            for guest in guests:
                print(f"Guest {guest.rank}'s console:\n{guest.machine.console()[-4000:]}")
                print(guest.machine.qemu_output()[-4000:])
        pool.give_back(options, guests)
    if troubles:
        pytest.fail("\n".join(troubles), pytrace=False)


@pytest.fixture
def guests(boot):
    """Two guests with the card, as `qhca run` gives by default."""
    return boot()
