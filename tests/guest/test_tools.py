# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's and perftest's own programs, unmodified."""

import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools_support import (
    BANDWIDTH_TOOLS,
    LATENCY_TOOLS,
    PERFTEST,
    PORT,
    measured_sizes,
    pair,
    rping,
)

PERFTESTS = [tool + option for tool in BANDWIDTH_TOOLS + LATENCY_TOOLS for option in ("", " -R")]
ALWAYS_AT_ALL_SIZES = ("ib_write_bw -R",)


def test_devinfo(guests):
    output = guests[0].run("ibv_devinfo -v").stdout
    for line in (
        r"hca_id:\s+qhca_0",
        r"state:\s+PORT_ACTIVE",
        r"active_mtu:\s+4096",
        r"link_layer:\s+Ethernet",
        r"GID\[ +0\]:\s+fe80:.*RoCE v2",
        rf"GID\[ +{guests[0].gid_index}\]:\s+::ffff:{guests[0].address}, RoCE v2",
    ):
        assert re.search(line, output)


@pytest.mark.parametrize("options", ["", "-e", "-c -s 65536", "-N"])
def test_rc_pingpong(guests, options):
    for output in pair(guests, f"ibv_rc_pingpong {PORT} -n 200 {options}"):
        assert "200 iters in" in output
        assert "invalid data" not in output


def test_ud_pingpong(guests):
    for output in pair(guests, f"ibv_ud_pingpong {PORT} -n 200 -s 4096"):
        assert "200 iters in" in output


def test_rping(guests):
    rping(guests)


@pytest.mark.parametrize("tool", ["ucmatose", "udaddy"])
def test_connection_manager(guests, tool):
    for result in guests.pair(f"{tool} -c 4", f"{tool} -c 4 -s $SERVER"):
        assert "data transfers complete" in result.output
        assert "return status 0" in result.output


@pytest.mark.parametrize("command", PERFTESTS)
def test_perftest(guests, command):
    _, client = pair(guests, f"{command} {PERFTEST} -s 100000 -n 20")
    assert measured_sizes(client, 20) == [100000]


# perftest times the CPU's clock anew for each size, which is most of such a run.
@pytest.mark.parametrize(
    "command",
    [
        pytest.param(command, marks=() if command in ALWAYS_AT_ALL_SIZES else pytest.mark.slow)
        for command in PERFTESTS
    ],
)
def test_perftest_at_all_sizes(guests, command):
    _, client = pair(guests, f"{command} {PERFTEST} -a -n 5")
    assert measured_sizes(client, 5) == [2**power for power in range(1, 24)]


@pytest.mark.parametrize("server_rank", [0, 1], ids=["qhca-serves", "rxe-serves"])
class TestAgainstSoftRoce:
    @pytest.fixture
    def mixed(self, boot):
        return boot(nic=("qhca", "rxe"))

    def test_rping(self, mixed, server_rank):
        rping(mixed, server_rank)

    def test_ud_pingpong(self, mixed, server_rank):
        for output in pair(mixed, f"ibv_ud_pingpong {PORT} -n 100", server_rank):
            assert "100 iters in" in output

    @pytest.mark.parametrize("tool", BANDWIDTH_TOOLS)
    def test_bandwidth(self, mixed, tool, server_rank):
        # perftest asks for as many READs in flight as the peer can answer, even if its own
        # device allows fewer: Soft-RoCE's 128 against the card's 16.
        depth = "--outs=16" if tool == "ib_read_bw" else ""
        _, client = pair(mixed, f"{tool} {PERFTEST} -n 100 {depth}", server_rank)
        assert measured_sizes(client, 100) == [65536]


def test_wireshark_decodes_the_capture(boot, tmp_path):
    capture = tmp_path / "wire.pcap"
    guests = boot(pcap=capture, fresh=True)
    rping(guests)
    pair(guests, f"ibv_ud_pingpong {PORT} -n 5")
    guests[0].qmp("object-del", id="pcap")

    def opcodes(display_filter):
        command = ["tshark", "-r", capture, "-Y", display_filter]
        command += ["-o", "ip.check_checksum:TRUE", "-T", "fields", "-e", "infiniband.bth.opcode"]
        return subprocess.check_output(command, text=True).splitlines()

    send, write, read, read_response, ack, datagram = 4, {6, 7, 8}, 12, {13, 14, 15}, 17, 100
    seen = set(map(int, opcodes("udp.dstport == 4791")))
    assert seen == {send, *write, read, *read_response, ack, datagram}
    assert opcodes("infiniband.cm.req")
    assert opcodes("_ws.malformed || _ws.expert.severity == error") == []


def test_user_network(boot):
    [guest] = guests = boot(count=1, network="user")
    assert guest.address == "10.0.2.15"  # libslirp's first lease

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(60)

        def answer():
            with server.accept()[0] as connection:
                connection.sendall(b"from the host\n")

        answered = pool.submit(answer)
        # libslirp shows the host's loopback at this address.
        reply = guest.run(f"cat </dev/tcp/10.0.2.2/{server.getsockname()[1]}")
        answered.result()
    assert reply.stdout == "from the host\n"
    rping(guests)
