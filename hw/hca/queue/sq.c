/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Send queues, and the window of WQEs that the card holds parsed. */
#include "queue/qp.h"

#define NAME "SQ of QP"
/* Below this much card memory, an idle QP keeps its window. */
#define ROOMY_BYTES (16 << 20)

/* What a slot holds beside its QhcaSendWqe: SGEs, or inline bytes. */
static uint32_t data_bytes(const QhcaSendQueue *sq)
{
    return qhca_ring_stride(&sq->work.ring) - sizeof(struct qhca_send_wqe);
}

static uint64_t price_of_slots(const QhcaSendQueue *sq, uint32_t count)
{
    return (uint64_t)count * (QHCA_PRICE_SEND_WQE + data_bytes(sq));
}

QhcaReason qhca_sq_prepare(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;
    QhcaReason reason =
        qhca_memory_charge(card, qp->object.context, price_of_slots(sq, 1));

    if (!reason) {
        sq->capacity = 1;
        sq->slot_bytes = sizeof(QhcaSendWqe) + data_bytes(sq);
        sq->slots = g_malloc0(sq->slot_bytes);
    }
    return reason;
}

bool qhca_sq_grow(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;
    QhcaSendQueue old = *sq;
    uint64_t more = price_of_slots(sq, sq->capacity);

    if (sq->capacity >=
            MIN(QHCA_SQ_MAX_HELD, qhca_ring_entries(&sq->work.ring)) ||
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
    /* The ring of a QP that was never prepared may be nonsense. */
    if (qp->sq.capacity) {
        qhca_memory_refund(card, qp->object.context,
                           price_of_slots(&qp->sq, qp->sq.capacity));
    }
    g_free(qp->sq.slots);
}

void qhca_sq_rewind(QhcaSendQueue *sq)
{
    qhca_work_ring_rewind(&sq->work);
    sq->completed = sq->work.fetched;
    sq->doorbell_pending = false;
    sq->doorbells = 0;
    sq->doorbells_due = 0;
    sq->flush_pending = false;
}

/* A bad index or stamp only waits for the next ring; lost memory is final. */
static bool ring_ok(QhcaCard *card, QhcaQp *qp, QhcaReason reason)
{
    if (reason == QHCA_REASON_DMA_FAILED) {
        qhca_qp_fail(card, qp, QHCA_EVENT_QP_FATAL);
    }
    return !reason;
}

/*
 * A doorbell with nothing new usually means that the owner did not store its
 * index. But the card may have read an index whose doorbell was still on its
 * way, and that one is no fault: one doorbell, or many if writes are posted.
 */
static void match_doorbells(QhcaCard *card, QhcaQp *qp, uint32_t doorbells,
                            uint32_t new_wqes)
{
    QhcaSendQueue *sq = &qp->sq;
    uint32_t explained = sq->doorbells_due + new_wqes;
    uint32_t most_due =
        card->ops->posts_writes ? qhca_ring_entries(&sq->work.ring) : 1;

    if (doorbells > explained) {
        qhca_refuse(
            card, QHCA_REASON_DOORBELL_NOTHING_NEW,
            "QP 0x%x: a send doorbell came, but the producer index in the ring's record is still %u",
            qp->object.number, sq->work.producer);
    }
    sq->doorbells_due = MIN(explained - MIN(doorbells, explained), most_due);
}

static void answer_ring(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;
    uint32_t doorbells = sq->doorbells;
    uint32_t pending = qhca_work_ring_pending(&sq->work);

    if (!sq->doorbell_pending) {
        return;
    }
    sq->doorbell_pending = false;
    sq->doorbells = 0;
    if (ring_ok(
            card, qp,
            qhca_work_ring_refresh(card, &sq->work, NAME, qp->object.number))) {
        match_doorbells(card, qp, doorbells,
                        MAX(qhca_work_ring_pending(&sq->work), pending) -
                            pending);
    }
}

static bool has_posted_wqe(QhcaCard *card, QhcaQp *qp)
{
    if (!qhca_work_ring_pending(&qp->sq.work) && !qp->sq.flush_pending) {
        answer_ring(card, qp);
    }
    return qhca_work_ring_pending(&qp->sq.work);
}

void qhca_sq_mark_for_flush(QhcaCard *card, QhcaQp *qp)
{
    answer_ring(card, qp);
    qp->sq.flush_pending =
        qp->state == QHCA_QPS_SQE && qhca_work_ring_pending(&qp->sq.work);
}

static bool read_header(QhcaCard *card, QhcaQp *qp,
                        struct qhca_send_wqe *header)
{
    return ring_ok(card, qp,
                   qhca_work_ring_read_header(card, &qp->sq.work, NAME,
                                              qp->object.number, header,
                                              sizeof(*header)));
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
    struct qhca_send_wqe header;

    /* Twice at most: after a bad stamp, a ring that came since counts. */
    while (qhca_qp_is_sending(qp) && !sq->flush_pending &&
           has_posted_wqe(card, qp)) {
        if (qhca_sq_held(sq) == sq->capacity && !qhca_sq_grow(card, qp)) {
            return false;
        }
        if (read_header(card, qp, &header)) {
            qhca_send_wqe_parse(card, qp, &header,
                                qhca_sq_wqe(sq, sq->work.fetched));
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

    if (wqe->status || qp->signal_all || (wqe->flags & QHCA_WQE_SIGNALED)) {
        struct qhca_cqe cqe = {
            .wr_id = GUINT64_TO_LE(wqe->wr_id),
            .qpn = GUINT32_TO_LE(qp->object.number),
            .handle = GUINT32_TO_LE(qp->handle),
            .wqe_index = GUINT32_TO_LE(index),
            .byte_length = GUINT32_TO_LE(wqe->length),
            .reason = GUINT16_TO_LE(wqe->reason),
            .opcode = wqe->opcode,
            .status = wqe->status,
        };

        if (!qhca_cq_post(card, qp->send_cq, &cqe)) {
            qhca_qp_fail(card, qp, QHCA_EVENT_QP_FATAL);
        }
    }
}

/* Takes a WQE unparsed: a drain posts one that the QP could not even run. */
static bool fetch_for_flush(QhcaCard *card, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;
    struct qhca_send_wqe header;

    while (has_posted_wqe(card, qp)) {
        if (read_header(card, qp, &header)) {
            QhcaSendWqe *wqe = qhca_sq_wqe(sq, sq->work.fetched++);

            memset(wqe, 0, sizeof(*wqe));
            wqe->wr_id = GUINT64_FROM_LE(header.ctrl.wr_id);
            if (qhca_wqe_kind(header.ctrl.opcode)->traits) {
                wqe->opcode = header.ctrl.opcode;
            }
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
