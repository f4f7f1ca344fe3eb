# SPDX-License-Identifier: GPL-2.0-or-later
"""Live migration and snapshots of guests that use the card."""

import json
import re
import signal
import socket
import subprocess
import threading

import pytest

from manual_support import from_manual
from mlx5_support import FROM_THE_DRIVERS
from programs_support import verify
from qhca_launcher.messages import LauncherError
from qhca_launcher.paths import REPO
from software_support import EXAMPLES, counters, on_both_faces
from vm_support import (
    add_snapshot_disk,
    await_growth,
    await_migration,
    migrate,
    migrate_under_all_traffic,
    run_job,
    verified_connections,
    verified_tcp,
    verified_traffic,
)

SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("options", "times"),
    [
        pytest.param({"macsec": True}, 1, id="macsec-1"),
        pytest.param({"macsec": True}, 10, id="macsec-10", marks=SLOW),
        pytest.param({"network": "socket"}, 10, id="socket-10", marks=SLOW),
    ],
)
def test_migration_under_traffic(boot, options, times):
    guests = boot(**options)
    with verified_traffic(guests) as flows:
        for _ in range(times):
            flows(guests[0])
            migrate(guests[0])
        flows(guests[0])


@SLOW
@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        pytest.param({}, [0, 1] * 5, id="10"),
        pytest.param({"cpus": 2, "iommu": True}, [0, 1] * 3, id="iommu-6"),
    ],
)
def test_mlx5_migration_under_rdma_and_tcp(boot, options, ranks):
    guests = boot(nic=("mlx5",), **options)
    for guest in guests:
        guest.run("dmesg --clear")
    migrate_under_all_traffic(guests, ranks)
    for guest in guests:
        assert not FROM_THE_DRIVERS.search(guest.run("dmesg").stdout)


@SLOW
@on_both_faces
def test_migration_while_connections_come_and_go(boot, face):
    guests = boot(nic=face)
    with verified_connections(guests) as connects, verified_tcp(guests) as flows:
        for guest in [*guests] * 3:
            connects()
            migrate(guest)
            flows(guest)
        connects()


@SLOW
@pytest.mark.parametrize(("nic", "times"), [("qhca", 1), ("qhca", 10), ("mlx5", 3)])
def test_migration_under_nvme(boot, nic, times):
    packages = ["nvme-cli", "nfs-kernel-server"]
    guests = target, host = boot(nic=(nic,), packages=packages, fresh=True)
    for guest in guests:
        for name in ("common.sh", "nvme.sh"):
            guest.run(f"cat >/tmp/{name}", stdin=(EXAMPLES / name).read_bytes())
    target.run("sh /tmp/nvme.sh serve")
    host.run("sh /tmp/nvme.sh connect")
    loop = host.start("until [ -e /tmp/stop ]; do sh /tmp/nvme.sh check; done")
    for guest in [target, host] * times:
        await_growth(host, "rx_read_requests")
        migrate(guest)
    host.run("touch /tmp/stop")
    assert "verified" in loop.wait().stdout
    assert "verified" in host.run("sh /tmp/nvme.sh check").stdout
    assert "error recovery" not in host.run("dmesg").stdout


def test_source_carries_on_after_a_cancelled_migration(boot):
    guests = boot(macsec=True)
    guest, path = guests[0], str(guests.session.folder / "sink")

    def swallow(listener):
        with listener.accept()[0] as channel:
            while channel.recv(1 << 20):
                pass

    states = {"pause-before-switchover": True, "return-path": False}
    capabilities = [{"capability": name, "state": state} for name, state in states.items()]
    guest.qmp("migrate-set-capabilities", capabilities=capabilities)
    guest.qmp("migrate-set-parameters", **{"downtime-limit": 2_000_000})
    with (
        socket.create_server(path, family=socket.AF_UNIX) as sink,
        verified_traffic(guests) as flows,
    ):
        threading.Thread(target=swallow, args=[sink], daemon=True).start()
        flows(guest)
        guest.qmp("migrate", uri=f"unix:{path}")
        await_migration(guest, "pre-switchover")
        assert not guest.qmp("query-status")["running"]
        guest.qmp("migrate_cancel")
        await_migration(guest, "cancelled")
        flows(guest)


def test_command_moves_a_guest_with_its_faults(guests):
    guests[1].set_property("fault", "drop,nth=1000000")
    old = guests[1].machine.process.pid
    command = [REPO / "qhca", "migrate", "1", "--json", "--session", guests.session.name]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert 0 < result["pause_seconds"] < result["seconds"]
    assert guests[1].machine.process.pid != old
    faults = guests[1].get_property("inspect-faults")["rows"]
    guests[1].set_property("clear-fault", "all")
    assert [fault["spec"] for fault in faults] == ["drop,nth=1000000"]
    verify(guests, "--op read --count 200")


def test_guest_stays_when_the_destination_refuses(guests, monkeypatch):
    machine = guests[0].machine
    start, old = machine.start_qemu, machine.process
    other_card = ["-global", "qhca.max-qps=7"]
    monkeypatch.setattr(
        machine, "start_qemu", lambda plan, adapt: start(plan, lambda w: adapt(w) + other_card)
    )
    sentence = from_manual("migration.md", "max-qps=7").strip()
    with verified_traffic(guests) as flows:
        flows(guests[0])
        with pytest.raises(LauncherError, match=re.escape(sentence)):
            migrate(guests[0])
        flows(guests[0])
    assert machine.process is old
    assert not any(each["state"] for each in guests[0].qmp("query-migrate-capabilities"))


def test_snapshot_keeps_objects_and_spends_keys(boot, tmp_path):
    guests = guest, peer = boot(macsec=True, fresh=True)
    snapshot = add_snapshot_disk(guest, tmp_path / "snapshots.qcow2")
    application = guest.start("exec qhca-vm outlive_a_snapshot")
    application.wait_for("ready")
    run_job(guest, "snapshot-save", **snapshot)
    verify(guests, "--op write --count 200")

    run_job(guest, "snapshot-load", **snapshot)
    sent = counters(guest)["tx_eth_packets"]
    assert guest.run(["ping", "-c1", "-W1", peer.address], check=False).status == 1
    assert counters(guest)["tx_eth_packets"] == sent
    assert "restored from a snapshot" in json.dumps(guest.get_property("inspect-refusals"))

    on_the_peer, *on_the_guest = from_manual("migration.md", "$NEW_KEY").splitlines()
    env = {"RESTORED_MAC": guest.get_property("mac"), "NEW_KEY": "5a" * 16}
    peer.run(on_the_peer, env=env)
    guest.run("\n".join(on_the_guest), env=env)
    application.kill(signal.SIGUSR1)
    application.wait_for("written")
    verify(guests, "--op write --count 200")


@SLOW
@on_both_faces
def test_guest_goes_back_to_a_snapshot(boot, face, tmp_path):
    guests = guest, _ = boot(nic=face, fresh=True)
    snapshot = add_snapshot_disk(guest, tmp_path / "snapshots.qcow2")
    application = guest.start("exec qhca-vm outlive_a_snapshot")
    application.wait_for("ready")
    run_job(guest, "snapshot-save", **snapshot)
    saved = counters(guest).get("tx_roce_bytes", 0)
    verify(guests, "--op write --count 200")
    assert counters(guest)["tx_roce_bytes"] > saved

    run_job(guest, "snapshot-load", **snapshot)
    assert counters(guest).get("tx_roce_bytes", 0) == saved
    application.kill(signal.SIGUSR1)
    application.wait_for("written")
    verify(guests, "--op write --count 200")
