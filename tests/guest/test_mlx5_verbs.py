# SPDX-License-Identifier: GPL-2.0-or-later
"""The verbs on the mlx5 face, through rdma-core's provider and Linux's driver."""

import pytest

from mlx5_support import IN_ONE_GUEST, Pairing, driver_complaints, pairings, table
from programs_support import UNRELIABLE, cases_of, counter, most_arrive, verify

# Each operation that mlx5 has. Against Soft-RoCE they keep clear of its own faults, which
# docs/verbs.md lists.
RELIABLE = [
    "--op write --size 0:40K --sges 3",
    "--op write --size 0:400 --inline",
    "--op write-imm --size 0:40K --api wr",
    "--op send --size 0:40K --srq --qps 2",
    "--op send-imm --size 0:200 --inline --gid-index 0",
    "--op read --size 1:40K --sges 3",
    "--op fetch-add",
    "--op compare-swap --api wr",
]
# What needs a link that loses nothing, or more than Soft-RoCE has.
BETWEEN_MLX5 = [
    "--op write --size 0:300K --sges 5 --qps 3",
    "--op send --size 0:300K --sges 30 --api wr --mtu 1024",
    "--op send --size 0:800 --inline",
    "--op write-imm --size 0:400 --inline --api wr --sges 3",
    "--op send --size 8 --latency",
    "--op read --size 0:20K --api wr --gid-index 0",
    "--op write --transport uc --size 0:20K",
    "--op send --transport uc --size 0:20K --api wr",
    "--op send --transport ud --size 0:4K --sges 2",
    "--op send-imm --transport ud --size 0:512 --inline --api wr --gid-index 0",
    "--op write --size 16M --count 1 --batch 1",
]


@pytest.fixture
def mlx5(boot):
    return boot(nic=("mlx5",))


@pytest.fixture(params=pairings(slow=False), ids=str, scope="module")
def pairing(request):
    return request.param


@pytest.mark.parametrize("options", RELIABLE)
def test_reliable(boot, pairing, options):
    guests = pairing.boot(boot)
    assert verify(guests, f"--count 160 --events {options}", pairing.initiator)["messages"] == 160


@pytest.mark.parametrize("options", UNRELIABLE)
def test_unreliable(boot, pairing, options):
    is_lossy_to_rxe = pairing == Pairing("rxe", lossy=True)
    assert most_arrive(pairing.boot(boot), options, pairing.initiator, is_lossy_to_rxe)


@pytest.mark.parametrize("options", BETWEEN_MLX5)
def test_transfer(mlx5, options):
    assert verify(mlx5, f"--count 300 {options}")["bytes"] > 0


@pytest.mark.parametrize(
    "command",
    [f"qhca-{program} {case}" for program, cases in IN_ONE_GUEST.items() for case in cases]
    + cases_of("mlx5-keys"),
)
def test_in_one_guest(mlx5, command):
    mlx5[0].run(command.split())


@pytest.mark.parametrize("command", cases_of("two-sided"))
def test_between_guests(mlx5, command):
    mlx5.run_all(command.split())


@pytest.mark.parametrize("peer", ["qhca", pytest.param("rxe", marks=pytest.mark.slow)])
def test_shares_a_wire(boot, peer):
    guests = Pairing(peer, lossy=True).boot(boot)
    for initiator, sign in enumerate(("packet_seq_err", "out_of_sequence")):
        before = counter(guests[0], sign)
        verify(guests, "--count 400 --size 4K --mtu 1024 --events", initiator)
        assert counter(guests[0], sign) > before
    assert driver_complaints(guests[0]) == []


def test_linux_counts_what_the_card_did(mlx5):
    for op, name in (("write", "write"), ("read", "read"), ("fetch-add", "atomic")):
        before = counter(mlx5[1], f"rx_{name}_requests")
        verify(mlx5, f"--count 40 --op {op}")
        assert counter(mlx5[1], f"rx_{name}_requests") - before == 40


def test_a_mistake_gets_its_sentence(mlx5):
    result = mlx5[0].run("qhca-mistakes range", check=False)
    assert "remote access error (vendor_err 137)" in result.output
    assert any("end 16 bytes past MR" in row["text"] for row in table(mlx5[0], "refusals"))
