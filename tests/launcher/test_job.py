# SPDX-License-Identifier: GPL-2.0-or-later
"""The options that shape a job: --on, --env, --mount, --cpu, --cards and --expect-rdma."""

import json
import os

import pytest

from launch import GUESTS, qhca

CARDS = ("--no-build", "--timeout", "120")
SERVER = "rping -s -C 2 -V & qhca-wait-listen $! && qhca-barrier && wait $!"
LEVELS = "/lib64/ld-linux-x86-64.so.2 --help | grep -o 'x86-64-v. (supported' | cut -c1-9"


def lines_of(done, rank):
    assert done.returncode == 0, done.stderr
    prefix = f"[{rank}] "
    return [line[len(prefix) :] for line in done.stdout.splitlines() if line.startswith(prefix)]


def test_job_gets_its_commands_variables_folder_and_cpu(tmp_path):
    work = tmp_path / "a, b/work"
    work.mkdir(parents=True)
    given = ["--env", "TEXT=a b,'$c'=d", "--env", "FROM_HOST", "--mount", work.parent]
    show = 'printenv TEXT FROM_HOST; echo "${OTHER-unset}"; pwd; qhca-barrier; cat note'
    done = qhca(
        *("run", *GUESTS, *given, "--on", 1, f"echo seen >note; qhca-barrier; {LEVELS}"),
        *("--", "sh", "-c", show),
        cwd=work,
        env=os.environ | {"FROM_HOST": "here", "OTHER": "here"},
    )
    assert lines_of(done, 0) == ["a b,'$c'=d", "here", "unset", str(work), "seen"]
    assert lines_of(done, 1) == ["x86-64-v3", "x86-64-v2"]


@pytest.mark.slow
def test_on_fails_fast_and_leaves_out_a_guest_without_a_command():
    on = ["--on", 0, "qhca-barrier; exec rping -s", "--on", 2, "qhca-barrier; exit 3"]
    done = qhca("run", *GUESTS, "-n", 3, *on)
    assert done.returncode == 3
    assert done.stderr.endswith(
        "guest 2: the command exited with status 3\nqhca: stopping guest 0\n"
    )


@pytest.mark.slow
def test_tcp_does_not_pass_for_rdma():
    serve = "busybox nc -l -p 7 -e echo hello & qhca-wait-listen $! && qhca-barrier && wait $!"
    on = ["--on", 0, serve, "--on", 1, "qhca-barrier && busybox nc guest0 7"]
    done = qhca("run", *CARDS, "--expect-rdma", *on)
    assert (done.returncode, done.stdout) == (1, "[1] hello\n")
    assert "--expect-rdma: the command succeeded, but no card carried" in done.stderr


def test_rdma_on_any_card_is_what_was_expected():
    client = "qhca-barrier && rping -c -C 2 -V -a guest0-card1 && env | grep ^QHCA_.*_1= | sort"
    on = ["--on", 0, SERVER, "--on", 1, client]
    done = qhca("run", *CARDS, "--nic", "qhca,mlx5", "--cards", 2, "--expect-rdma", *on)
    assert lines_of(done, 1)[-4:] == [
        "QHCA_ADDRS_1=10.77.1.1 10.77.1.2",
        "QHCA_DEV_1=mlx5_1",
        "QHCA_GID_INDEX_1=1",
        "QHCA_NETDEV_1=eth1",
    ]


@pytest.mark.slow
def test_loopback_is_rdma_too():
    verify = ["qhca-verify", "--loopback", "--op", "write"]
    done = qhca("run", *CARDS, "-n", 1, "--expect-rdma", "--", *verify)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_cpu_is_the_one_asked_for():
    done = qhca("run", *GUESTS, "-n", 1, "--cpu", "Nehalem", "--", "sh", "-c", LEVELS)
    assert lines_of(done, 0) == ["x86-64-v2"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [["--nic", "qhca"], ["--macsec"], ["--network", "socket"], ["-n", 3, "--nic", "mlx5"]],
    ids=lambda options: options[-1].lstrip("-"),
)
def test_each_card_is_apart(session, tmp_path, options):
    def command(name, *words):
        done = qhca(name, "--session", session.name, *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def received(card):
        rows = json.loads(command("inspect", "--json", "--card", card, 0, "counters"))
        return next(row["value"] for row in rows if row["name"] == "rx_roce_packets")

    def ping():
        command("exec", 0, "--", "sh", "-c", "rping -s -C 2 >/dev/null 2>&1 & qhca-wait-listen $!")
        client = 'rping -c -C 2 -V -a "$PEER"'
        command("exec", "--env", "PEER=guest0-card1", 1, "--", "sh", "-c", client)

    command("up", "--no-build", "--cards", 2, "--artifacts", tmp_path, *options)
    try:
        ping()
        assert (received(0), received(1) > 0) == (0, True)
        command("migrate", 0)
        command("fault", "--card", 1, 0, "add", "rnr,count=1")
        ping()
        assert "rnr" not in command("fault", 0, "list")
        assert "[0] card 1  " in command("why")
        refused = qhca("inspect", "--session", session.name, "--card", 2, 0)
        assert (refused.returncode, "there is no card 2" in refused.stderr) == (2, True)
    finally:
        command("down")
    assert "card 1  " in (tmp_path / "guest0/refusals.log").read_text()
    assert {file.name for file in tmp_path.glob("guest0/*.json")} == {"card.json", "card-1.json"}


@pytest.mark.slow
@pytest.mark.parametrize("system", [[], ["--root", "host"]], ids=["ours", "host"])
def test_mounts_within_mounts_leave_the_users_links(tmp_path, system):
    outer, elsewhere = tmp_path / "outer", tmp_path / "elsewhere"
    for folder in (outer / "inner", elsewhere):
        folder.mkdir(parents=True)
    (outer / "link").symlink_to(elsewhere)
    mounts = [f"--mount={each}" for each in (outer / "link", f"{outer}/inner:ro", outer)]
    script = "touch file link/file && ! touch inner/file"
    done = qhca("run", *GUESTS, "-n", 1, *system, *mounts, "--on", 0, script, cwd=outer)
    assert done.returncode == 0, done.stderr
    assert sorted(tmp_path.rglob("file")) == [elsewhere / "file", outer / "file"]
    assert (outer / "link").readlink() == elsewhere


@pytest.mark.slow
def test_on_needs_no_shell_on_the_path():
    done = qhca("run", *GUESTS, "-n", 1, "--env", "PATH=/opt/bin", "--on", 0, "echo $PATH")
    assert lines_of(done, 0) == ["/opt/bin"]
