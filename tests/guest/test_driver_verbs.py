# SPDX-License-Identifier: GPL-2.0-or-later
"""What the driver offers to processes, tools and the kernel, beside moving data."""

import json

import pytest

from driver_support import PORT, SYSFS, KernelLog, add_fault, wait_until_ready
from programs_support import cases_of, counter, eventually
from software_support import counters


@pytest.mark.parametrize("command", cases_of("forks", "empty-regions", "moderation"))
def test_program(guests, command):
    guests[0].run(command.split())


def test_name_and_description_can_be_set_and_outlast_a_reset(guests):
    guest = guests[0]
    renamed = "/sys/class/infiniband/rocep9s0"
    description, guid = guest.run(f"cat {SYSFS}/node_desc {SYSFS}/node_guid").stdout.splitlines()
    guest.run(f"rdma dev set qhca_0 name rocep9s0; printf 'somehost rocep9s0' >{renamed}/node_desc")
    assert guest.run(f"cat {renamed}/node_desc").stdout == "somehost rocep9s0\n"

    guest.run(f"echo 1 >{renamed}/device/reset")
    shown = guest.run(f"cat {renamed}/node_desc {renamed}/node_guid").stdout
    assert shown.splitlines() == ["somehost rocep9s0", guid]

    # The field holds 64 bytes, with no terminator.
    shown = guest.run(f"printf %070d 0 >{renamed}/node_desc; cat {renamed}/node_desc").stdout
    assert shown == "0" * 64 + "\n"
    guest.run(f"printf '{description}' >{renamed}/node_desc; rdma dev set rocep9s0 name qhca_0")
    wait_until_ready(guest)


@pytest.mark.parametrize("command", ["mode", "mode supported"])
def test_rdma_statistic_lists_no_optional_counter(guests, command):
    result = guests[0].run(f"rdma -j statistic {command} link qhca_0/1")
    assert result.stderr == ""
    assert not any("counters" in key for link in json.loads(result.stdout) for key in link)


def test_every_counter_is_in_sysfs(guests):
    guest = guests[0]
    guest.run("qhca-keys wrong_remote_key")
    lines = guest.run(f"cd {PORT}/hw_counters; grep . *").stdout.splitlines()
    files = {name: int(value) for name, value in (line.split(":") for line in lines)}
    lines = guest.run(["ethtool", "-S", guest.netdev]).stdout.splitlines()[1:]
    assert set(files) == {line.split(":")[0].strip() for line in lines} | {"lifespan"}
    assert files["key_out_of_range"] == counters(guest)["key_out_of_range"] > 0


def test_caller_sleeps_while_its_command_waits(guests):
    """Guest 0 has one CPU, so it could answer nothing while the driver spun."""
    guest = guests[0]
    log = KernelLog(guest)
    before = counter(guest, "injected_fault")
    add_fault(guest, "hang-command,command=alloc-pd,nth=1")
    caller = guest.start("exec qhca-verify --loopback --count 1")
    eventually(lambda: counters(guest).get("injected_fault"), before + 1)
    assert "qhca_cmd" in guest.run(["cat", f"/proc/{caller.pid}/stack"]).stdout

    assert caller.wait(check=False).status
    log.wait_for("the card runs again")
    assert "command ALLOC_PD timed out after 5000 ms" in log.text()
    wait_until_ready(guest)


def test_failure_names_bus_mastering(guests):
    guest = guests[0]
    log = KernelLog(guest)
    guest.run("setpci -s 01:00.0 COMMAND=0:4; ibv_devinfo || true")
    log.wait_for("the card runs again")
    assert "while bus mastering is off; the card is stopped" in log.text()
    wait_until_ready(guest)


def test_refused_setting_is_logged_with_its_reason(guests):
    guest = guests[0]
    log = KernelLog(guest)
    add_fault(guest, "fail-command,command=set-port,nth=1")
    assert guest.run("ip link set $QHCA_NETDEV mtu 2000", check=False).status
    assert "command SET_PORT failed: " in log.text()
