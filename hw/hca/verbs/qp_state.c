/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transitions of a QP, and its attributes. */
#include "memory/mpt.h"
#include "queue/connection.h"
#include "transport/scheduler.h"
#include "transport/transport.h"
#include "verbs/qp.h"
#include "verbs/slice.h"

#define ATTR(name) QHCA_QP_ATTR_##name
#define PEER_ATTRS (ATTR(AV) | ATTR(PATH_MTU) | ATTR(DEST_QPN) | ATTR(RQ_PSN))
#define REQUESTER_ATTRS \
    (ATTR(RETRY_COUNT) | ATTR(RNR_RETRY) | ATTR(MAX_RD_ATOMIC))
#define RESPONDER_ATTRS (ATTR(MAX_DEST_RD_ATOMIC) | ATTR(MIN_RNR_TIMER))
#define RIGHTS_ATTRS (ATTR(ACCESS) | ATTR(QKEY))
#define LIVE_ATTRS (RIGHTS_ATTRS | ATTR(MIN_RNR_TIMER))

#define NUM_STATES (QHCA_QPS_ERR + 1)
#define MAX_TIMER_CODE 31
#define MAX_RETRIES 7
#define QP_RIGHTS (QHCA_ACCESS_LOCAL_WRITE | QHCA_ACCESS_REMOTE)

typedef struct Transition {
    bool valid;
    uint32_t required;
    uint32_t optional;
} Transition;

/* By old state and new. Beside these, any state may go to RESET or ERR. */
static const Transition transitions[NUM_STATES][NUM_STATES] = {
    [QHCA_QPS_RESET][QHCA_QPS_INIT] = { true, RIGHTS_ATTRS, 0 },
    [QHCA_QPS_INIT][QHCA_QPS_INIT] = { true, 0, RIGHTS_ATTRS },
    [QHCA_QPS_INIT][QHCA_QPS_RTR] = { true, PEER_ATTRS | RESPONDER_ATTRS,
                                      RIGHTS_ATTRS },
    [QHCA_QPS_RTR][QHCA_QPS_RTS] = { true,
                                     ATTR(SQ_PSN) | ATTR(TIMEOUT) |
                                         REQUESTER_ATTRS,
                                     LIVE_ATTRS },
    [QHCA_QPS_RTS][QHCA_QPS_RTS] = { true, 0, LIVE_ATTRS },
    [QHCA_QPS_RTS][QHCA_QPS_SQD] = { true, 0, ATTR(NOTIFY_DRAINED) },
    [QHCA_QPS_SQD][QHCA_QPS_RTS] = { true, 0, LIVE_ATTRS },
    [QHCA_QPS_SQD][QHCA_QPS_SQD] = { true, 0,
                                     RIGHTS_ATTRS | ATTR(AV) | ATTR(TIMEOUT) |
                                         REQUESTER_ATTRS | RESPONDER_ATTRS },
    [QHCA_QPS_SQE][QHCA_QPS_RTS] = { true, 0, RIGHTS_ATTRS },
};

static uint32_t attrs_of_type(unsigned type)
{
    uint32_t common = ATTR(SQ_PSN) | ATTR(NOTIFY_DRAINED);
    uint32_t connected = common | ATTR(ACCESS) | PEER_ATTRS;
    uint32_t reliable = connected | ATTR(TIMEOUT);

    switch (type) {
    case QHCA_QP_RC:
        return reliable | REQUESTER_ATTRS | RESPONDER_ATTRS;
    case QHCA_QP_XRC_INITIATOR:
        return reliable | REQUESTER_ATTRS;
    case QHCA_QP_XRC_TARGET:
        return reliable | RESPONDER_ATTRS;
    case QHCA_QP_UC:
        return connected;
    case QHCA_QP_KEYS:
        return common;
    case QHCA_QP_RAW_PACKET:
        return ATTR(NOTIFY_DRAINED);
    default:
        return common | ATTR(QKEY);
    }
}

uint32_t qhca_qp_attrs_for(const QhcaQp *qp, enum qhca_qp_state state,
                           uint32_t offered)
{
    const Transition *transition = &transitions[qp->state][state];

    return ATTR(STATE) |
           ((transition->required | (transition->optional & offered)) &
            attrs_of_type(qp->type));
}

static QhcaReason check_transition(QhcaCard *card, const QhcaQp *qp,
                                   unsigned state, uint32_t mask)
{
    Transition transition = { true, 0, 0 };
    uint32_t known = attrs_of_type(qp->type);
    uint32_t missing;
    uint32_t extra;

    if (state >= NUM_STATES) {
        return QHCA_BAD_PARAMETER(card,
                                  "there is no QP state %u: the last is %u",
                                  state, QHCA_QPS_ERR);
    }
    if (state != QHCA_QPS_RESET && state != QHCA_QPS_ERR) {
        transition = transitions[qp->state][state];
    }
    if (!transition.valid) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_TRANSITION,
                           "QP 0x%x cannot go from %s to %s", qp->object.number,
                           qhca_qp_state_name(qp->state),
                           qhca_qp_state_name(state));
    }
    missing = transition.required & known & ~mask;
    extra = mask & ~ATTR(STATE) &
            ~((transition.required | transition.optional) & known);
    if (missing || extra) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_TRANSITION,
            "QP 0x%x of type %s, from %s to %s: %s%s%s%s%s", qp->object.number,
            qhca_qp_type_name(qp->type), qhca_qp_state_name(qp->state),
            qhca_qp_state_name(state), missing ? "it needs " : "",
            missing ? qhca_qp_attr_text(missing).text : "",
            missing && extra ? "; " : "", extra ? "it does not take " : "",
            extra ? qhca_qp_attr_text(extra).text : "");
    }
    if (qp->state == QHCA_QPS_SQD && state == QHCA_QPS_SQD &&
        qhca_requester_is_busy(qp)) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_TRANSITION,
            "QP 0x%x is still draining, so it cannot go from SQD to SQD",
            qp->object.number);
    }
    return QHCA_OK;
}

static void merge_attrs(QhcaQpAttr *attr, const QhcaQpAttr *given,
                        uint32_t mask)
{
#define MERGE(name, field) \
    attr->field = mask & ATTR(name) ? given->field : attr->field
    MERGE(ACCESS, access);
    MERGE(QKEY, qkey);
    MERGE(DEST_QPN, dest_qpn);
    MERGE(PATH_MTU, path_mtu);
    MERGE(TIMEOUT, timeout);
    MERGE(RETRY_COUNT, retry_count);
    MERGE(RNR_RETRY, rnr_retry);
    MERGE(MIN_RNR_TIMER, min_rnr_timer);
    MERGE(MAX_RD_ATOMIC, max_rd_atomic);
    MERGE(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
#undef MERGE
}

QhcaReason qhca_qp_check_attrs(QhcaCard *card, const QhcaQpAttr *attr,
                               bool has_mtu)
{
    const struct {
        const char *name;
        uint32_t value;
        uint32_t limit;
    } numbers[] = {
        { "dest_qpn", attr->dest_qpn, QHCA_NUMBER_MASK },
        { "timeout", attr->timeout, MAX_TIMER_CODE },
        { "retry_count", attr->retry_count, MAX_RETRIES },
        { "rnr_retry", attr->rnr_retry, MAX_RETRIES },
        { "min_rnr_timer", attr->min_rnr_timer, MAX_TIMER_CODE },
        { "max_rd_atomic", attr->max_rd_atomic, card->config.max_rd_atomic },
        { "max_dest_rd_atomic", attr->max_dest_rd_atomic,
          card->config.max_rd_atomic },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (numbers[i].value > numbers[i].limit) {
            return QHCA_BAD_PARAMETER(card, "%s is %u, and at most %u",
                                      numbers[i].name, numbers[i].value,
                                      numbers[i].limit);
        }
    }
    if (has_mtu && (!qhca_is_power_of_2(attr->path_mtu) ||
                    attr->path_mtu < QHCA_MIN_PATH_MTU ||
                    attr->path_mtu > QHCA_MAX_PATH_MTU)) {
        return QHCA_BAD_PARAMETER(
            card,
            "there is no path MTU of %u: it is a power of two from %u to %u",
            attr->path_mtu, QHCA_MIN_PATH_MTU, QHCA_MAX_PATH_MTU);
    }
    if (attr->access & ~QP_RIGHTS) {
        return QHCA_BAD_PARAMETER(
            card, "a QP cannot have the rights %s",
            qhca_access_text(attr->access & ~QP_RIGHTS).text);
    }
    return QHCA_OK;
}

/* The last step that can fail. */
static QhcaReason connect_to_peer(QhcaCard *card, QhcaQp *qp, const QhcaAv *av,
                                  QhcaQpAttr *attr)
{
    QhcaReason reason;

    if (qhca_gid_is_group(av->dgid) || attr->dest_qpn == QHCA_MULTICAST_QPN) {
        return QHCA_BAD_PARAMETER(
            card,
            "QP 0x%x cannot connect to a multicast group, which its %s names",
            qp->object.number,
            qhca_gid_is_group(av->dgid) ? "destination GID" : "dest_qpn");
    }
    reason = qhca_path_bind(card, av, &attr->path);
    if (reason) {
        return reason;
    }
    return qhca_connection_claim(card, qp, &attr->path, attr->dest_qpn);
}

static QhcaReason join_pd(QhcaCard *card, QhcaQp *qp, uint32_t number)
{
    QhcaReason reason = QHCA_OK;
    QhcaPd *pd = qhca_table_use(card, QHCA_OBJECT_PD, number,
                                qp->object.context, &reason);

    if (pd) {
        qhca_stop_using(qp->pd);
        qp->pd = pd;
    }
    return reason;
}

static void enter_rts(QhcaCard *card, QhcaQp *qp, uint32_t psn)
{
    if (qp->state == QHCA_QPS_SQE) {
        qhca_qp_end_send_error(card, qp);
        if (qp->state == QHCA_QPS_ERR) {
            return;
        }
    } else if (qp->state == QHCA_QPS_RTR) {
        qhca_requester_set_psn(qp, psn);
    }
    qp->state = QHCA_QPS_RTS;
    qp->notify_drained = false;
    qhca_schedule_turn(card, qp);
}

static void enter_state(QhcaCard *card, QhcaQp *qp, unsigned state,
                        uint32_t mask, const QhcaQpValues *values)
{
    switch (state) {
    case QHCA_QPS_RESET:
        qhca_send_last_ack(card, qp);
        qhca_qp_reset(card, qp);
        break;
    case QHCA_QPS_INIT:
        qp->state = state;
        break;
    case QHCA_QPS_RTR:
        qp->state = state;
        qhca_responder_set_psn(qp, qhca_qp_is_datagram(qp) ?
                                       0 :
                                       values->rq_psn & QHCA_NUMBER_MASK);
        break;
    case QHCA_QPS_RTS:
        enter_rts(card, qp, values->sq_psn & QHCA_NUMBER_MASK);
        break;
    case QHCA_QPS_SQD:
        if (qp->state == QHCA_QPS_RTS) {
            qp->state = state;
            qp->notify_drained = mask & ATTR(NOTIFY_DRAINED);
            qhca_requester_check_drained(card, qp);
        }
        break;
    default:
        qhca_send_last_ack(card, qp);
        qp->responder.failing = false;
        qhca_qp_enter_error(card, qp);
        qhca_slice_run_queues(card);
        break;
    }
}

QhcaReason qhca_qp_modify(QhcaCard *card, QhcaQp *qp, uint32_t mask,
                          const QhcaQpValues *values)
{
    unsigned state = mask & ATTR(STATE) ? values->state : qp->state;
    QhcaQpAttr attr = qp->attr;
    QhcaReason reason;

    merge_attrs(&attr, &values->attr, mask);
    reason = check_transition(card, qp, state, mask);
    if (!reason) {
        reason = qhca_qp_check_attrs(card, &attr, mask & ATTR(PATH_MTU));
    }
    if (!reason && mask & ATTR(AV)) {
        reason = connect_to_peer(card, qp, &values->av, &attr);
    }
    if (!reason && qp->type == QHCA_QP_KEYS && qp->state == QHCA_QPS_RESET &&
        state == QHCA_QPS_INIT) {
        reason = join_pd(card, qp, values->pd);
    }
    if (!reason) {
        qp->attr = attr;
        enter_state(card, qp, state, mask, values);
    }
    return reason;
}

QhcaQpValues qhca_qp_query(const QhcaCard *card, const QhcaQp *qp)
{
    QhcaQpValues values = {
        .attr = qp->attr,
        .rq_psn = qp->responder.expected_psn & QHCA_NUMBER_MASK,
        .sq_psn = qp->requester.next_psn & QHCA_NUMBER_MASK,
        .state = qp->state,
        .sq_draining = qhca_requester_is_draining(qp),
    };

    if (qhca_qp_is_datagram(qp)) {
        values.attr.path_mtu = qhca_port_active_mtu(card);
    } else if (qp->attr.path.source.serial) {
        values.av = qhca_path_describe(&qp->attr.path);
    }
    return values;
}
