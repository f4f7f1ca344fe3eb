/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A QP's transport service, and how it enters its error states. */
#include "queue/connection.h"
#include "queue/tasks.h"

QhcaService qhca_qp_service(const QhcaQp *qp)
{
    switch (qp->type) {
    case QHCA_QP_RC:
        return QHCA_SERVICE_RC;
    case QHCA_QP_UC:
        return QHCA_SERVICE_UC;
    case QHCA_QP_UD:
    case QHCA_QP_GSI:
        return QHCA_SERVICE_UD;
    default:
        return QHCA_SERVICE_XRC;
    }
}

static void stop_requester(QhcaCard *card, QhcaQp *qp, enum qhca_qp_state state)
{
    qp->state = state;
    qp->notify_drained = false;
    qp->sq.doorbell_pending = qp->sq.work.ring != NULL;
    qp->sq.flush_pending = false;
    qhca_timer_stop(card, &qp->requester.timer);
    qhca_schedule_flush(card, qp);
}

void qhca_qp_enter_send_error(QhcaCard *card, QhcaQp *qp)
{
    if (qhca_qp_is_reliable(qp)) {
        qhca_qp_enter_error(card, qp);
    } else if (qp->state != QHCA_QPS_ERR) {
        stop_requester(card, qp, QHCA_QPS_SQE);
    }
}

void qhca_qp_enter_error(QhcaCard *card, QhcaQp *qp)
{
    if (qp->state == QHCA_QPS_ERR) {
        return;
    }
    stop_requester(card, qp, QHCA_QPS_ERR);
    qhca_connection_release(card, qp);
    qp->last_wqe_owed = qp->srq != NULL;
    if (qp->rq.ring && !qp->raw.keeps_receives) {
        /* Before the flush reads the producer, or a post could slip by. */
        card->face->watch_receives(card, qp);
        qp->rq_doorbell_pending = true;
    }
}

void qhca_qp_fail(QhcaCard *card, QhcaQp *qp, enum qhca_event_type event)
{
    bool reports = qp->state != QHCA_QPS_ERR && !qp->raw.fails_silently;

    qhca_qp_enter_error(card, qp);
    if (reports) {
        qhca_event_raise(card, &qp->events, event);
    }
}
