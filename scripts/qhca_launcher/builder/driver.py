# SPDX-License-Identifier: GPL-2.0-or-later
"""What is compiled for the guests: the module, the provider, the agent and the test programs."""

from contextlib import suppress
from pathlib import Path

from .. import paths
from ..messages import say
from . import debian, sandbox
from .kernel import Kernel
from .steps import CommandError, Step, fresh_folder, log_of, stamp_of, step

INCLUDE = paths.REPO / "include"
PROGRAMS = paths.REPO / "tests/guest/programs"
PROGRAMS_BROKEN = paths.GUEST_OUT / "programs.broken"
STEPS = ("guest-tools", "provider", "guest-programs")


def _module_out(kernel: Kernel) -> Path:
    return kernel.folder / "module" if kernel.tree else paths.GUEST_OUT / "module"


def module_file(kernel: Kernel) -> Path:
    return _module_out(kernel) / "guest-driver/kernel/qhca.ko"


def _fetch_rdma_core(running: Step) -> None:
    tarball = next(debian.download_source(running, "rdma-core", "--tar-only").glob("*.orig.tar.*"))
    debian.unpack_tarball(running, tarball, fresh_folder(paths.RDMA_CORE))


def _make(running: Step, *arguments: str) -> None:
    running.run(sandbox.in_guest_root(*sandbox.make(*arguments)))


def _make_module(running: Step, kernel: Kernel) -> None:
    if not kernel.tree:
        _make(running, "module")
        return
    # A user's kernel was built by the host's compiler, and so is its module.
    out = sandbox.relative(_module_out(kernel))
    running.run(sandbox.make("module", f"KDIR={kernel.tree}", f"MODULE_OUT={out}"))


def _make_programs(running: Step) -> None:
    """A broken test program fails the tests, but must not keep a user from running guests."""
    PROGRAMS_BROKEN.touch()
    with suppress(CommandError):
        _make(running, "--keep-going", "programs")
        PROGRAMS_BROKEN.unlink()


def build(kernel: Kernel) -> None:
    step("rdma-core", "fetching rdma-core's source", _fetch_rdma_core, outputs=[paths.RDMA_CORE])
    common = [sandbox.GUEST_MAKEFILE, stamp_of("guest-root")]
    step(
        "guest-tools",
        "building the guests' agent",
        lambda running: _make(running, "tools"),
        inputs=[*common, *sorted((paths.SCRIPTS / "guest").glob("*.[ch]"))],
        outputs=[paths.GUEST_OUT / "tools"],
    )
    step(
        f"module-{kernel.name}",
        "building the kernel module",
        lambda running: _make_module(running, kernel),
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
