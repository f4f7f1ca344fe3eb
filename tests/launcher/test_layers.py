# SPDX-License-Identifier: GPL-2.0-or-later
"""The linter of the card's layers, on a copy of the card with one wrong line."""

import re
import shutil

import pytest

from qhca_launcher import paths
from qhca_launcher.checks import layers


@pytest.fixture
def card(tmp_path):
    for part in ("hw/hca", "include"):
        shutil.copytree(paths.REPO / part, tmp_path / part)
    return tmp_path / "hw/hca"


def test_card_keeps_to_its_layers(card):
    assert list(layers.violations(card)) == []


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("queue/sq.c", '#include "face/native/ring.h"', "belongs to face/native"),
        ("inspect/rows.h", '#include "../face/native/eth.h"', "belongs to face/native"),
        ("queue/sq.c", '#include "qhca/wqe.h"', "may not include qhca/wqe.h"),
        ("queue/sq.c", "#include <qhca/wqe.h>", "may not include qhca/wqe.h"),
        ("queue/sq.c", '#include "../../../include/qhca/wqe.h"', "belongs to face/native"),
        ("verbs/qp.c", "struct qhca_caps caps;", "may not use struct qhca_caps"),
        ("port/send.c", '#include "transport/transport.h"', "belongs to transport"),
        ("core/dma.c", "qhca_reset(card);", "may not call qhca_reset(), which is in control/"),
        ("control/run.c", "qhca_bar_read(card, 0, 0, 4);", "which is in hca.c"),
        ("face/other/regs.c", '#include "face/native/ring.h"', "belongs to face/native"),
        ("face/other/regs.c", '#include "qhca/regs.h"', "belongs to face/native"),
        ("extras/more.c", "", "not among the layers"),
    ],
)
def test_wrong_line_is_named(card, file, line, complaint):
    (card / file).parent.mkdir(exist_ok=True)
    with (card / file).open("a") as source:
        print(line, file=source)
    [found] = layers.violations(card)
    assert found.startswith(f"{file}: ")
    assert complaint in found


def test_manual_lists_the_layers_in_their_order():
    page = (paths.REPO / "docs/architecture.md").read_text()
    places = [page.index(f"| `{layer}/` |") for layer in layers.ENGINE]
    assert places == sorted(places, reverse=True)


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_manual_names_files_that_exist(page):
    text = (paths.REPO / "docs" / page).read_text()
    names = re.findall(r"`([\w/-]+/[\w-]+\.(?:c|h|py))`", text)
    tops = [paths.REPO, paths.REPO / "hw/hca", paths.SCRIPTS / "qhca_launcher"]
    assert names
    assert [name for name in names if not any((top / name).is_file() for top in tops)] == []
