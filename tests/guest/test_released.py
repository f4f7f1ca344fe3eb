# SPDX-License-Identifier: GPL-2.0-or-later
"""What users have of the last release keeps working: its guests, snapshots, driver and provider."""

import hashlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

import released_support as released
from driver_support import rping
from programs_support import verify
from qhca_launcher import builder, paths
from qhca_launcher.builder import payload
from qhca_launcher.builder.kernel import Kernel
from qhca_launcher.machine import accel, qemu_command
from qhca_launcher.messages import LauncherError
from test_verbs import TRANSFERS
from vm_support import add_snapshot_disk, migrate, run_job, verified_traffic

SLOW = pytest.mark.slow
OLD, NEW = "released", "this checkout's"

QEMUS = {OLD: released.QEMU, NEW: paths.QEMU}
SOURCES = {OLD: released.SOURCE, NEW: paths.REPO}
DRIVERS = {OLD: released.DRIVER, NEW: Kernel().folder / "payload"}
VERSION_REGISTER = 4


@pytest.fixture(scope="module")
def built():
    if not os.environ.get("QHCA_TEST_NO_BUILD"):
        builder.build()
    released.build()


def use_released_machine(patch):
    """A stream loads only into hardware that has all that the guest was told of."""
    patch.setattr(paths, "QEMU", released.QEMU)
    patch.setattr(accel, "EMULATED_CPU", "Westmere,+rdrand")
    patch.setattr(qemu_command, "VIRTIO_NIC", "virtio-net-pci,romfile=")


@pytest.fixture
def boot_with(built, boot, pool, monkeypatch):
    """Guests that start with the card and the driver of these builds. Later QEMUs are new."""

    def take(card, driver, **options):
        with monkeypatch.context() as patch:
            if card == OLD:
                use_released_machine(patch)
            patch.setattr(pool, "top_disks", (released.DISK,) if driver == OLD else ())
            guests = boot(fresh=True, kernel=None, **options)
        for guest in guests:
            assert_runs(guest, card=card, driver=driver, provider=driver)
        return guests

    return take


def provider_file(build):
    [file] = (DRIVERS[build] / payload.PROVIDER_FOLDER).glob("libqhca-*.so")
    return file


def interface_version(guest):
    buses = [bus["devices"] for bus in guest.qmp("query-pci")]
    [slot] = [device for bus in buses for device in bus if device["qdev_id"] == "nic-slot"]
    address = slot["pci_bridge"]["devices"][0]["regions"][0]["address"] + VERSION_REGISTER
    line = guest.qmp("human-monitor-command", **{"command-line": f"xp /wx {address}"})
    return int(line.split()[-1], 16)


def assert_runs(guest, card, driver, provider):
    """Each part that the guest runs is that of the build named, and not that of the other."""
    program = Path(f"/proc/{guest.machine.process.pid}/exe").read_bytes()
    assert [build for build, file in QEMUS.items() if file.read_bytes() == program] == [card]
    assert interface_version(guest) == released.interface_version(SOURCES[card])

    note = guest.run("od -An -v -tx1 /sys/module/qhca/notes/.note.gnu.build-id").stdout
    modules = {build: root / payload.module_path(Kernel()) for build, root in DRIVERS.items()}
    build_id = bytes.fromhex(note)
    assert [build for build, file in modules.items() if build_id in file.read_bytes()] == [driver]

    digests = {build: hashlib.sha256(provider_file(build).read_bytes()) for build in DRIVERS}
    installed = guest.run(f"cat /{payload.PROVIDER_FOLDER}/libqhca-*.so | sha256sum").stdout
    assert [build for build in digests if digests[build].hexdigest() in installed] == [provider]


def move_data(guests, transfers):
    rping(guests, guests[0].address)
    for number, options in enumerate(transfers):
        assert verify(guests, f"--count 50 {options}", initiator=number % 2)["bytes"] > 0


@SLOW
@pytest.mark.parametrize("macsec", [False, True])
def test_guests_move_here_under_traffic(boot_with, macsec):
    """In between, a card of each build is on the wire."""
    guests = boot_with(card=OLD, driver=OLD, macsec=macsec)
    with verified_traffic(guests) as flows:
        for guest in guests:
            flows(guest)
            migrate(guest)
            flows(guest)
    for guest in guests:
        assert_runs(guest, card=NEW, driver=OLD, provider=OLD)
    rping(guests, guests[0].address)


@SLOW
def test_soft_roce_guest_moves_here(built, boot, monkeypatch):
    with monkeypatch.context() as patch:
        use_released_machine(patch)
        guests = boot(fresh=True, kernel=None, nic=("rxe",))
    migrate(guests[0])
    rping(guests, guests[0].address)
    # This resets the NIC, which QEMU survives only with scripts/qemu-announce-timer.patch.
    guests[0].run("cd /sys/bus/virtio/drivers/virtio_net && echo virtio* >unbind")


@SLOW
def test_released_snapshot_loads_here(boot_with, tmp_path):
    [guest] = boot_with(card=OLD, driver=OLD, count=1)
    file = tmp_path / "snapshots.qcow2"
    snapshot = add_snapshot_disk(guest, file)
    application = guest.start("exec qhca-vm outlive_a_snapshot")
    application.wait_for("ready")
    run_job(guest, "snapshot-save", **snapshot)
    for node in ("store", "file"):
        guest.qmp("blockdev-del", **{"node-name": node})
    guest.run("touch /tmp/after-the-snapshot")

    migrate(guest)  # for a new QEMU that has the guest's channels
    store = {"driver": "qcow2", "file": {"driver": "file", "filename": str(file)}}
    guest.qmp("blockdev-add", **store, **{"node-name": "store"})
    run_job(guest, "snapshot-load", **snapshot)
    guest.run("test ! -e /tmp/after-the-snapshot")
    application.kill(signal.SIGUSR1)
    application.wait_for("written")
    assert_runs(guest, card=NEW, driver=OLD, provider=OLD)


@SLOW
@pytest.mark.parametrize(("card", "driver"), [(NEW, OLD), (OLD, NEW)], ids=["driver", "card"])
def test_released_part_works_with_the_others(boot_with, card, driver):
    guests = boot_with(card=card, driver=driver)
    move_data(guests, TRANSFERS)
    if card == OLD:
        guests[0].run("qhca-lacking")

    # The provider is a package of its own, and a container brings its own.
    for guest in guests:
        replacement = provider_file(card).read_bytes()
        guest.run(f"cat >/{payload.PROVIDER_FOLDER}/libqhca-*.so", stdin=replacement)
        assert_runs(guest, card=card, driver=driver, provider=card)
    move_data(guests, TRANSFERS[::3])

    # Either a new driver or a new provider keeps a child's memory safe.
    for case in ("child_rings_the_inherited_doorbell", "child_writes_the_inherited_device_memory"):
        guests[0].run(["qhca-forks", case])


def test_history_without_the_commit_is_named(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    with pytest.raises(LauncherError, match=r"lacks the released commit .* --unshallow"):
        released.require_commit(tmp_path)
