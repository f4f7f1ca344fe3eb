/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for shared receive queues. */
#include "face/native/command.h"
#include "queue/rq.h"

QhcaRingLimits qhca_rq_limits(const QhcaCard *card)
{
    return (QhcaRingLimits){ card->config.max_wrs, QHCA_MIN_RQ_LOG_STRIDE,
                             QHCA_MAX_RQ_LOG_STRIDE };
}

static QhcaReason join_xrcd(QhcaCard *card, QhcaSrq *srq,
                            const struct qhca_cmd_create_srq *cmd)
{
    QhcaReason reason;
    QhcaXrcd *xrcd;

    if (!cmd->xrcd) {
        return cmd->cq || cmd->handle ?
                   QHCA_BAD_PARAMETER(card,
                                      "only an XRC SRQ has a CQ and a handle") :
                   QHCA_OK;
    }
    reason = qhca_require_features(card, QHCA_FEATURE_XRC);
    xrcd = reason ? NULL :
                    qhca_table_get(card, QHCA_OBJECT_XRCD,
                                   GUINT32_FROM_LE(cmd->xrcd), NULL, &reason);
    if (!xrcd) {
        return reason;
    }
    /* Both or neither, as its release expects. */
    srq->cq = qhca_command_use(card, QHCA_OBJECT_CQ, GUINT32_FROM_LE(cmd->cq),
                               srq->object.context, &reason);
    if (srq->cq) {
        srq->xrcd = xrcd;
        xrcd->object.users++;
        srq->handle = GUINT32_FROM_LE(cmd->handle);
    }
    return reason;
}

static QhcaReason create_srq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_srq *cmd = input;
    uint32_t flags = GUINT32_FROM_LE(cmd->flags);
    QhcaRingLimits limits = qhca_rq_limits(card);
    QhcaReason reason = qhca_check_flags(card, flags, QHCA_QUEUE_PRIVILEGED);
    QhcaSrq *srq;
    QhcaPd *pd;

    if (reason) {
        return reason;
    }
    pd = qhca_table_get(card, QHCA_OBJECT_PD, GUINT32_FROM_LE(cmd->pd), NULL,
                        &reason);
    srq = pd ? qhca_object_new(card, QHCA_OBJECT_SRQ, pd->object.context,
                               QHCA_ANY_NUMBER, sizeof(*srq), &reason) :
               NULL;
    if (!srq) {
        return reason;
    }
    srq->pd = pd;
    pd->object.users++;
    srq->privileged = flags & QHCA_QUEUE_PRIVILEGED;
    srq->events.object = srq->object.number;
    srq->events.eq = QHCA_ASYNC_EQ;
    reason = join_xrcd(card, srq, cmd);
    if (!reason) {
        reason = qhca_ring_load(card, srq->object.context, &cmd->ring, &limits,
                                &srq->work.ring);
    }
    qhca_work_ring_rewind(&srq->work);
    return qhca_command_created(card, QHCA_OBJECT_SRQ, srq, reason, output);
}

static QhcaReason arm_srq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_srq_limit *cmd = input;
    uint32_t limit = GUINT32_FROM_LE(cmd->limit);
    QhcaReason reason = QHCA_OK;
    QhcaSrq *srq = qhca_table_get(card, QHCA_OBJECT_SRQ,
                                  GUINT32_FROM_LE(cmd->srqn), NULL, &reason);

    if (!srq) {
        return reason;
    }
    if (limit > qhca_ring_entries(&srq->work.ring)) {
        return QHCA_BAD_PARAMETER(
            card, "SRQ 0x%x: limit %u exceeds its %u entries",
            srq->object.number, limit, qhca_ring_entries(&srq->work.ring));
    }
    srq->limit = limit;
    return QHCA_OK;
}

static QhcaReason resize_srq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_resize *cmd = input;
    QhcaRingLimits limits = qhca_rq_limits(card);
    QhcaReason reason = QHCA_OK;
    QhcaSrq *srq = qhca_table_get(card, QHCA_OBJECT_SRQ,
                                  GUINT32_FROM_LE(cmd->number), NULL, &reason);

    if (!srq) {
        return reason;
    }
    /* The buffers of its QPs are made for this stride. */
    limits.min_log_stride = srq->work.ring.log_stride;
    limits.max_log_stride = srq->work.ring.log_stride;
    qhca_srq_refresh(card, srq);
    reason = qhca_command_resize(
        card, srq->object.context, &srq->work.ring, &cmd->ring, &limits,
        MAX(qhca_work_ring_pending(&srq->work), srq->limit));
    if (!reason) {
        /* The card may have fetched since the owner filled in the record. */
        qhca_ring_write_record(card, &srq->work.ring,
                               QHCA_RECORD_FIELD(fetched), srq->work.fetched);
    }
    return reason;
}

static QhcaReason query_srq(QhcaCard *card, const void *input, void *output)
{
    struct qhca_cmd_srq_limit *answer = output;
    QhcaReason reason = QHCA_OK;
    const QhcaSrq *srq = qhca_table_get(
        card, QHCA_OBJECT_SRQ, qhca_input_number(input), NULL, &reason);

    if (srq) {
        answer->srqn = GUINT32_TO_LE(srq->object.number);
        answer->limit = GUINT32_TO_LE(srq->limit);
    }
    return reason;
}

static QhcaReason destroy_srq(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_SRQ,
                                qhca_input_number(input));
}

const QhcaCommand qhca_srq_commands[] = {
    { QHCA_CMD_CREATE_SRQ, create_srq, QHCA_INPUT(qhca_cmd_create_srq),
      QHCA_OUTPUT(qhca_cmd_object), .features = QHCA_FEATURE_SRQ },
    { QHCA_CMD_ARM_SRQ, arm_srq,
      .input_size = sizeof(struct qhca_cmd_srq_limit),
      .features = QHCA_FEATURE_SRQ },
    { QHCA_CMD_RESIZE_SRQ, resize_srq, QHCA_INPUT(qhca_cmd_resize),
      .features = QHCA_FEATURE_SRQ | QHCA_FEATURE_RESIZE },
    { QHCA_CMD_QUERY_SRQ, query_srq, QHCA_INPUT(qhca_cmd_object),
      QHCA_OUTPUT(qhca_cmd_srq_limit), .features = QHCA_FEATURE_SRQ },
    { QHCA_CMD_DESTROY_SRQ, destroy_srq, QHCA_INPUT(qhca_cmd_object),
      .features = QHCA_FEATURE_SRQ },
    { 0 },
};
