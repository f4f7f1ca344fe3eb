# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's backports may change or be absent. That is said, and costs only the server."""

import tarfile

import pytest

from qhca_launcher import paths
from qhca_launcher.builder import debian, host, vfio_user
from qhca_launcher.builder.steps import CommandError
from qhca_launcher.messages import LauncherError
from qhca_launcher.packaging import host as host_parts

UNTESTED = "Debian's backports have QEMU 12.0, and qhca is tested only with 11.1"


@pytest.fixture
def mirror(scratch_build, monkeypatch):
    """Gives the mirror a QEMU of some version, whose library does not compile."""

    def offer(version):
        with tarfile.open(scratch_build / f"qemu_{version}+ds.orig.tar.xz", "w:xz") as tar:
            tar.add(paths.REPO / "VERSION", "qemu/subprojects/libvfio-user/LICENSE")

    monkeypatch.setattr(host, "install", lambda _: None)
    monkeypatch.setattr(debian, "download_source", lambda *_, **__: scratch_build)
    monkeypatch.setattr(vfio_user, "LIBRARY", scratch_build / "library")
    monkeypatch.setattr(vfio_user, "configure", lambda: None)
    monkeypatch.setattr(vfio_user, "OUT", scratch_build / "unconfigured")
    return offer


@pytest.mark.parametrize(("version", "is_blamed"), [("11.1.9", False), ("12.0.1", True)])
def test_untested_release_is_named(mirror, capsys, version, is_blamed):
    mirror(version)
    with pytest.raises(LauncherError, match="building qhca-server failed") as failure:
        vfio_user.build_server()
    assert (UNTESTED in capsys.readouterr().err) == is_blamed
    assert (UNTESTED in str(failure.value)) == is_blamed


def test_host_is_packaged_without_the_server(mirror, monkeypatch, capsys):
    def no_backports(*_, **__):
        raise CommandError

    monkeypatch.setattr(debian, "download_source", no_backports)
    parts, inputs = host_parts.parts_and_inputs()
    assert list(parts) == ["qhca", "qhca-qemu", "qhca-images"]
    assert vfio_user.SERVER not in inputs
    assert "qhca-server is left out" in capsys.readouterr().err
