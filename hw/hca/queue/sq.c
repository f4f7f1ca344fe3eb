/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Send queues, and the WQEs that the card holds until they complete. */
#include "queue/qp.h"

/* Below this much card memory, an idle QP keeps its cache at full size. */
#define ROOMY_BYTES (16 << 20)

static uint64_t price_of_slots(const QhcaSendQueue *sq, uint32_t count)
{
    return (uint64_t)count * (QHCA_PRICE_SEND_WQE + sq->work.ring->data_bytes);
}

QhcaReason qhca_sq_prepare(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;
    QhcaReason reason =
        qhca_memory_charge(card, qp->object.context, price_of_slots(sq, 1));

    if (!reason) {
        sq->capacity = 1;
        sq->slot_bytes = sizeof(QhcaSendWqe) + sq->work.ring->data_bytes;
        sq->slots = g_malloc0(sq->slot_bytes);
    }
    return reason;
}

bool qhca_sq_grow(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;
    QhcaSendQueue old = *sq;
    uint64_t more = price_of_slots(sq, sq->capacity);

    if (sq->capacity >= MIN(QHCA_SQ_MAX_HELD, sq->work.ring->entries) ||
        !qhca_memory_available(card, qp->object.context, more)) {
        return false;
    }
    qhca_memory_charge(card, qp->object.context, more);
    sq->capacity *= 2;
    sq->slots = g_malloc0_n(sq->capacity, sq->slot_bytes);
    for (uint32_t i = sq->completed; i != sq->work.fetched; i++) {
        memcpy(qhca_sq_wqe(sq, i), qhca_sq_wqe(&old, i), sq->slot_bytes);
    }
    g_free(old.slots);
    return true;
}

void qhca_sq_free(QhcaCard *card, QhcaQp *qp)
{
    /* A QP that was never prepared may have no ring. */
    if (qp->sq.capacity) {
        qhca_memory_refund(card, qp->object.context,
                           price_of_slots(&qp->sq, qp->sq.capacity));
    }
    g_free(qp->sq.slots);
}

void qhca_sq_rewind(QhcaSendQueue *sq)
{
    qhca_work_queue_rewind(&sq->work);
    sq->completed = sq->work.fetched;
    sq->doorbell_pending = false;
    sq->doorbells = 0;
    sq->doorbells_due = 0;
    sq->unsignaled = 0;
    sq->flush_pending = false;
}

/* A ring that cannot be read fails the QP. Any other error can be mended. */
static bool ring_ok(QhcaCard *card, QhcaQp *qp, QhcaReason reason)
{
    if (reason == QHCA_REASON_DMA_FAILED) {
        qhca_qp_fail(card, qp, QHCA_EVENT_QP_FATAL);
    }
    return !reason;
}

/*
 * A doorbell with nothing new usually means that the guest did not store its
 * index. But the card may have read an index whose doorbell was still on its
 * way, and that one is no fault: one doorbell, or many if writes are posted.
 */
static void match_doorbells(QhcaCard *card, QhcaQp *qp, uint32_t doorbells,
                            uint32_t new_wqes)
{
    QhcaSendQueue *sq = &qp->sq;
    uint32_t explained = sq->doorbells_due + new_wqes;
    uint32_t most_due = card->ops->posts_writes ? sq->work.ring->entries : 1;

    if (doorbells > explained) {
        qhca_refuse(
            card, QHCA_REASON_DOORBELL_NOTHING_NEW,
            "QP 0x%x: a send doorbell came, but the producer index in the ring's record is still %u",
            qp->object.number, sq->work.fetched + sq->work.posted);
    }
    sq->doorbells_due = MIN(explained - MIN(doorbells, explained), most_due);
}

static void answer_doorbell(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;
    uint32_t doorbells = sq->doorbells;
    uint32_t before = sq->work.posted;

    if (!sq->doorbell_pending) {
        return;
    }
    sq->doorbell_pending = false;
    sq->doorbells = 0;
    if (ring_ok(card, qp, card->face->read_producer(card, &sq->work))) {
        match_doorbells(card, qp, doorbells,
                        MAX(sq->work.posted, before) - before);
    }
}

static bool has_posted_wqe(QhcaCard *card, QhcaQp *qp)
{
    if (!qp->sq.work.posted && !qp->sq.flush_pending) {
        answer_doorbell(card, qp);
    }
    return qp->sq.work.posted;
}

void qhca_sq_mark_for_flush(QhcaCard *card, QhcaQp *qp)
{
    answer_doorbell(card, qp);
    qp->sq.flush_pending = qp->state == QHCA_QPS_SQE && qp->sq.work.posted;
}

/* NULL if the next WQE is not there. */
static QhcaSendWqe *fetch(QhcaCard *card, QhcaQp *qp, bool to_flush)
{
    QhcaSendWqe *wqe = qhca_sq_wqe(&qp->sq, qp->sq.work.fetched);
    QhcaReason reason;

    memset(wqe, 0, sizeof(*wqe));
    reason = to_flush ? card->face->fetch_send_to_flush(card, qp, wqe) :
                        card->face->fetch_send(card, qp, wqe);
    if (reason) {
        qhca_work_queue_forget_posted(&qp->sq.work);
    }
    return ring_ok(card, qp, reason) ? wqe : NULL;
}

static void shrink_if_idle(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;

    if (sq->capacity > 1 && !qhca_sq_held(sq) &&
        card->memory_used > ROOMY_BYTES) {
        qhca_memory_refund(card, qp->object.context,
                           price_of_slots(sq, sq->capacity - 1));
        sq->capacity = 1;
        sq->slots = g_realloc(sq->slots, sq->slot_bytes);
    }
}

bool qhca_sq_fetch(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;
    QhcaSendWqe *wqe;

    /* At most twice: a failed fetch is repeated only for a newer doorbell. */
    while (qhca_qp_is_sending(qp) && !sq->flush_pending &&
           has_posted_wqe(card, qp)) {
        if (qhca_sq_held(sq) == sq->capacity && !qhca_sq_grow(card, qp)) {
            return false;
        }
        wqe = fetch(card, qp, false);
        if (wqe) {
            qhca_wqe_accept(card, qp, wqe);
            sq->work.fetched++;
            card->counters[QHCA_COUNTER_WQES]++;
            return true;
        }
    }
    shrink_if_idle(card, qp);
    return false;
}

void qhca_sq_complete(QhcaCard *card, QhcaQp *qp)
{
    uint32_t index = qp->sq.completed++;
    const QhcaSendWqe *wqe = qhca_sq_wqe(&qp->sq, index);

    qp->sq.unsignaled++;
    if (wqe->status || qp->signal_all || (wqe->flags & QHCA_WQE_SIGNALED)) {
        QhcaCompletion cqe = {
            .wr_id = wqe->wr_id,
            .qpn = qp->object.number,
            .handle = qp->handle,
            .wqe_index = index,
            .length = wqe->length,
            .reason = wqe->reason,
            .opcode = wqe->opcode,
            .status = wqe->status,
            .of_driver = qhca_qp_is_drivers(qp),
        };

        qp->sq.unsignaled = 0;
        if (!qhca_cq_post(card, qp->send_cq, &cqe)) {
            qhca_qp_fail(card, qp, QHCA_EVENT_QP_FATAL);
        }
    }
}

/* Takes a WQE unchecked: a drain posts one that the QP could not even run. */
static bool fetch_for_flush(QhcaCard *card, QhcaQp *qp)
{
    while (has_posted_wqe(card, qp)) {
        if (fetch(card, qp, true)) {
            qp->sq.work.fetched++;
            return true;
        }
    }
    return false;
}

bool qhca_sq_flush_one(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendWqe *wqe;

    if (!qhca_sq_held(&qp->sq) && !fetch_for_flush(card, qp)) {
        return false;
    }
    wqe = qhca_sq_wqe(&qp->sq, qp->sq.completed);
    wqe->status = QHCA_WC_WR_FLUSH_ERR;
    wqe->reason =
        qhca_refuse_quietly(card, QHCA_REASON_WQE_FLUSHED, qp->object.number);
    qhca_sq_complete(card, qp);
    return true;
}
