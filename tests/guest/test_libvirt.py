# SPDX-License-Identifier: GPL-2.0-or-later
"""examples/libvirt.xml, under a libvirt that is embedded in the test's own namespaces."""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from manual_support import from_manual
from qhca_launcher import paths
from qhca_launcher.builder import host
from qhca_launcher.guests.cluster import prepare
from qhca_launcher.guests.setup import port_env
from qhca_launcher.machine.qemu_command import KERNEL_ARGUMENTS
from qhca_launcher.options.guest_options import GuestOptions
from qhca_launcher.processes import tied

EXAMPLE = paths.REPO / "examples/libvirt.xml"
DONE = "the script has ended"

# In place of the agent, whose launcher is not there.
GUEST_SCRIPT = """#!/bin/sh
export PATH=/usr/local/bin:/usr/sbin:/usr/bin QHCA_RANK=0 QHCA_ADDRS=10.0.2.15
export $(env {port} /usr/lib/qhca/setup)
ibv_devinfo -v | grep max_qp:
qhca-verify --loopback --count 100
echo {done}
exec sleep infinity
"""

# As an ordinary user, libvirt leaves the host's cgroups and files alone. It must not find KVM.
# The shell stays as process 1, since libvirt waits for its daemons to be reaped.
EMBEDDED = """
install -m 0 /dev/null "$HOME/closed"
[ ! -e /dev/kvm ] || mount --bind "$HOME/closed" /dev/kvm
unshare --map-user=nobody --map-group=nogroup sh -ec "$1"
exit
"""

# virsh's console needs a terminal, and Ctrl-] leaves it.
AT_A_TERMINAL = f"""
{{ until grep -qs '{DONE}' console; do sleep 0.2; done; printf '\\035'; }} |
    script --quiet --flush --return --command 'sh -ec "$START"' console
sh -ec "$LOOK"
"""


def test_example_is_valid():
    host.install(["libvirt-clients", "libxml2-utils"])
    subprocess.run(["virt-xml-validate", EXAMPLE, "domain"], check=True)


def script_disk(folder, port):
    agent = folder / "disk/usr/lib/qhca/qhca-agent"
    agent.parent.mkdir(parents=True)
    variables = shlex.join(f"{name}={value}" for name, value in port.items())
    agent.write_text(GUEST_SCRIPT.format(port=variables, done=DONE))
    agent.chmod(0o755)
    subprocess.run(["mkfs.erofs", "--quiet", folder / "disk.img", folder / "disk"], check=True)
    return folder / "disk.img"


def example_for_here(images, disks, mac):
    """The example with the launcher's guest, no KVM, and a network that needs no privilege."""
    add = ElementTree.SubElement
    domain = ElementTree.parse(EXAMPLE).getroot()
    domain.set("type", "qemu")
    add(domain, "on_reboot").text = "destroy"
    boot = domain.find("os")
    add(boot, "kernel").text = str(images.kernel)
    add(boot, "initrd").text = str(images.initramfs)
    add(boot, "cmdline").text = " ".join([*KERNEL_ARGUMENTS, f"qhca_disks={len(disks)}"])

    devices = domain.find("devices")
    devices.find("emulator").text = str(paths.QEMU)
    devices.remove(devices.find("disk"))
    for letter, file in zip("abcdef", disks, strict=False):
        disk = add(devices, "disk", type="file")
        add(disk, "source", file=str(file))
        add(disk, "target", dev=f"vd{letter}", bus="virtio")
        add(disk, "readonly")
    interface = devices.find("interface")
    interface.set("type", "user")
    interface.remove(interface.find("source"))
    add(interface, "mac", address=mac)
    return ElementTree.tostring(domain)


@pytest.mark.slow
def test_example_starts_a_guest():
    host.install(["libvirt-clients", "libvirt-daemon"])
    plan = prepare(GuestOptions(count=1, network="user", no_build=True))
    images, port = plan.images, port_env(plan, rank=0, card=0)
    # libvirt's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        disks = [script_disk(folder, port), *images.disks]
        (folder / "libvirt.xml").write_bytes(example_for_here(images, disks, port["MAC"]))
        (folder / "root/etc").mkdir(parents=True)
        (folder / "root/etc/qemu.conf").write_text('stdio_handler = "file"\n')
        namespaces = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc"]
        done = subprocess.run(
            tied([*namespaces, "--kill-child", "sh", "-ec", EMBEDDED, "sh", AT_A_TERMINAL]),
            cwd=folder,
            env={
                "HOME": name,
                "XDG_RUNTIME_DIR": name,
                "PATH": "/usr/sbin:/usr/bin",
                "LIBVIRT_DEFAULT_URI": f"qemu:///embed?root={name}/root",
                "START": from_manual("qemu.md", "virsh define"),
                "LOOK": from_manual("qemu.md", "qemu-monitor-command"),
            },
            stdout=subprocess.PIPE,
            errors="replace",
            timeout=120,
            check=False,
        )
    assert done.returncode == 0, done.stdout
    assert re.search(r"max_qp:\s+4096\b", done.stdout), done.stdout
    assert "bytes verified" in done.stdout, done.stdout
    assert '"rows"' in done.stdout, done.stdout
