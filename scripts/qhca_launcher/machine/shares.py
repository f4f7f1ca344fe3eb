# SPDX-License-Identifier: GPL-2.0-or-later
"""Serving host folders to a guest."""

from collections.abc import Sequence
from typing import Self

from ..network.wires import escape
from ..options.guest_options import GuestOptions
from .folders import Share
from .plan import Plan

MOUNT = "/usr/lib/qhca/mount-shares"


def prepare(_options: GuestOptions, _shares: Sequence[Share]) -> None:
    """Builds what serving these folders needs."""


def need_shared_memory(_plan: Plan) -> bool:
    return False


class Servers:
    """Serves the plan's folders to one QEMU process, which must start within the `with` block."""

    def __init__(self, plan: Plan, _rank: int) -> None:
        self.arguments: list[str] = []
        self.fds: list[int] = []
        for number, share in enumerate(plan.shares):
            folder = f"path={escape(share.folder)},security_model=none,multidevs=remap"
            folder += ",readonly=on" if share.read_only else ""
            self.arguments += ["-fsdev", f"local,id=share{number},{folder}"]
            self.arguments += ["-device", f"virtio-9p-pci,fsdev=share{number},mount_tag={number}"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def mount_command(_plan: Plan, places: Sequence[str]) -> list[str]:
    """The guest's command that mounts each of the plan's folders at its place."""
    return [MOUNT, *places]
