# SPDX-License-Identifier: GPL-2.0-or-later
"""CE marks slow a sender down, by CNPs whose headers Wireshark can read."""

import subprocess

from programs_support import counter, eventually, verify

CNP = 0x81


def limits(guest):
    return [row["rate_limit_mbps"] for row in guest.get_property("inspect-qp")["rows"]]


def fields(capture, display_filter, *names):
    command = ["tshark", "-r", capture, "-Y", display_filter, "-T", "fields"]
    command += [word for name in names for word in ("-e", name)]
    return [line.split("\t") for line in subprocess.check_output(command, text=True).splitlines()]


def test_sender_slows_down_and_recovers(guests):
    sender = guests[0]
    running = [guest.start("qhca-verify --op write --size 1M --seconds 600") for guest in guests]
    sender.set_property("fault", "mark,probability=1%")
    try:
        eventually(lambda: any(limits(sender)), True)
    finally:
        sender.set_property("clear-fault", "all")
    eventually(lambda: any(limits(sender)), False)
    written = counter(guests[1], "rx_write_requests")
    eventually(lambda: counter(guests[1], "rx_write_requests") > written, True)
    assert all(command.running for command in running)


def test_cnps_on_the_wire(guests, tmp_path):
    capture = tmp_path / "wire.pcap"
    sender, receiver = guests
    handled, sent = counter(sender, "rp_cnp_handled"), counter(receiver, "np_cnp_sent")
    dump = {"qom-type": "filter-dump", "id": "cnps", "netdev": "wire", "file": str(capture)}
    sender.qmp("object-add", **dump)
    sender.set_property("fault", "mark,opcode=write,probability=1%,seed=1")
    try:
        verify(guests, "--op write --size 64K --count 100")
    finally:
        sender.set_property("clear-fault", "all")
        sender.qmp("object-del", id="cnps")

    marked = fields(capture, "infiniband && ip.dsfield.ecn == 3", "infiniband.bth.m")
    writers = fields(capture, "infiniband.bth.opcode == 17", "infiniband.bth.destqp")
    cnps = fields(capture, f"infiniband.bth.opcode == {CNP}", "ip.src", "infiniband.bth.destqp")
    assert 0 < len(cnps) <= len(marked)
    assert {bit for (bit,) in marked} <= {"1", "True"}
    assert {tuple(cnp) for cnp in cnps} == {(receiver.address, writers[0][0])}
    assert counter(receiver, "np_cnp_sent") - sent == len(cnps)
    assert counter(sender, "rp_cnp_handled") - handled == len(cnps)
    assert not fields(capture, "_ws.malformed", "frame.number")
