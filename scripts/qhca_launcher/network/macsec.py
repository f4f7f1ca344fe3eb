# SPDX-License-Identifier: GPL-2.0-or-later
"""--macsec: every guest's address goes on a MACsec interface, with fresh keys."""

import secrets
from dataclasses import dataclass
from functools import cache

from ..options.guest_options import GuestOptions
from . import wires

NETDEV = "macsec0"
SALT_BYTES = 12


@dataclass(frozen=True)
class Channel:
    """The key and salt that one guest encrypts with, and all others decrypt its frames with."""

    key: str
    salt: str


@cache
def _channel(_session: str, _rank: int, key_bytes: int) -> Channel:
    return Channel(secrets.token_hex(key_bytes), secrets.token_hex(SALT_BYTES))


def _association(session: str, rank: int, cipher: str) -> str:
    channel = _channel(session, rank, int(cipher.rpartition("-")[2]) // 8)
    number = f"xpn 1 salt {channel.salt} ssci {rank + 1}" if "xpn" in cipher else "pn 1"
    return f"sa 0 {number} on key {rank:02x} {channel.key}"


def setup_env(options: GuestOptions, session: str, rank: int) -> dict[str, str]:
    """For the guest's setup script: the interface's options, and lines for `ip -batch`."""
    cipher = options.cipher
    if not cipher:
        return {"MACSEC_LINK": "", "MACSEC_KEYS": ""}
    lines = [f"macsec offload {NETDEV} mac"] if options.nic_of(rank) == "qhca" else []
    lines.append(f"macsec add {NETDEV} tx {_association(session, rank, cipher)}")
    for peer in range(options.count):
        if peer != rank:
            channel = f"macsec add {NETDEV} rx port 1 address {wires.mac_of(options, peer)}"
            lines += [channel, f"{channel} {_association(session, peer, cipher)}"]
    return {"MACSEC_LINK": f"cipher {cipher} encrypt on", "MACSEC_KEYS": "\n".join(lines)}
