/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues. */
#include "bus/entry.h"
#include "fault/match.h"
#include "fault/points.h"
#include "queue/cq.h"

#define NS_PER_US INT64_C(1000)

static void notify(QhcaCard *card, QhcaCq *cq)
{
    qhca_timer_stop(card, &cq->moderation.timer);
    cq->moderation.entries = 0;
    cq->armed = 0;
    cq->unreported = false;
    cq->unreported_solicited = false;
    qhca_event_raise(card, &cq->completion_events, QHCA_EVENT_COMPLETION);
}

static void period_ended(QhcaCard *card, QhcaTimer *timer)
{
    notify(card, QHCA_CONTAINER_OF(timer, QhcaCq, moderation.timer));
}

static bool event_waits(const QhcaCq *cq)
{
    return qhca_timer_running(&cq->moderation.timer);
}

/* An event is due, and covers @entries more entries than it did. */
static void notify_moderately(QhcaCard *card, QhcaCq *cq, uint32_t entries)
{
    QhcaModeration *moderation = &cq->moderation;

    moderation->entries += entries;
    if (!moderation->period_us ||
        (moderation->count && moderation->entries >= moderation->count)) {
        notify(card, cq);
    } else if (!event_waits(cq)) {
        qhca_timer_start_in(card, &moderation->timer,
                            moderation->period_us * NS_PER_US);
    }
}

void qhca_cq_moderate(QhcaCard *card, QhcaCq *cq, uint16_t count,
                      uint16_t period_us)
{
    cq->moderation.count = count;
    cq->moderation.period_us = period_us;
    if (event_waits(cq)) {
        notify(card, cq);
    }
}

void qhca_cq_prepare(QhcaCq *cq, unsigned eq)
{
    cq->completion_events.object = cq->object.number;
    cq->completion_events.eq = eq;
    cq->error_events.object = cq->object.number;
    cq->error_events.eq = QHCA_DEFAULT_EQ;
    cq->moderation.timer.expired = period_ended;
}

void qhca_cq_release(QhcaCard *card, QhcaCq *cq)
{
    qhca_held_discard(card, &cq->held);
    qhca_timer_stop(card, &cq->moderation.timer);
    qhca_event_cancel(card, &cq->completion_events);
    qhca_event_cancel(card, &cq->error_events);
    qhca_ring_close(card, cq->ring);
}

static void set_consumer(QhcaCard *card, QhcaCq *cq, uint32_t consumer)
{
    /* Overwriting has moved the card's index past the guest's. */
    if (cq->ignores_overrun && (int32_t)(consumer - cq->consumer) < 0) {
        return;
    }
    if (consumer - cq->consumer > cq->producer - cq->consumer) {
        qhca_refuse(card, QHCA_REASON_BAD_CONSUMER_INDEX,
                    "CQ 0x%x: consumer index %u is not from %u to %u",
                    cq->object.number, consumer, cq->consumer, cq->producer);
        return;
    }
    cq->consumer = consumer;
}

void qhca_cq_refresh(QhcaCard *card, QhcaCq *cq)
{
    uint32_t consumer;

    if (!card->face->read_consumer(card, cq, &consumer)) {
        set_consumer(card, cq, consumer);
    }
}

/* A doorbell can be late, so a CQE may have come since the guest looked. */
static bool missed_event(QhcaCard *card, QhcaCq *cq)
{
    if (!cq->unreported) {
        return false;
    }
    /* A record that is never written would look right once in each wrap. */
    if (!cq->untracked) {
        qhca_cq_refresh(card, cq);
    }
    if (cq->armed == QHCA_ARM_ANY) {
        return cq->producer != cq->consumer;
    }
    return cq->unreported_solicited &&
           cq->last_solicited - cq->consumer < cq->producer - cq->consumer;
}

void qhca_cq_arm(QhcaCard *card, QhcaCq *cq, uint8_t kind)
{
    cq->armed = MAX(cq->armed, kind);
    if (!event_waits(cq) && missed_event(card, cq)) {
        notify_moderately(card, cq, cq->producer - cq->consumer);
    }
}

void qhca_cq_arm_at(QhcaCard *card, QhcaCq *cq, uint8_t kind, uint32_t consumer)
{
    /* Threads may poll while one arms, so this index can be an old one. */
    if (consumer - cq->consumer <= cq->producer - cq->consumer) {
        cq->consumer = consumer;
        /* Not for a repeat: Linux arms a stopped queue's CQ without polling. */
        cq->unreported |= consumer != cq->last_arm_request;
        cq->last_arm_request = consumer;
    }
    qhca_cq_arm(card, cq, kind);
}

static bool is_full(const QhcaCq *cq)
{
    return cq->producer - cq->consumer >= cq->ring->entries;
}

static QhcaReason give_up_oldest(QhcaCard *card, QhcaCq *cq)
{
    qhca_refuse(
        card, QHCA_REASON_CQE_OVERWRITTEN,
        "CQ 0x%x: all its %u entries are unpolled, so the oldest is overwritten",
        cq->object.number, cq->ring->entries);
    return card->face->withdraw_completion(card, cq, cq->consumer++);
}

static QhcaReason write_entry(QhcaCard *card, QhcaCq *cq,
                              const QhcaEntry *entry)
{
    if (is_full(cq) && cq->untracked) {
        cq->consumer++;
    }
    if (is_full(cq)) {
        qhca_cq_refresh(card, cq);
    }
    if (is_full(cq) && cq->ignores_overrun && give_up_oldest(card, cq)) {
        return QHCA_REASON_DMA_FAILED;
    }
    if (is_full(cq) ||
        qhca_fault_cq_overrun(card, cq->object.number, entry->of_driver)) {
        return qhca_refuse(
            card, QHCA_REASON_CQ_OVERRUN,
            "CQ 0x%x: no room among its %u entries for a completion of QP 0x%x%s",
            cq->object.number, cq->ring->entries, entry->object,
            is_full(cq) ? "" : ", by an injected fault");
    }
    return qhca_entry_write(card, cq->ring, cq->producer, entry);
}

static void count_entry(QhcaCard *card, const QhcaCq *cq,
                        const QhcaCompletion *cqe)
{
    card->counters[QHCA_COUNTER_COMPLETIONS]++;
    if (cqe->status) {
        card->counters[cqe->flags & QHCA_CQE_RECEIVE ?
                           QHCA_COUNTER_RESP_CQE_ERROR :
                           QHCA_COUNTER_REQ_CQE_ERROR]++;
    }
    QHCA_TRACE(card, COMPLETION,
               "CQ 0x%x index %u: QP 0x%x wr_id 0x%" PRIx64
               " opcode 0x%x status %u length %u",
               cq->object.number, cq->producer, cqe->qpn, cqe->wr_id,
               cqe->opcode, cqe->status, cqe->length);
}

/* Returns false if the CQ is, or now goes, in error. */
static bool store(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry)
{
    if (cq->failed) {
        qhca_refuse_quietly(card, QHCA_REASON_CQ_FAILED, cq->object.number);
        return false;
    }
    if (write_entry(card, cq, entry)) {
        cq->failed = true;
        qhca_event_raise(card, &cq->error_events, QHCA_EVENT_CQ_ERROR);
        return false;
    }
    return true;
}

/* Moves on from the entry that was stored, and raises the event that is due. */
static void announce(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry)
{
    bool solicited = entry->solicited || entry->failed;

    cq->unreported = true;
    if (solicited) {
        cq->unreported_solicited = true;
        cq->last_solicited = cq->producer;
    }
    cq->producer++;
    if (cq->armed && entry->failed) {
        notify(card, cq);
    } else if (cq->armed == QHCA_ARM_ANY || (cq->armed && solicited) ||
               event_waits(cq)) {
        notify_moderately(card, cq, 1);
    }
}

bool qhca_cq_write(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry)
{
    if (!store(card, cq, entry)) {
        return false;
    }
    announce(card, cq, entry);
    return true;
}

bool qhca_cq_post(QhcaCard *card, QhcaCq *cq, const QhcaCompletion *cqe)
{
    QhcaEntry entry = {
        .object = cqe->qpn,
        .of_receive = cqe->flags & QHCA_CQE_RECEIVE,
        .of_driver = cqe->of_driver,
        .solicited = cqe->flags & QHCA_CQE_SOLICITED,
        .failed = cqe->status,
    };

    card->face->encode_completion(card, cqe, entry.bytes);
    if (!cq->failed &&
        (cq->held.head || qhca_fault_waits_at(card, QHCA_FAULT_AT_CQE_MADE))) {
        count_entry(card, cq, cqe);
        return qhca_cq_write_or_hold(card, cq, &entry);
    }
    if (!store(card, cq, &entry)) {
        return false;
    }
    count_entry(card, cq, cqe);
    announce(card, cq, &entry);
    return true;
}
