# SPDX-License-Identifier: GPL-2.0-or-later
"""Serving host folders to a guest: by virtiofs, or by QEMU's 9p where that cannot work."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self

from ..builder.kernel import Kernel
from ..builder.programs import VIRTIOFSD
from ..messages import UsageError
from ..network.wires import escape
from ..options.guest_options import GuestOptions
from . import virtiofsd
from .folders import Share
from .plan import Plan

MOUNT = "/usr/lib/qhca/mount-shares"
VIRTIOFS, NINE_P = "virtiofs", "9p"
# Before this release, Linux has no shared mapping of a virtiofs file that it may not cache.
SHARED_MAPPINGS = (6, 6)


def _suits_virtiofs(kernel: Kernel, share: Share) -> bool:
    if not kernel.choice:
        return True
    lists = [kernel.modules / name for name in ("modules.builtin", "modules.dep")]
    modules = "".join(file.read_text() for file in lists)
    if "/9p.ko" not in modules:
        return True
    release = tuple(map(int, re.findall(r"\d+", kernel.release)[:2]))
    return "/virtiofs.ko" in modules and (share.is_root or release >= SHARED_MAPPINGS)


def protocol(options: GuestOptions, share: Share) -> str:
    if chosen := os.environ.get("QHCA_SHARES"):
        if chosen not in (VIRTIOFS, NINE_P):
            raise UsageError(f"QHCA_SHARES must be {VIRTIOFS} or {NINE_P}, not {chosen!r}")
        return chosen
    if options.image:  # cloud kernels have no 9p
        return VIRTIOFS
    works = _suits_virtiofs(options.chosen_kernel, share) and not virtiofsd.obstacle(share)
    return VIRTIOFS if works else NINE_P


def prepare(options: GuestOptions, shares: Sequence[Share]) -> None:
    """Fetches what serving these folders needs."""
    for share in shares:
        if protocol(options, share) == VIRTIOFS:
            if obstacle := virtiofsd.obstacle(share):
                raise UsageError(f"{share.folder} cannot be shared: {obstacle}")
            VIRTIOFSD.fetch()


def are_possible(options: GuestOptions) -> bool:
    return bool(options.share or options.mount or options.root)


def kernel_argument(options: GuestOptions) -> str:
    """Clearing each new page costs time, but emulated guests with virtiofs cannot do without.

    QEMU does not see virtiofsd read a program into a page. Unless the guest has written to that
    page first, QEMU would go on running its translation of the code that was there before.
    """
    return f"init_on_alloc={int(are_possible(options))}"


def need_shared_memory(plan: Plan) -> bool:
    return any(protocol(plan.options, share) == VIRTIOFS for share in plan.shares)


class Servers:
    """Serves the plan's folders to one QEMU process, which must start within the `with` block."""

    def __init__(self, plan: Plan, rank: int) -> None:
        self.arguments: list[str] = []
        self.fds: list[int] = []
        self._log = plan.session.qemu_log(rank)
        self._connections = ExitStack()
        with self._connections:  # closes them, unless all servers start
            for tag, share in enumerate(plan.shares):
                by_virtiofs = protocol(plan.options, share) == VIRTIOFS
                (self._add_virtiofs if by_virtiofs else self._add_9p)(tag, share)
            self._connections = self._connections.pop_all()

    def _add_virtiofs(self, tag: int, share: Share) -> None:
        fd = self._connections.enter_context(virtiofsd.start(share, self._log)).fileno()
        self.fds.append(fd)
        self.arguments += ["-chardev", f"socket,id=share{tag},fd={fd}"]
        self.arguments += ["-device", f"vhost-user-fs-pci,chardev=share{tag},tag={tag}"]

    def _add_9p(self, tag: int, share: Share) -> None:
        folder = f"path={escape(share.folder)},security_model=none,multidevs=remap"
        folder += ",readonly=on" if share.read_only else ""
        self.arguments += ["-fsdev", f"local,id=share{tag},{folder}"]
        self.arguments += ["-device", f"virtio-9p-pci,fsdev=share{tag},mount_tag={tag}"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connections.close()


def mount_command(plan: Plan, places: Sequence[str]) -> list[str]:
    """The guest's command that mounts each of the plan's folders at its place."""
    words = [MOUNT]
    for share, place in zip(plan.shares, places, strict=True):
        kind = protocol(plan.options, share)
        if share.is_root and kind == VIRTIOFS:
            # The rest is for open files and their folders, and for the time between two looks.
            words.insert(1, f"--cache-at-most={virtiofsd.descriptor_limit() // 4}")
        words += [kind, "ro" if share.read_only else "rw", place]
    return words
