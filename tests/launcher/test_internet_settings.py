# SPDX-License-Identifier: GPL-2.0-or-later
"""What the launcher works out for --internet, without guests."""

import subprocess

import pytest

from launch import qhca
from qhca_launcher import paths
from qhca_launcher.builder import debian
from qhca_launcher.client import ssh
from qhca_launcher.guests import mirror
from qhca_launcher.network import ssh_keys


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_openssh_signs_with_a_key_and_verifies_with_its_public_half(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key = ssh_keys.draw()
    (tmp_path / "key").touch(mode=0o600)
    (tmp_path / "key").write_text(key.private)
    (tmp_path / "signers").write_text(f"me {key.public}\n")
    sign = "ssh-keygen -Y sign -n test -f key signers"
    verify = "ssh-keygen -Y verify -n test -f signers -I me -s signers.sig <signers"
    assert output_of("sh", "-c", f"{sign} && {verify}").startswith("Good")
    assert ssh_keys.draw() != key


def test_folder_with_an_awkward_name(tmp_path):
    folder = tmp_path / 'a "b", \\c %h'
    (tmp_path / "config").write_text(ssh.host_block(["guest0"], *ssh.client_settings(folder)))
    settings = output_of("ssh", "-G", "-F", tmp_path / "config", "guest0").splitlines()
    assert f"userknownhostsfile {folder}/known_hosts" in settings


@pytest.fixture
def plain_host(scratch_build, monkeypatch):
    monkeypatch.setattr(paths, "BUILD", scratch_build)
    monkeypatch.setattr(debian, "inherited_settings", list)
    for name in ("QHCA_MIRROR", "http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("plain_host")
def test_mirror_and_proxies_on_the_hosts_loopback(monkeypatch):
    monkeypatch.setenv("QHCA_MIRROR", "http://localhost:81/debian")
    monkeypatch.setenv("https_proxy", "http://me:secret@127.0.0.1:82")
    inherited = [
        'Acquire::http::Proxy "http://localhost.example:83";',
        'Acquire::http::Proxy-Auto-Detect "/usr/bin/finder";',
    ]
    monkeypatch.setattr(debian, "inherited_settings", lambda: inherited)
    found = mirror.setup_env()
    assert found["MIRROR"] == "http://host.qhca.internal:81/debian"
    assert [line for line in found["APT_SETTINGS"].splitlines() if "Proxy" in line] == [
        'Acquire::https::Proxy "http://me:secret@host.qhca.internal:82";',
        inherited[0],
        'Acquire::http::Proxy::host.qhca.internal "DIRECT";',
        'Acquire::https::Proxy::host.qhca.internal "DIRECT";',
    ]


@pytest.mark.usefixtures("plain_host")
def test_mirror_is_looked_for_once(monkeypatch):
    monkeypatch.setattr(debian, "mirror", ["http://mirror.example/debian"].pop)
    for _ in range(2):
        assert mirror.setup_env()["MIRROR"] == "http://mirror.example/debian"


def test_host_without_apt(scratch_build, monkeypatch):
    monkeypatch.setattr(paths, "BUILD", scratch_build)
    monkeypatch.delenv("QHCA_MIRROR", raising=False)
    monkeypatch.setenv("PATH", str(scratch_build))
    assert mirror.setup_env()["MIRROR"] == ""


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ((), "give either a guest's number or --config"),
        (("--stdio", 0, "--", "true"), "--stdio takes no COMMAND"),
    ],
)
def test_wrong_use_of_ssh(words, complaint):
    done = qhca("ssh", *words)
    assert (done.returncode, done.stderr) == (2, f"qhca: {complaint}\n")
