# SPDX-License-Identifier: GPL-2.0-or-later
"""--kernel debug, with bugs planted in our driver and in Linux's."""

import re
import subprocess

import pytest

import qhca as api
from launch import qhca
from manual_support import block_with, from_manual
from manual_transcripts import agrees
from qhca_launcher import paths
from qhca_launcher.builder import namespaces
from qhca_launcher.builder.kernel import DEBUG_TREE

pytestmark = pytest.mark.slow

REGIONS = "guest-driver/kernel/mr.c"
RUN = "./qhca run -n 1 --kernel debug --timeout 300 -- qhca-survive objects"
# The paths stay the same, or Linux's build would start from the beginning.
OVERLAY = """set -e
mkdir -p "$1/upper" "$1/work"
mount -t overlay -o "userxattr,lowerdir=.,upperdir=$1/upper,workdir=$1/work" overlay "$PWD"
cd "$PWD"
exec bash -c "$2"
"""
FREE = "\tkfree(mr);\n\treturn 0;\n"
# The text that replaces FREE, the report's title, and the lines that the report must name.
BUGS = {
    "use-after-free": (
        "\tkfree(mr);\n\tREAD_ONCE(mr->access);\n\treturn 0;\n",
        "KASAN: slab-use-after-free in qhca_dereg_mr",
        ["READ_ONCE(mr->access);"],
    ),
    "lock-inversion": (
        "\tmutex_lock(&card->cmdq.mutex);\n\tmutex_lock(&card->health.mutex);\n"
        f"\tmutex_unlock(&card->health.mutex);\n\tmutex_unlock(&card->cmdq.mutex);\n{FREE}",
        "possible circular locking dependency detected",
        ["mutex_lock(&card->cmdq.mutex);", "mutex_lock(&card->health.mutex);"],
    ),
    "wide-shift": (
        "\terr = 1 << (40 + mr->max_pages);\n\tkfree(mr);\n\treturn err == 3;\n",
        "UBSAN: shift-out-of-bounds",
        ["err = 1 << (40 + mr->max_pages);"],
    ),
    "sleep-in-atomic": (
        f"\tpreempt_disable();\n\tkfree(kzalloc(8, GFP_KERNEL));\n\tpreempt_enable();\n{FREE}",
        "sleeping function called from invalid context",
        ["kfree(kzalloc(8, GFP_KERNEL));"],
    ),
    "unmapping-the-unmapped": (
        f"\tdma_unmap_page(&card->pdev->dev, 4096, 8, DMA_TO_DEVICE);\n{FREE}",
        "tries to free DMA memory it has not allocated",
        ["dma_unmap_page(&card->pdev->dev, 4096, 8, DMA_TO_DEVICE);"],
    ),
    "leak": (
        "\treturn 0;\n",
        "kmemleak: unreferenced object",
        ["mr = kzalloc(sizeof(*mr), GFP_KERNEL);"],
    ),
}


@pytest.fixture(scope="module", autouse=True)
def _built():
    subprocess.run([paths.REPO / "qhca", "build", "--kernel", "debug"], check=True)


@pytest.fixture
def scratch(tmp_path):
    """Runs a script in the checkout. Its changes last only for the test, and only it sees them."""

    def run(script, stdin=""):
        command = [*namespaces.enter(), "unshare", "--mount", "sh", "-c", OVERLAY, "sh"]
        done = subprocess.run(
            [*command, tmp_path, script],
            cwd=paths.REPO,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            check=False,
        )
        print(f"$ {script}\n{done.stdout}")
        return done

    return run


def plant(scratch, bug):
    """The lines of the changed file."""
    text = (paths.REPO / REGIONS).read_text()
    assert text.count(FREE) == 1
    changed = text.replace(FREE, BUGS[bug][0])
    assert scratch(f"cat >{REGIONS}", changed).returncode == 0
    return changed.splitlines()


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_fails_the_run_and_is_named(scratch, bug):
    source = plant(scratch, bug)
    done = scratch(RUN)
    _, title, culprits = BUGS[bug]
    assert done.returncode == 125
    assert title in done.stdout
    named = {source[int(n) - 1].strip() for n in re.findall(rf" {REGIONS}:(\d+)", done.stdout)}
    assert named >= set(culprits)


def test_a_quiet_console_hides_no_report(scratch):
    plant(scratch, "use-after-free")
    done = scratch(RUN.replace("qhca-survive objects", "sh -c 'dmesg -n 1; qhca-survive objects'"))
    assert done.returncode == 125
    assert BUGS["use-after-free"][1] in done.stdout


def test_down_tells_of_a_leak(scratch, session):
    plant(scratch, "leak")
    done = scratch(f"""
        export QHCA_SESSION={session.name}
        ./qhca up -n 1 --kernel debug && ./qhca exec 0 -- qhca-survive objects && echo used
        ./qhca down""")
    assert done.returncode == 125
    assert re.search(rf"(?s)^used\n.*kmemleak: .* {REGIONS}:\d+", done.stdout, re.MULTILINE)


def test_a_leak_fails_pytest_also_in_guests_that_are_kept(scratch, tmp_path):
    plant(scratch, "leak")
    (test := tmp_path / "test_leaking.py").write_text(
        "def test(qhca_boot):\n"
        "    qhca_boot(count=1, kernel='debug', reuse=True)[0].run('qhca-survive objects')\n"
    )
    done = scratch(
        f"PYTHONPATH=scripts {paths.SYSTEM_PYTHON} -m pytest -p qhca.pytest_plugin {test}"
    )
    assert done.returncode == 1
    assert re.search(rf"(?s)earlier tests have used.*kmemleak: .* {REGIONS}:\d+", done.stdout)


def test_a_paused_guest_is_not_taken_for_free_of_leaks():
    with (
        pytest.raises(api.Error, match="searched for leaks: QEMU's state is paused"),
        api.boot(count=1, kernel="debug") as guests,
    ):
        guests[0].qmp("stop")


def test_opening_an_mlx5_device_leaks_no_task():
    """Several tasks, since a stale pointer can hide one from kmemleak."""
    opens = "for _ in 1 2 3 4 5 6; do ibv_devinfo; done"
    done = qhca("run", "-n", 1, "--kernel", "debug", "--nic", "mlx5", "--", "sh", "-ec", opens)
    assert done.returncode == 0, done.stderr


def test_lockdep_outlasts_a_hot_plug():
    slot = ["-device", "pcie-root-port,id=spare,chassis=9"]
    with api.boot(count=1, kernel="debug", qemu_arg=slot) as guests:
        guests[0].qmp("device_add", driver="qhca", bus="spare")
        guests[0].run("until [ -e /sys/class/infiniband/qhca_1 ]; do sleep 0.1; done", timeout=60)
        assert re.search(r"debug_locks: +1", guests[0].run("cat /proc/lockdep_stats").stdout)


def runs_of(listing, file, text):
    """How often the line with this text has run."""
    [count] = re.findall(rf"(?m)^{file}:\d+: +(\w+) \s*{re.escape(text)}", listing)
    return 0 if count == "never" else int(count)


def test_coverage_has_the_probe_interrupts_and_both_faces(tmp_path):
    options = ["--kernel", "debug", "--nic", "qhca,mlx5", "--coverage", tmp_path]
    done = qhca("run", *options, "--", "qhca-verify", "--op", "send", "--count", 8, "--events")
    assert done.returncode == 0, done.stderr
    listing = (tmp_path / "lines.txt").read_text()
    ours, theirs = "guest-driver/kernel", "drivers/infiniband/hw/mlx5"
    assert runs_of(listing, f"{ours}/main.c", "static int qhca_probe(") == 1
    assert runs_of(listing, f"{ours}/main.c", "static void qhca_remove(") == 0
    assert runs_of(listing, f"{ours}/eq.c", "static irqreturn_t qhca_eq_interrupt(") > 0
    assert runs_of(listing, f"{theirs}/main.c", "static int mlx5r_probe(") == 1
    assert runs_of(listing, "drivers/infiniband/core/device.c", "int ib_register_device(") == 2


def without_numbers(text):
    """Offsets, addresses and line numbers change with the compiler and Debian's point release."""
    return re.sub(r"\b(0x[0-9a-f]+|[0-9a-f]{16}|\d+)\b", "N", text)


def follow(scratch, transcript):
    """Runs its commands, which must print what it shows."""
    steps = block_with("kernel-lab.md", transcript).steps
    done = scratch("\n".join(step.command for step in steps))
    shown = "".join(step.shown for step in steps)
    assert agrees(without_numbers(shown), without_numbers(done.stdout))
    return done.stdout


def test_walk_through(scratch):
    assert scratch("set -e\n" + from_manual("kernel-lab.md", "sed -i")).returncode == 0

    output = follow(scratch, from_manual("kernel-lab.md", "BUG: KASAN"))
    assert output.endswith("\n125\n")
    file, number = re.search(r"BUG: KASAN: .*? at (\S+):(\d+)", output).groups()
    assert "pr_info" in scratch(f"sed -n {number}p {DEBUG_TREE / file}").stdout

    assert scratch("set -e\n" + from_manual("kernel-lab.md", "mr.c.orig")).returncode == 0
    again = block_with("kernel-lab.md", "BUG: KASAN").steps[0].command
    done = scratch(again)
    assert done.returncode == 0
    assert "booting the kernel" not in done.stdout, "a changed module must keep the snapshot"
