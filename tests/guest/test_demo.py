# SPDX-License-Identifier: GPL-2.0-or-later
"""The README's first command."""

import re
import subprocess

from qhca_launcher.paths import REPO


def test_demo_reports_data_bandwidth_and_latency():
    output = subprocess.check_output([REPO / "qhca", "demo"], text=True, timeout=600)
    assert re.search(r"^data +200 buffers .* verified$", output, re.MULTILINE)
    assert re.search(r"^bandwidth +[1-9]\d* MiB/s", output, re.MULTILINE)
    assert re.search(r"^latency +[1-9]\d* microseconds", output, re.MULTILINE)
