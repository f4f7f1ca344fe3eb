# SPDX-License-Identifier: GPL-2.0-or-later
"""On-demand pages that vanish under traffic end no connection."""

import pytest

from mlx5_support import driver_complaints
from qhca_launcher.builder.kernel import BACKPORTS, BOOKWORM


@pytest.fixture(
    params=[
        pytest.param({}, id="qhca"),
        pytest.param({"nic": ("mlx5",)}, id="mlx5"),
        *(
            pytest.param(
                {"nic": ("mlx5",), "kernel": kernel}, id=f"mlx5-{kernel}", marks=pytest.mark.slow
            )
            for kernel in (BOOKWORM, BACKPORTS)
        ),
    ],
    scope="module",
)
def options(request):
    return request.param


def faults_of(guests, case):
    """How many page faults each card has while the case runs in these guests."""
    before = [guest.card.counters()["page_faults"] for guest in guests]
    complaints = [driver_complaints(guest) for guest in guests]
    for command in [guest.start(["qhca-paging", case]) for guest in guests]:
        command.wait()
    assert [driver_complaints(guest) for guest in guests] == complaints
    return [
        guest.card.counters()["page_faults"] - old
        for guest, old in zip(guests, before, strict=True)
    ]


@pytest.mark.parametrize(
    "case", ["a_page_for_each_sge", "implicit_region_follows_the_address_space"]
)
def test_in_one_guest(boot, options, case):
    assert faults_of([boot(**options)[0]], case)[0] > 1


def test_a_prefetch_spares_the_faults(boot, options):
    assert faults_of([boot(**options)[0]], "write_after_a_prefetch") == [0]


def test_without_retries(boot, options):
    assert min(faults_of(list(boot(**options)), "pages_vanish_at_both_ends")) > 1


@pytest.mark.parametrize(
    ("face", "unit"), [("qhca", "pages"), pytest.param("mlx5", "blocks", marks=pytest.mark.slow)]
)
def test_soft_roce_as_the_requester(boot, face, unit):
    guests = boot(nic=(face, "rxe"))
    before = guests[0].card.counters()["page_faults"]
    guests.run_all(f"qhca-paging {unit}_vanish_at_the_responder")
    assert guests[0].card.counters()["page_faults"] > before + 1
