# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's options as keywords. Its own parser reads them, and words the complaints."""

import argparse
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from ipaddress import IPv4Address
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, Unpack

from qhca_launcher import cli
from qhca_launcher.options import guest_arguments
from qhca_launcher.options.arguments import require
from qhca_launcher.options.guest_options import GuestOptions
from qhca_launcher.options.places import Mount

if TYPE_CHECKING:
    from .guests import Guests

Place = str | os.PathLike[str]
Words = str | Sequence[str]
# Options that have been read, by the names of GuestOptions' fields.
Layer = dict[str, Any]

DEFAULTS = {field.name: field.default for field in fields(GuestOptions)}
# These have one value for each guest. Further values of other lists add to the earlier ones.
BY_RANK = ("nic", "image")


class Options(TypedDict, total=False):
    """The options of `qhca run`, with `count` for -n. None stands for the default."""

    count: int | None
    nic: Words | None
    cards: int | None
    root: Place | None
    image: Place | Sequence[Place] | None
    share: Place | None
    mount: Place | Sequence[Place] | None
    env: Mapping[str, object] | Words | None
    internet: bool
    packages: Words | None
    device_opt: Mapping[str, object] | Words | None
    pcap: Place | None
    timeout: float | None
    cpus: int | None
    cpu: str | None
    memory: int | str | None
    huge_pages: int | None
    iommu: bool
    network: str | None
    first_address: str | IPv4Address | None
    macsec: bool
    macsec_cipher: str | None
    kernel: Place | None
    coverage: Place | None
    append: Words | None
    cold_boot: bool
    gdb: bool
    fault: Words | None
    trace: Words | None
    artifacts: Place | None
    qemu_arg: Words | None
    show_command: bool
    no_build: bool


class Boot(Protocol):
    """The type of the fixture qhca_boot."""

    def __call__(self, *, reuse: bool | None = None, **options: Unpack[Options]) -> "Guests": ...


def _text(name: str, value: object) -> str:
    if not isinstance(value, os.PathLike):
        return str(value)
    # A path is never a word such as "host", and keeps a ":ro" at its end.
    if name in ("root", "kernel"):
        return os.path.join(os.curdir, value)
    return os.fsdecode(value) + (":rw" if name == "mount" else "")


def _setting(name: str, key: object, value: object) -> str:
    if name == "device_opt" and isinstance(value, bool):
        value = "on" if value else "off"
    return str(key) if value is None else f"{key}={value}"


def _words_for(name: str, value: object) -> list[str]:
    require(name in DEFAULTS, f"there is no option {name!r}; there are: {', '.join(DEFAULTS)}")
    flag = "-n" if name == "count" else f"--{name.replace('_', '-')}"
    if value is None:
        return []
    if isinstance(DEFAULTS[name], bool):
        require(isinstance(value, bool), f"{flag}: {value!r} is neither True nor False")
        return [flag] if value else []
    values = [value]
    if isinstance(value, Iterable) and not isinstance(value, str):
        require(isinstance(DEFAULTS[name], tuple), f"{flag} takes one value, not {value!r}")
        is_mapping = isinstance(value, Mapping)
        require(not is_mapping or name in ("env", "device_opt"), f"{flag} takes no dictionary")
        values = [*value]
        if isinstance(value, Mapping):
            values = [_setting(name, *item) for item in value.items()]
    texts = [_text(name, each) for each in values]
    require(not any("\0" in text for text in texts), f"{flag}: the value has a NUL character")
    return [f"{flag}={text}" for text in ([",".join(texts)] if name == "nic" and texts else texts)]


def from_words(words: Sequence[str]) -> Layer:
    """Reads options as on the command line. Paths are relative to the current folder."""
    args = cli.parse_possible(["up", *words])
    layer = {name: value for name, value in vars(args).items() if name in DEFAULTS}
    if "mount" in layer:
        layer["mount"] = [Mount.of(each) for each in layer["mount"]]
    return layer


def from_keywords(given: Mapping[str, object]) -> Layer:
    """An option that is None, False or empty has the value None, to undo an earlier layer."""
    words = [word for name, value in given.items() for word in _words_for(name, value)]
    return dict.fromkeys(given) | from_words(words)


def combine(layers: Iterable[Layer]) -> GuestOptions:
    """A later layer goes before an earlier one."""
    merged: Layer = {}
    for layer in layers:
        for name, value in layer.items():
            if value is None:
                merged.pop(name, None)
            elif isinstance(value, list) and name not in BY_RANK:
                merged[name] = [*merged.get(name, ()), *value]
            else:
                merged[name] = value
    return guest_arguments.from_arguments(argparse.Namespace(**merged))
