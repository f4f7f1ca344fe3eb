# SPDX-License-Identifier: GPL-2.0-or-later
"""Run by gdb: attaches to a guest, and reads a module's symbols whenever the guest loads it."""

import itertools
import shlex

import gdb  # type: ignore[import]

SANDBOX_LINKS = "/mnt/build/guest/out/module"
SANDBOX_KERNELS = "/mnt/build/kernel"


def _sections(module: gdb.Value) -> dict[str, int]:
    table = module["sect_attrs"]
    if any(field.name == "nsections" for field in table.dereference().type.fields()):
        entries = (table["attrs"][number] for number in range(int(table["nsections"])))
        return {each["battr"]["attr"]["name"].string(): int(each["address"]) for each in entries}
    # From Linux 6.14 on
    files = itertools.takewhile(int, (table["grp"]["bin_attrs"][n] for n in itertools.count()))
    return {file["attr"]["name"].string(): int(file["private"]) for file in files}


class ModuleLoad(gdb.Breakpoint):  # type: ignore[misc]
    """Hit once a module is in place, and before it runs."""

    def __init__(self, files: dict[str, str]) -> None:
        super().__init__("do_init_module", gdb.BP_HARDWARE_BREAKPOINT, internal=True)
        self._files = files
        self._loaded: set[str] = set()

    def stop(self) -> bool:
        module = gdb.parse_and_eval("mod")
        if file := self._files.get(module["name"].string()):
            if file in self._loaded:
                gdb.execute(f"remove-symbol-file {shlex.quote(file)}")
            self._loaded.add(file)
            places = (f"-s {name} {address:#x}" for name, address in _sections(module).items())
            gdb.execute(f"add-symbol-file {shlex.quote(file)} {' '.join(places)}", to_string=True)
        return False


def attach(socket: str, modules: dict[str, str], checkout: str) -> None:
    """modules has the file of each, by name."""
    gdb.execute("set breakpoint pending on")
    # The module was compiled from a tree of links that lead nowhere outside the sandbox.
    gdb.execute(f"set substitute-path {SANDBOX_LINKS} {shlex.quote(checkout)}")
    gdb.execute(f"set substitute-path {SANDBOX_KERNELS} {shlex.quote(f'{checkout}/build/kernel')}")
    gdb.execute(f"target remote {socket}")
    ModuleLoad(modules)
