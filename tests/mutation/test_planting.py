#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""The lookup of a row's target, on small trees of C."""

import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True

from c_source import tokens_of  # noqa: E402
from planting import Fault, Tree, copy_sources, planted, stale_rows  # noqa: E402

CHECK_KEY = """
static QhcaReason check_key(QhcaCard *card, const QhcaMpt *mpt, uint32_t pd)
{
    if (mpt->pd != pd) {
        return qhca_refuse(card, QHCA_REASON_WRONG_PD, "not in PD %u", pd);
    }
    return QHCA_OK;
}
"""
CHECK_KEY_REFORMATTED = """
/* Refuses if mpt->pd != pd. */
static QhcaReason G_GNUC_PRINTF(1, 2)
check_key(QhcaCard *card, const QhcaMpt *mpt, uint32_t pd) {
    if (mpt -> pd /* the region's */ !=
        pd)
    { return qhca_refuse(card, QHCA_REASON_WRONG_PD, "not in PD %u", pd); }
    return QHCA_OK;
}
"""
CHECK_WINDOW = CHECK_KEY.replace("check_key", "check_window")
BY_TEXT = {"old": "mpt->pd != pd"}
BY_REASON = {"check": "WRONG_PD"}


class PlantingTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def applied(self, row, part="card"):
        texts = Fault(part, row).applied(Tree(self.root))
        return {str(file): text for file, text in texts.items()}

    def complaint(self, row, part="card"):
        [complaint] = stale_rows({"row": Fault(part, row)}, self.root)
        return complaint

    def test_finds_a_function_that_was_moved_and_reformatted(self):
        rows = (BY_TEXT, BY_REASON, BY_TEXT | {"in": "check_key"})
        self.write("hw/hca/key.c", CHECK_KEY)
        for row in rows:
            expected = CHECK_KEY.replace("mpt->pd != pd", "false")
            self.assertEqual(self.applied(row), {"hw/hca/key.c": expected})
        self.write("hw/hca/key.c", "")
        self.write("hw/hca/engine/memory/check.c", CHECK_KEY_REFORMATTED)
        for row in rows:
            text = self.applied(row)["hw/hca/engine/memory/check.c"]
            self.assertIn("if ( false ) { return", " ".join(tokens_of(text)))

    def test_refuses_a_target_that_has_vanished(self):
        self.write("hw/hca/key.c", f"/* {CHECK_KEY} */")
        self.write("hw/qemu/key.c", CHECK_KEY)
        self.assertIn("`mpt->pd != pd` is nowhere in hw/hca", self.complaint(BY_TEXT))
        self.assertIn("a check for WRONG_PD is nowhere", self.complaint(BY_REASON))

    def test_matches_whole_tokens_only(self):
        self.write("hw/hca/key.c", CHECK_KEY)
        for old in ("pt->pd != pd", "mpt->pd != p", "mpt->pd !", "not in PD"):
            self.assertIn("nowhere", self.complaint({"old": old}))
        self.assertIn("nowhere", self.complaint({"check": "WRONG"}))

    def test_names_the_candidates_of_an_ambiguous_target(self):
        self.write("hw/hca/key.c", CHECK_KEY)
        self.write("include/qhca/window.h", CHECK_WINDOW)
        for row in (BY_TEXT, BY_REASON):
            complaint = self.complaint(row)
            self.assertIn("is in 2 places", complaint)
            self.assertIn("hw/hca/key.c:4 in check_key", complaint)
            self.assertIn("include/qhca/window.h:4 in check_window", complaint)
            self.assertEqual(list(self.applied(row | {"in": "check_key"})), ["hw/hca/key.c"])

    def test_says_where_the_target_is_if_its_function_was_renamed(self):
        self.write("hw/hca/key.c", CHECK_WINDOW)
        complaint = self.complaint(BY_TEXT | {"in": "check_key"})
        self.assertIn("is not in check_key", complaint)
        self.assertIn("hw/hca/key.c:4 in check_window", complaint)

    def test_a_macro_holds_a_target_too(self):
        self.write("include/qhca/uar.h", "#define STRIDE \\\n    0x100\n#define SIZE 0x100\n")
        [text] = self.applied({"in": "STRIDE", "old": "0x100", "new": "1"}).values()
        self.assertEqual(text, "#define STRIDE \\\n    1\n#define SIZE 0x100\n")

    def test_a_check_is_the_innermost_if_that_gives_the_reason(self):
        source = """void f(void) {
            if (a) { if (last == QHCA_REASON_X) { g(); } }
            if (b) { if (c(1)) { refuse(QHCA_REASON_X); } }
        }"""
        self.write("hw/hca/f.c", source)
        [text] = self.applied({"check": "X"}).values()
        self.assertEqual(text, source.replace("c(1)", "false"))

    def test_side_tells_the_kernel_from_the_provider(self):
        self.write("guest-driver/kernel/mr.c", CHECK_KEY)
        self.write("guest-driver/provider/mr.c", CHECK_KEY)
        self.assertIn("is in 2 places", self.complaint(BY_TEXT, "driver"))
        changed = self.applied(BY_TEXT | {"side": "provider"}, "driver")
        self.assertEqual(list(changed), ["guest-driver/provider/mr.c"])

    def test_lists_every_malformed_row(self):
        self.write("hw/hca/key.c", CHECK_KEY)
        rows = {
            "no key `file`": BY_TEXT | {"file": "key.c"},
            "either `old` or `check`": BY_TEXT | BY_REASON,
            "needs either": {"new": "true"},
            "no side `kernel`": BY_TEXT | {"side": "kernel"},
            "overlap": BY_TEXT | {"also": [BY_REASON]},
        }
        faults = {str(index): Fault("card", row) for index, row in enumerate(rows.values())}
        for words, complaint in zip(rows, stale_rows(faults, self.root), strict=True):
            self.assertIn(words, complaint)

    def test_plants_all_edits_of_a_row_and_takes_them_back(self):
        self.write("hw/hca/key.c", CHECK_KEY)
        file = self.root / "hw/hca/key.c"
        row = BY_REASON | {"also": [{"old": "QHCA_OK", "new": "0"}]}
        with planted(self.root, Fault("card", row)):
            expected = CHECK_KEY.replace("mpt->pd != pd", "false").replace("QHCA_OK", "0")
            self.assertEqual(file.read_text(), expected)
        self.assertEqual(file.read_text(), CHECK_KEY)

    def test_the_copy_loses_what_the_checkout_has_lost(self):
        for name in ("hw/same.c", "hw/engine/key.c"):
            self.write(f"checkout/{name}", name)
        for name in ("hw/same.c", "hw/table/key.c", "hw/engine", "VERSION", "build/key.o"):
            self.write(f"copy/{name}", name)
        copy = self.root / "copy"
        written = (copy / "hw/same.c").stat().st_mtime_ns
        copy_sources(copy, ["hw", "VERSION"], self.root / "checkout")
        self.assertEqual(
            sorted(str(path.relative_to(copy)) for path in copy.rglob("*")),
            ["build", "build/key.o", "hw", "hw/engine", "hw/engine/key.c", "hw/same.c"],
        )
        self.assertEqual((copy / "hw/same.c").stat().st_mtime_ns, written)


if __name__ == "__main__":
    unittest.main()
