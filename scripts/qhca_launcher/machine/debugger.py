# SPDX-License-Identifier: GPL-2.0-or-later
"""--gdb: symbols for the guest's kernel and modules, and the command that attaches."""

import shlex
from pathlib import Path

from .. import paths
from ..builder import debian, driver
from ..builder.kernel import Kernel
from ..builder.steps import Step, replacing, step
from ..messages import say
from .plan import Plan

GDB_SCRIPT = paths.SCRIPTS / "gdb_attach.py"


def _symbols(kernel: Kernel) -> Path:
    return (kernel.tree or kernel.folder) / "vmlinux"


def _fetch_debian_symbols(running: Step, kernel: Kernel) -> None:
    release = kernel.release
    [archive] = debian.download(running, [f"linux-image-{release}-dbg"], kernel.suite)
    extract = 'dpkg-deb --fsys-tarfile "$1" | tar -x --occurrence --to-stdout "$2" >"$3"'
    member = f"./usr/lib/debug/boot/vmlinux-{release}"
    with replacing(_symbols(kernel)) as new:
        running.run(["sh", "-c", extract, "sh", archive, member, new])
    archive.unlink()


def fetch_symbols(choice: Path | None) -> None:
    kernel = Kernel(choice)
    if not kernel.tree:
        step(
            f"kernel-symbols-{kernel.name}",
            "fetching the kernel's symbols (about 1 GB)",
            lambda running: _fetch_debian_symbols(running, kernel),
            inputs=[kernel.release],
            outputs=[_symbols(kernel)],
        )


def invite(plan: Plan) -> None:
    kernel = Kernel(plan.options.kernel)
    modules = {name: str(file) for name, file in driver.modules_with_symbols(kernel).items()}
    attach = f"python attach{(str(plan.session.gdb_socket), modules, str(paths.REPO))!a}"
    start = plan.session.folder / "gdbinit"
    start.write_text(f"source {GDB_SCRIPT}\n{attach}\n")
    # Linux's own commands for gdb, such as lx-dmesg, load only from a folder that it trusts.
    trust = ["-iex", f"add-auto-load-safe-path {kernel.tree}"] if kernel.tree else []
    command = shlex.join(["gdb", *trust, str(_symbols(kernel)), "-x", str(start)])
    say(f"guest 0 waits for a debugger. In another terminal, run:\n    {command}")
