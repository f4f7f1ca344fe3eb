# SPDX-License-Identifier: GPL-2.0-or-later
"""GuestOptions on the command line."""

import argparse
import re
from dataclasses import fields
from ipaddress import IPv4Address
from pathlib import Path

from ..builder.kernel import DEBUG, SUITES
from ..messages import say
from . import arguments, places, variables
from .guest_options import FIRST_ADDRESS, GuestOptions
from .nics import RXE


def _words(text: str) -> list[str]:
    return text.split(",")


def kernel_choice(text: str) -> Path:
    names = {str(name): name for name in (*SUITES, DEBUG) if name}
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
        help="per guest: qhca (default), mlx5 (default with --root and --image), rxe or, "
        "in a checkout, vfio-user and vfio-user-mlx5",
    )
    add("--cards", type=int, metavar="N", help="cards of each guest, each on its own network")
    add(
        "--root",
        type=places.root_choice,
        metavar="PATH",
        help="the guests' user space: a folder, a tar file, docker://IMAGE or 'host'",
    )
    add(
        "--image",
        type=arguments.path,
        action="append",
        metavar="FILE",
        help="a cloud image to boot: once for all guests, or once for each",
    )
    add(
        "--share",
        type=arguments.path,
        metavar="DIR",
        help="a host folder, read-write at /mnt/share",
    )
    add("--mount", action="append", metavar="DIR[:ro]", help="a host folder, at its own path")
    add("--env", action="append", metavar="NAME[=VALUE]", help=variables.HELP)
    add("--internet", action="store_true", help="add a NIC that reaches the outside, and ssh")
    add("--packages", type=_words, action="extend", metavar="A,B", help="more Debian packages")
    add("--device-opt", action="append", metavar="KEY=VALUE", help="a property of the card")
    add("--pcap", type=arguments.path, metavar="FILE", help="capture guest 0's wire")
    add("--timeout", type=float, metavar="SECONDS", help="stop the guests and exit 124")
    add("--cpus", type=int, metavar="N", help="CPUs of each guest (default 1)")
    add("--cpu", metavar="MODEL", help="QEMU's CPU model, in place of one that has x86-64-v3")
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
        help="in a checkout: a kernel's build, 'debug', 'backports' or 'bookworm'",
    )
    add(
        "--coverage",
        type=arguments.path,
        metavar="DIR",
        help="with --kernel: report here which lines of the drivers have run",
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
    variables.say_what_is_unused(options.env)
    if options.network == "user" and options.first_address != FIRST_ADDRESS:
        say("--network user takes its address from DHCP: --first-address sets only the MAC address")
    if options.pcap and options.count == 1 and options.nic_of(0) == RXE:
        say("--pcap sees no packet that Soft-RoCE sends to itself: those never leave the guest")


def from_arguments(args: argparse.Namespace) -> GuestOptions:
    names = {field.name for field in fields(GuestOptions)}
    options = GuestOptions.of({name: value for name, value in vars(args).items() if name in names})
    _say_what_is_unused(options)
    return options
