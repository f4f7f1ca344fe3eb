# SPDX-License-Identifier: GPL-2.0-or-later
"""--nic vfio-user and vfio-user-mlx5: the card in qhca-server, under Debian's own QEMU."""

import json
import re
import shlex
import subprocess

import pytest

import test_mlx5_life
import test_rdma_core
import test_tools
from driver_support import SYSFS, KernelLog, by_reset, restart_guest, rping, wait_until_ready
from manual_support import from_manual
from mlx5_support import DRIVER, FUNCTION, objects_in_card
from programs_support import eventually, verify
from qhca_launcher.builder import vfio_user
from qhca_launcher.channels.qmp import Qmp
from qhca_launcher.client.card import monitor_of, open_card
from qhca_launcher.paths import REPO

pytestmark = pytest.mark.slow

MIXED = ("vfio-user", "qhca")
MLX5_PAIR = ("vfio-user-mlx5", "mlx5")
both_faces = pytest.mark.parametrize("nic", [MIXED, MLX5_PAIR], ids=["native", "mlx5"])


def stock_programs():
    """Shell functions for the manual's commands, which expect both to be installed."""
    return f"""
        qhca-server() {{ {shlex.quote(str(vfio_user.SERVER))} "$@" </dev/null; }}
        qemu-system-x86_64() {{ {shlex.join(vfio_user.qemu_words())} "$@"; }}
    """


@pytest.fixture(scope="module", autouse=True)
def built(pool):
    vfio_user.build_server()


@pytest.fixture
def guests(boot):
    return boot(nic=MIXED)


def qhca(*words, session=None):
    command = [REPO / "qhca", words[0], *(["--session", session.name] if session else [])]
    command += map(str, words[1:])
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def test_qemu_is_debians(guests):
    version = guests[0].qmp("query-version")
    assert (version["qemu"]["major"], version["qemu"]["minor"]) >= (11, 1)
    types = {each["name"] for each in guests[0].qmp("qom-list-types")}
    assert "qhca" not in types
    assert not guests[0].machine.qemu_output()


def test_recipe_of_the_manual(guests, tmp_path):
    recipe = from_manual("vfio-user.md", "card0.qmp")
    options = ["-S", "-nodefaults", "-display", "none", "-monitor", "stdio"]
    done = subprocess.run(
        ["bash", "-ec", f"{stock_programs()}\n{recipe}wait $!", "bash", *options],
        input="info pci\nquit\n",
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "PCI device 1af4:10f8" in done.stdout, done.stdout


def test_qmp_commands_of_the_manual(guests):
    look, add_fault = map(json.loads, from_manual("vfio-user.md", '"qom-set"').splitlines())
    monitor = monitor_of(guests.session, 0, "vfio-user")
    guests.discard()
    with Qmp(monitor) as qmp:
        qmp.execute(add_fault["execute"], **add_fault["arguments"])
    verify(guests, "--op write --count 8")
    with Qmp(monitor) as qmp:
        assert "injected_fault" in str(qmp.execute(look["execute"], **look["arguments"]))


@pytest.mark.parametrize("rank", [0, 1])
def test_traffic_with_a_built_in_card(guests, rank):
    rping(guests, guests[rank].address, rank)
    for operation in ("send", "write", "read"):
        verify(guests, f"--op {operation} --size 100000 --count 200", rank)


@pytest.mark.parametrize("peer", ["qhca", "mlx5"])
def test_mlx5_traffic_with_a_built_in_card(boot, peer):
    guests = boot(nic=("vfio-user-mlx5", peer))
    for rank in (0, 1):
        test_traffic_with_a_built_in_card(guests, rank)
    guest = guests[0]
    assert guest.device == "mlx5_0"
    assert "qhca" not in guest.run("ls /sys/module").stdout.split()
    assert guest.run("cat /proc/sys/kernel/tainted").stdout == "0\n"
    test_mlx5_life.assert_clean(guest)
    assert not guest.machine.qemu_output()


@both_faces
def test_inspection_faults_and_why(boot, nic):
    guests = boot(nic=nic)
    guests.discard()

    def ask(*words):
        done = qhca(*words, session=guests.session)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout or "null")

    assert f"::ffff:{guests[0].address}" in json.dumps(ask("inspect", 0, "gid", "--json"))
    ask("fault", 0, "add", "drop,nth=5")
    verify(guests, "--op write --size 100000 --count 20")
    assert [fault["hits"] for fault in ask("fault", 0, "list", "--json")] == [1]
    ask("fault", 0, "clear")
    assert ask("fault", 0, "list", "--json") == []
    assert (0, "injected_fault") in [
        (each["guest"], each["reason"]) for each in ask("why", "--json")
    ]
    refused = qhca("fault", 0, "add", "explode", session=guests.session)
    assert (refused.returncode, "explode" in refused.stderr) == (2, True)


@pytest.mark.parametrize("rank", [0, 1])
def test_migration_is_refused(guests, rank):
    refused = qhca("migrate", rank, session=guests.session)
    assert (refused.returncode, "vfio-user" in refused.stderr) == (2, True)


def test_function_level_reset(guests):
    log = KernelLog(guests[0])
    guests[0].run(f"cd {SYSFS}/device; echo flr >reset_method; echo 1 >reset")
    log.wait_for("the card runs again after a reset")
    wait_until_ready(guests[0])
    rping(guests, guests[0].address)


def test_mlx5_rebinding_and_function_level_reset(boot):
    guests = boot(nic=MLX5_PAIR, cpus=2, fresh=True)
    guest = guests[0]
    reset = f"cd /sys/bus/pci/devices/{FUNCTION}; echo flr >reset_method; echo 1 >reset"
    for meanwhile in ("true", reset):
        guest.run(f"echo {FUNCTION} >{DRIVER}/unbind")
        assert objects_in_card(guest) == {}
        guest.run(f"{meanwhile}; echo {FUNCTION} >{DRIVER}/bind")
        guest.machine.set_up()
        test_mlx5_life.move_data(guests)
    test_mlx5_life.assert_clean(guest)
    assert not guest.machine.qemu_output()


def test_two_mlx5_cards_have_a_server_each(boot):
    guests = boot(nic=MLX5_PAIR, cards=2, fresh=True)

    def writes_taken():
        def of(number):
            with open_card(guests.session, 0, number) as card:
                counters = {row["name"]: row["value"] for row in card.table("counters")}
            return counters["rx_write_requests"]

        return [of(0), of(1)]

    assert len(guests[0].machine.servers) == 2
    for variable, taken in (("QHCA_ADDRS", [3, 0]), ("QHCA_ADDRS_1", [3, 3])):
        rping(guests, guests[1].env[variable].split()[1], server_rank=1)
        assert writes_taken() == taken


@both_faces
def test_machine_reset(boot, nic):
    guests = boot(nic=nic)
    restart_guest(guests[0], by_reset)
    rping(guests, guests[0].address)


def test_server_is_killed(guests):
    guests.discard()
    guest = guests[0]
    load = guest.start("exec qhca-verify --loopback --size 64 --seconds 100 --stall 100")
    guest.run("sleep 1")
    guest.machine.servers[0].kill()
    eventually(lambda: guests.cluster.failure is None, False)
    assert "guest 0: qhca-server was killed by SIGKILL" in str(guests.cluster.failure)
    guests.cluster.failure = None
    # The launcher would stop here. Without it, QEMU and the guest carry on.
    assert load.wait(timeout=45, check=False).status
    assert re.search("failed to read header: EOF|Broken pipe", guest.machine.qemu_output())
    guest.run("rmmod qhca", timeout=60)
    guest.new_console()


def test_qemu_is_killed(boot):
    guests = boot(count=1, nic="vfio-user", fresh=True)
    machine = guests[0].machine
    machine.process.kill()
    eventually(lambda: guests.cluster.failure is None, False)
    assert "guest 0: QEMU was killed by SIGKILL" in str(guests.cluster.failure)
    guests.cluster.failure = None
    eventually(lambda: "qhca-server: QEMU has disconnected" in machine.qemu_output(), True)


@pytest.mark.parametrize(
    ("nic", "setting", "complaint"),
    [
        ("vfio-user", "max-qps=0", "property 'max-qps' must be from 1"),
        ("vfio-user-mlx5", "flush=off", "the card has no property 'flush'"),
    ],
)
def test_bad_property(nic, setting, complaint):
    done = qhca("run", "--no-build", "--nic", nic, "--device-opt", setting, "--", "true")
    assert done.returncode == 2
    assert f"--device-opt: {complaint}" in done.stderr


@pytest.mark.parametrize("nic", ["vfio-user", "vfio-user-mlx5"])
def test_rdma_core_gives_the_same_results(boot, nic):
    test_rdma_core.test_rdma_core(boot, {"nic": nic})


def test_user_network(boot):
    test_tools.test_user_network(lambda **options: boot(nic="vfio-user", **options))


def test_tap_and_macsec_with_every_kind(boot):
    guests = boot(nic=("vfio-user", "qhca", "rxe"), macsec=True, fresh=True)
    for rank in (0, 2):
        rping(guests, guests[rank].address, rank)


@both_faces
def test_iommu(boot, nic):
    guests = boot(nic=nic, iommu=True, fresh=True)
    group = f"/sys/class/infiniband/{guests[0].device}/device/iommu_group"
    assert guests[0].run(f"cat {group}/type").stdout == "DMA\n"
    for operation in ("write", "read"):
        verify(guests, f"--op {operation} --size 100000 --count 50")
    assert not guests[0].machine.qemu_output()


def test_capture_trace_and_artifacts(tmp_path):
    capture = tmp_path / "wire.pcap"
    options = ["--no-build", "--nic", ",".join(MIXED), "--pcap", capture, "--trace", "qhca_wqe"]
    options += ["--fault", "0:duplicate,nth=2", "--artifacts", tmp_path]
    done = qhca("run", *options, "--", "qhca-verify", "--op", "write", "--size", 64, "--count", 10)
    assert done.returncode == 0, done.stderr
    assert "said" not in done.stderr
    command = ["tshark", "-r", capture, "-Y", "infiniband", "-T", "fields", "-e", "ip.src"]
    assert {*subprocess.check_output(command, text=True).split()} == {"10.77.0.1", "10.77.0.2"}
    assert "qhca_wqe" in (tmp_path / "guest0/server-trace.log").read_text()
    assert "injected_fault" in (tmp_path / "guest0/refusals.log").read_text()
