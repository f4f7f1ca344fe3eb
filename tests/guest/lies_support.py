# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of a lying card share."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness import Guest
from mlx5_support import table
from software_support import NVME


@contextmanager
def lying(guest: Guest, spec: str) -> Iterator[None]:
    """The card has this fault during the block, and it must hit."""
    guest.set_property("fault", spec)
    try:
        yield
        assert table(guest, "faults")[0]["hits"], f"{spec} never hit"
    finally:
        guest.set_property("clear-fault", "all")


def serve_nvme(guest: Guest, shared_receives: bool) -> None:
    """Makes the guest a target, and a host that soon gives up on a lost command."""
    guest.run(f"""
        modprobe nvme-core io_timeout=5 admin_timeout=10
        modprobe nvme-rdma
        modprobe nvmet-rdma use_srq={int(shared_receives)} srq_size=256
        {NVME} serve
    """)
