#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""The command reference agrees with the headers of the hardware interface."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADERS = "".join(file.read_text() for file in sorted((ROOT / "include/qhca").rglob("*.h")))
PAGE = (ROOT / "docs/hardware-commands.md").read_text()


def commands_of_headers():
    """Each (name, opcode) of the list QHCA_COMMANDS."""
    [macro] = re.findall(r"#define QHCA_COMMANDS\(X\)(?:.*\\\n)*.*", HEADERS)
    return [(name, int(opcode, 0)) for opcode, name in re.findall(r"X\((\w+), (\w+)\)", macro)]


class HardwarePagesTest(unittest.TestCase):
    def test_table_has_each_command_with_its_opcode(self):
        rows = re.findall(r"^\| (0x\w+) \| \[`(\w+)`\]", PAGE, re.MULTILINE)
        self.assertTrue(rows)
        documented = [(name, int(opcode, 16)) for opcode, name in rows]
        self.assertCountEqual(documented, commands_of_headers())

    def test_each_command_has_a_section(self):
        sections = re.findall(r"^### ([A-Z_]+)\n\n[^#]", PAGE, re.MULTILINE)
        self.assertCountEqual(sections, [name for name, _ in commands_of_headers()])

    def test_structures_exist(self):
        named = set(re.findall(r"`(qhca_\w+)`", PAGE))
        self.assertTrue(named)
        self.assertEqual(named - set(re.findall(r"struct (\w+) {", HEADERS)), set())

    def test_reasons_exist(self):
        tables = "".join(re.findall(r"^\| refused if .*\n((?:\|.*\n)+)", PAGE, re.MULTILINE))
        named = set(re.findall(r"`(\w+)` \|$", tables, re.MULTILINE))
        self.assertTrue(named)
        self.assertEqual(named - set(re.findall(r'X\(\d+, \w+,[\s\\]*"(\w+)"', HEADERS)), set())


if __name__ == "__main__":
    unittest.main()
