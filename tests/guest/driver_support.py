# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of the kernel driver share."""

import ipaddress

from programs_support import eventually

SYSFS = "/sys/class/infiniband/qhca_0"
PORT = f"{SYSFS}/ports/1"


def gids(guest):
    """The index of each GID, by its address and interface."""
    port = f"/sys/class/infiniband/{guest.device}/ports/1"
    # Reading the interface of an empty entry fails.
    lines = guest.run(f"cd {port} && grep -rs . gids gid_attrs/ndevs", check=False).stdout
    files = dict(line.split(":", 1) for line in lines.splitlines())
    table = {}
    for path, interface in files.items():
        folder, _, index = path.rpartition("/")
        if folder == "gid_attrs/ndevs" and f"gids/{index}" in files:
            address = ipaddress.IPv6Address(files[f"gids/{index}"])
            table[str(address.ipv4_mapped or address), interface] = int(index)
    return table


def wait_for_gid(guest, address, interface, present=True):
    eventually(lambda: (address, interface) in gids(guest), present)


def port_state(guest):
    return guest.run(f"cat {PORT}/state", check=False).stdout.strip().rpartition(" ")[2]


def wait_until_ready(guest):
    eventually(lambda: port_state(guest), "ACTIVE")
    wait_for_gid(guest, guest.address, guest.netdev)


def pinned_pages(guest):
    # Without the refresh, the counts may be a second old.
    text = guest.run("echo 1 >/proc/sys/vm/stat_refresh; cat /proc/vmstat").stdout
    counts = dict(line.split() for line in text.splitlines())
    return int(counts["nr_foll_pin_acquired"]) - int(counts["nr_foll_pin_released"])


class KernelLog:
    """What a guest's kernel logs from now on."""

    def __init__(self, guest):
        self._guest = guest
        guest.run("dmesg --clear")

    def text(self):
        return self._guest.run(["dmesg"]).stdout

    def wait_for(self, text, seconds=20):
        eventually(lambda: text in self.text(), True, seconds, f"The log lacks: {text}")


def rping(guests, address, server_rank=0):
    """Three rounds of SEND, READ and WRITE, with the data checked."""
    command = f"rping -V -C 3 -S 5000 -a {address}"
    _, client = guests.pair(f"{command} -s", f"{command} -c -v", server_rank, timeout=30)
    assert client.stdout.count("ping data: rdma-ping-") == 3


def add_fault(guest, spec):
    guest.set_property("fault", spec)


def by_reset(guest):
    guest.qmp("set-action", reboot="reset")
    guest.qmp("system_reset")


def restart_guest(guest, how):
    boot_id = guest.run("cat /proc/sys/kernel/random/boot_id").stdout
    guest.machine.agent.greeted.clear()
    how(guest)
    assert guest.machine.agent.greeted.wait(timeout=120)
    guest.machine.set_up()
    assert guest.run("cat /proc/sys/kernel/random/boot_id").stdout != boot_id
