# SPDX-License-Identifier: GPL-2.0-or-later
"""What the provider does by itself: errno, queues after a fork, and polling after an overrun."""

import re

import pytest

from programs_support import PROGRAMS, cases_of
from qhca_launcher import paths

CANNOT_FAIL = {
    *("free_context", "query_qp_data_in_order"),
    *("import_pd", "unimport_dm", "unimport_mr", "unimport_pd"),
}


@pytest.mark.parametrize("command", cases_of("failures", "inherited-queues", "overrun"))
def test_in_one_guest(guests, command):
    guests[0].run(command.split())


def test_each_verb_is_made_to_fail():
    source = "".join(file.read_text() for file in paths.REPO.glob("guest-driver/provider/*.c"))
    tables = re.findall(r"struct verbs_context_ops qhca_\w+ = \{(.*?)\};", source, re.DOTALL)
    verbs = set(re.findall(r"\.(\w+) =", "".join(tables)))
    tests = "".join((PROGRAMS / f"{n}.c").read_text() for n in ("failures", "inherited-queues"))
    tried = re.findall(r"(?:CODE|GIVES|NO_OBJECT|REFUSED)\(ibv_(\w+)", tests)
    assert verbs - {*tried, *(verb.removesuffix("_ex") for verb in tried)} == CANNOT_FAIL


def test_child_is_told_once(guests):
    [line] = guests[0].run("qhca-inherited-queues child_cannot_post").stderr.splitlines()
    assert "serves only the process that made it" in line
