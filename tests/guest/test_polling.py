# SPDX-License-Identifier: GPL-2.0-or-later
"""vCPUs that do the card's work on a shared-memory link, and the link's thread."""

import time
from pathlib import Path

from programs_support import eventually, verify
from software_support import on_both_faces
from tools_support import PERFTEST, pair


def stays(guests, command):
    """What the trace of guest 1 says of its vCPU, while it is the client of a tool."""
    log = guests.session.qemu_log(1)
    before = len(log.read_text())
    guests[1].qmp("trace-event-set-state", name="qhca_poll", enable=True)
    pair(guests, f"{command} {PERFTEST}")
    guests[1].qmp("trace-event-set-state", name="qhca_poll", enable=False)
    return log.read_text()[before:]


@on_both_faces
def test_vcpu_stays_for_an_exchange_and_a_stream(boot, face):
    guests = boot(nic=face)
    assert "its exchange, answered" in stays(guests, "ib_read_lat -n 2000")
    assert "its stream, answered" in stays(guests, "ib_write_bw -s 1M -n 200")


def test_polling_can_be_turned_off(boot):
    guests = boot(device_opt=["poll-us=0"])
    assert "stayed" not in stays(guests, "ib_read_lat -n 2000")
    verify(guests, "--op send --size 0:64K --count 400")


def test_throttled_vcpu_is_left_alone(boot):
    guests = boot(fresh=True)
    guest = guests[1]
    guest.qmp(
        "migrate-set-capabilities", capabilities=[{"capability": "auto-converge", "state": True}]
    )
    slow = {"max-bandwidth": 48 << 20, "downtime-limit": 1, "throttle-trigger-threshold": 1}
    guest.qmp("migrate-set-parameters", **slow)
    guest.run("head -c 48M <(yes) >/tmp/dirty")
    copy = "dd if=/tmp/dirty of=/tmp/copy bs=1M conv=notrunc status=none"
    writer = guest.start(f"while :; do {copy}; done")
    guest.qmp("migrate", uri="exec:cat >/dev/null")
    eventually(lambda: "cpu-throttle-percentage" in guest.qmp("query-migrate"))
    # From here on it cannot end.
    guest.qmp("migrate-set-parameters", **{"max-bandwidth": 4096})
    writer.kill()

    assert "stayed" not in stays(guests, "ib_read_lat -n 200")
    guest.qmp("migrate_cancel")
    eventually(lambda: guest.qmp("query-migrate")["status"], "cancelled")
    assert "stayed" in stays(guests, "ib_read_lat -n 200")


@on_both_faces
def test_two_vcpus_ring_at_once(boot, face):
    guests = boot(nic=face, cpus=2)
    stream = "qhca-verify --op send --size 0:128K --seconds 2 --port 18601 --from 1 --to 0"
    guests.run_all(f"{stream} & qhca-verify --op read --latency --seconds 2 && wait $!")


def test_link_sleeps_after_traffic(boot):
    guests = boot()
    verify(guests, "--op send --size 64K --seconds 1")
    processes = [Path(f"/proc/{each['pid']}") for each in guests.session.guests()]
    threads = [
        task
        for process in processes
        for task in (process / "task").iterdir()
        if (task / "comm").read_text() == "qhca-shm\n"
    ]
    assert len(threads) == 2

    def are_still():
        before = [(task / "schedstat").read_text() for task in threads]
        time.sleep(1)
        return [(task / "schedstat").read_text() for task in threads] == before

    eventually(are_still)
