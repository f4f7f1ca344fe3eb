# SPDX-License-Identifier: GPL-2.0-or-later
"""--image, with real systems. tests/launcher/test_image_files.py has what needs none."""

import itertools
import json
import re
import subprocess

import pytest

import qhca
from cloud_images import DEBIAN_11, DEBIAN_12, FORKY, ROOT_OFFSET
from driver_support import by_reset
from mlx5_support import table
from programs_support import eventually
from qhca_launcher.messages import UsageError
from qhca_launcher.paths import REPO
from software_support import EXAMPLES, MIB, NVME, over_rdma
from test_mlx5_life import FROM_THE_WIRE

pytestmark = pytest.mark.slow

# With the start of /etc/debian_version, and of the kernel's release.
SYSTEMS = ((DEBIAN_11, "11.", "5.10."), (DEBIAN_12, "12.", "6.1."), (FORKY, "forky", "7."))
PAIRS = list(itertools.permutations(range(len(SYSTEMS)), 2))
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def state_of(files):
    return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]


@pytest.fixture(scope="module")
def images():
    files = [image.build() for image, *_ in SYSTEMS]
    before = state_of(files)
    yield files
    assert state_of(files) == before


@pytest.fixture
def guests(boot, images):
    """All tests share the one set, which takes minutes to boot."""
    return boot(image=images, nic="mlx5", share=EXAMPLES, cards=2, internet=True)


def rping(guests, server, client, address=None):
    command = f"rping -V -C 20 -S 60000 -a {address or guests[server].address}"
    _, done = guests.pair(f"{command} -s", f"{command} -c -v >/tmp/rping", server, client)
    assert "mismatch" not in done.stderr
    assert guests[client].run("grep -c 'ping data: rdma-ping-' /tmp/rping").stdout == "20\n"


@pytest.mark.parametrize(("server", "client"), PAIRS)
def test_rping(guests, server, client):
    with over_rdma([guests[server], guests[client]], MIB):
        rping(guests, server, client)


@pytest.mark.parametrize(("target", "host"), PAIRS)
def test_nvme_over_fabrics(guests, target, host):
    guests[target].run([NVME, "serve"])
    with over_rdma([guests[target], guests[host]], 8 * MIB):
        # The example's target is the first of these addresses.
        used = guests[host].run([NVME, "use"], env={"QHCA_ADDRS": guests[target].address})
    assert "verified 8 MiB" in used.stdout


def test_each_is_its_own_system_and_fully_up(guests):
    for guest, (_, version, release) in zip(guests, SYSTEMS, strict=True):
        assert guest.run("cat /etc/debian_version").stdout.startswith(version)
        assert re.fullmatch(rf"{release}.*cloud-amd64\n", guest.run("uname -r").stdout)
        assert guest.run("cat /proc/sys/kernel/tainted").stdout == "0\n"
        result = json.loads(guest.run("cat /run/cloud-init/result.json").stdout)["v1"]
        assert result["datasource"].startswith("DataSourceNoCloud ")
        assert result["errors"] == []
        failed = guest.run("systemctl list-units --failed --no-legend 'cloud*' '*network*'")
        assert failed.stdout == ""
        assert int(guest.run("df --output=avail -BG / | tr -dc 0-9").stdout) >= 15
        assert guest.run("ls /sys/class/infiniband").stdout.split() == ["mlx5_0", "mlx5_1"]
        assert (guest.device, guest.env["QHCA_DEV_1"]) == ("mlx5_0", "mlx5_1")
        assert guest.run("hostname; pwd").stdout == f"guest{guest.rank}\n/mnt/share\n"
    guests.run_all("qhca-barrier")


def test_cards_have_refused_nothing_of_their_drivers(guests):
    refusals = (row for guest in guests for row in table(guest, "refusals"))
    assert [row["text"] for row in refusals if row["reason"] not in FROM_THE_WIRE] == []


def test_second_card(guests):
    rping(guests, 0, 2, "guest0-card1")


def test_ssh_between_them(guests):
    # In forky, OpenSSH's server no longer brings the client along.
    for client, peer in ((0, "guest1"), (1, "guest0"), (1, "guest2")):
        assert guests[client].run(["ssh", peer, "hostname"]).stdout == f"{peer}\n"


def test_link_to_the_internet_has_come_up(guests):
    for result in guests.run_all("cat /sys/class/net/internet0/carrier"):
        assert result.stdout == "1\n"


def test_migration_keeps_the_disk(guests):
    guest = guests[0]
    guest.run("head -c 8M /dev/urandom >/root/data; cd /root; md5sum data >/run/sum; sync")
    before = guests.session.guests()[0]["pid"]
    guests.session.request("migrate", rank=0, downtime_ms=300)
    assert guests.session.guests()[0]["pid"] != before
    guest.run("cd /root; echo 3 >/proc/sys/vm/drop_caches; md5sum -c /run/sum; cp data more; sync")
    rping(guests, 0, 2)


def test_guest_comes_back_after_a_reset(guests):
    """It is the one that has migrated, since QEMU's virtio-net can crash at that."""
    guest = guests[0]
    boot_id = guest.run(f"echo kept >/root/note; sync; {BOOT_ID}").stdout
    guest.machine.agent.greeted.clear()
    by_reset(guest)
    guests.cluster.gather([guest.machine.set_up], seconds=600)
    assert guest.run(BOOT_ID).stdout != boot_id
    assert guest.run("cat /root/note; grep -c 'guest1$' /etc/hosts").stdout == "kept\n1\n"
    rping(guests, 0, 1)


def test_kernel_without_mlx5_ib_is_refused(guests):
    """It comes last, since it spoils the set."""
    guests.discard()
    guest = guests[1]
    guest.run('rm "$(modinfo -n mlx5_ib)"; depmod; rmmod mlx5_ib')
    with pytest.raises(UsageError, match=r"bookworm.qcow2 has no module mlx5_ib; neither face"):
        guest.machine.set_up()


def run(image, *arguments):
    command = [REPO / "qhca", "run", "--no-build", "-n", "1", "--image", image, *arguments]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900, check=False
    )
    done.stderr = re.sub(r"\Aqhca: waiting for the image to boot.*\n", "", done.stderr)
    return done


def changed(folder, *edits):
    """A copy of Debian 11's image, after these commands of debugfs."""
    copy = folder / "disk.raw"
    subprocess.run(["cp", "--sparse=always", DEBIAN_11.build(), copy], check=True)
    command = ["/sbin/debugfs", "-w", "-f", "-", f"{copy.name}?offset={ROOT_OFFSET}"]
    subprocess.run(command, input="\n".join(edits), text=True, cwd=folder, check=True)
    return copy


def test_run_with_a_backing_file_and_artifacts(tmp_path):
    (folder := tmp_path / "a b,c:d").mkdir()
    (folder / "base").symlink_to(DEBIAN_11.build())
    create = ["qemu-img", "create", "-f", "qcow2", "-b", "base", "-F", "raw", "top"]
    subprocess.run(create, cwd=folder, check=True)
    options = ("--network", "user", "--env", "WORD=a b", "--artifacts", tmp_path / "saved")
    done = run(folder / "top", *options, "--on", "0", 'echo "$WORD $QHCA_DEV $QHCA_ADDRS"; exit 7')
    assert (done.returncode, done.stdout) == (7, "[0] a b mlx5_0 10.0.2.15\n"), done.stderr
    assert "Linux version 5.10" in (tmp_path / "saved/guest0/dmesg.log").read_text()


def test_warning_of_a_quiet_kernel_is_noticed(tmp_path):
    (tmp_path / "quiet.conf").write_text("kernel.printk = 3\n")
    image = changed(tmp_path, "cd /etc/sysctl.d", "write quiet.conf quiet.conf")
    with (
        pytest.raises(qhca.Error, match=r"guest 0's kernel warned:\n.*WARNING: made up"),
        qhca.boot(image=image, count=1, no_build=True) as guests,
    ):
        guests[0].run("echo '<4>WARNING: made up' >/dev/kmsg; echo '<1>the end' >/dev/kmsg")
        eventually(lambda: "the end" in guests[0].console())
    image.unlink()


def test_native_face_is_refused_without_its_driver():
    image = DEBIAN_11.build()
    done = run(image, "--nic", "qhca", "--", "true")
    assert done.returncode == 2, done.stderr
    sentence = rf"qhca: --nic qhca: Linux 5.10\S+ in {re.escape(str(image))} has no module qhca; "
    assert re.fullmatch(f"{sentence}use --nic mlx5\n", done.stderr)


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        (["rm /boot/grub/i386-pc/normal.mod"], "does not boot: GRUB did not find its own files"),
        (["rm /boot/grub/grub.cfg"], "does not boot: GRUB did not find its menu"),
        (
            ["cd /boot/grub", "rm grub.cfg", "write no-initramfs grub.cfg"],
            "does not boot: its kernel panicked: VFS: Unable to mount root fs",
        ),
        (["rm /usr/bin/cloud-init"], "has booted, but it has no cloud-init"),
    ],
    ids=["grub-rescue", "grub-prompt", "panic", "no-cloud-init"],
)
def test_broken_image_gets_its_cause(tmp_path, edits, cause):
    (tmp_path / "no-initramfs").write_text("linux /vmlinuz root=/dev/none console=ttyS0\nboot\n")
    image = changed(tmp_path, *edits)
    done = run(image, "--", "true")
    image.unlink()
    assert done.returncode == 125
    assert done.stderr.startswith(f"qhca: guest 0: {image} {cause}"), done.stderr
