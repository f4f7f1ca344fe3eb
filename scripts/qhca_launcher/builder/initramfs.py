# SPDX-License-Identifier: GPL-2.0-or-later
"""The initramfs: our init, and the modules that it loads."""

import stat
from collections.abc import Sequence
from pathlib import Path

from .. import paths
from .disks import for_mlx5
from .kernel import Kernel
from .steps import Step, replacing, step

INIT = paths.GUEST_OUT / "tools/init"

# For the root file system. EROFS finds crc32c by name, not by symbol.
ROOT_MODULES = ("virtio_pci", "virtio_console", "virtio_blk", "crc32c_generic", "erofs", "overlay")
# Every guest needs these later. Loaded this early, they are already in the snapshot.
MODULES = (*ROOT_MODULES, "ib_uverbs", "ib_umad", "rdma_ucm", "macsec")
# Under emulation, loading these takes nearly as long as all the rest of a resumed guest's start.
MLX5_MODULES = (*MODULES, "mlx5_core", "mlx5_ib")


def path(kernel: Kernel) -> Path:
    return kernel.folder / "initramfs"


def _module_files(kernel: Kernel, modules: Sequence[str]) -> list[str]:
    """The files of those modules that are not built in, each after its dependencies."""
    needs = {}
    for line in (kernel.modules / "modules.dep").read_text().splitlines():
        file, _, dependencies = line.partition(":")
        needs[Path(file).stem.replace("-", "_")] = [*reversed(dependencies.split()), file]
    return list(dict.fromkeys(file for name in modules for file in needs.get(name, [])))


def _cpio_entry(name: str, mode: int, content: bytes = b"") -> bytes:
    def padded(data: bytes) -> bytes:
        return data + bytes(-len(data) % 4)

    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = "070701" + "".join(f"{field:08x}" for field in fields)
    return padded(f"{header}{name}\0".encode()) + padded(content)


def _write(kernel: Kernel, modules: Sequence[str], target: Path) -> None:
    program = stat.S_IFREG | 0o755
    entries = [
        _cpio_entry("init", program, INIT.read_bytes()),
        _cpio_entry("modules", stat.S_IFDIR | 0o755),
    ]
    for number, file in enumerate(_module_files(kernel, modules)):
        name = f"modules/{number:02}-{Path(file).name}"
        entries.append(_cpio_entry(name, program, (kernel.modules / file).read_bytes()))
    content = b"".join([*entries, _cpio_entry("TRAILER!!!", 0)])
    # A new file would mean a new snapshot.
    if not target.exists() or target.read_bytes() != content:
        with replacing(target) as new:
            new.write_bytes(content)


def build(kernel: Kernel) -> None:
    contents: dict[Path, Sequence[str]] = {
        path(kernel): MODULES,
        for_mlx5(path(kernel)): MLX5_MODULES,
    }
    if kernel.own_tree and kernel.is_checked:
        # Its owner is changing the drivers, so the snapshot must not hold them.
        contents = dict.fromkeys(contents, ROOT_MODULES)

    def write(_running: Step) -> None:
        for target, modules in contents.items():
            _write(kernel, modules, target)

    step(
        f"initramfs-{kernel.name}",
        "packing the initramfs",
        write,
        inputs=[*contents.values(), INIT, kernel.stamp],
        outputs=list(contents),
    )
