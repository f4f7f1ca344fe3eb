# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks that each part of the card uses only the layers below it, and the engine no face."""

import re
from collections.abc import Iterator
from pathlib import Path

from .. import paths
from .cases import Case, Request

# The folders of hw/hca that make up the engine, lowest first. docs/architecture.md describes them.
ENGINE = (
    "core",
    "wire",
    "fault",
    "bus",
    "port",
    "queue",
    "memory",
    "ethernet",
    "transport",
    "verbs",
    "control",
    "state",
    "inspect",
)
TOP = "."  # the files of hw/hca itself, which may use any layer and any face
# The rest of include/qhca is the native face's.
SHARED_HEADERS = {"caps.h", "constants.h", "counters.h", "port_reasons.h", "reasons.h"}
NATIVE = "face/native"

COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
DEFINITION = re.compile(r"^(?!static)(?:\w[^;{}=()\n]*?)?\b(qhca_\w+)\([^;{}]*\)\n\{", re.MULTILINE)
NAME = re.compile(r"\bqhca_\w+")
LAYOUT = re.compile(r"\bstruct qhca_\w+|\bqhca_[lb]e\d+")


def _layer_of(file: Path) -> str:
    """Each face is a layer of its own."""
    folders = file.parts[:-1]
    return "/".join(folders[: 2 if folders[:1] == ("face",) else 1]) or TOP


def _may_use(user: str, used: str) -> bool:
    if user in (used, TOP):
        return True
    return used in ENGINE and (user not in ENGINE or ENGINE.index(used) < ENGINE.index(user))


def _layer_of_header(card: Path, file: Path, name: str) -> str | None:
    """None for one that all may include: a public header, a shared one or a library's."""
    if name.startswith("qhca/"):
        return None if name.removeprefix("qhca/") in SHARED_HEADERS else NATIVE
    for folder in (card / file.parent, card):
        if (header := (folder / name).resolve()).is_file():
            layer = _layer_of(header.relative_to(card)) if card in header.parents else NATIVE
            return None if layer == TOP else layer
    return None


def violations(card: Path) -> Iterator[str]:
    texts = {
        file.relative_to(card): COMMENT.sub("", file.read_text())
        for file in sorted(card.rglob("*.[ch]"))
    }
    homes = {name: file for file, text in texts.items() for name in DEFINITION.findall(text)}
    for file, text in texts.items():
        layer = _layer_of(file)
        if layer not in (*ENGINE, TOP) and not layer.startswith("face/"):
            yield f"{file}: its folder is not among the layers in {Path(__file__).name}"
            continue
        for name in INCLUDE.findall(text):
            if (used := _layer_of_header(card, file, name)) and not _may_use(layer, used):
                yield f"{file}: {layer} may not include {name}, which belongs to {used}"
        # Any file sees the public headers, whose functions are defined in all layers.
        for name in sorted(set(NAME.findall(text)) & homes.keys()):
            if not _may_use(layer, _layer_of(homes[name])):
                yield f"{file}: {layer} may not call {name}(), which is in {homes[name]}"
        if layer in ENGINE:
            for name in sorted(set(LAYOUT.findall(text))):
                yield f"{file}: {layer} may not use {name}, which is a face's layout"


def layers(_request: Request) -> Iterator[Case]:
    found = list(violations(paths.REPO / "hw/hca"))
    yield Case("layers", not found, "\n".join(found))
