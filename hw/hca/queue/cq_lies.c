/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completions that a fault makes come late, twice or out of order. */
#include "fault/lies.h"
#include "queue/cq.h"

/* The oldest that is held in this way; with @like, of its work queue. */
static QhcaHeldEntry *find(const QhcaCq *cq, QhcaHold hold,
                           const QhcaEntry *like)
{
    for (GList *link = cq->held.head; link; link = link->next) {
        QhcaHeldEntry *held = link->data;

        if (held->hold == hold &&
            (!like || (held->entry.object == like->object &&
                       held->entry.of_receive == like->of_receive))) {
            return held;
        }
    }
    return NULL;
}

static void write_held(QhcaCard *card, QhcaCq *cq, QhcaHeldEntry *held)
{
    QhcaEntry entry = qhca_held_take(card, held);

    qhca_cq_write(card, cq, &entry);
}

/* Writes an entry, and then the one that has waited to be overtaken by it. */
static void pass(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry)
{
    QhcaHeldEntry *overtaken = find(cq, QHCA_HOLD_OVERTAKEN, entry);

    qhca_cq_write(card, cq, entry);
    if (overtaken) {
        write_held(card, cq, overtaken);
    }
}

static void hold_ended(QhcaCard *card, QhcaTimer *timer)
{
    QhcaHeldEntry *held = QHCA_CONTAINER_OF(timer, QhcaHeldEntry, timer);
    QhcaCq *cq = QHCA_CONTAINER_OF(held->list, QhcaCq, held);

    if (held->hold != QHCA_HOLD_LATE) {
        write_held(card, cq, held);
        return;
    }
    while ((held = find(cq, QHCA_HOLD_LATE, NULL)) &&
           !qhca_timer_running(&held->timer)) {
        QhcaEntry entry = qhca_held_take(card, held);

        pass(card, cq, &entry);
    }
}

QhcaHeldEntry *qhca_cq_hold(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry,
                            QhcaHold hold)
{
    QhcaHeldEntry *held =
        qhca_held_new(card, &cq->held, cq->object.number, entry, hold);

    if (held) {
        held->timer.expired = hold_ended;
    }
    return held;
}

static void hold_for(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry,
                     QhcaHold hold, int64_t ns)
{
    QhcaHeldEntry *held = qhca_cq_hold(card, cq, entry, hold);

    if (!held) {
        /* So that the limit itself changes no order. */
        qhca_cq_settle(card, cq);
        qhca_cq_write(card, cq, entry);
    } else if (ns) {
        qhca_timer_start_in(card, &held->timer, ns);
    }
}

/* No entry overtakes a late one, so a delay alone keeps their order. */
static void write_in_turn(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry,
                          int64_t delay_ns)
{
    if (delay_ns || find(cq, QHCA_HOLD_LATE, NULL)) {
        hold_for(card, cq, entry, QHCA_HOLD_LATE, delay_ns);
    } else {
        pass(card, cq, entry);
    }
}

bool qhca_cq_write_or_hold(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry)
{
    QhcaEntryTiming timing = qhca_fault_time_entry(card, cq->ring, entry);

    /* If each entry waited for the next, none would overtake. */
    if (timing.reorder_ns && !find(cq, QHCA_HOLD_OVERTAKEN, entry)) {
        hold_for(card, cq, entry, QHCA_HOLD_OVERTAKEN,
                 timing.delay_ns + timing.reorder_ns);
    } else {
        write_in_turn(card, cq, entry, timing.delay_ns);
    }
    if (timing.repeat_ns) {
        hold_for(card, cq, entry, QHCA_HOLD_COPY,
                 timing.delay_ns + timing.repeat_ns);
    } else if (timing.repeats) {
        write_in_turn(card, cq, entry, 0);
    }
    return !cq->failed;
}

void qhca_cq_settle(QhcaCard *card, QhcaCq *cq)
{
    for (GList *link = cq->held.head, *next; link; link = next) {
        QhcaHeldEntry *held = link->data;

        next = link->next;
        if (held->hold != QHCA_HOLD_COPY) {
            write_held(card, cq, held);
        }
    }
}

void qhca_cq_settle_qp(QhcaCard *card, QhcaCq *cq, uint32_t qpn)
{
    for (GList *link = cq ? cq->held.head : NULL; link; link = link->next) {
        const QhcaHeldEntry *held = link->data;

        if (held->hold != QHCA_HOLD_COPY && held->entry.object == qpn) {
            qhca_cq_settle(card, cq);
            return;
        }
    }
}
