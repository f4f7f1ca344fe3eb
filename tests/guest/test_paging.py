# SPDX-License-Identifier: GPL-2.0-or-later
"""On-demand pages that vanish under traffic end no connection."""


def test_a_page_for_each_sge(guests):
    guests[0].run("qhca-paging a_page_for_each_sge")


def test_without_retries(guests):
    guests.run_all("qhca-paging pages_vanish_at_both_ends")


def test_soft_roce_as_the_requester(boot):
    boot(nic=("qhca", "rxe")).run_all("qhca-paging pages_vanish_at_the_responder")
