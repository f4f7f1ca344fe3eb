# SPDX-License-Identifier: GPL-2.0-or-later
"""Changes to the debug kernel's source, without which Linux would fail runs by itself."""

from pathlib import Path
from typing import NamedTuple

from ..messages import say


class Edit(NamedTuple):
    file: str
    old: str
    new: str
    risk: str  # what may happen without it

    def apply(self, tree: Path) -> None:
        """Leaves a file that has the edit untouched, so that `make` does not build it again."""
        file = tree / self.file
        if self.new in (source := file.read_text()):
            return
        if self.old in source:
            file.write_text(source.replace(self.old, self.new))
        else:
            say(f"warning: {file.name} has changed, so {self.risk}")


_FAILED_OPEN = "ret = ib_init_ucontext(attrs);\n\tif (ret) {\n\t\t"
_SLOT_LOCK = "init_rwsem(&ctrl->reset_lock);"

EDITS = (
    # The DMA-API check tracks cache lines, which matter only without coherent DMA. Two regions on
    # one page overlap, and so do NVMe-oF's small buffers. The check would spend its one report on
    # that. Later kernels no longer report it on x86.
    Edit(
        "kernel/dma/debug.c",
        "if (entry->direction == DMA_TO_DEVICE)\n\t\treturn",
        "if (!IS_ENABLED(CONFIG_ARCH_HAS_SYNC_DMA_FOR_CPU))\n\t\treturn",
        "the DMA-API check may stop at the first overlap",
    ),
    # The RDMA core leaks the task of a process that fails to open a device. rdma-core asks mlx5
    # for DEVX first, so on our card it would leak one at every open.
    Edit(
        "drivers/infiniband/core/uverbs_std_types_device.c",
        _FAILED_OPEN + "kfree(attrs->context);",
        _FAILED_OPEN + "rdma_restrack_put(&attrs->context->res);\n\t\tkfree(attrs->context);",
        "opening an mlx5 device may leak a task",
    ),
    # PCIe hot-plug takes a slot's reset_lock both before and after pci_rescan_remove_lock. lockdep
    # would report that at the first card that comes or goes, and then check no more.
    Edit(
        "drivers/pci/hotplug/pciehp_hpc.c",
        _SLOT_LOCK,
        _SLOT_LOCK + "\n\tlockdep_set_novalidate_class(&ctrl->reset_lock);",
        "hot-plug may fail a run",
    ),
)
