/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CQEs and events that a fault holds back. */
#include "fault/held.h"

#include "fault/match.h"

QhcaHeldEntry *qhca_held_new(QhcaCard *card, GQueue *list, uint32_t queue,
                             const QhcaEntry *entry, QhcaHold hold)
{
    QhcaHeldEntry *held;

    if (card->faults->held.length >= QHCA_MAX_HELD_ENTRIES) {
        return NULL;
    }
    held = g_new0(QhcaHeldEntry, 1);
    held->entry = *entry;
    held->hold = hold;
    held->queue = queue;
    held->list = list;
    qhca_enqueue(list, &held->link, held);
    qhca_enqueue(&card->faults->held, &held->card_link, held);
    return held;
}

QhcaEntry qhca_held_take(QhcaCard *card, QhcaHeldEntry *held)
{
    QhcaEntry entry = held->entry;

    qhca_timer_stop(card, &held->timer);
    qhca_unlink(held->list, &held->link);
    qhca_unlink(&card->faults->held, &held->card_link);
    g_free(held);
    return entry;
}

void qhca_held_discard(QhcaCard *card, const GQueue *list)
{
    for (GList *link = list->head, *next; link; link = next) {
        next = link->next;
        qhca_held_take(card, link->data);
    }
}

void qhca_held_relax(QhcaCard *card)
{
    const GPtrArray *list = card->faults->list;
    uint64_t points = 0;

    /* Also those of spent faults, which still want their last hit held. */
    for (unsigned i = 0; i < list->len; i++) {
        points |= ((const QhcaFault *)list->pdata[i])->spec.points;
    }
    for (GList *link = card->faults->held.head; link; link = link->next) {
        QhcaHeldEntry *held = link->data;
        QhcaFaultPoint point = held->entry.event ? QHCA_FAULT_AT_EVENT_MADE :
                                                   QHCA_FAULT_AT_CQE_MADE;

        if (!(points & QHCA_FAULT_POINT(point))) {
            qhca_timer_start_in(card, &held->timer, 0);
        }
    }
}
