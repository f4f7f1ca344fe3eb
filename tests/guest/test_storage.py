# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's own RDMA users, by the recipes in examples/."""

import time
from contextlib import nullcontext

import pytest

from driver_support import KernelLog, by_reset, restart_guest
from mlx5_support import table
from programs_support import eventually
from software_support import (
    EXAMPLES,
    MIB,
    NVME,
    counters,
    ending_cleanly,
    on_both_faces,
    on_mlx5_too_if_slow,
    over_rdma,
)
from vm_support import FUNCTION_LEVEL_RESET, recovery

OPTIONS = {"share": EXAMPLES, "packages": ["nvme-cli", "nfs-kernel-server"]}
# The driver lets a controller that is under half a second old survive a failure.
SETTLED_SECONDS = 1

# ib_srpt halves its send queue until that fits. The first takes more blocks than a QP's context can
# describe on any ConnectX, so the driver refuses it without asking the card.
EXPECTED_ERRORS = {("mlx5", "srp.sh"): r"infiniband mlx5_0: create_qp:.* Create QP type 2 failed"}


@pytest.fixture
def guests(boot, face):
    return boot(**OPTIONS, nic=face)


@pytest.fixture
def nvme(guests):
    guests[0].run([NVME, "serve"])
    guests[1].run([NVME, "connect"])
    yield guests
    guests[0].set_property("clear-fault", "all")
    guests[1].run([NVME, "disconnect"])


@on_both_faces
@pytest.mark.parametrize("example", ["nvme.sh", "nfs.sh", "srp.sh"])
def test_storage_protocol(guests, face, example):
    with ending_cleanly(guests, EXPECTED_ERRORS.get((face, example))), over_rdma(guests, 8 * MIB):
        assert "verified 8 MiB" in guests.run_all([f"/mnt/share/{example}"])[1].stdout


def test_disk_that_has_gone_is_not_verified(boot):
    guest = boot(**OPTIONS, nic="qhca")[0]
    assert guest.run(". /mnt/share/common.sh; verify /dev/gone", check=False).status
    guest.run("test ! -e /dev/gone")


@on_mlx5_too_if_slow
def test_nvme_host_with_one_key_to_all_its_memory(boot, face):
    target, host = guests = boot(share=EXAMPLES, nic=face, fresh=True)
    target.run([NVME, "serve"])
    host.run(f"""
        modprobe nvme-rdma register_always=N
        echo transport=rdma,traddr={target.address},nqn=demo >/dev/nvme-fabrics
        until [ -b /dev/nvme0n1 ]; do sleep 0.05; done
    """)
    # The host uses that key for each request of one page.
    with over_rdma(guests, MIB // 4):
        host.run("""
            head -c 256K /dev/urandom >/tmp/pages
            dd if=/tmp/pages of=/dev/nvme0n1 bs=4K oflag=direct
            dd if=/dev/nvme0n1 bs=4K count=64 iflag=direct | cmp - /tmp/pages
        """)


@pytest.mark.slow
def test_card_can_forbid_that_key(boot):
    target, host = boot(share=EXAMPLES, device_opt=["global-rkey=off"], fresh=True)
    target.run([NVME, "serve"])
    log = KernelLog(host)
    host.run("modprobe nvme-rdma register_always=N")
    connect = f"echo transport=rdma,traddr={target.address},nqn=demo >/dev/nvme-fabrics"
    assert host.run(connect, check=False).status
    log.wait_for("the card lacks the feature global-rkey")


@on_both_faces
@pytest.mark.parametrize(("protocol", "module"), [("smc", "smc"), ("rds", "rds_rdma")])
def test_sockets(guests, protocol, module):
    with ending_cleanly(guests), over_rdma(guests, 2 * MIB):
        assert "verified 2 MiB" in guests.run_all(["/mnt/share/sockets.py", protocol])[1].stdout
        # Both keep their connection for later sockets. A closed socket holds the module briefly.
        guests.run_all(f"until rmmod {module}; do sleep 0.1; done")


@pytest.mark.slow
@on_both_faces
def test_rapid_discovery_is_never_a_stale_connection(guests):
    guests[0].run([NVME, "serve"])
    found = guests[1].run(
        f"""modprobe nvme-rdma
        for _ in $(seq 100); do nvme discover -t rdma -a {guests[0].address}; done"""
    )
    assert found.stdout.count("subnqn:  demo") == 100


@pytest.mark.slow
@on_both_faces
def test_host_connects_again_after_a_reset(boot, face):
    target, host = boot(**OPTIONS, nic=face, fresh=True)
    target.run([NVME, "serve"])
    host.run([NVME, "connect"])
    host.run(f"setsid -f sh -c 'while {NVME} check; do :; done' >/dev/null 2>&1")
    eventually(lambda: counters(target).get("rx_roce_bytes", 0) > 4 * MIB, True)
    restart_guest(host, by_reset)
    assert "verified 8 MiB" in host.run([NVME, "use"]).stdout


@pytest.mark.slow
@on_both_faces
def test_host_connects_again_after_a_fatal_error(nvme):
    _, host = nvme
    loop = host.start(f"until [ -e /tmp/stop ]; do {NVME} check || break; done")
    loop.wait_for("verified")
    time.sleep(SETTLED_SECONDS)
    with recovery(host):
        assert loop.running, loop.output
        host.set_property("fault", "fatal")
    # The controller is deleted, unless it was quicker to notice the failure: see docs/driver.md.
    host.run("touch /tmp/stop")
    assert "differ" not in loop.wait().output
    host.run("rm /tmp/stop")
    host.set_property("clear-fault", "all")
    assert "verified 8 MiB" in host.run([NVME, "disconnect", "connect", "check"]).stdout


@pytest.mark.slow
def test_host_notices_a_fatal_error_before_its_device_goes(boot):
    """If it did not, it would wait a minute for the answer to its last command."""
    target, host = boot(**OPTIONS, nic="qhca", fresh=True)
    target.run([NVME, "serve"])
    host.run([NVME, "connect"])
    time.sleep(SETTLED_SECONDS)
    # Completions that are left to ksoftirqd now come last.
    host.run("chrt --idle --pid 0 $(pgrep ksoftirqd); setsid -f yes >/dev/null 2>&1")
    with recovery(host):
        host.set_property("fault", "fatal")


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["fatal", "fatal-while-sending", "reset"])
def test_card_recovers_while_the_host_is_connecting(boot, cause):
    target, host = boot(**OPTIONS, nic="qhca", fresh=True)
    target.run([NVME, "serve"])
    target.set_property("fault", "drop,dir=rx,qp=1")
    if cause == "fatal-while-sending":
        host.set_property("fault", "delay-cqe,qp=1,ms=60000,nth=1")
    connecting = host.start([NVME, "connect"])
    eventually(lambda: table(target, "faults")[0]["hits"] > 0)
    with recovery(host):
        if cause == "reset":
            host.run(FUNCTION_LEVEL_RESET, timeout=30)
        else:
            host.set_property("fault", "fatal")
        assert connecting.wait(timeout=30, check=False).status
    target.set_property("clear-fault", "all")
    assert "verified 8 MiB" in host.run([NVME, "use"]).stdout


@on_mlx5_too_if_slow
@pytest.mark.parametrize(
    ("fault", "evidence"),
    [
        ("drop,dir=both,probability=2%", "retransmitted_packets"),
        ("flap,ms=1500", "link_downed"),
        ("fatal", "card_fatal"),
    ],
)
def test_nvme_survives(nvme, fault, evidence):
    target, host = nvme
    before = counters(target).get(evidence, 0)
    loop = host.start(f"until [ -e /tmp/stop ]; do {NVME} check; done; {NVME} check; rm /tmp/stop")
    loop.wait_for("verified")
    with recovery(target) if fault == "fatal" else nullcontext():
        target.set_property("fault", fault)
    host.run("touch /tmp/stop")
    assert loop.wait().stdout.count("verified 8 MiB") >= 2
    assert counters(target)[evidence] > before
