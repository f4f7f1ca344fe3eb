/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for queue pairs. */
#include "face/native/av.h"
#include "face/native/command.h"
#include "queue/mcast.h"
#include "verbs/port.h"
#include "verbs/qp.h"

static QhcaReason create_qp(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_qp *cmd = input;
    QhcaQpInit init = {
        .type = GUINT32_FROM_LE(cmd->type),
        .flags = GUINT32_FROM_LE(cmd->flags),
        .context = GUINT32_FROM_LE(cmd->uar),
        .pd = GUINT32_FROM_LE(cmd->pd),
        .send_cq = GUINT32_FROM_LE(cmd->send_cq),
        .recv_cq = GUINT32_FROM_LE(cmd->recv_cq),
        .srq = GUINT32_FROM_LE(cmd->srq),
        .xrcd = GUINT32_FROM_LE(cmd->xrcd),
        .handle = GUINT32_FROM_LE(cmd->handle),
        .sq = QHCA_IS_ZERO(cmd->sq) ? NULL : &cmd->sq,
        .rq = QHCA_IS_ZERO(cmd->rq) ? NULL : &cmd->rq,
    };
    QhcaReason reason = QHCA_OK;
    QhcaQp *qp = qhca_qp_create(card, &init, &reason);

    return qhca_output_object(output, qp, reason);
}

static QhcaReason modify_qp(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_qp_attr *cmd = input;
    QhcaQpValues values = {
        .attr.access = GUINT32_FROM_LE(cmd->access),
        .attr.qkey = GUINT32_FROM_LE(cmd->qkey),
        .attr.dest_qpn = GUINT32_FROM_LE(cmd->dest_qpn),
        .attr.path_mtu = GUINT16_FROM_LE(cmd->path_mtu),
        .attr.timeout = cmd->timeout,
        .attr.retry_count = cmd->retry_count,
        .attr.rnr_retry = cmd->rnr_retry,
        .attr.min_rnr_timer = cmd->min_rnr_timer,
        .attr.max_rd_atomic = cmd->max_rd_atomic,
        .attr.max_dest_rd_atomic = cmd->max_dest_rd_atomic,
        .av = qhca_av_decode(&cmd->av),
        .rq_psn = GUINT32_FROM_LE(cmd->rq_psn),
        .sq_psn = GUINT32_FROM_LE(cmd->sq_psn),
        .state = cmd->state,
    };
    QhcaReason reason = QHCA_OK;
    QhcaQp *qp = qhca_table_get(card, QHCA_OBJECT_QP, GUINT32_FROM_LE(cmd->qpn),
                                NULL, &reason);

    return qp ? qhca_qp_modify(card, qp, GUINT32_FROM_LE(cmd->mask), &values) :
                reason;
}

static QhcaReason query_qp(QhcaCard *card, const void *input, void *output)
{
    struct qhca_qp_attr *attr = output;
    QhcaReason reason = QHCA_OK;
    const QhcaQp *qp = qhca_table_get(card, QHCA_OBJECT_QP,
                                      qhca_input_number(input), NULL, &reason);
    QhcaQpValues values;

    if (!qp) {
        return reason;
    }
    values = qhca_qp_query(card, qp);
    attr->qpn = GUINT32_TO_LE(qp->object.number);
    attr->access = GUINT32_TO_LE(values.attr.access);
    attr->qkey = GUINT32_TO_LE(values.attr.qkey);
    attr->dest_qpn = GUINT32_TO_LE(values.attr.dest_qpn);
    attr->rq_psn = GUINT32_TO_LE(values.rq_psn);
    attr->sq_psn = GUINT32_TO_LE(values.sq_psn);
    attr->path_mtu = GUINT16_TO_LE(values.attr.path_mtu);
    attr->state = values.state;
    attr->timeout = values.attr.timeout;
    attr->retry_count = values.attr.retry_count;
    attr->rnr_retry = values.attr.rnr_retry;
    attr->min_rnr_timer = values.attr.min_rnr_timer;
    attr->max_rd_atomic = values.attr.max_rd_atomic;
    attr->max_dest_rd_atomic = values.attr.max_dest_rd_atomic;
    attr->sq_draining = values.sq_draining;
    attr->av = qhca_av_encode(&values.av);
    return QHCA_OK;
}

static QhcaReason destroy_qp(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_QP, qhca_input_number(input));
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

    return qp ? qhca_port_attach(card, qp, cmd->group,
                                 GUINT16_FROM_LE(cmd->flags),
                                 GUINT16_FROM_LE(cmd->secy)) :
                reason;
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
    { QHCA_CMD_MODIFY_QP, modify_qp, QHCA_INPUT(qhca_qp_attr) },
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
