# SPDX-License-Identifier: GPL-2.0-or-later
"""What `qhca run` promises."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from launch import GUESTS, is_alive, qhca, start
from programs_support import eventually

AWKWARD = ["two words", "it's", '"$HOME"', "", "a,b", "--", "-n", "*", "new\nline", "\\", "é"]

REPORT = """
import json, os, subprocess, sys, time
rank = os.environ["QHCA_RANK"]
port = f"/sys/class/infiniband/{os.environ['QHCA_DEV']}/ports/1"
if rank == "1":
    time.sleep(0.5)
    open("late", "w").close()
subprocess.run(["qhca-barrier"], check=True)
json.dump({
    "argv": sys.argv[1:], "env": dict(os.environ), "uid": os.getuid(), "cwd": os.getcwd(),
    "saw late": os.path.exists("late"), "random": os.urandom(16).hex(), "time": time.time(),
    "stdin": sys.stdin.read(), "link-local": open(f"{port}/gids/0").read(),
    "gid": open(f"{port}/gids/{os.environ['QHCA_GID_INDEX']}").read(),
    "devinfo": subprocess.check_output(["ibv_devinfo"], text=True),
    "meminfo": open("/proc/meminfo").read(), "mounts": open("/proc/mounts").read(),
}, open(f"report{rank}", "w"))
print("to stderr", file=sys.stderr)
print("first\\nno newline", end="")
"""


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """One run, with a space and a comma in each path that it is given."""
    share = tmp_path_factory.mktemp("run") / "a folder,readonly=on"
    share.mkdir()
    options = ["--share", share, "--pcap", share / "wire,1.pcap", "--huge-pages", 4]
    began = time.time()
    done = qhca("run", *GUESTS, *options, "--", "python3", "-c", REPORT, *AWKWARD)
    assert done.returncode == 0, done.stderr
    done.span = (began, time.time())
    done.share = share
    done.reports = [json.loads((share / f"report{rank}").read_text()) for rank in range(2)]
    return done


def test_arguments_arrive_unchanged(reported):
    assert [report["argv"] for report in reported.reports] == [AWKWARD, AWKWARD]


def test_command_runs_as_root_in_the_share(reported):
    for report in reported.reports:
        assert (report["uid"], report["cwd"], report["stdin"]) == (0, "/mnt/share", "")


def test_variables_describe_a_ready_port(reported):
    for rank, report in enumerate(reported.reports):
        env = report["env"]
        assert env["QHCA_RANK"] == str(rank)
        assert env["QHCA_ADDRS"] == "10.77.0.1 10.77.0.2"
        assert (env["QHCA_DEV"], env["QHCA_NETDEV"]) == ("rxe0", "eth0")
        assert report["gid"].endswith(f"ffff:0a4d:000{rank + 1}\n")
        assert report["link-local"].startswith("fe80:")
        assert re.search(r"PORT_ACTIVE.*active_mtu:\s+4096", report["devinfo"], re.DOTALL)


def test_guests_have_shared_memory_and_huge_pages(reported):
    assert " /dev/shm tmpfs " in reported.reports[0]["mounts"]
    assert re.search(r"HugePages_Total: +4\n", reported.reports[0]["meminfo"])


def test_barrier_waits_for_the_slowest(reported):
    assert reported.reports[0]["saw late"]


def test_resumed_guests_have_the_time_and_their_own_random_numbers(reported):
    began, ended = reported.span
    assert all(began - 2 < report["time"] < ended + 2 for report in reported.reports)
    assert reported.reports[0]["random"] != reported.reports[1]["random"]


def test_lines_carry_the_rank_on_their_own_stream(reported):
    expected = ["[0] first", "[0] no newline", "[1] first", "[1] no newline"]
    assert sorted(reported.stdout.splitlines()) == expected
    assert {"[0] to stderr", "[1] to stderr"} <= set(reported.stderr.splitlines())


def test_capture_is_written(reported):
    assert (reported.share / "wire,1.pcap").read_bytes()[:4] == bytes.fromhex("d4c3b2a1")


def test_one_failure_fails_the_run_and_frees_the_barrier():
    done = qhca("run", *GUESTS, "--", "sh", "-c", "[ $QHCA_RANK = 0 ] || exit 7; qhca-barrier")
    assert done.returncode == 7
    assert "[0] qhca-barrier: the command in guest 1 has already ended" in done.stderr


def test_kernel_crash_fails_the_run_and_shows_the_console():
    done = qhca("run", *GUESTS, "-n", 1, "--", "sh", "-c", "echo c >/proc/sysrq-trigger")
    assert done.returncode == 125
    assert "guest 0: the kernel crashed" in done.stderr
    assert "Kernel panic - not syncing: sysrq triggered crash" in done.stderr


def test_qemu_refusal_is_shown():
    done = qhca("run", *GUESTS, "--qemu-arg", "-device", "--qemu-arg", "nonsense", "--", "true")
    assert done.returncode == 125
    assert "'nonsense' is not a valid device model name" in done.stderr


def test_timeout_exits_124():
    done = qhca("run", *GUESTS, "-n", 1, "--timeout", 1.5, "--", "sleep", "1000")
    assert done.returncode == 124
    assert "timed out after 1.5 s" in done.stderr


@pytest.fixture
def sleeper(session):
    """A launcher whose command is running, and the ids of its QEMUs."""
    script = "echo '<3>last words' >/dev/kmsg; echo started; sleep 1000"
    with start("run", *GUESTS, "-n", 1, "--session", session.name, "--", "sh", "-c", script) as run:
        try:
            assert run.stdout.readline() == "[0] started\n"
            [guest] = session.guests()
            yield run, guest["pid"]
        finally:
            run.kill()


def test_qemu_crash_fails_the_run_and_shows_the_console(sleeper):
    run, qemu = sleeper
    os.kill(qemu, signal.SIGKILL)
    assert run.wait(30) == 125
    assert re.search(r"QEMU was killed by SIGKILL.*last words", run.stderr.read(), re.DOTALL)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_guests_stop_before_an_interrupted_launcher(sleeper, session, name):
    run, qemu = sleeper
    run.send_signal(signal.Signals[name])
    assert run.wait(30) == 128 + signal.Signals[name]
    assert not is_alive(qemu)
    assert not session.folder.exists()
    assert "Traceback" not in run.stderr.read()


def test_guests_die_with_a_killed_launcher(sleeper):
    run, qemu = sleeper
    os.kill(qemu, signal.SIGSTOP)  # so that the guest cannot notice and power itself off
    eventually(lambda: ") T " in Path(f"/proc/{qemu}/stat").read_text())
    run.kill()
    eventually(lambda: not is_alive(qemu))


def test_packages_are_installed_once():
    options = [*GUESTS, "-n", 1, "--packages", "hello,ed"]
    done = qhca("run", *options, "--", "sh", "-c", "hello; readlink /etc/alternatives/editor")
    assert done.stdout.replace("/usr", "") == "[0] Hello, world!\n[0] /bin/ed\n", done.stderr
    again = qhca("run", *options, "--timeout", 0.1, "--", "true")
    assert "installing" not in again.stderr


def test_unknown_package_names_the_cause_and_the_log():
    done = qhca("run", *GUESTS, "--packages", "qhca-no-such-package", "--", "true")
    assert done.returncode == 125
    assert "Unable to locate package qhca-no-such-package" in done.stderr
    assert Path(done.stderr.rpartition("The whole log is ")[2].strip()).is_file()


def test_agent_needs_no_disk():
    """It would otherwise crash the kernel, if it ran after a shutdown had stopped the disks."""
    done = qhca("run", *GUESTS, "-n", 1, "--", "grep", "VmLck", "/proc/1/status")
    assert int(done.stdout.split()[2]) > 0
