/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Commands run in slices, so that the host is never held up for long. A slice
 * ends when it has filled or freed QHCA_SLICE_PAGES pages of card memory, of 4
 * KiB each. Each command counts as one more, and so does each step of the QPs
 * that it runs. Whatever does such work takes it from card->command.budget.
 */
#ifndef QHCA_HCA_VERBS_SLICE_H
#define QHCA_HCA_VERBS_SLICE_H

#include "core/card.h"

#define QHCA_SLICE_PAGES 128

static inline void qhca_slice_begin(QhcaCard *card)
{
    card->command.budget = QHCA_SLICE_PAGES;
}

/*
 * Whether the next command may run in this slice. Memory that was refunded but
 * is not yet free is freed first, before a command can spend it again.
 */
bool qhca_slice_make_room(QhcaCard *card);
/* Lets the QPs do some of the work that is due. */
void qhca_slice_run_queues(QhcaCard *card);

#endif
