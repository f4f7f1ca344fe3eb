# SPDX-License-Identifier: GPL-2.0-or-later
"""The choice of KVM, with a script in QEMU's place."""

from pathlib import Path

import pytest

from qhca_launcher import paths
from qhca_launcher.builder import Images
from qhca_launcher.machine import accel
from qhca_launcher.messages import LauncherError

IMAGES = Images(Path("kernel"), Path("initramfs"), (), Path("tools"))
BOOTS = "echo 'qhca init: qhca_disks: Invalid argument'"
HANGS = "exec sleep 100"


class Host:
    def __init__(self, folder):
        self._calls = folder / "calls"
        self._calls.touch()

    def qemu_does(self, script):
        paths.QEMU.write_text(f'#!/bin/sh\necho "$@" >>"{self._calls}"\n{script}\n')
        paths.QEMU.chmod(0o755)

    @property
    def probes(self):
        return self._calls.read_text().count("-accel kvm")


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.delenv("QHCA_ACCEL", raising=False)
    monkeypatch.setattr(paths, "QEMU", tmp_path / "qemu")
    for name in ("KVM", "CPUINFO", "BOOT_ID", "VERDICT"):
        monkeypatch.setattr(accel, name, tmp_path / name)
    accel.KVM.touch()
    accel.CPUINFO.write_text("flags: fpu vmx\n")
    accel.BOOT_ID.write_text("first")
    host = Host(tmp_path)
    host.qemu_does(BOOTS)
    return host


def test_verdict_stands_until_the_host_reboots(host):
    assert [accel.choose(IMAGES), accel.choose(IMAGES), host.probes] == ["kvm", "kvm", 1]
    accel.BOOT_ID.write_text("second")
    host.qemu_does("exit 1")
    assert [accel.choose(IMAGES), accel.choose(IMAGES), host.probes] == ["tcg", "tcg", 2]


def test_hanging_kvm_is_given_up(host, monkeypatch):
    monkeypatch.setattr(accel, "PROBE_SECONDS", 0.3)
    host.qemu_does(HANGS)
    assert accel.choose(IMAGES) == "tcg"
    monkeypatch.setenv("QHCA_ACCEL", "kvm")
    with pytest.raises(LauncherError, match="no guest boots"):
        accel.choose(IMAGES)


def test_virtual_host_is_probed_only_on_request(host, monkeypatch):
    accel.CPUINFO.write_text("flags: fpu hypervisor vmx\n")
    assert [accel.choose(IMAGES), host.probes] == ["tcg", 0]
    monkeypatch.setenv("QHCA_ACCEL", "kvm")
    assert [accel.choose(IMAGES), host.probes] == ["kvm", 1]


def test_no_probe_when_tcg_is_asked_for(host, monkeypatch):
    monkeypatch.setenv("QHCA_ACCEL", "tcg")
    assert [accel.choose(IMAGES), host.probes] == ["tcg", 0]


def test_no_probe_without_the_device(host):
    accel.KVM.unlink()
    assert [accel.choose(IMAGES), host.probes] == ["tcg", 0]


def test_request_probes_again_after_a_failure(host, monkeypatch):
    host.qemu_does("echo 'the host is busy' >&2; exit 1")
    assert accel.choose(IMAGES) == "tcg"
    monkeypatch.setenv("QHCA_ACCEL", "kvm")
    with pytest.raises(LauncherError, match=r"no guest boots .*the host is busy"):
        accel.choose(IMAGES)
    host.qemu_does(BOOTS)
    assert [accel.choose(IMAGES), accel.choose(IMAGES), host.probes] == ["kvm", "kvm", 3]


def test_missing_permission_is_named(host, monkeypatch, capsys):
    monkeypatch.setattr(accel.os, "access", lambda *_: False)  # root would pass any mode
    assert accel.choose(IMAGES) == "tcg"
    assert "using emulation, since you have no permission" in capsys.readouterr().err
    monkeypatch.setenv("QHCA_ACCEL", "kvm")
    with pytest.raises(LauncherError, match="no permission to open"):
        accel.choose(IMAGES)
    assert (host.probes, accel.VERDICT.exists()) == (0, False)


def test_missing_device_is_named(host, monkeypatch):
    accel.KVM.unlink()
    monkeypatch.setenv("QHCA_ACCEL", "kvm")
    with pytest.raises(LauncherError, match=r"there is no .*KVM's module"):
        accel.choose(IMAGES)


def test_auto_tries_kvm_in_a_virtual_machine_and_says_what_it_got(host, monkeypatch, capsys):
    accel.CPUINFO.write_text("flags: fpu hypervisor vmx\n")
    monkeypatch.setenv("QHCA_ACCEL", "auto")
    assert [accel.choose(IMAGES), accel.choose(IMAGES), host.probes] == ["kvm", "kvm", 1]
    assert capsys.readouterr().err.count("qhca: using KVM\n") == 2


@pytest.mark.parametrize(
    ("fault", "cause"), [("hangs", "no guest boot"), ("absent", "there is no")]
)
def test_auto_falls_back_to_emulation(host, monkeypatch, capsys, fault, cause):
    monkeypatch.setenv("QHCA_ACCEL", "auto")
    monkeypatch.setattr(accel, "PROBE_SECONDS", 0.3)
    host.qemu_does(HANGS)
    if fault == "absent":
        accel.KVM.unlink()
    assert [accel.choose(IMAGES), accel.choose(IMAGES)] == ["tcg", "tcg"]
    assert host.probes == (fault == "hangs")
    assert capsys.readouterr().err.count(f"using emulation, since {cause}") == 2


def test_trial_boot_can_be_given_longer(host, monkeypatch):
    monkeypatch.setenv("QHCA_ACCEL", "auto")
    monkeypatch.setattr(accel, "PROBE_SECONDS", 0.01)
    host.qemu_does(f"sleep 0.2; {BOOTS}")
    monkeypatch.setenv("QHCA_ACCEL_SECONDS", "soon")
    with pytest.raises(LauncherError, match="QHCA_ACCEL_SECONDS must be from 1 to 9999"):
        accel.choose(IMAGES)
    monkeypatch.setenv("QHCA_ACCEL_SECONDS", "60")
    assert accel.choose(IMAGES) == "kvm"
