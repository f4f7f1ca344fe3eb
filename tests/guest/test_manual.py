# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's commands run, and the messages that it quotes exist."""

import re

import pytest

from manual_support import walk_through
from qhca_launcher import paths

SOURCES = {
    "The driver": (paths.REPO / "guest-driver/kernel", "*.c"),
    "libibverbs": (paths.RDMA_CORE / "libibverbs", "*.c"),
    "The launcher": (paths.SCRIPTS / "qhca_launcher", "*.py"),
}


@pytest.mark.slow
@pytest.mark.parametrize("page", ["containers", "troubleshooting"])
def test_commands(page):
    walk_through(page)


def test_quoted_messages_exist():
    page = (paths.REPO / "docs/troubleshooting.md").read_text().partition("## Messages")[2]
    rows = re.findall(r"^\| `(.+?)` \| (.+?) \|", page, re.MULTILINE)
    assert len(rows) > 5
    for message, origin in rows:
        folder, pattern = SOURCES[origin]
        assert any(message in file.read_text() for file in folder.rglob(pattern)), message
