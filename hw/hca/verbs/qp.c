/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of a QP: how it is made, reset and released. */
#include "verbs/qp.h"

#include "queue/connection.h"
#include "queue/mcast.h"
#include "queue/tasks.h"
#include "transport/congestion.h"
#include "transport/transport.h"
#include "verbs/object.h"

static uint64_t features_of(const QhcaCard *card, const QhcaQpInit *init)
{
    switch (init->type) {
    case QHCA_QP_RAW_PACKET:
        return qhca_is_interface_qp(card, init->type,
                                    init->flags & QHCA_QUEUE_PRIVILEGED) ?
                   0 :
                   QHCA_FEATURE_RAW_PACKET;
    case QHCA_QP_UC:
        return QHCA_FEATURE_UC;
    case QHCA_QP_XRC_INITIATOR:
    case QHCA_QP_XRC_TARGET:
        return QHCA_FEATURE_XRC;
    default:
        return 0;
    }
}

/* NULL if @init has no part that a QP of this type lacks. */
static const char *stray_part(const QhcaQpInit *init, uint32_t type)
{
    bool sends = init->pd || init->send_cq || init->sq;
    bool receives = init->recv_cq || init->srq || init->rq;
    bool target = type == QHCA_QP_XRC_TARGET;

    if (target && sends) {
        return "a PD, a send CQ or a send queue";
    }
    if ((target || qhca_qp_type_only_sends(type)) && receives) {
        return "a receive CQ, a receive queue or an SRQ";
    }
    if (!target && init->xrcd) {
        return "an XRC domain";
    }
    if (type == QHCA_QP_RAW_PACKET && init->srq) {
        return "an SRQ";
    }
    if (type != QHCA_QP_RAW_PACKET && init->flags & QHCA_QUEUE_STRIP_VLAN) {
        return "the flag STRIP_VLAN";
    }
    return init->srq && init->rq ? "both an SRQ and a receive queue" : NULL;
}

static QhcaReason check_creation(QhcaCard *card, const QhcaQpInit *init)
{
    uint32_t type = init->type;
    QhcaReason reason;

    if (!qhca_qp_type_exists(card, type)) {
        return QHCA_BAD_PARAMETER(card, "there is no QP of type %u", type);
    }
    reason = qhca_require_features(card, features_of(card, init));
    if (reason) {
        return reason;
    }
    if (stray_part(init, type)) {
        return QHCA_BAD_PARAMETER(card, "a QP of type %s cannot have %s",
                                  qhca_qp_type_name(type),
                                  stray_part(init, type));
    }
    if (type == QHCA_QP_GSI && !(init->flags & QHCA_QUEUE_PRIVILEGED)) {
        return QHCA_BAD_PARAMETER(card, "QP 1 must be privileged");
    }
    if (type == QHCA_QP_GSI &&
        qhca_table_find(card, QHCA_OBJECT_QP, QHCA_GSI_QPN)) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "QP 1 already exists");
    }
    return qhca_check_flags(card, init->flags,
                            QHCA_QUEUE_PRIVILEGED | QHCA_QUEUE_SIGNAL_ALL |
                                QHCA_QUEUE_STRIP_VLAN);
}

static QhcaReason add_send_side(QhcaCard *card, QhcaQp *qp,
                                const QhcaQpInit *init)
{
    QhcaContext *context = qp->object.context;
    QhcaReason reason = QHCA_OK;

    qp->send_cq =
        qhca_table_use(card, QHCA_OBJECT_CQ, init->send_cq, context, &reason);
    if (!qp->send_cq) {
        return reason;
    }
    qp->sq.work.ring =
        qhca_ring_open(card, QHCA_RING_SQ, &qp->object, init->sq, &reason);
    return reason;
}

static QhcaReason add_receive_side(QhcaCard *card, QhcaQp *qp,
                                   const QhcaQpInit *init)
{
    QhcaContext *context = qp->object.context;
    QhcaReason reason = QHCA_OK;

    qp->recv_cq =
        qhca_table_use(card, QHCA_OBJECT_CQ, init->recv_cq, context, &reason);
    if (!qp->recv_cq) {
        return reason;
    }
    if (!init->srq) {
        qp->rq.ring =
            qhca_ring_open(card, QHCA_RING_RQ, &qp->object, init->rq, &reason);
        return reason;
    }
    qp->srq =
        qhca_table_use(card, QHCA_OBJECT_SRQ, init->srq, context, &reason);
    if (qp->srq && qp->srq->xrcd) {
        return QHCA_BAD_PARAMETER(card, "SRQ 0x%x serves only its XRC domain",
                                  qp->srq->object.number);
    }
    return reason;
}

static QhcaReason add_raw_sides(QhcaCard *card, QhcaQp *qp,
                                const QhcaQpInit *init)
{
    bool sends = init->send_cq || init->sq;
    QhcaReason reason = sends ? add_send_side(card, qp, init) : QHCA_OK;

    if (!reason && (init->recv_cq || init->rq || !sends)) {
        reason = add_receive_side(card, qp, init);
    }
    return reason;
}

static QhcaReason add_parts(QhcaCard *card, QhcaQp *qp, const QhcaQpInit *init)
{
    /* Linux names no PD for the queue that only drops frames. */
    bool lacks_pd =
        qp->type == QHCA_QP_KEYS ||
        (qhca_is_interface_qp(card, qp->type, qp->privileged) && !init->pd);
    QhcaReason reason = QHCA_OK;

    if (qp->type == QHCA_QP_XRC_TARGET) {
        qp->xrcd =
            qhca_table_use(card, QHCA_OBJECT_XRCD, init->xrcd, NULL, &reason);
        return reason;
    }
    if (!lacks_pd) {
        qp->pd = qhca_table_use(card, QHCA_OBJECT_PD, init->pd,
                                qp->object.context, &reason);
    }
    if (reason) {
        return reason;
    }
    if (qhca_qp_is_raw(qp)) {
        return add_raw_sides(card, qp, init);
    }
    reason = add_send_side(card, qp, init);
    if (reason || qhca_qp_type_only_sends(qp->type)) {
        return reason;
    }
    return add_receive_side(card, qp, init);
}

static QhcaReason fill(QhcaCard *card, QhcaQp *qp, const QhcaQpInit *init)
{
    QhcaReason reason;

    qp->type = init->type;
    qp->privileged = init->flags & QHCA_QUEUE_PRIVILEGED;
    qp->signal_all = init->flags & QHCA_QUEUE_SIGNAL_ALL;
    qp->raw.strips_vlan = init->flags & QHCA_QUEUE_STRIP_VLAN;
    qp->skips_own_multicast = init->skips_own_multicast;
    qp->handle = init->handle;
    reason = add_parts(card, qp, init);
    return reason ? reason : qhca_qp_prepare(card, qp);
}

/* Gives the QP's context, unless there can be no such QP. */
static QhcaContext *admit(QhcaCard *card, const QhcaQpInit *init,
                          QhcaReason *reason)
{
    *reason = check_creation(card, init);
    return *reason ? NULL :
                     qhca_table_get(card, QHCA_OBJECT_CONTEXT, init->context,
                                    NULL, reason);
}

QhcaQp *qhca_qp_create(QhcaCard *card, const QhcaQpInit *init,
                       QhcaReason *reason)
{
    uint32_t number =
        init->type == QHCA_QP_GSI ? QHCA_GSI_QPN : QHCA_ANY_NUMBER;
    QhcaContext *context = admit(card, init, reason);
    QhcaQp *qp = context ? qhca_object_new(card, QHCA_OBJECT_QP, context,
                                           number, sizeof(*qp), 0, reason) :
                           NULL;

    if (!qp) {
        return NULL;
    }
    *reason = fill(card, qp, init);
    return qhca_object_keep_unless(card, QHCA_OBJECT_QP, qp, *reason);
}

QhcaReason qhca_qp_adopt(QhcaCard *card, QhcaQp *qp, QhcaContext *context)
{
    QhcaReason reason = qhca_memory_charge(card, context, QHCA_PRICE_QP);

    if (!reason) {
        qp->object.context = context;
        context->object.users++;
    }
    return reason;
}

QhcaReason qhca_qp_open(QhcaCard *card, QhcaQp *qp, const QhcaQpInit *init)
{
    QhcaReason reason;
    QhcaContext *context = admit(card, init, &reason);

    if (context) {
        reason = qhca_qp_adopt(card, qp, context);
    }
    return reason ? reason : fill(card, qp, init);
}

void qhca_qp_close(QhcaCard *card, QhcaQp *qp)
{
    if (qp->object.context) {
        qhca_qp_release(card, qp);
        qhca_memory_refund(card, qp->object.context, QHCA_PRICE_QP);
        qhca_stop_using(qp->object.context);
    }
}

static uint64_t price_of_receive(const QhcaCard *card, const QhcaQp *qp)
{
    return QHCA_PRICE_RECV_WQE + qhca_qp_receive_room(card, qp) +
           (qp->rq.ring ? QHCA_PRICE_RQ : 0);
}

QhcaReason qhca_qp_prepare(QhcaCard *card, QhcaQp *qp)
{
    QhcaReason reason = qhca_memory_charge(card, qp->object.context,
                                           price_of_receive(card, qp));

    if (reason) {
        return reason;
    }
    qp->recv_wqe =
        g_malloc0(sizeof(QhcaRecvWqe) + qhca_qp_receive_room(card, qp));
    qp->raw.serves_interface =
        qhca_is_interface_qp(card, qp->type, qp->privileged);
    qp->raw.domain = qp->object.context->object.number;
    qp->events.object = qp->object.number;
    qp->events.eq = QHCA_DEFAULT_EQ;
    qp->events.page_faults = qp->page_faults;
    qp->paging_events = qp->events;
    qp->paging_events.eq = card->face->paging_eq;
    qhca_qp_reset(card, qp);
    return qp->sq.work.ring ? qhca_sq_prepare(card, qp) : QHCA_OK;
}

void qhca_qp_release(QhcaCard *card, QhcaQp *qp)
{
    qhca_qp_reset(card, qp);
    qhca_groups_leave_all(card, qp);
    qhca_sq_free(card, qp);
    if (qp->recv_wqe) {
        qhca_memory_refund(card, qp->object.context,
                           price_of_receive(card, qp));
        g_free(qp->recv_wqe);
    }
    qhca_ring_close(card, qp->sq.work.ring);
    qhca_ring_close(card, qp->rq.ring);
    qhca_stop_using(qp->pd);
    qhca_stop_using(qp->xrcd);
    qhca_stop_using(qp->send_cq);
    qhca_stop_using(qp->recv_cq);
    qhca_stop_using(qp->srq);
    qhca_stop_using(qp->counter_set);
}

void qhca_qp_count_into(QhcaQp *qp, QhcaCounterSet *set)
{
    qhca_stop_using(qp->counter_set);
    qp->counter_set = set;
    qhca_start_using(set);
}

void qhca_qp_reset(QhcaCard *card, QhcaQp *qp)
{
    qhca_unschedule(card, qp);
    qhca_cq_settle_qp(card, qp->send_cq, qp->object.number);
    qhca_cq_settle_qp(card, qp->recv_cq, qp->object.number);
    qhca_event_cancel(card, &qp->events);
    qhca_event_cancel(card, &qp->paging_events);
    qhca_connection_release(card, qp);
    qhca_sq_rewind(&qp->sq);
    qhca_work_queue_rewind(&qp->rq);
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
