/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event queues and interrupts. */
#include "fault/points.h"
#include "queue/qp.h"

#define BATCH_EVENTS 256

void qhca_interrupt(QhcaCard *card, unsigned vector)
{
    if (!qhca_fault_lose_interrupt(card, vector)) {
        card->counters[QHCA_COUNTER_INTERRUPTS]++;
        card->ops->interrupt(card->host, vector);
    }
}

static void describe_fault(struct qhca_event *event, QhcaEventSource *source,
                           QhcaSide side)
{
    const QhcaPageFault *fault =
        &QHCA_CONTAINER_OF(source, QhcaQp, events)->page_faults[side];

    event->fault_key = GUINT32_TO_LE(fault->key);
    event->fault_flags = GUINT32_TO_LE(fault->write ? QHCA_FAULT_WRITE : 0);
    event->fault_iova = GUINT64_TO_LE(fault->iova);
    event->fault_length = GUINT64_TO_LE(fault->length);
}

static QhcaReason write_event(QhcaCard *card, QhcaEq *eq,
                              QhcaEventSource *source)
{
    struct qhca_event event = {
        .type = g_bit_nth_lsf(source->pending, -1),
        .port = QHCA_PORT_NUMBER,
        .object = GUINT32_TO_LE(source->object),
    };

    if (event.type == QHCA_EVENT_REQUESTER_PAGE_FAULT) {
        describe_fault(&event, source, QHCA_REQUESTER);
    } else if (event.type == QHCA_EVENT_RESPONDER_PAGE_FAULT) {
        describe_fault(&event, source, QHCA_RESPONDER);
    }
    source->pending &= source->pending - 1;
    if (!source->pending) {
        qhca_unlink(&eq->waiting, &source->link);
    }
    QHCA_TRACE(card, EVENT, "EQ %u index %u: type %u object 0x%x", source->eq,
               eq->producer, event.type, source->object);
    return qhca_ring_publish(card, &eq->ring, eq->producer++, &event);
}

void qhca_eq_deliver(QhcaCard *card, unsigned index)
{
    QhcaEq *eq = &card->eqs[index];
    unsigned written = 0;

    card->eqs_behind &= ~(1U << index);
    if (!qhca_is_running(card) || !qhca_ring_exists(&eq->ring)) {
        return;
    }
    while (eq->waiting.head &&
           eq->producer - eq->consumer < qhca_ring_entries(&eq->ring)) {
        if (written++ == BATCH_EVENTS) {
            card->eqs_behind |= 1U << index;
            break;
        }
        if (write_event(card, eq, eq->waiting.head->data)) {
            qhca_fail_after_dma(card, "an event queue cannot be written");
            return;
        }
    }
    if (eq->armed && eq->producer != eq->consumer) {
        eq->armed = false;
        qhca_interrupt(card, index);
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
    source->pending |= 1U << type;
    qhca_enqueue(&card->eqs[source->eq].waiting, &source->link, source);
    /* Or else each event of a busy run would write a whole batch. */
    if (!(card->eqs_behind >> source->eq & 1)) {
        qhca_eq_deliver(card, source->eq);
    }
}

void qhca_event_cancel(QhcaCard *card, QhcaEventSource *source)
{
    source->pending = 0;
    qhca_unlink(&card->eqs[source->eq].waiting, &source->link);
}

void qhca_eq_set_consumer(QhcaCard *card, unsigned index, uint32_t consumer)
{
    QhcaEq *eq = &card->eqs[index];

    if (!qhca_ring_exists(&eq->ring)) {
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
    eq->armed = true;
    qhca_eq_deliver(card, index);
}
