/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues. */
#include "queue/cq.h"
#include "fault_points.h"

void qhca_cq_release(QhcaCard *card, void *object)
{
    QhcaCq *cq = object;

    qhca_event_cancel(card, &cq->completion_events);
    qhca_event_cancel(card, &cq->error_events);
    qhca_pages_free(card, cq->object.owner, &cq->ring.pages);
}

void qhca_cq_refresh(QhcaCard *card, QhcaCq *cq)
{
    uint32_t consumer;

    if (qhca_ring_read_record(card, &cq->ring, QHCA_RECORD_FIELD(consumer),
                              &consumer)) {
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

static void notify(QhcaCard *card, QhcaCq *cq)
{
    cq->armed = 0;
    cq->unreported = false;
    cq->unreported_solicited = false;
    qhca_event_raise(card, &cq->completion_events, QHCA_EVENT_COMPLETION);
}

/* A doorbell can be late, so a CQE may have come since the owner looked. */
static bool missed_event(QhcaCard *card, QhcaCq *cq)
{
    if (!cq->unreported) {
        return false;
    }
    qhca_cq_refresh(card, cq);
    if (cq->armed == QHCA_ARM_ANY) {
        return cq->producer != cq->consumer;
    }
    return cq->unreported_solicited &&
           cq->last_solicited - cq->consumer < cq->producer - cq->consumer;
}

void qhca_cq_arm(QhcaCard *card, QhcaCq *cq)
{
    uint32_t word;
    uint8_t kind;

    if (qhca_ring_read_record(card, &cq->ring, QHCA_RECORD_FIELD(arm), &word) ||
        word == cq->arm_word) {
        return;
    }
    kind = word & QHCA_ARM_KIND_MASK;
    if (kind != QHCA_ARM_ANY && kind != QHCA_ARM_SOLICITED) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_BAD_ACCESS,
                    "CQ 0x%x: arm word 0x%x has no valid kind",
                    cq->object.number, word);
        return;
    }
    cq->arm_word = word;
    cq->armed = MAX(cq->armed, kind);
    if (missed_event(card, cq)) {
        notify(card, cq);
    }
}

static bool is_full(const QhcaCq *cq)
{
    return cq->producer - cq->consumer >= qhca_ring_entries(&cq->ring);
}

static QhcaReason write_entry(QhcaCard *card, QhcaCq *cq, struct qhca_cqe *cqe)
{
    if (is_full(cq)) {
        qhca_cq_refresh(card, cq);
    }
    if (is_full(cq) || qhca_fault_cq_overrun(card, cq->object.number)) {
        return qhca_refuse(
            card, QHCA_REASON_CQ_OVERRUN,
            "CQ 0x%x: no room among its %u entries for a completion of QP 0x%x",
            cq->object.number, qhca_ring_entries(&cq->ring),
            GUINT32_FROM_LE(cqe->qpn));
    }
    cqe->timestamp_ns = GUINT64_TO_LE(qhca_now_ns(card));
    return qhca_ring_publish(card, &cq->ring, cq->producer, cqe);
}

static void count_entry(QhcaCard *card, const QhcaCq *cq,
                        const struct qhca_cqe *cqe)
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
               cq->object.number, cq->producer, GUINT32_FROM_LE(cqe->qpn),
               GUINT64_FROM_LE(cqe->wr_id), cqe->opcode, cqe->status,
               GUINT32_FROM_LE(cqe->byte_length));
}

bool qhca_cq_post(QhcaCard *card, QhcaCq *cq, struct qhca_cqe *cqe)
{
    bool solicited = cqe->status || (cqe->flags & QHCA_CQE_SOLICITED);

    if (cq->failed) {
        qhca_refuse_quietly(card, QHCA_REASON_CQ_FAILED, cq->object.number);
        return false;
    }
    if (write_entry(card, cq, cqe)) {
        cq->failed = true;
        qhca_event_raise(card, &cq->error_events, QHCA_EVENT_CQ_ERROR);
        return false;
    }
    count_entry(card, cq, cqe);
    cq->unreported = true;
    if (solicited) {
        cq->unreported_solicited = true;
        cq->last_solicited = cq->producer;
    }
    cq->producer++;
    if (cq->armed == QHCA_ARM_ANY || (cq->armed && solicited)) {
        notify(card, cq);
    }
    return true;
}
