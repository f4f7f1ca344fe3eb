/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events, their queues, and interrupts. */
#include "bus/eq.h"

#include "bus/dma.h"
#include "bus/entry.h"
#include "fault/lies.h"
#include "fault/points.h"

#define BATCH_EVENTS 256

void qhca_interrupt(QhcaCard *card, unsigned vector)
{
    if (!qhca_fault_lose_interrupt(card, vector)) {
        card->counters[QHCA_COUNTER_INTERRUPTS]++;
        card->ops->interrupt(card->host, vector);
    }
}

static void hold_ended(QhcaCard *card, QhcaTimer *timer)
{
    qhca_eq_deliver(card,
                    QHCA_CONTAINER_OF(timer, QhcaHeldEntry, timer)->queue);
}

QhcaHeldEntry *qhca_eq_hold(QhcaCard *card, unsigned index,
                            const QhcaEntry *entry, QhcaHold hold)
{
    QhcaHeldEntry *held =
        qhca_held_new(card, &card->eqs[index].held, index, entry, hold);

    if (held) {
        held->timer.expired = hold_ended;
    }
    return held;
}

static bool hold_for(QhcaCard *card, unsigned index, const QhcaEntry *entry,
                     QhcaHold hold, int64_t ns)
{
    QhcaHeldEntry *held = qhca_eq_hold(card, index, entry, hold);

    if (held && ns) {
        qhca_timer_start_in(card, &held->timer, ns);
    }
    return held != NULL;
}

/* Returns whether a fault holds the event back. It may hold a copy too. */
static bool is_held_back(QhcaCard *card, unsigned index, const QhcaEntry *entry)
{
    QhcaEntryTiming timing;
    bool late;

    if (!qhca_fault_waits_at(card, QHCA_FAULT_AT_EVENT_MADE)) {
        return false;
    }
    timing = qhca_fault_time_entry(card, card->eqs[index].ring, entry);
    late = timing.delay_ns &&
           hold_for(card, index, entry, QHCA_HOLD_LATE, timing.delay_ns);
    if (timing.repeats) {
        hold_for(card, index, entry,
                 timing.repeat_ns ? QHCA_HOLD_COPY : QHCA_HOLD_LATE,
                 timing.delay_ns + timing.repeat_ns);
    }
    return late;
}

static QhcaHeldEntry *first_due(const QhcaEq *eq)
{
    for (GList *link = eq->held.head; link; link = link->next) {
        QhcaHeldEntry *held = link->data;

        if (!qhca_timer_running(&held->timer)) {
            return held;
        }
    }
    return NULL;
}

static QhcaEntry take_event(QhcaCard *card, QhcaEq *eq, QhcaEventSource *source)
{
    QhcaEntry entry = { .object = source->object };
    QhcaEvent event = {
        .type = g_bit_nth_lsf(source->pending, -1),
        .object = source->object,
    };

    if (event.type == QHCA_EVENT_REQUESTER_PAGE_FAULT) {
        event.page_fault = &source->page_faults[QHCA_REQUESTER];
    } else if (event.type == QHCA_EVENT_RESPONDER_PAGE_FAULT) {
        event.page_fault = &source->page_faults[QHCA_RESPONDER];
    }
    source->pending &= source->pending - 1;
    if (!source->pending) {
        qhca_unlink(&eq->waiting, &source->link);
    }
    entry.event = event.type;
    card->face->encode_event(card, &event, entry.bytes);
    return entry;
}

/* There is an event to write, and room for it. */
static QhcaReason write_next(QhcaCard *card, unsigned index)
{
    QhcaEq *eq = &card->eqs[index];
    QhcaHeldEntry *due = first_due(eq);
    QhcaEntry entry = due ?
                          qhca_held_take(card, due) :
                          take_event(card, eq, g_queue_peek_head(&eq->waiting));

    if (!due && is_held_back(card, index, &entry)) {
        return QHCA_OK;
    }
    QHCA_TRACE(card, EVENT, "EQ %u index %u: type %u object 0x%x", index,
               eq->producer, entry.event, entry.object);
    return qhca_entry_write(card, eq->ring, eq->producer++, &entry);
}

void qhca_eq_deliver(QhcaCard *card, unsigned index)
{
    QhcaEq *eq = &card->eqs[index];
    unsigned written = 0;

    card->eqs_behind &= ~(UINT64_C(1) << index);
    if (!qhca_is_running(card) || !eq->ring) {
        return;
    }
    while ((eq->waiting.head || first_due(eq)) &&
           eq->producer - eq->consumer < eq->ring->entries) {
        if (written++ == BATCH_EVENTS) {
            card->eqs_behind |= UINT64_C(1) << index;
            break;
        }
        if (write_next(card, index)) {
            qhca_fail_after_dma(card, "an event queue cannot be written");
            return;
        }
    }
    if (eq->armed && eq->producer != eq->consumer) {
        eq->armed = false;
        qhca_interrupt(card, eq->vector);
    }
}

void qhca_eqs_catch_up(QhcaCard *card)
{
    for (unsigned index = 0; card->eqs_behind >> index; index++) {
        if (card->eqs_behind >> index & 1) {
            qhca_eq_deliver(card, index);
        }
    }
}

void qhca_event_raise(QhcaCard *card, QhcaEventSource *source,
                      enum qhca_event_type type)
{
    if (card->eqs[source->eq].ignored & 1U << type) {
        return;
    }
    source->pending |= 1U << type;
    qhca_enqueue(&card->eqs[source->eq].waiting, &source->link, source);
    /* A queue that is behind gets a batch for each run, not for each event. */
    if (!(card->eqs_behind >> source->eq & 1)) {
        qhca_eq_deliver(card, source->eq);
    }
}

static void write_late_events(QhcaCard *card, const QhcaEventSource *source)
{
    bool found = false;

    for (GList *link = card->eqs[source->eq].held.head; link;
         link = link->next) {
        QhcaHeldEntry *held = link->data;

        if (held->hold == QHCA_HOLD_LATE &&
            held->entry.object == source->object) {
            qhca_timer_stop(card, &held->timer);
            found = true;
        }
    }
    if (found) {
        qhca_eq_deliver(card, source->eq);
    }
}

void qhca_event_cancel(QhcaCard *card, QhcaEventSource *source)
{
    source->pending = 0;
    qhca_unlink(&card->eqs[source->eq].waiting, &source->link);
    write_late_events(card, source);
}

void qhca_eq_set_consumer(QhcaCard *card, unsigned index, uint32_t consumer,
                          bool arm)
{
    QhcaEq *eq = &card->eqs[index];

    if (!eq->ring) {
        qhca_refuse(card, QHCA_REASON_BAD_CONSUMER_INDEX,
                    "EQ %u has not been created, so it has no consumer index",
                    index);
        return;
    }
    if (consumer - eq->consumer > eq->producer - eq->consumer) {
        qhca_refuse(card, QHCA_REASON_BAD_CONSUMER_INDEX,
                    "EQ %u: consumer index %u is not from %u to %u", index,
                    consumer, eq->consumer, eq->producer);
        return;
    }
    eq->consumer = consumer;
    eq->armed |= arm;
    qhca_eq_deliver(card, index);
}

static QhcaReason check_index(QhcaCard *card, uint32_t index)
{
    if (index >= card->face->num_eqs) {
        return QHCA_BAD_PARAMETER(card, "there is no EQ %u: the last is %u",
                                  index, card->face->num_eqs - 1);
    }
    return QHCA_OK;
}

QhcaReason qhca_eq_check_exists(QhcaCard *card, uint32_t index)
{
    QhcaReason reason = check_index(card, index);

    if (!reason && !card->eqs[index].ring) {
        return qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                           "EQ %u has not been created", index);
    }
    return reason;
}

QhcaReason qhca_eq_check_vector(QhcaCard *card, uint32_t vector)
{
    return qhca_check_range(card, "an EQ's vector", vector, 0,
                            card->face->num_vectors - 1);
}

QhcaReason qhca_eq_create(QhcaCard *card, const QhcaEqInit *init)
{
    uint32_t index = init->index;
    QhcaReason reason = check_index(card, index);
    QhcaEq *eq;

    if (!reason) {
        reason = qhca_eq_check_vector(card, init->vector);
    }
    if (reason) {
        return reason;
    }
    eq = &card->eqs[index];
    if (eq->ring) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "EQ %u already exists", index);
    }
    eq->ring = qhca_ring_open(card, QHCA_RING_EQ, NULL, init->ring, &reason);
    if (!eq->ring) {
        return reason;
    }
    eq->producer = eq->ring->first_index;
    eq->consumer = eq->ring->first_index;
    eq->armed = true;
    eq->vector = init->vector;
    eq->ignored = init->ignored;
    qhca_eq_deliver(card, index);
    return QHCA_OK;
}

QhcaReason qhca_eq_destroy(QhcaCard *card, uint32_t index)
{
    QhcaReason reason = qhca_eq_check_exists(card, index);

    if (!reason) {
        qhca_ring_close(card, g_steal_pointer(&card->eqs[index].ring));
        qhca_held_discard(card, &card->eqs[index].held);
        card->eqs[index].ignored = 0;
    }
    return reason;
}

void qhca_eqs_reset(QhcaCard *card)
{
    for (unsigned i = 0; i < card->face->num_eqs; i++) {
        QhcaEq *eq = &card->eqs[i];

        while (eq->waiting.head) {
            qhca_event_cancel(card, eq->waiting.head->data);
        }
        qhca_ring_close(card, eq->ring);
        memset(eq, 0, sizeof(*eq));
    }
    card->eqs_behind = 0;
}
