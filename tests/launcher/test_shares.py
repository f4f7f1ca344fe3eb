# SPDX-License-Identifier: GPL-2.0-or-later
"""--share, --mount and the folder of --root, as guests see them."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from launch import GUESTS, is_alive, qhca, start
from qhca_launcher import paths


def servers_of(folder):
    found = subprocess.run(
        ["pgrep", "-f", f"shared-dir={folder}"], capture_output=True, check=False
    )
    return [pid for pid in map(int, found.stdout.split()) if is_alive(pid)]


def await_servers(folder, count):
    deadline = time.monotonic() + 30
    while len(servers_of(folder)) != count:
        assert time.monotonic() < deadline, servers_of(folder)
        time.sleep(0.05)


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    top = tmp_path_factory.mktemp("shares")
    share, fixed = top / "share", top / "read only"
    share.mkdir()
    fixed.mkdir()
    session = ("--session", f"shares-{os.getpid()}")
    done = qhca("up", *session, "--no-build", "--share", share, "--mount", f"{fixed}:ro")
    assert done.returncode == 0, done.stderr

    def run(rank, script):
        done = qhca("exec", *session, rank, "--", "sh", "-ec", script)
        assert done.returncode == 0, done.stderr
        return done.stdout

    yield SimpleNamespace(top=top, share=share, fixed=fixed, session=session, run=run)
    qhca("down", *session)
    await_servers(top, 0)


TAKING_TURNS = """
    mine() { [ $((turn % 2)) = $QHCA_RANK ]; }
    exec 3>>log
    for turn in 1 2 3 4; do
        if mine; then
            echo $turn >&3; echo $turn >same; echo $turn >new; mv new moved
            rm -f made*; : >made$turn
        fi
        qhca-barrier
        read same <same; read moved <moved
        echo $same $moved made* $(cat log)
        qhca-barrier
    done
"""


def test_a_change_is_seen_right_after_the_barrier(up):
    guests = [start("exec", *up.session, rank, "--", "sh", "-ec", TAKING_TURNS) for rank in (0, 1)]
    expected = ["1 1 made1 1", "2 2 made2 1 2", "3 3 made3 1 2 3", "4 4 made4 1 2 3 4"]
    assert [guest.communicate(timeout=120)[0].splitlines() for guest in guests] == [expected] * 2


def test_programs_run_from_pages_that_held_other_programs(up):
    """Without init_on_alloc=1, QEMU runs what it had translated before."""
    for name in ("sort", "sed", "grep", "tar", "find"):
        shutil.copy(paths.GUEST_ROOT / "usr/bin" / name, up.share)
    up.run(0, "for p in $(seq 4 | xargs -I. echo sort sed grep tar find); do ./$p --version; done")


@pytest.mark.slow
def test_mappings_links_and_archives(up):
    mapped = "import mmap; f = open('mapped', 'r+b'); mmap.mmap(f.fileno(), 0)[:5] = b'guest'"
    (up.share / "mapped").write_text("host's file")
    script = f'python3 -c "{mapped}"; mkdir a b; tar -c --owner=77 -C /etc passwd | tar -x -C a'
    up.run(0, f"{script}; chmod 751 a/passwd; ln a/passwd b/link; mv a/passwd b")
    assert (up.share / "mapped").read_text() == "guests file"
    status = (up.share / "b/link").stat()
    assert (status.st_mode & 0o777, status.st_nlink) == (0o751, 2)


def test_remounting_does_not_make_a_folder_writable(up):
    script = f"cd '{up.fixed}'; mount -o remount,rw .; grep -F only /proc/mounts; ! touch new 2>&1"
    said = up.run(0, script)
    assert "virtiofs rw" in said
    assert "Read-only file system" in said
    assert not os.listdir(up.fixed)


def test_guest_moves_with_files_open(up):
    (up.fixed / "lines").write_text("first\nsecond\n")
    script = f"exec 3>open 4<'{up.fixed}/lines'; read a <&4; echo $a >&3; echo ready; read go"
    guest = start("exec", *up.session, 1, "--", "sh", "-ec", f"{script}; cat <&4 >&3")
    assert guest.stdout.readline() == "ready\n"
    (up.share / "open").rename(up.share / "renamed")
    before = servers_of(up.top)
    done = qhca("migrate", *up.session, 1)
    assert done.returncode == 0, done.stderr
    await_servers(up.top, 4)
    assert len(set(before) & set(servers_of(up.top))) == 2
    assert guest.communicate("go\n", timeout=120) == ("", "")
    assert (up.share / "renamed").read_text() == "first\nsecond\n"


@pytest.mark.slow
def test_guest_stays_while_it_holds_a_removed_file(up):
    script = "exec 3>gone 4<gone; rm gone; echo ready; read go; echo kept >&3; cat <&4"
    guest = start("exec", *up.session, 0, "--", "sh", "-ec", script)
    assert guest.stdout.readline() == "ready\n"
    done = qhca("migrate", *up.session, 0)
    assert "a file that has been removed" in done.stderr
    assert guest.communicate("go\n", timeout=120) == ("kept\n", "")
    assert qhca("migrate", *up.session, 0).returncode == 0


@pytest.mark.slow
def test_servers_end_with_a_killed_launcher(tmp_path):
    command = ["sh", "-c", "echo ready; sleep 100"]
    with start("run", *GUESTS, "-n", 1, "--share", tmp_path, "--", *command) as launcher:
        assert launcher.stdout.readline() == "[0] ready\n"
        assert servers_of(tmp_path)
        launcher.send_signal(signal.SIGKILL)
    await_servers(tmp_path, 0)


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--share", "--root"])
def test_tree_has_more_files_than_the_host_gives_descriptors(tmp_path, option):
    for number in range(12_000):
        (folder := tmp_path / f"tree/{number // 100}").mkdir(parents=True, exist_ok=True)
        (folder / str(number)).touch()
    tree = "/mnt/share/tree" if option == "--share" else tmp_path / "tree"
    done = qhca(
        *("run", *GUESTS, "-n", 1, option, tmp_path if option == "--share" else "host"),
        *("--", "sh", "-c", f"find {tree} -type f -empty | wc -l"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 8192)),
    )
    assert done.stdout == "[0] 12000\n", done.stderr[:1000]


@pytest.mark.slow
def test_root_of_the_host_has_its_other_file_systems():
    """/dev/shm is one on any host. A plain bind mount shows it without the guest's own on top."""
    with open(f"/dev/shm/qhca-test-{os.getpid()}", "w") as file:
        try:
            script = f"mount --bind / /mnt; echo guest >>/mnt{file.name}; cat /mnt{file.name}"
            print("host", file=file, flush=True)
            done = qhca("run", *GUESTS, "-n", 1, "--root", "host", "--", "sh", "-ec", script)
            assert done.stdout == "[0] host\n[0] guest\n", done.stderr
            assert Path(file.name).read_text() == "host\n"
        finally:
            os.unlink(file.name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "chosen", "kind"),
    [
        (["--iommu"], "", "virtiofs"),
        (["--nic", "vfio-user"], "", "virtiofs"),
        (["--kernel", "bookworm", "--nic", "mlx5"], "", "9p"),
        ([], "9p", "9p"),
    ],
    ids=["iommu", "vfio-user", "bookworm", "9p"],
)
def test_other_machines(tmp_path, options, chosen, kind):
    script = "findmnt -n -o FSTYPE /mnt/share >kind"
    env = os.environ | {"QHCA_SHARES": chosen}
    done = qhca("run", "-n", 1, *options, "--share", tmp_path, "--", "sh", "-c", script, env=env)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "kind").read_text() == f"{kind}\n"


@pytest.mark.slow
def test_guest_stays_at_once_if_its_folder_is_gone(tmp_path, session):
    (folder := tmp_path / "folder").mkdir()
    name = ("--session", session.name)
    assert not qhca("up", *name, *GUESTS, "-n", 1, "--share", folder).returncode
    try:
        folder.rename(tmp_path / "moved")
        assert f"{folder} is not a folder" in qhca("migrate", *name, 0).stderr
    finally:
        qhca("down", *name)


@pytest.mark.slow
@pytest.mark.parametrize("link", ["logs", "logs/guest0", "logs/guest0/console.log"])
def test_guests_link_does_not_lead_the_artifacts_out_of_the_share(tmp_path, link):
    share, other = tmp_path / "share", tmp_path / "other"
    (share / link).parent.mkdir(parents=True)
    other.mkdir()
    (other / "console.log").write_text("the user's")
    target = other / "console.log" if link.endswith(".log") else other
    options = ("--no-build", "-n", 1, "--share", share, "--artifacts", share / "logs")
    done = qhca("run", *options, "--", "ln", "-s", target, link)
    assert done.returncode == 0, done.stderr
    assert [(file.name, file.read_text()) for file in other.iterdir()] == [
        ("console.log", "the user's")
    ]
    if target == other:
        assert f"artifacts in {share / 'logs'}: {share / link} is a link" in done.stderr
    else:
        assert "qhca setup: done" in (share / link).read_text()
