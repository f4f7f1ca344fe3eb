# SPDX-License-Identifier: GPL-2.0-or-later
import pytest


def test_client_and_server(qhca_guests):
    _, client = qhca_guests.pair("rping -s -V -C 3", "rping -c -V -C 3 -v -a $SERVER")
    assert "rdma-ping-2" in client.stdout
    assert qhca_guests[1].card.counters()["rx_write_requests"] == 3


@pytest.mark.qhca(nic="mlx5")
def test_client_notices_a_dead_link(qhca_guests):
    server, client = qhca_guests
    server.start("ibv_rc_pingpong -g $QHCA_GID_INDEX").wait_listening()
    client.card.add_fault("drop")
    result = client.run(f"ibv_rc_pingpong -g $QHCA_GID_INDEX {server.address}", check=False)
    assert "retry counter exceeded" in result.stderr
