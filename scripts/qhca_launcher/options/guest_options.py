# SPDX-License-Identifier: GPL-2.0-or-later
"""The options that describe a set of guests, shared by run, up and the tests."""

import argparse
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from ..builder.kernel import BOOKWORM, MLX5_CONFIG, OWN_FILES, SUITES, Kernel, missing_options
from ..messages import say
from . import arguments
from .arguments import require

VFIO_USER = "vfio-user"
MLX5 = "mlx5"
NIC_KINDS = ("qhca", MLX5, "rxe", VFIO_USER)
NATIVE_KINDS = ("qhca", VFIO_USER)  # those that qhca.ko drives
CARD_KINDS = (*NATIVE_KINDS, MLX5)
MACSEC_CIPHERS = ("gcm-aes-128", "gcm-aes-256", "gcm-aes-xpn-128", "gcm-aes-xpn-256")
FIRST_ADDRESS = IPv4Address("10.77.0.1")
MAX_GUESTS = 32
MAX_CPUS = 64
MIN_MEMORY_MIB = 256
KERNEL_MIB = 64  # the least memory that huge pages must leave to the kernel
PACKAGE_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]")
PROPERTY = re.compile(r"[A-Za-z][\w.-]*=.*", re.DOTALL)
TRACE_PATTERN = re.compile(r"-?[\w*?]+", re.ASCII)
OWN_PROPERTIES = ("id", "bus", "addr", "netdev", "mac", "driver")
FAULT_PROPERTY = "fault="


@dataclass(frozen=True)
class GuestOptions:
    """Each field is the option of the same name; add_arguments() describes them."""

    count: int = 2
    nic: tuple[str, ...] = ("qhca",)
    share: Path | None = None
    packages: tuple[str, ...] = ()
    device_opt: tuple[str, ...] = ()
    pcap: Path | None = None
    timeout: float | None = None
    cpus: int = 1
    memory: int = 1024
    huge_pages: int = 0
    iommu: bool = False
    network: str = "private"
    first_address: IPv4Address = FIRST_ADDRESS
    macsec: bool = False
    macsec_cipher: str | None = None
    kernel: Path | None = None
    append: tuple[str, ...] = ()
    cold_boot: bool = False
    gdb: bool = False
    fault: tuple[str, ...] = ()
    trace: tuple[str, ...] = ()
    artifacts: Path | None = None
    qemu_arg: tuple[str, ...] = ()
    show_command: bool = False
    no_build: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "GuestOptions":
        """Accepts a list or a string for a tuple. With several NICs, count defaults to theirs."""
        values = dict(given)
        for name, value in given.items():
            if isinstance(getattr(cls, name, None), tuple):
                values[name] = (value,) if isinstance(value, str) else tuple(value)
        if len(values.get("nic", ())) > 1:
            values.setdefault("count", len(values["nic"]))
        return cls(**values)

    def __post_init__(self) -> None:
        self._check_machines()
        self._check_nics()
        self._check_drivers()
        self._check_network()
        self._check_debugging()
        for name in self.packages:
            require(PACKAGE_NAME.fullmatch(name), f"--packages: {name!r} is no package name")
        if self.share:
            arguments.check_folder("--share", self.share, os.R_OK)
        if self.pcap:
            arguments.check_output_file("--pcap", self.pcap)
        if self.timeout is not None:
            require(0 < self.timeout < math.inf, "--timeout must be a positive number of seconds")

    def _check_machines(self) -> None:
        tree = Kernel(self.kernel).tree
        for file in [tree / name for name in OWN_FILES] if tree else []:
            built = os.path.isfile(file)
            require(built, f"--kernel: no {file}: run `make bzImage modules` there")
        require(
            not (tree and re.search(r"[\s:]", str(tree))),
            f"--kernel: Linux's build refuses a path with a space or a colon: {tree}",
        )
        require(1 <= self.count <= MAX_GUESTS, f"-n must be from 1 to {MAX_GUESTS}")
        require(1 <= self.cpus <= MAX_CPUS, f"--cpus must be from 1 to {MAX_CPUS}")
        require(self.memory >= MIN_MEMORY_MIB, f"--memory must be at least {MIN_MEMORY_MIB}M")
        most = (self.memory - KERNEL_MIB) // 2
        require(
            0 <= self.huge_pages <= most, "--huge-pages must fit in --memory, beside the kernel"
        )

    def _check_nics(self) -> None:
        for kind in self.nic:
            require(kind in NIC_KINDS, f"--nic: {kind!r} is not one of {', '.join(NIC_KINDS)}")
        require(
            len(self.nic) in (1, self.count),
            f"--nic names {len(self.nic)} kinds for {self.count} guests: give one, or one each",
        )
        for setting in self.device_opt:
            require(PROPERTY.fullmatch(setting), f"--device-opt: {setting!r} is no KEY=VALUE")
            key = setting.partition("=")[0]
            require(key not in OWN_PROPERTIES, f"--device-opt: the launcher sets {key} itself")
        has_card = any(kind in CARD_KINDS for kind in self.nic)
        require(has_card or not self.device_opt, "--device-opt: no guest has the card")

    def _check_drivers(self) -> None:
        require(
            not (self.kernel == BOOKWORM and self._has_native_card),
            "--kernel bookworm: qhca's own driver needs Linux 6.12, and this is 6.1: "
            "use --nic mlx5 or --nic rxe",
        )
        if MLX5 in self.nic and (tree := Kernel(self.kernel).tree):
            missing = ", ".join(missing_options(tree / ".config", MLX5_CONFIG))
            require(not missing, f"--nic mlx5: the kernel in {tree} lacks {missing}")

    def _check_network(self) -> None:
        if self.network == "user":
            require(self.count == 1, "--network user joins no guests to each other: use -n 1")
            require(not self.cipher, "--macsec: --network user carries no MACsec")
        elif self.network.startswith("tap:"):
            require(
                len(self.taps) == self.count and all(self.taps),
                f"--network tap: needs one name for each of the {self.count} guests",
            )
            require(len(set(self.taps)) == self.count, "--network tap: names a device twice")
        elif self.network == "socket":
            require(self.count == 2, "--network socket joins two guests")
        else:
            kinds = "private, socket, user or tap:NAME,..."
            require(self.network == "private", f"--network must be {kinds}")
        first = self.first_address
        require(
            first.packed[0] and not (first.is_loopback or first.is_multicast or first.is_reserved),
            f"--first-address: {first} is a loopback, multicast or reserved address",
        )
        require(
            1 <= first.packed[3] <= 255 - self.count,
            "--first-address: the guests' addresses must fit in one /24 network",
        )
        require(
            self.macsec_cipher in (None, *MACSEC_CIPHERS),
            f"--macsec-cipher: {self.macsec_cipher!r} is not one of {', '.join(MACSEC_CIPHERS)}",
        )
        require(
            not (self.cipher and MLX5 in self.nic),
            "--macsec: the card offloads no MACsec with --nic mlx5",
        )

    def _check_debugging(self) -> None:
        for rank, spec in map(_split_fault, self.fault):
            require(spec, "--fault: the spec is empty")
            ranks = range(self.count) if rank is None else [rank]
            require(
                any(each < self.count and self.nic_of(each) in CARD_KINDS for each in ranks),
                f"--fault: there is no card to give {spec!r} to",
            )
        for pattern in self.trace:
            require(TRACE_PATTERN.fullmatch(pattern), f"--trace: {pattern!r} is no pattern")
        if self.artifacts:
            arguments.check_output_folder("--artifacts", self.artifacts)

    @property
    def _has_native_card(self) -> bool:
        return any(kind in NATIVE_KINDS for kind in self.nic)

    @property
    def chosen_kernel(self) -> Kernel:
        """The kernel to build. With --nic mlx5 it need not be one that qhca.ko builds for."""
        is_for_mlx5 = self.kernel and MLX5 in self.nic and not self._has_native_card
        return Kernel(self.kernel, with_module=not (is_for_mlx5 or self.kernel == BOOKWORM))

    @property
    def properties(self) -> list[str]:
        """The KEY=VALUE settings of --device-opt, except fault=."""
        return [setting for setting in self.device_opt if not setting.startswith(FAULT_PROPERTY)]

    def faults_of(self, rank: int) -> list[str]:
        """This guest's fault specs: first those of --device-opt, then those of --fault."""
        settings = (each for each in self.device_opt if each.startswith(FAULT_PROPERTY))
        specs = [setting.removeprefix(FAULT_PROPERTY) for setting in settings]
        return specs + [
            spec for only, spec in map(_split_fault, self.fault) if only in (None, rank)
        ]

    def without_faults(self) -> "GuestOptions":
        return replace(self, device_opt=tuple(self.properties), fault=())

    @property
    def cipher(self) -> str | None:
        """MACsec's cipher suite; None without MACsec."""
        return self.macsec_cipher or (MACSEC_CIPHERS[0] if self.macsec else None)

    @property
    def taps(self) -> list[str]:
        return self.network[4:].split(",") if self.network.startswith("tap:") else []

    def nic_of(self, rank: int) -> str:
        return self.nic[rank % len(self.nic)]

    def has_server(self, rank: int) -> bool:
        """Is this guest's card in qhca-server, and its QEMU a stock one?"""
        return self.nic_of(rank) == VFIO_USER


def _split_fault(text: str) -> tuple[int | None, str]:
    found = re.fullmatch(r"(\d{1,9}):(.*)", text, re.DOTALL)
    return (int(found[1]), found[2]) if found else (None, text)


def _words(text: str) -> list[str]:
    return text.split(",")


def kernel_choice(text: str) -> Path:
    names = {str(name): name for name in SUITES if name}
    return names.get(text) or arguments.path(text)


def _address(text: str) -> IPv4Address:
    try:
        return IPv4Address(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no IPv4 address") from None


def _mebibytes(text: str) -> int:
    found = re.fullmatch(r"(\d{1,9})([MG]?)", text.upper())
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512M or 4G")
    return int(found[1]) * (1024 if found[2] == "G" else 1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("guests", argument_default=argparse.SUPPRESS).add_argument
    add("-n", dest="count", type=int, metavar="N", help="number of guests (default 2)")
    add(
        "--nic",
        type=_words,
        metavar="KIND,...",
        help="per guest: qhca (default), mlx5, rxe or, in a checkout, vfio-user",
    )
    add(
        "--share",
        type=arguments.path,
        metavar="DIR",
        help="a host folder, read-write at /mnt/share",
    )
    add("--packages", type=_words, action="extend", metavar="A,B", help="more Debian packages")
    add("--device-opt", action="append", metavar="KEY=VALUE", help="a property of the card")
    add("--pcap", type=arguments.path, metavar="FILE", help="capture guest 0's wire")
    add("--timeout", type=float, metavar="SECONDS", help="stop the guests and exit 124")
    add("--cpus", type=int, metavar="N", help="CPUs of each guest (default 1)")
    add("--memory", type=_mebibytes, metavar="SIZE", help="memory of each guest (default 1G)")
    add("--huge-pages", type=int, metavar="N", help="reserve N pages of 2 MiB in each guest")
    add("--iommu", action="store_true", help="put the guests' devices behind an IOMMU")
    add("--network", metavar="KIND", help="private (default), socket, user, or tap:NAME,...")
    add("--first-address", type=_address, metavar="IPV4", help="guest 0's (default 10.77.0.1)")
    add("--macsec", action="store_true", help="put the guests' addresses inside MACsec")
    add("--macsec-cipher", metavar="SUITE", help="the same, with this suite (default gcm-aes-128)")
    add(
        "--kernel",
        type=kernel_choice,
        metavar="PATH",
        help="in a checkout: a kernel's build, 'backports' or 'bookworm'",
    )
    add("--append", action="append", metavar="TEXT", help="add to the kernel's command line")
    add("--cold-boot", action="store_true", help="boot the kernel, rather than resume it")
    add("--gdb", action="store_true", help="in a checkout: have guest 0 wait for a debugger")
    add("--fault", action="append", metavar="[N:]SPEC", help="a fault, for guest N or for all")
    add("--trace", action="append", metavar="PATTERN", help="QEMU trace events, such as 'qhca_*'")
    add(
        "--artifacts",
        type=arguments.path,
        metavar="DIR",
        help="save logs, counters and refusals here",
    )
    add("--qemu-arg", action="append", metavar="WORD", help="add a word to QEMU's command line")
    add("--show-command", action="store_true", help="print each QEMU command line")
    add("--no-build", action="store_true", help="use what was last built, even if it is stale")


def _say_what_is_unused(options: GuestOptions) -> None:
    latest: dict[str, str] = {}
    for setting in options.properties:
        key = setting.partition("=")[0]
        if latest.get(key, setting) != setting:
            arguments.say_replaced("--device-opt", latest[key], setting)
        latest[key] = setting
    if options.network == "user" and options.first_address != FIRST_ADDRESS:
        say("--network user takes its address from DHCP: --first-address sets only the MAC address")
    if options.pcap and options.count == 1 and options.nic_of(0) == "rxe":
        say("--pcap sees no packet that Soft-RoCE sends to itself: those never leave the guest")


def from_arguments(args: argparse.Namespace) -> GuestOptions:
    names = {field.name for field in fields(GuestOptions)}
    options = GuestOptions.of({name: value for name, value in vars(args).items() if name in names})
    _say_what_is_unused(options)
    return options
