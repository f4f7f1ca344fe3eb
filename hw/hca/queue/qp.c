/* SPDX-License-Identifier: GPL-2.0-or-later */
/* QP contexts: their life, their error states and the flush. */
#include "transport/scheduler.h"
#include "queue/connection.h"
#include "queue/mcast.h"
#include "transport/congestion.h"
#include "transport/transport.h"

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

const char *qhca_qp_type_name(unsigned type)
{
    static const char *const names[] = { "?",   "RC",      "UC",     "UD",
                                         "GSI", "XRC_INI", "XRC_TGT" };

    return type < G_N_ELEMENTS(names) ? names[type] : "?";
}

const char *qhca_qp_state_name(unsigned state)
{
    static const char *const names[] = { "RESET", "INIT", "RTR", "RTS",
                                         "SQD",   "SQE",  "ERR" };

    return state < G_N_ELEMENTS(names) ? names[state] : "?";
}

/* An SRQ can be resized, and an XRC target serves any. */
static size_t recv_sge_bytes(const QhcaQp *qp)
{
    return qhca_ring_exists(&qp->rq.ring) ? qhca_ring_stride(&qp->rq.ring) :
                                            QHCA_MAX_SGE * sizeof(QhcaSge);
}

QhcaReason qhca_qp_prepare(QhcaCard *card, QhcaQp *qp)
{
    QhcaReason reason = qhca_memory_charge(
        card, qp->object.context, QHCA_PRICE_RECV_WQE + recv_sge_bytes(qp));

    if (reason) {
        return reason;
    }
    qp->recv_wqe = g_malloc0(sizeof(QhcaRecvWqe) + recv_sge_bytes(qp));
    qp->events.object = qp->object.number;
    qhca_qp_reset(card, qp);
    return qhca_ring_exists(&qp->sq.work.ring) ? qhca_sq_prepare(card, qp) :
                                                 QHCA_OK;
}

static void stop_using(void *object)
{
    if (object) {
        ((QhcaObject *)object)->users--;
    }
}

void qhca_qp_release(QhcaCard *card, void *object)
{
    QhcaQp *qp = object;

    qhca_qp_reset(card, qp);
    qhca_groups_leave_all(card, qp);
    qhca_sq_free(card, qp);
    if (qp->recv_wqe) {
        qhca_memory_refund(card, qp->object.context,
                           QHCA_PRICE_RECV_WQE + recv_sge_bytes(qp));
        g_free(qp->recv_wqe);
    }
    qhca_pages_free(card, qp->object.context, &qp->sq.work.ring.pages);
    qhca_pages_free(card, qp->object.context, &qp->rq.ring.pages);
    stop_using(qp->pd);
    stop_using(qp->xrcd);
    stop_using(qp->send_cq);
    stop_using(qp->recv_cq);
    stop_using(qp->srq);
}

void qhca_ah_release(QhcaCard *card, void *object)
{
    stop_using(((QhcaAh *)object)->pd);
}

void qhca_qp_reset(QhcaCard *card, QhcaQp *qp)
{
    qhca_unschedule(card, qp);
    qhca_event_cancel(card, &qp->events);
    qhca_connection_release(card, qp);
    qhca_sq_rewind(&qp->sq);
    qhca_work_ring_rewind(&qp->rq);
    qhca_requester_reset(card, qp);
    qhca_congestion_reset(card, qp);
    memset(&qp->responder, 0, sizeof(qp->responder));
    memset(&qp->attr, 0, sizeof(qp->attr));
    memset(qp->page_faults, 0, sizeof(qp->page_faults));
    qp->state = QHCA_QPS_RESET;
    qp->notify_drained = false;
    qp->last_wqe_owed = false;
    qp->rq_doorbell_pending = false;
}

static void stop_requester(QhcaCard *card, QhcaQp *qp, enum qhca_qp_state state)
{
    qp->state = state;
    qp->notify_drained = false;
    qp->sq.doorbell_pending = qhca_ring_exists(&qp->sq.work.ring);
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
    if (qhca_ring_exists(&qp->rq.ring)) {
        /* Before the flush reads the producer, or a post could slip by. */
        qhca_ring_write_record(card, &qp->rq.ring, QHCA_RECORD_FIELD(flags),
                               QHCA_RECORD_NEEDS_DOORBELL);
        qp->rq_doorbell_pending = true;
    }
}

void qhca_qp_fail(QhcaCard *card, QhcaQp *qp, enum qhca_event_type event)
{
    if (qp->state != QHCA_QPS_ERR) {
        qhca_qp_enter_error(card, qp);
        qhca_event_raise(card, &qp->events, event);
    }
}

void qhca_qp_end_send_error(QhcaCard *card, QhcaQp *qp)
{
    /* That takes all that the card holds, and often the rest. */
    for (unsigned i = 0; i < QHCA_SQ_MAX_HELD && qhca_qp_flush_one(card, qp);
         i++) {
    }
    qhca_sq_mark_for_flush(card, qp);
    if (qp->state == QHCA_QPS_SQE) {
        qhca_requester_restart(qp);
        qhca_schedule_flush(card, qp);
    }
}

static bool flush_leftover(QhcaCard *card, QhcaQp *qp)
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
        return flush_leftover(card, qp);
    }
    if (qp->state != QHCA_QPS_ERR) {
        return qp->state == QHCA_QPS_SQE && qhca_sq_flush_one(card, qp);
    }
    if (qhca_sq_flush_one(card, qp) || qhca_rq_flush_one(card, qp)) {
        return true;
    }
    if (qp->last_wqe_owed) {
        qp->last_wqe_owed = false;
        qhca_event_raise(card, &qp->events, QHCA_EVENT_LAST_WQE_REACHED);
    }
    return false;
}

QhcaReason qhca_qp_page_fault(QhcaCard *card, QhcaQp *qp, QhcaSide side,
                              const QhcaPageFault *fault)
{
    const uint64_t page = UINT64_C(1) << QHCA_MIN_PAGE_SHIFT;
    uint64_t rest_of_page = page - fault->iova % page;
    QhcaPageFault *last = &qp->page_faults[side];
    bool failed =
        last->failed && last->key == fault->key && last->iova == fault->iova;

    if (failed && last->length <= rest_of_page) {
        last->failed = false;
        return qhca_refuse(
            card, QHCA_REASON_PAGE_FAULT_FAILED,
            "QP 0x%x: on-demand MR 0x%x has no %s page at 0x%" PRIx64,
            qp->object.number, fault->key,
            fault->write ? "writable" : "readable", fault->iova);
    }
    if (!last->waiting) {
        *last = *fault;
        last->waiting = true;
        /* The page that failed may be one further on, which is never needed. */
        if (failed) {
            last->length = MIN(last->length, rest_of_page);
        }
        card->counters[QHCA_COUNTER_PAGE_FAULTS]++;
        qhca_event_raise(card, &qp->events,
                         side == QHCA_REQUESTER ?
                             QHCA_EVENT_REQUESTER_PAGE_FAULT :
                             QHCA_EVENT_RESPONDER_PAGE_FAULT);
    }
    return qhca_refuse_quietly(card, QHCA_REASON_PAGE_NOT_PRESENT,
                               qp->object.number);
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
