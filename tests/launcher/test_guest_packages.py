# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's packages, in an ordinary Debian 13 with systemd, udev and its own initramfs."""

import os
import re
import shlex

import pytest

from debian_roots import packages, succeed
from manual_support import from_manual
from qhca_launcher import paths
from qhca_launcher.builder import debian
from qhca_launcher.packaging.host import QEMU_NAME
from test_checkout import AS_USER_IN_A_COPY

pytestmark = pytest.mark.slow

PLAIN_SYSTEM = "e2fsprogs iproute2 linux-image-amd64 systemd-sysv udev zstd"

# /vmlinuz is the kernel that was installed last.
MAKE_DISK = """
mkdir /tmp/root
mount --bind / /tmp/root
cd /srv/out
rm -f guest.img
mke2fs -q -t ext4 -d /tmp/root guest.img 4G
cp -L /vmlinuz /initrd.img .
chmod a+rw guest.img vmlinuz initrd.img
"""

WAIT_FOR_UDEV = "udevadm settle; modinfo -n qhca\n"
KERNEL_ARGUMENTS = (
    "root=/dev/vda rw console=ttyS0 quiet panic=-1 no_timer_check "
    "systemd.run=/usr/local/bin/try systemd.run_failure_action=poweroff"
)


@pytest.fixture(scope="module")
def guest(clean_debian):
    plain = clean_debian.after(f"apt-get install --no-install-recommends {PLAIN_SYSTEM}")
    return plain.after(from_manual("install.md", "./guest/"), *packages("guest"))


@pytest.fixture(scope="module")
def upgraded(guest):
    source = f"deb {debian.mirror()} {debian.BACKPORTS} main"
    return guest.after(f"""
        apt-get install rdma-core
        echo {shlex.quote(source)} >>/etc/apt/sources.list
        apt-get update
        {from_manual("install.md", "-t trixie-backports")}""")


def console_of(root, tmp_path):
    """Boots the root with the manual's QEMU command, and tries the card with its commands."""
    script = f"#!/bin/sh -e\n{WAIT_FOR_UDEV}{from_manual('install.md', 'rping -c')}"
    add_script = f"echo {shlex.quote(script)} >/usr/local/bin/try; chmod +x /usr/local/bin/try"
    root.run(add_script + MAKE_DISK, user=0)
    (tmp_path / QEMU_NAME).symlink_to(paths.QEMU)
    qemu = from_manual("install.md", "-qhca -M").strip()
    boot = ["-no-reboot", "-kernel", "vmlinuz", "-initrd", "initrd.img", "-append"]
    succeed(
        ["sh", "-c", f'exec {qemu} "$@" >console', "sh", *boot, KERNEL_ARGUMENTS],
        cwd=root.out,
        env={"PATH": f"{tmp_path}:{os.defpath}"},
        timeout=400,
    )
    return (root.out / "console").read_text(errors="replace")


def test_plain_guest_has_the_card(guest, tmp_path):
    console = console_of(guest, tmp_path)
    assert re.search(r"/6\.12\S+/updates/dkms/qhca\.ko", console), console
    assert "link qhca_0/1 state ACTIVE" in console, console
    assert "ping data: rdma-ping-2" in console, console


def test_dkms_rebuilds_the_module_for_a_newer_kernel(upgraded, tmp_path):
    console = console_of(upgraded, tmp_path)
    assert re.search(r"/7\.\S+/updates/dkms/qhca\.ko", console), console
    assert "link qhca_0/1 state ACTIVE" in console, console
    assert "ping data: rdma-ping-2" in console, console


def test_ordinary_user_makes_packages_of_files_that_root_owns(tmp_path):
    script = """
        umask 077
        DEBEMAIL=user@example.org ./qhca package --no-build guest >&2
        for deb in build/packages/guest/*; do dpkg-deb --contents "$deb"; done"""
    namespace = ["unshare", "--mount", "--map-root-user", "sh", "-ec", AS_USER_IN_A_COPY, "sh"]
    listing = succeed([*namespace, tmp_path, "a space, a: colon", paths.REPO, script]).stdout
    found = {tuple(line.split()[:2]) for line in listing.splitlines()}
    assert found == {("drwxr-xr-x", "root/root"), ("-rw-r--r--", "root/root")}


def test_removal_leaves_nothing(guest):
    script = (
        "apt-get purge qhca-dkms qhca-provider >&2; find /etc /usr /var/lib/dkms -name '*qhca*'"
    )
    assert guest.run(script, user=0).stdout == ""
