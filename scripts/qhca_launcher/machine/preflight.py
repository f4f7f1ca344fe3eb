# SPDX-License-Identifier: GPL-2.0-or-later
"""Checking, before any guest boots, the options that only the host, QEMU or card can judge."""

import mmap
import os
import re
import socket
import subprocess
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

from .. import paths
from ..builder import vfio_user
from ..cloud import layers
from ..messages import LauncherError, UsageError, quote_tail
from ..options.arguments import require
from ..options.guest_options import GuestOptions
from ..options.nics import CARD_KINDS
from ..processes import tied
from . import accel, vfio_user_server
from .qemu_command import card_device, kernel_command_line

# x86's COMMAND_LINE_SIZE, less its NUL.
MAX_KERNEL_COMMAND_LINE = 2047
QUIT = '{"execute": "qmp_capabilities"} {"execute": "quit"}'
HAS_LONG_MODE = """{"execute": "qmp_capabilities"}
{"execute": "qom-get", "arguments": {"path": "/machine/unattached/device[0]", "property": "lm"}}
{"execute": "quit"}"""


def _check_memory(options: GuestOptions) -> None:
    """Maps as much memory as QEMU will for a guest, without touching it."""
    try:
        mmap.mmap(-1, options.memory << 20, mmap.MAP_PRIVATE).close()
    except OSError:
        raise UsageError(f"--memory: this host cannot give a guest {options.memory}M") from None


def _check_creatable(option: str, place: Path) -> None:
    """Makes a file as a trial: that can fail despite permission, in /proc or on a full disk."""
    folder = next(each for each in (place, *place.parents) if each.exists())
    try:
        if folder.is_dir():
            tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        raise UsageError(f"{option}: no file can be made in {folder}") from None


def _check_capture(options: GuestOptions, capture: Path) -> None:
    """The capture replaces its file, which must not be one that the guests are made of."""
    sources = {each.file: "--image" for image in options.image for each in layers.of_image(image)}
    if isinstance(options.root, Path):
        sources[options.root] = "--root"
    for file, option in sources.items():
        require(not capture.samefile(file), f"--pcap would overwrite {file}, of {option}")


def check_host(options: GuestOptions) -> None:
    """The checks that can run before anything is built."""
    accel.wanted()
    _check_memory(options)
    for name in ("pcap", "artifacts", "coverage"):
        if place := getattr(options, name):
            _check_creatable(f"--{name}", place)
    if options.pcap and options.pcap.exists():
        _check_capture(options, options.pcap)
    # QEMU would create a missing TAP device, connected to nothing.
    for name in options.taps:
        known = (each for _, each in socket.if_nameindex())
        require(name in known, f"--network: there is no TAP device {name!r}")
    excess = len(os.fsencode(kernel_command_line(options, "qhca_disks=N")))
    excess -= MAX_KERNEL_COMMAND_LINE
    require(excess <= 0, f"--append: the kernel's command line would be {excess} bytes too long")


def _ask(command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        tied(command), input=text, capture_output=True, errors="replace", check=False
    )


def _card_refusal(options: GuestOptions, rank: int) -> str | None:
    """Has QEMU or qhca-server make this card with no guest, and returns its error, if any."""
    if options.has_server(rank):
        settings = vfio_user_server.card_arguments(options, rank)
        done = _ask([str(vfio_user.SERVER), "--check", *settings])
        preamble = "qhca-server: "
    else:
        device = card_device(options, rank, "id=nic")
        machine = [*accel.machine_arguments("tcg"), "-m", "16", "-S", "-qmp", "stdio"]
        done = _ask([str(paths.QEMU), *machine, "-device", device], QUIT)
        preamble = f"-device {device}: "
    if not done.returncode:
        return None
    _, found, complaint = done.stderr.partition(preamble)
    if not found:
        raise LauncherError(f"cannot try the card's options:\n{quote_tail(done.stderr, 20)}")
    return complaint.partition("\n")[0]


def _explain(complaint: str) -> str:
    """Rewords an error of QEMU or qhca-server in terms of the launcher's options."""
    if found := re.match(
        r"Property 'qhca(?:-mlx5)?\.(.*)' not found|the card has no property '(.*)'", complaint
    ):
        return f"--device-opt: the card has no property {found[1] or found[2]!r}; see docs/qemu.md"
    return f"--{complaint}" if complaint.startswith("fault: ") else f"--device-opt: {complaint}"


def _check_cards(options: GuestOptions) -> None:
    ranks = [rank for rank in range(options.count) if options.nic_of(rank) in CARD_KINDS]
    distinct = {(options.nic_of(rank), *options.faults_of(rank)): rank for rank in ranks}
    for rank in distinct.values():
        if (options.properties or options.faults_of(rank)) and (
            complaint := _card_refusal(options, rank)
        ):
            raise UsageError(_explain(complaint))


def _check_traces(options: GuestOptions) -> None:
    programs = [[str(paths.QEMU)], *([vfio_user.qemu_words()] if options.has_servers else [])]
    events = [name for qemu in programs for name in _ask([*qemu, "-trace", "help"]).stdout.split()]
    for pattern in options.trace:
        matches = any(fnmatchcase(name, pattern.removeprefix("-")) for name in events)
        require(matches, f"--trace: no event matches {pattern!r}; try 'qhca_*'")


def check_cpu(options: GuestOptions, accelerator: str) -> None:
    if not options.cpu:
        return
    machine = [*accel.machine_arguments(accelerator, options.cpu), "-m", "16", "-S"]
    for rank in {options.has_server(rank): rank for rank in range(options.count)}.values():
        qemu = vfio_user.qemu_words() if options.has_server(rank) else [str(paths.QEMU)]
        done = _ask([*qemu, *machine, "-qmp", "stdio"], HAS_LONG_MODE)
        if done.returncode:
            errors = [line for line in done.stderr.splitlines() if "warning: " not in line]
            raise UsageError(f"--cpu: {' '.join(errors).partition(': ')[2]}")
        require('"return": true' in done.stdout, f"--cpu: {options.cpu} is no 64-bit CPU")


def check_built(options: GuestOptions) -> None:
    """The checks that run QEMU or qhca-server, and so must follow the build."""
    _check_cards(options)
    if options.trace:
        _check_traces(options)
