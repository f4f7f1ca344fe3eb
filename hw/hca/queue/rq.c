/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Receive queues: a QP's own, and shared ones. */
#include "fault/points.h"
#include "queue/qp.h"

void qhca_srq_release(QhcaCard *card, QhcaSrq *srq)
{
    if (srq->cq) {
        qhca_cq_settle(card, srq->cq);
    }
    qhca_event_cancel(card, &srq->events);
    qhca_ring_close(card, srq->work.ring);
    qhca_stop_using(srq->pd);
    qhca_stop_using(srq->xrcd);
    qhca_stop_using(srq->cq);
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
    if (card->face->read_producer(card, &srq->work) == QHCA_REASON_DMA_FAILED) {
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

/* Takes the next WQE of a queue that has one posted. */
static QhcaReason fetch(QhcaCard *card, QhcaQp *qp, QhcaWorkQueue *work)
{
    QhcaRecvWqe *wqe = qp->recv_wqe;
    QhcaReason reason;

    *wqe = (QhcaRecvWqe){ .index = work->fetched };
    reason = card->face->fetch_receive(card, work, wqe);
    if (reason) {
        qhca_work_queue_forget_posted(work);
        return reason;
    }
    QHCA_TRACE(card, WQE,
               "%s 0x%x index %u: RECV wr_id 0x%" PRIx64
               " SGEs %u length %" PRIu64,
               qhca_work_queue_name(work), qhca_work_queue_number(work),
               wqe->index, wqe->wr_id, wqe->num_sge, wqe->length);
    work->fetched++;
    card->counters[QHCA_COUNTER_WQES]++;
    qp->responder.has_wqe = true;
    return QHCA_OK;
}

/* Receives need no doorbell: the card looks when it wants one. */
static QhcaReason look_and_fetch(QhcaCard *card, QhcaQp *qp,
                                 QhcaWorkQueue *work)
{
    QhcaReason reason = QHCA_OK;

    if (!work->posted) {
        reason = card->face->read_producer(card, work);
    }
    if (!reason && work->posted) {
        reason = fetch(card, qp, work);
    }
    return reason;
}

static void check_limit(QhcaCard *card, QhcaSrq *srq)
{
    if (srq->work.posted < srq->limit) {
        qhca_srq_refresh(card, srq);
    }
    if (srq->work.posted < srq->limit) {
        srq->limit = 0;
        qhca_event_raise(card, &srq->events, QHCA_EVENT_SRQ_LIMIT);
    }
}

static QhcaReason take_shared(QhcaCard *card, QhcaQp *qp, QhcaSrq *srq)
{
    QhcaReason reason = QHCA_OK;

    if (!srq->failed) {
        reason = look_and_fetch(card, qp, &srq->work);
    }
    if (qp->responder.has_wqe) {
        reason = card->face->report_fetched(card, &srq->work);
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

/* Finding no receive is not an error here; @why_none gives words for it. */
static QhcaReason take(QhcaCard *card, QhcaQp *qp, const char **why_none)
{
    QhcaSrq *srq = qhca_qp_srq(card, qp);
    bool injected = !qp->responder.has_wqe && !qhca_qp_serves_interface(qp) &&
                    qhca_fault_rnr(card, qp->object.number);
    QhcaReason reason = QHCA_OK;

    if (!qp->responder.has_wqe && !injected) {
        reason = srq ? take_shared(card, qp, srq) :
                       look_and_fetch(card, qp, &qp->rq);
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
        qhca_qp_tally(qp, QHCA_TALLY_OUT_OF_BUFFER);
        return qhca_refuse(card, QHCA_REASON_OUT_OF_BUFFER,
                           "QP 0x%x: a message came, but %s %s 0x%x",
                           qp->object.number, why_none, srq ? "SRQ" : "QP",
                           srq ? srq->object.number : qp->object.number);
    }
    return QHCA_OK;
}

bool qhca_rq_complete(QhcaCard *card, QhcaQp *qp, QhcaCompletion *cqe)
{
    const QhcaSrq *srq = qhca_qp_srq(card, qp);
    bool xrc = qp->type == QHCA_QP_XRC_TARGET;

    qp->responder.has_wqe = false;
    if (xrc && !srq) {
        return true; /* the receive went with its SRQ */
    }
    cqe->wr_id = qp->recv_wqe->wr_id;
    cqe->wqe_index = qp->recv_wqe->index;
    cqe->qpn = qp->object.number;
    cqe->handle = xrc ? srq->handle : qp->handle;
    cqe->flags |= QHCA_CQE_RECEIVE;
    cqe->of_driver = qhca_qp_is_drivers(qp);
    if (srq) {
        cqe->flags |= QHCA_CQE_FROM_SRQ;
        cqe->srqn = srq->object.number;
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
    QhcaCompletion cqe = {
        .opcode = QHCA_CQE_RECV,
        .status = status,
        .reason = reason,
    };

    qhca_rq_complete(card, qp, &cqe);
}

bool qhca_rq_flush_one(QhcaCard *card, QhcaQp *qp)
{
    while (!qp->responder.has_wqe) {
        if (qp->rq.posted) {
            fetch(card, qp, &qp->rq);
        } else if (qp->rq_doorbell_pending) {
            qp->rq_doorbell_pending = false;
            card->face->read_producer(card, &qp->rq);
        } else {
            return false;
        }
    }
    qhca_rq_complete_in_error(
        card, qp, QHCA_WC_WR_FLUSH_ERR,
        qhca_refuse_quietly(card, QHCA_REASON_WQE_FLUSHED, qp->object.number));
    return true;
}
