# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests' kernel: one of Debian's, or a build tree's, made ready to boot quickly."""

import lzma
import os
import re
import shutil
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import paths
from ..messages import say
from . import debian, disks
from .steps import Step, fingerprint, fresh_folder, replacing, stamp_of, step

# The names that --kernel has for Debian's kernels. A user's own tree has an absolute path.
BACKPORTS = Path("backports")
BOOKWORM = Path("bookworm")
SUITES = {None: debian.SUITE, BACKPORTS: debian.BACKPORTS, BOOKWORM: "bookworm"}
DEBUG = Path("debug")
DEBUG_TREE = paths.KERNEL / "debug/linux"
# kernel-debug.config has this setting, which does nothing else to a kernel.
CHECKED_MARK = ("CONFIG_BUILD_SALT", '"qhca-checked"')

WANTED_CONFIG = paths.SCRIPTS / "guest/kernel.config"
MLX5_CONFIG = paths.SCRIPTS / "guest/kernel-mlx5.config"
CHECKS_CONFIG = paths.SCRIPTS / "guest/kernel-debug.config"
MODULE_LISTS = ("modules.builtin", "modules.builtin.modinfo", "modules.order")
OWN_FILES = ("arch/x86/boot/bzImage", "Module.symvers", ".config", *MODULE_LISTS)

# Most of Debian's modules drive hardware that our QEMU does not have.
USEFUL_MODULE = re.compile(
    r"kernel/(arch|block|crypto|fs|lib|mm|net|virt)/"
    r"|kernel/drivers/(block|dax|infiniband/(core|sw|ulp)|md|nvme|target|uio|vfio|vhost|virtio)/"
    r"|kernel/drivers/net/((bonding|ipvlan|team|vxlan|wireguard)/|[^/]+$)"
    r"|kernel/drivers/(infiniband/hw|net/ethernet/mellanox)/mlx5/"
    r"|kernel/drivers/scsi/(scsi_|sd_mod|sg\.|libiscsi|iscsi_|virtio_)"
    r"|kernel/drivers/(pci/pci-stub|char/(hw_random/)?virtio)"
    r"|kernel/drivers/crypto/ccp/ccp\."  # kvm-amd needs it
)
XZ_MAGIC = b"\xfd7zXZ\0"
DEPENDS = re.compile(rb"depends=([\w,-]+)\0")


def settings_of(config: Path) -> dict[str, str]:
    text = config.read_text(errors="replace")
    return dict(re.findall(r"^(CONFIG_\w+)=(.*)$", text, re.MULTILINE))


@dataclass(frozen=True)
class Kernel:
    """One kernel, and the folder for everything that depends on it."""

    choice: Path | None = None  # as --kernel gives it
    with_module: bool = True  # is qhca.ko built for it?

    @property
    def tree(self) -> Path | None:
        """The folder that it was built in; None for a kernel of Debian's."""
        return DEBUG_TREE if self.choice == DEBUG else self.own_tree

    @property
    def own_tree(self) -> Path | None:
        """The same, if it is the user who builds it."""
        return None if self.choice in (*SUITES, DEBUG) else self.choice

    def _setting(self, option: str) -> str | None:
        return settings_of(self.tree / ".config").get(option) if self.tree else None

    def has(self, option: str) -> bool:
        """False for Debian's kernels, which have none of the options that we ask about."""
        return self._setting(option) == "y"

    @property
    def is_checked(self) -> bool:
        """Do its reports fail a run?"""
        return self._setting(CHECKED_MARK[0]) == CHECKED_MARK[1]

    @property
    def suite(self) -> str:
        return SUITES.get(self.choice, debian.SUITE)

    @property
    def name(self) -> str:
        if self.own_tree:
            return f"own-{fingerprint(str(self.own_tree))}"
        return str(self.choice or "stock")

    @property
    def packages(self) -> Path:
        """Where a Debian kernel's packages are unpacked."""
        return self.folder / "tree" if self.choice else paths.KERNEL_TREE

    @property
    def folder(self) -> Path:
        return paths.KERNEL / self.name

    @property
    def image(self) -> Path:
        return self.folder / "kernel"

    @property
    def modules_disk(self) -> Path:
        return self.folder / "modules.img"

    @property
    def release(self) -> str:
        return (self.folder / "release").read_text()

    @property
    def modules_root(self) -> Path:
        return self.folder / "modules"

    @property
    def modules(self) -> Path:
        return self.modules_root / "usr/lib/modules" / self.release

    @property
    def stamp(self) -> Path:
        return stamp_of(f"kernel-{self.name}")


def _fetch(kernel: Kernel) -> Path:
    """Downloads and unpacks a Debian kernel's packages, and returns that step's stamp."""
    name = f"kernel-packages-{kernel.name}" if kernel.choice else "kernel-packages"

    def unpack(running: Step) -> None:
        packages = debian.kernel_packages(running, kernel.suite)
        debian.unpack(running, packages, kernel.packages, kernel.suite)

    step(name, f"fetching the kernel of {kernel.suite}", unpack, outputs=[kernel.packages])
    return stamp_of(name)


def _start_modules(kernel: Kernel, release: str, lists: Path) -> None:
    kernel.folder.mkdir(parents=True, exist_ok=True)
    (kernel.folder / "release").write_text(release)
    if not kernel.modules.exists():
        fresh_folder(kernel.modules_root)
    (kernel.modules / "kernel").mkdir(parents=True, exist_ok=True)
    for name in MODULE_LISTS:
        shutil.copy(lists / name, kernel.modules)


def _add_module(kernel: Kernel, name: Path, content: bytes) -> None:
    target = kernel.modules / name
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)


def _decompress_image(running: Step, bzimage: Path, target: Path) -> None:
    """QEMU boots the bare ELF file, and the guest is spared the decompression."""
    content = bzimage.read_bytes()
    offset, length = struct.unpack_from("<II", content, 0x248)
    start = (content[0x1F1] + 1) * 512 + offset
    packed = content[start : start + length - 4]  # the last word is the size
    if packed.startswith(XZ_MAGIC):
        target.write_bytes(lzma.decompress(packed))
        return
    file = target.with_suffix(".zst")
    file.write_bytes(packed)
    running.run(["zstd", "--decompress", "--force", "--rm", file, "-o", target])


def _useful_modules(source: Path) -> Iterator[tuple[Path, bytes]]:
    """The name and content of each useful module, and of all that those depend on."""
    files = {file.name.partition(".")[0].replace("-", "_"): file for file in source.rglob("*.ko*")}
    wanted = [
        name for name, file in files.items() if USEFUL_MODULE.match(str(file.relative_to(source)))
    ]
    while wanted:
        if file := files.pop(wanted.pop(), None):
            name, content = file.relative_to(source), file.read_bytes()
            if name.suffix == ".xz":
                name, content = name.with_suffix(""), lzma.decompress(content)
            # Debian's packages have no modules.dep.
            for names in DEPENDS.findall(content):
                wanted += names.decode().replace("-", "_").split(",")
            yield name, content


def _prepare_debian(running: Step, kernel: Kernel) -> None:
    # Debian 12 has them in /lib.
    source = next(kernel.packages.rglob("modules.order")).parent
    fresh_folder(kernel.modules_root)
    _start_modules(kernel, source.name, source)
    for name, content in _useful_modules(source):
        _add_module(kernel, name, content)
    # In /boot, or in newer packages beside the modules.
    bzimage = next(path for path in kernel.packages.rglob("vmlinuz*") if path.is_file())
    with replacing(kernel.image) as new:
        _decompress_image(running, bzimage, new)


def modules_of(tree: Path) -> Iterator[Path]:
    for line in (tree / "modules.order").read_text().split():
        yield Path(line).with_suffix(".ko")


def missing_options(config: Path, wanted_config: Path = WANTED_CONFIG) -> list[str]:
    """What the guests need, and a kernel has neither built in nor as a module."""
    present = settings_of(config)
    wanted = (name for name, value in settings_of(wanted_config).items() if value == "y")
    return [name for name in wanted if present.get(name) not in ("y", "m")]


def _is_copy(copy: Path, original: Path) -> bool:
    return copy.exists() and copy.stat().st_mtime_ns == original.stat().st_mtime_ns


def _update_modules(running: Step, kernel: Kernel, tree: Path) -> None:
    """Takes only those that have changed, so that an edit is quickly in the guests."""
    copies = {kernel.modules / "kernel" / name: tree / name for name in modules_of(tree)}
    for copy in list(kernel.modules.rglob("*.ko")):
        if copy not in copies:
            copy.unlink()
    for copy, original in copies.items():
        if not _is_copy(copy, original):
            copy.parent.mkdir(parents=True, exist_ok=True)
            built_ns = original.stat().st_mtime_ns
            # With their debugging information, modules are ten times the size.
            running.run(["strip", "--strip-debug", "-o", copy, original])
            os.utime(copy, ns=(built_ns, built_ns))


def _prepare_own(running: Step, kernel: Kernel, tree: Path) -> None:
    for fragment in [WANTED_CONFIG, *([CHECKS_CONFIG] if kernel.is_checked else [])]:
        if missing := missing_options(tree / ".config", fragment):
            say(f"warning: the kernel in {tree} lacks {', '.join(missing)}; see {fragment}")
    _start_modules(kernel, (tree / "include/config/kernel.release").read_text().strip(), tree)
    _update_modules(running, kernel, tree)
    with replacing(kernel.image) as new:
        shutil.copy2(tree / "arch/x86/boot/bzImage", new)


def _own_inputs(tree: Path) -> list[Path]:
    return [*(tree / name for name in OWN_FILES), *(tree / name for name in modules_of(tree))]


def build(kernel: Kernel) -> None:
    _fetch(Kernel())  # the sandbox needs the stock kernel's headers, whichever kernel boots
    inputs = _own_inputs(kernel.tree) if kernel.tree else [_fetch(kernel)]

    def prepare(running: Step) -> None:
        if kernel.tree:
            _prepare_own(running, kernel, kernel.tree)
        else:
            _prepare_debian(running, kernel)
        running.run(["depmod", "--basedir", kernel.modules_root / "usr", kernel.release])
        disks.pack(running, kernel.modules_root, kernel.modules_disk)

    step(
        kernel.stamp.name,
        "preparing the kernel and its modules",
        prepare,
        inputs=[USEFUL_MODULE.pattern, *inputs],
        outputs=[kernel.image, kernel.modules_disk, kernel.modules_root],
    )
