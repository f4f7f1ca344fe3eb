# SPDX-License-Identifier: GPL-2.0-or-later
"""The machine type and CPU of every guest, and the choice between KVM and emulation.

QEMU accepts a /dev/kvm on which guests then hang, as happens under some
hypervisors. So KVM is used only once a guest has been seen to boot with it.
"""

import os
import re
import subprocess
from pathlib import Path

from .. import paths
from ..builder import Images
from ..builder.steps import fingerprint
from ..messages import LauncherError, UsageError, say
from ..processes import tied

KVM = Path("/dev/kvm")
CPUINFO = Path("/proc/cpuinfo")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
VERDICT = paths.STAMPS / "kvm"
PROBE_SECONDS = 10.0
FAILED_EARLIER = f"no guest booted with {KVM} when that was tried"
# The features of x86-64-v3 on an old model: QEMU warns that it cannot emulate all of a newer
# one. A guest that resumes from a snapshot needs RDRAND to reseed its random numbers.
EMULATED_CPU = "Westmere,+rdrand,+xsave,+xsaveopt,+avx,+avx2,+bmi1,+bmi2,+f16c,+fma,+abm,+movbe"

# Our init says this when it is given no disks: the guest has reached user space.
PROBE_SIGN = b"qhca init: qhca_disks"


def machine_arguments(accel: str, cpu: str | None = None) -> list[str]:
    cpu = cpu or ("host" if accel == "kvm" else EMULATED_CPU)
    return [
        *("-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"),
        *("-machine", "q35,sata=off,smbus=off,i8042=off,smm=off", "-accel", accel, "-cpu", cpu),
        # ACPI's hot-plug would know only the slots that a snapshot was booted with.
        *("-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"),
    ]


def _probe_seconds() -> float:
    text = os.environ.get("QHCA_ACCEL_SECONDS", "")
    if text and not re.fullmatch("[1-9][0-9]{0,3}", text):
        raise UsageError(f"QHCA_ACCEL_SECONDS must be from 1 to 9999, not {text!r}")
    return float(text or PROBE_SECONDS)


def _boot_obstacle(images: Images) -> str | None:
    seconds = _probe_seconds()
    command = [str(paths.QEMU), *machine_arguments("kvm"), "-m", "256", "-serial", "stdio"]
    command += ["-kernel", str(images.kernel), "-initrd", str(images.initramfs)]
    command += ["-append", "console=ttyS0 quiet panic=-1"]
    try:
        done = subprocess.run(
            tied(command),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"no guest boots with {KVM} within {seconds:g} s"
    if PROBE_SIGN in done.stdout:
        return None
    said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
    return f"no guest boots with {KVM}" + (f" ({said})" if said else "")


def _access_obstacle() -> str | None:
    if not KVM.exists():
        return f"there is no {KVM}: KVM's module is not loaded, or the CPU does not offer it"
    if not os.access(KVM, os.R_OK | os.W_OK):
        return f"you have no permission to open {KVM}: join its group, or open it by a udev rule"
    return None


def _last_verdict() -> bool | None:
    """Whether the last trial boot with KVM worked; None if none ran since the host booted."""
    known = VERDICT.read_text().split() if VERDICT.exists() else []
    is_current = len(known) == 2 and known[0] == fingerprint(BOOT_ID.read_text())
    return known[1] == "yes" if is_current else None


def _probe(images: Images) -> str | None:
    say("trying KVM")
    obstacle = _boot_obstacle(images)
    VERDICT.parent.mkdir(parents=True, exist_ok=True)
    VERDICT.write_text(f"{fingerprint(BOOT_ID.read_text())} {'no' if obstacle else 'yes'}\n")
    return obstacle


def wanted() -> str:
    name = os.environ.get("QHCA_ACCEL", "")
    if name not in ("", "auto", "kvm", "tcg"):
        raise UsageError(f"QHCA_ACCEL must be auto, kvm or tcg, not {name!r}")
    _probe_seconds()
    return name


def _insist_on_kvm(images: Images) -> None:
    # A trial boot that failed is repeated, since the host may only have been busy.
    obstacle = _access_obstacle() or (None if _last_verdict() else _probe(images))
    if obstacle:
        raise LauncherError(f"QHCA_ACCEL is kvm, but {obstacle}")


def _obstacle(images: Images) -> str | None:
    """Why KVM cannot be used. The trial boot runs only once for each boot of the host."""
    if obstacle := _access_obstacle():
        return obstacle
    verdict = _last_verdict()
    if verdict is None:
        return _probe(images)
    return None if verdict else FAILED_EARLIER


def _has_usable_kvm(images: Images) -> bool:
    if re.search(r"\bhypervisor\b", CPUINFO.read_text()) or not KVM.exists():
        return False
    obstacle = _obstacle(images)
    if obstacle and obstacle != FAILED_EARLIER:
        say(f"using emulation, since {obstacle}")
    return not obstacle


def _try_kvm(images: Images) -> str:
    """Tries it inside a virtual machine too, and always says what came of that."""
    obstacle = _obstacle(images)
    say(f"using emulation, since {obstacle}" if obstacle else "using KVM")
    return "tcg" if obstacle else "kvm"


def choose(images: Images) -> str:
    if wanted() == "auto":
        return _try_kvm(images)
    if wanted() == "kvm":
        _insist_on_kvm(images)
    return wanted() or ("kvm" if _has_usable_kvm(images) else "tcg")
