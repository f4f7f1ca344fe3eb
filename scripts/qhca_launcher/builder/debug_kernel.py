# SPDX-License-Identifier: GPL-2.0-or-later
"""--kernel debug: Debian's Linux source, built once with the kernel's checks.

The result is an ordinary build tree, in which a developer may go on to edit and run `make`.
"""

import os
import shutil
from pathlib import Path

from .. import paths
from ..messages import LauncherError, say
from ..processes import Word
from . import debian, sandbox
from .kernel import CHECKS_CONFIG, DEBUG_TREE, MLX5_CONFIG, OWN_FILES, WANTED_CONFIG, settings_of
from .steps import Step, fresh_folder, step

SOURCE_PACKAGE = "linux-source-6.12"
HOST_PACKAGES = ("bc", "bison", "flex", "libelf-dev")
# A later one goes before an earlier one.
FRAGMENTS = (WANTED_CONFIG, MLX5_CONFIG, paths.SCRIPTS / "guest/kernel-small.config", CHECKS_CONFIG)
# Counting every branch of the whole kernel would slow emulated guests too much.
COVERED_FOLDERS = (
    *("infiniband/core", "infiniband/hw/mlx5", "infiniband/sw/rxe"),
    *("infiniband/ulp/srp", "infiniband/ulp/srpt", "net/ethernet/mellanox/mlx5/core"),
)
# The checks' own code runs at each lock and allocation. Under emulation it is slow to check too.
UNCHECKED_OBJECTS = (
    *("arch/x86/kernel/unwind_frame.o", "kernel/extable.o", "kernel/stacktrace.o"),
    *("kernel/locking/lockdep.o", "mm/kmemleak.o"),
)
# A kernel developer's shell may have these, for another build.
FOREIGN_VARIABLES = ("ARCH", "CROSS_COMPILE", "KBUILD_OUTPUT", "KCONFIG_CONFIG", "LLVM")
OBJECTS = 2270


def _choose_instrumentation(tree: Path) -> None:
    def add(folder: Path, *settings: str) -> None:
        with (folder / "Makefile").open("a") as makefile:
            makefile.writelines(f"{setting}\n" for setting in settings)

    for folder in COVERED_FOLDERS:
        add(tree / "drivers" / folder, "GCOV_PROFILE := y", "KCOV_INSTRUMENT := y")
    for file in (tree / name for name in UNCHECKED_OBJECTS):
        add(file.parent, f"KASAN_SANITIZE_{file.name} := n", f"UBSAN_SANITIZE_{file.name} := n")


def _edit(file: Path, old: str, new: str, otherwise: str) -> None:
    if old not in (source := file.read_text()):
        say(f"warning: {file.name} has changed, so {otherwise}")
    file.write_text(source.replace(old, new))


def _let_mappings_overlap(tree: Path) -> None:
    """Stops the DMA-API check from tracking cache lines, which matter only without coherent DMA.

    Two regions on one page overlap, and so do NVMe-oF's small buffers. The check would spend its
    one report on that. Later kernels no longer report it on x86.
    """
    exempt = "if (entry->direction == DMA_TO_DEVICE)\n\t\treturn"
    wider = "if (!IS_ENABLED(CONFIG_ARCH_HAS_SYNC_DMA_FOR_CPU))\n\t\treturn"
    risk = "the DMA-API check may stop at the first overlap"
    _edit(tree / "kernel/dma/debug.c", exempt, wider, risk)


def _mend_failed_open(tree: Path) -> None:
    """The RDMA core leaks the task of a process that fails to open a device.

    rdma-core asks mlx5 for DEVX first, so on our card it would leak one at every open.
    """
    file = tree / "drivers/infiniband/core/uverbs_std_types_device.c"
    failure = "ret = ib_init_ucontext(attrs);\n\tif (ret) {\n\t\t"
    free, release = "kfree(attrs->context);", "rdma_restrack_put(&attrs->context->res);\n\t\t"
    _edit(file, failure + free, failure + release + free, "opening an mlx5 device may leak a task")


def _exempt_slot_lock(tree: Path) -> None:
    """PCIe hot-plug takes a slot's reset_lock both before and after pci_rescan_remove_lock.

    lockdep would report that at the first card that comes or goes, and then check no more.
    """
    made = "init_rwsem(&ctrl->reset_lock);"
    exempt = "\n\tlockdep_set_novalidate_class(&ctrl->reset_lock);"
    _edit(tree / "drivers/pci/hotplug/pciehp_hpc.c", made, made + exempt, "hot-plug may fail a run")


def _unpack(running: Step) -> None:
    """The tree appears only when it is whole. One that is there may hold a developer's work."""
    if DEBUG_TREE.exists():
        return
    package = DEBUG_TREE.with_name("package")
    debian.unpack(running, [SOURCE_PACKAGE], package)
    new = fresh_folder(DEBUG_TREE.with_suffix(".new"))
    debian.unpack_tarball(running, package / f"usr/src/{SOURCE_PACKAGE}.tar.xz", new)
    shutil.rmtree(package)
    _choose_instrumentation(new)
    _let_mappings_overlap(new)
    _mend_failed_open(new)
    _exempt_slot_lock(new)
    new.rename(DEBUG_TREE)


def _make(*arguments: str) -> list[Word]:
    make = ["env", *(f"--unset={name}" for name in FOREIGN_VARIABLES), "make", f"-j{sandbox.JOBS}"]
    if sandbox.suits_linux(DEBUG_TREE):
        return [*make, "-C", DEBUG_TREE, *arguments]
    return sandbox.on_host(*make, "-C", sandbox.inside(DEBUG_TREE), *arguments)


def wanted_settings() -> dict[str, str]:
    return {name: value for file in FRAGMENTS for name, value in settings_of(file).items()}


def check_configuration(config: Path) -> None:
    """Kconfig drops an option in silence if it lacks what that depends on, as a compiler's flag."""
    present = settings_of(config)
    lost = [name for name, value in wanted_settings().items() if present.get(name) != value]
    if lost:
        raise LauncherError(f"the debug kernel cannot have {', '.join(lost)} on this host")


def _progress() -> str:
    made = sum(name.endswith(".o") for _, _, names in os.walk(DEBUG_TREE) for name in names)
    return f"{made} of about {OBJECTS} files"


def _compile(running: Step) -> None:
    lines = (f"{name}={value}\n" for name, value in wanted_settings().items())
    DEBUG_TREE.with_name("wanted.config").write_text("".join(lines))
    running.run(_make("allnoconfig", "KCONFIG_ALLCONFIG=../wanted.config"))
    check_configuration(DEBUG_TREE / ".config")
    running.run(_make("bzImage", "modules", "scripts_gdb"), progress=_progress)


def build() -> None:
    step("debug-kernel-source", "fetching Linux's source", _unpack, outputs=[DEBUG_TREE])
    step(
        "debug-kernel",
        "building the debug kernel",
        _compile,
        inputs=[wanted_settings()],
        outputs=[DEBUG_TREE / name for name in OWN_FILES],
    )
