# SPDX-License-Identifier: GPL-2.0-or-later
"""The fixtures of the guest tests: those of qhca's pytest plugin, with our own defaults."""

import os
from pathlib import Path

import pytest

from harness import TEST_KERNEL, Pool

pytest_plugins = ["qhca.pytest_plugin"]

MACHINE = {"iommu": True, "cpus": 2} if os.environ.get("QHCA_TEST_IOMMU") else {}


@pytest.fixture(scope="session")
def pool():
    # tests/mutation puts its copy of the driver on that disk.
    top_disk = os.environ.get("QHCA_TEST_TOP_DISK")
    pool = Pool(not os.environ.get("QHCA_TEST_NO_BUILD"), top_disk and Path(top_disk))
    yield pool
    if troubles := pool.close():
        pytest.fail("\n".join(troubles), pytrace=False)


@pytest.fixture(scope="session")
def _qhca_pool(pool):
    return pool


@pytest.fixture
def boot(qhca_boot):
    """qhca_boot(), but an earlier test's guests are reused if their options were the same.

    With fresh=True they are new, and no later test gets them.
    """

    def take(fresh=False, **given):
        if kernel := given.get("kernel", TEST_KERNEL.choice):
            given["kernel"] = str(kernel)  # as a Path, BACKPORTS would be a folder's name
        return qhca_boot(reuse=not fresh, **MACHINE | given)

    return take


@pytest.fixture
def guests(boot):
    """Two guests with the card, as `qhca run` gives by default."""
    return boot()
