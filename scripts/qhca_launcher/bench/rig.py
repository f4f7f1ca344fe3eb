# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests and the host program that the measures run on."""

from contextlib import ExitStack

from .. import paths
from ..builder.steps import Step, step
from ..checks import meson
from ..checks.cases import capture
from ..guests.cluster import Cluster, prepare
from ..messages import LauncherError
from ..options.guest_options import GuestOptions

HOST_PROGRAM = "tests/bench/host"
PACKAGES = ("iperf3", "nvme-cli")
SETS: dict[str, dict[str, object]] = {
    "qhca": {},
    "mlx5": {"nic": "mlx5"},
    "rxe": {"nic": "rxe"},
    "socket": {"network": "socket"},
    "vfio-user": {"nic": "vfio-user"},
    "macsec": {"macsec": True},
    "alone": {"count": 1},
}


class Rig(ExitStack):
    """Boots each set of guests when it is first needed. Idle ones cost next to no CPU."""

    def __init__(self) -> None:
        super().__init__()
        self._sets: dict[str, Cluster] = {}

    def guests(self, name: str) -> Cluster:
        if name not in self._sets:
            given = {"share": paths.REPO / "examples", "packages": PACKAGES, **SETS[name]}
            self._sets[name] = self.enter_context(Cluster(prepare(GuestOptions.of(given))))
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
