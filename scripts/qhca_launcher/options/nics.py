# SPDX-License-Identifier: GPL-2.0-or-later
"""The kinds of NIC that --nic has, and the names of a guest's cards."""

NATIVE = "qhca"
MLX5 = "mlx5"
RXE = "rxe"
VFIO_USER = "vfio-user"
VFIO_USER_MLX5 = "vfio-user-mlx5"

# What each kind is to its guest, which cannot tell a card in QEMU from one in qhca-server.
DRIVERS = {NATIVE: NATIVE, MLX5: MLX5, RXE: RXE, VFIO_USER: NATIVE, VFIO_USER_MLX5: MLX5}
NIC_KINDS = tuple(DRIVERS)
CARD_KINDS = tuple(kind for kind in NIC_KINDS if kind != RXE)
SERVER_KINDS = (VFIO_USER, VFIO_USER_MLX5)


def numbered(name: str, card: int) -> str:
    """The name of something that each card has one of. Card 0's has no number."""
    return f"{name}-{card}" if card else name
