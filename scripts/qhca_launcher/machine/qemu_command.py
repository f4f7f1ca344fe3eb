# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest's QEMU command line."""

from collections.abc import Sequence
from pathlib import Path

from .. import paths
from ..builder import Images, vfio_user
from ..network.wires import VIRTIO_NIC, Wire, escape, mac_of
from ..options.guest_options import GuestOptions
from ..options.nics import MLX5, RXE, numbered
from . import accel, cloud_image, shares, slirp, tracing, vfio_user_server
from .plan import Plan

KERNEL_ARGUMENTS = (
    "console=ttyS0 loglevel=5",
    # An oops ends QEMU, and so the run.
    "oops=panic panic=-1",
    # The host may leave a guest without a CPU for a long time.
    "no_timer_check tsc=reliable nowatchdog rcupdate.rcu_cpu_stall_suppress=1",
    # These save seconds under emulation.
    "mitigations=off nokaslr cryptomgr.notests audit=0 rcupdate.rcu_expedited=1",
)
# By this serial number, the guest's init and qhca-root tell the disk of --root from ours.
ROOT_SERIAL = "qhca-root"


def kernel_command_line(options: GuestOptions, init: str) -> str:
    iommu = ["intel_iommu=on iommu.strict=1"] if options.iommu else []
    return " ".join(
        [*KERNEL_ARGUMENTS, shares.kernel_argument(options), init, *iommu, *options.append]
    )


def _machine(options: GuestOptions, accelerator: str, stock: bool, is_shared: bool) -> list[str]:
    """stock chooses Debian's QEMU, for vfio-user. is_shared lets other processes map the memory."""
    words = vfio_user.qemu_words() if stock else [str(paths.QEMU)]
    words += accel.machine_arguments(accelerator, options.cpu)
    words += ["-smp", str(options.cpus), "-m", f"{options.memory}M"]
    if is_shared:
        # Under the name of the machine's own memory, so that the same snapshot fits.
        words += ["-object", f"memory-backend-memfd,id=pc.ram,share=on,size={options.memory}M"]
        words += ["-machine", "memory-backend=pc.ram"]
    if options.iommu:
        # In caching mode the guest announces each mapping, which QEMU passes on to the server.
        words += ["-device", f"intel-iommu,intremap=off{',caching-mode=on' if stock else ''}"]
    return words


def _kernel(options: GuestOptions, images: Images, init: str) -> list[str]:
    words = ["-kernel", str(images.kernel), "-initrd", str(images.initramfs)]
    return [*words, "-append", kernel_command_line(options, init)]


def bare_machine(options: GuestOptions, images: Images, accelerator: str, init: str) -> list[str]:
    """QEMU with a kernel, but no PCI devices. init is a setting for scripts/guest/init.c."""
    machine = _machine(options, accelerator, stock=False, is_shared=False)
    return machine + _kernel(options, images, init)


def _disk(node: str, file: Path, *settings: str) -> list[str]:
    return [
        *("-blockdev", f"file,node-name={node},read-only=on,filename={escape(file)}"),
        *("-device", ",".join([f"virtio-blk-pci,drive={node},num-queues=1", *settings])),
    ]


def _own_system(plan: Plan) -> list[str]:
    words = _kernel(plan.options, plan.images, f"qhca_disks={len(plan.images.disks)}")
    for number, disk in enumerate(plan.images.disks):
        words += _disk(f"disk{number}", disk)
    if plan.root and plan.root.disk:
        words += _disk("root", plan.root.disk, f"serial={ROOT_SERIAL}")
    return words


def _channels(plan: Plan, rank: int, agent_fd: int) -> list[str]:
    console = escape(plan.session.console_log(rank))
    monitor = escape(plan.session.qmp_socket(rank))
    return [
        *("-chardev", f"file,id=console,append=on,path={console}", "-serial", "chardev:console"),
        *("-chardev", f"socket,id=qmp,server=on,wait=off,path={monitor}"),
        *("-qmp", "chardev:qmp"),
        *("-chardev", f"socket,id=agent,fd={agent_fd}"),
        *("-device", "virtio-serial-pci,max_ports=2"),
        *("-device", "virtserialport,chardev=agent,nr=1"),
    ]


def card_device(options: GuestOptions, rank: int, place: str) -> str:
    settings = options.properties
    # Of a property that is given twice, QEMU keeps only the last.
    if faults := options.faults_of(rank):
        settings.append(f"fault={';'.join(faults)}")
    device = "qhca-mlx5" if options.nic_of(rank) == MLX5 else "qhca"
    return ",".join([device, place, *map(escape, settings)])


def nic_device(options: GuestOptions, rank: int, card: int = 0) -> str:
    nic, slot, wire = (numbered(name, card) for name in ("nic", "nic-slot", "wire"))
    common = f"id={nic},bus={slot},netdev={wire},mac={mac_of(options, rank, card)}"
    if options.nic_of(rank) == RXE:
        return f"{VIRTIO_NIC},{common}"
    return card_device(options, rank, common)


def _port(plan: Plan, rank: int, card: int, wire: Wire) -> list[str]:
    options = plan.options
    slot = ["-device", f"pcie-root-port,id={numbered('nic-slot', card)},chassis={card + 1}"]
    if options.has_server(rank):
        return [*slot, "-device", vfio_user_server.device(plan.session, rank, card)]
    words = [*wire.arguments(card), *slot, "-device", nic_device(options, rank, card)]
    if options.pcap and rank == 0 and card == 0:
        words += ["-object", f"filter-dump,id=pcap,netdev=wire,file={escape(options.pcap)}"]
    return words


def qemu_command(
    plan: Plan, rank: int, wires: Sequence[Wire], agent_fd: int, folders: Sequence[str]
) -> list[str]:
    """folders are the arguments of shares.Servers."""
    options = plan.options
    stock = options.has_server(rank)
    words = _machine(options, plan.accel, stock, stock or shares.need_shared_memory(plan))
    words += ["-name", f"guest{rank},debug-threads=on"]
    words += cloud_image.arguments(plan, rank) if options.image else _own_system(plan)
    words += _channels(plan, rank, agent_fd)
    for card, wire in enumerate(wires):
        words += _port(plan, rank, card, wire)
    words += folders
    if options.internet:
        words += slirp.arguments(plan, rank)
    if options.gdb and rank == 0:
        stub = escape(plan.session.gdb_socket)
        words += ["-chardev", f"socket,id=gdb,server=on,wait=off,path={stub}"]
        words += ["-gdb", "chardev:gdb", "-S"]
    return words + tracing.arguments(plan, rank) + list(options.qemu_arg)
