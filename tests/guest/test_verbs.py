# SPDX-License-Identifier: GPL-2.0-or-later
"""The verbs, through the provider, the driver and the card."""

import re

import pytest

from harness import TEST_KERNEL
from programs_support import cases_of, counter, eventually, verify

PROMISED_COUNTS = {"qp": 65536, "cq": 65536, "mr": 262144}

TRANSFERS = [
    "--op write --size 0:300K --sges 5 --qps 3",
    "--op write --size 0:512 --inline --sges 3",
    "--op write-imm --size 0:512 --inline --sges 3 --api wr",
    "--op send --size 0:300K --sges 30 --api wr --mtu 1024",
    "--op send-imm --size 0:20K --srq --qps 4 --events",
    "--op send --size 8 --latency",
    "--op read --size 0:300K --sges 7 --qps 2",
    "--op read --size 0:20K --api wr --gid-index 0",
    "--op fetch-add --api wr --qps 2",
    "--op compare-swap",
    "--op atomic-write",
    "--op flush --size 1:20K",
    "--op write --transport uc --size 0:20K",
    "--op send-imm --transport uc --size 0:20K --api wr",
    "--op send --transport ud --size 0:4K --sges 2",
    "--op send-imm --transport ud --size 0:512 --inline --api wr --gid-index 0",
    "--op write --size 16M --count 1 --batch 1",
]


@pytest.mark.parametrize("options", TRANSFERS)
def test_transfer(guests, options):
    assert verify(guests, f"--count 300 {options}")["bytes"] > 0


def test_verify_notices_wrong_data(guests):
    _, target = guests.run_all("qhca-verify --seed $QHCA_RANK --stall 1", check=False)
    assert target.status == 1
    assert "wrong data" in target.stderr


@pytest.mark.parametrize("command", cases_of("transport", "queues", "posting"))
def test_in_one_guest(guests, command):
    guests[0].run(command.split())


@pytest.mark.parametrize("command", cases_of("two-sided"))
def test_between_guests(guests, command):
    guests.run_all(command.split())


def test_writer_gives_up_on_a_killed_target(guests):
    command = ["qhca-verify", "--no-check", "--seconds", "600", "--retries", "7"]
    before = counter(guests[1], "rx_write_requests")
    writer, target = (guest.start(command) for guest in guests)
    eventually(lambda: counter(guests[1], "rx_write_requests") > before, True)
    target.kill()
    assert "transport retry counter exceeded" in writer.wait(check=False).stderr


def test_thousand_qps_cause_no_storm_of_resends(guests):
    command = "ib_write_bw -F -d $QHCA_DEV -x $QHCA_GID_INDEX -q 1000 -n 5 -t 5 -s 16384"
    sent, resent = (
        counter(guests[0], name) for name in ("tx_roce_packets", "retransmitted_packets")
    )
    guests.pair(command, f"{command} $SERVER", server_rank=1)
    sent = counter(guests[0], "tx_roce_packets") - sent
    assert sent >= 1000 * 5 * 4
    assert counter(guests[0], "retransmitted_packets") - resent < sent / 10


def test_ten_thousand_qps_all_pass_traffic(guests):
    before = counter(guests[1], "rx_write_requests")
    print(guests.run_all("qhca-many-qps 10000", timeout=300)[0].stdout)
    assert counter(guests[1], "rx_write_requests") - before >= 5 * 10000


def test_rping_needs_matching_vlan_tags(guests):
    def add_vlan(guest, tag):
        guest.run(f"""
            ip link add link $QHCA_NETDEV name tagged type vlan id {tag}
            ip address add 10.78.0.{guest.rank + 1}/24 dev tagged
            ip link set tagged up
            until grep -qs ffff:0a4e /sys/class/infiniband/$QHCA_DEV/ports/1/gids/?; do :; done
        """)

    rping = "rping -V -C 3 -a 10.78.0.1"
    for guest in guests:
        add_vlan(guest, 10)
    _, client = guests.pair(f"{rping} -s", f"{rping} -c -v")
    assert client.stdout.count("rdma-ping-") == 3

    guests[1].run("ip link delete tagged")
    add_vlan(guests[1], 20)
    guests[0].start(f"{rping} -s").wait_listening()
    client = guests[1].run(f"{rping} -c -v", check=False)
    assert client.status and "RDMA_CM_EVENT_ADDR_ERROR" in client.output
    guests.run_all("ip link delete tagged")


def test_sysfs_has_what_exporters_read(guests):
    names = [
        *("board_id", "hca_type", "fw_ver", "node_guid"),
        *("ports/1/state", "ports/1/phys_state", "ports/1/rate"),
    ]
    counters = [
        *(f"counters/port_{way}_{unit}" for way in ("xmit", "rcv") for unit in ("data", "packets")),
        *("counters/link_downed", "counters/port_rcv_errors", "counters/symbol_error"),
        *("hw_counters/out_of_buffer", "hw_counters/out_of_sequence", "hw_counters/packet_seq_err"),
        *("hw_counters/duplicate_request", "hw_counters/local_ack_timeout_err"),
    ]
    paths = " ".join(names + [f"ports/1/{name}" for name in counters])
    verify(guests, "--count 8")
    output = guests[0].run(f"cd /sys/class/infiniband/$QHCA_DEV; grep . {paths}").stdout
    values = dict(line.split(":", 1) for line in output.splitlines())
    assert list(values) == paths.split()
    assert re.fullmatch(r"\d+\.\d+\.\d+", values["fw_ver"])
    assert all(values[f"ports/1/{name}"].isdigit() for name in counters)
    assert int(values["ports/1/counters/port_xmit_data"]) * 4 >= 8 * 65536


@pytest.mark.parametrize("command", cases_of("limits"))
def test_limit(boot, command):
    few = [f"max-{kind}s=100" for kind in PROMISED_COUNTS]
    boot(count=1, huge_pages=16, device_opt=few)[0].run(command.split())


def test_default_limits_keep_the_promise(guests):
    output = guests[0].run(["ibv_devinfo", "-v"]).stdout
    for kind, count in PROMISED_COUNTS.items():
        assert int(re.search(rf"max_{kind}:\s+(\d+)", output)[1]) >= count


@pytest.mark.slow
@pytest.mark.parametrize("kind", PROMISED_COUNTS)
def test_promised_count_is_reached(boot, kind):
    # With room for the few objects that the kernel and the program take.
    limits = [f"max-{name}s={count + 16}" for name, count in PROMISED_COUNTS.items()]
    # KASAN and kmemleak make each of the kernel's objects several times as large.
    guest = boot(count=1, device_opt=limits, memory="4G" if TEST_KERNEL.is_checked else None)[0]
    result = guest.run(["qhca-limits", f"every_{kind}"], 300)
    assert int(re.search(r"made (\d+)", result.stdout)[1]) >= PROMISED_COUNTS[kind]
