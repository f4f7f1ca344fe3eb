# SPDX-License-Identifier: GPL-2.0-or-later
"""--gdb: symbols for the guest's kernel and our module, and the command that attaches."""

import shlex
from pathlib import Path

from . import paths
from .builder import debian, driver
from .builder.kernel import Kernel
from .builder.steps import Step, replacing, step
from .messages import say
from .qemu_command import Plan

STOCK_SYMBOLS = Kernel().folder / "vmlinux"
GDB_SCRIPT = paths.SCRIPTS / "gdb_attach.py"


def _fetch_stock_symbols(running: Step) -> None:
    release = Kernel().release
    [archive] = debian.download(running, [f"linux-image-{release}-dbg"])
    extract = 'dpkg-deb --fsys-tarfile "$1" | tar -x --occurrence --to-stdout "$2" >"$3"'
    member = f"./usr/lib/debug/boot/vmlinux-{release}"
    with replacing(STOCK_SYMBOLS) as new:
        running.run(["sh", "-c", extract, "sh", archive, member, new])
    archive.unlink()


def fetch_symbols(tree: Path | None) -> None:
    if not tree:
        step(
            "kernel-symbols",
            "fetching the kernel's symbols (about 1 GB)",
            _fetch_stock_symbols,
            inputs=[Kernel().release],
            outputs=[STOCK_SYMBOLS],
        )


def invite(plan: Plan) -> None:
    tree = plan.options.kernel
    symbols = tree / "vmlinux" if tree else STOCK_SYMBOLS
    places = (plan.session.gdb_socket, driver.module_file(Kernel(tree)), paths.REPO)
    attach = f"python attach({', '.join(ascii(str(place)) for place in places)})"
    start = plan.session.folder / "gdbinit"
    start.write_text(f"source {GDB_SCRIPT}\n{attach}\n")
    command = shlex.join(["gdb", str(symbols), "-x", str(start)])
    say(f"guest 0 waits for a debugger. In another terminal, run:\n    {command}")
