/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The budget of a slice of commands. */
#include "verbs/slice.h"

#include "memory/odp.h"
#include "transport/scheduler.h"

static bool has_room(const QhcaCard *card)
{
    return card->command.budget > 0 && qhca_is_running(card);
}

bool qhca_slice_make_room(QhcaCard *card)
{
    while (has_room(card) && card->dead_page_tables.head) {
        qhca_odp_sweep(card);
        card->command.budget--;
    }
    return has_room(card);
}

void qhca_slice_run_queues(QhcaCard *card)
{
    card->command.budget -= QHCA_INLINE_STEPS;
    qhca_scheduler_run(card, QHCA_INLINE_STEPS);
}
