# SPDX-License-Identifier: GPL-2.0-or-later
"""qhca-server --face mlx5: what differs from the native face, which test_server.py has."""

import os
import random
import select
import subprocess

import pytest

import server_support
import vfio_client as vfio
import vfio_mlx5_client as mlx5
from qhca_launcher.builder import vfio_user
from qhca_launcher.channels.qmp import QmpError
from qhca_launcher.client.card import TABLES
from server_support import NOWHERE, refusal
from vfio_client import CONFIG, REGS
from vfio_mlx5_client import MSIX_BAR, PAGE, Mlx5Client

FACE = "--face=mlx5"
FAR = 1 << 32  # beyond the client's own RAM

serve = server_support.serve
built = server_support.built


@pytest.fixture
def server(serve):
    return serve(FACE, NOWHERE, "--persist")


@pytest.fixture
def client(server):
    client = Mlx5Client(server.socket)
    client.enable()
    return client


def output_of(*arguments):
    return subprocess.check_output([vfio_user.SERVER, *arguments], text=True, timeout=20)


def refusals(server):
    return [row["text"] for row in server.table("refusals")]


@pytest.mark.parametrize(("face", "ids"), [("native", 0x10F81AF4), ("mlx5", 0x101E15B3)])
def test_face_is_chosen(serve, face, ids):
    assert vfio.Connection(serve(f"--face={face}", NOWHERE).socket).read(CONFIG, 0) == ids


def test_bars_and_vectors(serve):
    client = Mlx5Client(serve("--device-opt=max-uars=300", FACE, NOWHERE).socket)
    bars = range(0x10, 0x28, 4)
    for bar in bars:
        client.write(CONFIG, bar, 0xFFFFFFFF)
    # 4 MiB that are 64-bit and prefetchable, and a page for MSI-X
    assert [client.read(CONFIG, bar) for bar in bars] == [
        0xFFC0000C,
        2**32 - 1,
        0xFFFFF000,
        0,
        0,
        0,
    ]
    msix = [
        client.read(CONFIG, vfio.MSIX_CONTROL, 2),
        *(client.read(CONFIG, at) for at in (68, 72)),
    ]
    assert msix == [mlx5.LAST_VECTOR, MSIX_BAR, mlx5.PBA | MSIX_BAR]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("check", [[], ["--check"]])
def test_property_of_the_other_face_is_refused(tmp_path, order, check):
    complaint = refusal(tmp_path, *[FACE, "--device-opt=flush=off"][::order], *check)
    assert "the card has no property 'flush' with --face mlx5" in complaint
    assert not list(tmp_path.iterdir())


def test_help_lists_the_properties_of_the_face():
    def names(*face):
        return {line.split()[0] for line in output_of("--device-opt=help", *face).splitlines()}

    assert {"mac", "fault", "max-qps"} <= names(FACE)
    assert {"flush", "max-secys", "max-ahs"} <= names() - names(FACE)
    assert "--face=NAME" in output_of("--help")


def test_faults_name_the_commands_of_the_face(tmp_path):
    fault = "--device-opt=fault=fail-command,command=init-hca"
    assert output_of("--check", fault, FACE) == ""
    assert "init-hca" in refusal(tmp_path, "--check", fault)


def test_faults_and_tables(server, client):
    server.qmp("qom-set", path="nic", property="fault", value="fail-command,command=alloc-pd,nth=1")
    with pytest.raises(QmpError, match="start-eth"):
        server.qmp("qom-set", path="nic", property="fault", value="fail-command,command=start-eth")
    assert client.command(mlx5.ALLOC_PD) is None
    number = client.command(mlx5.ALLOC_PD)
    assert client.command(mlx5.ALLOC_UAR)
    tables = {name: server.table(name) for name in TABLES}
    assert [row["pd"] for row in tables["pd"]] == [number]
    assert [row["hits"] for row in tables["faults"]] == [1]
    assert len(tables["face"]) == 1


def test_posted_doorbells_arrive_whole(server, client):
    uar = client.command(mlx5.ALLOC_UAR)
    client.post_words(uar * PAGE + mlx5.SEND_DOORBELL, 0, 0x123456 << 8)
    client.post_words(uar * PAGE + mlx5.CQ_DOORBELL, 0, 0x654321)
    client.flush()
    assert refusals(server) == [
        f"UAR {uar}: doorbell for the SQ of QP 0x123456, which does not exist",
        f"UAR {uar}: doorbell for CQ 0x654321, which does not exist",
    ]


def test_interrupt_is_pending_in_its_own_bar_until_it_has_a_descriptor(server, client):
    client.write(CONFIG, vfio.MSIX_CONTROL, vfio.MSIX_ENABLE, 2)
    uar = client.command(mlx5.ALLOC_UAR)
    eq = client.create_command_eq(uar, mlx5.LAST_VECTOR)
    assert client.read(MSIX_BAR, mlx5.PBA, 8) == 0
    assert client.command(mlx5.NOP) == 0
    assert client.ram[mlx5.EQ_RING + 1] == mlx5.COMMAND_EVENT
    assert client.read(MSIX_BAR, mlx5.PBA) == 1 << mlx5.LAST_VECTOR
    assert client.read(MSIX_BAR, mlx5.PBA + 2, 1) == 1
    with os.fdopen(os.eventfd(0)) as event:
        client.connect_vector(mlx5.LAST_VECTOR, event.fileno())
        for consumer in (1, 2):
            assert select.select([event], [], [], 20)[0]
            assert os.eventfd_read(event.fileno()) == 1
            assert client.read(MSIX_BAR, mlx5.PBA) == 0
            client.post_words(uar * PAGE + mlx5.EQ_ARM_DOORBELL, eq << 24 | consumer)
            assert client.command(mlx5.NOP) == 0
    assert (refusals(server), server.log.read_text()) == ([], "")


def test_bar_of_the_vectors_does_not_reach_the_card(server, client):
    for offset in (0, mlx5.QUEUE_LOW, 0x400, mlx5.PBA, PAGE - 4):
        client.write(MSIX_BAR, offset, 0xFFFFFFFF)
        assert client.read(MSIX_BAR, offset) == 0
    assert (refusals(server), server.card("state")) == ([], "enabled")


@pytest.mark.parametrize(
    ("bar", "offset", "size"),
    [
        *((bar, 0, size) for bar in (REGS, MSIX_BAR) for size in (3, 16, 64)),
        (REGS, (8 << 20) - 4, 8),
        (MSIX_BAR, PAGE - 4, 8),
        (1, 0, 4),
        (4, 0, 4),
    ],
)
def test_access_that_no_bus_would_make(client, bar, offset, size):
    with pytest.raises(OSError, match="Invalid argument"):
        client.read(bar, offset, size)
    with pytest.raises(OSError, match="Invalid argument"):
        client.write(bar, offset, 0, size)
    assert client.command(mlx5.NOP) == 0


@pytest.mark.parametrize("how", ["flr", "message", "next client"])
def test_reset(server, client, how):
    assert client.command(mlx5.ALLOC_PD)
    assert not client.register(mlx5.QUEUE_LOW) & mlx5.INTERFACE_DISABLED
    if how == "flr":
        client.write(CONFIG, vfio.DEVICE_CONTROL, vfio.FLR, 2)
    elif how == "message":
        client.request(vfio.RESET)
    else:
        client.socket.close()
        client = Mlx5Client(server.socket)
    assert client.register(mlx5.QUEUE_LOW) & mlx5.INTERFACE_DISABLED
    assert client.read(CONFIG, vfio.COMMAND, 2) == 0
    assert (server.card("state"), server.table("pd")) == ("reset", [])
    client.enable()


def test_input_outside_ram_fails_its_command(server, client):
    assert client.command(mlx5.NOP, b"more") == 0
    assert client.command(mlx5.NOP, b"more", block=FAR) is None
    assert "the client has mapped no RAM there" in refusals(server)[0]
    assert client.command(mlx5.NOP) == 0


def test_command_queue_in_a_file_that_was_cut_short(server, client):
    with vfio.new_file(PAGE) as file:
        client.map(FAR, PAGE, file)
        file.truncate(0)
    client.start(FAR)
    assert client.register(mlx5.HEALTH_SYNDROME) == 0
    client.post_words(mlx5.DOORBELL, 1)
    assert client.register(mlx5.HEALTH_SYNDROME)
    assert "the client's file has no page there" in refusals(server)[0]
    client.enable()


def test_flood_of_posted_garbage(server, client):
    dice = random.Random(1)
    uar = client.command(mlx5.ALLOC_UAR)
    client.put(vfio.CMDQ, dice.randbytes(PAGE))
    for _ in range(5000):
        bar, page = dice.choice([(REGS, 0), (REGS, uar), (REGS, uar + 1), (MSIX_BAR, 0)])
        offset = dice.choice([mlx5.DOORBELL, mlx5.SEND_DOORBELL, dice.randrange(PAGE - 8)])
        client.post(bar, page * PAGE + offset, dice.randbytes(dice.choice([1, 2, 4, 8])))
    client.flush()
    reasons = {row["reason"] for row in server.table("refusals")}
    assert reasons >= {"bad_register", "doorbell_bad_access"}
    client.enable()
    assert not server.log.read_text()
