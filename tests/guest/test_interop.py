# SPDX-License-Identifier: GPL-2.0-or-later
"""Every operation that Soft-RoCE also has, against it, in both directions."""

import pytest

from programs_support import UNRELIABLE, cases_of, counter, most_arrive, verify

# Rank 0 has the card. It loses frames in both directions, since Soft-RoCE's link cannot.
LINKS = {
    "clean": [],
    "lossy": ["loss=1", "fault=drop,dir=rx,probability=1%"],
}
DIRECTIONS = {"qhca-to-rxe": 0, "rxe-to-qhca": 1}

# These keep clear of Soft-RoCE's own faults, which docs/verbs.md lists: no FLUSH, no --sges with
# --api wr, and no loss of an empty READ or of its atomic WRITE.
RELIABLE = [
    "--op write --size 0:40K --sges 3",
    "--op write-imm --size 0:40K --api wr",
    "--op send --size 0:40K --srq --qps 2",
    "--op send-imm --size 0:200 --inline --gid-index 0",
    "--op read --size 1:40K --sges 3",
    "--op fetch-add",
    "--op compare-swap",
]


@pytest.fixture(params=["clean", pytest.param("lossy", marks=pytest.mark.slow)], scope="module")
def link(request):
    return request.param


@pytest.fixture(params=DIRECTIONS)
def initiator(request):
    return DIRECTIONS[request.param]


@pytest.fixture
def mixed(boot, link):
    return boot(nic=("qhca", "rxe"), device_opt=LINKS[link])


@pytest.mark.parametrize("options", RELIABLE)
def test_reliable(mixed, initiator, options):
    assert verify(mixed, f"--count 160 --events {options}", initiator)["messages"] == 160


@pytest.mark.parametrize("options", UNRELIABLE)
def test_unreliable(mixed, link, initiator, options):
    assert most_arrive(mixed, options, initiator, link == "lossy" and initiator == 0)


# Soft-RoCE does not promise that a message's last byte lands last.
@pytest.mark.parametrize(
    "command", [case for case in cases_of("two-sided") if "last_byte" not in case]
)
def test_case(mixed, initiator, command):
    mixed.run_all(command.split(), env={"QHCA_LEADER": initiator})


@pytest.mark.parametrize("options", ["--op read --size 0", "--op atomic-write"])
def test_without_loss(boot, initiator, options):
    guests = boot(nic=("qhca", "rxe"), device_opt=LINKS["clean"])
    assert verify(guests, f"--count 160 --events {options}", initiator)["messages"] == 160


def test_atomic_write_of_the_card_survives_loss(boot):
    guests = boot(nic=("qhca", "rxe"), device_opt=LINKS["lossy"])
    assert verify(guests, "--count 160 --events --op atomic-write")["messages"] == 160


def test_frames_are_lost_in_both_directions(boot):
    guests = boot(nic=("qhca", "rxe"), device_opt=LINKS["lossy"])
    for initiator, sign in enumerate(("packet_seq_err", "out_of_sequence")):
        before = counter(guests[0], sign)
        verify(guests, "--count 400 --size 4K --mtu 1024 --events", initiator)
        assert counter(guests[0], sign) > before
