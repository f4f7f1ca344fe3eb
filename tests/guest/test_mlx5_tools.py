# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's and perftest's own programs on the mlx5 face, against each kind of peer."""

import re

import pytest

from mlx5_support import Pairing, pairings, table
from tools_support import (
    BANDWIDTH_TOOLS,
    LATENCY_TOOLS,
    PERFTEST,
    PORT,
    measured_sizes,
    pair,
    rping,
)

# perftest asks for as many READs in flight as the peer can answer, which for Soft-RoCE is 128.
READ_DEPTH = "--outs=16"
EVERY_PAIRING = pairings(slow=True)
# These programs wait for ever for a message that is lost.
WITHOUT_LOSS = [each for each in EVERY_PAIRING if not each.values[0].lossy]
WITH_XRC = [each for each in EVERY_PAIRING if each.values[0].peer != "rxe"]


@pytest.mark.parametrize("pairing", pairings(slow=False), ids=str)
def test_reliable_examples(boot, pairing):
    # An example exits after its last message, and so cannot repeat a last ACK that was lost.
    guests, server_rank = pairing.boot(boot, spare_acks=True), 1 - pairing.initiator
    rping(guests, server_rank)
    for tool in ("ibv_rc_pingpong -c", "ibv_rc_pingpong -e -N", "ibv_srq_pingpong -q 4 -c"):
        for output in pair(guests, f"{tool} {PORT} -n 100", server_rank):
            assert "100 iters in" in output
            assert "invalid data" not in output
    for result in guests.pair("ucmatose -c 4", "ucmatose -c 4 -s $SERVER", server_rank):
        assert "data transfers complete" in result.output
    server, client = guests.pair("rdma_server", "rdma_client -s $SERVER", server_rank)
    assert "end 0" in server.output
    assert "end 0" in client.output


@pytest.mark.parametrize("pairing", WITHOUT_LOSS, ids=str)
def test_unreliable_examples(boot, pairing):
    guests = pairing.boot(boot)
    for tool in ("ibv_uc_pingpong", "ibv_ud_pingpong"):
        for output in pair(guests, f"{tool} {PORT} -n 100 -c", 1 - pairing.initiator):
            assert "100 iters in" in output
            assert "invalid data" not in output
    for result in guests.pair("udaddy -c 4", "udaddy -c 4 -s $SERVER", 1 - pairing.initiator):
        assert "data transfers complete" in result.output


@pytest.mark.parametrize("pairing", WITH_XRC, ids=str)
def test_xrc_example(boot, pairing):
    guests = pairing.boot(boot, spare_acks=True)
    for output in pair(guests, f"ibv_xsrq_pingpong {PORT} -n 100", 1 - pairing.initiator):
        assert "success" in output


@pytest.mark.parametrize("measure", ["bw", "lat"])
@pytest.mark.parametrize("pairing", EVERY_PAIRING, ids=str)
def test_perftest(boot, pairing, measure):
    # Like an example, ib_write_lat exits without waiting for its peer to have the last ACK.
    guests = pairing.boot(boot, spare_acks=measure == "lat")
    tools = BANDWIDTH_TOOLS if measure == "bw" else LATENCY_TOOLS
    for tool in [*tools, f"ib_atomic_{measure}"]:
        size = 8 if "atomic" in tool else 65536 if measure == "bw" else 64
        options = "" if "atomic" in tool else f"-s {size}"
        options += f" {READ_DEPTH}" if "read" in tool or "atomic" in tool else ""
        _, client = pair(guests, f"{tool} {PERFTEST} -n 50 {options}", 1 - pairing.initiator)
        assert measured_sizes(client, 50) == [size], tool


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        ("ib_write_bw", "-I 200"),
        pytest.param("ib_send_lat", "", marks=pytest.mark.slow),
        pytest.param("ib_send_bw", "-I 200 --use-srq", marks=pytest.mark.slow),
        pytest.param("ib_send_bw", "-I 200 -c UD", marks=pytest.mark.slow),
        pytest.param("ib_write_bw", "-I 200 -c XRC -l 5", marks=pytest.mark.slow),
    ],
)
def test_perftest_posts_inline_by_ibv_wr(boot, tool, options):
    _, client = pair(Pairing().boot(boot), f"{tool} {PERFTEST} -n 50 -s 100 {options}", 1)
    assert re.search(r"ibv_wr\* API *: ON", client)
    assert int(re.search(r"Max inline data *: (\d+)", client)[1]) >= 100
    assert measured_sizes(client, 50) == [100]


def test_completions_have_timestamps(boot):
    for output in pair(Pairing().boot(boot), f"ibv_rc_pingpong {PORT} -n 100 -t", 1):
        assert int(re.search(r"Min receive completion clock cycles = (\d+)", output)[1]) > 0


def test_rping_over_a_vlan_and_ipv6(boot):
    guests = Pairing().boot(boot)
    guests.run_all("""
        ip link add link $QHCA_NETDEV name tagged type vlan id 10
        ip address add fd00:10::$((QHCA_RANK + 1))/64 dev tagged nodad
        ip link set tagged up
        until grep -qs fd00:0010 /sys/class/infiniband/$QHCA_DEV/ports/1/gids/?; do :; done
    """)
    command = "rping -V -C 3 -a fd00:10::1"
    _, client = guests.pair(f"{command} -s", f"{command} -c -v")
    assert client.stdout.count("rdma-ping-") == 3
    assert 10 in [row.get("vlan") for row in table(guests[0], "gid")]
    guests.run_all("ip link delete tagged")


def test_a_qp_can_have_a_counter_of_its_own(boot):
    guests = Pairing().boot(boot)
    guests[1].run("rdma statistic qp set link $QHCA_DEV/1 auto type on")
    command = f"ib_write_bw {PERFTEST} --run_infinitely"
    guests[1].start(f"exec {command}").wait_listening()
    guests[0].start(f"exec {command} {guests[1].address}")
    counted = "rdma statistic qp show link $QHCA_DEV/1 | grep 'rx_write_requests [1-9]'"
    guests[1].run(f"until {counted}; do sleep 0.1; done", timeout=30)
    guests[1].run("rdma statistic qp set link $QHCA_DEV/1 auto off")
