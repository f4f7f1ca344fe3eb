# SPDX-License-Identifier: GPL-2.0-or-later
"""The options that describe a set of guests, shared by run, up and the tests."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from ..builder.kernel import BOOKWORM, DEBUG, MLX5_CONFIG, OWN_FILES, Kernel, missing_options
from . import arguments, places, variables
from .arguments import require
from .nics import CARD_KINDS, DRIVERS, MLX5, NATIVE, NIC_KINDS, SERVER_KINDS
from .places import Mount

MACSEC_CIPHERS = ("gcm-aes-128", "gcm-aes-256", "gcm-aes-xpn-128", "gcm-aes-xpn-256")
MLX5_MACSEC = "CONFIG_MLX5_MACSEC"
FIRST_ADDRESS = IPv4Address("10.77.0.1")
MAX_GUESTS = 32
MAX_CARDS = 4
MAX_MOUNTS = 8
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
    """Each field is the option of the same name; guest_arguments.py describes them."""

    count: int = 2
    nic: tuple[str, ...] = (NATIVE,)
    cards: int = 1
    root: str | Path | None = None
    image: tuple[Path, ...] = ()
    share: Path | None = None
    mount: tuple[Mount, ...] = ()
    env: tuple[str, ...] = ()
    internet: bool = False
    packages: tuple[str, ...] = ()
    device_opt: tuple[str, ...] = ()
    pcap: Path | None = None
    timeout: float | None = None
    cpus: int = 1
    cpu: str | None = None
    memory: int = 1024
    huge_pages: int = 0
    iommu: bool = False
    network: str = "private"
    first_address: IPv4Address = FIRST_ADDRESS
    macsec: bool = False
    macsec_cipher: str | None = None
    kernel: Path | None = None
    coverage: Path | None = None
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
        """Takes values as people write them, such as a list or one value for a tuple.

        With several NICs or images, count defaults to theirs.
        """
        values = dict(given)
        if isinstance(values.get("env"), Mapping):
            values["env"] = [f"{name}={value}" for name, value in values["env"].items()]
        for name, value in values.items():
            if isinstance(getattr(cls, name, None), tuple):
                is_one = isinstance(value, str | os.PathLike | Mount)
                values[name] = (value,) if is_one else tuple(value)
        values["mount"] = tuple(map(Mount.of, values.get("mount", ())))
        values["image"] = tuple(arguments.path(os.fspath(each)) for each in values.get("image", ()))
        if values.get("root") is not None:
            values["root"] = places.root_choice(values["root"])
        if values.get("root") or values["image"]:
            values.setdefault("nic", (MLX5,))  # the face that needs nothing of ours there
        if (most := max(len(values.get("nic", ())), len(values["image"]))) > 1:
            values.setdefault("count", most)
        return cls(**values)

    def __post_init__(self) -> None:
        self._check_machines()
        self._check_nics()
        self._check_drivers()
        self._check_network()
        self._check_cards()
        self._check_debugging()
        self._check_coverage()
        self._check_system()
        self._check_folders()
        variables.check(self.env)
        if self.pcap:
            arguments.check_output_file("--pcap", self.pcap)
        if self.timeout is not None:
            require(0 < self.timeout < math.inf, "--timeout must be a positive number of seconds")

    def _check_machines(self) -> None:
        tree = Kernel(self.kernel).own_tree
        for file in [tree / name for name in OWN_FILES] if tree else []:
            built = os.path.isfile(file)
            require(built, f"--kernel: no {file}: run `make bzImage modules` there")
        require(
            not (tree and re.search(r"[\s:]", str(tree))),
            f"--kernel: Linux's build refuses a path with a space or a colon: {tree}",
        )
        require(1 <= self.count <= MAX_GUESTS, f"-n must be from 1 to {MAX_GUESTS}")
        require(1 <= self.cpus <= MAX_CPUS, f"--cpus must be from 1 to {MAX_CPUS}")
        require(self.cpu != "", "--cpu: the model's name is empty")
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
        require(self.has_card or not self.device_opt, "--device-opt: no guest has the card")

    def _check_drivers(self) -> None:
        require(
            not (self.kernel == BOOKWORM and NATIVE in self.drivers),
            "--kernel bookworm: qhca's own driver needs Linux 6.12, and this is 6.1: "
            "use --nic mlx5 or --nic rxe",
        )
        if MLX5 in self.drivers and (tree := Kernel(self.kernel).own_tree):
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
        # An image brings its own kernel, so only its guest can tell.
        if self.cipher and MLX5 in self.drivers and not self.image:
            require(
                self.kernel == DEBUG or Kernel(self.kernel).has(MLX5_MACSEC),
                f"--macsec: --nic mlx5 needs a kernel with {MLX5_MACSEC}, which this one lacks: "
                "use --kernel debug",
            )

    def _check_cards(self) -> None:
        require(1 <= self.cards <= MAX_CARDS, f"--cards must be from 1 to {MAX_CARDS}")
        require(
            self.cards == 1 or self.network in ("private", "socket"),
            f"--cards: --network {self.network.partition(':')[0]} is a network for one card",
        )
        require(
            self.first_address.packed[2] + self.cards <= 256,
            "--first-address: each further card takes the next /24 network, and there is none",
        )

    def _check_system(self) -> None:
        for name in self.packages:
            require(PACKAGE_NAME.fullmatch(name), f"--packages: {name!r} is no package name")
        require(
            not (self.packages and (self.root or self.image)),
            "--packages adds to qhca's own Debian: with --root or --image, "
            "use --internet and that system's package manager",
        )
        if self.root:
            places.check_root(self.root)
        for image in self.image:
            arguments.check_input_file("--image", image)
        require(
            len(self.image) in (0, 1, self.count),
            f"--image names {len(self.image)} files for {self.count} guests: give one, or one each",
        )
        for name in ("root", "kernel", "append", "iommu", "gdb") if self.image else ():
            require(
                not getattr(self, name),
                f"--{name} does not go with --image, which boots its own kernel and system",
            )

    def _check_folders(self) -> None:
        if self.share:
            arguments.check_folder("--share", self.share, os.R_OK)
        require(len(self.mount) <= MAX_MOUNTS, f"--mount can be given up to {MAX_MOUNTS} times")
        for mount in self.mount:
            mount.check()
            require(
                not (self.share and mount.overlaps(Path(places.SHARE))),
                f"--mount: {mount.folder} is in the way of --share, at {places.SHARE}",
            )
            require(
                replace(mount, read_only=not mount.read_only) not in self.mount,
                f"--mount: {mount.folder} is given both with :ro and without",
            )
        if self.root == places.HOST and not self.share:
            places.check_current_folder(self.mount)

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

    def _check_coverage(self) -> None:
        if not self.coverage:
            return
        arguments.check_output_folder("--coverage", self.coverage)
        kernel = Kernel(self.kernel)
        require(kernel.tree, "--coverage needs --kernel debug, or a kernel's build")
        for option in ("CONFIG_GCOV_KERNEL", "CONFIG_CC_IS_GCC") if kernel.own_tree else ():
            require(kernel.has(option), f"--coverage: the kernel in {kernel.tree} lacks {option}")

    @property
    def drivers(self) -> set[str]:
        return {DRIVERS[kind] for kind in self.nic}

    @property
    def has_card(self) -> bool:
        return any(kind in CARD_KINDS for kind in self.nic)

    @property
    def has_servers(self) -> bool:
        return any(kind in SERVER_KINDS for kind in self.nic)

    @property
    def chosen_kernel(self) -> Kernel:
        """The kernel to build. With --nic mlx5 it need not be one that qhca.ko builds for."""
        is_for_mlx5 = self.kernel and MLX5 in self.drivers and NATIVE not in self.drivers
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

    def driver_of(self, rank: int) -> str:
        """NATIVE, MLX5 or RXE."""
        return DRIVERS[self.nic_of(rank)]

    def image_of(self, rank: int) -> Path:
        return self.image[rank % len(self.image)]

    def address_of(self, rank: int, card: int = 0) -> IPv4Address:
        return self.first_address + 256 * card + rank

    def has_server(self, rank: int) -> bool:
        """Is this guest's card in qhca-server, and its QEMU a stock one?"""
        return self.nic_of(rank) in SERVER_KINDS


def _split_fault(text: str) -> tuple[int | None, str]:
    found = re.fullmatch(r"(\d{1,9}):(.*)", text, re.DOTALL)
    return (int(found[1]), found[2]) if found else (None, text)
