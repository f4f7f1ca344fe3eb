# SPDX-License-Identifier: GPL-2.0-or-later
"""Booting the kernel once, for all later guests to resume from.

Under emulation the kernel's boot is most of a run. The snapshot is of a
machine without PCI devices, so it holds nothing of the card, our driver or
the disks, and changes to those leave it valid. A resumed guest scans the bus.
Guests with --nic mlx5 have a snapshot of their own, with their drivers loaded.
So have guests with shared folders, whose kernel has another setting.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .. import paths
from ..builder import Images, qemu
from ..builder.kernel import Kernel
from ..builder.steps import CommandError, Step, log_of, replacing, stamp_of, step
from ..channels.qmp import Qmp
from ..client.session import runtime_folder
from ..lab.reports import complaint_in
from ..network.wires import escape
from ..options.guest_options import GuestOptions
from ..options.nics import MLX5, SERVER_KINDS
from ..processes import tied
from . import shares
from .qemu_command import bare_machine

FOLDER = paths.GUEST / "snapshots"
READY = b"qhca init: ready for the snapshot"
SECONDS = 240
FOR_SHARES = "-shares"
# This format leaves out the empty pages. Merely to look at one allocates it in shared memory.
SPARSE = "mapped-ram"
# By scripts/guest/init_snapshot.c
NEEDED_OPTIONS = ("CONFIG_X86_IOPL_IOPERM", "CONFIG_RTC_DRV_CMOS", "CONFIG_RTC_INTF_DEV")


def _wait_until(condition: Callable[[], bool], process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + SECONDS
    while not condition():
        if process.poll() is not None or time.monotonic() > deadline:
            raise CommandError
        time.sleep(0.02)


def _save(monitor: Path, process: subprocess.Popen[bytes], file: Path) -> None:
    with Qmp(monitor) as qmp, replacing(file) as new:
        qmp.execute("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        qmp.execute("migrate", uri=f"file:{new}")
        _wait_until(lambda: str(qmp.execute("query-migrate")["status"]) == "completed", process)


def _boot_and_save(running: Step, command: list[str], file: Path) -> None:
    with (
        tempfile.TemporaryDirectory(dir=runtime_folder().parent) as folder,
        running.log.open("ab") as log,
    ):
        monitor = Path(folder, "qmp")
        channels = ["-serial", "stdio", "-qmp", f"unix:{escape(monitor)},server=on,wait=off"]
        process = subprocess.Popen(
            tied(command + channels), stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            _wait_until(lambda: READY in running.log.read_bytes(), process)
            _save(monitor, process, file)
        finally:
            process.kill()
            process.wait()


def _format_of(file: Path) -> list[str]:
    return ["-global", f"migration.{SPARSE}=on"] if file.name.endswith(FOR_SHARES) else []


def resume_arguments(file: Path) -> list[str]:
    # QEMU would take this for a migration, and announce the guest on the wire.
    silent = ["-global", "migration.announce-rounds=0"]
    return ["-incoming", f"file:{file}", *silent, *_format_of(file)]


def finish_resuming(file: Path | None, monitor: Path) -> None:
    """Left on, the snapshot's format would forbid a migration through a socket."""
    if file and _format_of(file):
        with Qmp(monitor) as qmp:
            off = {"capability": SPARSE, "state": False}
            qmp.execute("migrate-set-capabilities", capabilities=[off])


def _suits(kernel: Kernel) -> bool:
    """Of the other kernels, only those with checks boot slowly enough to be worth the disk."""
    return not kernel.choice or (kernel.is_checked and all(map(kernel.has, NEEDED_OPTIONS)))


def take(options: GuestOptions, images: Images, accel: str, nic: str) -> Path | None:
    """The snapshot for the guests with this kind of NIC, or None if they must boot themselves."""
    # These options change what a kernel learns only at boot, or (--gdb) must see the boot.
    special = options.iommu or options.qemu_arg or options.append or options.gdb
    if special or not _suits(options.chosen_kernel) or options.cpu or options.image:
        return None
    # A snapshot fits only the QEMU that took it, so Debian's QEMU (for vfio-user) boots.
    if options.cold_boot or accel != "tcg" or nic in SERVER_KINDS:
        return None
    name = f"{options.cpus}-cpus-{options.memory}-mib"
    if options.kernel:
        name += f"-{options.chosen_kernel.name}"
    if nic == MLX5 and not options.chosen_kernel.own_tree:
        name += "-mlx5"
        images = replace(images, initramfs=images.mlx5_initramfs)
    if shares.are_possible(options):
        name += FOR_SHARES
    file, log = FOLDER / name, log_of(f"snapshot-{name}")
    command = bare_machine(options, images, accel, "qhca_snapshot=1") + _format_of(file)
    settings = [word for word in command if not word.startswith(str(paths.REPO))]
    # A checkout goes by QEMU's configuration, so that editing the card keeps the snapshot.
    machine = [paths.QEMU_PREFIX] if paths.INSTALLED else [stamp_of("qemu-configure"), qemu.DEVICES]
    step(
        f"snapshot-{name}",
        "booting the kernel once, for later guests to resume",
        lambda running: _boot_and_save(running, command, file),
        inputs=[settings, images.kernel, images.initramfs, *machine, paths.FIRMWARE],
        outputs=[file, log] if options.kernel else [file],
    )
    # A report of the boot would be on no resumed guest's console.
    if options.kernel and complaint_in(log.read_text(errors="replace")):
        return None
    return file
