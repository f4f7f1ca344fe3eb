# SPDX-License-Identifier: GPL-2.0-or-later
"""The small disk with all that this project adds to a guest."""

import shutil
from pathlib import Path

from .. import paths
from . import disks, driver
from .kernel import MODULE_LISTS, Kernel
from .steps import Step, fresh_folder, stamp_of, step

FILES = paths.SCRIPTS / "guest/files"
TOOLS = paths.GUEST_OUT / "tools"
TOOLS_FOLDER = "usr/lib/qhca"
USERS_TOOLS = ("qhca-barrier", "qhca-wait-listen")
PROVIDER_FOLDER = "usr/lib/x86_64-linux-gnu/libibverbs"
RDMA_CORE_FOLDER = "usr/share/rdma-core"


def _name(kernel: Kernel) -> str:
    return "payload" if kernel.with_module else "payload-without-module"


def disk(kernel: Kernel) -> Path:
    return kernel.folder / f"{_name(kernel)}.img"


def tools(kernel: Kernel) -> Path:
    return kernel.folder / _name(kernel) / TOOLS_FOLDER


def module_path(kernel: Kernel) -> Path:
    """The path of qhca.ko within the disk."""
    return Path("usr/lib/modules", kernel.release, "updates/qhca.ko")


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


def _add_module(running: Step, kernel: Kernel, root: Path) -> None:
    """Adds qhca.ko, and an index of all modules that knows of it."""
    module = root / module_path(kernel)
    module.parent.mkdir(parents=True)
    running.run(["strip", "--strip-debug", "-o", module, driver.module_file(kernel)])
    modules = module.parents[1]
    links = [modules / name for name in ("kernel", *MODULE_LISTS)]
    for link in links:
        link.symlink_to(kernel.modules / link.name)
    running.run(["depmod", "--basedir", root / "usr", kernel.release])
    for link in links:
        link.unlink()


def _assemble(running: Step, kernel: Kernel) -> None:
    root = fresh_folder(kernel.folder / _name(kernel))
    shutil.copytree(FILES, root, dirs_exist_ok=True)
    shutil.copytree(paths.RDMA_CORE / "tests", root / RDMA_CORE_FOLDER / "tests")
    for tool in TOOLS.glob("qhca-*"):
        _install(tool, root / TOOLS_FOLDER / tool.name)
    (root / "usr/bin").mkdir(exist_ok=True)
    for name in USERS_TOOLS:
        (root / "usr/bin" / name).symlink_to(f"/{TOOLS_FOLDER}/{name}")
    for provider in paths.GUEST_OUT.glob("provider/*.so"):
        _install(provider, root / PROVIDER_FOLDER / provider.name)
    _add_test_programs(root)
    if kernel.with_module:
        _add_module(running, kernel, root)
    disks.pack(running, root, disk(kernel))


def build(kernel: Kernel) -> None:
    earlier = list(driver.STEPS)
    if kernel.with_module:
        earlier += [f"module-{kernel.name}", kernel.stamp.name]
    step(
        f"{_name(kernel)}-{kernel.name}",
        "packing the driver for the guests",
        lambda running: _assemble(running, kernel),
        inputs=[FILES, *map(stamp_of, earlier)],
        outputs=[disk(kernel)],
    )
