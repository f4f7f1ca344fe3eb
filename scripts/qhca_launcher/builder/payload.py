# SPDX-License-Identifier: GPL-2.0-or-later
"""The small disk with all that this project adds to a guest, and the initramfs."""

import shutil
import stat
from pathlib import Path

from .. import paths
from . import disks, driver
from .kernel import Kernel
from .steps import Step, fresh_folder, replacing, stamp_of, step

FILES = paths.SCRIPTS / "guest/files"
TOOLS = paths.GUEST_OUT / "tools"
PROVIDER_FOLDER = "usr/lib/x86_64-linux-gnu/libibverbs"
RDMA_CORE_FOLDER = "usr/share/rdma-core"

# What init needs in order to mount the root. EROFS finds crc32c by name, not by symbol.
BOOT_MODULES = ("virtio_pci", "virtio_console", "virtio_blk", "crc32c_generic", "erofs", "overlay")


def disk(kernel: Kernel) -> Path:
    return kernel.folder / "payload.img"


def initramfs(kernel: Kernel) -> Path:
    return kernel.folder / "initramfs"


def _install(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755)


def _add_test_programs(root: Path) -> None:
    for source in driver.PROGRAMS.glob("*.*"):
        name = f"qhca-{source.stem}"
        program = paths.GUEST_OUT / "programs" / name if source.suffix == ".c" else source
        if source.suffix in (".c", ".py", ".sh") and program.exists():
            _install(program, root / "usr/local/bin" / name)


def _add_module(running: Step, kernel: Kernel, root: Path) -> Path:
    """Adds qhca.ko, and an index of all modules, whose path is returned."""
    modules = root / "usr/lib/modules" / kernel.release
    (modules / "updates").mkdir(parents=True)
    if driver.module_file(kernel).exists():  # EARLY
        running.run(
            [
                "strip",
                "--strip-debug",
                "-o",
                modules / "updates/qhca.ko",
                driver.module_file(kernel),
            ]
        )
    links = [modules / entry.name for entry in kernel.modules.iterdir()]
    for link in links:
        link.symlink_to(kernel.modules / link.name)
    running.run(["depmod", "--basedir", root / "usr", kernel.release])
    for link in links:
        link.unlink()
    return modules / "modules.dep"


def _boot_modules(index: Path) -> list[str]:
    """The files of those BOOT_MODULES that are not built in, each after its dependencies."""
    needs = {}
    for line in index.read_text().splitlines():
        file, _, dependencies = line.partition(":")
        needs[Path(file).stem.replace("-", "_")] = [*reversed(dependencies.split()), file]
    return list(dict.fromkeys(file for name in BOOT_MODULES for file in needs.get(name, [])))


def _cpio_entry(name: str, mode: int, content: bytes = b"") -> bytes:
    def padded(data: bytes) -> bytes:
        return data + bytes(-len(data) % 4)

    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = "070701" + "".join(f"{field:08x}" for field in fields)
    return padded(f"{header}{name}\0".encode()) + padded(content)


def _write_initramfs(kernel: Kernel, index: Path) -> None:
    program = stat.S_IFREG | 0o755
    entries = [
        _cpio_entry("init", program, (TOOLS / "init").read_bytes()),
        _cpio_entry("modules", stat.S_IFDIR | 0o755),
    ]
    for number, file in enumerate(_boot_modules(index)):
        name = f"modules/{number:02}-{Path(file).name}"
        entries.append(_cpio_entry(name, program, (kernel.modules / file).read_bytes()))
    with replacing(initramfs(kernel)) as new:
        new.write_bytes(b"".join([*entries, _cpio_entry("TRAILER!!!", 0)]))


def _assemble(running: Step, kernel: Kernel) -> None:
    root = fresh_folder(kernel.folder / "payload")
    shutil.copytree(FILES, root, dirs_exist_ok=True)
    shutil.copytree(paths.RDMA_CORE / "tests", root / RDMA_CORE_FOLDER / "tests")
    _install(TOOLS / "qhca-agent", root / "usr/lib/qhca/qhca-agent")
    _install(TOOLS / "qhca-barrier", root / "usr/bin/qhca-barrier")
    for provider in paths.GUEST_OUT.glob("provider/*.so"):
        _install(provider, root / PROVIDER_FOLDER / provider.name)
    _add_test_programs(root)
    _write_initramfs(kernel, _add_module(running, kernel, root))
    disks.pack(running, root, disk(kernel))


def build(kernel: Kernel) -> None:
    earlier = (*driver.STEPS, f"module-{kernel.name}", kernel.stamp.name)
    step(
        f"payload-{kernel.name}",
        "packing the driver for the guests",
        lambda running: _assemble(running, kernel),
        inputs=[BOOT_MODULES, FILES, *map(stamp_of, earlier)],
        outputs=[disk(kernel), initramfs(kernel)],
    )
