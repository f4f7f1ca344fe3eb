/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completing the WQEs of a QP in SQE or ERR, without running them. */
#include "transport/internal.h"

void qhca_qp_end_send_error(QhcaCard *card, QhcaQp *qp)
{
    /* Enough for every held WQE. What is posted beyond is flushed in turns. */
    for (unsigned i = 0; i < QHCA_SQ_MAX_HELD && qhca_qp_flush_one(card, qp);
         i++) {
    }
    qhca_sq_mark_for_flush(card, qp);
    if (qp->state == QHCA_QPS_SQE) {
        qhca_requester_restart(qp);
        qhca_schedule_flush(card, qp);
    }
}

static bool flush_after_send_error(QhcaCard *card, QhcaQp *qp)
{
    bool flushed = qhca_sq_flush_one(card, qp);

    qhca_requester_restart(qp);
    if (!flushed) {
        qp->sq.flush_pending = false;
        qhca_requester_check_drained(card, qp);
        qhca_schedule_turn(card, qp);
    }
    return flushed;
}

bool qhca_qp_flush_one(QhcaCard *card, QhcaQp *qp)
{
    if (qp->sq.flush_pending) {
        return flush_after_send_error(card, qp);
    }
    if (qp->state != QHCA_QPS_ERR) {
        return qp->state == QHCA_QPS_SQE && qhca_sq_flush_one(card, qp);
    }
    if (qhca_sq_flush_one(card, qp) ||
        (!qp->raw.keeps_receives && qhca_rq_flush_one(card, qp))) {
        return true;
    }
    if (qp->last_wqe_owed) {
        qp->last_wqe_owed = false;
        /* The event says that the QP's last completion is there. */
        qhca_cq_settle_qp(card, qp->recv_cq, qp->object.number);
        qhca_event_raise(card, &qp->events, QHCA_EVENT_LAST_WQE_REACHED);
    }
    return false;
}
