# SPDX-License-Identifier: GPL-2.0-or-later
"""--image, with disks that are made by hand: refusals, backing files, and the overlay."""

import gzip
import lzma
import os
import struct
import time
from pathlib import Path
from uuid import UUID

import pytest

from launch import is_alive, qhca, start
from qhca_launcher import paths
from qhca_launcher.client.card import open_card
from qhca_launcher.cloud import qcow2
from qhca_launcher.guests import console
from qhca_launcher.machine import cloud_image
from qhca_launcher.messages import UsageError
from qhca_launcher.options.guest_options import GuestOptions

MIB = 1 << 20
CLUSTER = 1 << 16
SIGNATURE = b"\x55\xaa"
ESP = UUID("c12a7328-f81f-11d2-ba4b-00a0c93ec93b")
ARM64_ROOT = UUID("b921b045-1df0-41c3-af44-4c6f280d3fae")
RUN = ("run", "--no-build", "-n", "1", "--timeout", "60")

# A boot sector's code. It copies itself to the disk's second sector, prints the text that
# follows it if that has worked, and halts.
BOOT_CODE = bytes.fromhex(
    "31c0 8ed8 8ec0"  # ds = es = 0
    "b80103 b90200 b600 bb007c cd13"  # the BIOS writes one sector
    "720e be267c"  # jc halt; si = the text
    "ac 84c0 7406 b40e cd10 ebf5"  # the BIOS prints each character
    "f4 ebfd"  # halt
)


def disk(parts, size=MIB):
    data = bytearray(size)
    for offset, part in parts.items():
        data[offset : offset + len(part)] = part
    return bytes(data)


def printing(text):
    return disk({0: BOOT_CODE + text, 510: SIGNATURE})


def gpt(kind, last_sector=2047, contents=b"", code=b""):
    entry = struct.pack("<16s16xQQ", kind.bytes_le, 64, last_sector)
    return disk({0: code, 510: SIGNATURE, 512: b"EFI PART", 1024: entry, 40000: contents})


def make_qcow2(file, backing=None, backing_format=b"", **fields):
    """An empty one, with these fields in its header."""
    with file.open("w+b") as out:
        qcow2.write_empty(out, MIB)
        header = qcow2.Fields(*qcow2.FIELDS.unpack(os.pread(out.fileno(), qcow2.FIELDS.size, 0)))
        if backing:
            name = os.fsencode(backing)
            os.pwrite(out.fileno(), name, 1024)
            fields |= {"backing_file_offset": 1024, "backing_file_size": len(name)}
        if backing_format:
            extension = struct.pack(">II", 0xE2792ACA, len(backing_format)) + backing_format
            os.pwrite(out.fileno(), extension, qcow2.FIELDS.size)
        os.pwrite(out.fileno(), qcow2.FIELDS.pack(*header._replace(**fields)), 0)
    return file


def check(file):
    cloud_image.check(GuestOptions.of({"image": file}))


def refusal(file):
    with pytest.raises(UsageError) as caught:
        check(file)
    sentence = str(caught.value)
    assert sentence.startswith("--image: ")
    assert str(file) in sentence
    assert "\n" not in sentence
    return sentence


@pytest.mark.parametrize(
    ("option", "given", "capture"),
    [("--image", "top", "top"), ("--image", "top", "base"), ("--root", "base", "base")],
)
def test_capture_does_not_replace_the_system(tmp_path, option, given, capture):
    (tmp_path / "base").write_bytes(printing(b"hello"))
    make_qcow2(tmp_path / "top", "base")
    before = (tmp_path / capture).read_bytes()
    done = qhca(*RUN, option, tmp_path / given, "--pcap", tmp_path / capture, "--", "true")
    assert done.stderr == f"qhca: --pcap would overwrite {tmp_path / capture}, of {option}\n"
    assert (done.returncode, (tmp_path / capture).read_bytes()) == (2, before)


UNBOOTABLE = {
    "is empty": b"",
    "is too small to be a disk": b"<html>404</html>",
    "has no boot sector": disk({}),
    "is compressed with xz": lzma.compress(bytes(100)),
    "is compressed with gzip": gzip.compress(bytes(100)),
    "is a tar file": disk({257: b"ustar"}),
    "is an ISO": disk({0: BOOT_CODE, 510: SIGNATURE, 0x8001: b"CD001"}),
    "is a VMDK disk": disk({0: b"KDMV"}),
    "is a file system with no boot loader": disk({0x438: b"\x53\xef"}),
    "boots only by UEFI": gpt(ESP, contents=b"BOOTX64 EFI"),
    "is for arm64": gpt(ESP, contents=b"BOOTAA64EFI"),
    "is for arm64, and": gpt(ARM64_ROOT),
    "is truncated": gpt(ESP, last_sector=2048, code=BOOT_CODE),
    "is truncated: its": disk({0: BOOT_CODE, 450: b"\x83\0\0\0\1\0\0\0\0\x08", 510: SIGNATURE}),
}


@pytest.mark.parametrize("cause", UNBOOTABLE)
def test_file_that_cannot_boot_is_refused(tmp_path, cause):
    (file := tmp_path / "disk").write_bytes(UNBOOTABLE[cause])
    assert f"{file} {cause}" in refusal(file)


def test_disk_for_both_bios_and_uefi_is_taken(tmp_path):
    (file := tmp_path / "disk").write_bytes(gpt(ESP, contents=b"BOOTX64 EFI", code=BOOT_CODE))
    check(file)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "has no boot sector"),
        ({"crypt_method": 2}, "is encrypted"),
        ({"incompatible_features": 4}, "keeps its data in another file"),
        ({"incompatible_features": 8}, "is compressed with zstd"),
        ({"incompatible_features": 1 << 40}, ": Unsupported qcow2 feature"),
        ({"cluster_bits": 60}, "damaged"),
        ({"refcount_table_clusters": 1 << 31}, "damaged"),
        ({"refcount_table_offset": 1 << 63}, "is truncated"),
        ({"size": 1 << 62}, "over 64 TiB"),
    ],
    ids=str,
)
def test_qcow2_header_is_judged(tmp_path, fields, cause):
    assert cause in refusal(make_qcow2(tmp_path / "disk", **fields))


@pytest.mark.parametrize("length", [50, CLUSTER, 3 * CLUSTER])
def test_truncated_qcow2_is_refused(tmp_path, length):
    os.truncate(file := make_qcow2(tmp_path / "disk"), length)
    assert "is truncated" in refusal(file)


def test_backing_file_in_another_folder_needs_a_link(tmp_path):
    (base := tmp_path / "base").write_bytes(printing(b""))
    (folder := tmp_path / "downloads").mkdir()
    for name in (base, "../base"):
        image = make_qcow2(folder / "disk", name)
        assert "in another folder" in refusal(image)
    (folder / "base").symlink_to(base)
    check(image)


def test_backing_file_must_be_a_disk(tmp_path):
    (tmp_path / "secret").write_text("a password\n" * 5000)
    assert "is not a disk" in refusal(make_qcow2(tmp_path / "disk", "secret", b"raw"))


def test_backing_name_is_only_ever_a_files(tmp_path):
    name = 'json:{"driver":"null-co"}'
    image = make_qcow2(tmp_path / "disk", name)
    assert "there is no such file" in refusal(image)
    (tmp_path / name).write_bytes(printing(b""))
    check(image)


def test_raw_disk_is_never_read_as_qcow2(tmp_path):
    (tmp_path / "other").write_bytes(printing(b""))
    check(make_qcow2(tmp_path / "forged", "other"))
    assert "said to be raw" in refusal(make_qcow2(tmp_path / "disk", "forged", b"raw"))
    assert "said to be raw" in refusal(make_qcow2(tmp_path / "forged.raw", "other"))


def test_loop_of_backing_files_ends(tmp_path):
    assert "loop" in refusal(make_qcow2(tmp_path / "disk", "disk"))


def test_refusal_is_one_line_with_status_2(tmp_path):
    (file := tmp_path / "disk").write_bytes(disk({}))
    done = qhca(*RUN, "--image", file, "--", "true")
    assert (done.returncode, done.stderr) == (2, f"qhca: --image: {file} has no boot sector\n")


def test_boot_that_stops_is_named_and_no_file_is_written(tmp_path):
    (folder := tmp_path / 'a b,c:d "e"').mkdir()
    (folder / "nbd:base,x=y").write_bytes(printing(b"\r\ngrub rescue> "))
    image = make_qcow2(folder / "top,snapshot=off", "nbd:base,x=y", b"raw")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    done = qhca(*RUN, "--image", image, "--", "true")
    assert done.returncode == 125, done.stderr
    assert f"qhca: guest 0: {image} does not boot: GRUB did not find its own files" in done.stderr
    assert "\x1b" not in done.stderr
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_link_up(session):
    with open_card(session, 0) as card:
        return card.table("card")[0]["link_up"]


def test_booting_guest_is_offline_and_its_overlay_has_no_name(tmp_path, session):
    (image := tmp_path / "disk").write_bytes(printing(b"written\r\n"))
    options = ("--session", session.name, "--network", "user", "--image", image)
    log = session.console_log(0)
    with start(*RUN, *options, "--", "true") as launcher:
        try:
            eventually(lambda: log.exists() and b"written" in log.read_bytes())
            eventually(lambda: not is_link_up(session))
            pid = session.guests()[0]["pid"]
            overlay = session.folder / "disk0"
            assert BOOT_CODE in overlay.read_bytes()
            assert overlay.stat().st_nlink == 0
            assert Path(os.path.realpath(overlay)).parent == paths.BUILD.resolve()
        finally:
            launcher.kill()
    eventually(lambda: not is_alive(pid))
    session.remove()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("No bootable device.", "it has no boot loader"),
        ("\x1b[0mgrub> ", "GRUB did not find its menu"),
        ("error: you need to load the kernel first.", "GRUB could not load the kernel"),
        ("[ 1.5] Kernel panic - not syncing: No init\r\n", "its kernel panicked: No init"),
        (
            "Fatal glibc error: CPU does not support x86-64-v4\nKernel panic - not syncing: init\n",
            "it needs a CPU of level x86-64-v4",
        ),
        ("(initramfs) ", "its initramfs did not find the root"),
        ("You are in emergency mode. After", "it stopped in emergency mode"),
    ],
)
def test_console_names_the_dead_end(text, cause):
    def dead_end(whole):
        return console.dead_end_in(console.last_boot(console.as_text(whole)))

    banner = "\x1bc\x1b[?7l\x1b[2J\x1b[0mSeaBIOS (version 1.16)\r\n"
    assert dead_end(banner + text).startswith(cause)
    assert dead_end(banner + text + banner) is None


def test_login_prompt_without_the_agent_means_no_cloud_init():
    login = "\nlocalhost login: "
    assert console.why_no_agent("Starting\n") is None
    assert "has no cloud-init" in console.why_no_agent(login)
    assert "did not take" in console.why_no_agent(f"Cloud-init v. 22.4 running{login}")
    script = paths.SCRIPTS / "guest/files/usr/lib/qhca/image-start"
    assert console.why_no_agent(script.read_text() + login) is None
