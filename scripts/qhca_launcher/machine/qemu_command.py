# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest's QEMU command line."""

from .. import paths
from ..builder import Images, vfio_user
from ..network.wires import Wire, escape, mac_of
from ..options.guest_options import MLX5, GuestOptions
from . import accel, tracing, vfio_user_server
from .plan import Plan

KERNEL_ARGUMENTS = (
    "console=ttyS0 loglevel=5",
    # An oops ends QEMU, and so the run.
    "oops=panic panic=-1",
    # The host may leave a guest without a CPU for a long time.
    "no_timer_check tsc=reliable nowatchdog rcupdate.rcu_cpu_stall_suppress=1",
    # These save seconds under emulation.
    "mitigations=off nokaslr cryptomgr.notests audit=0 init_on_alloc=0 rcupdate.rcu_expedited=1",
)
NIC_SLOT = "pcie-root-port,id=nic-slot,chassis=1"


def kernel_command_line(options: GuestOptions, init: str) -> str:
    iommu = ["intel_iommu=on iommu.strict=1"] if options.iommu else []
    return " ".join([*KERNEL_ARGUMENTS, init, *iommu, *options.append])


def bare_machine(
    options: GuestOptions, images: Images, accelerator: str, init: str, stock: bool = False
) -> list[str]:
    """QEMU with a kernel, but no PCI devices.

    init is a setting for scripts/guest/init.c. stock chooses Debian's QEMU, for vfio-user.
    """
    words = vfio_user.qemu_words() if stock else [str(paths.QEMU)]
    words += accel.machine_arguments(accelerator)
    words += ["-smp", str(options.cpus), "-m", f"{options.memory}M"]
    if stock:
        # qhca-server maps the guest's memory.
        words += ["-object", f"memory-backend-memfd,id=ram,share=on,size={options.memory}M"]
        words += ["-machine", "memory-backend=ram"]
    if options.iommu:
        # In caching mode the guest announces each mapping, which QEMU passes on to the server.
        words += ["-device", f"intel-iommu,intremap=off{',caching-mode=on' if stock else ''}"]
    words += ["-kernel", str(images.kernel), "-initrd", str(images.initramfs)]
    return [*words, "-append", kernel_command_line(options, init)]


def _disks(images: Images) -> list[str]:
    words = []
    for number, disk in enumerate(images.disks):
        node = f"disk{number}"
        words += ["-blockdev", f"file,node-name={node},read-only=on,filename={escape(disk)}"]
        words += ["-device", f"virtio-blk-pci,drive={node},num-queues=1"]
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


def nic_device(options: GuestOptions, rank: int) -> str:
    common = f"id=nic,bus=nic-slot,netdev=wire,mac={mac_of(options, rank)}"
    if options.nic_of(rank) == "rxe":
        return f"virtio-net-pci,{common},romfile="
    return card_device(options, rank, common)


def _port(options: GuestOptions, rank: int, wire: Wire) -> list[str]:
    words = wire.arguments()
    words += ["-device", NIC_SLOT, "-device", nic_device(options, rank)]
    if options.pcap and rank == 0:
        words += ["-object", f"filter-dump,id=pcap,netdev=wire,file={escape(options.pcap)}"]
    return words


def _server_port(plan: Plan, rank: int) -> list[str]:
    return ["-device", NIC_SLOT, "-device", vfio_user_server.device(plan.session, rank)]


def qemu_command(plan: Plan, rank: int, wire: Wire, agent_fd: int) -> list[str]:
    options = plan.options
    stock = options.has_server(rank)
    init = f"qhca_disks={len(plan.images.disks)}"
    words = bare_machine(options, plan.images, plan.accel, init, stock)
    words += ["-name", f"guest{rank},debug-threads=on"]
    words += _disks(plan.images) + _channels(plan, rank, agent_fd)
    words += _server_port(plan, rank) if stock else _port(options, rank, wire)
    if options.share:
        folder = f"path={escape(options.share)},security_model=none,multidevs=remap"
        words += ["-fsdev", f"local,id=share,{folder}"]
        words += ["-device", "virtio-9p-pci,fsdev=share,mount_tag=share"]
    if options.gdb and rank == 0:
        stub = escape(plan.session.gdb_socket)
        words += ["-chardev", f"socket,id=gdb,server=on,wait=off,path={stub}"]
        words += ["-gdb", "chardev:gdb", "-S"]
    return words + tracing.arguments(plan, rank) + list(options.qemu_arg)
