/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for queue pairs, except their changes of state. */
#include "face/native/command.h"
#include "port/gid.h"
#include "transport/scheduler.h"
#include "queue/mcast.h"
#include "port/secy.h"
#include "transport/transport.h"
#include "port/port.h"

QhcaRingLimits qhca_sq_limits(const QhcaCard *card)
{
    return (QhcaRingLimits){ card->config.max_wrs, QHCA_MIN_SQ_LOG_STRIDE,
                             QHCA_MAX_SQ_LOG_STRIDE };
}

uint64_t qhca_qp_type_features(unsigned type)
{
    switch (type) {
    case QHCA_QP_UC:
        return QHCA_FEATURE_UC;
    case QHCA_QP_XRC_INITIATOR:
    case QHCA_QP_XRC_TARGET:
        return QHCA_FEATURE_XRC;
    default:
        return 0;
    }
}

/* NULL if the command has no part that a QP of this type lacks. */
static const char *stray_part(const struct qhca_cmd_create_qp *cmd,
                              uint32_t type)
{
    bool sends = cmd->pd || cmd->send_cq || !QHCA_IS_ZERO(cmd->sq);
    bool receives = cmd->recv_cq || cmd->srq || !QHCA_IS_ZERO(cmd->rq);
    bool target = type == QHCA_QP_XRC_TARGET;

    if (target && sends) {
        return "a PD, a send CQ or a send queue";
    }
    if ((target || type == QHCA_QP_XRC_INITIATOR) && receives) {
        return "a receive CQ, a receive queue or an SRQ";
    }
    if (!target && cmd->xrcd) {
        return "an XRC domain";
    }
    return cmd->srq && !QHCA_IS_ZERO(cmd->rq) ?
               "both an SRQ and a receive queue" :
               NULL;
}

static QhcaReason check_creation(QhcaCard *card,
                                 const struct qhca_cmd_create_qp *cmd)
{
    uint32_t type = GUINT32_FROM_LE(cmd->type);
    uint32_t flags = GUINT32_FROM_LE(cmd->flags);
    QhcaReason reason;

    if (type < QHCA_QP_RC || type > QHCA_QP_XRC_TARGET) {
        return QHCA_BAD_PARAMETER(card,
                                  "there is no QP of type %u: the last is %u",
                                  type, QHCA_QP_XRC_TARGET);
    }
    reason = qhca_require_features(card, qhca_qp_type_features(type));
    if (reason) {
        return reason;
    }
    if (stray_part(cmd, type)) {
        return QHCA_BAD_PARAMETER(card, "a QP of type %s cannot have %s",
                                  qhca_qp_type_name(type),
                                  stray_part(cmd, type));
    }
    if (type == QHCA_QP_GSI && !(flags & QHCA_QUEUE_PRIVILEGED)) {
        return QHCA_BAD_PARAMETER(card, "QP 1 must be privileged");
    }
    if (type == QHCA_QP_GSI &&
        qhca_table_find(card, QHCA_OBJECT_QP, QHCA_GSI_QPN)) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "QP 1 already exists");
    }
    return qhca_check_flags(card, flags,
                            QHCA_QUEUE_PRIVILEGED | QHCA_QUEUE_SIGNAL_ALL);
}

static QhcaReason add_send_side(QhcaCard *card, QhcaQp *qp,
                                const struct qhca_cmd_create_qp *cmd)
{
    QhcaRingLimits limits = qhca_sq_limits(card);
    QhcaContext *uar = qp->object.context;
    QhcaReason reason = QHCA_OK;

    qp->pd = qhca_command_use(card, QHCA_OBJECT_PD, GUINT32_FROM_LE(cmd->pd),
                              uar, &reason);
    if (!qp->pd) {
        return reason;
    }
    qp->send_cq = qhca_command_use(card, QHCA_OBJECT_CQ,
                                   GUINT32_FROM_LE(cmd->send_cq), uar, &reason);
    if (!qp->send_cq) {
        return reason;
    }
    return qhca_ring_load(card, uar, &cmd->sq, &limits, &qp->sq.work.ring);
}

static QhcaReason add_receive_side(QhcaCard *card, QhcaQp *qp,
                                   const struct qhca_cmd_create_qp *cmd)
{
    QhcaRingLimits limits = qhca_rq_limits(card);
    QhcaContext *uar = qp->object.context;
    QhcaReason reason = QHCA_OK;

    qp->recv_cq = qhca_command_use(card, QHCA_OBJECT_CQ,
                                   GUINT32_FROM_LE(cmd->recv_cq), uar, &reason);
    if (!qp->recv_cq) {
        return reason;
    }
    if (!cmd->srq) {
        return qhca_ring_load(card, uar, &cmd->rq, &limits, &qp->rq.ring);
    }
    qp->srq = qhca_command_use(card, QHCA_OBJECT_SRQ, GUINT32_FROM_LE(cmd->srq),
                               uar, &reason);
    if (qp->srq && qp->srq->xrcd) {
        return QHCA_BAD_PARAMETER(card, "SRQ 0x%x serves only its XRC domain",
                                  qp->srq->object.number);
    }
    return reason;
}

static QhcaReason add_parts(QhcaCard *card, QhcaQp *qp,
                            const struct qhca_cmd_create_qp *cmd)
{
    QhcaReason reason = QHCA_OK;

    if (qp->type == QHCA_QP_XRC_TARGET) {
        qp->xrcd = qhca_command_use(card, QHCA_OBJECT_XRCD,
                                    GUINT32_FROM_LE(cmd->xrcd), NULL, &reason);
        return reason;
    }
    reason = add_send_side(card, qp, cmd);
    if (reason || qp->type == QHCA_QP_XRC_INITIATOR) {
        return reason;
    }
    return add_receive_side(card, qp, cmd);
}

static QhcaReason create_qp(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_qp *cmd = input;
    uint32_t type = GUINT32_FROM_LE(cmd->type);
    uint32_t flags = GUINT32_FROM_LE(cmd->flags);
    uint32_t number = type == QHCA_QP_GSI ? QHCA_GSI_QPN : QHCA_ANY_NUMBER;
    QhcaReason reason = check_creation(card, cmd);
    QhcaContext *uar;
    QhcaQp *qp;

    if (reason) {
        return reason;
    }
    uar = qhca_table_get(card, QHCA_OBJECT_CONTEXT, GUINT32_FROM_LE(cmd->uar), NULL,
                         &reason);
    qp = uar ? qhca_object_new(card, QHCA_OBJECT_QP, uar, number, sizeof(*qp),
                               &reason) :
               NULL;
    if (!qp) {
        return reason;
    }
    qp->type = type;
    qp->privileged = flags & QHCA_QUEUE_PRIVILEGED;
    qp->signal_all = flags & QHCA_QUEUE_SIGNAL_ALL;
    qp->handle = GUINT32_FROM_LE(cmd->handle);
    qp->events.object = qp->object.number;
    qp->events.eq = QHCA_ASYNC_EQ;
    reason = add_parts(card, qp, cmd);
    if (!reason) {
        reason = qhca_qp_prepare(card, qp);
    }
    return qhca_command_created(card, QHCA_OBJECT_QP, qp, reason, output);
}

static QhcaReason query_qp(QhcaCard *card, const void *input, void *output)
{
    struct qhca_qp_attr *attr = output;
    QhcaReason reason = QHCA_OK;
    const QhcaQp *qp = qhca_table_get(card, QHCA_OBJECT_QP,
                                      qhca_input_number(input), NULL, &reason);

    if (!qp) {
        return reason;
    }
    attr->qpn = GUINT32_TO_LE(qp->object.number);
    attr->access = GUINT32_TO_LE(qp->attr.access);
    attr->qkey = GUINT32_TO_LE(qp->attr.qkey);
    attr->dest_qpn = GUINT32_TO_LE(qp->attr.dest_qpn);
    attr->rq_psn = GUINT32_TO_LE(qp->responder.expected_psn & QHCA_NUMBER_MASK);
    attr->sq_psn = GUINT32_TO_LE(qp->requester.next_psn & QHCA_NUMBER_MASK);
    attr->path_mtu =
        GUINT16_TO_LE(qhca_qp_is_datagram(qp) ? qhca_port_active_mtu(card) :
                                                qp->attr.path_mtu);
    attr->state = qp->state;
    attr->timeout = qp->attr.timeout;
    attr->retry_count = qp->attr.retry_count;
    attr->rnr_retry = qp->attr.rnr_retry;
    attr->min_rnr_timer = qp->attr.min_rnr_timer;
    attr->max_rd_atomic = qp->attr.max_rd_atomic;
    attr->max_dest_rd_atomic = qp->attr.max_dest_rd_atomic;
    attr->sq_draining = qhca_requester_is_draining(qp);
    if (!qhca_qp_is_datagram(qp) && qp->attr.path.source.serial) {
        qhca_path_describe(&qp->attr.path, &attr->av);
    }
    return QHCA_OK;
}

static QhcaReason destroy_qp(QhcaCard *card, const void *input, void *output)
{
    uint32_t qpn = qhca_input_number(input);
    QhcaQp *qp = qhca_table_find(card, QHCA_OBJECT_QP, qpn);

    if (qp) {
        qhca_send_last_ack(card, qp);
    }
    return qhca_command_destroy(card, QHCA_OBJECT_QP, qpn);
}

static QhcaReason resume_qp(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_resume_qp *cmd = input;
    uint32_t flags = GUINT32_FROM_LE(cmd->flags);
    QhcaReason reason = qhca_check_flags(
        card, flags, QHCA_RESUME_RESPONDER | QHCA_RESUME_FAILED);
    QhcaQp *qp;

    if (reason) {
        return reason;
    }
    qp = qhca_table_get(card, QHCA_OBJECT_QP, GUINT32_FROM_LE(cmd->qpn), NULL,
                        &reason);
    if (qp) {
        qhca_qp_resume(card, qp,
                       flags & QHCA_RESUME_RESPONDER ? QHCA_RESPONDER :
                                                       QHCA_REQUESTER,
                       flags & QHCA_RESUME_FAILED);
    }
    return reason;
}

static QhcaReason attach_mcast(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_mcast *cmd = input;
    QhcaReason reason = QHCA_OK;
    QhcaQp *qp = qhca_table_get(card, QHCA_OBJECT_QP, GUINT32_FROM_LE(cmd->qpn),
                                NULL, &reason);
    uint16_t flags = GUINT16_FROM_LE(cmd->flags);
    uint16_t secy = GUINT16_FROM_LE(cmd->secy);

    if (!qp) {
        return reason;
    }
    reason = qhca_check_flags(card, flags, QHCA_GID_MACSEC);
    if (reason) {
        return reason;
    }
    if (flags ? !qhca_secy_find(card, secy) : secy) {
        return QHCA_BAD_PARAMETER(
            card, "QP 0x%x joins under SecY %u, %s", qp->object.number, secy,
            flags ? "which does not exist" : "but without the flag MACSEC");
    }
    return qhca_group_join(card, qp, cmd->group, flags ? secy : QHCA_NO_SECY);
}

static QhcaReason detach_mcast(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_mcast *cmd = input;
    QhcaReason reason = QHCA_OK;
    QhcaQp *qp = qhca_table_get(card, QHCA_OBJECT_QP, GUINT32_FROM_LE(cmd->qpn),
                                NULL, &reason);

    return qp ? qhca_group_leave(card, qp, cmd->group) : reason;
}

const QhcaCommand qhca_qp_commands[] = {
    { QHCA_CMD_CREATE_QP, create_qp, QHCA_INPUT(qhca_cmd_create_qp),
      QHCA_OUTPUT(qhca_cmd_object) },
    { QHCA_CMD_QUERY_QP, query_qp, QHCA_INPUT(qhca_cmd_object),
      QHCA_OUTPUT(qhca_qp_attr) },
    { QHCA_CMD_DESTROY_QP, destroy_qp, QHCA_INPUT(qhca_cmd_object) },
    { QHCA_CMD_RESUME_QP, resume_qp,
      .input_size = sizeof(struct qhca_cmd_resume_qp),
      .features = QHCA_FEATURE_ODP },
    { QHCA_CMD_ATTACH_MCAST, attach_mcast,
      .input_size = sizeof(struct qhca_cmd_mcast),
      .features = QHCA_FEATURE_MULTICAST },
    { QHCA_CMD_DETACH_MCAST, detach_mcast,
      .input_size = sizeof(struct qhca_cmd_mcast),
      .reserved = { QHCA_RESERVED(qhca_cmd_mcast, flags),
                    QHCA_RESERVED(qhca_cmd_mcast, secy) },
      .features = QHCA_FEATURE_MULTICAST },
    { 0 },
};
