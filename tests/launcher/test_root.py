# SPDX-License-Identifier: GPL-2.0-or-later
"""--root: the user's own system under our kernel."""

import os
import shutil
import struct
from pathlib import Path

import pytest

from debian_roots import as_root, succeed
from launch import qhca
from qhca_launcher import paths
from qhca_launcher.builder import debian, host
from qhca_launcher.builder.steps import fingerprint

GUESTS = ("--no-build", "--timeout", "120")
BUSYBOX = paths.GUEST_ROOT / "usr/bin/busybox"
RPING = [
    *("--on", 0, "rping -s -C 3 -V & qhca-wait-listen $! && qhca-barrier && wait $!"),
    *("--on", 1, "qhca-barrier && rping -c -C 3 -V -a guest0 && cat /etc/debian_version"),
    "--expect-rdma",
]
EM_AARCH64 = 183

LIST_DEVICES = r"""
#include <infiniband/verbs.h>
#include <stdio.h>

int main(void)
{
    static char buffer[4096];
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_pd *pd = ibv_alloc_pd(ibv_open_device(devices[0]));

    puts(ibv_get_device_name(devices[0]));
    return !ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE);
}
"""


def run(*words, **popen):
    done = qhca("run", *GUESTS, *words, **popen)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def state_of(folder):
    return sorted(map(str, folder.rglob("*"))), fingerprint(folder)


@pytest.fixture
def busybox_root(tmp_path):
    root = tmp_path / "only, busybox"
    (root / "bin").mkdir(parents=True)
    shutil.copy(BUSYBOX, root / "bin")
    return root


def test_root_of_only_busybox(busybox_root, tmp_path):
    share = tmp_path / "share"
    share.mkdir()
    before = state_of(busybox_root)
    serve = "nc -l -p 7 -e hostname & qhca-wait-listen $! && qhca-barrier && wait $!"
    call = "qhca-barrier && nc guest0 7 >answer && rm /bin/busybox && ls /sys/class/infiniband"
    on = ["--on", 0, f"{serve} && ls /bin", "--on", 1, call]
    output = run("--root", busybox_root, "--share", share, "--nic", "qhca,mlx5", *on)
    assert sorted(output.splitlines()) == ["[0] busybox", "[0] sh", "[1] mlx5_0"]
    assert (share / "answer").read_text() == "guest0\n"
    assert state_of(busybox_root) == before


@pytest.mark.slow
def test_root_for_another_architecture(busybox_root):
    with (busybox_root / "bin/busybox").open("r+b") as program:
        program.seek(18)
        program.write(struct.pack("<H", EM_AARCH64))
    # On the host, this link would lead to a program that does run.
    (busybox_root / "bin/sh").symlink_to("/bin/busybox")
    done = qhca("run", *GUESTS, "-n", 1, "--root", busybox_root, "--", "true")
    assert done.returncode == 2
    assert done.stderr.endswith(
        "qhca: --root: its /bin/sh is for arm64, and the guests are x86-64\n"
    )


def test_host_starts_here_and_keeps_its_files(tmp_path):
    (tmp_path / "file").write_text("before\n")
    script = "pwd; cat file; echo after >file; cat file; touch new; head -n 1 /etc/os-release"
    output = run("-n", 1, "--root", "host", "--", "sh", "-ec", script, cwd=tmp_path)
    system = Path("/etc/os-release").read_text().splitlines()[0]
    assert output.splitlines() == [f"[0] {line}" for line in (tmp_path, "before", "after", system)]
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "before\n")]


@pytest.mark.slow
def test_links_of_a_root_lead_nowhere_else(busybox_root, tmp_path):
    """As in real roots, and each would send a write of ours astray."""
    outside = tmp_path / "outside"
    outside.write_text("untouched")
    (busybox_root / "etc").mkdir()
    (busybox_root / "etc/hosts").symlink_to(outside)
    (busybox_root / "tmp").symlink_to("/var/volatile/tmp")
    (busybox_root / "lib").symlink_to("/bin")
    (busybox_root / "root").write_text("no folder")
    script = "grep -c guest0 /etc/hosts; touch /tmp/file /root/file; ls /bin; pwd; no-such-program"
    done = qhca("run", *GUESTS, "-n", 1, "--root", busybox_root, "--on", 0, script)
    assert done.stdout == "[0] 1\n[0] busybox\n[0] modules\n[0] sh\n[0] /root\n"
    assert (done.returncode, outside.read_text()) == (127, "untouched")


@pytest.mark.slow
def test_verbs_program_built_on_the_host(tmp_path):
    host.install(["ibverbs-providers", "libibverbs-dev"])
    (tmp_path / "list.c").write_text(LIST_DEVICES)
    succeed(["gcc", "-O2", "-march=x86-64-v3", "-o", "list", "list.c", "-libverbs"], cwd=tmp_path)
    assert run("-n", 1, "--root", "host", "--", "./list", cwd=tmp_path) == "[0] mlx5_0\n"


@pytest.mark.slow
def test_provider_is_added_where_it_fits():
    assert "[1] 13." in run("--root", paths.GUEST_ROOT, "--nic", "qhca", *RPING)


@pytest.mark.slow
def test_exec_and_shell_enter_the_root(busybox_root, session):
    name = ("--session", session.name)
    up = qhca("up", *name, *GUESTS, "-n", 1, "--root", busybox_root)
    try:
        assert up.returncode == 0, up.stderr
        assert not qhca("exec", *name, 0, "--", "busybox", "mkdir", "/made").returncode
        assert (
            qhca("shell", *name, 0, input="ls -d /made /bin/*").stdout
            == "/bin/busybox\n/bin/sh\n/made\n"
        )
        missing = qhca("exec", *name, 0, "--", "python3")
        assert (missing.returncode, missing.stderr) == (127, "python3: command not found\n")
    finally:
        qhca("down", *name)


@pytest.fixture(scope="module")
def debian_12(tmp_path_factory):
    """Without Python or iproute2. Its files are ours, as in a folder that a user has unpacked."""
    root = tmp_path_factory.mktemp("roots") / "debian 12"
    command = ["mmdebstrap", "--mode=root", "--variant=essential", "--dpkgopt=force-unsafe-io"]
    command += [f"--aptopt={setting}" for setting in debian.inherited_settings()]
    command += ["--include=ibverbs-providers,rdmacm-utils", f"--keyring={debian.KEYRING}"]
    try:
        plain = root.with_name("root")  # mmdebstrap cannot take a space
        as_root(*command, "bookworm", plain, f"deb {debian.mirror()} bookworm main")
        as_root("find", plain / "dev", "-mindepth", 1, "-delete")
        as_root("chown", "-hR", f"{os.geteuid()}:{os.getegid()}", plain)
        yield plain.rename(root)
    finally:
        as_root("rm", "-rf", "--one-file-system", root.parent)


@pytest.mark.slow
def test_debian_12_folder(debian_12):
    assert not [name for name in ("python3", "ip") if list(debian_12.glob(f"usr/*bin/{name}"))]
    assert "[1] 12." in run("--root", debian_12, *RPING)


@pytest.mark.slow
def test_face_that_cannot_work_names_the_other(debian_12):
    done = qhca("run", *GUESTS, "-n", 1, "--root", debian_12, "--nic", "qhca", "--", "true")
    assert done.returncode == 2
    assert done.stderr.endswith("has rdma-core 44 and not one from 45 to 56; use --nic mlx5\n")


@pytest.mark.slow
def test_debian_12_as_an_oci_archive(debian_12, tmp_path):
    """umoci and skopeo make it, so it is not only what our own tests take an image to be."""
    host.install(["skopeo", "umoci"])
    succeed(["umoci", "init", "--layout", "layout"], cwd=tmp_path)
    for step in (
        ["umoci", "new", "--image", "layout:12"],
        ["umoci", "insert", "--rootless", "--image", "layout:12", debian_12, "/"],
        ["skopeo", "--insecure-policy", "copy", "oci:layout:12", "oci-archive:debian.tar"],
    ):
        succeed(step, cwd=tmp_path)
    assert "[1] 12." in run("--root", tmp_path / "debian.tar", *RPING)
