# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own tests, unedited, checked by name."""

import json
from pathlib import Path

import pytest

from qhca_launcher.builder.kernel import BACKPORTS
from qhca_launcher.options.nics import DRIVERS

EXPECTED = {
    "qhca": "rdma-core-results.txt",
    "mlx5": "rdma-core-results-mlx5.txt",
    "mlx5-own": "rdma-core-results-mlx5-own.txt",
}


def expected_results(face="qhca"):
    text = Path(__file__).with_name(EXPECTED[face]).read_text()
    lines = (line.split() for line in text.splitlines())
    return {words[1]: words[0] for words in lines if words and words[0] != "#"}


def run_rdma_core_tests(guests, *options):
    """The result of each, by its name."""
    outputs = guests.run_all(["qhca-rdma-core-tests", *options], timeout=600)
    outcomes = [json.loads(line) for output in outputs for line in output.stdout.splitlines()]
    for outcome in outcomes:
        if outcome["result"] != "pass":
            print(outcome["result"], outcome["name"], outcome["reason"])
    return {outcome["name"]: outcome["result"] for outcome in outcomes}


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="default"),
        pytest.param({"kernel": BACKPORTS}, id="backports", marks=pytest.mark.slow),
        pytest.param({"nic": "mlx5"}, id="mlx5"),
        pytest.param(
            {"nic": "mlx5", "kernel": BACKPORTS}, id="mlx5-backports", marks=pytest.mark.slow
        ),
    ],
)
def test_rdma_core(boot, options):
    guests = boot(packages=["python3-pyverbs"], huge_pages=16, **options)
    face = DRIVERS[options.get("nic", "qhca")]
    # The suite skips whatever answers EOPNOTSUPP, so a lost feature shows only by name.
    assert run_rdma_core_tests(guests) == expected_results(face)


@pytest.mark.slow
def test_rdma_core_for_mlx5(boot):
    guests = boot(packages=["python3-pyverbs"], huge_pages=16, nic="mlx5")
    assert run_rdma_core_tests(guests, "--mlx5") == expected_results("mlx5-own")
