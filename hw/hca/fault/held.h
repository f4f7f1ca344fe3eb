/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * CQEs and events that a fault holds back. They hold no address and no index:
 * each is written like any other entry, to the ring that its queue has by then.
 */
#ifndef QHCA_HCA_FAULT_HELD_H
#define QHCA_HCA_FAULT_HELD_H

#include "core/card.h"

/* In the whole card. At the limit, entries are written without a wait. */
#define QHCA_MAX_HELD_ENTRIES 1024

typedef enum QhcaHold {
    QHCA_HOLD_LATE,      /* a CQE also keeps its place among the late ones */
    QHCA_HOLD_OVERTAKEN, /* until the next CQE of its work queue has passed */
    QHCA_HOLD_COPY,      /* only these may outlive the object that they name */
} QhcaHold;

typedef struct QhcaHeldEntry {
    QhcaEntry entry;
    QhcaHold hold;
    QhcaTimer timer; /* it is due once this has stopped */
    uint32_t queue;  /* its CQ's number, or its EQ's index */
    GQueue *list;    /* that queue's, oldest first */
    GList link;
    GList card_link;
} QhcaHeldEntry;

/* NULL at the limit. The caller sets the timer's function, and starts it. */
QhcaHeldEntry *qhca_held_new(QhcaCard *card, GQueue *list, uint32_t queue,
                             const QhcaEntry *entry, QhcaHold hold);
/* Frees @held, and gives its entry. */
QhcaEntry qhca_held_take(QhcaCard *card, QhcaHeldEntry *held);
/* Drops the entries of one queue, or of card->faults->held. */
void qhca_held_discard(QhcaCard *card, const GQueue *list);
/* After faults were removed: ends the waits that no fault asks for any more. */
void qhca_held_relax(QhcaCard *card);

#endif
