# SPDX-License-Identifier: GPL-2.0-or-later
"""Run by gdb: attaches to a guest, and reads qhca.ko's symbols whenever the guest loads it."""

import shlex

import gdb  # type: ignore[import]

SANDBOX_LINKS = "/mnt/build/guest/out/module"


def _sections(module: gdb.Value) -> dict[str, int]:
    table = module["sect_attrs"]
    entries = (table["attrs"][number] for number in range(int(table["nsections"])))
    return {entry["battr"]["attr"]["name"].string(): int(entry["address"]) for entry in entries}


class ModuleLoad(gdb.Breakpoint):  # type: ignore[misc]
    """Hit once a module is in place, and before it runs."""

    def __init__(self, file: str) -> None:
        super().__init__("do_init_module", gdb.BP_HARDWARE_BREAKPOINT, internal=True)
        self._file = file
        self._text = 0

    def stop(self) -> bool:
        module = gdb.parse_and_eval("mod")
        if module["name"].string() == "qhca":
            if self._text:
                gdb.execute(f"remove-symbol-file -a {self._text:#x}")
            sections = _sections(module)
            self._text = sections.pop(".text")
            places = " ".join(f"-s {name} {address:#x}" for name, address in sections.items())
            command = f"add-symbol-file {shlex.quote(self._file)} {self._text:#x} {places}"
            gdb.execute(command, to_string=True)
        return False


def attach(socket: str, module_file: str, checkout: str) -> None:
    gdb.execute("set breakpoint pending on")
    # The module was compiled from a tree of links that lead nowhere outside the sandbox.
    gdb.execute(f"set substitute-path {SANDBOX_LINKS} {shlex.quote(checkout)}")
    gdb.execute(f"target remote {socket}")
    ModuleLoad(module_file)
