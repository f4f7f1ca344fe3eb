# SPDX-License-Identifier: GPL-2.0-or-later
"""The card explains itself: records, tables, traces and artifacts."""

import json
import re
import subprocess

import pytest

from qhca_launcher.paths import REPO
from software_support import on_both_faces


def qhca(*words, check=True):
    result = subprocess.run(
        [REPO / "qhca", *map(str, words)], capture_output=True, text=True, timeout=300, check=False
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def ask(guests, subcommand, *words, check=True):
    return qhca(subcommand, "--session", guests.session.name, *words, check=check)


# The reason, and what its sentence must hold. Braces name what the program prints.
MISTAKES = {
    "rkey": ("key_unknown", "{receiver}", "{rkey}"),
    "range": ("key_out_of_range", "{receiver}", "4096 bytes", "{address}", "16 bytes", "{rkey}"),
    "rights": ("key_no_rights", "{receiver}", "WRITE", "{rkey}"),
    "pd": ("key_wrong_pd", "{receiver}", "{rkey}", "PD 0x"),
    "no_receive": ("out_of_buffer", "{receiver}"),
    "small_buffer": ("receive_too_small", "{receiver}", "300", "700"),
    "gid_index": ("wrong_gid_entry", "{receiver}", "10.77.0.1", "index 0 (fe80:"),
    "psn": ("out_of_sequence", "{receiver}", "0x4321", "0x1234"),
    "qkey": ("wrong_qkey", "{receiver}", "0xbad", "0x11223344"),
    "mtu": ("bad_packet_length", "{receiver}", "2048", "1024"),
}


@on_both_faces
@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_is_named_with_its_values(boot, face, mistake):
    guests = boot(nic=face)
    reason, *parts = MISTAKES[mistake]
    printed = guests[0].run(["qhca-mistakes", mistake]).stdout
    values = dict(re.findall(r"^(\w+) (0x\w+)$", printed, re.MULTILINE))
    records = guests[0].get_property("inspect-refusals")["rows"]
    sentences = [record["text"] for record in records if record["reason"] == reason]
    assert sentences, records
    for part in parts:
        assert part.format(**values) in sentences[-1]


@on_both_faces
def test_vendor_err_is_the_reason_code(boot, face):
    guests = boot(nic=face)
    printed = guests[0].run("qhca-mistakes no_receive").stdout
    records = json.loads(ask(guests, "why", 0, "--json").stdout)
    codes = {record["reason"]: record["code"] for record in records}
    assert f"vendor_err {codes['rnr_nak_retry_err']})" in printed


def test_inspect_shows_live_objects(guests):
    guests[0].start("qhca-survive hold_objects").wait_for("ready")
    tables = json.loads(ask(guests, "inspect", 0, "--json").stdout)
    known = json.loads(guests[0].run("rdma -j resource show qp").stdout)
    # The RSS QP has the number 0, and is no object of the card.
    assert {qp["lqpn"] for qp in known} - {qp["qpn"] for qp in tables["qp"]} == {0}
    assert len(tables["flow"]) == 1
    assert {"pages", "device", "on-demand"} <= {mr["kind"] for mr in tables["mr"]}

    header, *lines = ask(guests, "inspect", 0, "qp").stdout.splitlines()
    for qp, line in zip(tables["qp"], lines, strict=True):
        assert line.startswith(f"{qp['qpn']:#x} ")
        assert line[header.index("state") :].startswith(qp["state"])
    assert "counters:\n" in ask(guests, "inspect", 0).stdout


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["fault", 0, "add", "drop", "dorp"], "'dorp'; choose from: drop, "),
        (["fault", 0, "add", "drop,nth=x"], "'x'"),
        (["fault", 0, "clear", 4000], "4000"),
        (["inspect", 2], "no guest 2"),
        (["why", -1], "no guest -1"),
    ],
)
def test_wrong_words_are_refused(guests, words, complaint):
    result = ask(guests, *words, check=False)
    assert result.returncode == 2
    assert complaint in result.stderr
    assert guests[0].get_property("inspect-faults")["total"] == 0


def test_failed_run_explains_itself(tmp_path):
    result = qhca(
        *("run", "-n", 1, "--no-build", "--timeout", 120, "--artifacts", tmp_path),
        *("--fault", "0:fail-command,command=alloc-mw", "--trace", "qhca_command"),
        *("--", "qhca-survive", "objects"),
        check=False,
    )
    assert result.returncode == 1
    assert "injected_fault: fault 1 (fail-command,command=alloc-mw)" in result.stderr
    saved = {path.name: path.read_text() for path in (tmp_path / "guest0").iterdir()}
    assert "injected_fault" in saved["refusals.log"]
    assert "Linux version" in saved["dmesg.log"]
    assert "ALLOC_MW" in saved["trace.log"]
    assert {"name": "injected_fault", "value": 1} in json.loads(saved["card.json"])["counters"]


def test_run_shows_the_trace():
    result = qhca(
        *("run", "-n", 1, "--no-build", "--timeout", 120, "--trace", "qhca_wqe"),
        *("--", "qhca-mistakes", "range"),
    )
    assert re.search(r"^\[0\] .*qhca_wqe nic: .*WRITE", result.stderr, re.MULTILINE)
    assert "refused" not in result.stderr
