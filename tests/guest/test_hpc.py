# SPDX-License-Identifier: GPL-2.0-or-later
"""UCX, libfabric and MPI, with their default settings, and beside the NIC of --internet."""

import re
import shutil
import signal

import pytest

from qhca_launcher import paths
from qhca_launcher.builder.steps import step
from software_support import EXAMPLES, MIB, counters, ending_cleanly, on_both_faces, over_rdma

PACKAGES = ["ucx-utils", "libfabric-bin", "openmpi-bin", "python3-mpi4py"]
CONDA_UCX = paths.BUILD / "conda-ucx"
SHARE = "/mnt/share"

# With these, UCX writes WQEs and reads CQEs itself, past rdma-core.
MLX5_TRANSPORTS = ("rc_mlx5", "ud_mlx5")
UCX_TRANSPORTS = [
    *((face, transport) for face in ("qhca", "mlx5") for transport in ("rc_verbs", "ud_verbs")),
    *(("mlx5", transport) for transport in MLX5_TRANSPORTS),
]

# UCX sends these inline, by a copy, and by a rendezvous.
UCX_SIZES = ("8:128", "128:16384", "16384:1048576")

pytestmark = pytest.mark.slow


@pytest.fixture
def guests(boot, face):
    return boot(share=EXAMPLES, packages=PACKAGES, nic=face, internet=True)


def ping_pong(guests, transport, program="ucx_perftest"):
    command = f"{program} -t am_lat -D bcopy -x {transport} -d {guests[0].device}:1"
    command += " -s 2048 -w 10 -n 500"
    command += " </dev/ptmx"  # without a terminal, Debian's takes itself for an MPI job
    with ending_cleanly(guests), over_rdma(guests, 500 * 2048):
        _, client = guests.pair(command, f"{command} $SERVER")
    assert re.search(r"^Final:\s+500\s", client.stdout, re.MULTILINE)


@pytest.mark.parametrize(("face", "transport"), UCX_TRANSPORTS)
def test_ucx_perftest(guests, transport):
    ping_pong(guests, transport)


def checked_io(guests, transport, program="io_demo"):
    """ucx_perftest checks no data, but `io_demo -q` does. Returns the transports that it used."""
    env = {"UCX_LOG_LEVEL": "info"} | ({"UCX_TLS": transport} if transport else {})
    command = f"exec {program} -q -o read,write"
    with ending_cleanly(guests), over_rdma(guests, 8 * MIB):
        server = guests[0].start(f"{command} -d 8:1048576", env=env)
        server.wait_listening()
        output = ""
        for sizes in UCX_SIZES:
            client = f"{command} -d {sizes} -s 1 -i 200 -w 8 -c 1 {guests[0].address}"
            output += guests[1].run(client, env=env).output
        server.kill(signal.SIGINT)
        served = server.wait().output
    assert output.count("Client exit with status 'OK'") == len(UCX_SIZES), output
    assert not re.search(r"UCX +(ERROR|WARN)", served + output), served + output
    return set(re.findall(rf"(\w+)/{guests[0].device}:1", output))


@pytest.mark.parametrize(("face", "transport"), UCX_TRANSPORTS)
def test_ucx_carries_right_data(guests, transport):
    assert checked_io(guests, transport) == {transport}


@pytest.mark.parametrize(("face", "transport"), [("qhca", "rc_verbs"), ("mlx5", "rc_mlx5")])
def test_ucx_chooses_the_card(guests, transport):
    assert transport in checked_io(guests, None)


@on_both_faces
@pytest.mark.parametrize(("provider", "endpoint"), [("verbs", "msg"), ("verbs;ofi_rxm", "rdm")])
def test_libfabric_checks_its_data(guests, provider, endpoint):
    command = f"fi_pingpong -p '{provider}' -e {endpoint} -c -S 65536 -I 32"
    with ending_cleanly(guests), over_rdma(guests, 2 * MIB):
        results = guests.pair(command, f"{command} $SERVER", check=False)
    for result in results:
        assert re.search(r"^64k\s+32\s+=32\s", result.stdout, re.MULTILINE), result.output
    # Each side leaves after a farewell message, without waiting for the other. If ofi_rxm sees that
    # between two polls, it destroys the QP, and reports its own farewell as flushed.
    late = [result for result in results if result.status]
    assert len(late) <= ("ofi_rxm" in provider), late
    for result in late:
        assert re.fullmatch(r".*cq_readerr: Work Request Flushed Error\n", result.stderr)


def all_reduce(guests, *arguments):
    with ending_cleanly(guests), over_rdma(guests, MIB // 2):
        output = guests.run_all([f"{SHARE}/mpi.sh", *arguments], timeout=240)[0].stdout
    assert output.count(f"of {len(guests)} verified 65536 sums") == len(guests)


@pytest.mark.parametrize(("face", "transport"), [("qhca", "ud_verbs"), ("mlx5", "ud_mlx5")])
def test_all_reduce_by_datagrams(guests, transport):
    all_reduce(guests, "-x", f"UCX_TLS={transport},self")


@on_both_faces
def test_all_reduce_on_four_guests(boot, face):
    guests = boot(count=4, share=EXAMPLES, packages=PACKAGES, nic=face, internet=True, fresh=True)
    all_reduce(guests)
    for guest in guests[1:]:
        log = guest.run(["cat", "/run/qhca/ssh/sshd.log"]).stdout
        assert f"Accepted publickey for root from {guests[0].address} " in log


@pytest.mark.parametrize("face", ["qhca"])
@pytest.mark.parametrize(
    "choice", ["--mca pml ob1 --mca btl tcp,self", "--mca pml ucx -x UCX_TLS=tcp,self"]
)
def test_tcp_is_not_misled_by_the_nic_of_internet(guests, choice):
    """With an address there, each guest would offer one at which the other cannot reach it."""
    any_device = "--mca opal_common_ucx_devices any --mca opal_common_ucx_tls any"
    command = f"mpirun --allow-run-as-root --host guest0,guest1 {any_device} {choice}"
    before = counters(guests[1])["rx_eth_bytes"]
    output = guests[0].run(f"{command} python3 allreduce.py", timeout=240).stdout
    assert output.count("of 2 verified 65536 sums") == 2
    assert counters(guests[1])["rx_eth_bytes"] - before > MIB // 4


def install_ucx(running):
    shutil.rmtree(CONDA_UCX, ignore_errors=True)
    create = ["micromamba", "create", "--yes", "--override-channels", "--channel=conda-forge"]
    running.run([*create, "--prefix", CONDA_UCX, "--relocate-prefix", SHARE, "ucx"])


@pytest.fixture
def conda_guests(boot):
    """Their shared folder is an environment with UCX, and with the rdma-core that it needs."""
    if not shutil.which("micromamba"):
        pytest.fail("install micromamba, by which this test fetches conda-forge's UCX", False)
    step("conda-ucx", "installing conda-forge's UCX", install_ucx, outputs=[CONDA_UCX])
    return boot(share=CONDA_UCX, nic="mlx5")


@pytest.mark.parametrize("transport", MLX5_TRANSPORTS)
def test_conda_forges_ucx_perftest(conda_guests, transport):
    ping_pong(conda_guests, transport, f"{SHARE}/bin/ucx_perftest")


@pytest.mark.parametrize("transport", MLX5_TRANSPORTS)
def test_conda_forges_ucx_carries_right_data(conda_guests, transport):
    assert checked_io(conda_guests, transport, f"{SHARE}/bin/io_demo") == {transport}


def test_conda_forges_ucx_chooses_the_card(conda_guests):
    assert "rc_mlx5" in checked_io(conda_guests, None, f"{SHARE}/bin/io_demo")


def test_conda_forges_ucx_has_its_own_rdma_core(conda_guests):
    found = conda_guests[0].run([f"{SHARE}/bin/ucx_info", "-d"], env={"LD_DEBUG": "libs"})
    assert set(re.findall(r"Transport: (\w+_mlx5)", found.stdout)) == set(MLX5_TRANSPORTS)
    loaded = re.findall(r"calling init: (\S+)/(libibverbs|libmlx5)[.-]", found.stderr)
    assert {name for _, name in loaded} == {"libibverbs", "libmlx5"}
    assert all(folder.startswith(SHARE) for folder, _ in loaded), loaded
