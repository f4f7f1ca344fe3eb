# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading what a kernel says of itself, on small programs that stand in for it."""

import io
import re
import subprocess
import tarfile
import time
from collections import Counter, defaultdict
from unittest.mock import Mock

import pytest

from linux_reports import without_linuxs_own
from qhca_launcher.builder.kernel import Kernel
from qhca_launcher.lab import asking, gcov, leaks, source_lines
from qhca_launcher.lab.reports import reports_in, without_prefixes
from qhca_launcher.messages import LauncherError

RULE = "=" * 66
CHATTER = "qhca 0000:01:00.0: no WARNING: here\n"
KASAN = "BUG: KASAN: slab-use-after-free in f+0x1/0x2 [qhca]\nRead of size 4\n"
WARN = "------------[ cut here ]------------\nDMA-API: frees memory twice\nWARNING: CPU: 0\n"
LOCKDEP = "WARNING: possible circular locking dependency detected\n------\n *** DEADLOCK ***\n"

DRIVER = """int other(int);
static inline __attribute__((always_inline)) int inlined(int n)
{
    return other(n) + 1;
}
int outer(int n)
{
    other(0);
    return inlined(n) * 2;
}
__attribute__((section(".init.text"))) int start(void)
{
    other(1);
    return 0;
}
"""
TWIN = """int other(int);
static __attribute__((used)) int twin(void)
{{
    {calls}
    return 0;
}}
"""
PROGRAM = """#include "include/helper.h"
int main(int count, char **words)
{
    if (count > 1)
        return helper();
    return 0;
}
"""
LEAK = """unreferenced object 0xffff8880{address} (size 32):
  comm "rping", pid 7, jiffies {address}
  backtrace (crc {address}):
    {function}+0x1/0x2 [qhca]
"""


def logged(text):
    return "".join(f"[    2.000000] {line}\n" for line in text.splitlines())


def test_each_report_is_taken_whole_and_alone():
    end = "---[ end trace 0000000000000000 ]---\n"
    console = f"{CHATTER}{RULE}\n{KASAN}{RULE}\n{CHATTER}{WARN}{end}{CHATTER}{LOCKDEP}{WARN}"
    assert reports_in(logged(console)) == [*map(logged, (KASAN, WARN, LOCKDEP, WARN))]
    assert reports_in(logged(CHATTER)) == []


@pytest.mark.parametrize(
    "title",
    [
        "UBSAN: shift-out-of-bounds in cq.c:1:2",
        "BUG: sleeping function called from invalid context at mutex.c:1",
        "WARNING: suspicious RCU usage",
        "[ BUG: Invalid wait context ]",
        "BUG kmalloc-64 (Not tainted): Poison overwritten",
        "DMA-API: cacheline tracking ENOMEM, dma-debug disabled",
        "DMA-API: debugging out of memory - disabling",
        "INFO: trying to register non-static key.",
        "INFO: task rping:7 blocked for more than 120 seconds.",
    ],
)
def test_each_check_has_its_report(title):
    assert reports_in(logged(f"{CHATTER}{title}")) == [logged(title)]


def test_a_report_is_found_when_each_line_names_its_task():
    console = logged(f"{CHATTER}{WARN}").replace("] ", "][  T86] ")
    assert [*map(without_prefixes, reports_in(console))] == [WARN]


def test_a_dma_report_keeps_who_made_the_mapping():
    report = logged(f"{WARN}---[ end trace 0 ]---\nDMA-API: Mapped at:\n f+0x1/0x2 [qhca]")
    assert reports_in(report) == [report]


def test_mappings_may_overlap():
    overlap = WARN.replace("frees memory twice", "overlapping mappings aren't supported")
    assert reports_in(logged(f"{overlap} ib_umem_get+0x1/0x2")) == []
    assert reports_in(logged(f"{WARN} ib_umem_release+0x1/0x2"))


BACKTRACE = " <TASK>\n f+0x1/0x2\n </TASK>\n"
CUT, END = "------------[ cut here ]------------\n", "---[ end trace 0 ]---\n"
# Each is listed for the name that stands in its braces.
LISTED = {
    "rds_trans_sem": f"\n{'=' * 54}\n{LOCKDEP}-> #1 ({{}}):\n-> #0 (&id_priv->handler_mutex):\n"
    f"stack backtrace:\n{BACKTRACE}",
    "rds_dma_hdr_alloc": f"{CUT}DMA-API: qhca frees DMA memory with different direction\n"
    f"WARNING: CPU: 0\n{BACKTRACE}{END}DMA-API: Mapped at:\n {{}}+0x1/0x2\n",
    "unregister_irq_proc": f"{CUT}name 'node'\nWARNING: at remove_proc_entry+0x1/0x2\n"
    f" {{}}+0x1/0x2\n{END}",
}


@pytest.mark.parametrize("name", LISTED)
def test_a_listed_report_excuses_no_other_line(name):
    around = f"{CHATTER}\n{CHATTER}"
    assert without_linuxs_own(logged(around + LISTED[name].format(name) + around)) == 2 * around
    unlisted = LISTED[name].format("qhca_probe")
    assert without_linuxs_own(logged(unlisted)) == unlisted


def test_a_log_that_breaks_off_keeps_its_beginning():
    def stream(write, _write_error):
        write(CHATTER.encode())
        raise TimeoutError

    agent = Mock(**{"start_own.return_value.stream": stream})
    assert asking.kernel_log(agent, 10) == CHATTER
    with pytest.raises(LauncherError):
        asking.output_of(agent, ["dmesg"], 10)


def compiled(folder, name, source, *flags):
    (folder / f"{name}.c").write_text(source)
    subprocess.run(["gcc", "-g", "-c", *flags, f"{name}.c"], cwd=folder, check=True)
    return f"{name}.o"


def frames_in(module, function):
    """What a kernel prints for the return from each call in each function of that name."""
    code = subprocess.check_output(["objdump", f"--disassemble={function}", module], text=True)
    for start, body in re.findall(rf"^(\w+) <{function}>:\n((?: .*\n)+)", code, re.MULTILINE):
        size = int(re.findall(r"^ *(\w+):", body, re.MULTILINE)[-1], 16) + 1 - int(start, 16)
        for after in re.findall(r"\tcall .*\n *(\w+):", body):
            yield f" {function}+{int(after, 16) - int(start, 16):#x}/{size:#x} [driver]"


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    top = tmp_path_factory.mktemp("linux")
    objects = [compiled(top, "driver", DRIVER)]
    objects += [compiled(top, f"twin{n}", TWIN.format(calls="other(0);" * n)) for n in (1, 2)]
    subprocess.run(["ld", "-r", "-o", "driver.ko", *objects], cwd=top, check=True)
    return top / "driver.ko"


def places(module, lines):
    text = source_lines.annotate_with("\n".join(lines), {"driver": module}, module.parent)
    return [line.partition(" at ")[2] for line in text.splitlines()]


def test_a_frame_gets_the_line_of_its_call_and_of_inlined_ones(module):
    assert places(module, frames_in(module, "outer")) == ["driver.c:8", "driver.c:4 < driver.c:9"]


def test_a_function_in_another_section_is_found(module):
    assert places(module, frames_in(module, "start")) == ["driver.c:13"]


def test_the_faulting_instruction_is_no_return_address(module):
    [frame] = frames_in(module, "start")
    assert places(module, [f"RIP: 0010:{frame.strip()}"]) == ["driver.c:14"]


def test_static_functions_of_one_name_are_told_apart_by_size(module):
    symbols = subprocess.check_output(["nm", "--print-size", module], text=True)
    sizes = sorted(int(size, 16) for size in re.findall(r"(\w+) t twin", symbols))
    frames = [f"twin+0x1/{size:#x} [driver]" for size in sizes]
    assert places(module, frames) == ["twin1.c:3", "twin2.c:3"]


def test_guessed_frames_go_and_unknown_ones_stay(module):
    lines = [" ? outer+0x1/0x2 [driver]", "gone+0x1/0x2 [driver]", "outer+0x1/0x99 [other]"]
    text = source_lines.annotate_with("\n".join(lines), {"driver": module}, module.parent)
    assert text.splitlines() == lines[1:]


def test_a_module_that_is_newer_than_the_guest_gets_no_lines(module):
    tree, [frame] = Kernel(module.parent), frames_in(module, "start")
    assert source_lines.annotate(frame, tree, time.time()) == frame  # the tree has been cleaned
    (module.parent / "modules.order").write_text("driver.o\n")
    assert source_lines.annotate(frame, tree, time.time()).endswith(" at driver.c:13")
    assert source_lines.annotate(frame, tree, module.stat().st_mtime - 1) == frame


def test_leaks_from_one_place_make_one_report():
    listing = [LEAK.format(address=n, function=name) for n, name in enumerate("fgff")]
    assert leaks.in_listing("".join(listing)) == [
        f"kmemleak: {listing[0]}  and 2 more from there\n",
        f"kmemleak: {listing[1]}",
    ]
    assert leaks.in_listing("") == []


def archive_of(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


@pytest.fixture
def tree(tmp_path):
    """Its one driver has run once, with no argument."""
    (tmp_path / "drivers/include").mkdir(parents=True)
    (tmp_path / "drivers/include/helper.h").write_text("static int helper(void) { return 0; }\n")
    objects = compiled(tmp_path, "drivers/main", PROGRAM, "--coverage", "-o", "drivers/main.o")
    subprocess.run(["gcc", "--coverage", objects], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)
    return tmp_path


def counts_of(tree, *archives):
    counts = defaultdict(Counter)
    for archive in archives:
        gcov.add(counts, archive, tree, tree / "module")
    return counts


def test_counts_of_all_guests_add_up_wherever_the_tree_was_built(tree):
    data = (tree / "drivers/main.gcda").read_bytes()
    archive = archive_of({"./built/elsewhere/drivers/main.gcda": data})
    files = gcov.files_for(counts_of(tree, archive, archive), tree)
    assert files["summary.txt"].splitlines()[1:] == [
        "      3       4  75.0%  drivers/",
        "      3       4  75.0%  drivers/main.c",
    ]
    assert [line.split()[:2] for line in files["lines.txt"].splitlines()] == [
        [f"drivers/main.c:{number}:", count]
        for number, count in ((2, "2"), (4, "2"), (5, "never"), (6, "2"))
    ]
    assert files["lcov.info"].split() == [
        *(f"SF:{tree}/drivers/main.c", "DA:2,2", "DA:4,2", "DA:5,0", "DA:6,2"),
        *("LH:3", "LF:4", "end_of_record"),
    ]


def test_a_guest_cannot_name_a_file_outside_the_tree(tree):
    data = (tree / "drivers/main.gcda").read_bytes()
    (inner := tree / "inner").mkdir()
    for name in ("x/../drivers/main.gcda", f"x/{tree}/drivers/main.gcda", "x/" * 99999 + ".gcda"):
        assert counts_of(inner, archive_of({name: data})) == {}


def test_damaged_counts_are_refused(tree):
    with pytest.raises(LauncherError, match="damaged"):
        counts_of(tree, b"no archive")
    with pytest.raises(LauncherError, match="gcov failed"):
        counts_of(tree, archive_of({"drivers/main.gcda": b"adcg*22B" + bytes(64)}))
