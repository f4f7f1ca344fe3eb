#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs rdma-core's own tests, unedited, and prints a JSON line for each.

Usage: qhca-rdma-core-tests [--mlx5] [REGEX]

It runs the vendor-neutral ones, or with --mlx5 those for the mlx5 provider.

The guests of a set share the tests among them. Everything is imported once, and
each test then runs in a process of its own, so that a crash ends only that test.
"""

import argparse
import gc
import importlib
import json
import multiprocessing
import os
import re
import signal
import sys
import time
import types
import unittest
from pathlib import Path

FOLDER = Path("/usr/share/rdma-core/tests")
VENDOR_FILES = re.compile("mlx5|efa|cuda")
TIME_LIMIT = 90


def is_chosen(file, mlx5):
    return file.startswith("test_mlx5_") if mlx5 else not VENDOR_FILES.search(file)


def load(mlx5):
    # The package's own __init__ would import every vendor's tests too.
    package = sys.modules["tests"] = types.ModuleType("tests")
    package.__path__ = [str(FOLDER)]
    sys.path.insert(0, str(FOLDER))
    sys.argv[1:] = ["--dev", os.environ["QHCA_DEV"]]
    importlib.import_module("args_parser").parser.parse_args()
    # It and mlx5_base import each other, which works only in this order.
    importlib.import_module("tests.utils")
    for path in sorted(FOLDER.glob("test_*.py")):
        if is_chosen(path.name, mlx5):
            module = importlib.import_module(f"tests.{path.stem}")
            for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
                yield from suite


def outcome_of(test):
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    if problems := result.errors + result.failures:
        return "fail", problems[0][1]
    if result.skipped:
        return "skip", result.skipped[0][1]
    return "pass", ""


def run_apart(test):
    with open(os.memfd_create("outcome"), "w+") as report:
        if not (child := os.fork()):
            os.setpgid(0, 0)
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
            signal.alarm(TIME_LIMIT)
            json.dump(outcome_of(test), report)
            report.flush()
            os._exit(0)
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        os.killpg(child, signal.SIGKILL)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            return "fail", f"the process ended with status {status}"
        report.seek(0)
        return json.load(report)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--mlx5", action="store_true")
    parser.add_argument("wanted", nargs="?", default="", type=re.compile)
    options = parser.parse_args()
    rank, guests = int(os.environ["QHCA_RANK"]), len(os.environ["QHCA_ADDRS"].split())
    # The suite counts on this, which was the default before Python 3.14.
    multiprocessing.set_start_method("fork")
    gc.disable()
    tests = [test for test in load(options.mlx5) if options.wanted.search(test.id())]
    gc.freeze()
    gc.enable()
    for test in tests[rank::guests]:
        start = time.monotonic()
        result, reason = run_apart(test)
        name, seconds = test.id().removeprefix("tests."), round(time.monotonic() - start, 2)
        line = {"name": name, "result": result, "seconds": seconds, "reason": reason}
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
