# SPDX-License-Identifier: GPL-2.0-or-later
"""What `qhca fuzz` makes of inputs and of the fuzzers' output. Nothing is built or run."""

from collections import Counter

import pytest

from qhca_launcher.fuzzing import campaign, coverage, programs
from qhca_launcher.messages import UsageError


def header(tmp_path, kind, face):
    file = tmp_path / "input"
    file.write_bytes(b"QHFZ\x01" + kind.encode().ljust(10, b"\0") + bytes([face]))
    return file


@pytest.mark.parametrize(
    ("kind", "face", "target"), [("doorbell", 0, "doorbell"), ("doorbell", 1, "mlx5-doorbell")]
)
def test_an_input_names_its_face(tmp_path, kind, face, target):
    assert programs.target_of(header(tmp_path, kind, face)) == target


@pytest.mark.parametrize(
    ("kind", "face", "complaint"), [("wqe", 2, "face 2"), ("qemu", 1, "'mlx5-qemu'")]
)
def test_an_input_for_what_the_release_lacks(tmp_path, kind, face, complaint):
    with pytest.raises(UsageError, match=complaint):
        programs.target_of(header(tmp_path, kind, face))


def test_stand_downs_are_shares_of_all_inputs():
    progress = campaign.Progress(1, 2000, 0, 0, Counter({"rare": 1, "common": 29}))
    assert progress.stand_down_report().splitlines() == [
        "the model stood down in 30 (1.50%) of them",
        "  29 (1.45%): common",
        "  1 (0.05%): rare",
    ]


@pytest.mark.parametrize(("face", "other"), [("native", "mlx5"), ("mlx5", "native")])
def test_coverage_leaves_the_other_face_out(face, other):
    sources = (str(file.relative_to(coverage.CARD)) for file in coverage.CARD.rglob("*.c"))
    files = {name: (int(name.startswith(f"face/{face}/")), 1) for name in sources}
    table = coverage.table(files, face)
    assert f"face/{other}/" not in table
    [row] = [row for row in table.splitlines() if row.startswith(f"the {face} face")]
    assert row.endswith("100.0%")
