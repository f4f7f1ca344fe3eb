# SPDX-License-Identifier: GPL-2.0-or-later
"""--internet from the command line: apt, DNS, and the systems of --root."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from debian_roots import succeed
from internet_support import from_host, web_server
from launch import QHCA, qhca
from qhca_launcher import paths
from qhca_launcher.builder import debian, namespaces
from qhca_launcher.builder.programs import VIRTIOFSD
from qhca_launcher.builder.steps import fingerprint

pytestmark = pytest.mark.slow

GUESTS = ("--no-build", "--timeout", "240")
CONTROL = "Package: tiny\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: tiny\n"

# In namespaces of its own, this is the whole internet: a name server, and a web server elsewhere.
SMALL_WORLD = r"""
import http.server, socket, subprocess, sys, threading

ADDRESS = "192.0.2.7"
subprocess.run(["sh", "-ec", f'''
    ip link set lo up
    ip address add {ADDRESS} dev lo
    echo nameserver 127.0.0.1 >resolv.conf
    mount --bind resolv.conf /etc/resolv.conf
    mount -t tmpfs none "$XDG_RUNTIME_DIR"
'''], check=True)
names = socket.socket(type=socket.SOCK_DGRAM)
names.bind(("127.0.0.1", 53))

def answer():
    while True:
        query, asker = names.recvfrom(512)
        is_ipv4 = query.endswith(b"\0\1\0\1")
        header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, is_ipv4, 0, 0, 0, 0])
        record = bytes.fromhex("c00c 0001 0001 0000003c 0004") + socket.inet_aton(ADDRESS)
        names.sendto(header + query[12:] + record * is_ipv4, asker)

web = http.server.HTTPServer((ADDRESS, 80), http.server.SimpleHTTPRequestHandler)
for serve in (answer, web.serve_forever):
    threading.Thread(target=serve, daemon=True).start()
sys.exit(subprocess.run(sys.argv[1:]).returncode)
"""


@pytest.fixture
def bare_root(tmp_path):
    root = tmp_path / "root"
    (root / "bin").mkdir(parents=True)
    shutil.copy(paths.GUEST_ROOT / "usr/bin/busybox", root / "bin")
    return root


@contextmanager
def up(session, *options, **popen):
    done = qhca("up", "--session", session.name, *GUESTS, *options, **popen)
    try:
        assert done.returncode == 0, done.stderr
        yield done.stderr
    finally:
        qhca("down", "--session", session.name)


def test_ssh_needs_the_option(session):
    with up(session, "-n", 1):
        done = qhca("ssh", "--session", session.name, 0)
    assert done.returncode == 2
    assert done.stderr == "qhca: these guests have no ssh: start them with --internet\n"


def make_mirror(folder):
    (folder / "tiny/DEBIAN").mkdir(parents=True)
    (folder / "tiny/DEBIAN").chmod(0o755)
    (folder / "tiny/DEBIAN/control").write_text(CONTROL)
    (folder / "tiny/installed").write_text("it is here\n")
    succeed(["dpkg-deb", "--build", "--root-owner-group", "tiny"], cwd=folder)
    package = (folder / "tiny.deb").read_bytes()
    index = folder / "dists" / debian.SUITE / "main/binary-amd64/Packages"
    index.parent.mkdir(parents=True)
    digest = hashlib.sha256(package).hexdigest()
    index.write_text(f"{CONTROL}Filename: tiny.deb\nSize: {len(package)}\nSHA256: {digest}\n")


def test_apt_uses_a_mirror_on_the_hosts_loopback(tmp_path):
    make_mirror(tmp_path)
    # The test has no key of Debian's to sign with.
    script = "apt-get update --allow-insecure-repositories"
    script += " && apt-get install --yes --allow-unauthenticated tiny && cat /installed"
    with web_server(tmp_path) as port:
        env = os.environ | {"QHCA_MIRROR": f"http://127.0.0.1:{port}"}
        done = qhca("run", *GUESTS, "-n", 1, "--internet", "--on", 0, script, env=env)
    assert done.stdout.endswith("[0] it is here\n"), done.stdout + done.stderr


def test_apt_has_a_mirror_where_the_host_knows_none(session):
    with up(session, "-n", 1, "--internet"):
        # As the launcher runs it on such a host.
        settings = "MAC=52:56:00:00:00:00 ROUTER=10.0.2.2 DNS=10.0.2.3 HOST_NAME=host"
        script = f"{settings} SUITE=suite MIRROR= APT_SETTINGS= /usr/lib/qhca/internet"
        script += " && cat /etc/apt/sources.list"
        done = qhca("exec", "--session", session.name, 0, "--", "sh", "-c", script)
    assert re.fullmatch(r"deb http://[\w.]+/debian suite main\n", done.stdout), done.stderr


@pytest.mark.parametrize("system", ["own", "busybox"])
def test_names_and_the_default_route(system, bare_root, tmp_path):
    VIRTIOFSD.fetch()  # the launcher will have no mirror to fetch it from
    (tmp_path / "page").write_text("from afar\n")
    root = ["--root", bare_root] if system == "busybox" else []
    run = [QHCA, "run", *GUESTS, "-n", "1", "--internet", *root]
    run += ["--", "busybox", "wget", "-q", "-O", "-", "http://far.example/page"]
    world = [*namespaces.enter(), "unshare", "--mount", "--net", sys.executable, "-c", SMALL_WORLD]
    env = os.environ | {"XDG_RUNTIME_DIR": "/dev/shm"}
    done = subprocess.run(
        [*world, *run], cwd=tmp_path, env=env, capture_output=True, timeout=300, check=False
    )
    assert done.stdout == b"[0] from afar\n", done.stderr


def test_ssh_in_a_root_of_only_busybox(bare_root, session, tmp_path):
    (tmp_path / "sent").write_text("content\n")
    with up(session, "--internet", "--root", bare_root, "--env", "GIVEN=a b") as said:
        config = qhca("ssh", "--session", session.name, "--config").stdout.strip()
        assert Path(config).is_file()
        assert said.endswith(f" {config}\n")
        from_host(session, "scp", tmp_path / "sent", "guest0:by-sftp")
        from_host(session, "scp", "-O", tmp_path / "sent", "guest0:by-scp")
        there = "ls /bin; cat by-sftp by-scp; echo $GIVEN $QHCA_RANK; ulimit -l"
        script = f"scp by-* guest1: && ssh guest1 '{there}'"
        output = from_host(session, "ssh", "guest0", script).stdout
        missing = qhca("ssh", 2, "--session", session.name, "--", "true")
    assert output == "busybox\nsh\ncontent\ncontent\na b 1\nunlimited\n"
    assert missing.stderr == "qhca: there is no guest 2: they are numbered from 0 to 1\n"


def test_root_host_leaves_the_users_ssh_alone(session, tmp_path):
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/config").write_text("Host *\n    ProxyCommand false\n")
    before = sorted(tmp_path.rglob("*")), fingerprint(tmp_path)
    env = os.environ | {"HOME": str(tmp_path)}
    with up(session, "-n", 1, "--internet", "--root", "host", "--mount", tmp_path, env=env):
        script = "pwd; ls -A .ssh; touch .ssh/new; head -n 1 /etc/os-release"
        output = from_host(session, "ssh", "guest0", f"ssh guest0 '{script}'").stdout
    assert output.splitlines() == [
        str(tmp_path),
        Path("/etc/os-release").read_text().splitlines()[0],
    ]
    assert (sorted(tmp_path.rglob("*")), fingerprint(tmp_path)) == before
