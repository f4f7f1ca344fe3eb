# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing between KVM and emulation.

QEMU accepts a /dev/kvm on which guests then hang, as happens under some
hypervisors. So KVM is used only once a guest has been seen to boot with it.
"""

import os
import re
import subprocess
from pathlib import Path

from . import paths
from .builder import Images
from .builder.steps import fingerprint
from .messages import LauncherError, UsageError, say
from .processes import tied

KVM = Path("/dev/kvm")
CPUINFO = Path("/proc/cpuinfo")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
VERDICT = paths.STAMPS / "kvm"
PROBE_SECONDS = 10.0

# Our init says this when it is given no disks: the guest has reached user space.
PROBE_SIGN = b"qhca init: qhca_disks"


def machine_arguments(accel: str) -> list[str]:
    # A resumed guest reseeds its random numbers from RDRAND.
    cpu = "host" if accel == "kvm" else "Westmere,+rdrand"
    return [
        *("-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"),
        *("-machine", "q35,sata=off,smbus=off,i8042=off,smm=off", "-accel", accel, "-cpu", cpu),
        # ACPI's hot-plug would know only the slots that a snapshot was booted with.
        *("-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"),
    ]


def _boots_with_kvm(images: Images) -> bool:
    command = [str(paths.QEMU), *machine_arguments("kvm"), "-m", "256", "-serial", "stdio"]
    command += ["-kernel", str(images.kernel), "-initrd", str(images.initramfs)]
    command += ["-append", "console=ttyS0 quiet panic=-1"]
    try:
        done = subprocess.run(
            tied(command),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False
    return PROBE_SIGN in done.stdout


def _kvm_works(images: Images) -> bool:
    """The probe's verdict, which stands until the host reboots."""
    if not os.access(KVM, os.R_OK | os.W_OK):
        return False
    key = fingerprint(BOOT_ID.read_text())
    known = VERDICT.read_text().split() if VERDICT.exists() else []
    if len(known) == 2 and known[0] == key:
        return known[1] == "yes"
    say("trying KVM")
    works = _boots_with_kvm(images)
    VERDICT.parent.mkdir(parents=True, exist_ok=True)
    VERDICT.write_text(f"{key} {'yes' if works else 'no'}\n")
    return works


def choose(images: Images) -> str:
    wanted = os.environ.get("QHCA_ACCEL", "")
    if wanted not in ("", "kvm", "tcg"):
        raise UsageError(f"QHCA_ACCEL must be kvm or tcg, not {wanted!r}")
    if wanted == "tcg" or (not wanted and re.search(r"\bhypervisor\b", CPUINFO.read_text())):
        return "tcg"
    if _kvm_works(images):
        return "kvm"
    if wanted:
        raise LauncherError(f"QHCA_ACCEL is kvm, but no guest boots with {KVM}")
    return "tcg"
