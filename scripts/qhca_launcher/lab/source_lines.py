# SPDX-License-Identifier: GPL-2.0-or-later
"""Adding source lines to a kernel's stack traces.

Linux's decode_stacktrace.sh reads the kernel's debugging information anew for each frame,
and misplaces those of a module's functions that are not in .text, such as its init.
"""

import re
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..builder import driver
from ..builder.kernel import Kernel

FRAME = re.compile(
    r"(?<![\w.])(?P<function>[\w.]+)\+0x(?P<offset>[0-9a-f]{1,8})/0x(?P<size>[0-9a-f]{1,8})"
    r"( \[(?P<module>\w+)\])?"
)
# The kernel marks with "?" the addresses that merely lie on the stack.
GUESSED_FRAME = re.compile(r"^.{0,50} \? [\w.]+\+0x.*\n", re.MULTILINE)
SYMBOL = re.compile(r"^(\w+) .{6}F (\S+)\t(\w+) (?:\S+ )?(\S+)$", re.MULTILINE)


@dataclass(frozen=True)
class Frame:
    module: str | None
    function: str
    offset: int
    size: int  # up to the next symbol, so with any padding


def _frame_of(found: re.Match[str]) -> Frame:
    # Any other address than the instruction pointer is the one after a call.
    offset = max(int(found["offset"], 16) - ("RIP: " not in found.string), 0)
    return Frame(found["module"], found["function"], offset, int(found["size"], 16))


def _output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, errors="replace", check=False).stdout


def _places(file: Path, frames: Collection[Frame]) -> dict[str, dict[Frame, int]]:
    """The address of each frame, by section."""
    symbols = defaultdict(list)
    for address, section, size, name in SYMBOL.findall(_output("objdump", "--syms", file)):
        symbols[name].append((int(size, 16), section, int(address, 16)))
    places: dict[str, dict[Frame, int]] = defaultdict(dict)
    for frame in frames:
        # Static functions may share a name.
        if fitting := [each for each in symbols[frame.function] if each[0] <= frame.size]:
            _, section, address = max(fitting)
            places[section][frame] = address + frame.offset
    return places


def _look_up(file: Path, frames: Collection[Frame]) -> Iterator[tuple[Frame, list[str]]]:
    """For each frame its line, and then those of the calls that the compiler has inlined."""
    for section, places in _places(file, frames).items():
        # A module is not linked yet, so each of its sections starts at 0.
        within = [f"--section={section}"] if file.suffix == ".ko" else []
        command = ["addr2line", "--addresses", "--inlines", *within, f"--exe={file}"]
        answers = re.split(r"(?m)^0x\w+\n", _output(*command, *map(hex, places.values())))[1:]
        for frame, answer in zip(places, answers, strict=False):
            yield frame, re.findall(r"^(.+:[1-9]\d*)", answer, re.MULTILINE)


def annotate_with(text: str, files: Mapping[str | None, Path], top: Path) -> str:
    """files has each module's by its name, and the kernel's as None. top is Linux's source."""
    lines = GUESSED_FRAME.sub("", text).splitlines()
    frames = [found and _frame_of(found) for found in map(FRAME.search, lines)]
    sources: dict[Frame, list[str]] = {}
    for module, file in files.items():
        if wanted := {frame for frame in frames if frame and frame.module == module}:
            sources.update(_look_up(file, wanted))
    for number, frame in enumerate(frames):
        # WARN() names its line itself.
        if frame and (places := sources.get(frame)) and "WARNING: CPU" not in lines[number]:
            lines[number] += f" at {' < '.join(short_path(place, top) for place in places)}"
    return "\n".join(lines)


def short_path(path: str, top: Path) -> str:
    """From the top of Linux's source or of the checkout, even if it was built elsewhere."""
    found = re.search(rf"(^{re.escape(str(top))}/|/(?=guest-driver/)|/debug/linux/)(.*)", path)
    return (found[2] if found else path).removeprefix("./")


def annotate(text: str, kernel: Kernel, booted: float) -> str:
    """Leaves alone the frames that it has no right lines for.

    Debian's kernels have none, and a tree may have been built again or cleaned since the boot.
    """
    if not kernel.tree:
        return text
    files: dict[str | None, Path] = {None: kernel.tree / "vmlinux"}
    try:
        files.update(driver.modules_with_symbols(kernel).items())
    except OSError:
        return text
    running = {
        name: file
        for name, file in files.items()
        if file.exists() and file.stat().st_mtime < booted
    }
    return annotate_with(text, running, kernel.tree)
