# SPDX-License-Identifier: GPL-2.0-or-later
import os

import pytest

from debian_roots import bare_root
from qhca_launcher import paths
from qhca_launcher.client.session import Session


@pytest.fixture
def session(request):
    """A session name that no other launcher uses."""
    return Session(f"test-{os.getpid()}-{id(request.node):x}")


@pytest.fixture
def scratch_build(tmp_path, monkeypatch):
    """Keeps stamps and logs out of the real build folder."""
    monkeypatch.setattr(paths, "STAMPS", tmp_path / "stamps")
    monkeypatch.setattr(paths, "LOGS", tmp_path / "logs")
    return tmp_path


@pytest.fixture(scope="session")
def clean_debian(tmp_path_factory):
    """A Debian 13 root with nothing but apt."""
    yield from bare_root(tmp_path_factory.mktemp("roots"))
