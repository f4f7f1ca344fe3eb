# SPDX-License-Identifier: GPL-2.0-or-later
"""--kernel debug: Debian's Linux source, built once with the kernel's checks.

The result is an ordinary build tree, in which a developer may go on to edit and run `make`.
"""

import os
import shutil
from pathlib import Path

from .. import paths
from ..messages import LauncherError
from ..processes import Word
from . import debian, sandbox
from .kernel import CHECKS_CONFIG, DEBUG_TREE, MLX5_CONFIG, OWN_FILES, WANTED_CONFIG, settings_of
from .linux_edits import EDITS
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
    for edit in EDITS:
        edit.apply(DEBUG_TREE)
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
        inputs=[wanted_settings(), EDITS],
        outputs=[DEBUG_TREE / name for name in OWN_FILES],
    )
