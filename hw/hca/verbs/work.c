/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What sets a QP's work going: doorbells, and the answers to page faults. */
#include "transport/scheduler.h"
#include "transport/transport.h"
#include "verbs/qp.h"

static bool has_ring(QhcaCard *card, const QhcaQp *qp, const QhcaRing *ring,
                     const char *name)
{
    if (!ring) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_NO_SUCH_QUEUE,
                    "QP 0x%x of type %s has no %s queue of its own to ring",
                    qp->object.number, qhca_qp_type_name(qp->type), name);
        return false;
    }
    return true;
}

static uint64_t deliveries(const QhcaCard *card)
{
    return card->counters[QHCA_COUNTER_COMPLETIONS] +
           card->counters[QHCA_COUNTER_RX_WRITE_REQUESTS];
}

QhcaActivity qhca_activity(const QhcaCard *card)
{
    QhcaActivity activity = card->activity;
    const QhcaQp *qp = qhca_table_find(card, QHCA_OBJECT_QP, activity.qpn);

    activity.deliveries = deliveries(card);
    if (qp && qhca_qp_is_sending(qp)) {
        const QhcaSendQueue *sq = &qp->sq;
        uint32_t unfetched = sq->doorbells + sq->work.posted;

        activity.has_backlog =
            unfetched || qp->requester.cursor != sq->work.fetched;
        activity.outstanding = unfetched + qhca_sq_held(sq) + sq->unsignaled;
    }
    return activity;
}

void qhca_qp_send_doorbell(QhcaCard *card, QhcaQp *qp)
{
    if (!has_ring(card, qp, qp->sq.work.ring, "send")) {
        return;
    }
    if (qp->state < QHCA_QPS_RTS) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_WRONG_STATE,
                    "QP 0x%x: a send was posted in state %s, before RTS",
                    qp->object.number, qhca_qp_state_name(qp->state));
        return;
    }
    card->activity = (QhcaActivity){
        .deliveries_at_doorbell = deliveries(card),
        .qpn = qp->object.number,
        .was_busy = qhca_sq_held(&qp->sq),
    };
    qp->sq.doorbell_pending = true;
    qp->sq.doorbells++;
    if (qhca_qp_is_sending(qp)) {
        qhca_schedule_turn(card, qp);
    } else {
        qhca_schedule_flush(card, qp);
    }
    /*
     * An idle QP wants latency, so it runs in the guest's own exit. A busy one
     * wants rate: its doorbells merge, and the guest goes on posting meanwhile.
     * The interface's turns come only from qhca_run().
     */
    if (!qhca_sq_held(&qp->sq) && !card->batching &&
        !qhca_qp_serves_interface(qp)) {
        qhca_scheduler_run(card, QHCA_INLINE_STEPS);
    }
    /* The guest is blocked in this write, so no doorbell is on its way. */
    if (!qp->sq.doorbell_pending && !card->ops->posts_writes) {
        qp->sq.doorbells_due = 0;
    }
}

void qhca_qp_flush_receives_soon(QhcaCard *card, QhcaQp *qp)
{
    qp->rq_doorbell_pending = true;
    qhca_schedule_flush(card, qp);
}

void qhca_qp_receive_doorbell(QhcaCard *card, QhcaQp *qp)
{
    if (has_ring(card, qp, qp->rq.ring, "receive") &&
        qp->state == QHCA_QPS_ERR) {
        qhca_qp_flush_receives_soon(card, qp);
        qhca_scheduler_run(card, QHCA_INLINE_STEPS);
    }
}

void qhca_qp_resume(QhcaCard *card, QhcaQp *qp, QhcaSide side, bool failed)
{
    if (!qp->page_faults[side].waiting) {
        return;
    }
    qp->page_faults[side].waiting = false;
    qp->page_faults[side].failed = failed;
    if (side == QHCA_RESPONDER) {
        qhca_responder_resume(card, qp);
    } else {
        qhca_requester_resume(card, qp);
    }
    qhca_schedule_turn(card, qp);
}
