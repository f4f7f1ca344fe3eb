/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Receive queues: a QP's own, and shared ones. */
#include "fault/points.h"
#include "queue/qp.h"

#define RQ_NAME "RQ of QP"

void qhca_srq_release(QhcaCard *card, void *object)
{
    QhcaSrq *srq = object;

    qhca_event_cancel(card, &srq->events);
    qhca_pages_free(card, srq->object.context, &srq->work.ring.pages);
    srq->pd->object.users--;
    if (srq->xrcd) {
        srq->xrcd->object.users--;
    }
    if (srq->cq) {
        srq->cq->object.users--;
    }
}

static void fail_srq(QhcaCard *card, QhcaSrq *srq)
{
    if (!srq->failed) {
        srq->failed = true;
        qhca_event_raise(card, &srq->events, QHCA_EVENT_SRQ_ERROR);
    }
}

void qhca_srq_refresh(QhcaCard *card, QhcaSrq *srq)
{
    if (qhca_work_ring_refresh(card, &srq->work, "SRQ", srq->object.number) ==
        QHCA_REASON_DMA_FAILED) {
        fail_srq(card, srq);
    }
}

/* An XRC target finds its SRQ anew each time: that may have been destroyed. */
QhcaSrq *qhca_qp_srq(const QhcaCard *card, const QhcaQp *qp)
{
    QhcaSrq *srq;

    if (qp->type != QHCA_QP_XRC_TARGET) {
        return qp->srq;
    }
    srq = qhca_table_find(card, QHCA_OBJECT_SRQ, qp->responder.xrc_srqn);
    return srq && srq->xrcd == qp->xrcd ? srq : NULL;
}

/* Takes the next WQE of a ring that has one pending. */
static QhcaReason fetch(QhcaCard *card, QhcaQp *qp, QhcaWorkRing *work,
                        const char *name, uint32_t number)
{
    QhcaRecvWqe *wqe = qp->recv_wqe;
    struct qhca_recv_wqe header;
    uint32_t room = qhca_ring_stride(&work->ring) - sizeof(header);
    QhcaReason reason = qhca_work_ring_read_header(card, work, name, number,
                                                   &header, sizeof(header));

    if (reason) {
        return reason;
    }
    memset(wqe, 0, sizeof(*wqe));
    wqe->wr_id = GUINT64_FROM_LE(header.wr_id);
    wqe->index = work->fetched;
    if (!QHCA_IS_ZERO(header.reserved)) {
        wqe->reason = qhca_refuse(card, QHCA_REASON_WQE_MALFORMED,
                                  "%s 0x%x: WQE %u has reserved bits set", name,
                                  number, wqe->index);
    } else {
        wqe->reason =
            qhca_sges_check(card, work, name, number, header.num_sge, room);
    }
    if (!wqe->reason) {
        wqe->reason = qhca_sges_read(card, work, sizeof(header), wqe->sges,
                                     header.num_sge, &wqe->length);
        wqe->num_sge = wqe->reason ? 0 : header.num_sge;
    }
    QHCA_TRACE(card, WQE,
               "%s 0x%x index %u: RECV wr_id 0x%" PRIx64
               " SGEs %u length %" PRIu64,
               name, number, wqe->index, wqe->wr_id, wqe->num_sge, wqe->length);
    work->fetched++;
    card->counters[QHCA_COUNTER_WQES]++;
    qp->responder.has_wqe = true;
    return QHCA_OK;
}

/* Receives need no doorbell: the card looks when it wants one. */
static QhcaReason look_and_fetch(QhcaCard *card, QhcaQp *qp, QhcaWorkRing *work,
                                 const char *name, uint32_t number)
{
    QhcaReason reason = QHCA_OK;

    if (!qhca_work_ring_pending(work)) {
        reason = qhca_work_ring_refresh(card, work, name, number);
    }
    if (!reason && qhca_work_ring_pending(work)) {
        reason = fetch(card, qp, work, name, number);
    }
    return reason;
}

static void check_limit(QhcaCard *card, QhcaSrq *srq)
{
    if (qhca_work_ring_pending(&srq->work) < srq->limit) {
        qhca_srq_refresh(card, srq);
    }
    if (qhca_work_ring_pending(&srq->work) < srq->limit) {
        srq->limit = 0;
        qhca_event_raise(card, &srq->events, QHCA_EVENT_SRQ_LIMIT);
    }
}

static QhcaReason take_shared(QhcaCard *card, QhcaQp *qp, QhcaSrq *srq)
{
    QhcaReason reason = QHCA_OK;

    if (!srq->failed) {
        reason =
            look_and_fetch(card, qp, &srq->work, "SRQ", srq->object.number);
    }
    if (qp->responder.has_wqe) {
        reason = qhca_ring_write_record(card, &srq->work.ring,
                                        QHCA_RECORD_FIELD(fetched),
                                        srq->work.fetched);
        check_limit(card, srq);
    }
    if (reason == QHCA_REASON_DMA_FAILED) {
        fail_srq(card, srq);
    }
    if (srq->failed) {
        return qhca_refuse(
            card, QHCA_REASON_SRQ_FAILED,
            "QP 0x%x: SRQ 0x%x is in error, since DMA to its ring failed",
            qp->object.number, srq->object.number);
    }
    return reason;
}

/* Finding no receive is no error here; @why_none then says why, in part. */
static QhcaReason take(QhcaCard *card, QhcaQp *qp, const char **why_none)
{
    QhcaSrq *srq = qhca_qp_srq(card, qp);
    bool injected =
        !qp->responder.has_wqe && qhca_fault_rnr(card, qp->object.number);
    QhcaReason reason = QHCA_OK;

    if (!qp->responder.has_wqe && !injected) {
        reason =
            srq ? take_shared(card, qp, srq) :
                  look_and_fetch(card, qp, &qp->rq, RQ_NAME, qp->object.number);
    }
    if (reason == QHCA_REASON_DMA_FAILED || reason == QHCA_REASON_SRQ_FAILED) {
        qhca_qp_fail(card, qp, QHCA_EVENT_QP_FATAL);
        return reason;
    }
    *why_none = injected ? "an injected fault hides the receives of" :
                reason   ? "a wrong index or stamp hides the receives of" :
                           "no receive is posted to";
    return QHCA_OK;
}

bool qhca_rq_take_if_posted(QhcaCard *card, QhcaQp *qp)
{
    const char *why_none;

    return !take(card, qp, &why_none) && qp->responder.has_wqe;
}

QhcaReason qhca_rq_take(QhcaCard *card, QhcaQp *qp)
{
    const QhcaSrq *srq = qhca_qp_srq(card, qp);
    const char *why_none = NULL;
    QhcaReason reason = take(card, qp, &why_none);

    if (reason) {
        return reason;
    }
    if (!qp->responder.has_wqe) {
        return qhca_refuse(card, QHCA_REASON_OUT_OF_BUFFER,
                           "QP 0x%x: a message came, but %s %s 0x%x",
                           qp->object.number, why_none, srq ? "SRQ" : "QP",
                           srq ? srq->object.number : qp->object.number);
    }
    return QHCA_OK;
}

bool qhca_rq_complete(QhcaCard *card, QhcaQp *qp, struct qhca_cqe *cqe)
{
    const QhcaSrq *srq = qhca_qp_srq(card, qp);
    bool xrc = qp->type == QHCA_QP_XRC_TARGET;

    qp->responder.has_wqe = false;
    if (xrc && !srq) {
        return true; /* the receive went with its SRQ */
    }
    cqe->wr_id = GUINT64_TO_LE(qp->recv_wqe->wr_id);
    cqe->wqe_index = GUINT32_TO_LE(qp->recv_wqe->index);
    cqe->qpn = GUINT32_TO_LE(qp->object.number);
    cqe->handle = GUINT32_TO_LE(xrc ? srq->handle : qp->handle);
    cqe->flags |= QHCA_CQE_RECEIVE;
    if (srq) {
        cqe->flags |= QHCA_CQE_FROM_SRQ;
        cqe->srqn = GUINT32_TO_LE(srq->object.number);
    }
    if (!qhca_cq_post(card, xrc ? srq->cq : qp->recv_cq, cqe)) {
        qhca_qp_fail(card, qp, QHCA_EVENT_QP_FATAL);
        return false;
    }
    return true;
}

void qhca_rq_complete_in_error(QhcaCard *card, QhcaQp *qp,
                               enum qhca_cqe_status status, QhcaReason reason)
{
    struct qhca_cqe cqe = {
        .opcode = QHCA_CQE_RECV,
        .status = status,
        .reason = GUINT16_TO_LE(reason),
    };

    qhca_rq_complete(card, qp, &cqe);
}

bool qhca_rq_flush_one(QhcaCard *card, QhcaQp *qp)
{
    while (!qp->responder.has_wqe) {
        if (qhca_work_ring_pending(&qp->rq)) {
            fetch(card, qp, &qp->rq, RQ_NAME, qp->object.number);
        } else if (qp->rq_doorbell_pending) {
            qp->rq_doorbell_pending = false;
            qhca_work_ring_refresh(card, &qp->rq, RQ_NAME, qp->object.number);
        } else {
            return false;
        }
    }
    qhca_rq_complete_in_error(
        card, qp, QHCA_WC_WR_FLUSH_ERR,
        qhca_refuse_quietly(card, QHCA_REASON_WQE_FLUSHED, qp->object.number));
    return true;
}
