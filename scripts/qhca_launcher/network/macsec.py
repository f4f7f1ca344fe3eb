# SPDX-License-Identifier: GPL-2.0-or-later
"""--macsec: every guest's address goes on a MACsec interface, with fresh keys."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..options.guest_options import GuestOptions
from ..options.nics import MLX5, NATIVE
from . import wires

SALT_BYTES = 12


@dataclass(frozen=True)
class Channel:
    """The key and salt that one guest encrypts with, and all others decrypt its frames with."""

    key: str = field(repr=False)
    salt: str


def draw_channels(options: GuestOptions) -> tuple[Channel, ...]:
    """A channel for each card of each guest, by card and then by rank; none without MACsec."""
    if not options.cipher:
        return ()
    key_bytes = int(options.cipher.rpartition("-")[2]) // 8
    return tuple(
        Channel(secrets.token_hex(key_bytes), secrets.token_hex(SALT_BYTES))
        for _ in range(options.cards * options.count)
    )


def _association(channel: Channel, rank: int, cipher: str) -> str:
    number = f"xpn 1 salt {channel.salt} ssci {rank + 1}" if "xpn" in cipher else "pn 1"
    return f"sa 0 {number} on key {rank:02x} {channel.key}"


def setup_env(
    options: GuestOptions, all_channels: Sequence[Channel], rank: int, card: int
) -> dict[str, str]:
    """For the guest's setup script: the interface's options, and lines for `ip -batch`."""
    cipher = options.cipher
    if not cipher:
        return {"MACSEC_LINK": "", "MACSEC_KEYS": ""}
    netdev = f"macsec{card}"
    channels = all_channels[card * options.count :][: options.count]
    offload = " offload mac" if options.driver_of(rank) in (NATIVE, MLX5) else ""
    lines = [f"macsec add {netdev} tx {_association(channels[rank], rank, cipher)}"]
    for peer, channel in enumerate(channels):
        if peer != rank:
            receive = f"macsec add {netdev} rx port 1 address {wires.mac_of(options, peer, card)}"
            lines += [receive, f"{receive} {_association(channel, peer, cipher)}"]
    return {"MACSEC_LINK": f"cipher {cipher} encrypt on{offload}", "MACSEC_KEYS": "\n".join(lines)}
