# SPDX-License-Identifier: GPL-2.0-or-later
"""--internet in qhca's own Debian and in an image: the second NIC, and ssh."""

import hashlib
import os
import shlex
import subprocess
from contextlib import suppress
from ipaddress import IPv4Address
from pathlib import Path

import pytest

from cloud_images import DEBIAN_12
from driver_support import by_reset, restart_guest
from internet_support import from_host, web_server
from manual_support import from_manual
from qhca_launcher.builder import vfio_user
from qhca_launcher.client import ssh
from qhca_launcher.guests import ssh as guests_ssh
from qhca_launcher.guests.scripts import Scripts
from qhca_launcher.network import ssh_keys
from qhca_launcher.paths import REPO
from software_support import MIB, counters
from vm_support import await_growth, migrate

SLOW = pytest.mark.slow
QHCA = REPO / "qhca"
AWKWARD = "two words, 'quoted' \"twice\",\n$HOME %h \\"
TCP_LISTEN = "0A"


@pytest.fixture
def guests(boot):
    return boot(internet=True, nic=("qhca", "rxe"), env={"AWK-WARD": AWKWARD})


@pytest.fixture
def fetch(tmp_path):
    """fetch(guest) has it download a file from the host's loopback, and checks what came."""
    content = os.urandom(MIB)
    (tmp_path / "file").write_bytes(content)
    with web_server(tmp_path) as port:

        def download(guest, host="host.qhca.internal"):
            request = rf"printf 'GET /file HTTP/1.0\r\n\r\n' >&0; tail -c {MIB} | md5sum"
            digest = guest.run(f"{{ {request}; }} </dev/tcp/{host}/{port}").stdout
            assert digest.split()[0] == hashlib.md5(content).hexdigest()

        yield download


def test_download_from_the_hosts_loopback_while_rdma_runs(guests, fetch):
    server = guests[0].start("exec rping -s -V")
    server.wait_listening()
    client = guests[1].start("exec rping -c -V -a guest0")
    await_growth(guests[0], "rx_send_requests")
    before = counters(guests[0])
    fetch(guests[0])
    after = counters(guests[0])
    fetch(guests[1], "10.0.2.2")
    await_growth(guests[0], "rx_send_requests")
    assert server.running, server.output
    assert client.running, client.output
    assert after["rx_roce_bytes"] > before["rx_roce_bytes"]
    assert after["rx_eth_bytes"] - before["rx_eth_bytes"] < MIB / 4


def test_only_the_card_has_addresses_and_gids(guests):
    for guest, device in zip(guests, ("qhca_0", "rxe0"), strict=True):
        assert (guest.device, guest.netdev, guest.gid_index) == (device, "eth0", 1)
        addresses = guest.run(["ip", "-oneline", "address"]).stdout.splitlines()
        assert {line.split()[1] for line in addresses} == {"lo", "eth0"}
        assert guest.run(["ls", "/sys/class/infiniband"]).stdout == f"{device}\n"


def test_session_is_like_any_command(guests):
    """From the host to guest 0, and on to guest 1, with no prompt and no warning."""
    onward = "ulimit -l; env -0; exit 7"
    command = [QHCA, "ssh", "--session", guests.session.name, "0", "--", "ssh", "guest1", onward]
    done = subprocess.run(
        command, input="", capture_output=True, text=True, timeout=120, check=False
    )
    assert (done.returncode, done.stderr) == (7, "")
    limit, _, variables = done.stdout.partition("\n")
    assert limit == "unlimited"
    expected = {f"{name}={value}" for name, value in guests[1].env.items()}
    assert {f"AWK-WARD={AWKWARD}", "QHCA_RANK=1"} < expected <= set(variables.split("\0"))


def test_ssh_and_scp_from_the_host(guests):
    script = from_manual("internet.md", "scp -F")
    env = os.environ | {"QHCA_SESSION": guests.session.name}
    output = subprocess.check_output(
        ["sh", "-ec", script], stdin=subprocess.DEVNULL, cwd=REPO, env=env, timeout=120
    )
    assert b"load average" in output
    assert guests[1].run(["cat", "/tmp/README.md"]).stdout == (REPO / "README.md").read_text()


@pytest.mark.parametrize(
    ("file", "complaint"),
    [(ssh.CLIENT_KEY, "Permission denied (publickey)"), (ssh.KNOWN_HOSTS, "verification failed")],
)
def test_both_keys_are_checked(guests, tmp_path, file, complaint):
    other = ssh_keys.draw()
    (tmp_path / file).touch(mode=0o600)
    is_client = file == ssh.CLIENT_KEY
    (tmp_path / file).write_text(
        other.private if is_client else f"{ssh.HOST_KEY_ALIAS} {other.public}\n"
    )
    config = ssh.config_file(guests.session).read_text()
    (tmp_path / "config").write_text(
        config.replace(str(guests.session.folder / file), str(tmp_path / file))
    )
    done = from_host(guests.session, "ssh", "-F", tmp_path / "config", "guest0", ":", check=False)
    assert done.returncode == 255
    assert complaint in done.stderr


def family_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for file in lists for child in file.read_text().split()]
    return [pid, *(member for child in children for member in family_of(child))]


def listening(pids):
    """The address and port, as /proc has them, of these processes' sockets that take calls."""
    held = set()
    for link in (link for pid in pids for link in Path(f"/proc/{pid}/fd").iterdir()):
        with suppress(FileNotFoundError):
            held.add(os.readlink(link))
    return {
        row[1]
        for table in ("tcp", "tcp6", "udp", "udp6")
        for row in map(str.split, Path("/proc/net", table).read_text().splitlines()[1:])
        if f"socket:[{row[9]}]" in held and (table.startswith("udp") or row[3] == TCP_LISTEN)
    }


def test_nothing_listens_on_the_host(guests, tmp_path):
    """This process is the launcher, and ssh's parent. Only the test's own server may be found."""
    command = ["ssh", "-F", ssh.config_file(guests.session), "guest0", "echo in; cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with web_server(tmp_path) as port, subprocess.Popen(command, **pipes) as client:
        assert client.stdout.readline() == b"in\n"
        qemus = [guest["pid"] for guest in guests.session.guests()]
        found = listening([os.getpid(), *qemus, *family_of(client.pid)])
    assert found == {f"0100007F:{port:04X}"}


@SLOW
def test_terminal(guests):
    done = from_host(guests.session, "ssh", "-qtt", "guest1", input="echo $- $QHCA_DEV; exit\n")
    assert any("i" in line.split()[0] for line in done.stdout.splitlines() if "rxe0" in line)


@SLOW
def test_rsync_from_the_host(boot, tmp_path):
    guests = boot(internet=True, count=1, packages=["rsync"], fresh=True)
    (tmp_path / "sent").write_text("content")
    shell = shlex.join(["ssh", "-F", str(ssh.config_file(guests.session))])
    subprocess.run(["rsync", "-e", shell, tmp_path / "sent", "guest0:"], timeout=120, check=True)
    assert guests[0].run(["cat", "/root/sent"]).stdout == "content"


def works(guests, fetch, name=None):
    fetch(guests[0])
    name = name or f"guest{len(guests) - 1}"
    done = from_host(guests.session, "ssh", "guest0", f"ssh {name} 'echo $QHCA_RANK'")
    assert done.stdout == f"{len(guests) - 1}\n"


@SLOW
@pytest.mark.parametrize(
    ("options", "name", "host"),
    [
        pytest.param({"count": 1, "nic": "mlx5"}, "localhost", "10.0.2.2", id="mlx5-alone"),
        pytest.param({"count": 1, "nic": "vfio-user"}, "guest0", "10.0.2.2", id="vfio-user"),
        pytest.param({"count": 1, "network": "user"}, "guest0", "192.168.76.2", id="user"),
        pytest.param({"macsec": True}, "10.77.0.2", "10.0.2.2", id="macsec"),
        pytest.param(
            {"cards": 2, "nic": ("rxe", "mlx5"), "first_address": IPv4Address("10.0.1.1")},
            "guest1-card1",  # at 10.0.2.2
            "192.168.76.2",
            id="card-on-slirps-network",
        ),
    ],
)
def test_with_other_options(boot, fetch, options, name, host):
    if options.get("nic") == "vfio-user":
        vfio_user.build_server()
    guests = boot(internet=True, fresh=True, **options)
    works(guests, fetch, name)
    fetch(guests[-1], host)
    assert guests[0].netdev == ("macsec0" if "macsec" in options else "eth0")


@SLOW
def test_after_a_reset(boot, fetch):
    guests = boot(internet=True, count=1, cold_boot=True, fresh=True)
    restart_guest(guests[0], by_reset)
    works(guests, fetch)


@SLOW
def test_session_survives_a_migration(guests, fetch):
    command = ["ssh", "-F", ssh.config_file(guests.session), "guest1", "ssh guest0 cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        for guest in [*guests, None]:
            client.stdin.write(b"line\n")
            client.stdin.flush()
            assert client.stdout.readline() == b"line\n"
            if guest:
                migrate(guest)
    assert client.returncode == 0
    works(guests, fetch)


@SLOW
def test_image(boot, fetch, capsys):
    guests = boot(internet=True, count=1, image=DEBIAN_12.build(), env={"GIVEN": "a b"}, fresh=True)
    (guest,) = guests
    # Stopping it removes a folder that our sshd needs too.
    guest.run("systemctl start ssh || true; systemctl stop ssh")
    works(guests, fetch)
    script = "cat /etc/debian_version; echo $GIVEN; ulimit -l; cat /etc/resolv.conf"
    version, *rest = from_host(guests.session, "ssh", "guest0", script).stdout.splitlines()
    assert version.startswith("12.")
    assert rest == ["a b", "unlimited", "nameserver 10.0.2.3"]
    from_host(guests.session, "scp", REPO / "VERSION", "guest0:")
    assert guest.run(["cat", "/root/VERSION"]).stdout == (REPO / "VERSION").read_text()

    guest.run(["rm", "/usr/sbin/sshd"])
    machine = guest.machine
    guests_ssh.set_up(machine.plan, 0, Scripts(machine.agent, machine.failure), guest.env)
    assert "qhca: guest 0: its image has no sshd" in capsys.readouterr().err
    refused = from_host(guests.session, "ssh", "guest0", "true", check=False)
    assert refused.stderr.startswith("qhca: its image has no sshd")
