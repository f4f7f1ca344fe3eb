# SPDX-License-Identifier: GPL-2.0-or-later
"""What is compiled for the guests: the module, the provider, the agent and the test programs."""

from contextlib import suppress
from pathlib import Path

from .. import paths
from ..messages import say
from ..processes import Word
from . import debian, sandbox
from .kernel import Kernel, modules_of
from .steps import CommandError, Step, fresh_folder, log_of, stamp_of, step

INCLUDE = paths.REPO / "include"
PROGRAMS = paths.REPO / "tests/guest/programs"
PROGRAMS_BROKEN = paths.GUEST_OUT / "programs.broken"
MODULE = "guest-driver/kernel/qhca.ko"
STEPS = ("guest-tools", "provider", "guest-programs")


def module_out(kernel: Kernel) -> Path:
    return kernel.folder / "module" if kernel.choice else paths.GUEST_OUT / "module"


def module_file(kernel: Kernel) -> Path:
    return module_out(kernel) / MODULE


def modules_with_symbols(kernel: Kernel) -> dict[str, Path]:
    """Ours and a build tree's, by the names that the running kernel gives them."""
    files = [kernel.tree / name for name in modules_of(kernel.tree)] if kernel.tree else []
    return {file.stem.replace("-", "_"): file for file in [*files, module_file(kernel)]}


def fetch_rdma_core(
    running: Step, target: Path = paths.RDMA_CORE, suite: str = debian.SUITE
) -> None:
    folder = debian.download_source(running, "rdma-core", "--tar-only", suite=suite)
    debian.unpack_tarball(running, next(folder.glob("*.orig.tar.*")), fresh_folder(target))


def _make(running: Step, *arguments: str) -> None:
    running.run(sandbox.in_guest_root(*sandbox.make(*arguments)))


def module_command(kernel: Kernel, *settings: str) -> list[Word]:
    """Builds the module with the compiler that built its kernel."""
    make = sandbox.make("module", f"MODULE_OUT={sandbox.relative(module_out(kernel))}", *settings)
    if not kernel.tree:
        headers = f"KDIR=/usr/src/linux-headers-{kernel.release}"
        layer = kernel.packages if kernel.choice else None
        return sandbox.in_guest_root(*make, headers, layer=layer)
    # These do nothing unless the kernel has gcov or KCOV.
    make += ["GCOV_PROFILE=y", "KCOV_INSTRUMENT=y"]
    # The sandbox hides the host's /mnt, where the tree or its source may be. So it is used
    # only if Linux's build would refuse the checkout's path.
    if sandbox.suits_linux(paths.REPO):
        return [*make, f"KDIR={kernel.tree}"]
    is_ours = kernel.tree.is_relative_to(paths.REPO)
    return sandbox.on_host(*make, f"KDIR={sandbox.inside(kernel.tree) if is_ours else kernel.tree}")


def _make_programs(running: Step) -> None:
    """A broken test program fails the tests, but must not keep a user from running guests."""
    PROGRAMS_BROKEN.touch()
    with suppress(CommandError):
        _make(running, "--keep-going", "programs")
        PROGRAMS_BROKEN.unlink()


def build(kernel: Kernel) -> None:
    step("rdma-core", "fetching rdma-core's source", fetch_rdma_core, outputs=[paths.RDMA_CORE])
    common = [sandbox.GUEST_MAKEFILE, stamp_of("guest-root")]
    step(
        "guest-tools",
        "building the guests' agent",
        lambda running: _make(running, "tools"),
        inputs=[*common, *sorted((paths.SCRIPTS / "guest").glob("*.[ch]"))],
        outputs=[paths.GUEST_OUT / "tools"],
    )
    if kernel.with_module:
        step(
            f"module-{kernel.name}",
            "building the kernel module",
            lambda running: running.run(module_command(kernel)),
            inputs=[*common, kernel.stamp, INCLUDE, paths.REPO / "guest-driver/kernel"],
            outputs=[module_file(kernel)],
        )
    step(
        "provider",
        "building the provider",
        lambda running: _make(running, "provider"),
        inputs=[*common, stamp_of("rdma-core"), INCLUDE, paths.REPO / "guest-driver/provider"],
        outputs=[paths.GUEST_OUT / "provider"],
    )
    step(
        "guest-programs",
        "building the test programs",
        _make_programs,
        inputs=[*common, INCLUDE, PROGRAMS],
    )
    if PROGRAMS_BROKEN.exists():
        say(f"warning: some test programs did not compile; see {log_of('guest-programs')}")
