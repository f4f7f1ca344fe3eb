# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests and the host program that the measures run on."""

from contextlib import ExitStack
from pathlib import Path

from .. import paths
from ..builder.steps import Step, step
from ..checks import meson
from ..checks.cases import capture
from ..messages import LauncherError
from .guests import Guests, Launcher

HOST_PROGRAM = "tests/bench/host"
SETS: dict[str, list[str]] = {
    "qhca": [],
    "mlx5": ["--nic=mlx5"],
    "rxe": ["--nic=rxe"],
    "socket": ["--network=socket"],
    "vfio-user": ["--nic=vfio-user"],
    "macsec": ["--macsec"],
    "alone": ["-n1"],
    "four": ["-n4"],
}


class Rig(ExitStack):
    """Boots each set of guests when it is first needed. Idle ones cost next to no CPU."""

    def __init__(self, checkout: Path) -> None:
        super().__init__()
        self.launcher = Launcher(checkout)
        self._sets: dict[str, Guests] = {}

    def guests(self, name: str) -> Guests:
        if name not in self._sets:
            options = ["--packages=iperf3,nvme-cli", *SETS[name]]
            self._sets[name] = self.enter_context(Guests(self.launcher, options).booted())
        return self._sets[name]

    def host(self, what: str) -> float:
        """MiB/s of the host's own "socket" or "memcpy"."""
        program = paths.HOST_BUILD / HOST_PROGRAM

        def action(running: Step) -> None:
            running.run(["ninja", "-C", paths.HOST_BUILD, HOST_PROGRAM])

        meson.configure()
        source = (paths.REPO / HOST_PROGRAM).with_suffix(".c").read_text()
        step(
            "host-bench",
            "building the host's benchmark",
            action,
            inputs=[source],
            outputs=[program],
        )
        passed, output = capture([str(program), what])
        if not passed:
            raise LauncherError(f"{program} failed: {output}")
        return float(output)
