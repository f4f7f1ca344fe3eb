# SPDX-License-Identifier: GPL-2.0-or-later
"""--internet: the NIC on libslirp, and the addresses that libslirp answers at."""

from ipaddress import IPv4Address, IPv4Network

from ..network.wires import VIRTIO_NIC
from ..options.guest_options import MAX_CARDS, GuestOptions
from .plan import Plan

# What a guest's /etc/hosts calls the host's loopback.
HOST_NAME = "host.qhca.internal"
USUAL_NETWORK = IPv4Network("10.0.2.0/24")
SPARE_NETWORK = IPv4Network("192.168.76.0/24")


def _network(options: GuestOptions) -> IPv4Network:
    """QEMU's usual one, unless a card is on that."""
    is_taken = options.network == "user" or any(
        options.address_of(0, card) in USUAL_NETWORK for card in range(options.cards)
    )
    return SPARE_NETWORK if is_taken else USUAL_NETWORK


def host_address(options: GuestOptions) -> IPv4Address:
    """The guests' router, which also stands for the host's 127.0.0.1."""
    return _network(options)[2]


def dns_address(options: GuestOptions) -> IPv4Address:
    return _network(options)[3]


def mac_of(rank: int) -> str:
    """A card's starts with 52:54."""
    return f"52:56:00:00:00:{rank:02x}"


def arguments(plan: Plan, rank: int) -> list[str]:
    options = plan.options
    addresses = f"net={_network(options)},host={host_address(options)},dns={dns_address(options)}"
    nic = f"{VIRTIO_NIC},bus=internet-slot,netdev=internet,mac={mac_of(rank)}"
    # In a slot after the cards', so that Linux finds it last, and they keep their names.
    return [
        *("-netdev", f"user,id=internet,ipv6=off,{addresses}"),
        *("-device", f"pcie-root-port,id=internet-slot,chassis={MAX_CARDS + 1}"),
        *("-device", nic),
    ]
