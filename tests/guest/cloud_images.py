# SPDX-License-Identifier: GPL-2.0-or-later
"""Disks like Debian's "genericcloud" images, with rdma-core and with nothing of qhca's in them.

Each takes minutes to make, needs root, and is then kept in build/cloud-images.
"""

import os
import struct
from dataclasses import dataclass

from qhca_launcher import paths
from qhca_launcher.builder import debian, host, root, sandbox
from qhca_launcher.builder.steps import fresh_folder, replacing, step

FOLDER = paths.BUILD / "cloud-images"
HOST_PACKAGES = ("e2fsprogs", "fdisk", "mmdebstrap", "qemu-utils")

PACKAGES = (
    *("linux-image-cloud-amd64", "initramfs-tools", "zstd", "grub-pc-bin", "grub2-common"),
    *("systemd-sysv", "udev", "dbus", "libpam-systemd", "e2fsprogs", "fdisk", "iproute2"),
    *("cloud-init", "cloud-guest-utils", "openssh-server", "sudo", "ca-certificates"),
    *("rdma-core", "ibverbs-providers", "ibverbs-utils", "rdmacm-utils", "nvme-cli"),
)
IFUPDOWN = ("ifupdown", "isc-dhcp-client")
NETPLAN = ("netplan.io", "systemd-resolved")

SECTOR = 512
DISK_BYTES = 2 << 30
GRUB_SECTOR = 2048
ROOT_SECTOR = 8192
ROOT_OFFSET = ROOT_SECTOR * SECTOR
ROOT_SECTORS = DISK_BYTES // SECTOR - ROOT_SECTOR - 2048
ROOT_UUID = "7c1d5a52-3f0e-4b7a-9d41-5a0c2e6b8f13"
# The root is the first partition by number, and the last on the disk, so that it can grow.
PARTITIONS = f"""label: gpt
disk14: start={GRUB_SECTOR}, size={ROOT_SECTOR - GRUB_SECTOR}, type="BIOS boot"
disk1: start={ROOT_SECTOR}, size={ROOT_SECTORS}, type="Linux root (x86-64)", uuid={ROOT_UUID}
"""
# Debian 11's GRUB and e2fsck do not know these.
EXT4_FEATURES = "^orphan_file,^metadata_csum_seed"

# Where GRUB's boot sector names the first sector of its core, and that one names the second.
CORE_POINTER = 0x5C
REST_POINTER = 0x1F4
BOOT_CODE_BYTES = 440

CONFIGURE = f"""
cp -r /usr/lib/grub/i386-pc /boot/grub/
grub-mkimage -O i386-pc -o /boot/grub/i386-pc/core.img -p '(,gpt1)/boot/grub' biosdisk part_gpt ext2
cat >/boot/grub/grub.cfg <<END
loadfont /usr/share/grub/unicode.pf2
insmod all_video
insmod gfxterm
serial --speed=115200
terminal_output gfxterm serial
set timeout=0
menuentry Debian {{
    linux $(echo /boot/vmlinuz-*) root=PARTUUID={ROOT_UUID} ro console=tty0 console=ttyS0,115200
    initrd $(echo /boot/initrd.img-*)
}}
END
echo 'PARTUUID={ROOT_UUID} / ext4 rw,discard,errors=remount-ro 0 1' >/etc/fstab
echo localhost >/etc/hostname
printf '127.0.0.1 localhost\\n::1 localhost\\n' >/etc/hosts
rm -f /etc/ssh/ssh_host_*
[ -L /etc/resolv.conf ] || : >/etc/resolv.conf
if [ -d /etc/netplan ]; then
    (umask 077; cat >/etc/netplan/90-default.yaml) <<END
network:
  version: 2
  ethernets:
    all-en: {{match: {{name: "en*"}}, dhcp4: true}}
    all-eth: {{match: {{name: "eth*"}}, dhcp4: true}}
END
    systemctl enable systemd-networkd
fi
"""


@dataclass(frozen=True)
class CloudImage:
    suite: str
    format: str
    packages: tuple[str, ...]

    @property
    def file(self):
        return FOLDER / f"debian-{self.suite}.{self.format}"

    def build(self):
        """Returns the file."""

        def make(running):
            host.install(HOST_PACKAGES)
            _make(running, self)

        step(
            f"cloud-image-{self.suite}",
            f"making a cloud image of Debian {self.suite}",
            make,
            inputs=[PACKAGES, self.packages, PARTITIONS, EXT4_FEATURES, CONFIGURE],
            outputs=[self.file],
        )
        return self.file


DEBIAN_11 = CloudImage("bullseye", "raw", (*IFUPDOWN, "cloud-initramfs-growroot"))
DEBIAN_12 = CloudImage("bookworm", "qcow2", NETPLAN)
FORKY = CloudImage("forky", "qcow2", NETPLAN)


def _bootstrap_command(image, tree):
    return [
        *("mmdebstrap", "--mode=root", "--variant=minbase", "--architectures=amd64"),
        f"--keyring={debian.KEYRING}",
        f"--include={','.join(PACKAGES + image.packages)}",
        *(f"--aptopt={setting}" for setting in debian.inherited_settings()),
        *(f"--dpkgopt={option}" for option in root.DPKG_OPTIONS),
        '--customize-hook=mkdir -p "$1/boot/grub" "$1/etc/cloud"',
        f'--customize-hook=chroot "$1" sh -e <{tree.parent}/configure',
        *(image.suite, tree, f"deb {debian.mirror()} {image.suite} main"),
    ]


def _install_grub(disk, grub):
    """Does what grub-install would, which needs the disk to be a block device."""
    boot = bytearray((grub / "boot.img").read_bytes()[:BOOT_CODE_BYTES])
    core = bytearray((grub / "core.img").read_bytes())
    struct.pack_into("<Q", boot, CORE_POINTER, GRUB_SECTOR)
    struct.pack_into("<Q", core, REST_POINTER, GRUB_SECTOR + 1)
    with disk.open("r+b") as file:
        file.write(boot)
        file.seek(GRUB_SECTOR * SECTOR)
        file.write(core)


def _make(running, image):
    sudo = host.as_root("make a cloud image")
    work = FOLDER / image.suite
    tree, disk = work / "tree", work / "disk"

    def as_root(*command):
        running.run([*sudo, *sandbox.on_host_for_root(*command)])

    as_root("rm", "-rf", "--one-file-system", sandbox.inside(work))
    fresh_folder(work)
    (work / "configure").write_text(CONFIGURE)
    disk.touch()
    os.truncate(disk, DISK_BYTES)
    running.run(["sh", "-c", 'echo "$0" | /sbin/sfdisk disk', PARTITIONS], cwd=work)
    as_root(*_bootstrap_command(image, sandbox.inside(tree)))
    as_root(
        *("mkfs.ext4", "-F", "-O", EXT4_FEATURES, "-E", f"offset={ROOT_OFFSET},nodiscard"),
        *("-d", sandbox.inside(tree), sandbox.inside(disk), f"{ROOT_SECTORS // 2}k"),
    )
    _install_grub(disk, tree / "boot/grub/i386-pc")
    with replacing(image.file) as new:
        running.run(["qemu-img", "convert", "-f", "raw", "-O", image.format, disk, new])
    as_root("rm", "-rf", "--one-file-system", sandbox.inside(work))
