# SPDX-License-Identifier: GPL-2.0-or-later
"""qhca-server by itself: its options, its client, its wire and its control socket."""

import json
import os
import select
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

import server_support
import vfio_client as vfio
from programs_support import eventually
from qhca_launcher.channels.qmp import Qmp, QmpError
from qhca_launcher.client.card import TABLES, Card
from server_support import NOWHERE, refusal
from vfio_client import CONFIG, MAC, REGS, Client, new_file

PAGE = 4096
FAR = 1 << 32  # beyond the client's own RAM
PEER = bytes.fromhex("020000000001")

serve = server_support.serve
built = server_support.built


@pytest.fixture
def server(serve):
    return serve(NOWHERE, "--persist")


@pytest.fixture
def client(server):
    client = Client(server.socket)
    client.enable()
    return client


@pytest.fixture
def wired(serve):
    """A server, a client whose Ethernet runs, and the other end of the wire."""
    ours, theirs = socket.socketpair()
    with theirs:
        fd = theirs.fileno()
        server = serve(f"--netdev=stream,addr.type=fd,addr.str={fd}", fds=[fd])
    client = Client(server.socket)
    client.start_ethernet()
    with ours:
        ours.settimeout(20)
        yield server, client, ours


def frame(number, size=60, to=MAC):
    return (to + PEER + b"\x88\xb5" + number.to_bytes(4)).ljust(size, b"x")


def framed(*frames):
    return b"".join(len(each).to_bytes(4) + each for each in frames)


def take(wire, size):
    with wire.makefile("rb") as stream:
        return stream.read(size)


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("--frobnicate", "Unknown option --frobnicate"),
        ("stray", "'stray' is no option"),
        ("--face=cx5", "--face must be native or mlx5, not 'cx5'"),
        ("--face=", "--face must be native or mlx5, not ''"),
        ("--socket=no/folder", "cannot listen at no/folder"),
        ("--socket=" + "x" * 108, "must have 1 to 107 bytes"),
        ("--control=s", "cannot listen at s"),
        ("--pcap=no/folder", "cannot write no/folder"),
        ("--trace-file=no/folder", "cannot write no/folder"),
        ("--device-opt=seed", "is no KEY=VALUE"),
        ("--device-opt=colour=red", "no property 'colour'"),
        ("--device-opt=max-qps=0", "'max-qps' must be from 1"),
        ("--device-opt=max-qps=4294967297", "'max-qps' must be a number"),
        ("--device-opt=seed=-1", "'seed' must be a number"),
        ("--device-opt=seed=18446744073709551616", "'seed' must be a number"),
        ("--device-opt=xrc=perhaps", "must be on or off"),
        ("--device-opt=srq=off", "only when 'xrc' is off"),
        ("--device-opt=loss=nan", "percentage"),
        ("--device-opt=loss=101%", "percentage"),
        ("--device-opt=mac=52:54:00:12:34", "'mac' must be like"),
        ("--device-opt=mac=01:00:00:00:00:01", "unicast"),
        ("--device-opt=fault=explode", "explode"),
        ("--netdev=", "must be stream, tap or user"),
        ("--netdev=user,restrict=on,a=b,,c", "cannot take 'a=b,c'"),
        ("--netdev=user,restrict=on,hostfwd=22", "'hostfwd' must be like"),
        ("--netdev=tap", "'ifname' is missing"),
        ("--netdev=tap,ifname=qhca-absent", "no TAP device 'qhca-absent'"),
        ("--netdev=tap,ifname=x,script=up.sh", "'script' must be no"),
        ("--netdev=tap,fd=1", "not a TAP device"),
        ("--netdev=stream,addr.type=vsock", "unix, inet or fd"),
        ("--netdev=stream,addr.type=fd,addr.str=99", "descriptor 99 is not open"),
        ("--netdev=stream,addr.type=fd,addr.str=1", "not a connected stream socket"),
        ("--netdev=stream,addr.type=unix,addr.path=absent", "cannot connect to absent"),
    ],
)
def test_bad_option(tmp_path, argument, complaint):
    assert complaint in refusal(tmp_path, argument)
    assert not list(tmp_path.iterdir())


def test_properties(serve):
    settings = ["mac=02:00:00:00:00:2a", "dm=off", "max-uars=2", "loss=0.5%", "fault=rnr;drop"]
    server = serve(NOWHERE, *(f"--device-opt={each}" for each in settings))
    assert server.card("mac") == "02:00:00:00:00:2a"
    specs = [row["spec"] for row in server.table("faults")]
    assert specs == ["drop,probability=5000ppm", "rnr", "drop"]
    client = Client(server.socket)
    client.write(CONFIG, 0x20, 0xFFFFFFFF)
    assert client.read(CONFIG, 0x20) == 0  # no BAR for device memory


def test_only_a_dead_servers_socket_is_replaced(serve):
    first = serve(NOWHERE)
    assert "already in use" in refusal(serve.folder)
    assert Client(first.socket).read(CONFIG, 0) == 0x10F81AF4
    first.process.wait(20)
    second = serve(NOWHERE)
    second.process.kill()
    second.process.wait()
    assert second.socket.exists()
    assert Client(serve(NOWHERE).socket).read(CONFIG, 0) == 0x10F81AF4


def test_a_file_is_not_taken_for_a_dead_socket(tmp_path):
    (tmp_path / "s").write_text("precious")
    assert "cannot listen" in refusal(tmp_path)
    assert (tmp_path / "s").read_text() == "precious"


def test_server_ends_with_its_client(serve):
    server = serve(NOWHERE)
    Client(server.socket).socket.close()
    assert server.process.wait(20) == 0
    assert server.log.read_text() == "qhca-server: QEMU has disconnected; exiting\n"
    assert not server.socket.exists()


def test_next_client_finds_nothing_of_the_last(server, client):
    with new_file(PAGE) as file:
        client.map(FAR, PAGE, file)
    client.socket.close()
    second = Client(server.socket)
    assert (second.read(REGS, vfio.STATUS), second.read(CONFIG, vfio.COMMAND, 2)) == (0, 0)
    second.enable()
    assert not writes_to(second, FAR)


def test_a_stalled_client_cannot_keep_the_server_alive(server, client):
    client.socket.send(vfio.HEADER.pack(1, vfio.REGION_READ, 32, 0, 0))
    time.sleep(0.2)
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(20) == 0
    assert not server.socket.exists()


def test_killed_server_leaves_a_plain_end_of_file(server, client):
    server.process.send_signal(signal.SIGSTOP)
    os.waitpid(server.process.pid, os.WUNTRACED)
    client.socket.send(b"unread")
    server.process.kill()
    assert client.socket.recv(1) == b""


def test_garbage_costs_few_messages_and_not_the_server(server, client):
    with pytest.raises(OSError, match="Invalid argument"):
        client.read(REGS, 0, 16)
    for offset in range(100):
        with pytest.raises(OSError, match="Invalid argument"):
            client.read(CONFIG, 4096 - 3 + offset)
    assert len(server.log.read_text().splitlines()) == 20
    client.socket.send(bytes(range(256)) * 3)
    client.socket.close()
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect(str(server.socket))
        stranger.send(b"GET / HTTP/1.0\r\n\r\n")
    Client(server.socket).enable()
    assert "turned away a client" in server.log.read_text()


@pytest.mark.parametrize("how", ["flr", "message"])
def test_reset(server, client, how):
    assert client.read(REGS, vfio.STATUS) == vfio.READY
    if how == "flr":
        client.write(CONFIG, vfio.DEVICE_CONTROL, vfio.FLR, 2)
    else:
        client.request(vfio.RESET)
    assert server.card("state") == "reset"
    assert client.read(CONFIG, vfio.COMMAND, 2) == client.read(CONFIG, vfio.DEVICE_CONTROL, 2) == 0
    client.enable()


def writes_to(client, address):
    """Can the card write 64 bytes there?"""
    return client.command(vfio.QUERY_PORT, target=(address, 64))


def test_dma_spans_regions_and_ends_with_them(client):
    with new_file(PAGE) as first, new_file(PAGE) as second:
        client.map(FAR, PAGE, first)
        assert not writes_to(client, FAR + PAGE - 2)
        client.map(FAR + PAGE, PAGE, second)
        assert writes_to(client, FAR + PAGE - 2)
        assert first.read()[-2:] + second.read(4) == MAC
    client.unmap(FAR, PAGE)
    assert not writes_to(client, FAR)


def test_one_message_unmaps_many_regions(client):
    starts = [FAR + page * PAGE for page in (0, 2, 3, 5, 6)]
    with new_file(PAGE) as file:
        for start in starts:
            client.map(start, PAGE, file)
    for _ in range(2):
        client.unmap(FAR + PAGE, 5 * PAGE)
        assert [writes_to(client, start) for start in starts] == [1, 0, 0, 0, 1]
    client.unmap(FAR + 2048, 64)
    assert not writes_to(client, FAR + 2048)


def test_dma_does_not_wrap(client):
    with new_file(PAGE) as file:
        client.map(2**64 - PAGE, PAGE, file)
    assert writes_to(client, 2**64 - 128)
    assert not writes_to(client, 2**64 - 2)
    assert client.word(0) == 0


def test_dma_obeys_the_rights(client):
    with new_file(PAGE) as file:
        file.write(struct.pack("<6sHI4x", MAC, 1500, 0))
        file.flush()
        for number, rights in enumerate([vfio.READ, vfio.WRITE, 0]):
            address = FAR + number * PAGE
            client.map(address, PAGE, file, rights)
            assert client.command(vfio.SET_PORT, source=(address, 16)) == (rights == vfio.READ)
            assert writes_to(client, address + 64) == (rights == vfio.WRITE)


def test_dma_stays_within_the_mapping(client):
    # The library maps one page from offset 0, and then claims that there is one from 2048.
    with new_file(2 * PAGE) as file:
        client.map(FAR, PAGE, file, offset=2048)
    assert writes_to(client, FAR + 2048 - 64)
    assert not writes_to(client, FAR + 2048)


def test_dma_to_a_file_that_was_cut_short(client):
    with new_file(PAGE) as file:
        client.map(FAR, PAGE, file)
        assert writes_to(client, FAR)
        file.truncate(0)
    assert [writes_to(client, address) for address in (FAR, FAR, vfio.OUTPUT)] == [0, 0, 1]


def test_dma_to_memory_that_is_not_shared(server, client):
    client.map(FAR, PAGE, None)
    assert not writes_to(client, FAR)
    assert not writes_to(client, FAR)
    assert server.log.read_text().count("share=on") == 1


def test_no_dma_without_bus_mastering(server, client):
    client.write(CONFIG, vfio.COMMAND, 0, 2)
    assert not writes_to(client, vfio.OUTPUT)
    assert server.card("state") == "fatal"


def test_interrupt_waits_for_its_descriptor(wired):
    server, client, _ = wired
    client.write(CONFIG, vfio.MSIX_CONTROL, vfio.MSIX_ENABLE, 2)
    client.write(REGS, vfio.ETH_ARM, 1)
    client.send(frame(0, to=PEER))
    eventually(lambda: client.read(REGS, vfio.PBA) == 1 << vfio.ETH_VECTOR)
    with os.fdopen(os.eventfd(0)) as event:
        client.connect_vector(vfio.ETH_VECTOR, event.fileno())
        assert select.select([event], [], [], 20)[0]
    assert client.read(REGS, vfio.PBA) == 0
    assert not server.log.read_text()


def test_stream_is_read_in_any_pieces(wired):
    _, client, wire = wired
    frames = [frame(number, 60 + number * 7 % 1400) for number in range(1000)]
    data = framed(b"", b"runt", bytes(69632), *frames)
    for start in range(20):
        wire.send(data[start : start + 1])
        time.sleep(0.002)
    wire.sendall(data[20:])
    eventually(lambda: client.received() == frames)


def test_full_stream_holds_the_card_and_loses_nothing(serve):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        fd = theirs.fileno()
        server = serve(f"--netdev=stream,addr.type=fd,addr.str={fd}", fds=[fd])
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 5000)
        client = Client(server.socket)
        client.start_ethernet()
        frames = [frame(number, 1500, PEER) for number in range(1000)]
        client.send(*frames, frame(0, 20, PEER))
        eventually(lambda: server.card("link_full"))
        assert_idle(server)
        expected = framed(*frames, frame(0, 20, PEER).ljust(60, b"\0"))
        ours.settimeout(20)
        assert take(ours, len(expected)) == expected


@pytest.mark.parametrize(("last", "cause"), [(b"", "disconnected"), (b"\xff" * 4, "too long")])
def test_end_of_the_stream_takes_the_link_down(wired, last, cause):
    server, client, wire = wired
    assert server.card("link_up")
    wire.send(last)
    wire.close()
    eventually(lambda: not server.card("link_up"))
    assert cause in server.log.read_text()
    client.send(frame(0, to=PEER))
    assert_idle(server)


def test_listening_stream_takes_peer_after_peer(serve):
    path = serve.folder / "wire"
    server = serve(f"--netdev=stream,server=on,addr.type=unix,addr.path={path}")
    client = Client(server.socket)
    client.start_ethernet()
    for number in range(2):
        eventually(lambda: not server.card("link_up"))
        with socket.socket(socket.AF_UNIX) as wire:
            wire.connect(str(path))
            # The half frame must not spoil the next connection.
            wire.send(framed(frame(number), frame(9))[:-5])
            eventually(lambda number=number: frame(number) in client.received())
    assert client.received() == [frame(0), frame(1)]


def test_tcp_stream_reconnects(serve):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(20)
        address = f"addr.type=inet,addr.host=127.0.0.1,addr.port={listener.getsockname()[1]}"
        server = serve(f"--netdev=stream,{address},reconnect-ms=20")
        client = Client(server.socket)
        client.start_ethernet()
        assert not server.card("link_up")
        listener.listen()
        for number in range(2):
            with listener.accept()[0] as wire:
                wire.send(framed(frame(number)))
                eventually(lambda number=number: frame(number) in client.received())


def find_gateway(client):
    """Asks by ARP for 10.0.2.2, as 10.0.2.15."""
    guest, gateway = socket.inet_aton("10.0.2.15"), socket.inet_aton("10.0.2.2")
    arp = bytes.fromhex("0806 0001 0800 0604 0001") + MAC + guest + bytes(6) + gateway
    client.send(b"\xff" * 6 + MAC + arp)
    eventually(
        lambda: any(each[:6] == MAC and each[28:32] == gateway for each in client.received())
    )


def test_tap_by_name(serve):
    script = """
        ip tuntap add tap0 mode tap
        ip address add 10.0.2.2/24 dev tap0
        ip link set tap0 up
        exec "$@"
    """
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-ec", script, "sh"]
    server = serve("--netdev=tap,ifname=tap0,script=no,downscript=no", prefix=prefix)
    client = Client(server.socket)
    client.start_ethernet()
    find_gateway(client)
    enter = ["nsenter", f"--target={server.process.pid}", "--user", "--preserve-credentials"]
    subprocess.run([*enter, "--net", "ip", "link", "delete", "tap0"], check=True)
    eventually(lambda: "has been deleted" in server.log.read_text())
    assert not server.card("link_up")
    assert_idle(server)


def test_user_network_forwards_a_port(serve):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        with socket.socket(type=socket.SOCK_DGRAM) as spare:
            spare.bind(("127.0.0.1", 0))
            port = spare.getsockname()[1]
        server = serve(f"{NOWHERE},hostfwd=udp:127.0.0.1:{port}-:7")
        client = Client(server.socket)
        client.start_ethernet()
        find_gateway(client)
        sender.sendto(b"knock", ("127.0.0.1", port))
        eventually(lambda: b"knock" in client.received()[-1])


def assert_idle(server):
    """It neither wakes nor spins."""

    def activity():
        folder = Path(f"/proc/{server.process.pid}")
        return (folder / "schedstat").read_text(), (folder / "status").read_text().splitlines()[-2:]

    def is_still():
        before = activity()
        time.sleep(1.2)
        return activity() == before

    eventually(is_still, seconds=10)


def test_idle_server_sleeps(wired):
    assert_idle(wired[0])


def test_timer_and_set_link(wired):
    server = wired[0]
    server.qmp("qom-set", path="nic", property="fault", value="fatal,after-ms=50")
    eventually(lambda: server.card("state") == "fatal")
    for up in (False, True):
        server.qmp("set_link", name="nic", up=up)
        assert server.card("link_up") == up


def test_every_table_is_listed_and_pages(server):
    names = {each["name"] for each in server.qmp("qom-list", path="nic")}
    assert names >= {f"inspect-{name}" for name in TABLES}
    counters = server.table("counters")
    with Qmp(server.control) as qmp:
        Card(qmp).set("inspect-offset", 3)
        pages = [qmp.execute("qom-get", property="inspect-counters")["rows"] for _ in range(2)]
    assert pages == [counters[3:], counters]


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("fault", "drop;explode", "explode"),
        ("fault", ";".join(["drop"] * 65), "at most 64"),
        ("fault", "", "empty"),
        ("fault", "drop\0", "NUL"),
        ("fault", None, "of type string"),
        ("clear-fault", "7", "7"),
        ("clear-fault", '"', "an id or 'all', not '\"'"),
        ("inspect-offset", -1, "from 0"),
        ("inspect-offset", "1", "of type int"),
        ("mac", "x", "no property 'mac'"),
    ],
)
def test_bad_setting_changes_nothing(server, name, value, complaint):
    with pytest.raises(QmpError, match=complaint):
        server.qmp("qom-set", path="nic", property=name, value=value)
    assert server.table("faults") == []


def test_control_socket_survives_bad_requests(server):
    with socket.socket(socket.AF_UNIX) as control, control.makefile("rb") as answers:
        control.settimeout(20)
        control.connect(str(server.control))
        assert "QMP" in json.loads(answers.readline())
        for request, complaint in [
            (b"}", "not JSON"),
            (b"[1]", "'execute' must be given"),
            (b'{"execute": "migrate"}\n', "no command 'migrate'"),
            (b'{"execute": "qom-get", "arguments": 3}', "'property' must be given"),
            (b'"' + b"x" * 65536, "too long"),
        ]:
            control.sendall(request)
            assert complaint in json.loads(answers.readline())["error"]["desc"]
        control.sendall(b'{"execute": "qmp_capabilities", "id": [1]}{"execute": "quit"}')
        assert json.loads(answers.readline()) == {"return": {}, "id": [1]}
        assert json.loads(answers.readline()) == {"return": {}}
    assert server.process.wait(20) == 0


def test_control_client_that_does_not_read_holds_nothing_up(server, client):
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(server.control))
        request = {"execute": "qom-get", "arguments": {"property": "inspect-counters"}}
        control.sendall(json.dumps(request).encode() * 500)
        time.sleep(0.3)
        assert writes_to(client, vfio.OUTPUT)
    assert server.card("state") == "enabled"
