# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of qhca-server, and QEMU's device that connects to it."""

import json
from pathlib import Path

from ..builder import vfio_user
from ..client.session import Session
from ..network.wires import Wire, mac_of
from ..options.guest_options import GuestOptions
from ..options.nics import VFIO_USER, VFIO_USER_MLX5, numbered
from . import tracing
from .plan import Plan

# QEMU gives the device up after 5 s without an answer. A busy host can take longer.
ANSWER_MS = 30_000
FACES = {VFIO_USER: "native", VFIO_USER_MLX5: "mlx5"}


def device_socket(session: Session, rank: int, card: int = 0) -> Path:
    return session.folder / numbered(f"vfio{rank}", card)


def card_arguments(options: GuestOptions, rank: int, card: int = 0) -> list[str]:
    settings = [f"mac={mac_of(options, rank, card)}", *options.properties]
    settings += [f"fault={spec}" for spec in options.faults_of(rank)]
    face = FACES[options.nic_of(rank)]
    return [f"--face={face}", *(f"--device-opt={setting}" for setting in settings)]


def command(plan: Plan, rank: int, card: int, wire: Wire) -> list[str]:
    options, session = plan.options, plan.session
    # With --persist the server outlives QEMU, so that its refusal records can still be read.
    words = [str(vfio_user.SERVER), "--persist", f"--netdev={wire.netdev}"]
    words += [f"--socket={device_socket(session, rank, card)}"]
    words += [f"--control={session.server_qmp_socket(rank, card)}"]
    words += card_arguments(options, rank, card)
    if options.pcap and rank == 0 and card == 0:
        words.append(f"--pcap={options.pcap}")
    return words + tracing.server_arguments(plan, rank, card)


def device(session: Session, rank: int, card: int) -> str:
    """For QEMU's -device, which takes the socket's address only as JSON."""
    socket = {"type": "unix", "path": str(device_socket(session, rank, card))}
    place = {"id": numbered("nic", card), "bus": numbered("nic-slot", card)}
    return json.dumps(
        {"driver": "vfio-user-pci", **place, "socket": socket, "x-msg-timeout": ANSWER_MS}
    )
