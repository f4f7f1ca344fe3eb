# SPDX-License-Identifier: GPL-2.0-or-later
"""Ed25519 keys in OpenSSH's formats, for a host that need not have ssh-keygen.

RFC 8032 gives the curve, and OpenSSH's PROTOCOL.key the file. Nothing is signed here.
"""

import base64
import hashlib
import secrets
import struct
from dataclasses import dataclass

KIND = "ssh-ed25519"
SEED_BYTES = 32
BLOCK_BYTES = 8

PRIME = 2**255 - 19
CURVE_D = -121665 * pow(121666, -1, PRIME) % PRIME

Point = tuple[int, int]
NEUTRAL = (0, 1)
BASE = (
    0x216936D3CD6E53FEC0A4E231FDD6DC5C692CC7609525A7B2C9562D608F25D51A,
    4 * pow(5, -1, PRIME) % PRIME,
)


def _add(first: Point, second: Point) -> Point:
    (x1, y1), (x2, y2) = first, second
    product = CURVE_D * x1 * x2 * y1 * y2 % PRIME
    inverse = pow(1 - product * product, -1, PRIME)
    x = (x1 * y2 + x2 * y1) * (1 - product) * inverse
    y = (y1 * y2 + x1 * x2) * (1 + product) * inverse
    return x % PRIME, y % PRIME


def _public_key(seed: bytes) -> bytes:
    scalar = int.from_bytes(hashlib.sha512(seed).digest()[:SEED_BYTES], "little")
    scalar = scalar & (2**254 - 8) | 2**254
    point = NEUTRAL
    for bit in f"{scalar:b}":
        point = _add(point, point)
        if bit == "1":
            point = _add(point, BASE)
    x, y = point
    return (y | (x & 1) << 255).to_bytes(SEED_BYTES, "little")


def _strings(*strings: bytes) -> bytes:
    return b"".join(struct.pack(">I", len(string)) + string for string in strings)


@dataclass(frozen=True)
class Key:
    private: str  # the text of a key's file
    public: str  # as in authorized_keys and known_hosts


def draw() -> Key:
    seed = secrets.token_bytes(SEED_BYTES)
    point = _public_key(seed)
    public = _strings(KIND.encode(), point)
    # Two equal numbers show that the right passphrase was given. There is none, and no comment.
    secret = bytes(8) + public + _strings(seed + point, b"")
    secret += bytes(range(1, 1 + -len(secret) % BLOCK_BYTES))
    no_cipher = _strings(b"none", b"none", b"")
    content = b"openssh-key-v1\0" + no_cipher + struct.pack(">I", 1) + _strings(public, secret)
    label = "OPENSSH PRIVATE KEY"
    lines = base64.encodebytes(content).decode()
    return Key(
        f"-----BEGIN {label}-----\n{lines}-----END {label}-----\n",
        f"{KIND} {base64.b64encode(public).decode()}",
    )
